# Everything ./dev needs to build, test and package. ./dev installs it into .deps/env.
channels:
  - conda-forge
  - nodefaults
dependencies:
  # The GPU compiler, and the real HIP runtime for the loader's no-GPU tests.
  - rocm-comgr=6.3.3
  - hip-runtime-amd=6.3.3
  # Host toolchain. The sysroot sets the oldest glibc that our binaries run on.
  - clang=19.1.7
  - clangxx=19.1.7
  - lld=19.1.7
  - compiler-rt=19.1.7
  - gxx_linux-64=14.4.0
  - sysroot_linux-64=2.28
  - cmake=4.4.4
  - ninja=1.13.2
  - ccache=4.14
  # Libraries of the tool.
  - fmt=12.2.0
  - tomlplusplus=3.3.0
  - nlohmann_json=3.12.0
  - xxhash=0.8.3
  - zstd=1.5.7
  - openssl=3.6.5
  # The Python package.
  - dlpack=1.3
  - nanobind=2.12.0
  - scikit-build-core=1.1.1
  # Tests and packaging.
  - gtest=1.18.0
  - llvm-tools=19.1.7
  - make=4.4.1
  - pkg-config=0.29.2
  - patchelf=0.19.2
  - auditwheel=6.6.0
  - python=3.12.15
  - pytest=9.1.1
  - pytest-timeout=2.4.0
  - pytest-xdist=3.8.0
  - numpy=2.5.4
  - ml_dtypes=0.5.4
  - onnx=1.21.0
  - python-fastjsonschema=2.22.2
