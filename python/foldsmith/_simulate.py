"""Puts the simulator in the place of HIP."""

import contextlib
import ctypes
import os
from collections.abc import Iterator

from foldsmith import _native
from foldsmith._errors import Error
from foldsmith._tool import SIMULATOR, comgr_setting

_simulated: str | None = None


@contextlib.contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]


def simulate(devices: str) -> None:
    """Runs this process's kernels in the simulator, on the CPU. Call it before the first kernel.

    `devices` is a target such as "gfx942", or several with commas between them.
    """
    global _simulated
    if devices == _simulated:
        return
    if _simulated is not None:
        raise Error(f"this process already simulates {_simulated}; start another for {devices}")
    simulator = ctypes.CDLL(SIMULATOR)
    simulator.foldsmith_sim_take_fault.restype = ctypes.c_char_p
    simulator.foldsmith_sim_set_quiet(1)  # The exception says it.
    # It opens comgr now, whose disassembler decodes the instructions.
    with _environment(comgr_setting()):
        failed = simulator.foldsmith_sim_configure(str.encode(devices))
    simulator.foldsmith_sim_set_quiet(0)
    if failed:
        cause = os.fsdecode(simulator.foldsmith_sim_take_fault())
        cause = cause.removeprefix("foldsmith_sim_configure: ")
        raise Error(f"cannot simulate {devices!r}: {cause}")
    _native.use_hip(bytes(SIMULATOR))
    _simulated = devices
