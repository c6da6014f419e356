cmake_minimum_required(VERSION 3.21)
project(decoder_app LANGUAGES C)

set(FOLDSMITH_GIT_URL "" CACHE STRING "Fetch foldsmith from here instead of finding it")
set(FOLDSMITH_GIT_TAG main CACHE STRING "The revision to fetch")
if(FOLDSMITH_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(foldsmith GIT_REPOSITORY "${FOLDSMITH_GIT_URL}" GIT_TAG "${FOLDSMITH_GIT_TAG}")
  FetchContent_MakeAvailable(foldsmith)
else()
  find_package(foldsmith REQUIRED)
endif()

foldsmith_add_library(decoder SPEC decoder.toml)

# The app's own calls to HIP.
find_path(HIP_INCLUDE_DIR hip/hip_runtime_api.h PATHS /opt/rocm/include REQUIRED)
find_library(HIP_LIBRARY amdhip64 PATHS /opt/rocm/lib REQUIRED)

add_executable(app main.c)
target_compile_definitions(app PRIVATE __HIP_PLATFORM_AMD__)
target_include_directories(app SYSTEM PRIVATE "${HIP_INCLUDE_DIR}")
target_link_libraries(app PRIVATE decoder "${HIP_LIBRARY}" m)
