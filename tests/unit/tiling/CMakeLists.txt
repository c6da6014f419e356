foldsmith_add_tests(tiling LABEL unit LIBRARIES foldsmith_emit)
