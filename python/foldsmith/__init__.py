"""Builds AMD GPU kernels, and calls them on arrays of PyTorch, CuPy, JAX or NumPy.

    lib = foldsmith.build("llm.toml")
    y = lib.rms_norm(x=x, w=w, eps=1e-6)

`help(lib.rms_norm)` describes a kernel, and `foldsmith.torch` makes PyTorch ops of them.
"""

from foldsmith._build import SpecError, build
from foldsmith._errors import Error
from foldsmith._library import Library, load
from foldsmith._native import Array, empty_cache, to_device, version
from foldsmith._simulate import simulate

__all__ = [
    "Array",
    "Error",
    "Library",
    "SpecError",
    "build",
    "empty_cache",
    "load",
    "simulate",
    "to_device",
]
__version__: str = version
