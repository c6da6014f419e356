"""f8e8m0, the types of 4 bits and defaults, against NumPy and ml_dtypes on the bytes themselves."""

from typing import Any

import ml_dtypes  # type: ignore[import-not-found, unused-ignore]
import numpy as np
from device_arrays import use_simulator
from harness import CACHE, TOOL, Sandbox
from numpy.testing import assert_array_equal
from numpy.typing import NDArray

use_simulator()

import foldsmith  # noqa: E402

Array = NDArray[Any]
FP4 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6], "f4")
VALUES = {"f4e2m1": FP4, "i4": (np.arange(16) ^ 8) - 8, "u4": np.arange(16)}
EVEN = 'shape = ["rows", "n"]\ndims.n.multiple_of = 2\n'


def halves(pairs: Array) -> Array:
    return np.stack([pairs & 15, pairs >> 4], -1).reshape(*pairs.shape[:-1], -1)


def fp4_codes(x: Array) -> Array:
    return np.asarray(np.clip(np.nan_to_num(x), -6, 6).astype(ml_dtypes.float4_e2m1fn).view("u1"))


def e8m0_codes(x: Array) -> Array:
    powers = 2.0 ** np.arange(-127, 128)
    return np.where(np.isnan(x), 255, np.minimum(np.searchsorted(powers, x.astype("f8")), 254))


