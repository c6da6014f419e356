"""Makes the CPU arrays of real PyTorch and JAX pass for arrays on a GPU.

Their DLPack device is relabelled, and their memory is given to the simulator with hipHostRegister.
The package is not changed, and takes the path that it would with a ROCm build.
"""

import ctypes
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import POINTER, byref, c_int, c_size_t, c_void_p
from typing import Any

import torch
from device_arrays import (
    ROCM,
    CurrentStream,
    ExchangeApi,
    Lend,
    Versioned,
    capsule_pointer,
    hip,
    new_capsule,
)

_TABLE_NAME = b"dlpack_exchange_api"
_RELAXED = 2


def _even_in_a_capture(call: str, *arguments: object) -> None:
    mode = c_int(_RELAXED)
    hip("hipThreadExchangeStreamCaptureMode", byref(mode))
    hip(call, *arguments)
    hip("hipThreadExchangeStreamCaptureMode", byref(mode))


_registered: set[int] = set()


def _unregister(address: int) -> None:
    _registered.remove(address)
    _even_in_a_capture("hipHostUnregister", c_void_p(address))


def register(owner: object, address: int, size: int) -> None:
    """Kernels can reach exactly these bytes, for as long as `owner` lives."""
    if size > 0 and address not in _registered:
        _even_in_a_capture("hipHostRegister", c_void_p(address), c_size_t(size), 0)
        _registered.add(address)
        weakref.finalize(owner, _unregister, address)


class TorchGpu:
    """Takes the place of PyTorch's table of DLPack functions. Make it before any call."""

    def __init__(self) -> None:
        self.stream = 0  # The current one.
        self.lent: list[int] = []  # The size in bytes of each storage that was asked for.
        theirs = capsule_pointer(torch.Tensor.__dlpack_c_exchange_api__, _TABLE_NAME)
        self._theirs = ExchangeApi.from_address(theirs)
        self._table = ExchangeApi.from_buffer_copy(self._theirs)
        self._table.current_stream = CurrentStream(self._current_stream)
        capsule = new_capsule(ctypes.addressof(self._table), _TABLE_NAME, None)
        torch.Tensor.__dlpack_c_exchange_api__ = capsule

    @contextmanager
    def holding_all_tensors(self) -> Iterator[None]:
        self.stream, self.lent = 0, []
        self._table.lend = Lend(self._lend)
        try:
            yield
        finally:
            self._table.lend = self._theirs.lend

    def _lend(self, tensor: torch.Tensor, out: Any) -> int:
        address = ctypes.cast(self._theirs.lend, c_void_p).value or 0
        ctypes.PYFUNCTYPE(c_int, ctypes.py_object, POINTER(c_void_p))(address)(tensor, out)
        Versioned.from_address(out[0]).tensor.device = (ROCM, 0)
        storage = tensor.untyped_storage()
        register(storage, storage.data_ptr(), storage.nbytes())
        self.lent.append(storage.nbytes())
        return 0

    def _current_stream(self, _kind: int, _device: int, out: Any) -> int:
        out[0] = self.stream
        return 0
