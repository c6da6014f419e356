foldsmith_add_component(emit foldsmith_tiling)
foldsmith_embed_files(foldsmith_emit templates *.h tool/emit/device_headers.h
                      foldsmith::DeviceHeader foldsmith::device_headers)
