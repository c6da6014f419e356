find_package(nlohmann_json REQUIRED CONFIG)
find_program(FOLDSMITH_NVCC nvcc HINTS /usr/local/cuda/bin)

add_executable(cuda_rig_prepare prepare.cpp)
target_link_libraries(cuda_rig_prepare PRIVATE foldsmith_emit nlohmann_json::nlohmann_json)
target_compile_definitions(cuda_rig_prepare PRIVATE FOLDSMITH_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(cuda_rig_prepare PRIVATE -O0)
set_target_properties(cuda_rig_prepare PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                  "${PROJECT_BINARY_DIR}/tests/bin")

set(prepare "${CMAKE_CURRENT_SOURCE_DIR}/prepare.sh" "$<TARGET_FILE:cuda_rig_prepare>"
            "${FOLDSMITH_NVCC}")
add_custom_target(cuda_rig COMMAND ${prepare} "${PROJECT_BINARY_DIR}/cuda_rig" VERBATIM)
add_dependencies(cuda_rig cuda_rig_prepare)

# The whole suite takes nvcc minutes. These cases have a fold beside CUB, and stages.
add_test(NAME cuda_rig_compiles
         COMMAND ${prepare} "${CMAKE_CURRENT_BINARY_DIR}/sample" rows_4096_var softmax_4096_bf16)
set_tests_properties(cuda_rig_compiles PROPERTIES LABELS bench SKIP_REGULAR_EXPRESSION "no nvcc"
                     ENVIRONMENT "NVCC_APPEND_FLAGS=--Ofast-compile=max" COST 50)
