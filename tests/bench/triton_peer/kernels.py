"""A Triton kernel for each recipe that works on rows, written for speed.

They multiply by reciprocals, use exp2, and load streams past the caches. Unlike the recipes, they
take no care of NaN or of the ends of a type's range. A parameter has its name in the recipe; `n` is
the length of a row, and `total` the number of elements. Triton passes everything as a tensor, T.
"""

from typing import TypeVar

import triton  # type: ignore[import-not-found]
import triton.language as tl  # type: ignore[import-not-found]
from triton.language import tensor as T
from triton.language.extra.hip import libdevice  # type: ignore[import-not-found]

Function = TypeVar("Function")
LOG2_E = tl.constexpr(1.4426950408889634)
LOWEST = tl.constexpr(float("-inf"))


def jit(function: Function) -> Function:
    compiled: Function = triton.jit(function)
    return compiled


@jit
def own_row(n: T, BLOCK: tl.constexpr) -> T:
    """The columns, the elements' places in the array, and which of them exist."""
    columns = tl.arange(0, BLOCK)
    return columns, tl.program_id(0) * n + columns, columns < n


@jit
def stream(pointers: T, mask: T, other: tl.constexpr = 0.0) -> T:
    return tl.load(pointers, mask, other, cache_modifier=".cg").to(tl.float32)


@jit
def weights(pointers: T, mask: T) -> T:
    return tl.load(pointers, mask, 0.0).to(tl.float32)


@jit
def exp(x: T) -> T:
    return tl.exp2(x * LOG2_E)


@jit
def sigmoid(x: T) -> T:
    return libdevice.fast_dividef(tl.full(x.shape, 1, tl.float32), 1 + tl.exp2(x * -LOG2_E))


@jit
def inverse_rms(x: T, n: T, eps: T) -> T:
    return tl.rsqrt(tl.sum(x * x) / n + eps)


@jit
def quantise(x: T, scale: T, q: T, mask: T, LIMIT: tl.constexpr) -> None:
    step = tl.maximum(tl.max(tl.abs(x)), 1e-10) * (1 / LIMIT)
    tl.store(scale + tl.program_id(0), step)
    scaled = x * (1 / step)
    if LIMIT == 127:
        scaled = libdevice.nearbyint(scaled)
    tl.store(q, scaled.to(q.dtype.element_ty), mask)


@jit
def rms_norm(x: T, w: T, y: T, eps: T, n: T, BLOCK: tl.constexpr) -> None:
    columns, at, mask = own_row(n, BLOCK)
    row, weight = stream(x + at, mask), weights(w + columns, mask)
    tl.store(y + at, row * inverse_rms(row, n, eps) * weight, mask)


@jit
def add_and_normalise(x: T, residual: T, w: T, h: T, eps: T, n: T, BLOCK: tl.constexpr) -> T:
    columns, at, mask = own_row(n, BLOCK)
    weight = weights(w + columns, mask)
    rounded = (stream(x + at, mask) + stream(residual + at, mask)).to(h.dtype.element_ty)
    tl.store(h + at, rounded, mask)
    row = rounded.to(tl.float32)
    return row * inverse_rms(row, n, eps) * weight, at, mask


@jit
def add_rms_norm(x: T, residual: T, w: T, h: T, y: T, eps: T, n: T, BLOCK: tl.constexpr) -> None:
    normal, at, mask = add_and_normalise(x, residual, w, h, eps, n, BLOCK)
    tl.store(y + at, normal, mask)


@jit
def add_rms_norm_fp8(
    x: T,
    residual: T,
    w: T,
    h: T,
    scale: T,
    q: T,
    eps: T,
    n: T,
    BLOCK: tl.constexpr,
    LIMIT: tl.constexpr,
) -> None:
    normal, at, mask = add_and_normalise(x, residual, w, h, eps, n, BLOCK)
    quantise(normal, scale, q + at, mask, LIMIT)


@jit
def per_token(x: T, scale: T, q: T, n: T, BLOCK: tl.constexpr, LIMIT: tl.constexpr) -> None:
    _, at, mask = own_row(n, BLOCK)
    quantise(stream(x + at, mask), scale, q + at, mask, LIMIT)


