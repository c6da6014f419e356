"""Triton kernels for the recipes of a decoder layer, in the manner of kernels.py.

A parameter has its name in the recipe. `parts` counts the programs that share a weight's gradient.
"""

import triton.language as tl  # type: ignore[import-not-found]
from kernels import add_and_normalise, exp, jit, sigmoid, stream, top_and_total
from triton.language import tensor as T

WIDTH = tl.constexpr(4096)
CLASSES = tl.constexpr(32000)
EXPERTS = tl.constexpr(8)


@jit
def quantise_groups(tile: T, scale: T, q: T, groups: T, exists: T, limit: T) -> None:
    step = tl.maximum(tl.max(tl.abs(tile), 1), 1e-10) * (1 / limit)
    tl.store(scale + groups, step, exists)
    at = groups[:, None] * 128 + tl.arange(0, 128)[None, :]
    tl.store(q + at, (tile * (1 / step)[:, None]).to(q.dtype.element_ty), exists[:, None])


@jit
def add_rms_norm_fp8_per_128_fnuz(
    x: T, residual: T, w: T, h: T, scale: T, q: T, eps: T, limit: T
) -> None:
    normal, _, _ = add_and_normalise(x, residual, w, h, eps, WIDTH, WIDTH)
    groups = tl.program_id(0) * (WIDTH // 128) + tl.arange(0, WIDTH // 128)
    quantise_groups(tl.reshape(normal, (WIDTH // 128, 128)), scale, q, groups, groups >= 0, limit)


@jit
def piece_of_row(width: T, BLOCK: tl.constexpr) -> T:
    """This program's row and columns."""
    pieces = tl.cdiv(width, BLOCK)
    return tl.program_id(0) // pieces, tl.program_id(0) % pieces * BLOCK + tl.arange(0, BLOCK)


@jit
def gated(gates: T, width: T, mask: T) -> T:
    gate = stream(gates, mask)
    return gate * sigmoid(gate) * stream(gates + width, mask)


@jit
def silu_and_mul(x: T, y: T, hidden: T, BLOCK: tl.constexpr) -> None:
    row, columns = piece_of_row(hidden, BLOCK)
    mask = columns < hidden
    tl.store(y + row * hidden + columns, gated(x + 2 * row * hidden + columns, hidden, mask), mask)


@jit
def silu_and_mul_fp8_fnuz(x: T, scale: T, q: T, limit: T, groups: T, BLOCK: tl.constexpr) -> None:
    row, own = piece_of_row(groups, BLOCK // 128)
    at = (2 * row * groups + own)[:, None] * 128 + tl.arange(0, 128)[None, :]
    tile = gated(x + at, groups * 128, (own < groups)[:, None])
    quantise_groups(tile, scale, q, row * groups + own, own < groups, limit)


@jit
def angles(table: T, pos: T, token: T) -> T:
    at = table + tl.load(pos + token) * 128 + tl.arange(0, 64)[None, :]
    return tl.load(at), tl.load(at + 64)


@jit
def rope_halves(x: T, pos: T, table: T, y: T, heads: T, pitch: T, BLOCK: tl.constexpr) -> None:
    token, own = piece_of_row(heads, BLOCK // 128)
    cosine, sine = angles(table, pos, token)
    at, mask = token * pitch + own[:, None] * 128 + tl.arange(0, 64)[None, :], own[:, None] < heads
    first, second = stream(x + at, mask), stream(x + at + 64, mask)
    tl.store(y + at, first * cosine - second * sine, mask)
    tl.store(y + at + 64, second * cosine + first * sine, mask)


@jit
def rope_pairs(x: T, pos: T, table: T, y: T, heads: T, pitch: T, BLOCK: tl.constexpr) -> None:
    token, own = piece_of_row(heads, BLOCK // 128)
    cosine, sine = angles(table, pos, token)
    at, mask = token * pitch + own[:, None] * 128 + tl.arange(0, 128)[None, :], own[:, None] < heads
    first, second = tl.split(tl.reshape(stream(x + at, mask), (BLOCK // 128, 64, 2)))
    turned = tl.join(first * cosine - second * sine, second * cosine + first * sine)
    tl.store(y + at, tl.reshape(turned, (BLOCK // 128, 128)), mask)


@jit
def qk_norm_rope_cache(
    qkv: T,
    q_weight: T,
    k_weight: T,
    pos: T,
    table: T,
    slot: T,
    y: T,
    k_cache: T,
    v_cache: T,
    eps: T,
) -> None:
    """A program takes 8 heads, which are all of q, of k or of v."""
    token, group, half = tl.program_id(0) // 6, tl.program_id(0) % 6, tl.arange(0, 64)[None, :]
    within = tl.arange(0, 8)[:, None] * 128 + half
    at, every = tl.program_id(0) * 1024 + within, within >= 0
    first, second, place = (
        stream(qkv + at, every),
        stream(qkv + at + 64, every),
        tl.load(slot + token),
    )
    if group < 5:
        cosine, sine = angles(table, pos, token)
        weight = tl.where(group < 4, q_weight, k_weight) + half
        factor = tl.rsqrt(tl.sum(first * first + second * second, 1) / 128 + eps)[:, None]
        low, high = first * factor * tl.load(weight), second * factor * tl.load(weight + 64)
        first, second = low * cosine - high * sine, high * cosine + low * sine
    tl.store(y + at, first)
    tl.store(y + at + 64, second)
    if (group >= 4) & (place >= 0):
        cache = tl.where(group == 4, k_cache, v_cache) + place * 1024 + within
        tl.store(cache, first)
        tl.store(cache + 64, second)


@jit
def moe_permute(x: T, row: T, permuted: T, hidden: T, BLOCK: tl.constexpr) -> None:
    token, columns = piece_of_row(hidden, BLOCK)
    values = tl.load(x + token * hidden + columns, columns < hidden, cache_modifier=".cg")
    for expert in tl.static_range(EXPERTS):
        place = tl.load(row + token * EXPERTS + expert)
        tl.store(permuted + place * hidden + columns, values, (columns < hidden) & (place >= 0))


@jit
def moe_combine(x: T, row: T, weight: T, y: T, hidden: T, BLOCK: tl.constexpr) -> None:
    token, columns = piece_of_row(hidden, BLOCK)
    total = tl.zeros((BLOCK,), tl.float32)
    for expert in tl.static_range(EXPERTS):
        place = tl.load(row + token * EXPERTS + expert)
        values = stream(x + place * hidden + columns, (columns < hidden) & (place >= 0))
        total += tl.load(weight + token * EXPERTS + expert) * values
    tl.store(y + token * hidden + columns, total, columns < hidden)


@jit
def merge_attention(
    x: T, lse: T, y: T, merged_lse: T, rows: T, PARTS: tl.constexpr, BLOCK: tl.constexpr
) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    own, exists = at // 128, at < rows * 128
    top = tl.full((BLOCK,), float("-inf"), tl.float32)
    for part in tl.static_range(PARTS):
        top = tl.maximum(top, tl.load(lse + own * PARTS + part, exists, 0.0))
    whole, total = tl.zeros((BLOCK,), tl.float32), tl.zeros((BLOCK,), tl.float32)
    for part in tl.static_range(PARTS):
        share = exp(tl.load(lse + own * PARTS + part, exists, 0.0) - top)
        whole += share
        total += share * stream(x + (own * PARTS + part) * 128 + at % 128, exists)
    tl.store(y + at, total * (1 / whole), exists)
    tl.store(merged_lse + own, top + tl.log(whole), exists & (at % 128 == 0))


@jit
def cross_entropy_mean(logits: T, label: T, loss: T, ignored: T, BLOCK: tl.constexpr) -> None:
    first, wanted = tl.program_id(0) * CLASSES, tl.load(label + tl.program_id(0))
    picked = tl.load(logits + first + wanted, wanted != ignored, 0.0).to(tl.float32)
    top, whole = top_and_total(logits + first, CLASSES, BLOCK)
    tl.store(
        loss + tl.program_id(0), tl.where(wanted != ignored, top - picked + tl.log(whole), 0.0)
    )


@jit
def mean_of_losses(label: T, loss: T, mean: T, counted: T, ignored: T, rows: T) -> None:
    total, count = tl.zeros((1024,), tl.float32), tl.zeros((1024,), tl.int32)
    for start in range(0, rows, 1024):
        own = start + tl.arange(0, 1024)
        total += tl.load(loss + own, own < rows, 0.0)
        count += (tl.load(label + own, own < rows, ignored) != ignored).to(tl.int32)
    tl.store(mean, tl.sum(total) / tl.sum(count))
    tl.store(counted, tl.sum(count))


@jit
def rms_norm_gradients(dy: T, x: T, w: T, dx: T, sums: T, eps: T, rows: T, parts: T) -> None:
    columns = tl.arange(0, WIDTH)
    weight, total = tl.load(w + columns).to(tl.float32), tl.zeros((WIDTH,), tl.float32)
    for row in range(tl.program_id(0), rows, parts):
        at = row * WIDTH + columns
        slope, values = stream(dy + at, at >= 0), stream(x + at, at >= 0)
        factor = tl.rsqrt(tl.sum(values * values) / WIDTH + eps)
        normal, g = values * factor, slope * weight
        tl.store(dx + at, (g - normal * (tl.sum(g * normal) / WIDTH)) * factor)
        total += slope * normal
    tl.store(sums + tl.program_id(0) * WIDTH + columns, total)


@jit
def layer_norm_gradients(
    dy: T, x: T, gamma: T, mean: T, rstd: T, dx: T, sums: T, rows: T, parts: T
) -> None:
    columns = tl.arange(0, WIDTH)
    weight = tl.load(gamma + columns).to(tl.float32)
    for_gamma, for_beta = tl.zeros((WIDTH,), tl.float32), tl.zeros((WIDTH,), tl.float32)
    for row in range(tl.program_id(0), rows, parts):
        at, factor = row * WIDTH + columns, tl.load(rstd + row)
        slope, normal = (
            stream(dy + at, at >= 0),
            (stream(x + at, at >= 0) - tl.load(mean + row)) * factor,
        )
        g = slope * weight
        tl.store(dx + at, (g - (tl.sum(g) + normal * tl.sum(g * normal)) / WIDTH) * factor)
        for_gamma += slope * normal
        for_beta += slope
    tl.store(sums + tl.program_id(0) * WIDTH + columns, for_gamma)
    tl.store(sums + (parts + tl.program_id(0)) * WIDTH + columns, for_beta)


@jit
def add_parts(sums: T, out: T, parts: T) -> None:
    columns = tl.program_id(0) % (WIDTH // 16) * 16 + tl.arange(0, 16)
    total = tl.zeros((128, 16), tl.float32)
    for start in range(0, parts, 128):
        own = start + tl.arange(0, 128)[:, None]
        total += tl.load(sums + own * WIDTH + columns[None, :], own < parts, 0.0)
    tl.store(out + columns, tl.sum(total, 0))


@jit
def rms_norm_sums(sums: T, dw: T, parts: T) -> None:
    add_parts(sums, dw, parts)


@jit
def layer_norm_sums(sums: T, dgamma: T, dbeta: T, parts: T) -> None:
    which = tl.program_id(0) // (WIDTH // 16)
    add_parts(sums + which * parts * WIDTH, tl.where(which == 0, dgamma, dbeta), parts)
