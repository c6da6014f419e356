foldsmith_add_component(compile foldsmith_target foldsmith_support ${CMAKE_DL_LIBS})

# comgr is found at run time (see comgr_library.cpp), first in lib/foldsmith. If there is one now, a
# link there makes the tool go on using it.
find_library(FOLDSMITH_COMGR_LIBRARY NAMES libamd_comgr.so.3 libamd_comgr.so.2 NAMES_PER_DIR
             HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES lib NO_CMAKE_SYSTEM_PATH
             DOC "The comgr that the tool prefers")
function(foldsmith_link_to_comgr prefix)
  if(FOLDSMITH_COMGR_LIBRARY)
    file(MAKE_DIRECTORY "${prefix}/lib/foldsmith")
    file(CREATE_LINK "${FOLDSMITH_COMGR_LIBRARY}" "${prefix}/lib/foldsmith/libamd_comgr.so" SYMBOLIC)
  endif()
endfunction()
foldsmith_link_to_comgr("${PROJECT_BINARY_DIR}")
