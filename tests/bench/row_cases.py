"""The recipes that work on rows: their sizes by seed, their data, and NumPy's answers."""

import math
import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import ml_dtypes  # type: ignore[import-not-found, unused-ignore]
import numpy as np
from project import BenchError
from simulated import Array

# Llama 2, GPT-2, Llama 3, Qwen 2 and Gemma 3.
VOCABULARIES = (32000, 50257, 128256, 151936, 262144)
ROW_COUNTS = ((1, 1), (2, 32), (33, 256), (257, 2048), (2049, 8192))
MOST_DECODING_ROWS = 256
WIDEST_HIDDEN = 16384
HEADLINE_SIZE = 4096  # Both rows and width.
PERIOD = 8  # The data repeat after this many rows.
SCALARS = {"eps": 1e-5, "scale": 0.125, "ignored": -100, "limit": 240}
DTYPES: dict[str, Any] = {
    "bf16": ml_dtypes.bfloat16,
    "f16": np.float16,
    "f32": np.float32,
    "i8": np.int8,
    "i32": np.int32,
    "i64": np.int64,
    "f8e4m3fn": ml_dtypes.float8_e4m3fn,
    "f8e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
}
LIMITS = {"i8": 127, "f8e4m3fn": 448, "f8e4m3fnuz": 240}

# The formulas take matrices of f64, with a column for what is one value a row.
Answers = dict[str, Array]


def mean(x: Array) -> Array:
    return np.asarray(x.mean(1, keepdims=True))


def inverse_rms(x: Array) -> Array:
    return np.asarray((mean(x * x) + SCALARS["eps"]) ** -0.5)


def shares(x: Array) -> Array:
    return np.asarray(x / x.sum(1, keepdims=True))


def quantised(x: Array, limit: int) -> Answers:
    scale = abs(x).max(1, keepdims=True) / limit
    return {"scale": scale, "q": x / scale}


def add_rms_norm(x: Array, residual: Array, w: Array, limit: int = 0) -> Answers:
    h = (x + residual).astype(DTYPES["bf16"]).astype("f8")
    y = h * inverse_rms(h) * w
    return {"h": h} | (quantised(y, limit) if limit else {"y": y})


def layer_norm(x: Array, gamma: Array, beta: Array) -> Answers:
    rstd = inverse_rms(x - mean(x))
    return {"y": (x - mean(x)) * rstd * gamma + beta, "mean": mean(x), "rstd": rstd}


