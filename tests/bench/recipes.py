"""The recipes in the simulator, against the physical limit and beside ggml."""

import json
import math
import re
import sys
import tomllib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import ggml
import numpy as np
from project import BUDGETS, KIB, MIB, ROOT, BenchError, build_spec, output_of, tool, write_spec
from report import Goal, goal_table, table
from simulated import Array, Call, Device, Output, Run, launch_ours, run_ours

WIDTHS = (128, 1000, 4096, 7168, 16384)
LONG_WIDTHS = (128256, 1 << 20)
PEER_WIDTH = 4096
# These reduce across rows, so a few outputs share the whole device, in two launches.
ACROSS_ROWS = ("batch_norm_stats", "fp8_per_tensor", "layer_norm_dparams", "rms_norm_dw")
STORAGE = {
    "f32": "f4",
    "f16": "f2",
    "bf16": "u2",
    "i8": "i1",
    "i32": "i4",
    "i64": "i8",
    "u64": "u8",
}
EPSILON = 1e-5
SAMPLE = 32  # Workgroups along the grid's x, for a kernel that treats all rows alike.


@dataclass(frozen=True)
class Case:
    recipe: str
    kernel: str
    width: int
    input_bytes: int
    dtype: str | None = None  # In place of the recipe's.

    @property
    def name(self) -> str:
        return f"{self.kernel} {self.dtype}" if self.dtype else self.kernel


@dataclass(frozen=True)
class Result:
    case: Case
    target: str
    run: Run
    main_bytes: int
    main_bytes_loaded: int
    output_bytes: int
    moved_bytes: int  # The least possible: every array once.
    peer: Run | None

    @property
    def per_kib(self) -> float:
        return self.run.instructions * KIB / self.main_bytes

    @property
    def budget_share(self) -> float:
        return self.run.vector_issue_slots * KIB / self.moved_bytes / BUDGETS[self.target]


def recipe_text(recipe: str) -> str:
    return (ROOT / "recipes" / f"{recipe}.toml").read_text()


def is_plain(keys: Any) -> bool:
    """Whether it has one set of axes, and no subscripts, scans or `gradient`."""
    outputs = keys.get("outputs", {"out": keys}).values()
    texts = [value for output in outputs for value in output.values() if isinstance(value, str)]
    has_own_axes = any(output.keys() & {"axes", "along", "at", "scan"} for output in outputs)
    return not has_own_axes and "gradient" not in keys and "[" not in "".join(texts)


def draw_cases(input_bytes: int) -> Iterator[Case]:
    """Selections, segments, subscripts and an output's own axes have benchmarks of their own."""
    for path in sorted((ROOT / "recipes").glob("*.toml")):
        for kernel, keys in tomllib.loads(path.read_text())["kernel"].items():
            if (
                "segments" not in keys
                and not re.search("topk|in_top", json.dumps(keys))
                and is_plain(keys)
            ):
                widths = WIDTHS if len(keys["shape"]) > 1 else (PEER_WIDTH,)
                yield from (Case(path.stem, kernel, width, input_bytes) for width in widths)
    for recipe in ("rms_norm", "softmax"):
        yield from (Case(recipe, recipe, width, input_bytes) for width in LONG_WIDTHS)
        yield Case(recipe, recipe, PEER_WIDTH, input_bytes, "f32")


def build(recipe: str, dtype: str | None, targets: Sequence[str]) -> Path:
    text = recipe_text(recipe)
    if dtype:
        text = text.replace('dtype = "bf16"', f'dtype = "{dtype}"')
    name = f"{recipe}_{dtype}" if dtype else recipe
    return build_spec(write_spec(name, text), "--targets", ",".join(targets))


@cache
def describe(fatbin: Path) -> Any:
    return json.loads(output_of(tool(), "inspect", fatbin, "--json"))


def choose_dims(kernel: Any, case: Case) -> dict[str, int]:
    """A row of the last axes has the case's width, and the first axis makes up the size."""
    first, *middle, last = kernel["shape"] if len(kernel["shape"]) > 1 else ["", "n"]
    elements = case.input_bytes // np.dtype(STORAGE[kernel["inputs"][0]["dtype"]]).itemsize
    if not first:
        return {last: elements}
    if not isinstance(last, str):
        dims = {middle[0]: math.ceil(case.width / last)}
    else:
        dims = dict.fromkeys(middle, 8) | {last: case.width}
    # Where two axes make a row, they share its width.
    if len(kernel["axes"]) > 1 and 0 not in kernel["axes"]:
        dims[last] //= 8
    others = math.prod(dims.get(extent, extent) for extent in [*middle, last])
    return dims | {first: math.ceil(elements / others)}


