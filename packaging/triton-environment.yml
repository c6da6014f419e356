# The peer of ./dev bench triton, which only compiles with it. It is a CUDA build of Triton that
# has the AMD back end too, and needs neither PyTorch nor a GPU.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - triton=3.6.0
  - python=3.12.15
