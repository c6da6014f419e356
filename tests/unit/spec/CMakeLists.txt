find_package(nlohmann_json REQUIRED CONFIG)
foldsmith_add_tests(spec LABEL unit LIBRARIES foldsmith_tiling nlohmann_json::nlohmann_json)
