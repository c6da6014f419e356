"""What examples/app must print, worked out from the numbers that it makes up."""

import functools

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def _made_up(seed: int, rows: int, columns: int) -> Floats:
    i = np.arange(rows * columns).reshape(rows, columns)
    return np.asarray((i + 1) * (i + seed) % 65521 / 32768 - 1)


def _project(x: Floats, width: int, seed: int) -> Floats:
    return x @ _made_up(seed, width, x.shape[1]).T / 4


def _normalise(x: Floats, seed: int) -> Floats:
    return np.asarray(x / np.sqrt(np.mean(x**2, 1, keepdims=True) + 1e-6) * _made_up(seed, 1, 128))


def _attend(qkv: Floats) -> Floats:
    heads = qkv.reshape(3, 8, 32)
    angles = np.arange(3)[:, None, None] / 10000 ** (np.arange(16) / 16)
    turned = (heads[..., :16] + 1j * heads[..., 16:]) * np.exp(1j * angles)
    q, k, v = turned[:, :4], turned[:, 4:6].repeat(2, 1), heads[:, 6:].repeat(2, 1)
    weights = np.tril(np.exp(np.einsum("thd,shd->hts", q, k.conj()).real / 32**0.5))
    weights /= weights.sum(2, keepdims=True)
    return np.asarray(np.einsum("hts,shd->thd", weights, v)).reshape(3, 128)


def _random(seed: int, counter: int) -> float:
    """As docs/expressions.md defines it, for a seed and a counter below 2^32."""
    words = [counter // 4, 0, 0, 0]
    for turn in range(10):
        low, high = divmod(0xD2511F53 * words[0], 2**32), divmod(0xCD9E8D57 * words[2], 2**32)
        keys = (seed + turn * 0x9E3779B9) % 2**32, turn * 0xBB67AE85 % 2**32
        words = [high[0] ^ words[1] ^ keys[0], high[1], low[0] ^ words[3] ^ keys[1], low[1]]
    return ((words[counter % 4] >> 9) + 0.5) / 2**23


def _sample(logits: Floats, row: int) -> int:
    best = np.argsort(-logits, kind="stable")[:50]
    shares = np.exp((logits[best] - logits.max()) / 0.8)
    best = best[: np.searchsorted(np.cumsum(shares), 0.9 * shares.sum()) + 1]
    noise = -np.log(-np.log([_random(2718, 1000 * row + int(token)) for token in best]))
    return int(best[np.argmax(logits[best] / 0.8 + noise)])


@functools.cache
def expected_app_output() -> str:
    residual = _made_up(7919, 3, 128) + _made_up(4099, 3, 128)
    residual += _project(_attend(_project(_normalise(residual, 1237), 256, 101)), 128, 2003)
    gate, up = np.hsplit(_project(_normalise(residual, 9001), 512, 30011), 2)
    result = _project(gate / (1 + np.exp(-gate)) * up, 128, 40009)
    tokens = [_sample(logits, row) for row, logits in enumerate(_project(result, 1000, 50021))]
    return "".join(
        f"residual {residual[i, -1]:.4g}, result {result[i, -1]:.4g}, token {tokens[i]}\n"
        for i in range(3)
    )
