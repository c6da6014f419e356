"""Segments beside an output's own axes, `segment` and `at`, against NumPy."""

import itertools

import test_axes_and_subscripts as axes
from test_axes_and_subscripts import normal
from test_recipes import np

SPEC = """
[kernel.attend]
dtype = "f32"
shape = [40, 12]
axes = [0]
segments = { offsets = "i32", count = 4 }
inputs = { x = {}, w = { along = [1] }, heat = { shape = [4] } }
outputs.score = { op = "sum", axes = [1], map = "x * w" }
outputs.lse = { op = "logsumexp", along = [0], map = "score * heat[segment]", stored = false }
outputs.pooled = { op = "sum", map = "x * exp(score * heat[segment] - lse)" }
outputs.size = { op = "norm2", along = [1], axes = [1], map = "pooled", finish = "acc + segment" }
outputs.largest = { op = "argmax", along = [], axes = "segments", map = "size" }
outputs.step = { each = "index + count", along = [0], stored = false }
outputs.near = { op = "max", axes = [1], map = "x * pooled + step" }

[kernel.whole]
dtype = "f32"
shape = [3, 40, 4]
axes = [1]
segments = { offsets = "i64", count = 4 }
scalars = { eps = { dtype = "f32", default = 0.5 } }
outputs.mean = { op = "mean", axes = [1, 2], map = "x + index", where = "x > -0.5" }
outputs.spread = { op = "std", axes = [1, 2], correction = 1, eps = "eps" }
outputs.best = { op = "argmin", axes = [0, 1] }
outputs.kept = { op = "absmax", axes = [0, 1, 2], where = "x > 0", finish = "acc + count" }
outputs.total = { op = "sum", axes = [1, "segments"], map = "x / spread" }
outputs.rms = { op = "rms", axes = [0, 1, 2, "segments"], finish = "acc * count" }

[kernel.moved]
dtype = "f32"
shape = [40, 4]
axes = [0]
segments = { offsets = "i32", count = 4 }
inputs = { x = {}, to = { dtype = "i32", shape = [4] } }
outputs.total = { op = "sum", map = "x", shape = [6, 4], at = ["to[segment]"] }
outputs.y = { each = "x[coord(0) - 2 * index + count - 1]", may_alias = "x" }
"""
OFFSETS = np.array([2, 9, 9, 12, 37])
SPANS = [slice(*ends) for ends in itertools.pairwise(OFFSETS)]


class SegmentAxes(axes.AgainstNumPy):
    spec = SPEC

    def test_attention_over_the_nodes_of_each_graph(self):
        x, w, heat = normal(40, 12), normal(12) / 4, np.float32([1, 2, 0.5, -1])
        score, near, pooled = np.zeros(40), np.zeros(40), np.zeros((4, 12))
        for number, span in enumerate(SPANS):
            score[span] = x[span] @ w
            weights = np.exp(score[span] * heat[number])
            pooled[number] = weights / weights.sum() @ x[span]
            count = len(weights)
            near[span] = (x[span] * pooled[number]).max(1) + np.arange(count) + count
        size = np.linalg.norm(pooled, axis=1) + np.arange(4)
        inputs = {"x": x, "w": w, "heat": heat, "offsets": OFFSETS.astype("i4")}
        answers = {"score": score, "pooled": pooled, "size": size, "near": near}
        self.check("attend", inputs, largest=size.argmax(), **answers)

    def test_ops_over_the_cut_axis_and_others(self):
        x = normal(3, 40, 4)
        mean, spread = np.full((2, 3, 4), np.nan)
        best, kept, total = np.full((4, 4), -1), np.zeros(4), np.zeros((3, 4))
        for number, span in enumerate(SPANS):
            part = x[:, span].astype("f8")
            if part.size == 0:
                continue
            index = np.arange(part[0].size).reshape(-1, 4)
            mean[:, number] = np.mean(part + index, (1, 2), where=part > -0.5)
            spread[:, number] = np.sqrt(part.var((1, 2), ddof=1) + 0.5)
            best[number] = part.reshape(-1, 4).argmin(0)
            kept[number] = part.max() + (part > 0).sum()
            total += part.sum(1) / spread[:, number, None]
        inside = x[:, 2:37].astype("f8")
        answers = {"mean": mean, "spread": spread, "best": best, "kept": kept, "total": total}
        rms = np.sqrt((inside**2).mean()) * inside.size
        self.check("whole", {"x": x, "offsets": OFFSETS}, rms=rms, **answers)

    def test_results_at_subscripts_and_each_segment_reversed(self):
        x, to = normal(40, 4), np.int32([5, 0, -1, 2])
        total, y = np.zeros((6, 4)), np.zeros((40, 4))
        total[5], total[2] = x[SPANS[0]].sum(0), x[SPANS[3]].sum(0)
        for span in SPANS:
            y[span] = x[span][::-1]
        self.check("moved", {"x": x, "to": to, "offsets": OFFSETS.astype("i4")}, total=total, y=y)

    def test_verify_passes_them_all(self):
        self.verify()
