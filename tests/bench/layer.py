"""The recipes with subscripts or an output's own axes, in the simulator and beside Triton."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from beside_triton import compile_trials
from layer_cases import CASES, FEW_ROWS, Arrays, Case, signature_of
from layer_triton import Trial, run_checked, run_sampled, trials
from project import BUDGETS, HERE, KIB, build_spec
from report import Goal, goal_table, table
from simulated import Device, Launch, Run

import recipes


@dataclass(frozen=True)
class Result:
    case: Case
    target: str
    launches: int
    loaded: float  # Of the first input, over its size.
    moved: float  # Loaded from the large inputs, and stored, over every array once.
    budget_share: float
    over_dense: float | None
    # Over Triton's best, if it has the kernel: the modelled time, and with few rows that again
    # and the longest wave.
    over_triton: tuple[float, float, float] | None


def ways_of(fatbins: Mapping[str, Path], target: str, case: Case) -> list[Trial]:
    return list(
        trials(case, signature_of(fatbins[case.recipe], case), target, Device(target).units)
    )


def over_best(ours: Run, theirs: Sequence[Run], figure: Callable[[Launch], int]) -> float:
    return sum(map(figure, ours.launches)) / min(sum(map(figure, run.launches)) for run in theirs)


def measure(
    fatbins: Mapping[str, Path], codes: Mapping[str, Any], target: str, case: Case
) -> Result:
    fatbin, few = fatbins[case.recipe], case.with_few_rows()
    ways = ways_of(fatbins, target, few)
    with_few_rows = run_checked(Arrays(fatbin, target, few), ways, codes)
    ways = ways_of(fatbins, target, case)
    arrays = Arrays(fatbin, target, case)
    run = arrays.run_ours()
    loaded = [arrays.device.bytes_loaded_from(arrays.addresses[a["name"]]) for a in arrays.inputs]
    theirs = run_sampled(arrays, ways, codes)
    sizes = [arrays.bytes_of(array) for array in arrays.inputs]
    least = sum(sizes) + sum(map(arrays.bytes_of, arrays.outputs))
    # Weights and tables are loaded again and again, but from a cache.
    cached = sum(n - size for n, size in zip(loaded, sizes, strict=True) if size < sizes[0] / 8)
    dense = Arrays(fatbins["dense"], target, case).run_ours() if case.has_dense_twin else None
    return Result(
        case,
        target,
        len(run.launches),
        loaded[0] / sizes[0],
        (run.bytes_loaded - cached + run.bytes_stored) / least,
        run.vector_issue_slots * KIB / least / BUDGETS[target],
        run.instructions / dense.instructions if dense else None,
        (
            over_best(run, theirs, lambda launch: launch.modelled_ns),
            over_best(*with_few_rows, lambda launch: launch.modelled_ns),
            over_best(*with_few_rows, lambda launch: launch.longest_wave_instructions),
        )
        if theirs
        else None,
    )


def at_most(what: str, limit: float, figures: Sequence[tuple[float, Result]]) -> Goal:
    figure, worst = max(figures, key=lambda pair: pair[0])
    measured = f"{figure:.3g} ({worst.case.kernel}, {worst.target})"
    return Goal(what, f"at most {limit}", measured, figure <= limit)


def goals(results: Sequence[Result]) -> list[Goal]:
    within = [r for r in results if not r.case.crosses and not r.case.has_dense_twin]
    across = [r for r in results if r.case.crosses]
    gathers = [(r.over_dense, r) for r in results if r.over_dense]
    peered = [(r.over_triton, r) for r in results if r.over_triton]
    times = [(ratio, r) for ratios, r in peered for ratio in ratios[:2]]
    mean = statistics.geometric_mean(ratio for ratio, _ in times)
    return [
        Goal("modelled time over Triton's, mean", "at most 0.8", f"{mean:.2f}", mean <= 0.8),
        at_most("the same, worst", 1, times),
        at_most(f"longest wave over Triton's, {FEW_ROWS} rows", 1, [(x[2], r) for x, r in peered]),
        at_most("issue slots over the budget", 1, [(r.budget_share, r) for r in results]),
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
    header += f"|time over Triton's|the same, {FEW_ROWS} rows|longest wave over Triton's"
    rows = (
        (
            r.case.kernel,
            r.target,
            str(r.launches),
            f"{r.loaded:.2f}",
            f"{r.moved:.2f}",
            f"{r.budget_share:.0%}",
            f"{r.over_dense:.2f}" if r.over_dense else "",
            *([f"{ratio:.2f}" for ratio in r.over_triton] if r.over_triton else [""] * 3),
        )
        for r in results
    )
    return table(header.split("|"), rows)


def run(targets: Sequence[str], jobs: int, cases: Sequence[Case] = CASES) -> str:
    """Prints every case, and returns the summary."""
    fatbins = {name: recipes.build(name, None, targets) for name in {c.recipe for c in cases}}
    fatbins["dense"] = build_spec(HERE / "layer.toml", "--targets", ",".join(targets))
    sized = [each for case in cases for each in (case, case.with_few_rows())]
    ways = [way for target in targets for case in sized for way in ways_of(fatbins, target, case)]
    codes = compile_trials(list({step.job for way in ways for step in way}), jobs)
    with ProcessPoolExecutor(jobs) as pool:
        by_target = [
            pool.map(partial(measure, fatbins, codes, target), cases) for target in targets
        ]
        results = [result for some in by_target for result in some]
    print(case_table(results))
    return goal_table(goals(results))
