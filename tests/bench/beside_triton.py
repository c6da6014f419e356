"""Runs the recipes that work on rows in the simulator, beside Triton's code for the same."""

import json
import math
import os
import struct
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from ctypes import byref, c_size_t, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from project import HERE, BenchError
from row_cases import (
    DTYPES,
    PERIOD,
    SCALARS,
    WIDEST_HIDDEN,
    RowCase,
    answers_for,
    check_start,
    draw_inputs,
    limit_of,
)
from simulated import HOST_TO_DEVICE, Array, Call, Device, Run, launch_ours

import recipes

# How many workgroups along the grid's x are simulated, and enough of each input for them.
OUR_SAMPLE, TRITON_SAMPLE = recipes.SAMPLE, 2
SAMPLE_ROWS, SAMPLE_ELEMENTS = 64, 1 << 21
WARPS = (1, 2, 4, 8, 16, 32)
TRITON_TYPES = {"f16": "fp16", "f32": "fp32", "f8e4m3fn": "fp8e4nv", "f8e4m3fnuz": "fp8e4b8"}
PACKING = {"fp32": "f", "i32": "i", "i64": "q"}
TILED = ("per_128", "silu_mul")  # Their programs take a block of the flat array, not a row.


@dataclass(frozen=True)
class Trial:
    """One way to run a case in Triton."""

    job: str  # What compile_kernels.py takes, as JSON.
    programs: int


@dataclass(frozen=True)
class Result:
    case: RowCase
    target: str
    ours: Run
    triton: dict[str, Run]  # By num_warps and block.
    moved_bytes: int  # The least possible: every array once.


def sizes_of(case: RowCase) -> dict[str, int]:
    return {"n": case.width, "total": case.rows * case.width, "pixels": case.width // 8}


def settings(case: RowCase, function: str, wave_size: int) -> Iterator[tuple[int, int]]:
    """The num_warps and blocks worth trying: those that give a lane 4 to 64 elements."""
    for warps in WARPS:
        lanes = warps * wave_size
        row = 1 << (case.width - 1).bit_length()
        if function in TILED:
            yield from ((warps, lanes * each) for each in (4, 8, 16) if warps in (1, 4))
        elif case.width > WIDEST_HIDDEN:
            yield from ((warps, lanes * each) for each in (8, 32) if 512 <= lanes <= 1024)
        elif lanes <= 1024 and 4 * lanes <= row <= 64 * lanes:
            yield warps, row


def trials(case: RowCase, signature: Any, target: str) -> Iterator[Trial]:
    function = ("long_" if case.width > WIDEST_HIDDEN else "") + (case.kernel.peer or case.name)
    wave_size = 64 if target.startswith("gfx9") else 32

    def types(kind: str, prefix: str = "") -> dict[str, str]:
        return {
            o["name"]: prefix + TRITON_TYPES.get(o["dtype"], o["dtype"]) for o in signature[kind]
        }

    pointers = types("inputs", "*") | types("outputs", "*")
    sizes = sizes_of(case)
    for warps, block in settings(case, function, wave_size):
        job = {
            "function": function,
            "target": target,
            "wave_size": wave_size,
            "warps": warps,
            "types": pointers | types("scalars") | dict.fromkeys(sizes, "i32"),
            "aligned": [*pointers, *(name for name, size in sizes.items() if size % 16 == 0)],
            "constants": {"BLOCK": block, "LIMIT": limit_of(signature).get("limit")},
        }
        yield Trial(
            json.dumps(job), math.ceil(sizes["total"] / block) if function in TILED else case.rows
        )


def compile_trials(wanted: Sequence[str], jobs: int) -> dict[str, Any]:
    """Triton keeps what it compiles, beside its environment."""
    environment = os.environ.get("FOLDSMITH_TRITON_ENV")
    if not environment:
        raise BenchError("FOLDSMITH_TRITON_ENV must name an environment with Triton")
    command = [f"{environment}/bin/python", "-B", str(HERE / "triton_peer" / "compile_kernels.py")]
    variables = os.environ | {"TRITON_CACHE_DIR": f"{environment}-cache"}

    def compile_share(share: Sequence[str]) -> dict[str, Any]:
        text = f"[{','.join(share)}]"
        done = subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, env=variables)
        if done.returncode != 0:
            raise BenchError("Triton could not compile a kernel")
        return dict(zip(share, json.loads(done.stdout), strict=True))

    with ThreadPoolExecutor(jobs) as pool:
        shares = pool.map(compile_share, [wanted[i::jobs] for i in range(jobs)])
        return {job: code for share in shares for job, code in share.items()}


