cmake_minimum_required(VERSION 3.21)
project(foldsmith VERSION 0.2.0 LANGUAGES C CXX)

option(FOLDSMITH_BUILD_TESTS "Build foldsmith's tests" ${PROJECT_IS_TOP_LEVEL})
option(FOLDSMITH_INSTALL "Add foldsmith's install rules" ${PROJECT_IS_TOP_LEVEL})
option(FOLDSMITH_BUILD_PYTHON "Build the Python package, if its dependencies are there"
       ${PROJECT_IS_TOP_LEVEL})
option(FOLDSMITH_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# GoogleTest caches this choice, which would otherwise change our flags at the second configure.
set(THREADS_PREFER_PTHREAD_FLAG ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

# The simulator and the host reference spell out every rounding, so nothing may be fused.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off
                    $<$<BOOL:${FOLDSMITH_WERROR}>:-Werror>)
include_directories("${PROJECT_SOURCE_DIR}")

# Compiles the target's sources in each folder as one unit, which parses and optimises their library
# headers once. So names in a folder's unnamed namespaces must differ.
function(foldsmith_unite_folders target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${group}")
  endforeach()
endfunction()

add_subdirectory(runtime)
if(FOLDSMITH_BUILD_PYTHON)
  add_subdirectory(python)
endif()
add_subdirectory(tool)

# All that is installed.
add_custom_target(foldsmith_product)
add_dependencies(foldsmith_product foldsmith foldsmith_sim foldsmith_loader foldsmith_loader_static)
if(TARGET foldsmith_python)
  add_dependencies(foldsmith_product foldsmith_python)
endif()

# A project that fetches this one gets what find_package(foldsmith) would give it.
add_executable(foldsmith::foldsmith ALIAS foldsmith)
add_library(foldsmith::sim ALIAS foldsmith_sim)
include(packaging/cmake/foldsmith-functions.cmake)

if(FOLDSMITH_INSTALL)
  add_subdirectory(packaging)
endif()

if(FOLDSMITH_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
