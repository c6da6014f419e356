"""Times warm calls from Python over a HIP that does nothing, and prints tables of them.

It needs the environment of packaging/frameworks-environment.yml. Tensors are on the CPU, relabelled
so that the package takes them as it would from a GPU.
"""

import ctypes
import os
import statistics
import sys
import time
import timeit
from collections.abc import Callable

import foldsmith
import foldsmith.torch
import numpy as np
import torch
from report import Goal, goal_table, table

Calls = dict[str, Callable[[], object]]

ADD, OP = "`torch.add`", "a kernel through `torch.ops`"
CALLS, ROUNDS = 1024, 41
TABLE_NAME = b"dlpack_exchange_api"
TABLE = (ctypes.c_void_p * 7)()  # A DLPackExchangeAPI.
LEND = 3  # Its managed_tensor_from_py_object_no_sync.


class Foreign:
    """Another library's array, which only DLPack's two methods give a way into."""

    def __init__(self, array: foldsmith.Array) -> None:
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


def relabel_tensors() -> None:
    python, hip = ctypes.pythonapi, ctypes.CDLL(os.environ["FOLDSMITH_HIP_LIBRARY"])
    python.PyCapsule_GetPointer.restype = ctypes.c_void_p
    python.PyCapsule_New.restype = ctypes.py_object
    theirs = ctypes.py_object(torch.Tensor.__dlpack_c_exchange_api__)
    ctypes.memmove(TABLE, python.PyCapsule_GetPointer(theirs, TABLE_NAME), ctypes.sizeof(TABLE))
    ctypes.c_void_p.in_dll(hip, "stub_real_lend").value = TABLE[LEND]
    TABLE[LEND] = ctypes.cast(hip.stub_lend, ctypes.c_void_p)
    torch.Tensor.__dlpack_c_exchange_api__ = python.PyCapsule_New(TABLE, TABLE_NAME, None)


def microseconds(calls: Calls) -> dict[str, float]:
    """The calls take turns, so that a change in the machine's load meets them all."""
    timers = {what: timeit.Timer(call, timer=time.thread_time) for what, call in calls.items()}
    rounds = [{what: t.timeit(CALLS) for what, t in timers.items()} for _ in range(ROUNDS)]
    return {what: statistics.median(each[what] for each in rounds) / CALLS * 1e6 for what in calls}


def empty_op(x: torch.Tensor, residual: torch.Tensor, eps: float) -> torch.Tensor:
    return x.new_empty(1)


def tensor_calls(lib: foldsmith.Library) -> Calls:
    x, r = torch.zeros(1, 8), torch.zeros(1, 8)  # So small that torch.add is all overhead.
    return {
        ADD: lambda: torch.add(x, r),
        "`torch.ops.aten.add`": lambda: torch.ops.aten.add(x, r),
        "an op in Python that does nothing": lambda: torch.ops.bench.idle(x, r, 1e-6),
        "a `custom_op` that only makes its output": lambda: torch.ops.bench.empty(x, r, 1e-6),
        OP: lambda: torch.ops.bench.rstd(x, r, 1e-6),
        "a kernel called directly": lambda: lib.rstd(x=x, residual=r, eps=1e-6),
    }


def array_calls(lib: foldsmith.Library) -> Calls:
    x, r = (foldsmith.to_device(np.zeros((1, 8), np.float32)) for _ in range(2))
    out = lib.rstd(x=x, residual=r, eps=1e-6)
    long = foldsmith.to_device(np.zeros(1 << 22, np.float32))
    fx, fr, fout = map(Foreign, (x, r, out))
    return {
        "three foldsmith arrays": lambda: lib.rstd(x=x, residual=r, eps=1e-6, out=out),
        "two, and a new output": lambda: lib.rstd(x=x, residual=r, eps=1e-6),
        "one, a new output, a workspace and two launches": lambda: lib.total(x=long),
        "three arrays through `__dlpack__`": lambda: lib.rstd(
            x=fx, residual=fr, eps=1e-6, out=fout
        ),
        "two of those, and a new output": lambda: lib.rstd(x=fx, residual=fr, eps=1e-6),
    }


def main() -> None:
    relabel_tensors()
    lib = foldsmith.load(sys.argv[1])
    foldsmith.torch.register(lib, "bench")
    torch.library.custom_op("bench::empty", empty_op, mutates_args=())
    torch.library.define("bench::idle", "(Tensor x, Tensor residual, float eps) -> Tensor")
    torch.library.impl("bench::idle", "cpu", lambda x, _residual, _eps: x)

    times = microseconds(tensor_calls(lib))
    ratios = {what: us / times[ADD] for what, us in times.items()}
    rows = ((what, f"{us:.2f} us", f"{ratios[what]:.1f}") for what, us in times.items())
    print(table(("on tensors", "time", f"over {ADD}"), rows))
    goals = [Goal(f"{OP}, over {ADD}", "at most 3", f"{ratios[OP]:.1f}", ratios[OP] <= 3)]
    for what, us in microseconds(array_calls(lib)).items():
        goals.append(Goal(what, "under 5 us", f"{us:.2f} us", us < 5))
    print(goal_table(goals), end="")


if __name__ == "__main__":
    main()