@jit
def per_128(x: T, scale: T, q: T, total: T, BLOCK: tl.constexpr, LIMIT: tl.constexpr) -> None:
    groups = tl.program_id(0) * (BLOCK // 128) + tl.arange(0, BLOCK // 128)
    at = groups[:, None] * 128 + tl.arange(0, 128)[None, :]
    exists = groups * 128 < total
    tile = stream(x + at, exists[:, None])
    step = tl.maximum(tl.max(tl.abs(tile), 1), 1e-10) * (1 / LIMIT)
    tl.store(scale + groups, step, exists)
    tl.store(q + at, (tile * (1 / step)[:, None]).to(q.dtype.element_ty), exists[:, None])


@jit
def l2_normalize(x: T, y: T, eps: T, n: T, BLOCK: tl.constexpr) -> None:
    _, at, mask = own_row(n, BLOCK)
    row = stream(x + at, mask)
    tl.store(y + at, row * (1 / tl.maximum(tl.sqrt(tl.sum(row * row)), eps)), mask)


@jit
def layer_norm(
    x: T, gamma: T, beta: T, y: T, mean: T, rstd: T, eps: T, n: T, BLOCK: tl.constexpr
) -> None:
    columns, at, mask = own_row(n, BLOCK)
    row = stream(x + at, mask)
    weight, bias = weights(gamma + columns, mask), weights(beta + columns, mask)
    centre = tl.sum(row) / n
    centred = tl.where(mask, row - centre, 0.0)
    factor = inverse_rms(centred, n, eps)
    tl.store(mean + tl.program_id(0), centre)
    tl.store(rstd + tl.program_id(0), factor)
    tl.store(y + at, centred * factor * weight + bias, mask)


@jit
def group_norm(x: T, gamma: T, beta: T, y: T, eps: T, pixels: T, BLOCK: tl.constexpr) -> None:
    """One group of 8 channels."""
    channels, columns = tl.arange(0, 8)[:, None], tl.arange(0, BLOCK // 8)[None, :]
    at, mask = (tl.program_id(0) * 8 + channels) * pixels + columns, columns < pixels
    tile = stream(x + at, mask)
    weight, bias = tl.load(gamma + channels).to(tl.float32), tl.load(beta + channels).to(tl.float32)
    centred = tl.where(mask, tile - tl.sum(tile) / (8 * pixels), 0.0)
    tl.store(y + at, centred * (inverse_rms(centred, 8 * pixels, eps) * weight) + bias, mask)


@jit
def nan_moments(x: T, mean: T, var: T, numbers: T, n: T, BLOCK: tl.constexpr) -> None:
    _, at, mask = own_row(n, BLOCK)
    row = stream(x + at, mask)
    kept = mask & (row == row)
    count = tl.sum(kept.to(tl.int32))
    share = 1 / count
    centre = tl.sum(tl.where(kept, row, 0.0)) * share
    centred = tl.where(kept, row - centre, 0.0)
    tl.store(mean + tl.program_id(0), centre)
    tl.store(var + tl.program_id(0), tl.sum(centred * centred) * share)
    tl.store(numbers + tl.program_id(0), count)


@jit
def rms_norm_dx(dy: T, x: T, w: T, dx: T, rstd: T, eps: T, n: T, BLOCK: tl.constexpr) -> None:
    columns, at, mask = own_row(n, BLOCK)
    row, g = stream(x + at, mask), stream(dy + at, mask) * weights(w + columns, mask)
    factor = inverse_rms(row, n, eps)
    slope = tl.sum(g * row) / n * factor * factor
    tl.store(rstd + tl.program_id(0), factor)
    tl.store(dx + at, (g - row * slope) * factor, mask)


@jit
def layer_norm_dx(
    dy: T, x: T, gamma: T, mean: T, rstd: T, dx: T, n: T, BLOCK: tl.constexpr
) -> None:
    columns, at, mask = own_row(n, BLOCK)
    centre, factor = tl.load(mean + tl.program_id(0)), tl.load(rstd + tl.program_id(0))
    normal = (stream(x + at, mask) - centre) * factor
    g = stream(dy + at, mask) * weights(gamma + columns, mask)
    share = 1 / n
    tl.store(
        dx + at, (g - tl.sum(g) * share - normal * (tl.sum(g * normal) * share)) * factor, mask
    )


@jit
def softmax_backward(dy: T, y: T, dx: T, n: T, BLOCK: tl.constexpr) -> None:
    _, at, mask = own_row(n, BLOCK)
    g, row = stream(dy + at, mask), stream(y + at, mask)
    tl.store(dx + at, row * (g - tl.sum(g * row)), mask)


@jit
def causal_softmax(x: T, lengths: T, y: T, scale: T, n: T, BLOCK: tl.constexpr) -> None:
    """One query of one head, so only the sequence's length masks."""
    columns, at, mask = own_row(n, BLOCK)
    seen = columns < tl.load(lengths + tl.program_id(0))
    score = tl.where(seen, stream(x + at, mask) * (scale * LOG2_E), LOWEST)
    terms = tl.exp2(score - tl.max(score))
    tl.store(y + at, terms * (1 / tl.sum(terms)), mask)


@jit
def softmax(x: T, y: T, n: T, BLOCK: tl.constexpr) -> None:
    _, at, mask = own_row(n, BLOCK)
    row = stream(x + at, mask, LOWEST)
    terms = exp(row - tl.max(row))
    tl.store(y + at, terms * (1 / tl.sum(terms)), mask)


@jit
def log_softmax(x: T, y: T, n: T, BLOCK: tl.constexpr) -> None:
    _, at, mask = own_row(n, BLOCK)
    row = stream(x + at, mask, LOWEST)
    shifted = row - tl.max(row)
    tl.store(y + at, shifted - tl.log(tl.sum(exp(shifted))), mask)


@jit
def cross_entropy(
    logits: T, label: T, loss: T, grad: T, ignored: T, scale: T, n: T, BLOCK: tl.constexpr
) -> None:
    columns, at, mask = own_row(n, BLOCK)
    row, wanted = stream(logits + at, mask, LOWEST), tl.load(label + tl.program_id(0))
    place, counts = wanted.to(tl.int32), wanted != ignored
    top = tl.max(row)
    terms = exp(row - top)
    whole, weight = tl.sum(terms), tl.where(counts, scale, 0.0)
    picked = tl.sum(tl.where(columns == place, row, 0.0))
    tl.store(loss + tl.program_id(0), tl.where(counts, top - picked + tl.log(whole), 0.0))
    tl.store(grad + at, terms * (weight / whole) - tl.where(columns == place, weight, 0.0), mask)


# A vocabulary does not fit in registers, so a program walks its row twice.


@jit
def top_and_total(x: T, n: T, BLOCK: tl.constexpr) -> T:
    top, whole = tl.full([], LOWEST, tl.float32), tl.zeros([], tl.float32)
    for start in range(0, n, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        part = tl.load(x + columns, columns < n, LOWEST).to(tl.float32)
        higher = tl.maximum(top, tl.max(part))
        whole = whole * exp(top - higher) + tl.sum(exp(part - higher))
        top = higher
    return top, whole


@jit
def long_softmax(x: T, y: T, n: T, BLOCK: tl.constexpr) -> None:
    first = tl.program_id(0) * n
    top, whole = top_and_total(x + first, n, BLOCK)
    share = 1 / whole
    for start in range(0, n, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        part = stream(x + first + columns, columns < n)
        tl.store(y + first + columns, exp(part - top) * share, columns < n)


@jit
def long_log_softmax(x: T, y: T, n: T, BLOCK: tl.constexpr) -> None:
    first = tl.program_id(0) * n
    top, whole = top_and_total(x + first, n, BLOCK)
    shift = top + tl.log(whole)
    for start in range(0, n, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        tl.store(y + first + columns, stream(x + first + columns, columns < n) - shift, columns < n)


@jit
def long_cross_entropy(
    logits: T, label: T, loss: T, grad: T, ignored: T, scale: T, n: T, BLOCK: tl.constexpr
) -> None:
    first, wanted = tl.program_id(0) * n, tl.load(label + tl.program_id(0))
    place, counts = wanted.to(tl.int32), wanted != ignored
    picked = tl.load(logits + first + place, counts, 0.0).to(tl.float32)
    top, whole = top_and_total(logits + first, n, BLOCK)
    tl.store(loss + tl.program_id(0), tl.where(counts, top - picked + tl.log(whole), 0.0))
    weight = tl.where(counts, scale, 0.0)
    share = weight / whole
    for start in range(0, n, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        terms = exp(stream(logits + first + columns, columns < n) - top)
        slope = terms * share - tl.where(columns == place, weight, 0.0)
        tl.store(grad + first + columns, slope, columns < n)


@jit
def best_eight(keys: T, scores: T, experts: T, weights_out: T, factor: T) -> None:
    """Stores the places of the greatest keys, and their scores' shares of `factor`."""
    columns, ranks = tl.arange(0, 256), tl.arange(0, 8)
    places, chosen = tl.zeros([8], tl.int32), tl.zeros([8], tl.float32)
    for rank in tl.static_range(8):
        best, place = tl.max(keys, 0, return_indices=True)
        if scores is not None:
            best = tl.sum(tl.where(columns == place, scores, 0.0))
        places, chosen = (
            tl.where(ranks == rank, place, places),
            tl.where(ranks == rank, best, chosen),
        )
        keys = tl.where(columns == place, LOWEST, keys)
    if scores is None:
        chosen = exp(chosen - tl.max(chosen))
    tl.store(experts + tl.program_id(0) * 8 + ranks, places)
    tl.store(weights_out + tl.program_id(0) * 8 + ranks, chosen * (factor / tl.sum(chosen)))


@jit
def route_softmax(x: T, experts: T, weights: T) -> None:
    best_eight(tl.load(x + tl.program_id(0) * 256 + tl.arange(0, 256)), None, experts, weights, 1.0)


@jit
def route_sigmoid(x: T, bias: T, experts: T, weights: T, scale: T) -> None:
    columns = tl.arange(0, 256)
    scores = sigmoid(tl.load(x + tl.program_id(0) * 256 + columns))
    best_eight(scores + tl.load(bias + columns), scores, experts, weights, scale)


@jit
def silu_mul(gate: T, up: T, y: T, total: T, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    g = stream(gate + at, at < total)
    tl.store(y + at, g * sigmoid(g) * stream(up + at, at < total), at < total)
