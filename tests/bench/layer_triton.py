"""Triton's kernels for the recipes of a decoder layer: their settings, and one run of each."""

import json
import math
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from beside_triton import PACKING, TRITON_SAMPLE, TRITON_TYPES
from layer_cases import Arrays, Case
from project import BenchError
from row_cases import DTYPES
from simulated import HOST_TO_DEVICE, Array, Run

# Programs for each CU that share the gradients of a norm's weights.
PARTS_PER_UNIT = (1, 2)


@dataclass(frozen=True)
class Step:
    """One launch. `job` is what compile_kernels.py takes, as JSON."""

    job: str
    programs: int
    values: Mapping[str, int] = field(default_factory=dict)  # Beside the case's dims.


Trial = Sequence[Step]


def trials(case: Case, signature: Any, target: str, units: int) -> Iterator[Trial]:
    """The ways worth trying. There is none for MXFP4, nor for fnuz but on gfx942."""
    name, dims = case.kernel, case.dims
    if name == "mxfp4" or (name.endswith("fnuz") and target != "gfx942"):
        return
    wave_size = 64 if target.startswith("gfx9") else 32
    rows = next(iter(dims.values()))
    arrays = signature["inputs"] + signature["outputs"]
    pointers = {a["name"]: "*" + TRITON_TYPES.get(a["dtype"], a["dtype"]) for a in arrays}
    pointers["sums"] = "*fp32"
    types = pointers | dict.fromkeys([*dims, "parts"], "i32")
    types |= {s["name"]: TRITON_TYPES.get(s["dtype"], s["dtype"]) for s in signature["scalars"]}

    def step(function: str, programs: int, warps: int, block: int = 0, **values: int) -> Step:
        sizes = [size for size in ("hidden", "pitch") if dims.get(size, 1) % 16 == 0]
        job = {
            "module": "layer_kernels",
            "function": function,
            "target": target,
            "wave_size": wave_size,
            "warps": warps,
            "types": types,
            "aligned": [*pointers, *sizes],
            "constants": {"BLOCK": block, "PARTS": dims.get("parts")},
        }
        return Step(json.dumps(job), programs, values)

    whole_rows = [lanes // wave_size for lanes in (256, 512)]
    if name.endswith("gradients"):
        second = name.replace("gradients", "sums")
        for parts in {min(rows, units * each) for each in PARTS_PER_UNIT}:
            finish = step(second, (len(signature["outputs"]) - 1) * 256, 1, parts=parts)
            yield from ([step(name, parts, warps, parts=parts), finish] for warps in whole_rows)
    elif name == "cross_entropy_mean":
        for lanes, each in ((512, 32), (1024, 8)):
            first = step(name, rows, lanes // wave_size, lanes * each)
            yield [first, step("mean_of_losses", 1, 4)]
    elif name.startswith("add_rms_norm"):
        yield from ([step(name, rows, warps)] for warps in whole_rows)
    elif name == "qk_norm_rope_cache":
        yield from ([step(name, rows * 6, warps)] for warps in (1, 2, 4))
    else:
        width = dims.get("hidden") or 128 * dims.get("groups", dims.get("heads", 1))
        for warps, each in ((1, 8), (4, 4), (4, 8), (4, 16)):
            block = warps * wave_size * each
            is_flat = name == "merge_attention"
            programs = (
                math.ceil(rows * width / block) if is_flat else rows * math.ceil(width / block)
            )
            yield [step(name, programs, warps, block)]


def run_trial(arrays: Arrays, trial: Trial, codes: Mapping[str, Any]) -> Run:
    launches = []
    sums = arrays.device.upload(np.zeros(2 * trial[0].values.get("parts", 1) * 4096, "f4"))
    for step in trial:
        job, code = json.loads(step.job), codes[step.job]
        values = {scalar["name"]: 1 for scalar in arrays.signature["scalars"]}
        values |= arrays.case.dims | arrays.addresses | {"sums": sums} | dict(step.values)
        names = code["parameters"]
        # Two null pointers follow, for scratch memory that these kernels do not ask for.
        layout = "".join(PACKING.get(job["types"][name], "P") for name in names) + "PP"
        arguments = struct.pack(layout, *(values[name] for name in names), 0, 0)
        sizes = (step.programs, 1, 1, job["warps"] * job["wave_size"], 1, 1, code["lds_bytes"])
        image = Path(code["path"]).read_bytes()
        launches += arrays.device.launch(image, job["function"].encode(), sizes, arguments).launches
    return Run(launches, 0)


def take_outputs(arrays: Arrays) -> list[Array]:
    """Leaves zeros in their place."""
    taken = []
    for output in arrays.outputs:
        address, size = arrays.addresses[output["name"]], arrays.reach_of(output)
        taken.append(arrays.device.download(address, size, "u1").view(DTYPES[output["dtype"]]))
    clear_outputs(arrays)
    return taken


def clear_outputs(arrays: Arrays) -> None:
    for output in arrays.outputs:
        zeros = np.zeros(arrays.reach_of(output), "u1")
        address = arrays.addresses[output["name"]]
        arrays.device.copy(address, zeros.ctypes.data, zeros.size, HOST_TO_DEVICE)


def check_alike(what: str, ours: Array, theirs: Array) -> None:
    """They may be one step of their type apart, and 1e-4 of the usual magnitude."""
    step = {1: 2.0**-3, 2: 2.0**-7}.get(ours.itemsize, 0)
    a, b = ours.astype("f8"), theirs.astype("f8")
    allowed = step * np.maximum(abs(a), abs(b)) + 1e-4 * np.sqrt(np.mean(a * a))
    if not np.any(a) or not np.all(abs(a - b) <= allowed):
        raise BenchError(f"{what} differs from ours")


def run_checked(
    arrays: Arrays, ways: Sequence[Trial], codes: Mapping[str, Any]
) -> tuple[Run, list[Run]]:
    """Ours, and then each of Triton's, whose outputs must agree with ours."""
    clear_outputs(arrays)
    ours, theirs = arrays.run_ours(), []
    answers = take_outputs(arrays) if ways else []
    for trial in ways:
        theirs.append(run_trial(arrays, trial, codes))
        for output, answer, given in zip(
            arrays.outputs, answers, take_outputs(arrays), strict=True
        ):
            check_alike(f"Triton's {output['name']} of {arrays.case.kernel}", answer, given)
    return ours, theirs


def run_sampled(arrays: Arrays, ways: Sequence[Trial], codes: Mapping[str, Any]) -> list[Run]:
    """After ours has run, so that a second launch finds all that it reads defined."""
    arrays.device.sample(TRITON_SAMPLE)
    return [run_trial(arrays, trial, codes) for trial in ways]
