"""Top-k in the simulator: routing beside ggml, a vocabulary beside our argmax, and segments."""

import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import ggml
import numpy as np
import segments
from project import ROOT, BenchError, build_spec, write_spec
from report import Goal, goal_table, table
from simulated import Array, Call, Device, Output, Run, run_ours

TOKENS, EXPERTS, ROUTED = 4096, 256, 8
VOCABULARY = 128256
SCALE = 2.5
ORDERS = ("random", "ascending", "all equal")
IN_SEGMENTS = """
[kernel.in_segments]
op = "argtopk"
k = 50
dtype = "f32"
out_dtype = "i32"
shape = ["n"]
segments = { offsets = "i32", count = "segments" }
"""


@dataclass(frozen=True)
class Routing:
    recipe: str
    target: str
    run: Run
    peer: Run | None


@dataclass(frozen=True)
class Selection:
    k: int
    rows: int
    order: str
    target: str
    run: Run
    argmax: Run

    @property
    def loaded(self) -> float:
        return self.run.bytes_loaded / (4 * self.rows * VOCABULARY)

    @property
    def over_argmax(self) -> float:
        return self.run.instructions / self.argmax.instructions


@dataclass(frozen=True)
class Skewed:
    run: Run
    loaded: float
    shares: float


def recipe(name: str) -> str:
    return (ROOT / "recipes" / f"{name}.toml").read_text()


def build(targets: Sequence[str]) -> Path:
    top_k = recipe("top_k")
    argmax = top_k.partition("k = 50")[0] + 'op = "argmax"\nout_dtype = "i32"\n'
    kernels = [
        recipe("route_softmax"),
        recipe("route_sigmoid"),
        top_k.replace("top_k]", "top_50]"),
        top_k.replace("top_k]", "top_1024]").replace("k = 50", "k = 1024"),
        argmax.replace("top_k]", "argmax]"),
        IN_SEGMENTS,
    ]
    return build_spec(write_spec("top_k", "".join(kernels)), "--targets", ",".join(targets))


def first_places(scores: Array, k: int) -> Array:
    return np.argsort(-scores, axis=1, kind="stable")[:, :k]


def route(fatbin: Path, target: str, name: str) -> Routing:
    random = np.random.default_rng(1)
    x = random.standard_normal((TOKENS, EXPERTS), dtype="f4")
    has_bias = name == "route_sigmoid"
    bias = random.uniform(0, 0.1 * has_bias, EXPERTS).astype("f4")
    scale = SCALE if has_bias else 1
    device = Device(target)
    inputs = [device.upload(x), *([device.upload(bias)] if has_bias else [])]
    call = Call(fatbin, name, [TOKENS], [np.float32(scale)] if has_bias else [])
    outputs = [Output(TOKENS * ROUTED, dtype) for dtype in ("i4", "f4")]
    run, ours = run_ours(device, call, inputs, outputs)
    answers, peer = [ours], None
    if ggml.has_code_for(target):
        peer, theirs = ggml.route(device, name, inputs, (TOKENS, EXPERTS, ROUTED), scale)
        answers.append(theirs)

    scores = 1 / (1 + np.exp(-x.astype("f8"))) if has_bias else np.exp(x.astype("f8"))
    best = np.take_along_axis(scores + bias, first_places(scores + bias, ROUTED), 1)
    for experts, weights in answers:
        # Rounding may swap two that are all but equal.
        places = experts.reshape(TOKENS, ROUTED)
        chosen = np.take_along_axis(scores, places, 1)
        if not np.allclose(chosen + bias[places], best, rtol=1e-6, atol=0) or not np.allclose(
            weights.reshape(chosen.shape), scale * chosen / chosen.sum(1, keepdims=True), rtol=1e-5
        ):
            raise BenchError(f"{name} or its peer is wrong")
    return Routing(name, target, run, peer)


def select(fatbin: Path, target: str, k: int, rows: int, order: str) -> Selection:
    x = np.random.default_rng(rows).standard_normal((rows, VOCABULARY), dtype="f4")
    x = {"random": x, "ascending": np.sort(x), "all equal": np.ones_like(x)}[order]
    device = Device(target)
    inputs, dims = [device.upload(x)], [rows, VOCABULARY]
    outputs = [Output(rows * k, dtype) for dtype in ("f4", "i4")]
    run, (values, places) = run_ours(device, Call(fatbin, f"top_{k}", dims), inputs, outputs)
    argmax, (first,) = run_ours(device, Call(fatbin, "argmax", dims), inputs, [Output(rows, "i4")])
    right = first_places(x, k)
    pairs = ((places, right), (values, np.take_along_axis(x, right, 1)), (first, right[:, 0]))
    if not all(np.array_equal(given, wanted.ravel()) for given, wanted in pairs):
        raise BenchError(f"the top {k} of {rows} {order} rows is wrong")
    return Selection(k, rows, order, target, run, argmax)


