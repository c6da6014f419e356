"""Runs kernels in the simulator, ours through the real loader, and records each launch."""

import ctypes
import time
from collections.abc import Callable, Sequence
from ctypes import byref, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from project import BenchError, built

Array = NDArray[Any]

HOST_TO_DEVICE = 1
DEVICE_TO_HOST = 2
MULTIPROCESSOR_COUNT = 63
WARP_SIZE = 87
SIMDS_PER_UNIT = 4


class LaunchRecord(ctypes.Structure):
    """foldsmith_sim_launch."""

    _fields_ = (
        ("symbol", c_char_p),
        ("grid", c_uint32 * 3),
        ("block", c_uint32 * 3),
        ("vgprs", c_uint32),
        ("lds_bytes", c_uint32),
        ("waves_per_simd", c_uint32),
        ("max_waves_per_simd", c_uint32),
        ("resident_waves", c_uint64),
        ("wave_bytes_in_flight", c_uint64),
        ("launches", c_uint64),
        ("workgroups", c_uint64),
        ("wave_instructions", c_uint64),
        ("line_bytes_read", c_uint64),
        ("modelled_ns", c_uint64),
        ("vector_instructions", c_uint64),
        ("bytes_loaded", c_uint64),
        ("bytes_stored", c_uint64),
        ("line_bytes_written", c_uint64),
        ("vector_issue_slots", c_uint64),
        ("waves_loading_after_wait", c_uint64),
        ("longest_wave_instructions", c_uint64),
        ("most_workgroup_bytes_loaded", c_uint64),
        ("longest_waves_summed", c_uint64),
        ("round_trips", c_uint64),
    )


class OpenOptions(ctypes.Structure):
    """foldsmith_open_options."""

    _fields_ = (("size", c_size_t), ("hip_library", c_char_p), ("interface_id", c_uint64))


class Arguments(ctypes.Structure):
    """foldsmith_arguments: five times a pointer and its count."""

    _fields_ = (("words", c_size_t * 10),)


Observer = ctypes.CFUNCTYPE(None, ctypes.POINTER(LaunchRecord), c_void_p)


@dataclass(frozen=True)
class Launch:
    """tool/simulator/hip/foldsmith_sim.h defines the counts."""

    symbol: str
    workgroups: int
    block: int
    vgprs: int
    instructions: int
    vector_instructions: int
    vector_issue_slots: int
    longest_wave_instructions: int
    round_trips: int
    modelled_ns: int
    waves_loading_after_wait: int
    bytes_loaded: int
    bytes_stored: int
    most_workgroup_bytes_loaded: int
    line_bytes: int  # Read.
    line_bytes_written: int
    units_with_work: float  # As a share of the device's.
    occupancy: float  # Resident waves, as a share of the most that the device holds.
    bytes_in_flight_per_cu: float


@dataclass(frozen=True)
class Run:
    """The launches of one reduction."""

    launches: list[Launch]
    cpu_seconds: float

    @property
    def instructions(self) -> int:
        return sum(launch.instructions for launch in self.launches)

    @property
    def vector_instructions(self) -> int:
        return sum(launch.vector_instructions for launch in self.launches)

    @property
    def vector_issue_slots(self) -> int:
        return sum(launch.vector_issue_slots for launch in self.launches)

    @property
    def bytes_loaded(self) -> int:
        return sum(launch.bytes_loaded for launch in self.launches)

    @property
    def bytes_stored(self) -> int:
        return sum(launch.bytes_stored for launch in self.launches)

    @property
    def line_bytes(self) -> int:
        return sum(launch.line_bytes for launch in self.launches)

    @property
    def line_bytes_written(self) -> int:
        return sum(launch.line_bytes_written for launch in self.launches)

    @property
    def main(self) -> Launch:
        """The launch that reads the input."""
        return max(self.launches, key=lambda launch: launch.line_bytes)


