"""Inputs that once gave a wrong value with no warning, on wave64 and wave32."""

import json
import math
from fractions import Fraction

import numpy as np
import pytest
from harness import TOOL, Sandbox

TARGETS = ("gfx942", "gfx1100")
NOW = 1_700_000_000_000_000_000
I64 = np.iinfo("i8")


class Kernels(Sandbox):
    def build(self, **kernels):
        """Each kernel is the inside of an inline table. Returns what the build printed."""
        text = "".join(f"kernel.{name} = {{ {keys} }}\n" for name, keys in kernels.items())
        spec = self.write("s.toml", text)
        return self.call(TOOL, "build", spec, "--targets", ",".join(TARGETS))

    def launch(self, kernel, target, *options, status=0, **inputs):
        for name, array in inputs.items():
            np.save(self.folder / name, array)
            options += (f"--input={name}={name}.npy",)
        options += (f"--device=sim:{target}", "--output=out=out.npy")
        printed = self.call(TOOL, "run", "s.fatbin", kernel, *options, status=status)
        return printed if status else np.load(self.folder / "out.npy")

    def expect(self, kernel, answer, *options, **inputs):
        """Compares exactly, and the signs of zeros too."""
        for target in TARGETS:
            got = self.launch(kernel, target, *options, **inputs)
            self.assertEqual(repr(got.tolist()), repr(answer), f"{kernel} on {target}")


class CompilerFaults(Kernels):
    def test_divisions_are_not_narrowed_wrongly(self):
        each = "op = 'max', shape = 3, axes = [], scalars.k = 'u8'"
        self.build(
            extended=f"{each}, dtype = 'i32', map = 'u64(x) % 1000'",
            masked=f"{each}, dtype = 'u32', map = '(x & 0xffffff) % k'",
            least=f"{each}, dtype = 'i8', map = 'x // i8(k)'",
        )
        self.expect("extended", [615, 611, 7], "--scalar=k=0", x=np.int32([-1, -5, 7]))
        self.expect("masked", [2, 2, 2], "--scalar=k=3", x=np.uint32([299476447, 16777214, 8]))
        self.expect("least", [128, -127, 0], "--scalar=k=255", x=np.int8([-128, 127, 0]))

    def test_a_difference_of_zeros_is_positive(self):
        maps = ["0.0 - x", "-x + 0.0", "fma(x, -1, 0)", "f32(count - 4) - x"]
        kernels = {f"k{i}": f"op = 'max', map = '1.0 / ({text})'" for i, text in enumerate(maps)}
        kernels["total"] = "op = 'sum', map = '-x', finish = '1 / acc', determinism = 'portable'"
        self.build(**{name: f"{keys}, dtype = 'f32', shape = 4" for name, keys in kernels.items()})
        for name in kernels:
            self.expect(name, math.inf, x=np.zeros(4, "f4"))

    def test_an_or_keeps_a_half_of_ones(self):
        keys = "op = 'max', shape = 2, axes = [], dtype = 'u32', scalars.s = 'u16'"
        self.build(k=f"{keys}, map = '(s ? 63 : 0) | ~x'")
        self.expect("k", [-1, -65], "--scalar=s=1", x=np.uint32([7, 64]))


class IntegersThatMeetFloats(Kernels):
    def test_sums_and_differences_are_exact(self):
        mean = "op = 'mean', shape = 4, inputs = ['t0', 't1']"
        self.build(
            signed=f"{mean}, dtype = 'i64', map = 't1 - t0'",
            unsigned=f"{mean}, dtype = 'u64', map = '(t0 - t1) * 2.0', acc_dtype = 'f32'",
            wrapped=f"{mean}, dtype = 'u64', map = 'f64(t0 - t1)'",
            square=f"{mean}, dtype = 'i64', map = 't0 * t0'",
        )
        t0 = np.full(4, NOW)
        t1 = t0 + np.arange(1, 5)
        self.expect("signed", 2.5, t0=t0, t1=t1)
        self.expect("signed", 2.0**64, t0=np.full(4, I64.min), t1=np.full(4, I64.max))
        self.expect("unsigned", -5.0, t0=t0.astype("u8"), t1=t1.astype("u8"))
        self.expect("wrapped", 2.0**64, t0=t0.astype("u8"), t1=t1.astype("u8"))
        self.expect("square", 2.0**124, t0=np.full(4, 2**62), t1=t1)