class Bench:
    """One case's arrays on one device."""

    def __init__(self, case: RowCase, signature: Any, target: str, whole: bool) -> None:
        self.case, self.signature, self.whole = case, signature, whole
        self.device = Device(target)
        self.dims = case.dims(signature)
        operands = signature["inputs"] + signature["outputs"]
        self.sizes = {o["name"]: self.bytes_of(o) for o in operands}
        self.addresses = {name: self.device.allocate(size) for name, size in self.sizes.items()}
        inputs = draw_inputs(case, signature)
        self.answers = answers_for(case, signature, inputs)
        for name, values in inputs.items():
            self.upload(name, values)

    def bytes_of(self, operand: Any) -> int:
        count = math.prod(self.dims.get(extent, extent) for extent in operand["shape"])
        return int(count * np.dtype(DTYPES[operand["dtype"]]).itemsize)

    def upload(self, name: str, period: Array) -> None:
        """The rest stays undefined, so the simulator faults if a sample needs more."""
        needed = max(SAMPLE_ROWS, SAMPLE_ELEMENTS // self.case.width)
        # With no axes, all elements are one row, whose parts lie along the grid's y.
        needs_all = self.whole or not self.signature["axes"]
        rows = self.case.rows if needs_all else min(self.case.rows, needed)
        values = np.tile(period, (math.ceil(rows / PERIOD), 1))
        size = min(values.nbytes, self.sizes[name])
        self.device.copy(self.addresses[name], values.ctypes.data, size, HOST_TO_DEVICE)

    def sample(self, width: int) -> None:
        self.device.sample(0 if self.whole else width)

    def check_and_clear(self, who: str) -> None:
        """Checks as much of each output as the sample wrote."""
        device = self.device
        for output in self.signature["outputs"]:
            name, dtype = output["name"], np.dtype(DTYPES[output["dtype"]])
            extent, written = (
                (c_void_p(self.addresses[name]), c_size_t(self.sizes[name])),
                c_size_t(),
            )
            device.check(device.hip.foldsmith_sim_first_unwritten(*extent, byref(written)))
            what = f"{who} {name} of {self.case} on {device.target}"
            if self.whole and written.value != self.sizes[name]:
                raise BenchError(f"{what} is not all written")
            results = device.download(self.addresses[name], written.value // dtype.itemsize, dtype)
            check_start(what, results, self.answers[name])
            device.check(device.hip.foldsmith_sim_mark_undefined(*extent))

    def run_ours(self, fatbin: Path) -> Run:
        signature = self.signature
        scalars = [DTYPES[s["dtype"]](SCALARS[s["name"]]) for s in signature["scalars"]]
        call = Call(
            fatbin, self.case.name, [self.dims[d["name"]] for d in signature["dims"]], scalars
        )
        inputs, outputs = (
            [self.addresses[o["name"]] for o in signature[kind]] for kind in ("inputs", "outputs")
        )
        self.sample(OUR_SAMPLE)
        run = launch_ours(self.device, call, inputs, outputs)
        self.check_and_clear("our")
        return run

    def run_triton(self, trial: Trial, code: Any) -> tuple[str, Run]:
        job = json.loads(trial.job)
        values = SCALARS | sizes_of(self.case) | self.addresses
        names = code["parameters"]
        # Two null pointers follow, for scratch memory that these kernels do not ask for.
        layout = "".join(PACKING.get(job["types"][name], "P") for name in names) + "PP"
        arguments = struct.pack(layout, *(values[name] for name in names), 0, 0)
        sizes = (trial.programs, 1, 1, job["warps"] * job["wave_size"], 1, 1, code["lds_bytes"])
        self.sample(TRITON_SAMPLE)
        image = Path(code["path"]).read_bytes()
        run = self.device.launch(image, job["function"].encode(), sizes, arguments)
        self.check_and_clear(f"Triton's (num_warps = {job['warps']})")
        return f"{job['warps']} of {job['constants']['BLOCK']}", run


def signature_of(fatbin: Path, case: RowCase) -> Any:
    return next(k for k in recipes.describe(fatbin)["kernels"] if k["name"] == case.name)


def measure(
    case: RowCase, target: str, fatbin: Path, codes: Mapping[Trial, Any], whole: bool
) -> Result:
    bench = Bench(case, signature_of(fatbin, case), target, whole)
    theirs = dict(bench.run_triton(trial, code) for trial, code in codes.items())
    return Result(case, target, bench.run_ours(fatbin), theirs, sum(bench.sizes.values()))


def run(cases: Sequence[RowCase], targets: Sequence[str], jobs: int, whole: bool) -> list[Result]:
    """With `whole`, every workgroup is simulated."""
    print("bench: building the recipes, and Triton's kernels", file=sys.stderr)
    recipe_of = {case: case.kernel.recipe or case.name for case in cases}
    fatbins = {name: recipes.build(name, None, targets) for name in set(recipe_of.values())}
    pairs = {
        (case, target): list(trials(case, signature_of(fatbins[recipe_of[case]], case), target))
        for case in cases
        for target in targets
        if case.kernel.runs_on(target)
    }
    codes = compile_trials(list({trial.job for own in pairs.values() for trial in own}), jobs)
    with ProcessPoolExecutor(jobs) as pool:
        tasks = [
            pool.submit(
                measure,
                case,
                target,
                fatbins[recipe_of[case]],
                {t: codes[t.job] for t in own},
                whole,
            )
            for (case, target), own in pairs.items()
        ]
        return [task.result() for task in tasks]
