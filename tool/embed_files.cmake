# Writes OUTPUT, a source file that defines the FUNCTION that HEADER declares. It gives the name and
# the text of every file in FOLDER that matches PATTERN, as a span of TYPE.
file(GLOB_RECURSE names RELATIVE "${FOLDER}" "${FOLDER}/${PATTERN}")
set(entries "")
foreach(name IN LISTS names)
  file(READ "${FOLDER}/${name}" text)
  string(APPEND entries "      {\"${name}\", R\"embedded(${text})embedded\"sv},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"${HEADER}\"

std::span<const ${TYPE}> ${FUNCTION}() {
  // A literal that knows its length spares the compiler a count, which has a limit.
  using namespace std::string_view_literals;
  static constexpr ${TYPE} kFiles[] = {
${entries}  };
  return kFiles;
}
")
