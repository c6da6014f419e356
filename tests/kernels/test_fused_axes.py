"""Sums across the rows and partners within a window, which load inputs once, against NumPy."""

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
