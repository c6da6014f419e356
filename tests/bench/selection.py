"""Selection in the simulator: the sampler, routing by groups and when decoding, short segments."""

from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from project import BenchError, build_spec, write_spec
from report import Goal, goal_table, table
from simulated import Array, Call, Device, Output, Run, run_ours
from top_k import EXPERTS, IN_SEGMENTS, ROUTED, TOKENS, VOCABULARY, first_places, recipe

RECIPES = ("route_softmax", "route_sigmoid", "route_grouped")
BARE = """
[kernel.bare]
op = "argtopk"
k = 8
dtype = "f32"
out_dtype = "i32"
shape = ["tokens", 256]
axes = [1]

[kernel.bare_grouped]
dtype = "f32"
shape = ["tokens", 8, 32]
axes = [1, 2]
outputs.two = { op = "topk", k = 2, axes = [2], stored = false }
outputs.experts = { op = "argtopk", k = 8, where = "chosen", out_dtype = "i32" }
[kernel.bare_grouped.outputs.chosen]
op = "in_top"
along = [0, 1]
axes = [1]
by = "sum(two)"
reach = "4"
stored = false
"""
WITHOUT_GROUPS = {"route_grouped": "route_sigmoid", "bare_grouped": "bare"}
SEGMENTS, MEAN_LENGTH, BEST = 4096, 16, 4


@dataclass(frozen=True)
class Request:
    """What each row asks of the sampler. Its logits are normal, with this deviation."""

    name: str
    deviation: float
    top_k: int
    top_p: float
    rows: Sequence[int]

    @property
    def is_narrow(self) -> bool:
        return self.top_k > 0 or self.deviation > 4


REQUESTS = (
    Request("top-k 50, top-p 0.9", 2, 50, 0.9, (1, 256)),
    Request("top-k 1000, top-p 0.9", 2, 1000, 0.9, (1,)),
    Request("top-p 0.9 of peaked logits", 5, 0, 0.9, (1,)),
    Request("top-p 0.9 of flat logits", 2, 0, 0.9, (1,)),
    Request("no filter", 2, 0, 1, (1,)),
)


@dataclass(frozen=True)
class Draw:
    request: Request
    rows: int
    run: Run
    loads: float  # Of the logits.


def build(targets: Sequence[str]) -> Path:
    kernels = [*map(recipe, RECIPES), BARE, IN_SEGMENTS.replace("k = 50", f"k = {BEST}")]
    kernels += [recipe("sample"), "dims.vocabulary.min = 32768\n"]
    return build_spec(write_spec("selection", "".join(kernels)), "--targets", ",".join(targets))


def draw(fatbin: Path, target: str, request: Request, rows: int) -> Draw:
    x = np.random.default_rng(rows).normal(0, request.deviation, (rows, VOCABULARY)).astype("f4")
    device = Device(target)
    settings = [(0, "u4"), (1, "f4"), (request.top_k, "i4"), (request.top_p, "f4"), (0, "f4")]
    arrays: list[Array] = [
        x,
        np.arange(rows, dtype="u8"),
        *(np.full(rows, *own) for own in settings),
    ]
    inputs = [device.upload(array) for array in arrays]
    call = Call(fatbin, "sample", [rows, VOCABULARY])
    run, (tokens,) = run_ours(device, call, inputs, [Output(rows, "i4")])
    for row, token in zip(x.astype("f8"), tokens, strict=True):
        best = np.sort(row)[::-1][: request.top_k or None]
        ahead = np.exp(best[best > row[token]]).sum() / np.exp(best).sum()
        if token < 0 or row[token] < best[-1] or ahead > request.top_p + 1e-5:
            raise BenchError(f"the sampler drew a token outside {request.name}")
    return Draw(request, rows, run, device.bytes_loaded_from(inputs[0]) / x.nbytes)


def route(fatbin: Path, target: str, name: str, tokens: int) -> Run:
    random = np.random.default_rng(tokens)
    x = random.standard_normal((tokens, EXPERTS), dtype="f4")
    has_bias = name in RECIPES[1:]
    bias = random.uniform(0, 0.1 * has_bias, EXPERTS).astype("f4")
    device = Device(target)
    inputs = [device.upload(x), *([device.upload(bias)] if has_bias else [])]
    call = Call(fatbin, name, [tokens], [np.float32(1)] if has_bias else [])
    outputs = [Output(tokens * ROUTED, dtype) for dtype in ("i4", "f4")[: 1 + (name in RECIPES)]]
    run, (experts, *_) = run_ours(device, call, inputs, outputs)
    scores = 1 / (1 + np.exp(-x.astype("f8"))) + bias if has_bias else x
    if name in WITHOUT_GROUPS:
        groups = scores.reshape(tokens, 8, -1)
        totals = np.sort(groups)[..., -2:].sum(2)
        groups[totals < np.sort(totals)[:, -4, None]] = -np.inf
    best = np.take_along_axis(scores, first_places(scores, ROUTED), 1)
    if not np.allclose(np.take_along_axis(scores, experts.reshape(best.shape), 1), best, rtol=1e-6):
        raise BenchError(f"{name} is wrong")
    return run


