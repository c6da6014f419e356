foldsmith_add_component(ir fmt::fmt)
