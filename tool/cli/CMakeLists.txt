file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(foldsmith ${sources})
foldsmith_unite_folders(foldsmith)
foldsmith_embed_files(foldsmith recipes *.toml tool/cli/recipes.h foldsmith::cli::Recipe
                      foldsmith::cli::recipes)
target_compile_definitions(foldsmith PRIVATE FOLDSMITH_VERSION="${PROJECT_VERSION}")
# The comgr that it opens may need another libstdc++ than ours, so we bring our own and hide it.
target_link_options(foldsmith PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL LINKER:--as-needed)
target_link_libraries(foldsmith PRIVATE
  nlohmann_json::nlohmann_json
  foldsmith_emit
  foldsmith_compile
  foldsmith_fatbin
  foldsmith_pipeline
  foldsmith_spec
  foldsmith_support
  foldsmith_tune
  foldsmith_verify
)
