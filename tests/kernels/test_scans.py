"""Scans and random() against NumPy, on both wave sizes."""

import json
from itertools import pairwise

import numpy as np
import pytest
from test_recipes import TARGETS, foldsmith


def philox(counter, key):
    """Philox4x32-10 on arrays of words."""
    a, b, c, d = (np.asarray(word, np.uint64) for word in counter)
    for i in range(10):
        first, second = (np.uint64((k + i * w) % 2**32) for k, w in zip(key, WEYL, strict=True))
        (a_high, a_low), (c_high, c_low) = (
            divmod(a * 0xD2511F53, 2**32),
            divmod(c * 0xCD9E8D57, 2**32),
        )
        a, b, c, d = c_high ^ b ^ first, c_low, a_high ^ d ^ second, a_low
    return a, b, c, d


WEYL = (0x9E3779B9, 0xBB67AE85)


def fractions(seed, counters):
    """As docs/expressions.md defines random()."""
    counters = counters.astype(np.uint64)
    high, low = divmod(counters // 4, 2**32)
    words = np.choose(
        (counters % 4).astype(int), philox((low, high, 0, 0), divmod(seed, 2**32)[::-1])
    )
    return ((words >> 9) + 0.5) / 2**23


class Kernel:
    def __init__(self, target, folder):
        self.target, self.folder = target, folder
        self.random = np.random.default_rng(1)

    def build(self, keys):
        (self.folder / "s.toml").write_text(f"[kernel.k]\n{keys}")
        foldsmith("build", self.folder / "s.toml", "-o", self.folder, "--targets", self.target)

    def __call__(self, *outputs, **arguments):
        words = [f"--output={name}={self.folder / name}.npy" for name in outputs]
        for name, value in arguments.items():
            if isinstance(value, np.ndarray):
                np.save(self.folder / name, value)
                words.append(f"--input={name}={self.folder / name}.npy")
            else:
                words.append(f"--scalar={name}={value}")
        words += ["--device", f"sim:{self.target}", "--stats", self.folder / "stats.json"]
        foldsmith("run", self.folder / "s.fatbin", "k", *words)
        self.stats = json.loads((self.folder / "stats.json").read_text())
        return [np.load(self.folder / f"{name}.npy") for name in outputs]


@pytest.fixture(params=TARGETS)
def kernel(request, tmp_path):
    return Kernel(request.param, tmp_path)


def test_our_philox_gives_the_published_answers():
    """They are from tests/kat_vectors of Random123, by Philox's authors."""
    ones = 2**32 - 1
    assert philox((0, 0, 0, 0), (0, 0)) == (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)
    assert philox([ones] * 4, (ones, ones)) == (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)
    digits = (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344), (0xA4093822, 0x299F31D0)
    assert philox(*digits) == (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1)


def test_random_has_the_published_bits(kernel):
    kernel.build("""
        shape = ["n"]
        axes = [0]
        inputs.counter = "i64"
        scalars.seed = "u64"
        outputs.given = { each = "random(seed, counter)" }
        outputs.counted = { each = "random(seed, index)" }""")
    counter = kernel.random.integers(-(2**63), 2**63, 1003)
    for seed in (2**64 - 1, 0x299F31D0A4093822, 0):
        given, counted = kernel("given", "counted", counter=counter, seed=seed)
        assert given.dtype == np.float32
        np.testing.assert_array_equal(given, fractions(seed, counter))
        np.testing.assert_array_equal(counted, fractions(seed, np.arange(1003)))
    assert (counted[:4] * 2**23).astype(int).tolist() == [
        word >> 9 for word in (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)
    ]


def test_a_sum_of_halves_runs_in_f32(kernel):
    kernel.build('scan = "sum"\ndtype = "f16"\nshape = [6000]')
    (out,) = kernel("out", x=np.full(6000, 0.5, "f2"))
    np.testing.assert_array_equal(out, (np.arange(1, 6001) / 2).astype("f2"))


def test_a_long_sum_stays_accurate_and_repeats_its_bits(kernel):
    kernel.build('scan = "sum"\ndtype = "f32"\nshape = [3000001]')
    x = np.full(3_000_001, 0.1, "f4")
    (out,) = kernel("out", x=x)
    np.testing.assert_allclose(out, x.cumsum(dtype="f8"), rtol=1e-6)
    assert kernel.stats["launches"] == 2
    assert kernel("out", x=x)[0].tobytes() == out.tobytes()


@pytest.mark.parametrize("axis", [0, 1])
def test_each_direction_with_a_mask(kernel, axis):
    kernel.build(f"""
        dtype = "i16"
        shape = [{'"n", 12' if axis == 0 else '3, "n"'}]
        axes = [{axis}]
        where = "x % 3 != 0"
        outputs.before = {{ scan = "sum", exclusive = true }}
        outputs.after = {{ scan = "sum", reverse = true, finish = "acc - count" }}""")
    for n in (1, 70, 1003, 9001, 70_001):
        x = kernel.random.integers(-999, 999, (n, 12) if axis == 0 else (3, n), "i2")
        kept = np.where(x % 3 != 0, x, 0)
        before, after = kernel("before", "after", x=x)
        np.testing.assert_array_equal(before, kept.cumsum(axis) - kept)
        less_one = np.flip(kept - (x % 3 != 0), axis)
        np.testing.assert_array_equal(after, np.flip(less_one.cumsum(axis), axis))


def test_segments_start_afresh_and_keep_their_order(kernel):
    """The state is a word of three-bit letters, of which the latest 21 are kept."""
    kernel.build("""
        scan = "custom"
        dtype = "u8"
        shape = ["n"]
        segments = { offsets = "i32", count = "cuts" }
        state.n = { dtype = "u64", identity = "0", map = "3", combine = "a.n + b.n" }
        state.word = { dtype = "u64", identity = "0", map = "x", combine = "a.word<<b.n | b.word" }
        finish = "acc.word"
        """)
    offsets = np.cumsum([0, 0, 1, 5, 300, 0, 150_001, *kernel.random.integers(0, 40, 200)]).astype(
        "i4"
    )
    x = kernel.random.integers(0, 8, offsets[-1], "u1")
    words = np.zeros(len(x), "u8")
    for begin, end in pairwise(offsets):
        for age in range(min(22, end - begin)):
            words[begin + age : end] |= x[begin : end - age].astype("u8") << 3 * age
    np.testing.assert_array_equal(kernel("out", x=x, offsets=offsets)[0], words)


def test_running_statistics_and_their_edges(kernel):
    kernel.build("""
        dtype = "f32"
        shape = [2, 5]
        axes = [1]
        outputs.mean = { scan = "mean" }
        outputs.var = { scan = "var", exclusive = true }
        outputs.norm = { scan = "norm2" }
        outputs.first = { scan = "argmax", exclusive = true }
        outputs.share = { each = "x / total" }
        outputs.total = { op = "max", map = "norm", stored = false }""")
    x = np.array([[3, 4, 4, 12, np.nan], [1e38, 1e38, 1e38, 1e38, 1e38]], "f4")
    mean, var, norm, first, share = kernel("mean", "var", "norm", "first", "share", x=x)
    wide = x.astype("f8")
    np.testing.assert_allclose(mean, wide.cumsum(1) / np.arange(1, 6), rtol=1e-6)
    np.testing.assert_allclose(
        var, [[np.nan, 0, 0.25, 2 / 9, 13.1875], [np.nan, 0, 0, 0, 0]], rtol=1e-6
    )
    np.testing.assert_allclose(norm, np.sqrt((wide**2).cumsum(1)), rtol=1e-6)
    np.testing.assert_array_equal(first, [[-1, 0, 1, 1, 3], [-1, 0, 0, 0, 0]])
    np.testing.assert_allclose(share, [[np.nan] * 5, [5**-0.5] * 5], rtol=1e-6)