def select_in_segments(fatbin: Path, target: str) -> Skewed:
    x, offsets = segments.draw(segments.SKEWED)
    count = offsets.size - 1
    device = Device(target)
    inputs = [device.upload(x), device.upload(offsets)]
    call = Call(fatbin, "in_segments", [x.size, count])
    run, (places,) = run_ours(device, call, inputs, [Output(count * 50, "i4")])
    for given, (begin, end) in zip(places.reshape(count, 50), pairwise(offsets), strict=True):
        right = np.append(first_places(x[None, begin:end], 50), [-1] * 50)[:50]
        if not np.array_equal(given, right):
            raise BenchError(f"the top 50 of elements {begin} to {end} is wrong")
    return Skewed(run, run.bytes_loaded / x.nbytes, segments.shares(run, x.nbytes, device.cus))


def goals(
    routings: Sequence[Routing], selections: Sequence[Selection], skewed: Sequence[Skewed]
) -> list[Goal]:
    top_50 = [s for s in selections if s.k == 50]
    top_1024 = [s for s in selections if s.k == 1024]
    figures: dict[tuple[str, float], Sequence[float]] = {
        ("routing, 8 of 256: launches", 1): [len(r.run.launches) for r in routings],
        ("routing: wave instructions over ggml's", 0.5): [
            r.run.instructions / r.peer.instructions for r in routings if r.peer
        ],
        (f"50 of {VOCABULARY}: launches", 2): [len(s.run.launches) for s in top_50],
        (f"50 of {VOCABULARY}: bytes loaded over the input", 1.1): [s.loaded for s in top_50],
        (f"50 of {VOCABULARY}: wave instructions over argmax's", 3): [
            s.over_argmax for s in top_50
        ],
        (f"1024 of {VOCABULARY}: launches", 4): [len(s.run.launches) for s in top_1024],
        (f"1024 of {VOCABULARY}: bytes loaded over the input", 1.1): [s.loaded for s in top_1024],
        (f"1024 of {VOCABULARY}: wave instructions over argmax's", 3): [
            s.over_argmax for s in top_1024
        ],
        ("50 of each segment: launches", 2): [len(s.run.launches) for s in skewed],
        ("50 of each segment: bytes loaded over the input", 1.1): [s.loaded for s in skewed],
        ("50 of each segment: busiest workgroup, in CU shares", 4): [s.shares for s in skewed],
    }
    return [
        Goal(what, f"at most {limit}", f"{max(values):.3g}", max(values) <= limit)
        for (what, limit), values in figures.items()
        if values
    ]


def run(targets: Sequence[str], jobs: int) -> str:
    if not ggml.prepare():
        print("bench: ggml is not at hand, so it is left out", file=sys.stderr)
    fatbin = build(targets)
    recipes = ("route_softmax", "route_sigmoid")
    cases = [(50, rows, order) for rows in (1, 64) for order in ORDERS]
    cases += [(1024, rows, "random") for rows in (1, 64)]
    with ProcessPoolExecutor(jobs) as pool:
        routed = [[pool.submit(route, fatbin, t, name) for t in targets] for name in recipes]
        selected = [[pool.submit(select, fatbin, t, *case) for t in targets] for case in cases]
        skewed = list(pool.map(select_in_segments, [fatbin] * len(targets), targets))
    routings = [[task.result() for task in row] for row in routed]
    selections = [[task.result() for task in row] for row in selected]

    def per_token(r: Routing) -> str:
        theirs = f" ({r.peer.instructions / TOKENS:.0f})" if r.peer else ""
        return f"{r.run.instructions / TOKENS:.0f}{theirs}"

    def beside_argmax(s: Selection) -> str:
        return f"{s.over_argmax:.2f} ({s.loaded:.2f})"

    tables = (
        goal_table(
            goals([r for rs in routings for r in rs], [s for ss in selections for s in ss], skewed)
        ),
        table(
            ["wave instructions a token (ggml's)", *targets],
            ([row[0].recipe, *map(per_token, row)] for row in routings),
        ),
        table(
            ["wave instructions over argmax's (bytes loaded over the input)", *targets],
            (
                [f"k = {k}, [{rows}, {VOCABULARY}], {order}", *map(beside_argmax, row)]
                for (k, rows, order), row in zip(cases, selections, strict=True)
            ),
        ),
    )
    return "\n".join(tables)
