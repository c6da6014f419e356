"""What the sweep's counts say: the goals, the distributions, the worst cases and the plot."""

import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from answers import element_bytes
from project import BUDGETS, KIB, MIB
from report import Goal, goal_table, table
from simulated import Run
from sweep import Result


@dataclass(frozen=True)
class Sample:
    """One form of one case on one target."""

    result: Result
    form: str

    def __str__(self) -> str:
        return f"{self.result.case}, {self.form}, {self.result.target}"

    @property
    def run(self) -> Run:
        return self.result.runs[self.form]

    @property
    def size(self) -> int:
        return self.result.case.input_bytes

    @property
    def over_fixed(self) -> float:
        fixed = self.result.runs["fixed width" if self.form == "common" else "fixed"]
        return self.run.instructions / fixed.instructions

    @property
    def over_peer(self) -> float:
        return self.run.instructions / min(p.instructions for p in self.result.peers.values())

    @property
    def least_bytes(self) -> int:
        """The input and the results, once each."""
        return self.size + self.run.launches[-1].bytes_stored

    @property
    def bytes_over_least(self) -> float:
        return (self.run.line_bytes + self.run.line_bytes_written) / self.least_bytes

    def share_of_budget(self, instructions: int) -> float:
        return instructions * KIB / self.least_bytes / BUDGETS[self.result.target]

    @property
    def decodes_at_once(self) -> bool:
        first, *later = self.run.launches
        enough_workgroups = first.workgroups >= self.result.case.outputs
        return not later and enough_workgroups and first.waves_loading_after_wait == 0


@dataclass(frozen=True)
class Figure:
    what: str
    applies: Callable[[Sample], bool]
    of: Callable[[Sample], float]
    limit: float | None = None
    is_floor: bool = False  # Whether more is better.
    style: str = "{:.2f}"

    def ranked(self, samples: Iterable[Sample]) -> list[Sample]:
        """The worst first."""
        return sorted(filter(self.applies, samples), key=self.of, reverse=not self.is_floor)

    def excess(self, sample: Sample) -> float:
        """Above 1 is a miss."""
        assert self.limit
        return (self.of(sample) / self.limit) ** (-1 if self.is_floor else 1)


def from_size(mib: int) -> Callable[[Sample], bool]:
    return lambda s: s.size >= mib * MIB


def plain_from_size(mib: int) -> Callable[[Sample], bool]:
    """A recipe's workgroups all read the same weights, which the count of lines takes as new."""
    return lambda s: s.size >= mib * MIB and s.result.case.is_plain


def is_bytes(sample: Sample) -> bool:
    return element_bytes(sample.result.case.dtype) == 1


def is_decoding(sample: Sample) -> bool:
    return sample.result.case.kind == "decoding"


def vector_share(sample: Sample) -> float:
    return sample.share_of_budget(sample.run.vector_instructions)


OVER_PEER = Figure(
    "instructions over the better rocPRIM's, from 1 MiB",
    lambda s: s.size >= MIB and bool(s.result.peers),
    lambda s: s.over_peer,
    1,
)
OVER_FIXED = Figure(
    "instructions, named over fixed, from 2 MiB",
    lambda s: s.size >= 2 * MIB and s.form == "named",
    lambda s: s.over_fixed,
    2,
)
BYTES = Figure(
    "bytes moved over the least, from 1 MiB, no recipes",
    plain_from_size(1),
    lambda s: s.bytes_over_least,
)
SLOTS = Figure(
    "issue slots over the budget, from 64 MiB",
    from_size(64),
    lambda s: s.share_of_budget(s.run.vector_issue_slots),
)
FIGURES = (
    BYTES,
    Figure(
        "lines read over the input, from 16 MiB, no recipes",
        plain_from_size(16),
        lambda s: s.run.line_bytes / s.size,
        1.25,
    ),
    Figure("launches", lambda _: True, lambda s: len(s.run.launches), 2, style="{:.0f}"),
    Figure(
        "vector instructions over the budget, from 64 MiB, 16 bits or more",
        lambda s: from_size(64)(s) and not is_bytes(s),
        vector_share,
        0.5,
    ),
    Figure(
        "the same for 8-bit types", lambda s: s.size >= 64 * MIB and is_bytes(s), vector_share, 1
    ),
    SLOTS,
    Figure(
        "KiB in flight for each CU, from 64 MiB",
        from_size(64),
        lambda s: s.run.main.bytes_in_flight_per_cu / KIB,
        16,
        is_floor=True,
        style="{:.0f}",
    ),
    Figure(
        "CUs with work, from 64 MiB",
        from_size(64),
        lambda s: s.run.main.units_with_work,
        1,
        is_floor=True,
        style="{:.0%}",
    ),
    Figure(
        "occupancy, from 64 MiB",
        from_size(64),
        lambda s: s.run.main.occupancy,
        0.5,
        is_floor=True,
        style="{:.0%}",
    ),
    OVER_PEER,
    OVER_FIXED,
    Figure(
        "instructions, a common width over a fixed one",
        lambda s: s.form == "common",
        lambda s: s.over_fixed,
        1.05,
    ),
    Figure(
        "instructions of the longest wave, decoding",
        is_decoding,
        lambda s: s.run.main.longest_wave_instructions,
        style="{:.0f}",
    ),
)


