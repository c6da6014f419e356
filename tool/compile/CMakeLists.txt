foldsmith_add_component(compile foldsmith_tiling foldsmith_support ${CMAKE_DL_LIBS})

# comgr is opened at run time (see comgr.h), so only its header and its place are needed here.
get_target_property(comgr_file amd_comgr LOCATION)
cmake_path(GET comgr_file PARENT_PATH comgr_folder)
set(FOLDSMITH_COMGR_LIBRARY "${comgr_folder}/libamd_comgr.so.${amd_comgr_VERSION_MAJOR}"
    CACHE INTERNAL "The comgr that the tool opens unless it carries its own")
target_include_directories(foldsmith_compile SYSTEM PUBLIC
                           "$<TARGET_PROPERTY:amd_comgr,INTERFACE_INCLUDE_DIRECTORIES>")
target_compile_definitions(foldsmith_compile PRIVATE
                           FOLDSMITH_COMGR_LIBRARY="${FOLDSMITH_COMGR_LIBRARY}")
