"""Running sums beside rocPRIM's scans and Triton's cumsum, in the simulator."""

import json
import math
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from ctypes import c_size_t, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from beside_triton import TRITON_TYPES, Trial, compile_trials
from peers import Peer, find_peers
from project import HERE, KIB, BenchError, build_spec
from report import Goal, goal_table, table
from simulated import Array, Call, Device, Run, launch_ours, launch_peer

STORAGE = {"f32": "f4", "f16": "f2"}
COLUMN_TILES = ((256, 16), (128, 32), (16, 256), (4, 256))
TOLERANCES = {"f32": 1e-4, "f16": 1e-3}


@dataclass(frozen=True)
class Case:
    kind: str
    dtype: str
    shape: tuple[int, int]

    @property
    def axis(self) -> int:
        return 0 if self.kind == "columns" else 1

    @property
    def is_long(self) -> bool:
        return self.shape[0] == 1

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * np.dtype(STORAGE[self.dtype]).itemsize

    def __str__(self) -> str:
        return f"{self.dtype} {self.kind} of {list(self.shape)}"


CASES = (
    Case("rows", "f32", (8192, 100)),
    Case("rows", "f32", (2048, 1024)),
    Case("rows", "f16", (1024, 5120)),
    Case("rows", "f32", (512, 16384)),
    Case("columns", "f32", (1024, 4096)),
    Case("columns", "f16", (100, 65536)),
    Case("rows", "f32", (1, 12_000_001)),
)


@dataclass(frozen=True)
class Result:
    case: Case
    target: str
    ours: Run
    input_loads: float
    triton: Run | None
    rocprim: Run | None

    def traffic(self, run: Run) -> float:
        return (run.bytes_loaded + run.bytes_stored) / (2 * self.case.bytes)


def triton_trials(case: Case, target: str) -> Iterator[Trial]:
    """Those that give a lane 4 to 64 elements. Triton has no scan across programs."""
    wave_size = 64 if target.startswith("gfx9") else 32
    pointer = "*" + TRITON_TYPES[case.dtype]
    sizes = {"n": case.shape[case.axis], "width": case.shape[1]}
    if case.kind == "columns":
        tiles = [{"BLOCK": rows, "STRIP": strip} for rows, strip in COLUMN_TILES]
    else:
        tiles = [{"BLOCK": 1 << (case.shape[1] - 1).bit_length()}]
    for tile in tiles:
        for warps in (1, 2, 4, 8, 16):
            each = math.prod(tile.values()) / (warps * wave_size)
            if each <= 64 and (each >= 4 or warps == 1):
                job = {
                    "module": "scan_kernels",
                    "function": f"cumsum_{case.kind}",
                    "target": target,
                    "wave_size": wave_size,
                    "warps": warps,
                    "types": {"x": pointer, "out": pointer} | dict.fromkeys(sizes, "i32"),
                    "aligned": ["x", "out", *(name for name in sizes if sizes[name] % 16 == 0)],
                    "constants": tile,
                }
                programs = case.shape[1] // tile["STRIP"] if "STRIP" in tile else case.shape[0]
                yield Trial(json.dumps(job), programs)


class Bench:
    def __init__(self, case: Case, target: str) -> None:
        self.case, self.device = case, Device(target)
        x = np.random.default_rng(1).random(case.shape).astype(STORAGE[case.dtype])
        self.sums: Array = x.cumsum(case.axis, dtype="f8")
        self.x, self.out = self.device.upload(x), self.device.allocate(x.nbytes)

    def checked(self, who: str, run: Run) -> Run:
        device, dtype = self.device, self.case.dtype
        results = device.download(self.out, self.sums.size, STORAGE[dtype])
        if not np.allclose(results, self.sums.ravel(), TOLERANCES[dtype], 1e-7):
            raise BenchError(f"{who} {self.case} on {device.target} is wrong")
        extent = c_void_p(self.out), c_size_t(self.case.bytes)
        device.check(device.hip.foldsmith_sim_mark_undefined(*extent))
        return run

    def run_ours(self, fatbin: Path) -> Run:
        call = Call(fatbin, f"{self.case.kind}_{self.case.dtype}", self.case.shape)
        return self.checked("our", launch_ours(self.device, call, [self.x], [self.out]))

    def run_triton(self, trial: Trial, code: Any) -> Run:
        job = json.loads(trial.job)
        sizes = self.case.shape if self.case.kind == "columns" else self.case.shape[1:]
        arguments = struct.pack(f"PP{len(sizes)}iPP", self.x, self.out, *sizes, 0, 0)
        grid = (trial.programs, 1, 1, job["warps"] * job["wave_size"], 1, 1, code["lds_bytes"])
        image = Path(code["path"]).read_bytes()
        run = self.device.launch(image, job["function"].encode(), grid, arguments)
        return self.checked("Triton's", run)

    def run_rocprim(self, peer: Peer) -> Run:
        library, function = (
            peer.library_for(self.device.target),
            f"rocprim_cumsum_{self.case.dtype}",
        )
        run = launch_peer(self.device, library, function, self.x, self.out, self.case.shape)
        return self.checked("rocPRIM's", run)