class Device:
    """The simulator's one device. Making another frees all of this one's memory."""

    def __init__(self, target: str) -> None:
        self.target = target
        self.path = built("lib/libfoldsmith_sim.so")
        self.hip = ctypes.CDLL(str(self.path))
        self.hip.foldsmith_sim_take_fault.restype = c_char_p
        self.check(self.hip.foldsmith_sim_configure(target.encode()))
        self.units = self.attribute(MULTIPROCESSOR_COUNT)
        # On RDNA, HIP counts pairs of CUs.
        self.cus = self.units * (2 if self.attribute(WARP_SIZE) == 32 else 1)

    def check(self, status: int) -> None:
        if status != 0:
            raise BenchError(self.hip.foldsmith_sim_take_fault().decode())

    def attribute(self, which: int) -> int:
        value = c_int()
        self.check(self.hip.hipDeviceGetAttribute(byref(value), which, 0))
        return value.value

    def allocate(self, size: int) -> int:
        pointer = c_void_p()
        self.check(self.hip.hipMalloc(byref(pointer), c_size_t(size)))
        return pointer.value or 0

    def copy(self, to: int, source: int, size: int, kind: int) -> None:
        self.check(self.hip.hipMemcpy(c_void_p(to), c_void_p(source), c_size_t(size), kind))

    def upload(self, array: Array, offset: int = 0) -> int:
        """Places a dense array `offset` elements into an allocation."""
        skipped = offset * array.itemsize
        address = self.allocate(skipped + array.nbytes) + skipped
        self.copy(address, array.ctypes.data, array.nbytes, HOST_TO_DEVICE)
        return address

    def download(self, address: int, count: int, dtype: DTypeLike) -> Array:
        array = np.empty(count, dtype)
        self.copy(array.ctypes.data, address, array.nbytes, DEVICE_TO_HOST)
        return array

    def sample(self, width: int) -> None:
        """See foldsmith_sim_sample."""
        self.check(self.hip.foldsmith_sim_sample(0, width))

    def bytes_loaded_from(self, address: int) -> int:
        loaded, stored = c_uint64(), c_uint64()
        pointer = c_void_p(address)
        self.check(self.hip.foldsmith_sim_get_traffic(pointer, byref(loaded), byref(stored)))
        return loaded.value

    def record(self, enqueue: Callable[[], None]) -> Run:
        launches: list[Launch] = []
        observer = Observer(lambda record, _: launches.append(self.describe(record.contents)))
        self.check(self.hip.foldsmith_sim_observe(0, observer, None))
        start = time.process_time()
        try:
            enqueue()
        finally:
            self.hip.foldsmith_sim_observe(0, None, None)
        self.check(self.hip.hipDeviceSynchronize())
        return Run(launches, time.process_time() - start)

    def launch(self, code: bytes, symbol: bytes, sizes: Sequence[int], arguments: bytes) -> Run:
        """`sizes` are the grid's three, the workgroup's three, and the bytes of dynamic LDS."""
        module, function, size = c_void_p(), c_void_p(), c_size_t(len(arguments))
        self.check(self.hip.hipModuleLoadData(byref(module), code))
        self.check(self.hip.hipModuleGetFunction(byref(function), module, symbol))
        buffer = ctypes.create_string_buffer(arguments)
        extra = (c_void_p * 5)(1, ctypes.addressof(buffer), 2, ctypes.addressof(size), 3)
        run = self.record(
            lambda: self.check(self.hip.hipModuleLaunchKernel(function, *sizes, None, None, extra))
        )
        self.check(self.hip.hipModuleUnload(module))
        return run

    def describe(self, record: LaunchRecord) -> Launch:
        most_waves = self.units * SIMDS_PER_UNIT * record.max_waves_per_simd
        return Launch(
            symbol=record.symbol.decode(),
            workgroups=record.workgroups,
            block=record.block[0] * record.block[1] * record.block[2],
            vgprs=record.vgprs,
            instructions=record.wave_instructions,
            vector_instructions=record.vector_instructions,
            vector_issue_slots=record.vector_issue_slots,
            longest_wave_instructions=record.longest_wave_instructions,
            round_trips=record.round_trips,
            modelled_ns=record.modelled_ns,
            waves_loading_after_wait=record.waves_loading_after_wait,
            bytes_loaded=record.bytes_loaded,
            bytes_stored=record.bytes_stored,
            most_workgroup_bytes_loaded=record.most_workgroup_bytes_loaded,
            line_bytes=record.line_bytes_read,
            line_bytes_written=record.line_bytes_written,
            units_with_work=min(record.workgroups / self.units, 1),
            occupancy=record.resident_waves / most_waves,
            bytes_in_flight_per_cu=record.resident_waves * record.wave_bytes_in_flight / self.cus,
        )


