# Makes the libFuzzer program tests/bin/NAME_fuzz from NAME_fuzz.cpp, and a test of that name, which
# is a short seeded run.
#   SOURCES    the code under test, which is instrumented with ASan and UBSan
#   LIBRARIES  linked as they are
#   SEEDS      folders of first inputs, which are only read
#   RUNS       how many inputs the test tries
#   OPTIONS    more options for libFuzzer, such as -dict=FILE or -max_len=N
# For a long run: build/tests/bin/NAME_fuzz -max_total_time=600 NEW_FOLDER SEEDS...
function(foldsmith_add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "RUNS" "SOURCES;LIBRARIES;SEEDS;OPTIONS")
  set(program ${name}_fuzz)
  foldsmith_add_sanitized_program(${program} SANITIZERS fuzzer,address,undefined MAIN ${program}.cpp
                                  SOURCES ${arg_SOURCES} LIBRARIES ${arg_LIBRARIES})
  if(TARGET ${program})
    # libFuzzer adds to its first folder. Starting with an empty one makes every run the same.
    set(corpus "${CMAKE_CURRENT_BINARY_DIR}/${name}_corpus")
    add_test(NAME ${program}
             COMMAND sh -c [[rm -rf "$0" && mkdir "$0" && exec "$@"]] "${corpus}"
                     "$<TARGET_FILE:${program}>" -seed=1 -runs=${arg_RUNS} -timeout=20
                     ${arg_OPTIONS} "${corpus}" ${arg_SEEDS})
  endif()
  set_tests_properties(${program} PROPERTIES LABELS fuzz)
endfunction()

find_package(tomlplusplus REQUIRED CONFIG)
get_target_property(spec_sources foldsmith_spec SOURCES)
foldsmith_add_fuzzer(spec
  SOURCES ${spec_sources}
  LIBRARIES foldsmith_arrays tomlplusplus::tomlplusplus
  SEEDS "${CMAKE_CURRENT_SOURCE_DIR}/spec_seeds" "${PROJECT_SOURCE_DIR}/tests/unit/spec/errors"
        "${PROJECT_SOURCE_DIR}/recipes"
  RUNS 3000 OPTIONS -max_len=2048)

foldsmith_add_fuzzer(npy
  SOURCES ../../tool/arrays/npy.cpp ../../tool/arrays/placement.cpp
  LIBRARIES foldsmith_ir foldsmith_support
  SEEDS "${CMAKE_CURRENT_SOURCE_DIR}/npy_seeds"
  RUNS 20000 OPTIONS -max_len=512)

add_executable(fatbin_seeds fatbin_seeds.cpp)
set_target_properties(fatbin_seeds PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                              "${PROJECT_BINARY_DIR}/tests/bin")
target_link_libraries(fatbin_seeds PRIVATE foldsmith_fatbin)
set(fatbin_seed_folder "${CMAKE_CURRENT_BINARY_DIR}/fatbin_seeds")
add_custom_command(TARGET fatbin_seeds POST_BUILD COMMAND fatbin_seeds "${fatbin_seed_folder}"
                   VERBATIM)
foldsmith_add_fuzzer(fatbin
  LIBRARIES loader_from_source stub_hip
  SEEDS "${fatbin_seed_folder}"
  RUNS 20000)