def modelled_ns(run: Run) -> int:
    return sum(launch.modelled_ns for launch in run.launches)


def measure(
    case: Case, target: str, fatbin: Path, codes: Mapping[Trial, Any], peers: Sequence[Peer]
) -> Result:
    """Triton's best is its quickest by the time model. rocPRIM has no scan down columns, and that
    of one long row needs global atomics, which the simulator lacks.
    """
    bench = Bench(case, target)
    ours = bench.run_ours(fatbin)
    loads = bench.device.bytes_loaded_from(bench.x) / case.bytes
    tritons = [bench.run_triton(trial, code) for trial, code in codes.items()]
    triton = min(tritons, key=lambda run: (modelled_ns(run), run.instructions), default=None)
    has_rocprim = peers and case.kind == "rows" and not case.is_long
    rocprim = bench.run_rocprim(peers[-1]) if has_rocprim else None
    return Result(case, target, ours, loads, triton, rocprim)


def goals(results: Sequence[Result]) -> list[Goal]:
    def worst(what: str, limit: float, long: bool, figure: Callable[[Result], float]) -> Goal:
        value = max(figure(r) for r in results if r.case.is_long == long)
        return Goal(what, f"at most {limit}", f"{value:.3g}", value <= limit)

    def over(peer: Run | None, ours: Run) -> float:
        return ours.instructions / peer.instructions if peer else 0

    beside_rocprim = worst(
        "instructions over rocPRIM's", 1, False, lambda r: over(r.rocprim, r.ours)
    )
    return [
        worst("rows and columns: launches", 1, False, lambda r: len(r.ours.launches)),
        worst("times that the input is loaded", 1.02, False, lambda r: r.input_loads),
        worst("instructions over Triton's", 1, False, lambda r: over(r.triton, r.ours)),
        *([beside_rocprim] if any(r.rocprim for r in results) else []),
        worst("one long row: launches", 3, True, lambda r: len(r.ours.launches)),
        worst("bytes moved over the least", 1.55, True, lambda r: r.traffic(r.ours)),
    ]


def run(targets: Sequence[str], jobs: int) -> str:
    fatbin = build_spec(HERE / "scans.toml", "--targets", ",".join(targets))
    peers = find_peers()
    pairs = {(case, t): list(triton_trials(case, t)) for case in CASES for t in targets}
    codes = compile_trials(list({trial.job for own in pairs.values() for trial in own}), jobs)
    with ProcessPoolExecutor(jobs) as pool:
        tasks = [
            pool.submit(measure, case, target, fatbin, {t: codes[t.job] for t in own}, peers)
            for (case, target), own in pairs.items()
        ]
        results = [task.result() for task in tasks]

    def cell(r: Result, own: Run | None) -> str:
        if own is None:
            return ""
        per_kib = own.instructions * KIB / r.case.bytes
        return f"{per_kib:.0f}; {r.traffic(own):.2f}; {modelled_ns(own) / 1000:.1f}"

    header = ["instructions a KiB of input; bytes over the least; modelled us", "target"]
    header += ["ours", "Triton", peers[-1].name if peers else "rocPRIM"]
    rows = (
        [str(r.case), r.target, *(cell(r, own) for own in (r.ours, r.triton, r.rocprim))]
        for r in results
    )
    return f"{goal_table(goals(results))}\n{table(header, rows)}"
