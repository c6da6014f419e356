"""Sums across rows, narrow folds and partners in a window, which save a launch, against NumPy."""

import json

import test_axes_and_subscripts as axes
from test_axes_and_subscripts import normal
from test_recipes import np

SPEC = """
[kernel.gradients]
dtype = "f32"
shape = ["rows", "width"]
axes = [1]
dims = { rows = { min = 2 }, width = { min = 32, max = 4096, multiple_of = 4 } }
inputs = { dy = {}, x = {}, w = { along = [1] } }
outputs.top = { op = "absmax", map = "x" }
outputs.dx = { each = "dy * w / top", may_alias = "dy" }
outputs.dw = { op = "sum", axes = [0], map = "dy * x / top", finish = "acc + w" }
outputs.signs = { op = "sum", axes = [0], map = "index_of_row", where = "dy > 0" }
outputs.index_of_row = { each = "coord(0)", stored = false }

[kernel.bias]
dtype = "f32"
shape = [7, 90, 3, 6]
axes = []
inputs = { dy = { strides = [2700, 30, 10, 1] }, w = { along = [2, 3] } }
outputs.dx = { each = "dy * w" }
outputs.db = { op = "sum", axes = [0, 1], map = "dy" }

[kernel.pooled]
dtype = "f32"
shape = ["rows", "parts", "width"]
axes = [1]
dims = { rows = { max = 1000 }, parts = { min = 1, max = 200 }, width = { max = 1000 } }
inputs = { x = {}, score = { along = [0, 1] }, prior = { along = [1] } }
outputs.lse = { op = "logsumexp", along = [0, 1], map = "score + prior" }
outputs.share = { each = "exp(score + prior - lse)", along = [0, 1], stored = false }
outputs.best = { op = "argmax", along = [1], map = "prior" }
outputs.y = { op = "sum", map = "x * share" }
outputs.spread = { op = "std", map = "x - y * share" }

[kernel.halves]
dtype = "f32"
shape = [9, 3, 2, 32]
axes = []
each = "x + 2 * x[:, :, 1 - coord(2), coord(3) ^ 5]"

[kernel.pairs]
dtype = "f32"
shape = [9, 3, 16, 2]
axes = []
inputs.x = {}
inputs.cosine = { along = [0, 2] }
inputs.sine = { shape = [5, 16] }
inputs.i = { dtype = "i32", along = [0] }
outputs.other = { each = "x[:, :, :, 1 - coord(3)] * (2 * coord(3) - 1)", stored = false }
outputs.y = { each = "x * cosine + other * sine[i % 5, coord(2)]", may_alias = "x" }
outputs.cache = { each = "y", shape = [11, 3, 16, 2], at = ["i"] }
"""


class FusedAxes(axes.AgainstNumPy):
    spec = SPEC

    def launches(self):
        return json.loads((self.folder / "stats.json").read_text())["launches"]

    def test_the_rows_launch_also_sums_the_columns(self):
        for rows, width in ((3, 36), (700, 64), (333, 1540)):
            x, dy, w = normal(rows, width), normal(rows * width).reshape(rows, width), normal(width)
            dy /= np.sqrt(rows, dtype="f4")
            top = abs(x).max(1, keepdims=True)
            dw = (dy * x / top).sum(0, dtype="f8") + w
            signs = np.arange(rows) @ (dy > 0)
            inputs = {"dy": dy, "x": x, "w": w}
            self.check("gradients", inputs, top=top[:, 0], dx=dy * w / top, dw=dw, signs=signs)
            self.assertEqual(self.launches(), 2)

    def test_so_it_does_without_an_op_of_its_own(self):
        dy, w = normal(7, 90, 3, 6) / 8, normal(3, 6)
        self.check("bias", {"dy": dy, "w": w}, dx=dy * w, db=dy.sum((0, 1), dtype="f8"))

    def test_folds_without_the_last_axis_run_in_their_readers_launch(self):
        shapes = {(1, 1, 4): True, (37, 7, 132): True, (3, 128, 40): True}
        shapes |= {(3, 129, 40): False, (5, 7, 33): False, (5, 7, 0): False}
        for (rows, parts, width), is_one_launch in shapes.items():
            x, score, prior = normal(rows, parts, width), normal(rows, parts), normal(parts)
            lse = np.logaddexp.reduce(score + prior, 1, dtype="f8")
            share = np.exp(score + prior - lse[:, None])[..., None]
            y = (x * share).sum(1)
            spread = (x - y[:, None] * share).std(1)
            inputs = {"x": x, "score": score, "prior": prior}
            self.check("pooled", inputs, lse=lse, best=prior.argmax(), y=y, spread=spread)
            self.assertEqual(self.launches() == 1, is_one_launch)

    def test_a_partner_in_another_lane(self):
        x = normal(9, 3, 2, 32)
        self.check("halves", {"x": x}, out=x + 2 * x[:, :, ::-1][..., np.arange(32) ^ 5])

    def test_pairs_into_a_cache(self):
        x, cosine, sine = normal(9, 3, 16, 2), normal(9, 16), normal(5, 16)
        i = np.int32([4, 0, 10, 7, 1, 2, 3, 9, 5])
        turned = (x[..., 0] + 1j * x[..., 1]) * (cosine + 1j * sine[i % 5])[:, None]
        y, cache = np.stack([turned.real, turned.imag], -1), np.zeros((11, 3, 16, 2))
        cache[i] = y
        self.check("pairs", {"x": x, "cosine": cosine, "sine": sine, "i": i}, y=y, cache=cache)
        self.assertEqual(self.launches(), 1)

    def test_verify_passes_them_all(self):
        self.verify()
