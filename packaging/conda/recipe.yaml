# The Python package, with the tool and the simulator:
#   rattler-build build -c conda-forge --recipe packaging/conda --output-dir DIR
context:
  version: 0.2.0

package:
  name: foldsmith
  version: ${{ version }}

source:
  path: ../..

build:
  script:
    - CMAKE_GENERATOR=Ninja python -m pip install . --no-deps --no-build-isolation
    - cd "$SP_DIR/foldsmith"
    - patchelf --remove-rpath _native*.so lib/libfoldsmith_hip_search.so
    - patchelf --force-rpath --set-rpath '$ORIGIN/../lib:$ORIGIN/../../../..' bin/foldsmith lib/libfoldsmith_sim.so
  # It would count the way to PREFIX/lib as if site-packages were not inside lib/python3.N.
  dynamic_linking:
    binary_relocation: false
  python:
    version_independent: true
    entry_points: [foldsmith = foldsmith._tool:main]

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ compiler("cxx") }}
    - ${{ stdlib("c") }}
    - cmake
    - ninja
    - patchelf
  host:
    - dlpack >=1.3
    - fmt
    - nanobind >=2.2
    - nlohmann_json
    - openssl
    - pip
    - python 3.12.*
    - scikit-build-core >=0.11
    - tomlplusplus
    - xxhash
    - zstd
  run:
    - python >=3.12
    - rocm-comgr >=6.1
  # The module is of Python's stable ABI, and the others are compiled in.
  ignore_run_exports:
    by_name: [libstdcxx, python_abi, tomlplusplus, xxhash]

tests:
  - script:
      - foldsmith init --recipe softmax
      - foldsmith build softmax.toml --targets gfx942 --compress
      - foldsmith verify softmax.fatbin --device sim --max-elements 2000
      - python -c "import foldsmith; assert foldsmith.__version__ == '${{ version }}'"
      - python -c "import foldsmith; foldsmith.simulate('gfx942'); foldsmith.build('softmax.toml')"
      - python -c "import foldsmith; foldsmith.load('tests/fixtures/format1.compressed.fatbin').top"
    files:
      source: [tests/fixtures/format1.compressed.fatbin]

about:
  summary: Builds AMD GPU reduction kernels from short specs, and calls them from Python
