"""in_top against NumPy's stable sort and cumulative sum, with a row length for each variant."""

import unittest
from itertools import pairwise

import numpy as np
from test_top_k import Selection, ranked

WEIGHED = """
    shape = [{}]
    axes = 1
    inputs = {{ x = "f32", w = "f32", p = {{ dtype = "f32", along = [0] }} }}
    outputs.kept = {{ op = "in_top", by = "x", map = "w", reach = "p"{} }}
"""


def in_top(scores, reach, weights=1, largest=True, kept=True):
    """For one row."""
    order = ranked(scores, len(scores), largest, kept)
    order = order[order >= 0]
    ordered = np.broadcast_to(weights, scores.shape)[order].astype(float)
    reached = np.cumsum(np.where(ordered > 0, ordered, 0)) >= reach
    members = np.zeros(len(scores), bool)
    members[order[: reached.argmax() + 1] if reached.any() else order] = True
    return members


class InTop(Selection):
    def test_the_boundary_of_top_p(self):
        self.build(WEIGHED.format("4, 4", ""))
        x = np.tile(np.float32([0.125, 0.5, 0.125, 0.25]), (4, 1))
        (kept,) = self.call(["kept"], x=x, w=x, p=np.float32([0.6, 0.75, 0.8, 1e-9]))
        self.assertEqual(
            [list(np.flatnonzero(row)) for row in kept], [[1, 3], [1, 3], [0, 1, 3], [1]]
        )

    def test_weights_in_rows_of_any_length(self):
        self.build(WEIGHED.format('10, "n"', ', where = "x != 7"') + "dims.n.multiple_of = 5")
        for length in (5, 125, 1000, 9000, 70005):
            x = self.random.normal(size=(10, length)).astype(np.float32)
            w = self.random.integers(-2, 64, x.shape).astype(np.float32) / 64
            p = (w.clip(0).sum(1) * self.random.random(10)).astype(np.float32)
            x[1], x[2, ::2], x[2, 1::2], x[3] = np.round(x[1]), 0, -0.0, 7
            x[4, [0, 2, 3, -1]], w[4, 1], p[4] = (-np.inf, np.nan, np.inf, 7), np.nan, 1.5
            p[5:9], w[5], w[7, 3] = (0, np.nan, np.inf, 1e9), 0, np.inf
            # Each alone reaches, and together they would overflow a bin.
            x[9], w[9] = 1, 3e38
            (kept,) = self.call(["kept"], x=x, w=w, p=p)
            for i in range(10):
                right = in_top(x[i], p[i], w[i], kept=x[i] != 7)
                np.testing.assert_array_equal(kept[i], right, f"row {i} of {length}")

    def test_counts_down_columns_and_over_two_axes(self):
        self.build("""
            shape = [40, 6, 9]
            axes = 1
            inputs = { x = "i64", k = { dtype = "i32", along = [1] } }
            outputs.low = { op = "in_top", axes = [0, 2], by = "x", largest = false, reach = "k" }
            outputs.total = { op = "sum", map = "x", where = "low" }""")
        x = self.random.integers(-(2**63), 2**63, (40, 6, 9)) >> np.int64([[0], [61]] * 3)
        k = np.int32([-3, 100, 359, 1, 360, 17])
        low, total = self.call(("low", "total"), x=x, k=k)
        for i in range(6):
            right = in_top(x[:, i].ravel(), k[i], largest=False)
            np.testing.assert_array_equal(low[:, i].ravel(), right)
        np.testing.assert_array_equal(total, x.sum(1, where=low))

    def test_half_of_what_a_mask_keeps_of_each_segment(self):
        self.build("""
            dtype = "f16"
            shape = ["n"]
            segments = { offsets = "i32", count = "bags" }
            outputs.half = { op = "in_top", where = "x != 0", reach = "count / 2" }
            outputs.least = { op = "min", where = "half" }""")
        for ends in ([0, 0, 1, 4, 40, 900], [*range(0, 900, 9), 5000, 70001]):
            x = np.round(self.random.normal(size=ends[-1]), 1).astype(np.float16)
            half, least = self.call(("half", "least"), x=x, offsets=np.int32(ends))
            for i, (begin, end) in enumerate(pairwise(ends)):
                bag = x[begin:end]
                right = in_top(bag, np.count_nonzero(bag) / 2, kept=bag != 0)
                np.testing.assert_array_equal(half[begin:end], right)
                self.assertEqual(least[i], bag[right].min(initial=np.inf))

    def test_experts_from_the_best_groups_take_one_launch(self):
        self.build("""
            dtype = "f32"
            shape = ["tokens", 8, 32]
            axes = [1, 2]
            outputs.two = { op = "topk", k = 2, axes = [2], stored = false }
            outputs.experts = { op = "argtopk", k = 8, where = "chosen", out_dtype = "i32" }
            [kernel.k.outputs.chosen]
            op = "in_top"
            along = [0, 1]
            axes = [1]
            by = "sum(two)"
            reach = "4"
            stored = false""")
        x = np.round(self.random.normal(size=(9, 8, 32)) * 3).astype(np.float32)
        x[0], x[1, 5, 7], x[2, :7] = 1, np.nan, -np.inf
        (experts,) = self.call(["experts"], x=x)
        chosen = np.array([in_top(row, 4) for row in np.sort(x)[..., -2:].sum(2)])
        np.testing.assert_array_equal(
            experts, ranked(x.reshape(9, 256), 8, kept=chosen.repeat(32, 1))
        )
        self.assertEqual(self.launches(), 1)


if __name__ == "__main__":
    unittest.main()
