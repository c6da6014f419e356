# The Python package, in BUILD/python/foldsmith. pyproject.toml builds the same for a wheel.
find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module
             OPTIONAL_COMPONENTS Development.SABIModule)
if(Python_FOUND)
  execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir ERROR_QUIET
                  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
  find_package(nanobind 2.2 QUIET CONFIG)
endif()
find_file(FOLDSMITH_DLPACK_HEADER dlpack/dlpack.h DOC "DLPack's header")
if(FOLDSMITH_DLPACK_HEADER)
  file(STRINGS "${FOLDSMITH_DLPACK_HEADER}" dlpack_is_recent REGEX "dlpack_exchange_api")
endif()
if(NOT nanobind_FOUND OR NOT dlpack_is_recent)
  set(needs "needs Python 3.11 with its headers, nanobind 2.2 and DLPack 1.3, or later ones")
  if(SKBUILD)
    message(FATAL_ERROR "The Python package ${needs}")
  endif()
  message(STATUS "The Python package is left out: it ${needs}")
  return()
endif()

set(package "${CMAKE_CURRENT_BINARY_DIR}/foldsmith")
file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
# From Python 3.12, one build serves all later versions.
nanobind_add_module(foldsmith_python STABLE_ABI NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
set_target_properties(foldsmith_python PROPERTIES OUTPUT_NAME _native
                                                  LIBRARY_OUTPUT_DIRECTORY "${package}")
cmake_path(GET FOLDSMITH_DLPACK_HEADER PARENT_PATH dlpack_folder)
target_include_directories(foldsmith_python SYSTEM PRIVATE "${dlpack_folder}/..")
# It needs only libc, and shares no symbol with the frameworks in its process.
target_link_libraries(foldsmith_python PRIVATE foldsmith_loader_static)
target_link_options(foldsmith_python PRIVATE -static-libstdc++ -static-libgcc
                                             LINKER:--exclude-libs,ALL)
foldsmith_unite_folders(foldsmith_python)

file(GLOB modules CONFIGURE_DEPENDS foldsmith/*.py foldsmith/*.pyi foldsmith/py.typed)
file(MAKE_DIRECTORY "${package}")
foreach(module IN LISTS modules)
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK "${module}" "${package}/${name}" SYMBOLIC)
endforeach()

# A wheel has the tool and the simulator inside the package. Elsewhere links lead to them.
function(foldsmith_link_programs folder way_up)
  foreach(program IN ITEMS bin/foldsmith lib/libfoldsmith_sim.so)
    cmake_path(GET program PARENT_PATH subfolder)
    file(MAKE_DIRECTORY "${folder}/${subfolder}")
    file(CREATE_LINK "../${way_up}/${program}" "${folder}/${program}" SYMBOLIC)
  endforeach()
endfunction()
foldsmith_link_programs("${package}" ../..)

if(FOLDSMITH_INSTALL)
  install(TARGETS foldsmith_python LIBRARY DESTINATION foldsmith COMPONENT wheel EXCLUDE_FROM_ALL)
  foldsmith_link_programs("${CMAKE_CURRENT_BINARY_DIR}/installed" ../../..)
  install(DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/installed/" DESTINATION lib/python/foldsmith
          COMPONENT python)
  install(TARGETS foldsmith_python LIBRARY DESTINATION lib/python/foldsmith COMPONENT python)
  install(FILES ${modules} DESTINATION lib/python/foldsmith COMPONENT python)
endif()
