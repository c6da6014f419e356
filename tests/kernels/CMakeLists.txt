# These tests build kernels and run them: on GPU 0 if there is one, else in the simulator.
add_library(kernel_harness STATIC harness/drawing.cpp harness/harness.cpp harness/mutants.cpp
                                  harness/smooth_specs.cpp harness/spatial_specs.cpp harness/staged_specs.cpp)
foldsmith_unite_folders(kernel_harness)
target_link_libraries(kernel_harness PUBLIC foldsmith_pipeline foldsmith_verify GTest::gtest)
target_compile_definitions(kernel_harness PRIVATE
                           FOLDSMITH_TEST_CACHE="${PROJECT_BINARY_DIR}/tests/cache")
target_compile_options(kernel_harness PRIVATE -O1)

foldsmith_add_tests(kernels LABEL kernels LIBRARIES kernel_harness
                    SLOW Kernels/Example.* Kernels/Matrix.* Kernels/OtherTarget.* *Mutants*
                         Dispatch.EveryOrder*)
add_subdirectory(slow)
