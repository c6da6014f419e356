"""Stand-ins for a framework's arrays: simulator memory behind DLPack, written with ctypes."""

import ctypes
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import CFUNCTYPE, POINTER, Structure, byref, c_int, c_int64, c_size_t, c_void_p
from typing import Any, ClassVar

import numpy as np
from harness import BUILD
from numpy.typing import NDArray

SIMULATOR = BUILD / "lib/libfoldsmith_sim.so"
ROCM = 10
TYPE_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}


def use_simulator(devices: str = "gfx942@4,gfx1100@4") -> None:
    """Makes `import foldsmith` find the build's package. One session has one set of devices."""
    sys.path.insert(0, str(BUILD / "python"))
    import foldsmith

    foldsmith.simulate(devices)


def hip(call: str, *arguments: object) -> None:
    if error := getattr(ctypes.CDLL(str(SIMULATOR)), call)(*arguments):
        raise RuntimeError(f"{call} gave {error}")


def new_stream() -> int:
    stream = c_void_p()
    hip("hipStreamCreateWithFlags", byref(stream), 1)  # Not ordered with the default stream.
    return stream.value or 0


@contextmanager
def captured(stream: int) -> Iterator[Callable[[int], None]]:
    """Makes a graph of the stream's work, and gives a function that replays it on any stream."""
    graph, runnable = c_void_p(), c_void_p()
    hip("hipStreamBeginCapture", c_void_p(stream), 0)
    try:
        yield lambda other: hip("hipGraphLaunch", runnable, c_void_p(other))
    finally:
        hip("hipStreamEndCapture", c_void_p(stream), byref(graph))
    hip("hipGraphInstantiate", byref(runnable), graph, None, None, c_size_t(0))


class Marker:
    """A point in a stream's work. The simulator knows whether the program has waited for it."""

    def __init__(self, stream: int) -> None:
        self._event = c_void_p()
        hip("hipEventCreate", byref(self._event))
        hip("hipEventRecord", self._event, c_void_p(stream))

    def has_been_awaited(self) -> bool:
        simulator, time = ctypes.CDLL(str(SIMULATOR)), ctypes.c_float()
        simulator.hipEventElapsedTime(byref(time), self._event, self._event)
        return bool(simulator.hipGetLastError() == 0)


class Tensor(Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("dtype", ctypes.c_uint8 * 4),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


Deleter = CFUNCTYPE(None, c_void_p)


class Managed(Structure):
    _fields_ = (("tensor", Tensor), ("context", c_void_p), ("deleter", Deleter))


class Versioned(Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("context", c_void_p),
        ("deleter", Deleter),
        ("flags", ctypes.c_uint64),
        ("tensor", Tensor),
    )


new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)

# The exported tensors whose deleter has not been called, by address.
loans: dict[int, Structure] = {}


def _return_loan(address: int) -> None:
    del loans[address]


_DELETER = Deleter(_return_loan)


class DeviceArray:
    """A copy of a NumPy array's whole memory on a device, seen as that array sees it."""

    def __init__(self, array: NDArray[Any], device: int = 0) -> None:
        self.mirror = array if array.base is None else np.asarray(array.base)
        self.array = array
        self.device = (ROCM, device)
        self.flags = 0
        self.streams: list[int | None] = []  # What each consumer asked for.
        self.memory = c_void_p()
        hip("hipSetDevice", device)
        hip("hipMalloc", byref(self.memory), c_size_t(self.mirror.nbytes))
        self._copy(self.memory, c_void_p(self.mirror.ctypes.data), 1)
        hip("hipSetDevice", 0)

    def _copy(self, to: c_void_p, source: c_void_p, direction: int) -> None:
        if self.mirror.nbytes:
            hip("hipMemcpy", to, source, c_size_t(self.mirror.nbytes), direction)

    def view(self, part: NDArray[Any]) -> "DeviceArray":
        """The device's twin of another view of the same NumPy memory."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), array=part)
        return other

    def read(self) -> NDArray[Any]:
        self._copy(c_void_p(self.mirror.ctypes.data), self.memory, 2)
        return self.array

    def lend(self, kind: type[Structure]) -> int:
        array = self.array
        numbers = c_int64 * array.ndim
        tensor = Tensor(
            self.memory,
            self.device,
            array.ndim,
            (TYPE_CODES[array.dtype.kind], 8 * array.itemsize, 1, 0),
            numbers(*array.shape),
            numbers(*(stride // array.itemsize for stride in array.strides)),
            array.ctypes.data - self.mirror.ctypes.data if array.size else 0,
        )
        managed = kind(tensor=tensor, deleter=_DELETER, version=(1, 0), flags=self.flags)
        if kind is Managed and array.flags.c_contiguous:
            managed.tensor.strides = None
        loans[ctypes.addressof(managed)] = managed
        return ctypes.addressof(managed)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.device

    def __dlpack__(self, *, stream: int | None = None, max_version: object = None) -> object:
        self.streams.append(stream)
        return new_capsule(self.lend(Versioned), b"dltensor_versioned", None)


class OldDeviceArray(DeviceArray):
    """From before DLPack 1."""

    def __dlpack__(self, stream: int | None = None) -> object:  # type: ignore[override]
        self.streams.append(stream)
        return new_capsule(self.lend(Managed), b"dltensor", None)


Lend = CFUNCTYPE(c_int, ctypes.py_object, POINTER(c_void_p))
CurrentStream = CFUNCTYPE(c_int, c_int, c_int, POINTER(c_void_p))


class ExchangeApi(Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("previous", c_void_p),
        ("allocator", c_void_p),
        ("lend", Lend),
        ("unused", c_void_p * 2),
        ("current_stream", CurrentStream),
    )


def _lend(array: DeviceArray, out: Any) -> int:
    out[0] = array.lend(Versioned)
    return 0


def _current_stream(_kind: int, _device: int, out: Any) -> int:
    out[0] = ExchangedArray.current_stream
    return 0


_API_NAME = b"dlpack_exchange_api"  # A capsule keeps only a pointer to its name.
_API = ExchangeApi(version=(1, 3), lend=Lend(_lend), current_stream=CurrentStream(_current_stream))


class ExchangedArray(DeviceArray):
    """From a library that has DLPack's table of C functions."""

    current_stream: ClassVar[int] = 0
    __dlpack_c_exchange_api__ = new_capsule(ctypes.addressof(_API), _API_NAME, None)


def consume(array: Any, dtype: type, stream: int | None = None) -> NDArray[Any]:
    """Reads a dense array through its capsule, as a framework's from_dlpack would."""
    capsule = array.__dlpack__(stream=stream, max_version=(1, 0))
    tensor = Versioned.from_address(capsule_pointer(capsule, b"dltensor_versioned")).tensor
    shape, strides = tensor.shape[: tensor.ndim], tensor.strides[: tensor.ndim]
    flat: NDArray[Any] = np.empty(int(np.prod(shape)), dtype)
    described = (TYPE_CODES[flat.dtype.kind], 8 * flat.itemsize, 1, 0)
    if tuple(tensor.dtype) != described or tuple(tensor.device) != array.__dlpack_device__():
        raise TypeError(f"the capsule has {tuple(tensor.dtype)} on {tuple(tensor.device)}")
    source = c_void_p(tensor.data + tensor.byte_offset)
    hip("hipMemcpy", c_void_p(flat.ctypes.data), source, c_size_t(flat.nbytes), 2)
    return np.ndarray(shape, dtype, flat, 0, [stride * flat.itemsize for stride in strides])