def segments_a_wave(fatbin: Path, target: str) -> float:
    random = np.random.default_rng(1)
    offsets = np.cumsum([0, *random.poisson(MEAN_LENGTH, SEGMENTS)], dtype="i4")
    x = random.standard_normal(offsets[-1], dtype="f4")
    device = Device(target)
    call = Call(fatbin, "in_segments", [x.size, SEGMENTS])
    inputs = [device.upload(x), device.upload(offsets)]
    run, (places,) = run_ours(device, call, inputs, [Output(SEGMENTS * BEST, "i4")])
    for given, (begin, end) in zip(places.reshape(-1, BEST), pairwise(offsets), strict=True):
        right = np.append(first_places(x[None, begin:end], BEST), [-1] * BEST)[:BEST]
        if not np.array_equal(given, right):
            raise BenchError(f"the top {BEST} of elements {begin} to {end} is wrong")
    wave_size = 32 if device.cus > device.units else 64
    return SEGMENTS * wave_size / (run.main.workgroups * run.main.block)


def goals(
    draws: Sequence[Draw],
    routings: dict[tuple[str, int], list[Run]],
    packing: Sequence[float],
    targets: Sequence[str],
) -> list[Goal]:
    decoding = [
        run.main
        for (name, tokens), runs in routings.items()
        if tokens < TOKENS and name not in WITHOUT_GROUPS
        for run, target in zip(runs, targets, strict=True)
        if target != "gfx1100"
    ]
    grouped = [
        pair
        for (name, tokens), runs in routings.items()
        if name in WITHOUT_GROUPS
        for pair in zip(runs, routings[WITHOUT_GROUPS[name], tokens], strict=True)
    ]
    figures: dict[tuple[str, float], Sequence[float]] = {
        ("sampler: launches", 4): [len(d.run.launches) for d in draws],
        ("sampler, with a top-k or peaked logits: loads of the logits", 3): [
            d.loads for d in draws if d.request.is_narrow
        ],
        ("sampler, with flat logits and no top-k: loads of the logits", 3): [
            d.loads for d in draws if not d.request.is_narrow
        ],
        ("routing by groups: launches", 1): [len(run.launches) for run, _ in grouped],
        ("routing by groups: wave instructions over plain routing's", 1.4): [
            run.instructions / plain.instructions for run, plain in grouped
        ],
        ("routing 1 to 256 tokens, on CDNA: rounds of loads", 1): [
            own.round_trips for own in decoding
        ],
        ("routing 1 to 256 tokens, on CDNA: the longest wave's instructions", 550): [
            own.longest_wave_instructions for own in decoding
        ],
    }
    return [
        *(
            Goal(what, f"at most {limit}", f"{max(values):.3g}", max(values) <= limit)
            for (what, limit), values in figures.items()
            if values
        ),
        Goal(
            f"{BEST} of segments of about {MEAN_LENGTH}: segments a wave",
            "at least 2",
            f"{min(packing):.3g}",
            min(packing) >= 2,
        ),
    ]


def run(targets: Sequence[str], jobs: int) -> str:
    fatbin = build(targets)
    with ProcessPoolExecutor(jobs) as pool:
        drawn = [
            [pool.submit(draw, fatbin, target, request, rows) for target in targets]
            for request in REQUESTS
            for rows in request.rows
        ]
        routed = {
            (name, tokens): [pool.submit(route, fatbin, t, name, tokens) for t in targets]
            for name in (*RECIPES, "bare", "bare_grouped")
            for tokens in (1, 256, TOKENS)
        }
        packing = list(pool.map(segments_a_wave, [fatbin] * len(targets), targets))
    draws = [[task.result() for task in row] for row in drawn]
    routings = {case: [task.result() for task in row] for case, row in routed.items()}

    def cost_of(own: Draw) -> str:
        return f"{own.loads:.2f} ({sum(each.modelled_ns for each in own.run.launches) / 1000:.0f})"

    def longest_waves(name: str, place: int) -> str:
        few, many = (routings[name, tokens][place].main for tokens in (256, TOKENS))
        return f"{few.longest_wave_instructions} ({many.instructions / TOKENS:.0f})"

    tables = (
        goal_table(goals([own for row in draws for own in row], routings, packing, targets)),
        table(
            ["loads of the logits (modelled microseconds)", "rows", *targets],
            ([row[0].request.name, str(row[0].rows), *map(cost_of, row)] for row in draws),
        ),
        table(
            [f"longest wave of 256 tokens (wave instructions a token, of {TOKENS})", *targets],
            (
                [name, *(longest_waves(name, place) for place in range(len(targets)))]
                for name in dict.fromkeys(name for name, _ in routings)
            ),
        ),
    )
    return "\n".join(tables)
