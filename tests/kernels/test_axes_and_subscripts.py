"""An output's own axes, subscripts and `at`, through the commands, against NumPy."""

import json
import tempfile
import unittest
from pathlib import Path

from test_recipes import foldsmith, np

TARGETS = ("gfx942", "gfx1100")
SPEC = """
[kernel.within]
dtype = "f32"
shape = [5, 6, 32]
axes = [1, 2]
inputs = { x = {}, w = { along = [1, 2] } }
outputs.rstd = { op = "mean", map = "x * x", finish = "rsqrt(acc)", stored = false }
outputs.y = { each = "x * rstd * w + index / count", stored = false }
outputs.scale = { op = "absmax", axes = [2], map = "y" }
outputs.where = { op = "argmax", axes = [2], map = "y", where = "index % 2 == 1" }
outputs.q = { each = "y / scale" }

[kernel.window]
dtype = "f32"
shape = [5, 40, 32]
axes = [1, 2]
outputs.rms = { op = "rms", stored = false }
outputs.mean = { op = "mean", axes = [2], map = "x / rms + index", where = "x > -1" }
outputs.spread = { op = "absmax", axes = [2], map = "x / rms - mean", finish = "acc / count" }
outputs.y = { each = "x[:, :, 31 - coord(2)] * spread", may_alias = "x" }

[kernel.favourites]
dtype = "f32"
shape = [37, 1000]
axes = [1]
outputs.top = { op = "max", map = "x", stored = false }
outputs.total = { op = "sum", map = "exp(x - top)", stored = false }
outputs.p = { each = "exp(x - top) / total", stored = false }
outputs.best = { op = "max", axes = [0], map = "p", stored = false }
outputs.wins = { op = "sum", map = "p == best" }

[kernel.between]
dtype = "f32"
shape = [2, 3, 4]
axes = [1, 2]
inputs = { x = {}, w = { along = [2] } }
outputs.a = { op = "max", axes = [2], map = "x", stored = false }
outputs.r = { op = "sum", map = "x - a", stored = false }
outputs.s = { op = "sum", axes = [2], map = "x * r", finish = "acc + a" }
outputs.w = { finish = "w * 2", along = [2] }

[kernel.no_blocks]
dtype = "f32"
shape = [2, 0, 4]
axes = [1, 2]
outputs.r = { op = "sum" }
outputs.s = { op = "max", axes = [2], map = "x * r" }

[kernel.across]
dtype = "f32"
shape = [70, 33]
axes = [1]
outputs.total = { op = "sum" }
outputs.columns = { op = "sum", map = "x / total", axes = [0], finish = "acc / count" }
outputs.mean = { op = "mean", map = "total", where = "coord(0) != 3", along = [0], axes = [0] }
outputs.best = { op = "argtopk", k = 3, by = "total", along = [0], axes = [0] }
outputs.centred = { each = "total - mean", along = [0] }
outputs.y = { each = "x - columns", may_alias = "x" }

[kernel.rope]
dtype = "f32"
shape = [7, 3, 2, 16]
axes = []
inputs.x = {}
inputs.pos = { dtype = "i64", along = [0] }
inputs.slot = { dtype = "i32", along = [0] }
inputs.cosine = { shape = ["positions", 16] }
inputs.sine = { shape = ["positions", 16] }
outputs.other = { each = "x[:, :, 1 - coord(2)] * (2 * coord(2) - 1)", stored = false }
outputs.cache.each = "x * cosine[pos] + other * sine[pos]"
outputs.cache.shape = [9, 3, 2, 16]
outputs.cache.at = ["slot"]

[kernel.combine]
op = "sum"
dtype = "f32"
shape = [5, 4, 40]
axes = [1]
inputs.row = { dtype = "i32", along = [0, 1] }
inputs.x = { shape = ["rows", 40] }
map = "x[row]"
where = "row != -1"

[kernel.sparse]
op = "sum"
dtype = "f32"
shape = [300]
segments = { offsets = "i32", count = 4 }
inputs = { value = {}, column = "i32", x = { shape = ["columns"] } }
map = "value * x[column]"

[kernel.outside]
shape = [6]
axes = []
inputs.i = "i64"
inputs.f = { dtype = "f16", shape = [3] }
inputs.n = { dtype = "u8", shape = [3] }
inputs.b = { dtype = "bool", shape = [3] }
outputs.real = { each = "f[i]" }
outputs.whole = { each = "n[i]" }
outputs.truth = { each = "b[i]" }
outputs.nested = { each = "f[n[i]]" }
outputs.guarded = { each = "i >= 0 && i < 3 ? f[i] : 7" }

[kernel.picked]
dtype = "f32"
shape = [4, 50]
axes = [1]
inputs = { x = {}, y = {}, to = { dtype = "i32", along = [0] } }
outputs.best = { op = "argmax", map = "x", stored = false }
outputs.partner = { finish = "y[:, best]" }
outputs.top = { op = "max", map = "x", shape = [6], at = ["to"] }
"""


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("f4")


class AgainstNumPy(unittest.TestCase):
    spec: str

    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        (cls.folder / "s.toml").write_text(cls.spec)
        foldsmith("build", cls.folder / "s.toml", "-o", cls.folder, "--targets", ",".join(TARGETS))

    def check(self, kernel, inputs, **answers):
        words = ["run", self.folder / "s.fatbin", kernel, "--stats", self.folder / "stats.json"]
        for name, array in inputs.items():
            np.save(self.folder / name, array)
            words.append(f"--input={name}={self.folder / name}.npy")
        words += [f"--output={name}={self.folder}/out_{name}.npy" for name in answers]
        for target in TARGETS:
            foldsmith(*words, "--device", f"sim:{target}")
            for name, answer in answers.items():
                with self.subTest(target=target, output=name):
                    got = np.load(self.folder / f"out_{name}.npy")
                    self.assertEqual(got.shape, np.shape(answer))
                    np.testing.assert_allclose(got, answer, rtol=1e-5, atol=1e-5)

    def verify(self):
        report = foldsmith("verify", self.folder / "s.fatbin", "--device", "sim:gfx942")
        self.assertNotIn("FAIL", report)


