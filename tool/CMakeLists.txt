find_package(fmt REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED CONFIG)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(tomlplusplus REQUIRED CONFIG)

# Makes the static library foldsmith_NAME from the sources in the current folder.
function(foldsmith_add_component name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(foldsmith_${name} STATIC ${sources})
  foldsmith_unite_folders(foldsmith_${name})
  target_link_libraries(foldsmith_${name} PUBLIC ${ARGN})
endfunction()

# Compiles files of the checkout into the target; embed_files.cmake explains the arguments.
function(foldsmith_embed_files target folder pattern header type function)
  set(folder "${PROJECT_SOURCE_DIR}/${folder}")
  set(script "${PROJECT_SOURCE_DIR}/tool/embed_files.cmake")
  file(GLOB_RECURSE files CONFIGURE_DEPENDS "${folder}/${pattern}")
  add_custom_command(
    OUTPUT embedded_files.cpp
    COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${folder}" "-DPATTERN=${pattern}" -DHEADER=${header}
            -DTYPE=${type} -DFUNCTION=${function} -DOUTPUT=embedded_files.cpp -P "${script}"
    DEPENDS ${files} "${script}"
    VERBATIM)
  target_sources(${target} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/embedded_files.cpp")
endfunction()

add_subdirectory(support)
add_subdirectory(ir)
add_subdirectory(spec)
add_subdirectory(target)
add_subdirectory(lower)
add_subdirectory(tiling)
add_subdirectory(emit)
add_subdirectory(compile)
add_subdirectory(fatbin)
add_subdirectory(pipeline)
add_subdirectory(simulator)
add_subdirectory(arrays)
add_subdirectory(device)
add_subdirectory(reference)
add_subdirectory(verify)
add_subdirectory(tune)
add_subdirectory(cli)

# The tool's time goes to LLVM, formulas, the simulator and the reference. The rest builds much
# sooner with less inlining.
foreach(component IN ITEMS "" _emit _compile _fatbin _lower _pipeline _spec _support _tune)
  target_compile_options(foldsmith${component} PRIVATE $<$<CONFIG:Release>:-Os>)
endforeach()