def draw_input(array: Any, count: int, width: int) -> Array:
    """Labels and lengths are the last place of a row."""
    if array["dtype"] in {"i32", "i64"}:
        return np.full(count, width - 1, STORAGE[array["dtype"]])
    values = np.random.default_rng(count).standard_normal(min(count, MIB + 1), dtype="f4")
    if array["dtype"] == "bf16":
        return np.resize((values.view("u4") >> 16).astype("u2"), count)
    return np.resize(values.astype(STORAGE[array["dtype"]]), count)


def check_beside_peer(case: Case, inputs: Sequence[Array], results: Sequence[Array]) -> None:
    """Each of the results must be the formula's, in the first rows and the last."""
    picked = np.r_[0:8, -8:0]
    x = inputs[0].reshape(-1, case.width)[picked].astype("f8")
    if case.kernel == "softmax":
        expected = np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)
    else:
        expected = x / np.sqrt((x * x).mean(axis=1, keepdims=True) + EPSILON) * inputs[1]
    for result in results:
        if not np.allclose(result.reshape(-1, case.width)[picked], expected, rtol=1e-5, atol=0):
            raise BenchError(f"{case.name} or its peer is wrong")


def measure(fatbins: dict[tuple[str, str | None], Path], target: str, case: Case) -> Result:
    fatbin = fatbins[case.recipe, case.dtype]
    kernel = next(k for k in describe(fatbin)["kernels"] if k["name"] == case.kernel)
    dims = choose_dims(kernel, case)

    def count(array: Any) -> int:
        elements = int(math.prod(dims.get(extent, extent) for extent in array["shape"]))
        return elements // 2 if array["dtype"] == "f4e2m1" else elements

    device = Device(target)
    inputs = [draw_input(array, count(array), case.width) for array in kernel["inputs"]]
    addresses = [device.upload(array) for array in inputs]
    outputs = [Output(count(o), STORAGE.get(o["dtype"], "u1")) for o in kernel["outputs"]]
    scalars = [
        np.dtype(STORAGE[s["dtype"]]).type({"eps": EPSILON, "limit": 240}.get(s["name"], 0.125))
        for s in kernel["scalars"]
    ]
    call = Call(fatbin, case.kernel, [dims[dim["name"]] for dim in kernel["dims"]], scalars)
    stored = [o.count * np.dtype(o.dtype).itemsize for o in outputs]
    if case.dtype or case.kernel.startswith(ACROSS_ROWS):
        run, results = run_ours(device, call, addresses, outputs)
    else:
        device.sample(SAMPLE)
        run = launch_ours(device, call, addresses, [device.allocate(size) for size in stored])
        results = []
    loaded = [device.bytes_loaded_from(address) for address in addresses]
    peer = None
    if case.dtype and ggml.has_code_for(target):
        shape = (inputs[0].size // case.width, case.width)
        if case.kernel == "softmax":
            peer, theirs = ggml.softmax(device, addresses[0], shape)
        else:
            peer, theirs = ggml.rms_norm(device, addresses[0], addresses[1], shape, EPSILON)
        check_beside_peer(case, inputs, [results[0], theirs])
    moved = sum(stored) + sum(array.nbytes for array in inputs)
    # Of a sample, only the run's counts are scaled up.
    main_loaded = run.bytes_loaded * loaded[0] // sum(loaded) if not results else loaded[0]
    return Result(case, target, run, inputs[0].nbytes, main_loaded, sum(stored), moved, peer)


def at_most(
    what: str, limit: float, results: Sequence[Result], figure: Callable[[Result], float]
) -> list[Goal]:
    if not results:
        return []
    worst = max(results, key=figure)
    where = f"{worst.case.name}, {worst.case.width}, {worst.target}"
    measured = f"{figure(worst):.3g} ({where})"
    return [Goal(what, f"at most {limit:.3g}", measured, figure(worst) <= limit)]


def goals(results: Sequence[Result], with_scratch: int) -> list[Goal]:
    rows = [r for r in results if not r.case.kernel.startswith(ACROSS_ROWS)]
    usual = [r for r in rows if r.case.width in WIDTHS]
    long = [r for r in rows if r.case.width in LONG_WIDTHS]
    across = [r for r in results if r not in rows]
    headline = [
        r
        for r in usual
        if (r.case.name, r.case.width, r.target) == ("rms_norm", PEER_WIDTH, "gfx942")
    ]

    def launches(result: Result) -> float:
        return len(result.run.launches)

    def loaded(result: Result) -> float:
        return result.main_bytes_loaded / result.main_bytes

    def over_peer(result: Result) -> float:
        assert result.peer
        return result.run.instructions / result.peer.instructions

    return [
        *at_most(f"launches, rows of up to {max(WIDTHS)}", 1, usual, launches),
        *at_most("launches, longer rows", 2, long, launches),
        *at_most("launches, kernels across rows", 2, across, launches),
        *at_most(f"bytes loaded over the main input, up to {max(WIDTHS)}", 1.02, usual, loaded),
        *at_most("the same, longer rows and across rows", 2.02, long + across, loaded),
        *at_most(
            "bytes stored over the outputs, rows",
            1.02,
            rows,
            lambda r: r.run.bytes_stored / r.output_bytes,
        ),
        *(
            goal
            for kernel in ("rms_norm", "softmax")
            for goal in at_most(
                f"wave instructions over ggml's, f32 {kernel}",
                1 / 3,
                [r for r in results if r.peer and r.case.kernel == kernel],
                over_peer,
            )
        ),
        *at_most("wave instructions a KiB, bf16 rms_norm", 118, headline, lambda r: r.per_kib),
        *at_most("share of the issue budget", 1, results, lambda r: r.budget_share),
        Goal("functions with scratch memory", "none", str(with_scratch), with_scratch == 0),
    ]


def budget_table(results: Sequence[Result], targets: Sequence[str]) -> str:
    def shares(name: str, target: str) -> str:
        own = {
            r.case.width: r.budget_share
            for r in results
            if (r.case.name, r.target) == (name, target)
        }
        return f"{own[PEER_WIDTH]:.0%} ({max(own.values()):.0%})"

    names = dict.fromkeys(r.case.name for r in results)
    rows = ([name, *(shares(name, target) for target in targets)] for name in names)
    return table([f"issue budget at {PEER_WIDTH} (worst width)", *targets], rows)


def case_table(results: Sequence[Result]) -> str:
    header = "kernel|width|target|function|VGPRs|instructions a KiB|ggml's|issue budget|loaded"
    rows = (
        (
            r.case.name,
            str(r.case.width),
            r.target,
            r.run.main.symbol.partition("__")[2],
            str(r.run.main.vgprs),
            f"{r.per_kib:.0f}",
            f"{r.peer.instructions * KIB / r.main_bytes:.0f}" if r.peer else "",
            f"{r.budget_share:.0%}",
            f"{r.main_bytes_loaded / r.main_bytes:.3f}",
        )
        for r in results
    )
    return table(header.split("|"), rows)


def measure_all(
    cases: Sequence[Case], targets: Sequence[str], jobs: int
) -> tuple[list[Result], int]:
    """Also counts the functions that use scratch memory."""
    fatbins = {key: build(*key, targets) for key in {(c.recipe, c.dtype) for c in cases}}
    with_scratch = sum(
        entry["scratch_bytes"] > 0
        for fatbin in fatbins.values()
        for code in describe(fatbin)["code_objects"]
        for entry in code["entries"]
    )
    with ProcessPoolExecutor(jobs) as pool:
        by_target = [pool.map(partial(measure, fatbins, target), cases) for target in targets]
        return [result for results in by_target for result in results], with_scratch


def run(targets: Sequence[str], jobs: int) -> str:
    """Prints every case, and returns the summary."""
    if not ggml.prepare():
        print("bench: ggml is not at hand, so it is left out", file=sys.stderr)
    results, with_scratch = measure_all(list(draw_cases(64 * MIB)), targets, jobs)
    print(case_table(results))
    return f"{goal_table(goals(results, with_scratch))}\n{budget_table(results, targets)}"