class SmallTypes(Sandbox):
    def setUp(self) -> None:
        super().setUp()
        self.enterContext(np.errstate(all="ignore"))
        self.random = np.random.default_rng(0)

    def build(self, keys: str, target: str = "gfx942") -> Any:
        spec = self.write("s.toml", f"[kernel.k]\n{keys}")
        self.call(TOOL, "build", spec, "--cache-dir", CACHE, "--targets", target)
        return foldsmith.load(self.folder / "s.fatbin").k

    def verify(self, keys: str, target: str) -> None:
        self.build(keys, target)
        self.call(TOOL, "verify", "s.fatbin", f"--device=sim:{target}")

    def test_conversions_at_and_beside_every_tie(self) -> None:
        lows = np.array([[0], [1], [0xFFFF]], "u4")
        x = (np.arange(1 << 16, dtype="u4") << 16 | lows).view("f4")
        types = ["f8e8m0", *VALUES]
        outputs = "".join(f"outputs.to_{t} = {{ each = 'x', out_dtype = '{t}' }}\n" for t in types)
        kernel = self.build(f"dtype = 'f32'\n{EVEN}{outputs}")
        # The second is no whole number of vectors.
        for values in (x, x[:1, :-2]):
            power, fp4, signed, unsigned = kernel(values)
            assert_array_equal(power.view("u1"), e8m0_codes(values))
            assert_array_equal(halves(fp4), fp4_codes(values))
            whole = np.trunc(np.nan_to_num(values))
            assert_array_equal(VALUES["i4"][halves(signed)], np.clip(whole, -8, 7))
            assert_array_equal(halves(unsigned), np.clip(whole, 0, 15))

    def test_every_code_is_read_in_rows_columns_and_slices(self) -> None:
        for (dtype, values), axis in zip(VALUES.items(), (1, 0, 1), strict=True):
            kernel = self.build(f"""{EVEN}axes = [{axis}]
                dims.pitch.multiple_of = 2
                inputs.x = {{ dtype = "{dtype}", strides = ["pitch", 1] }}
                outputs.total = {{ op = "sum" }}
                outputs.first = {{ op = "argmax" }}""")
            for rows, width in ((3, 1), (70, 19), (5, 2051)):
                pairs = self.random.integers(256, size=(rows, width + 3), dtype="u1")
                x = values[halves(pairs[:, :width])]
                total, first = kernel(pairs[:, :width])
                assert_array_equal(total, x.sum(axis))
                assert_array_equal(first, x.argmax(axis))

    def test_each_power_of_two_is_read(self) -> None:
        kernel = self.build("dtype = 'f8e8m0'\nshape = [256]\neach = 'x'")
        x = np.arange(256, dtype="u1").view(ml_dtypes.float8_e8m0fnu)
        assert_array_equal(kernel(x), [*2.0 ** np.arange(-127, 128), np.nan])

    def test_no_tiling_splits_a_byte(self) -> None:
        """The simulator reports two lanes that store one byte."""
        stages = """dtype = "bf16"
            outputs.top = { op = "absmax" }
            outputs.q = { each = "x * 6 / top", out_dtype = "f4e2m1", %s }"""
        for turn, (shape, placement) in enumerate(
            [
                (f"{EVEN}axes = [1]", "layout = [1, 0]"),
                (f"{EVEN}axes = [0]\ndims.pitch.multiple_of = 2", "strides = ['pitch', 1]"),
                ("shape = [14, 'n']\naxes = [1]", "layout = [0, 1]"),
                ("shape = [3, 'n', 22]\naxes = [0, 2]", "strides = [-22, 66, 1]"),
            ]
        ):
            with self.subTest(shape):
                self.verify(f"{shape}\n{stages % placement}", ("gfx942", "gfx1100")[turn % 2])

    def test_a_default_stands_in_for_what_is_left_out(self) -> None:
        keys = """shape = ["rows", 22]
            axes = [1]
            inputs.x = "f32"
            inputs.w = { dtype = "bf16", along = [1], default = 1.5 }
            inputs.q = { dtype = "i4", default = -3 }
            inputs.far = { dtype = "i64", default = -4294967297 }
            inputs.bias = { dtype = "f32", along = [0], default = -2 }
            scalars.by = { dtype = "f32", default = 0.25 }
            outputs.y = { op = "sum", map = "x * w + q + (far & 3)", finish = "acc * by + bias" }"""
        kernel = self.build(keys)
        x = self.random.integers(-9, 9, (5, 22)).astype("f4")
        usual = (x * 1.5).sum(1) / 4 - 2
        assert_array_equal(kernel(x), usual)
        assert_array_equal(kernel(x, w=x[0].astype(ml_dtypes.bfloat16), by=1), x @ x[0] - 2)
        assert_array_equal(kernel(x, bias=x[:, 0]), usual + 2 + x[:, 0])
        with self.assertRaisesRegex(TypeError, "x must be given"):
            kernel(None)
        np.save(self.folder / "x", x)
        self.call(TOOL, "run", "s.fatbin", "k", "--input=x=x.npy", "--output=y=y.npy")
        assert_array_equal(np.load(self.folder / "y.npy"), usual)
        self.verify(keys, "gfx1100")

    def test_run_takes_values_unpacked_and_refuses_what_does_not_fit(self) -> None:
        self.build("dtype = 'i4'\nshape = [4]\neach = 'x + 9'\nout_dtype = 'u4'")
        command = (TOOL, "run", "s.fatbin", "k", "--input=x=x.npy", "--output=out=y.npy")
        np.save(self.folder / "x", np.int8([-8, -1, 6, 7]))
        self.call(*command)
        assert_array_equal(np.load(self.folder / "y.npy"), np.uint8([1, 8, 15, 0]), strict=True)
        np.save(self.folder / "x", np.int8([0, 8, 0, 0]))
        self.assertIn("holds 8, which i4 cannot", self.call(*command, status=1))

    def test_the_most_inputs_and_outputs(self) -> None:
        names = [f"x{i}" for i in range(16)]
        outputs = "".join(f"outputs.y{i}.each = 'x{i % 16} + {i}'\n" for i in range(32))
        kernel = self.build(f"dtype = 'i32'\nshape = [3, 37]\ninputs = {names}\n{outputs}")
        x = self.random.integers(999, size=(16, 3, 37), dtype="i4")
        assert_array_equal(kernel(*x), [x[i % 16] + i for i in range(32)])