@dataclass(frozen=True)
class Call:
    """One of our kernels, with its dims and scalars in the order of its signature."""

    fatbin: Path
    kernel: str
    dims: Sequence[int]
    scalars: Sequence[np.generic] = ()  # Each of the type that the kernel takes.


@dataclass(frozen=True)
class Output:
    count: int
    dtype: DTypeLike
    address: int | None = None  # Of an input, to run in place; else it is allocated.


def run_ours(
    device: Device, call: Call, inputs: Sequence[int], outputs: Sequence[Output]
) -> tuple[Run, list[Array]]:
    """Gives each output as a flat array."""
    addresses = [
        o.address or device.allocate(o.count * np.dtype(o.dtype).itemsize) for o in outputs
    ]
    return launch_ours(device, call, inputs, addresses), [
        device.download(a, o.count, o.dtype) for a, o in zip(addresses, outputs, strict=True)
    ]


def launch_ours(device: Device, call: Call, inputs: Sequence[int], outputs: Sequence[int]) -> Run:
    loader = ctypes.CDLL(str(built("lib/libfoldsmith.so")))
    loader.foldsmith_last_error.restype = c_char_p

    def check(status: int) -> None:
        if status != 0:
            raise BenchError(loader.foldsmith_last_error().decode())

    library, kernel, workspace_bytes = c_void_p(), c_void_p(), c_size_t()
    options = OpenOptions(ctypes.sizeof(OpenOptions), bytes(device.path), 0)
    check(loader.foldsmith_open_file(bytes(call.fatbin), byref(options), byref(library)))
    check(loader.foldsmith_find_kernel(library, call.kernel.encode(), byref(kernel)))
    dims = (c_int64 * len(call.dims))(*call.dims)
    check(
        loader.foldsmith_workspace_size(kernel, dims, c_size_t(len(dims)), byref(workspace_bytes))
    )

    scalars = [np.array(scalar) for scalar in call.scalars]
    lists: list[ctypes.Array[Any]] = [
        (c_void_p * len(inputs))(*inputs),
        (c_void_p * len(outputs))(*outputs),
        dims,
        (c_void_p * len(scalars))(*(scalar.ctypes.data for scalar in scalars)),
    ]
    words = [word for items in lists for word in (ctypes.addressof(items), len(items))]
    words += [device.allocate(workspace_bytes.value), workspace_bytes.value]
    arguments = Arguments((c_size_t * len(words))(*words))
    run = device.record(lambda: check(loader.foldsmith_launch(kernel, byref(arguments), None)))
    check(loader.foldsmith_close(library))
    return run


def run_peer(
    device: Device,
    library: Path,
    function: str,
    source: int,
    shape: tuple[int, int],
    dtype: DTypeLike,
) -> tuple[Run, Array]:
    output = device.allocate(shape[0] * np.dtype(dtype).itemsize)
    run = launch_peer(device, library, function, source, output, shape)
    return run, device.download(output, shape[0], dtype)


def launch_peer(
    device: Device, library: Path, function: str, source: int, output: int, shape: tuple[int, int]
) -> Run:
    """Calls a function of tests/peer/rocprim_peer.h on an input of rows."""
    call = ctypes.CDLL(str(library))[function]
    problem = (c_void_p(source), c_void_p(output), *map(c_size_t, shape))
    temporary_bytes = c_size_t()
    device.check(call(*problem, None, byref(temporary_bytes)))
    temporary = c_void_p(device.allocate(temporary_bytes.value))
    return device.record(lambda: device.check(call(*problem, temporary, byref(temporary_bytes))))