def group_norm(x: Array, gamma: Array, beta: Array) -> Answers:
    return layer_norm(x, *(np.repeat(v, x.shape[1] // v.size) for v in (gamma, beta)))


def rms_norm_dx(dy: Array, x: Array, w: Array) -> Answers:
    rstd = inverse_rms(x)
    return {"dx": (dy * w - x * mean(dy * w * x) * rstd**2) * rstd, "rstd": rstd}


def layer_norm_dx(dy: Array, x: Array, gamma: Array, **row: Array) -> Answers:
    normal, g = (x - row["mean"]) * row["rstd"], dy * gamma
    return {"dx": (g - mean(g) - normal * mean(g * normal)) * row["rstd"]}


def cross_entropy(logits: Array, label: Array) -> Answers:
    likely, hot = shares(np.exp(logits)), np.arange(logits.shape[1]) == label
    return {"loss": -np.log(likely[hot]), "grad": (likely - hot) * SCALARS["scale"]}


def causal_softmax(x: Array, lengths: Array) -> Answers:
    return {"y": shares(np.exp(x * SCALARS["scale"]) * (np.arange(x.shape[1]) < lengths))}


def routed(keys: Array, scores: Array, scale: float) -> Answers:
    experts = np.argsort(-keys, axis=1)[:, :8]
    return {"experts": experts, "weights": shares(np.take_along_axis(scores, experts, 1)) * scale}


def sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


@dataclass(frozen=True)
class RowKernel:
    name: str
    answers: Callable[..., Answers]
    recipe: str = ""  # These two are `name` by default.
    peer: str = ""  # In triton_peer/kernels.py.
    takes_vocabulary: bool = False
    fixed_width: int = 0

    def runs_on(self, target: str) -> bool:
        """Only gfx942 computes with the fnuz kind of fp8, and Triton compiles it for no other."""
        return target == "gfx942" or not self.name.endswith("_fnuz")


def both_kinds(recipe: str, peer: str, answers: Callable[..., Answers]) -> list[RowKernel]:
    return [RowKernel(recipe + suffix, answers, recipe, peer) for suffix in ("", "_fnuz")]


KERNELS = (
    RowKernel("rms_norm", lambda x, w: {"y": x * inverse_rms(x) * w}),
    RowKernel("portable_rms_norm", lambda x, w: {"y": x * inverse_rms(x) * w}, peer="rms_norm"),
    RowKernel("add_rms_norm", add_rms_norm),
    *both_kinds("add_rms_norm_fp8", "add_rms_norm_fp8", add_rms_norm),
    *both_kinds("fp8_per_token", "per_token", quantised),
    *both_kinds("fp8_per_128", "per_128", lambda x, limit: quantised(x.reshape(-1, 128), limit)),
    RowKernel("i8_per_token", quantised, peer="per_token"),
    RowKernel("layer_norm", layer_norm),
    RowKernel("group_norm", group_norm),
    RowKernel("l2_normalize", lambda x: {"y": x / np.linalg.norm(x, axis=1, keepdims=True)}),
    RowKernel(
        "nan_moments",
        lambda x: {"mean": x.mean(1), "var": x.var(1), "numbers": np.isfinite(x).sum(1)},
    ),
    RowKernel("softmax", lambda x: {"y": shares(np.exp(x))}, takes_vocabulary=True),
    RowKernel("log_softmax", lambda x: {"y": np.log(shares(np.exp(x)))}, takes_vocabulary=True),
    RowKernel("cross_entropy", cross_entropy, takes_vocabulary=True),
    RowKernel("causal_softmax", causal_softmax),
    RowKernel("silu_mul", lambda gate, up: {"y": gate * sigmoid(gate) * up}),
    RowKernel("rms_norm_dx", rms_norm_dx, "rms_norm_backward"),
    RowKernel("layer_norm_dx", layer_norm_dx, "layer_norm_backward"),
    RowKernel("softmax_backward", lambda dy, y: {"dx": y * (dy - mean(dy * y) * y.shape[1])}),
    RowKernel("route_softmax", lambda x: routed(x, np.exp(x), 1), fixed_width=256),
    RowKernel(
        "route_sigmoid",
        lambda x, bias: routed(sigmoid(x) + bias, sigmoid(x), SCALARS["scale"]),
        fixed_width=256,
    ),
)
BY_NAME = {kernel.name: kernel for kernel in KERNELS}


@dataclass(frozen=True)
class RowCase:
    name: str
    rows: int
    width: int

    def __str__(self) -> str:
        return f"{self.name} [{self.rows}, {self.width}]"

    @property
    def kernel(self) -> RowKernel:
        return BY_NAME[self.name]

    def dims(self, signature: Any) -> dict[str, int]:
        """The first extent counts rows, and the last that has a name makes up the width."""
        first, *others = signature["shape"]
        dims = {extent: 8 if extent == "channels" else 1 for extent in others}
        if named := [extent for extent in others if isinstance(extent, str)]:
            rest = math.prod(dims[e] if e in named else e for e in others if e != named[-1])
            dims[named[-1]] = self.width // rest
        return {extent: dims[extent] for extent in named} | {first: self.rows}


def draw_row_cases(seed: int) -> Iterator[RowCase]:
    """For each kernel: the headline's two sizes, and one drawn for each range of ROW_COUNTS."""
    for kernel in KERNELS:
        draws = random.Random(f"{seed} {kernel.name.removesuffix('_fnuz')}")

        def between(low: int, high: int, draws: random.Random = draws) -> int:
            return round(low * math.pow(high / low, draws.random()))

        # Models' widths are multiples of 128, but an image has any number of pixels.
        step = 8 if kernel.name == "group_norm" else 128
        sizes = [(1, HEADLINE_SIZE), (HEADLINE_SIZE, HEADLINE_SIZE)]
        sizes += [
            (between(*rows), between(1024, WIDEST_HIDDEN) // step * step) for rows in ROW_COUNTS
        ]
        if kernel.takes_vocabulary:
            widths = draws.sample(VOCABULARIES, len(ROW_COUNTS))
            # Triton's buffer instructions reach 2 GiB.
            sizes += [
                (min(between(*rows), (1 << 30) // width - 1), width)
                for rows, width in zip(ROW_COUNTS, widths, strict=True)
            ]
        yield from dict.fromkeys(
            RowCase(kernel.name, rows, kernel.fixed_width or width) for rows, width in sizes
        )


def limit_of(signature: Any) -> dict[str, int]:
    """A quantiser's greatest value, as a keyword argument; else nothing."""
    limits = [LIMITS[o["dtype"]] for o in signature["outputs"] if o["dtype"] in LIMITS]
    return {"limit": limits[0]} if limits else {}


def draw_inputs(case: RowCase, signature: Any) -> dict[str, Array]:
    """PERIOD rows of each input, or one of a weight. Labels and lengths are past the middle."""
    dims, first = case.dims(signature), signature["shape"][0]
    draws = np.random.default_rng(case.width)
    inputs = {}
    for operand in signature["inputs"]:
        width = math.prod(dims.get(e, e) for e in operand["shape"] if e != first)
        shape = (PERIOD if first in operand["shape"] else 1, width)
        is_integer = operand["dtype"].startswith("i")
        values = (
            draws.integers(case.width // 2, case.width, shape)
            if is_integer
            else draws.standard_normal(shape)
        )
        inputs[operand["name"]] = values.astype(DTYPES[operand["dtype"]])
    return inputs


def answers_for(case: RowCase, signature: Any, inputs: Mapping[str, Array]) -> Answers:
    wide = {name: values.astype("f8") for name, values in inputs.items()}
    return case.kernel.answers(**wide, **limit_of(signature))


def check_start(what: str, results: Array, answer: Array) -> None:
    """`results` begin an output. They may be off by their type's rounding, and by 1e-4."""
    expected = np.resize(answer, results.size)
    if np.issubdtype(results.dtype, np.integer):
        rounding = np.full(results.size, 0.5)
    else:
        facts = ml_dtypes.finfo(results.dtype)
        rounding = np.maximum(abs(expected), float(facts.tiny)) * float(facts.eps) / 2
    # Triton's conversion to fp8 rounds to f16 first.
    allowed = 1.01 * rounding + 1e-4 * abs(expected) + 1e-6 * max(float(abs(answer).max()), 0.1)
    if results.size == 0 or not np.all(abs(results.astype("f8") - expected) <= allowed):
        raise BenchError(f"{what} is wrong")