class AxesAndSubscripts(AgainstNumPy):
    spec = SPEC

    def test_axes_within_the_row(self):
        x, w = normal(5, 6, 32), normal(6, 32)
        y = x / np.sqrt((x * x).mean((1, 2), keepdims=True)) * w
        y += np.arange(192).reshape(6, 32) / 192
        scale = abs(y).max(2)
        where = 2 * y[..., 1::2].argmax(2) + 1
        self.check("within", {"x": x, "w": w}, scale=scale, where=where, q=y / scale[..., None])

    def test_a_short_last_axis_takes_no_launch_of_its_own(self):
        x = normal(5, 40, 32)
        normed = x / np.sqrt((x * x).mean((1, 2), keepdims=True))
        mean = np.mean(normed + np.arange(32), 2, where=x > -1)
        spread = abs(normed - mean[..., None]).max(2) / 32
        self.check("window", {"x": x}, mean=mean, spread=spread, y=x[..., ::-1] * spread[..., None])
        self.assertEqual(json.loads((self.folder / "stats.json").read_text())["launches"], 1)

    def test_a_finish_reads_an_earlier_phase(self):
        x, w = normal(2, 3, 4), normal(4)
        r = (x - x.max(2, keepdims=True)).sum((1, 2), keepdims=True)
        self.check("between", {"x": x, "w": w}, s=(x * r).sum(2) + x.max(2), w=w * 2)

    def test_a_value_has_the_same_bits_in_every_phase(self):
        x = normal(37, 1000)
        p = np.exp(x, dtype="f8") / np.exp(x, dtype="f8").sum(1, keepdims=True)
        self.check("favourites", {"x": x}, wins=(p == p.max(0)).sum(1))

    def test_a_row_may_have_no_blocks(self):
        self.check("no_blocks", {"x": normal(2, 0, 4)}, r=[0, 0], s=np.zeros((2, 0)))

    def test_axes_across_the_rows(self):
        x = abs(normal(70, 33))
        total = x.sum(1, dtype="f8")
        columns = (x / total[:, None]).mean(0)
        mean = np.delete(total, 3).mean()
        best = np.argsort(-total)[:3]
        answers = {"columns": columns, "mean": mean, "best": best, "centred": total - mean}
        self.check("across", {"x": x}, total=total, y=x - columns, **answers)

    def test_rope_into_a_cache(self):
        x, angles = normal(7, 3, 2, 16), normal(11, 16)
        pos, slot = np.array([3, 0, 10, 4, 4, 1, 2]), np.array([8, -1, 0, 9, 2, 5, -(2**31)], "i4")
        turned = (x[:, :, 0] + 1j * x[:, :, 1]) * np.exp(1j * angles[pos, None])
        cache = np.zeros((9, 3, 2, 16))
        lands = (slot >= 0) & (slot < 9)
        cache[slot[lands]] = np.stack([turned.real, turned.imag], 2)[lands]
        tables = {"cosine": np.cos(angles), "sine": np.sin(angles)}
        self.check("rope", {"x": x, "pos": pos, "slot": slot, **tables}, cache=cache)

    def test_a_mask_hides_a_bad_row_and_nothing_else_does(self):
        x = normal(6, 40)
        row = np.array([[0, 5, 5, 2], [1, -1, -1, 3], [-1] * 4, [0, 6, 1, 1], [4, 3, 2, -2]], "i4")
        out = np.stack([x[[0, 5, 5, 2]].sum(0), x[1] + x[3], 0 * x[0], *np.full((2, 40), np.nan)])
        self.check("combine", {"x": x, "row": row}, out=out)

    def test_a_sparse_matrix_times_a_vector(self):
        value, x = normal(300), normal(17)
        column, offsets = np.arange(300, dtype="i4") * 7 % 17, np.array([0, 1, 1, 90, 300], "i4")
        out = [part.sum() for part in np.split(value * x[column], offsets[1:-1])]
        self.check(
            "sparse", {"value": value, "column": column, "x": x, "offsets": offsets}, out=out
        )

    def test_what_lies_outside_an_array(self):
        nan = np.nan
        self.check(
            "outside",
            {
                "i": np.array([2, -1, 3, 2**32, 0, -(2**63)]),
                "f": np.array([10, 11, 12], "f2"),
                "n": np.array([9, 0, 1], "u1"),
                "b": np.ones(3, bool),
            },
            real=[12, nan, nan, nan, 10, nan],
            whole=[1, 255, 255, 255, 9, 255],
            truth=[1, 0, 0, 0, 1, 0],
            nested=[11, nan, nan, nan, nan, nan],
            guarded=[12, 7, 7, 7, 10, 7],
        )

    def test_subscripts_of_a_row(self):
        x, y = normal(4, 50), normal(200).reshape(4, 50)
        top = [0, x[3].max(), 0, 0, x[2].max(), x[0].max()]
        inputs = {"x": x, "y": y, "to": np.array([5, 6, 4, 1], "i4")}
        self.check("picked", inputs, partner=y[np.arange(4), x.argmax(1)], top=top)

    def test_verify_passes_them_all(self):
        self.verify()
