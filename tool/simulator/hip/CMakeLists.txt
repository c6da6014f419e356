file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(foldsmith_sim SHARED ${sources})
foldsmith_unite_folders(foldsmith_sim)
target_link_libraries(foldsmith_sim PRIVATE foldsmith_simulator foldsmith_tiling foldsmith_support)
target_include_directories(foldsmith_sim INTERFACE "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>")
# An app may have loaded an older libstdc++ already, so we bring our own and hide it.
# Device state outlives a dlclose, as it does in the real runtime.
target_link_options(foldsmith_sim PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed
                    LINKER:-z,nodelete -static-libstdc++)
