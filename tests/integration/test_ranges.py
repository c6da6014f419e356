"""Ops and functions over the whole range of their types, on wave64 and wave32.

The right answers are NumPy's in long double, whose range holds the square of any f64.
"""

import math
from typing import Any

import numpy as np
import pytest
from harness import TOOL, Sandbox
from numpy.typing import NDArray

Array = NDArray[Any]
TARGETS = ("gfx942", "gfx1100")
TYPES = {"f32": np.float32, "f64": np.float64}


class Kernels(Sandbox):
    def build(self, **kernels: str) -> None:
        """Each kernel is the inside of an inline table."""
        text = "".join(f"kernel.{name} = {{ {keys} }}\n" for name, keys in kernels.items())
        self.call(TOOL, "build", self.write("s.toml", text), "--targets", ",".join(TARGETS))

    def refusal(self, keys: str) -> str:
        spec = self.write("bad.toml", f"kernel.k = {{ {keys} }}")
        return self.call(TOOL, "build", spec, "--targets", TARGETS[0], status=1)

    def launch(
        self, kernel: str, target: str, outputs: list[str], **inputs: Array
    ) -> dict[str, Array]:
        for name, array in inputs.items():
            np.save(self.folder / name, array)
        words = [f"--input={name}={name}.npy" for name in inputs]
        words += [f"--output={name}=out_{name}.npy" for name in outputs]
        self.call(TOOL, "run", "s.fatbin", kernel, f"--device=sim:{target}", *words)
        return {name: np.load(self.folder / f"out_{name}.npy") for name in outputs}

    def expect(self, kernel: str, answer: object, **inputs: Array) -> None:
        for target in TARGETS:
            got = self.launch(kernel, target, ["out"], **inputs)["out"]
            self.assertEqual(got.tolist(), answer, f"{kernel} on {target}")

    def assert_near(self, got: Array, right: Array, error: Array, what: object) -> None:
        """Where the right answer does not fit the type, an infinity is wanted."""
        with np.errstate(all="ignore"):
            rounded = right.astype(got.dtype)
            allowed = error + 2 * np.finfo(got.dtype).smallest_subnormal
            is_right = np.isfinite(got) & (np.abs(got - right) <= allowed) | (got == rounded)
        wrong = np.flatnonzero(~(is_right | np.isnan(got) & np.isnan(right)))
        self.assertFalse(wrong.size, f"{what} at {wrong}: {got[wrong]}, not {right[wrong]}")


