"""Tests with real PyTorch and JAX, in the environment of packaging/frameworks-environment.yml."""

# The lint environment has no pytest.
# mypy: disable-error-code=untyped-decorator

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from device_arrays import use_simulator
from gpu_stand_in import TorchGpu

use_simulator("gfx942@4")

import foldsmith  # noqa: E402

_GPU = TorchGpu()


@pytest.fixture(scope="session", autouse=True)
def _own_compiler_cache(tmp_path_factory: pytest.TempPathFactory) -> None:
    os.environ.update(
        TORCHINDUCTOR_CACHE_DIR=str(tmp_path_factory.mktemp("inductor")),
        # These save most of the time that Inductor takes to build its own kernels for the CPU.
        ATEN_CPU_CAPABILITY="default",
        TORCHINDUCTOR_VEC_ISA_OK="1",
        TORCHINDUCTOR_COMPILE_THREADS="1",
    )


@pytest.fixture(scope="session")
def lib() -> foldsmith.Library:
    return foldsmith.build(Path(__file__).with_name("kernels.toml"))


@pytest.fixture
def gpu() -> Iterator[TorchGpu]:
    with _GPU.holding_all_tensors():
        yield _GPU


@pytest.fixture(params=["cpu", "gpu"])
def either_device(request: Any) -> None:
    if request.param == "gpu":
        request.getfixturevalue("gpu")
