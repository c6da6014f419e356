"""New NumPy arrays."""

import importlib
from typing import Any

import numpy as np
from numpy.typing import NDArray


def _dtype(name: str) -> np.dtype[Any]:
    if name == "bfloat16" or name.startswith("float8"):
        try:
            importlib.import_module("ml_dtypes")
        except ImportError as error:
            raise ImportError(f"NumPy has no {name} until ml_dtypes is installed") from error
    return np.dtype(name)


def empty(name: str, shape: tuple[int, ...], strides: tuple[int, ...], size: int) -> NDArray[Any]:
    """`strides` are in elements, and reach `size` bytes."""
    dtype = _dtype(name)
    if size == 0:
        return np.empty(shape, dtype)
    byte_strides = [stride * dtype.itemsize for stride in strides]
    return np.ndarray(shape, dtype, np.zeros(size, np.uint8), 0, byte_strides)
