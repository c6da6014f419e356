"""What the runs beside Triton say. Each of Triton's figures is the best of its settings."""

from collections.abc import Callable, Iterable, Sequence
from statistics import geometric_mean

from beside_triton import Result
from project import BUDGETS, KIB
from report import Goal, goal_table, plot_strips, table
from row_cases import HEADLINE_SIZE, MOST_DECODING_ROWS
from simulated import Run

Figure = Callable[[Run], float]
TIE = 1.005  # A ratio that prints as 1.00.
# The most issue slots for each KiB moved that we aim at, on gfx942 at the headline's size.
SLOT_TARGETS = {
    "fp8_per_token": 45,
    "fp8_per_token_fnuz": 45,
    "fp8_per_128": 45,
    "fp8_per_128_fnuz": 45,
    "i8_per_token": 45,
    "softmax": 60,
    "cross_entropy": 65,
}


def time(run: Run) -> float:
    return sum(launch.modelled_ns for launch in run.launches)


def slots(run: Run) -> float:
    return run.vector_issue_slots


def longest_wave(run: Run) -> float:
    return sum(launch.longest_wave_instructions for launch in run.launches)


def best(result: Result, figure: Figure) -> float:
    return min(map(figure, result.triton.values()))


def ratio(result: Result, figure: Figure = time) -> float:
    return figure(result.ours) / best(result, figure)


def per_kib(result: Result, count: float) -> float:
    return count * KIB / result.moved_bytes


def budget_share(result: Result) -> float:
    return per_kib(result, slots(result.ours)) / BUDGETS[result.target]


def slots_of_both(result: Result) -> str:
    ours, theirs = (per_kib(result, n) for n in (slots(result.ours), best(result, slots)))
    return f"{ours:.0f} ({theirs:.0f})"


def waves_of_both(result: Result) -> str:
    return f"{longest_wave(result.ours):.0f} ({best(result, longest_wave):.0f})"


def decodes(result: Result) -> bool:
    return result.case.rows <= MOST_DECODING_ROWS


def grouped(results: Iterable[Result], key: Callable[[Result], str]) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(key(result), []).append(result)
    return groups


def every_run(results: Iterable[Result]) -> str:
    def row(r: Result) -> list[str]:
        main = r.ours.main
        setting, theirs = min(r.triton.items(), key=lambda item: time(item[1]))
        trips = [sum(launch.round_trips for launch in run.launches) for run in (r.ours, theirs)]
        return [
            f"{r.case}, {r.target}",
            main.symbol.partition("__")[2],
            f"{len(r.ours.launches)} x {main.workgroups} x {main.block}",
            str(main.vgprs),
            slots_of_both(r),
            waves_of_both(r),
            "{} ({})".format(*trips),
            f"{time(r.ours) / 1000:.2f} ({time(theirs) / 1000:.2f})",
            setting,
            f"{ratio(r):.2f}",
        ]

    header = "ours (Triton's)|function|launches|VGPRs|slots a KiB|longest wave|round trips"
    return table(f"{header}|modelled us|its warps|ratio".split("|"), map(row, results))


def ten_worst(results: Iterable[Result]) -> str:
    rows = (
        (f"{r.case}, {r.target}", f"{ratio(r):.2f}", slots_of_both(r), waves_of_both(r))
        for r in sorted(results, key=ratio, reverse=True)[:10]
    )
    return table(("the ten worst", "modelled time", "slots a KiB", "longest wave"), rows)


def spread(results: Sequence[Result]) -> str:
    ratios = [ratio(result) for result in results]
    return f"{geometric_mean(ratios):.2f} ({max(ratios):.2f})" if ratios else ""


def by_recipe(results: Sequence[Result], target: str) -> str:
    def at_headline(own: Sequence[Result], rows: int, both: Callable[[Result], str]) -> str:
        size = (rows, own[0].case.kernel.fixed_width or HEADLINE_SIZE)
        found = (r for r in own if (r.case.rows, r.case.width) == size and r.target == target)
        return next(map(both, found), "")

    rows = (
        (
            name,
            spread([r for r in own if decodes(r)]),
            spread([r for r in own if not decodes(r)]),
            at_headline(own, HEADLINE_SIZE, slots_of_both),
            at_headline(own, 1, waves_of_both),
        )
        for name, own in grouped(results, lambda r: r.case.name).items()
    )
    header = (
        "recipe",
        f"modelled time, 1 to {MOST_DECODING_ROWS} rows",
        "more rows",
        f"slots a KiB, {target}",
        "longest wave",
    )
    return table(header, rows)