class NarrowIndices(Kernels):
    def test_a_launch_is_refused_exactly_where_a_position_may_not_fit(self):
        field = "identity = 0, map = 'x > 0 ? index : 0', combine = 'max(a.at, b.at)'"
        # The keys, the longest row, and the result for a row of that length that ends in its peak.
        kernels = {
            "plain": ("op = 'argmax', out_dtype = 'u16'", 65536, 65535),
            "half": ("op = 'argmax', out_dtype = 'f16'", 2049, 2048),
            "moved": ("op = 'argmax', finish = 'acc + 1', out_dtype = 'i8'", 127, 127),
            "mapped": ("op = 'max', map = 'x > 0 ? index : -1', out_dtype = 'i8'", 128, 127),
            "placed": ("op = 'max', map = 'x > 0 ? coord(0) : 0', out_dtype = 'u8'", 256, 255),
            "counted": ("op = 'count_nonzero', out_dtype = 'u8'", 255, 1),
            "state": (f"op = 'custom', state.at = {{ {field} }}, out_dtype = 'u8'", 256, 255),
            "derived": (
                (
                    "outputs.at = { op = 'argmax', stored = false }, "
                    "outputs.out = { finish = 'at', out_dtype = 'u8' }"
                ),
                256,
                255,
            ),
        }
        common = "dtype = 'f32', shape = ['v']"
        self.build(**{name: f"{common}, {keys}" for name, (keys, _, _) in kernels.items()})
        for name, (keys, most, answer) in kernels.items():
            peak = np.float32(np.arange(most + 1) == most - 1)
            for target in TARGETS:
                self.assertEqual(self.launch(name, target, x=peak[:most]), answer, name)
                message = self.launch(name, target, x=peak, status=1)
                self.assertIn(f"the extent v must be at most {most},", message)
                self.assertIn(keys.split("out_dtype = '")[1].split("'")[0], message)

    def test_a_cast_or_a_bound_is_taken_at_its_word(self):
        common = "dtype = 'f32', shape = ['v'], op = 'argmax', out_dtype = 'u8'"
        self.build(cast=f"{common}, finish = 'u8(acc)'", bound=f"{common}, finish = 'min(acc, 99)'")
        peak = np.float32(np.arange(400) == 300)
        self.expect("cast", 44, x=peak)
        self.expect("bound", 99, x=peak)

    def test_warnings_point_into_the_spec(self):
        printed = self.build(
            masked="op = 'sum', dtype = 'f32', shape = 8, axes = [], map = 'index < 4 ? x : 0'",
        )
        self.assertRegex(printed, r"s\.toml:1:75: warning: 'index' is always 0")


def exact_root(square):
    """Of a Fraction, to 80 bits."""
    shift = 80 - (square.numerator.bit_length() - square.denominator.bit_length()) // 2
    return math.isqrt(int(square * Fraction(4) ** shift)) / Fraction(2) ** shift


@pytest.mark.slow
class WholeFloatRange(Kernels):
    def build_all(self, op, dtypes):
        shapes = {"rows": "shape = [2, 'n'], axes = 1", "columns": "shape = ['n', 2], axes = 0"}
        self.build(
            **{
                f"{form}_{dtype}": f"op = '{op}', dtype = '{dtype}', {keys}, dims.n.max = 100000"
                for form, keys in shapes.items()
                for dtype in dtypes
            }
        )

    def results(self, dtype, row):
        """The result for the row in each form and on each target, beside an ordinary row."""
        both = np.stack([row, np.ones_like(row)])
        for target in TARGETS:
            for form, array in (("rows", both), ("columns", both.T.copy())):
                yield float(self.launch(f"{form}_{dtype}", target, x=array)[0])

    def check(self, op, rows):
        self.build_all(op, {dtype for dtype, _ in rows})
        for dtype, values in rows:
            row = np.array(values, "f8" if dtype == "f64" else "f4")
            distinct, counts = np.unique(row, return_counts=True)
            terms = [
                (Fraction(x), n) for x, n in zip(distinct.tolist(), counts.tolist(), strict=True)
            ]
            mean = sum(x * n for x, n in terms) / len(row) if op == "std" else 0
            squares = sum((x - mean) ** 2 * n for x, n in terms)
            right = float(exact_root(squares / (len(row) if op == "std" else 1)))
            tolerance = {"f64": 1e-14, "f32": 1e-6, "bf16": 2**-8}[dtype] * right
            for got in self.results(dtype, row):
                self.assertLessEqual(abs(got - right), tolerance, (dtype, row, got, right))

    def test_norm2(self):
        rows = [("f32", [2e20, 1, 1]), ("f32", [3e-25, 4e-25]), ("f64", [3e200, 4e200])]
        rows += [("f64", [3e-300] * 900 + [0] * 900), ("bf16", [3 * 2.0**100, 2.0**102])]
        rows += [("f32", [1e-40] * 90000), ("f32", [1e-30] * 500 + [1] * 500 + [3e38])]
        self.check("norm2", rows)

    def test_std(self):
        rows = [("f32", [9e19] * 500 + [1.1e20] * 500), ("f32", [3e38, -3e38] * 9)]
        rows += [("f32", [0] * 70000 + [1e-30] * 9), ("f64", [1e308, -1e308, 0] * 50)]
        rows += [("f64", [1e-200, 3e-200]), ("bf16", [2.0**-100, 2.0**-101] * 33)]
        self.check("std", rows)

    def test_the_variance_of_a_constant_is_0(self):
        constants = {"f32": np.float32([0.1, 1e30, 3e38, 1e-42]), "f64": np.float64([0.1, 1e308])}
        constants |= {"f16": np.float16([0.1]), "i64": np.int64([NOW + 1280])}
        self.build_all("var", constants)
        for dtype, values in constants.items():
            for value in values:
                self.assertEqual(set(self.results(dtype, value.repeat(7))), {0}, value)
            self.assertEqual(set(self.results(dtype, values[0].repeat(1003))), {0}, dtype)


class Decisiveness(Kernels):
    def test_a_bounded_output_does_not_hide_an_unbounded_one(self):
        # The last bits of an exp are not known, and here they become the whole result.
        blind = "{ op = 'bit_xor', map = 'i64(exp(f32(index + 1) / 64) * 1e15)' }"
        self.build(k=f"dtype = 'f32', shape = 64, outputs.top.op = 'max', outputs.blind = {blind}")
        self.call(TOOL, "verify", "s.fatbin", "--device=sim", "--require-all", status=1)
        report = json.loads(self.call(TOOL, "verify", "s.fatbin", "--device=sim", "--json"))
        self.assertEqual(len(report["results"]), len(TARGETS))
        for result in report["results"]:
            self.assertIn("cannot bound its output 'blind'", json.dumps(result))
            self.assertNotIn("'top'", json.dumps(result))
