"""The recipes with subscripts or an output's own axes, in the simulator: launches and traffic."""

import math
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from project import BUDGETS, HERE, KIB, build_spec
from report import Goal, goal_table, table
from simulated import Array, Call, Device, Run, launch_ours

import recipes


@dataclass(frozen=True)
class Case:
    recipe: str
    kernel: str
    dims: dict[str, int]
    crosses: bool = False  # Its outputs reduce different axes.
    has_dense_twin: bool = False


ROPE = {"tokens": 1024, "heads": 40, "positions": 1024, "pitch": 48 * 128}
MOE = {"tokens": 256, "rows": 2048, "hidden": 4096}
CASES = (
    Case("add_rms_norm_fp8_per_128", "add_rms_norm_fp8_per_128_fnuz", {"rows": 1024}),
    Case("silu_and_mul", "silu_and_mul", {"rows": 256, "hidden": 14336}),
    Case("silu_and_mul", "silu_and_mul_fp8_fnuz", {"rows": 256, "groups": 112}),
    Case("rope", "rope_halves", ROPE),
    Case("rope", "rope_pairs", ROPE),
    Case("qk_norm_rope_cache", "qk_norm_rope_cache", ROPE | {"slots": 1024}),
    Case("moe_permute", "moe_permute", MOE, has_dense_twin=True),
    Case("moe_permute", "moe_combine", MOE, has_dense_twin=True),
    Case("merge_attention", "merge_attention", {"rows": 4096, "parts": 8}, crosses=True),
    Case("cross_entropy_mean", "cross_entropy_mean", {"rows": 512}, crosses=True),
    Case("rms_norm_gradients", "rms_norm_gradients", {"rows": 4096}, crosses=True),
    Case("layer_norm_gradients", "layer_norm_gradients", {"rows": 4096}, crosses=True),
)


@dataclass(frozen=True)
class Result:
    case: Case
    target: str
    launches: int
    loaded: float  # Of the first input, over its size.
    moved: float  # Loaded from the large inputs, and stored, over every array once.
    budget_share: float
    over_dense: float | None


def shape_of(array: Any, case: Case) -> list[int]:
    return [case.dims.get(extent, extent) for extent in array["shape"]]


def bytes_of(array: Any, case: Case) -> int:
    item = np.dtype(recipes.STORAGE.get(array["dtype"], "u1")).itemsize
    return math.prod(shape_of(array, case)) * item


def reach_of(array: Any, case: Case) -> int:
    """With a pitch, an array is a slice of a wider one."""
    row = math.prod(shape_of(array, case)[1:])
    return bytes_of(array, case) // row * max(row, case.dims.get("pitch", 0))


def draw(array: Any, case: Case) -> Array:
    """Indices are all different."""
    dtype = np.dtype(recipes.STORAGE[array["dtype"]])
    if dtype.kind == "i":
        count = math.prod(shape_of(array, case))
        return np.random.default_rng(1).permutation(count).astype(dtype)
    size = reach_of(array, case) if array["name"] == "x" else bytes_of(array, case)
    return recipes.draw_input(array, size // dtype.itemsize, 0)


def launch(fatbin: Path, target: str, case: Case) -> tuple[Any, Run, list[int]]:
    """Also gives the kernel's description, and the bytes loaded from each input."""
    kernel = next(k for k in recipes.describe(fatbin)["kernels"] if k["name"] == case.kernel)
    device = Device(target)
    inputs = [device.upload(draw(array, case)) for array in kernel["inputs"]]
    outputs = [device.allocate(reach_of(array, case)) for array in kernel["outputs"]]
    dims = [case.dims[dim["name"]] for dim in kernel["dims"]]
    scalars = [np.dtype(recipes.STORAGE[each["dtype"]]).type(1) for each in kernel["scalars"]]
    run = launch_ours(device, Call(fatbin, case.kernel, dims, scalars), inputs, outputs)
    return kernel, run, [device.bytes_loaded_from(address) for address in inputs]


def measure(fatbins: dict[str, Path], target: str, case: Case) -> Result:
    kernel, run, loaded = launch(fatbins[case.recipe], target, case)
    sizes = [bytes_of(array, case) for array in kernel["inputs"]]
    least = sum(sizes) + sum(bytes_of(array, case) for array in kernel["outputs"])
    # Weights and tables are loaded again and again, but from a cache.
    cached = sum(n - size for n, size in zip(loaded, sizes, strict=True) if size < sizes[0] / 8)
    dense = launch(fatbins["dense"], target, case)[1] if case.has_dense_twin else None
    return Result(
        case,
        target,
        len(run.launches),
        loaded[0] / sizes[0],
        (run.bytes_loaded - cached + run.bytes_stored) / least,
        run.vector_issue_slots * KIB / least / BUDGETS[target],
        run.instructions / dense.instructions if dense else None,
    )


def at_most(what: str, limit: float, figures: Sequence[tuple[float, Result]]) -> Goal:
    figure, worst = max(figures, key=lambda pair: pair[0])
    measured = f"{figure:.3g} ({worst.case.kernel}, {worst.target})"
    return Goal(what, f"at most {limit}", measured, figure <= limit)


def goals(results: Sequence[Result]) -> list[Goal]:
    within = [r for r in results if not r.case.crosses and not r.case.has_dense_twin]
    across = [r for r in results if r.case.crosses]
    gathers = [(r.over_dense, r) for r in results if r.over_dense]
    return [
        at_most("launches, axes within the row", 1, [(r.launches, r) for r in within]),
        at_most(
            "bytes loaded over the main input, the same", 1.02, [(r.loaded, r) for r in within]
        ),
        at_most("launches, axes that cross", 2, [(r.launches, r) for r in across]),
        at_most("bytes moved over the least, the same", 1.15, [(r.moved, r) for r in across]),
        at_most("instructions of a gather or scatter over the dense kernel's", 1.15, gathers),
    ]


def case_table(results: Sequence[Result]) -> str:
    header = "kernel|target|launches|main input loaded|bytes over the least|issue budget|over dense"
    rows = (
        (
            r.case.kernel,
            r.target,
            str(r.launches),
            f"{r.loaded:.2f}",
            f"{r.moved:.2f}",
            f"{r.budget_share:.0%}",
            f"{r.over_dense:.2f}" if r.over_dense else "",
        )
        for r in results
    )
    return table(header.split("|"), rows)


def run(targets: Sequence[str], jobs: int) -> str:
    """Prints every case, and returns the summary."""
    fatbins = {name: recipes.build(name, None, targets) for name in {c.recipe for c in CASES}}
    fatbins["dense"] = build_spec(HERE / "layer.toml", "--targets", ",".join(targets))
    with ProcessPoolExecutor(jobs) as pool:
        by_target = [pool.map(partial(measure, fatbins, target), CASES) for target in targets]
        results = [result for some in by_target for result in some]
    print(case_table(results))
    return goal_table(goals(results))
