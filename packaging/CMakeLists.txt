# Install rules. Each component is one Debian package:
#   loader   the shared loader
#   dev      what it takes to compile and link against the loader
#   tool     the command and the simulator
# The component `python`, from python/CMakeLists.txt, is only in the archive. The component `wheel`
# has the compiled files of the Python package, in a wheel's layout.

# The tool looks for what it carries in PREFIX/lib/foldsmith, on every distribution.
set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "Where libraries are installed")
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/foldsmith")

install(TARGETS foldsmith_loader foldsmith_loader_static EXPORT foldsmith-loader-targets
        LIBRARY COMPONENT loader NAMELINK_COMPONENT dev
        ARCHIVE COMPONENT dev)
install(DIRECTORY "${PROJECT_SOURCE_DIR}/runtime/include/" TYPE INCLUDE COMPONENT dev)
install(EXPORT foldsmith-loader-targets NAMESPACE foldsmith:: DESTINATION "${package_folder}"
        COMPONENT dev)

# The tool goes on using the libraries that it was built with; make_packages.py copies them in.
file(RELATIVE_PATH bindir_to_libdir "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
# The link path leaves out folders inside the checkout, such as the environment that ./dev makes.
cmake_path(GET OPENSSL_CRYPTO_LIBRARY PARENT_PATH libraries)
cmake_path(IS_PREFIX PROJECT_SOURCE_DIR "${libraries}" left_out)
if(NOT left_out)
  set(libraries "")
endif()
# A run path that CMake edits when it installs is padded with an empty entry, which would load
# libraries from the current folder. So they are built with their final one.
set_target_properties(foldsmith foldsmith_sim PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON
                                                         BUILD_WITH_INSTALL_RPATH ON)
set_target_properties(foldsmith_sim PROPERTIES EXPORT_NAME sim INSTALL_RPATH "${libraries}")
set_target_properties(foldsmith PROPERTIES
                      INSTALL_RPATH "$ORIGIN/${bindir_to_libdir};$ORIGIN/../lib;${libraries}")
install(TARGETS foldsmith foldsmith_sim EXPORT foldsmith-tool-targets COMPONENT tool
        INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/foldsmith")
install(TARGETS foldsmith_hip_search COMPONENT tool)
install(TARGETS foldsmith foldsmith_sim foldsmith_hip_search
        RUNTIME DESTINATION foldsmith/bin COMPONENT wheel EXCLUDE_FROM_ALL
        LIBRARY DESTINATION foldsmith/lib COMPONENT wheel EXCLUDE_FROM_ALL)
install(DIRECTORY "${PROJECT_BINARY_DIR}/lib/foldsmith" DESTINATION lib COMPONENT tool OPTIONAL)
install(FILES "${PROJECT_SOURCE_DIR}/tool/simulator/hip/foldsmith_sim.h"
        DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/foldsmith" COMPONENT tool)
install(EXPORT foldsmith-tool-targets NAMESPACE foldsmith:: DESTINATION "${package_folder}"
        COMPONENT tool)
install(FILES foldsmith.schema.json DESTINATION "${CMAKE_INSTALL_DATADIR}/foldsmith" COMPONENT tool)
install(DIRECTORY "${PROJECT_SOURCE_DIR}/docs" "${PROJECT_SOURCE_DIR}/examples" TYPE DOC
        COMPONENT tool)
install(FILES "${PROJECT_SOURCE_DIR}/README.md" TYPE DOC COMPONENT tool OPTIONAL)

# Interfaces stay for good, so any later version satisfies a request.
write_basic_package_version_file(foldsmith-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/foldsmith-config.cmake cmake/foldsmith-functions.cmake
              "${CMAKE_CURRENT_BINARY_DIR}/foldsmith-config-version.cmake"
        DESTINATION "${package_folder}" COMPONENT dev)

# Paths start from the file's own place, so that the prefix can be moved.
foreach(folder IN ITEMS BINDIR INCLUDEDIR)
  file(RELATIVE_PATH libdir_to_${folder} "${CMAKE_INSTALL_FULL_LIBDIR}"
       "${CMAKE_INSTALL_FULL_${folder}}")
endforeach()
configure_file(foldsmith.pc.in foldsmith.pc @ONLY)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/foldsmith.pc"
        DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig" COMPONENT dev)