def hard_rows(dtype: str, length: int) -> Array:
    """Rows at both ends of the range, beside ordinary ones. The first four are constant."""
    info = np.finfo(TYPES[dtype])
    most, least, normal = float(info.max), float(info.smallest_subnormal), float(info.tiny)
    random = np.random.default_rng(length)
    noise = random.uniform(-1, 1, length)
    place = np.arange(length)
    rows = [np.full(length, value) for value in (9772.235, most, -7 * least, 0)]
    rows += [noise * size for size in (1, most, 4 * most**0.5, normal**0.5 / 4, normal**0.75)]
    rows += [np.round(noise * 1000) * least, np.where(place % 4 < 2, most, -most)]
    rows += [np.where(place == length // 2, most, noise), np.where(place == 0, normal, 0)]
    rows += [np.where(place < length // 2, noise * normal, noise), (3 + noise) * (most / 4)]
    rows += [np.where(place == length - 1, np.nan, noise * most)]
    return np.array(rows, TYPES[dtype])


OPS = ["mean", "center", "var", "std", "norm2", "rms"]
ALL_OPS = ", ".join(f"outputs.{op} = {{ op = '{op}', map = 'x' }}" for op in OPS)


class Statistics(Kernels):
    def check(self, results: dict[str, Array], kept: list[Array], what: object) -> None:
        rows = [row.astype(np.longdouble) for row in kept]
        unit = 12 * np.finfo(kept[0].dtype).eps
        shifted = [row - row[0] for row in rows]  # The variance of a constant is then exact.
        right = {
            "mean": np.array([row.mean() for row in rows]),
            "var": np.array([row.var() for row in shifted]),
            "std": np.array([row.std() for row in shifted]),
            "norm2": np.array([np.sqrt(np.sum(row * row)) for row in rows]),
            "rms": np.array([np.sqrt(np.mean(row * row)) for row in rows]),
        }
        right["center"] = np.array([row[0] for row in rows]) + [row.mean() for row in shifted]
        sizes = right | {"mean": np.array([np.abs(row).mean() for row in rows])}
        sizes["center"] = np.where(right["var"] == 0, 0, right["rms"])
        for op, got in results.items():
            error = unit * sizes[op]
            if op == "center":
                error += 8 * np.finfo(got.dtype).smallest_subnormal
            self.assert_near(got, right[op], error, (op, what))

    def check_form(self, keys: str, length: int, dtype: str = "f32", *, down: bool = False) -> None:
        x = hard_rows(dtype, length)
        shape = f"shape = [{length}, 16], axes = 0" if down else f"shape = [16, {length}], axes = 1"
        self.build(k=f"dtype = '{dtype}', {shape}, {keys}")
        kept = [row[np.arange(length) % 3 != 1] if "where" in keys else row for row in x]
        outputs = OPS if ALL_OPS in keys else ["out"]
        for target in TARGETS:
            results = self.launch("k", target, outputs, x=x.T.copy() if down else x)
            if "out" in results:
                results = {keys.split("'")[1]: results["out"]}
            self.check(results, kept, (keys, length, target))

    def test_the_mean_of_two_that_overflow(self) -> None:
        self.build(k="op = 'mean', dtype = 'f32', shape = 2")
        self.expect("k", float(np.float32(3e38)), x=np.full(2, 3e38, "f4"))

    def test_an_infinity_outweighs_a_sum_that_overflows_the_other_way(self) -> None:
        mean = "op = 'mean', dtype = 'f32', shape = [24, 24]"
        forms = {"rows": "axes = 1", "down": "axes = 0"}
        forms["portable"] = "axes = 1, determinism = 'portable'"
        self.build(**{name: f"{mean}, {keys}" for name, keys in forms.items()})
        x = np.where(np.eye(24), -np.inf, 3e38).astype("f4")
        for name in forms:
            self.expect(name, [-np.inf] * 24, x=x)

    def test_rows_and_columns(self) -> None:
        self.check_form(ALL_OPS, 1)
        self.check_form(ALL_OPS, 1003)
        self.check_form(ALL_OPS, 37, "f64")
        self.check_form(ALL_OPS, 70, down=True)

    def test_alone(self) -> None:
        self.check_form("op = 'mean'", 5120)
        self.check_form("op = 'rms'", 100)

    def test_masked(self) -> None:
        self.check_form(f"{ALL_OPS}, where = 'index % 3 != 1'", 300)

    def test_held_rows_that_are_folded_again(self) -> None:
        """In teams within a wave, of several waves, of a workgroup, and down columns."""
        held = f"{ALL_OPS}, outputs.y.each = 'x * rms'"
        for length in (1, 3, 70, 1003, 5120):
            self.check_form(held, length)
        self.check_form(held, 300, "f64")
        # Beside it, the sums of f64 lie in a state of an odd number of words.
        self.check_form(f"{held}, outputs.at = {{ op = 'argmax', map = 'x' }}", 6, "f64")
        self.check_form(held, 70, down=True)
        self.check_form(f"{held}, where = 'index % 3 != 1'", 300)

    def test_held_rows_far_from_zero(self) -> None:
        """Many rows, so that teams of several waves share a workgroup with others."""
        random = np.random.default_rng(0)
        means = np.resize([0, 0.9, -1.1, 30, 0, -1e3, 1e6, 0, 2e7], (640, 1))
        x = (means + random.standard_normal((640, 2048))).astype("f4")
        roots = ", ".join(
            f"outputs.r{op} = {{ op = '{op}', map = 'x', finish = '1 / acc' }}"
            for op in ("std", "rms")
        )
        keys = f"dtype = 'f32', axes = 1, {ALL_OPS}, {roots}, outputs.y.each = 'x * rms'"
        self.build(k=f"{keys}, shape = [640, 2048]")
        wide = x.astype(np.longdouble)
        inverses = {"rstd": 1 / wide.std(1), "rrms": np.mean(wide * wide, 1) ** -0.5}
        for target in TARGETS:
            results = self.launch("k", target, [*OPS, *inverses], x=x)
            for name, right in inverses.items():
                self.assert_near(results.pop(name), right, 4e-7 * right, (name, target))
            self.check(results, list(x), target)

    def test_split(self) -> None:
        self.check_form(ALL_OPS, 40000)

    def test_split_runs_that_end_within_a_vector(self) -> None:
        """Most parts have none of the odd elements, and LLVM 19 would drop the test for that."""
        keys = "dtype = 'f32', shape = [4, 'rows', 32770], axes = [0, 2], dims.rows.max = 3"
        self.build(k=f"{keys}, outputs.top.op = 'max', outputs.y.each = 'x * top'")
        x = np.random.default_rng(0).standard_normal((4, 1, 32770)).astype("f4")
        for target in TARGETS:
            y = self.launch("k", target, ["y"], x=x)["y"]
            self.assertTrue(np.array_equal(y, x * x.max()), target)

    @pytest.mark.slow
    def test_portable(self) -> None:
        portable = f"{ALL_OPS}, determinism = 'portable'"
        self.check_form(portable, 24, "f64")
        self.check_form(portable, 70000)
        self.check_form(f"{portable}, where = 'index % 3 != 1'", 1500)
        self.check_form("op = 'std', determinism = 'portable'", 40, down=True)

    def check_held_bits(self, ops: list[str], length: int, dtype: str, *more: str) -> None:
        """A kernel that holds its rows for a second pass gives the bits of one that does not."""
        x = hard_rows(dtype, length)
        outputs = [f"outputs.{op} = {{ op = '{op}', map = 'x' }}" for op in ops]
        form = f"dtype = '{dtype}', shape = [16, {length}], axes = 1, determinism = 'portable'"
        keys = ", ".join([form, *outputs, *more])
        self.build(once=keys, held=f"{keys}, outputs.y.each = 'x * {ops[0]}'")
        right = self.launch("once", TARGETS[0], ops, x=x)
        for target in TARGETS:
            for op, got in self.launch("held", target, ops, x=x).items():
                self.assertEqual(got.tobytes(), right[op].tobytes(), (op, length, target))

    @pytest.mark.slow
    def test_portable_held_rows(self) -> None:
        self.check_held_bits(OPS, 24, "f64")
        self.check_held_bits(OPS, 1000, "f32", "where = 'index % 3 != 1'")
        self.check_held_bits(["center", "var", "std"], 4500, "f32")
        self.check_held_bits(["rms", "norm2"], 5000, "f32")
        self.check_held_bits(["mean"], 300, "f32")
        self.check_held_bits(["rms"], 1727, "f32")

    def test_portable_roots_are_correctly_rounded(self) -> None:
        rms = "op = 'rms', map = 'x', eps = 1e-20"
        self.build(
            k="dtype = 'f32', shape = [4096, 3], axes = 1, determinism = 'portable', "
            f"outputs.root = {{ {rms} }}, outputs.inverse = {{ {rms}, finish = '1 / acc' }}"
        )
        random = np.random.default_rng(0)
        sizes = np.exp2(np.linspace(-70, 60, 4096))[:, None]
        x = (random.uniform(-1, 1, (4096, 3)) * sizes).astype("f4")
        a, b, c = (x * x).T
        root = np.sqrt((a + b + c) / np.float32(3) + np.float32(1e-20))
        for target in TARGETS:
            got = self.launch("k", target, ["root", "inverse"], x=x)
            np.testing.assert_array_equal(got["root"], root)
            np.testing.assert_array_equal(got["inverse"], 1 / root)

    def test_segments(self) -> None:
        rows = [row for length in (5, 300) for row in hard_rows("f32", length)]
        rows += [hard_rows("f32", 60000)[5]]
        offsets = np.cumsum([0, *map(len, rows)], dtype=np.int32)
        segments = f"segments = {{ offsets = 'i32', count = {len(rows)} }}"
        self.build(k=f"dtype = 'f32', shape = {offsets[-1]}, {segments}, {ALL_OPS}")
        for target in TARGETS:
            results = self.launch("k", target, OPS, x=np.concatenate(rows), offsets=offsets)
            self.check(results, rows, target)

    def test_logsumexp(self) -> None:
        keys = "op = 'logsumexp', dtype = 'f32', axes = 1"
        self.build(short=f"{keys}, shape = [19, 2]", long=f"{keys}, shape = [19, 3001]")
        for kernel, length in (("short", 2), ("long", 3001)):
            # The last three are all but their greatest value, which is 0.
            peaks = np.where(np.arange(length) == [[0], [length // 2], [length - 1]], 0, -25.0)
            x = np.concatenate([hard_rows("f32", length), peaks], dtype="f4")
            with np.errstate(invalid="ignore"):
                right = np.logaddexp.reduce(x.astype(np.longdouble), 1)
            error = 4e-6 * np.where(np.arange(19) < 16, np.maximum(np.abs(right), 1), right)
            for target in TARGETS:
                got = self.launch(kernel, target, ["out"], x=x)["out"]
                self.assert_near(got, right, error, (kernel, target))


def normal_below(x: np.longdouble) -> np.longdouble:
    """The normal distribution's share below x, by Laplace's continued fraction in the tail."""
    if not x < -3:
        return np.longdouble(math.erfc(-float(x) / math.sqrt(2)) / 2)
    fraction = -x
    for k in range(200, 0, -1):
        fraction = -x + k / fraction
    return np.longdouble(np.exp(-x * x / 2) / np.sqrt(2 * np.arccos(np.longdouble(-1))) / fraction)


class Functions(Kernels):
    def test_each_over_the_whole_range(self) -> None:
        calls = {name: f"{name}(x)" for name in ("sigmoid", "silu", "gelu", "softplus", "sign")}
        calls |= {
            "exp": "exp(x)",
            "hypot": "hypot(x, y)",
            "ilogb": "ilogb(x)",
            "ldexp": "ldexp(x, n)",
        }
        outputs = ", ".join(f"outputs.{name}.each = '{call}'" for name, call in calls.items())
        keys = f"shape = 2000, axes = [], inputs = {{ x = {{}}, y = {{}}, n = 'i64' }}, {outputs}"
        self.build(**{dtype: f"dtype = '{dtype}', {keys}" for dtype in TYPES})
        random = np.random.default_rng(0)
        for dtype, stored in TYPES.items():
            info = np.finfo(stored)
            ends = [0, -0.0, np.inf, -np.inf, np.nan, info.max, info.min, info.smallest_subnormal]
            powers = np.exp2(random.uniform(info.minexp - info.nmant, info.maxexp - 1, 492))
            parts = [random.uniform(-size, size, 500) for size in (4, 40, 0.85 * info.maxexp)]
            x = np.concatenate([ends, powers * random.choice([-1, 1], 492), *parts], dtype=stored)
            y = np.where(np.arange(2000) % 2, x / 3, np.roll(x, 2))
            n = random.integers(-2 * info.maxexp, 2 * info.maxexp, 2000)
            n[-2:] = 2**32, -(2**63)
            wide = x.astype(np.longdouble)
            floored = np.maximum(wide, info.min)
            with np.errstate(all="ignore"):
                near = {
                    "exp": np.exp(wide),
                    "sigmoid": 1 / (1 + np.exp(-wide)),
                    "silu": floored / (1 + np.exp(-wide)),
                    "gelu": floored * [normal_below(value) for value in floored],
                    "softplus": np.logaddexp(0, wide),
                    "hypot": np.hypot(wide, y),
                }
                exponents = np.where(np.isfinite(x), np.frexp(x)[1] - 1, 2**31 - 1)
                exact = {
                    "sign": np.nan_to_num(np.sign(x)),
                    "ilogb": np.where(x == 0, -(2**31), exponents),
                    "ldexp": np.ldexp(x, n.clip(-9999, 9999)),
                }
            for target in TARGETS:
                got = self.launch(dtype, target, list(calls), x=x, y=y, n=n)
                for name, right in near.items():
                    ulps = {"gelu": 8, "exp": 2}.get(name, 4)
                    error = ulps * info.eps * np.maximum(np.abs(right), info.tiny)
                    self.assert_near(got[name], right, error, (name, dtype, target))
                for name, right in exact.items():
                    np.testing.assert_array_equal(got[name], right, name)

    def test_exp_at_the_ends_of_its_range_and_beside_them(self) -> None:
        """A far value takes its whole wave another way, which must leave the others' bits."""
        self.build(k="dtype = 'f32', shape = 8192, axes = [], each = 'exp(x)'")
        ends = np.array([88.72284, -86, -86.64, -87.33655, -103.97208, -131.7], "f4")
        far = np.resize(
            (ends.view("i4")[:, None] + np.arange(-300, 300, dtype="i4")).view("f4"), 8192
        )
        near = np.linspace(-86.6, 86.6, 8192, dtype="f4")
        is_far = np.arange(8192) % 5 == 0
        for target in TARGETS:
            alone, mixed, ends = (
                self.launch("k", target, ["out"], x=x)["out"]
                for x in (near, np.where(is_far, -np.inf, near), far)
            )
            np.testing.assert_array_equal(mixed, np.where(is_far, 0, alone))
            right = np.exp(far.astype(np.longdouble))
            self.assert_near(ends, right, 2 * np.finfo("f4").eps * right, target)

    def test_a_declared_name_keeps_its_meaning(self) -> None:
        outputs = "outputs.rms = { each = 'sign(sign) * gelu', stored = false }"
        self.build(
            k="dtype = 'i32', shape = 3, axes = [], inputs = ['sign', 'gelu'], "
            f"{outputs}, outputs.out.each = 'rms + sign'"
        )
        self.expect(
            "k", [-7, 0, 11], sign=np.array([-5, 0, 7], "i4"), gelu=np.arange(2, 5, dtype="i4")
        )


class CountsAndIdentities(Kernels):
    def test_a_count_that_may_wrap_is_refused(self) -> None:
        narrow = "dtype = 'f32', shape = 1000, out_dtype = 'u8'"
        for count in ("'count_nonzero'", "'sum', map = 'x > 0'", "'sum', map = 'x > 0 ? 1 : 0'"):
            self.assertIn('a cast such as "u8(acc)"', self.refusal(f"op = {count}, {narrow}"))
        self.build(k=f"op = 'count_nonzero', {narrow}, finish = 'u8(acc)'")
        self.expect("k", 232, x=np.ones(1000, "f4"))

    def test_no_index_looks_like_none(self) -> None:
        masked = "dtype = 'f32', where = 'x > 0', out_dtype = 'u8'"
        ops = {
            "ranked": "op = 'argtopk', k = 1",
            "best": "op = 'argmax'",
            "first": "op = 'min', map = 'index'",
            "last": "op = 'max', map = 'index'",
        }
        self.build(**{name: f"{op}, {masked}, shape = 255" for name, op in ops.items()})
        for name, op in ops.items():
            self.assertIn("must be at most 255", self.refusal(f"{op}, {masked}, shape = 256"))
            self.expect(name, [255] if name == "ranked" else 255, x=np.zeros(255, "f4"))

    def test_an_identity_is_that_of_the_type_it_is_stored_in(self) -> None:
        keys = "dtype = 'i32', shape = 4, map = 'x - 1', where = 'x < 0'"
        derived = "outputs.m = { op = 'min', stored = false }, outputs.out.finish = 'm'"
        self.build(
            ranks=f"op = 'topk', k = 3, {keys}, out_dtype = 'i32'",
            rising=f"op = 'topk', k = 3, largest = false, {keys}, out_dtype = 'i8'",
            top=f"op = 'max', {keys}, out_dtype = 'i16'",
            derived=f"{derived}, {keys}, out_dtype = 'i32'",
        )
        x = np.array([-2, -4, 7, 7], "i4")
        self.expect("ranks", [-3, -5, -(2**31)], x=x)
        self.expect("rising", [-5, -3, 127], x=x)
        self.expect("top", -(2**15), x=np.abs(x))
        self.expect("derived", 2**31 - 1, x=np.abs(x))
        self.expect("derived", -5, x=x)


class Hints(Kernels):
    def test_a_name_from_elsewhere_is_no_misspelling(self) -> None:
        for keys, advice in {
            "op = 'median', dtype = 'f32'": "the recipes median and quantile",
            "op = 'nanmean', dtype = 'f32'": "!isnan(x)",
            "op = 'sum', dtype = 'f8'": "say which fp8",
            "each = 'relu(x)', dtype = 'f32'": "max(x, 0)",
            "each = 'log10(x)', dtype = 'f32'": "log(x) / log(10)",
            "each = 'swiglu(x)', dtype = 'f32'": "silu(gate) * up",
            "each = 'f8(x)', dtype = 'f32'": "say which fp8",
            "op = 'absmean', dtype = 'f32'": "write mean",
            "op = 'sum', scale = 2, dtype = 'f32'": "list it in 'scalars'",
            "op = 'argmix', dtype = 'f32'": "'argmin' or 'argmax'?",
        }.items():
            self.assertIn(advice, self.refusal(f"{keys}, shape = 4"))