def headline(results: Sequence[Result]) -> str:
    """Short enough for the README."""

    def row(target: str, own: Sequence[Result]) -> list[str]:
        ratios = [ratio(result) for result in own]
        wins, losses = sum(r < 1 / TIE for r in ratios), sum(r > TIE for r in ratios)
        return [
            target,
            spread([r for r in own if decodes(r)]),
            spread([r for r in own if not decodes(r)]),
            f"{wins} / {len(own) - wins - losses} / {losses}",
        ]

    header = (
        "modelled time over Triton's: mean (worst)",
        f"1 to {MOST_DECODING_ROWS} rows",
        "more rows",
        "cases won / tied / lost",
    )
    return table(header, (row(*group) for group in grouped(results, lambda r: r.target).items()))


def goals(results: Sequence[Result]) -> Iterable[Goal]:
    def in_all(
        what: str, limit: float, own: Sequence[Result], of: Callable[[Result], float]
    ) -> Goal:
        worst = max(own, key=of)
        misses = sum(of(result) > limit * TIE for result in own)
        measured = f"{of(worst):.3g} ({worst.case}, {worst.target}); {misses} of {len(own)} miss"
        return Goal(what, f"at most {limit}", measured, misses == 0)

    mean = geometric_mean(map(ratio, results))
    yield Goal("modelled time over Triton's, mean", "at most 0.8", f"{mean:.2f}", mean <= 0.8)
    yield in_all("the same, worst", 1, results, ratio)
    if few := [r for r in results if decodes(r)]:
        what = f"longest wave over Triton's, 1 to {MOST_DECODING_ROWS} rows"
        yield in_all(what, 1, few, lambda r: ratio(r, longest_wave))
    if routing := [r for r in few if r.case.name.startswith("route")]:
        yield in_all(
            "the same in instructions, routing", 550, routing, lambda r: longest_wave(r.ours)
        )
    if many := [r for r in results if not decodes(r)]:
        yield in_all("issue slots over the budget, more rows", 1, many, budget_share)
    for r in results:
        if (r.case.rows, r.case.width, r.target) != (HEADLINE_SIZE, HEADLINE_SIZE, "gfx942"):
            continue
        if limit := SLOT_TARGETS.get(r.case.name):
            met = per_kib(r, slots(r.ours)) <= limit and ratio(r, slots) < 1
            what = f"slots a KiB, {r.case.name}"
            yield Goal(what, f"at most {limit}, and under Triton's", slots_of_both(r), met)
        elif r.case.name == "silu_mul":
            met = ratio(r, slots) <= 0.75
            yield Goal("slots a KiB, silu_mul", "at most 0.75 of Triton's", slots_of_both(r), met)


def summary(results: Sequence[Result], seed: int) -> str:
    targets = grouped(results, lambda r: r.target)
    tables = (
        f"Seed {seed}: {len({r.case for r in results})} cases, beside Triton 3.6.0.\n",
        headline(results),
        by_recipe(results, "gfx942" if "gfx942" in targets else next(iter(targets))),
        ten_worst(results),
        goal_table(goals(results)),
    )
    return "\n".join(tables)


def plot(results: Sequence[Result]) -> str:
    def strip(own: Iterable[Result], figure: Figure) -> dict[str, list[float]]:
        groups = grouped(own, lambda r: r.target)
        return {target: [ratio(r, figure) for r in group] for target, group in groups.items()}

    few, many = [r for r in results if decodes(r)], [r for r in results if not decodes(r)]
    strips = {
        f"modelled time, 1 to {MOST_DECODING_ROWS} rows": strip(few, time),
        "modelled time, more rows": strip(many, time),
        f"instructions of the longest wave, 1 to {MOST_DECODING_ROWS} rows": strip(
            few, longest_wave
        ),
        "issue slots, more rows": strip(many, slots),
    }
    return plot_strips(
        "Each case over Triton's best (simulated, not timed; lower is better)", strips
    )