def samples_of(results: Iterable[Result]) -> list[Sample]:
    return [Sample(result, form) for result in results for form in result.runs]


def distributions(samples: Sequence[Sample]) -> str:
    rows = []
    for figure in FIGURES:
        if not (ranked := figure.ranked(samples)):
            continue
        places = (len(ranked) - 1, len(ranked) // 2, len(ranked) // 10, 0)
        values = [figure.style.format(figure.of(ranked[place])) for place in places]
        target = verdict = ""
        if figure.limit:
            target = (
                f"at {'least' if figure.is_floor else 'most'} {figure.style.format(figure.limit)}"
            )
            misses = sum(figure.excess(sample) > 1 for sample in ranked)
            verdict = f"MISS in {misses}" if misses else "pass"
        rows.append([figure.what, str(len(ranked)), *values, target, verdict])
    return table(("", "runs", "best", "median", "9 in 10", "worst", "target", ""), rows)


def other_goals(samples: Sequence[Sample]) -> str:
    goals = []
    if named := OVER_FIXED.ranked(samples):
        median = statistics.median(sample.over_fixed for sample in named)
        goals.append(
            Goal("named over fixed, median", "at most 1.25", f"{median:.2f}", median <= 1.25)
        )
    if decoding := list(filter(is_decoding, samples)):
        count = sum(sample.decodes_at_once for sample in decoding)
        what = "decoding: one launch, a workgroup a row, all loads before the first wait"
        goals.append(Goal(what, "all", f"{count} of {len(decoding)}", count == len(decoding)))
    return goal_table(goals)


def ten_worst(samples: Sequence[Sample]) -> str:
    """The cases furthest past a target, each once."""
    bounded = [f for f in FIGURES if f.limit]
    pairs = [(f, s) for f in bounded for s in samples if f.applies(s) and f.excess(s) != 1]
    worst: dict[object, Sequence[str]] = {}
    for figure, sample in sorted(pairs, key=lambda pair: -pair[0].excess(pair[1])):
        row = (str(sample), figure.what, figure.style.format(figure.of(sample)))
        worst.setdefault(sample.result.case, row)
    return table(("the ten worst", "figure", ""), list(worst.values())[:10])


def summary(results: Sequence[Result], seed: int) -> str:
    samples = samples_of(results)
    peers = " and ".join(dict.fromkeys(name for r in results for name in r.peers)) or "no peer"
    heading = (
        f"Seed {seed}: {len(results) // len({r.target for r in results})} cases, beside {peers}.\n"
    )
    return "\n".join([heading, distributions(samples), other_goals(samples), ten_worst(samples)])


def misses(results: Sequence[Result]) -> str:
    samples = samples_of(results)
    rows = (
        (figure.what, str(sample), figure.style.format(figure.of(sample)))
        for figure in FIGURES
        for sample in figure.ranked(samples)
        if figure.limit and figure.excess(sample) > 1
    )
    return table(("missed", "by", ""), rows)


def every_run(results: Sequence[Result]) -> str:
    def row(sample: Sample) -> list[str]:
        run, main = sample.run, sample.run.main
        return [
            str(sample),
            main.symbol.partition("__")[2],
            f"{len(run.launches)}",
            f"{main.workgroups} x {main.block}",
            f"{run.instructions * KIB / sample.size:.1f}",
            " / ".join(
                f"{p.instructions * KIB / sample.size:.1f}" for p in sample.result.peers.values()
            ),
            f"{vector_share(sample):.2f}",
            f"{sample.bytes_over_least:.2f}",
            f"{main.longest_wave_instructions}",
        ]

    header = "run|function|launches|workgroups|a KiB|the peers'|of budget|bytes|longest wave"
    return table(header.split("|"), map(row, samples_of(results)))
