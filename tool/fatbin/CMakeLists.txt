find_package(zstd REQUIRED CONFIG)

# zstd is linked as a shared library so that the loader, which opens it by its soname, finds it.
foldsmith_add_component(fatbin foldsmith_tiling foldsmith_loader_static OpenSSL::Crypto
                        zstd::libzstd_shared)
