# The tests in C++, which CTest runs. pytest finds those in Python by itself.
find_package(GTest REQUIRED CONFIG)
include(CheckSourceCompiles)
include(GoogleTest)

# Makes the GoogleTest program NAME_test from the sources in the current folder. Tests that match one of
# the patterns after SLOW get the label LABEL_slow, which ./dev test leaves out unless it is given --all.
function(foldsmith_add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "LABEL" "LIBRARIES;SLOW")
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_test ${sources})
  foldsmith_unite_folders(${name}_test)
  target_link_libraries(${name}_test PRIVATE ${arg_LIBRARIES} GTest::gtest_main)
  target_compile_definitions(${name}_test PRIVATE FOLDSMITH_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # Optimising assertion macros costs far more build time than it saves in running them.
  target_compile_options(${name}_test PRIVATE -O0)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                "${PROJECT_BINARY_DIR}/tests/bin")
  list(JOIN arg_SLOW : slow)
  set(discovery ${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
  gtest_discover_tests(${discovery} TEST_FILTER "*-${slow}" PROPERTIES LABELS ${arg_LABEL})
  if(slow)
    gtest_discover_tests(${discovery} TEST_FILTER "${slow}" PROPERTIES LABELS ${arg_LABEL}_slow)
  endif()
endfunction()

# Makes the program tests/bin/NAME from MAIN and the SOURCES that it tests, with these SANITIZERS.
# LIBRARIES are linked as they are. If the compiler lacks the sanitizers there is no such target,
# and in its place a test NAME that shows as skipped.
function(foldsmith_add_sanitized_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "SANITIZERS;MAIN" "SOURCES;LIBRARIES")
  set(flags -fsanitize=${arg_SANITIZERS} -fno-sanitize-recover=all)
  list(JOIN flags " " CMAKE_REQUIRED_FLAGS)
  set(CMAKE_REQUIRED_QUIET ON)
  string(MAKE_C_IDENTIFIER "FOLDSMITH_HAVE_${arg_SANITIZERS}" available)
  check_source_compiles(CXX [[
    extern "C" int LLVMFuzzerTestOneInput(const char*, unsigned long) { return 0; }
    __attribute__((weak)) int main() {}]] ${available})
  if(NOT ${available})
    add_test(NAME ${name} COMMAND "${CMAKE_COMMAND}" -E echo "skipped: no ${CMAKE_REQUIRED_FLAGS}")
    set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
    return()
  endif()
  add_executable(${name} ${arg_MAIN} ${arg_SOURCES})
  target_compile_options(${name} PRIVATE ${flags} -O1 -gline-tables-only)
  target_link_options(${name} PRIVATE ${flags})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
  # As one unit, the sources' headers are parsed and instrumented once.
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
                        RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
  set_source_files_properties(${arg_MAIN} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

foldsmith_link_to_comgr("${CMAKE_CURRENT_BINARY_DIR}")

add_subdirectory(unit)
add_subdirectory(peer)
add_subdirectory(conformance)
add_subdirectory(kernels)
add_subdirectory(fuzz)
add_subdirectory(bench)
