"""Sums of ragged segments beside rocPRIM's segmented_reduce, in the simulator."""

import ctypes
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from ctypes import byref, c_size_t, c_void_p
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from answers import check
from project import HERE, MIB, build_spec, built
from report import Goal, goal_table, table
from simulated import Array, Call, Device, Output, Run, run_ours

PEER_LIBRARY = "tests/lib/librocprim_peer.so"
TOLERANCE = 1e-6
PEER_TOLERANCE = 1e-3  # Its lanes add up a long segment in one chain each.
Random = np.random.Generator


@dataclass(frozen=True)
class Case:
    name: str
    mebibytes: int  # The peer gives each segment a workgroup, so short ones are slow to simulate.
    draw_lengths: Callable[[Random, int], Array]  # Enough of them for that many elements.


def with_mean(mean: int, random: Random, size: int) -> Array:
    return random.geometric(1 / (mean + 1), 2 * size // mean) - 1


def by_power_law(random: Random, size: int) -> Array:
    return (8 * random.pareto(1.1, size // 8)).astype("i8")


def with_one_huge(random: Random, size: int) -> Array:
    return np.insert(with_mean(4096, random, size // 10), 100, size * 9 // 10)


def longest_first(random: Random, size: int) -> Array:
    lengths = by_power_law(random, size)
    return np.sort(lengths[np.cumsum(lengths) < size])[::-1]


SKEWED = Case("one with 90%", 64, with_one_huge)
CASES = (
    Case("mean 4", 1, partial(with_mean, 4)),
    Case("mean 64", 16, partial(with_mean, 64)),
    Case("mean 4096", 64, partial(with_mean, 4096)),
    Case("power law", 16, by_power_law),
    SKEWED,
    Case("power law, sorted", 16, longest_first),
)


@dataclass(frozen=True)
class Result:
    case: Case
    target: str
    ours: Run
    peer: Run
    input_bytes: int
    units: int

    @property
    def lines(self) -> float:
        return self.ours.line_bytes / self.input_bytes

    @property
    def instructions(self) -> float:
        return self.ours.instructions / self.peer.instructions

    def shares(self, record: Run) -> float:
        return shares(record, self.input_bytes, self.units)


def shares(record: Run, input_bytes: int, units: int) -> float:
    """The most that one workgroup loads, over a CU's even share."""
    most = max(launch.most_workgroup_bytes_loaded for launch in record.launches)
    return most * units / input_bytes


def run_rocprim(device: Device, inputs: Sequence[int], count: int) -> tuple[Run, Array]:
    reduce = ctypes.CDLL(str(built(PEER_LIBRARY))).rocprim_segment_sums
    output = device.allocate(4 * count)
    problem = (*map(c_void_p, (*inputs, output)), c_size_t(count))
    size = c_size_t()
    device.check(reduce(*problem, None, byref(size)))
    temporary = c_void_p(device.allocate(size.value))
    record = device.record(lambda: device.check(reduce(*problem, temporary, byref(size))))
    return record, device.download(output, count, "f4")


def draw(case: Case) -> tuple[Array, Array]:
    """The elements and the offsets."""
    random = np.random.default_rng(1)
    x = random.random(case.mebibytes * MIB // 4, dtype="f4")
    ends = np.cumsum(case.draw_lengths(random, x.size))
    return x, np.array([0, *ends[ends < x.size], x.size], "i4")


def measure(fatbin: Path, case: Case, target: str) -> Result:
    x, offsets = draw(case)
    count = offsets.size - 1
    sums = np.add.reduceat(x, offsets[:-1], dtype="f8") * (np.diff(offsets) > 0)

    device = Device(target)
    inputs = [device.upload(x), device.upload(offsets)]
    call = Call(fatbin, "sums", [x.size, count])
    ours, (results,) = run_ours(device, call, inputs, [Output(count, "f4")])
    check(f"{case.name} on {target}", results, sums, TOLERANCE)
    peer, results = run_rocprim(device, inputs, count)
    check(f"rocPRIM's {case.name} on {target}", results, sums, PEER_TOLERANCE)
    return Result(case, target, ours, peer, x.nbytes + offsets.nbytes, device.cus)


def goals(results: Sequence[Result], targets: Sequence[str]) -> list[Goal]:
    def goal(
        what: str,
        limit: float,
        figure: Callable[[Result], float],
        summary: Callable[[list[float]], float] = max,
    ) -> Goal:
        values = [summary([figure(r) for r in results if r.target == target]) for target in targets]
        measured = ", ".join(f"{v:.3f} ({t})" for v, t in zip(values, targets, strict=True))
        return Goal(what, f"under {limit:.3g}", measured, max(values) < limit)

    return [
        goal("lines over input, worst", 1.25, lambda r: r.lines),
        goal("instructions over rocPRIM's, worst", 1, lambda r: r.instructions),
        goal("the same, geometric mean", 1 / 3, lambda r: r.instructions, geometric_mean),
        goal("busiest workgroup in CU shares, worst", 4, lambda r: r.shares(r.ours)),
    ]


def run(targets: Sequence[str], jobs: int) -> str:
    fatbin = build_spec(HERE / "segments.toml", "--targets", ",".join(targets))
    pairs = [(case, target) for case in CASES for target in targets]
    with ProcessPoolExecutor(jobs) as pool:
        results = list(pool.map(partial(measure, fatbin), *zip(*pairs, strict=True)))
    header = ["lengths", "MiB", "target", "launches", "instructions", "over rocPRIM's"]
    header += ["lines over input", "busiest workgroup, in CU shares", "rocPRIM's"]
    rows = [
        (
            r.case.name,
            str(r.case.mebibytes),
            r.target,
            str(len(r.ours.launches)),
            f"{r.ours.instructions:,}",
            *(f"{v:.3f}" for v in (r.instructions, r.lines)),
            *(f"{r.shares(record):.2f}" for record in (r.ours, r.peer)),
        )
        for r in results
    ]
    print(table(header, rows))

    def cell(r: Result) -> str:
        return f"{r.instructions:.2f}; {r.shares(r.ours):.1f} ({r.shares(r.peer):.1f})"

    brief = table(
        ["instructions over rocPRIM's; busiest workgroup in CU shares (its)", *targets],
        (
            [f"{c.name}, {c.mebibytes} MiB", *(cell(r) for r in results if r.case.name == c.name)]
            for c in CASES
        ),
    )
    return f"{goal_table(goals(results, targets))}\n{brief}"
