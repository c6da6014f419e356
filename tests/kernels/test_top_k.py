"""topk and argtopk against NumPy's stable sort, with a row length for each variant."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from itertools import pairwise
from pathlib import Path

try:
    import numpy as np
except ImportError:
    print("skipped: no NumPy")
    sys.exit()

TARGETS = ("gfx942", "gfx1100")
BOTH = 'outputs.values = { op = "topk" }\noutputs.places = { op = "argtopk" }\n'


def ranked(scores, k, largest=True, kept=True):
    """The first k indices of each row, and -1 past those that are kept."""
    kept = np.broadcast_to(kept, scores.shape)
    levels = np.unique(scores, return_inverse=True)[1].reshape(scores.shape)
    order = np.lexsort((-levels if largest else levels, ~np.isnan(scores), ~kept))[..., :k]
    return np.where(np.take_along_axis(kept, order, -1), order, -1)


def sum_in_pairs(terms):
    while terms.shape[1] > 1:
        even = np.pad(terms, ((0, 0), (0, terms.shape[1] % 2)))
        terms = even[:, ::2] + even[:, 1::2]
    return terms


class Selection(unittest.TestCase):
    """Builds one kernel, and runs it on both wave sizes."""

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.random = np.random.default_rng(1)

    def foldsmith(self, *words, status=0):
        command = [os.environ["FOLDSMITH"], *words]
        result = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, check=False
        )
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result.stderr

    def build(self, keys):
        (self.folder / "s.toml").write_text(f"[kernel.k]\n{keys}")
        self.foldsmith("build", "s.toml", "-o", ".", "--targets", ",".join(TARGETS))

    def call(self, outputs=("values", "places"), **inputs):
        """Every target must give the same bits."""
        words = ["--stats=stats.json", *(f"--output={name}={name}.npy" for name in outputs)]
        for name, array in inputs.items():
            np.save(self.folder / name, array)
            words.append(f"--input={name}={name}.npy")
        results = []
        for target in TARGETS:
            self.foldsmith("run", "s.fatbin", "k", "--device", f"sim:{target}", *words)
            results.append([np.load(self.folder / f"{name}.npy") for name in outputs])
        for first, second in zip(*results, strict=True):
            self.assertEqual(first.tobytes(), second.tobytes())
        return results[0]

    def launches(self):
        return json.loads((self.folder / "stats.json").read_text())["launches"]


class TopK(Selection):
    def test_equal_values_give_the_first_indices(self):
        self.build(f'dtype = "f32"\nshape = [3, 256]\naxes = 1\nk = 8\n{BOTH}')
        x = np.zeros((3, 256), np.float32)
        x[1], x[2, ::2] = np.nan, -0.0
        values, places = self.call(x=x)
        np.testing.assert_array_equal(places, [range(8)] * 3)
        self.assertEqual(values.tobytes(), x[:, :8].tobytes())

    def test_any_length(self):
        self.build(f'dtype = "f32"\nshape = [4, "n"]\naxes = 1\nk = 7\n{BOTH}')
        for length in (7, 127, 510, 1001, 8191, 40003):
            x = self.random.normal(size=(4, length)).astype(np.float32)
            x[1], x[2] = np.sort(x[1]), np.round(x[2])
            x[3, [0, 2, 3, -1]] = -np.inf, np.nan, np.inf, -np.nan
            values, places = self.call(x=x)
            np.testing.assert_array_equal(places, ranked(x, 7), f"{length}")
            np.testing.assert_array_equal(values, np.take_along_axis(x, places, 1))
        np.save(self.folder / "x", x[:, :6])
        words = ("run", "s.fatbin", "k", "--device", "sim:gfx942", "--input=x=x.npy")
        words += ("--output=values=values.npy", "--output=places=places.npy")
        self.assertIn("at least 7 elements", self.foldsmith(*words, status=1))

    def test_every_size_of_list_in_every_size_of_team(self):
        """A fixed length of over half a wave's loads gets a wave, and a range fewer lanes."""
        cases = [(1, 256), (2, 3), (3, 16), (6, 300), (8, 256), (13, 130), (32, 40), (32, 512)]
        cases += [(4, range(65, 129)), (8, range(129, 257)), (20, range(257, 513))]
        for number, (k, lengths) in enumerate(cases):
            largest, dtype = number % 2 == 0, "f8" if k == 13 else "f4"
            is_named = isinstance(lengths, range)
            length = lengths[-2] if is_named else lengths
            extent = f"{length}]"
            if is_named:
                extent = f'"n"]\ndims.n = {{ min = {lengths[0]}, max = {lengths[-1]} }}'
            self.build(f"""
                shape = [9, {extent}
                axes = 1
                inputs = {{ x = "f{8 * int(dtype[1])}", w = "f32" }}
                by = "x"
                k = {k}
                largest = {str(largest).lower()}
                outputs.values = {{ op = "topk", map = "x" }}
                outputs.places = {{ op = "argtopk" }}
                outputs.shares = {{ op = "topk", map = "w", finish = "acc / sum(acc)" }}""")
            x, w = self.random.normal(size=(2, 9, length)).astype(dtype)
            w = w.astype("f4")
            tiny, most = np.finfo(dtype).smallest_subnormal, np.finfo(dtype).max
            x[1], x[2], x[3] = np.sort(x[1]), -np.abs(np.round(x[2])), np.abs(np.round(x[3]))
            x[4] = self.random.choice([0.0, -0.0, tiny, -tiny], length)
            x[5] = self.random.choice([np.inf, -np.inf, most, -most], length)
            x[6], x[7] = np.inf, -np.inf
            x[8, [0, -1]] = -np.nan, np.nan
            values, places, shares = self.call(("values", "places", "shares"), x=x, w=w)
            np.testing.assert_array_equal(places, ranked(x, k, largest), f"{k} of {length}")
            taken = np.take_along_axis(x, places, 1)
            np.testing.assert_array_equal(values, taken)
            np.testing.assert_array_equal(np.signbit(values[:8]), np.signbit(taken[:8]))
            weights = np.take_along_axis(w, places, 1)
            np.testing.assert_array_equal(shares, weights / sum_in_pairs(weights))

    def test_the_least_4096_of_wide_integers(self):
        shape = 'shape = [2, "n"]\naxes = 1\ndims.n.min = 4096'
        self.build(f'dtype = "i64"\n{shape}\nk = 4096\nlargest = false\n{BOTH}')
        for length in (4096, 70001):
            x = self.random.integers(-(2**63), 2**63, (2, length))
            x[1] >>= 60
            x[0, -2:] = -(2**63), 2**63 - 1
            values, places = self.call(x=x)
            np.testing.assert_array_equal(places, ranked(x, 4096, largest=False))
            np.testing.assert_array_equal(values, np.take_along_axis(x, places, 1))

    def test_where_may_leave_too_few(self):
        self.build(f"""
            shape = [4, "n"]
            axes = 1
            dims.n = {{ min = 128, multiple_of = 16 }}
            inputs = {{ x = "i8", keep = "bool" }}
            map = "x"
            where = "keep"
            k = 5
            {BOTH}
            outputs.total = {{ op = "topk", finish = "sum(acc)" }}""")
        for length in (128, 2000, 20000):
            x = self.random.integers(-128, 128, (4, length), np.int8)
            keep = self.random.random(x.shape) < [[0.5], [0], [0], [0]]
            keep[1:3, [3, 70, -1]], x[2] = True, -128
            values, places, total = self.call(("values", "places", "total"), x=x, keep=keep)
            np.testing.assert_array_equal(places, ranked(x, 5, kept=keep))
            taken = np.take_along_axis(x, places, 1)
            np.testing.assert_array_equal(values, np.where(places < 0, -128, taken))
            np.testing.assert_array_equal(total.T, [taken.sum(1, where=places >= 0)] * 5)

    def test_within_segments(self):
        self.build(f"""
            dtype = "f16"
            shape = [2, "n"]
            axes = 1
            segments = {{ offsets = "i64", count = "bags" }}
            k = 4
            {BOTH}""")
        short, long = [3, 3, 5, 9, 300, 300], [0, 8192, 16385, 16386, 40960, 65535, 99001]
        # The long one among tiny ones has small workgroups, and the last offsets are invalid.
        # Teams take tiny ones, up to the lengths that they can hold.
        tiny = np.cumsum([0, 63, 64, 65, 255, 256, 257, *[3, 0, 9] * 30])
        mixed = ([1, 9001, 9004], long, [*range(99), 70001], [-1, 50000, 7, 60000])
        for ends in (short, tiny, tiny[:14], [*range(3000), 70001], *mixed):
            x = self.random.normal(size=(2, ends[-1] + 2)).astype(np.float16)
            values, places = self.call(x=x, offsets=np.array(ends, np.int64))
            for i, (begin, end) in enumerate(pairwise(np.maximum(ends, 0))):
                padded = np.pad(x[:, begin:end], ((0, 0), (0, 4)), constant_values=-np.inf)
                right = ranked(padded, 4, kept=np.isfinite(padded))
                np.testing.assert_array_equal(places[:, i], right)
                np.testing.assert_array_equal(values[:, i], np.take_along_axis(padded, right, 1))

    def test_a_long_segment_beside_other_stages_fills_the_device(self):
        self.build("""
            dtype = "i32"
            shape = [1000003]
            segments = { offsets = "i64", count = 4 }
            outputs.least = { op = "min" }
            outputs.above = { each = "x - least", may_alias = "x", out_dtype = "i32" }
            outputs.values = { op = "topk", k = 300, map = "above", where = "x % 2 == 0" }""")
        x = self.random.integers(10**6, 10**9, 1000003, np.int32)
        ends = np.array([0, 0, 1000000, 1000000, 1000003])
        least, above, values = self.call(("least", "above", "values"), x=x, offsets=ends)
        for i, (begin, end) in enumerate(pairwise(ends)):
            bag = x[begin:end]
            self.assertEqual(least[i], bag.min(initial=2**31 - 1))
            np.testing.assert_array_equal(above[begin:end], bag - least[i])
            best = np.sort(bag[bag % 2 == 0] - least[i])[::-1]
            np.testing.assert_array_equal(values[i], np.append(best, [-(2**31)] * 300)[:300])
        stats = json.loads((self.folder / "stats.json").read_text())
        self.assertEqual(stats["launches"], 4)
        self.assertGreater(stats["workgroups"], 3 * 30)

    def test_by_over_two_axes_with_a_sum_in_pairs(self):
        self.build("""
            shape = [6, 3, 40]
            axes = [0, 2]
            inputs = { x = { dtype = "f32", layout = [1, 0, 2] }, key = "f16" }
            by = "key"
            k = 100
            outputs.values = { op = "topk", map = "x", finish = "acc / sum(acc)", layout = [0, 1] }
            outputs.places = { op = "argtopk" }""")
        x, key = self.random.normal(size=(2, 6, 3, 40)).astype(np.float32)
        values, places = self.call(x=x, key=key.astype(np.float16))
        x, key = (array.transpose(1, 0, 2).reshape(3, -1) for array in (x, key))
        np.testing.assert_array_equal(places, ranked(key.astype(np.float16), 100))
        taken = np.take_along_axis(x, places, 1)
        np.testing.assert_array_equal(values, taken / sum_in_pairs(taken))

    def test_other_outputs_read_ranks_and_totals(self):
        self.build("""
            shape = [5, 300]
            axes = 1
            inputs = { x = "f32", j = { dtype = "i32", along = [0] } }
            outputs.best = { op = "topk", k = 6, map = "x", finish = "2 * acc", stored = false }
            outputs.places = { op = "argtopk", k = 6, map = "x" }
            outputs.picked = { finish = "x[:, places[j]]" }
            outputs.above = { finish = "best[coord(0) - 1, 0]" }
            outputs.y = { each = "x + best[:, index % 7] + sum(best)" }""")
        x = self.random.integers(-999, 999, (5, 300)).astype(np.float32)
        j = np.int32([0, 5, 6, -1, 2])
        places, picked, above, y = self.call(("places", "picked", "above", "y"), x=x, j=j)
        np.testing.assert_array_equal(places, ranked(x, 6))
        best = np.pad(-np.sort(-x)[:, :6], ((0, 0), (0, 1)), constant_values=np.nan)
        np.testing.assert_array_equal(picked, best[range(5), j])
        np.testing.assert_array_equal(above, [np.nan, *2 * best[:-1, 0]])
        total = 2 * np.nansum(best, 1, keepdims=True)
        np.testing.assert_array_equal(y, x + 2 * best[:, np.arange(300) % 7] + total)

    def test_a_segment_reads_its_own_top_k(self):
        self.build("""
            dtype = "f32"
            shape = [900]
            segments = { offsets = "i32", count = 5 }
            outputs.five = { op = "topk", k = 5, stored = false }
            outputs.two = { op = "topk", k = 2, largest = false, stored = false }
            outputs.totals = { finish = "sum(five) + 4096 * sum(two)" }
            outputs.y = { each = "x - five[1]" }""")
        x = self.random.integers(-99, 99, 900).astype(np.float32)
        ends = np.int32([0, 0, 1, 4, 40, 900])
        totals, y = self.call(("totals", "y"), x=x, offsets=ends)
        for i, (begin, end) in enumerate(pairwise(ends)):
            rising = np.sort(x[begin:end])
            self.assertEqual(totals[i], rising[-5:].sum() + 4096 * rising[:2].sum())
            second = rising[-2] if end - begin > 1 else -np.inf
            np.testing.assert_array_equal(y[begin:end], x[begin:end] - second)


if __name__ == "__main__":
    unittest.main()
