# Real PyTorch, JAX and transformers, for tests/frameworks. They are apart from environment.yml, as
# they need other versions of its libraries. These builds have no GPU support.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12.15
  - pytorch=2.10.0=cpu_generic*
  - jax=0.10.2
  - jaxlib=0.10.2=cpu*
  - transformers=5.17.0
  - numpy=2.5.4
  - ml_dtypes=0.5.4
  - pytest=9.1.1
  - pytest-xdist=3.8.0
  - pytest-timeout=2.4.0
