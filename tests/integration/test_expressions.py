"""Every operator, function and cast, run as machine code beside NumPy and exact arithmetic.

Expressions compute in bool, i64, u64, f32 or f64, and reach those through casts. So each operation
on those five types, and each cast between all types, is all that the language can ask of a kernel.
"""

import itertools
import json
import math
from fractions import Fraction

import numpy as np
from harness import TOOL, Sandbox

TARGETS = ("gfx942", "gfx1100")
MOST_OUTPUTS = 16
INTEGERS = {
    f"{kind}{8 * size}": np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)
}
# Bits of precision, the exponent of the least normal number, and the greatest finite one.
FLOATS = {
    "f16": (11, -14, 65504.0),
    "bf16": (8, -126, 255 * 2.0**120),
    "f32": (24, -126, float(np.finfo("f4").max)),
    "f64": (53, -1022, float(np.finfo("f8").max)),
}
FP8 = {
    "f8e4m3fn": (4, -6, 448.0),
    "f8e5m2": (3, -14, 57344.0),
    "f8e4m3fnuz": (4, -7, 240.0),
    "f8e5m2fnuz": (3, -15, 57344.0),
}
FILE_TYPES = INTEGERS | {"bool": "?", "f16": "f2", "f64": "f8"}  # The rest travel as float32.


def rounded(value, form):
    """The nearest number of that format; a tie goes to the even one."""
    precision, least_exponent, greatest = form
    if isinstance(value, float) and (value == 0 or not math.isfinite(value)):
        return value
    exact = Fraction(value)
    exponent = abs(exact.numerator).bit_length() - exact.denominator.bit_length()
    step = Fraction(2) ** (max(exponent, least_exponent) - precision + 1)
    magnitude = abs(round(exact / step) * step)
    return math.copysign(math.inf if magnitude > greatest else magnitude, -1 if exact < 0 else 1)


def cast(value, dtype):
    if dtype == "bool":
        return value != 0
    if dtype in FLOATS:
        return rounded(value, FLOATS[dtype])
    limits = np.iinfo(INTEGERS[dtype])
    if isinstance(value, float):
        return 0 if math.isnan(value) else int(min(max(value, limits.min), limits.max))
    return (value - limits.min) % 2**limits.bits + limits.min


def cast_inputs(dtype):
    """Values at, just above and just below each limit and each rounding tie of the other types."""
    if dtype == "bool":
        return [False, True]
    if dtype in FP8:
        precision, least, greatest = FP8[dtype]
        steps = itertools.product(range(-15, 16), range(least - precision + 1, 16))
        values = {rounded(count * 2.0**power, FP8[dtype]) for count, power in steps}
        return [math.nan, *(value for value in values if abs(value) <= greatest)]
    points = [0, 1, 65504, 65520, *(2**bits for bits in (7, 8, 15, 16, 31, 32, 63, 64))]
    points += [2**top + odd * 2 ** (top - bits) for top, bits in TIES for odd in (1, 3)]
    if dtype in INTEGERS:
        near = [int(point) + step for point in points for step in (-1, 0, 1)]
        return [cast(sign * value, dtype) for value in near for sign in (1, -1)]
    points += [0.5, 1.5, 2.5, 2**-25, 3 * 2**-25, 2**-134, 2**-149, 2**-150, 1e-310, 3.4e38, 1e300]
    nudge = 2.0 ** (1 - FLOATS[dtype][0])
    near = [point * (1 + step * nudge) for point in points for step in (-1, 0, 1)]
    near += [math.inf, math.nan]
    return [cast(sign * value, dtype) for value in near for sign in (1, -1)]


TIES = [(top, bits) for top in (0, 14, 30, 62) for bits in (8, 11, 24, 53)]

COMPARISONS = {
    "a == b": np.equal,
    "a != b": np.not_equal,
    "a < b": np.less,
    "a <= b": np.less_equal,
    "a > b": np.greater,
    "a >= b": np.greater_equal,
    "a < b ? a : c": lambda a, b, c: np.where(a < b, a, c),
    "min(a, b)": np.minimum,
    "max(a, b)": np.maximum,
    "clamp(a, b, c)": lambda a, b, c: np.minimum(np.maximum(a, b), c),
}
ARITHMETIC = {"a + b": np.add, "a - b": np.subtract, "a * b": np.multiply, "-a": np.negative}
ARITHMETIC |= {"abs(a)": np.abs, "a * b + c": lambda a, b, c: a * b + c}
LOGIC = {"a && b": np.logical_and, "a || b": np.logical_or, "!a": np.logical_not}
LOGIC |= {"a & b": np.bitwise_and, "a | b": np.bitwise_or, "a ^ b": np.bitwise_xor, "~a": np.invert}
INTEGER_ONLY = {"a // b": np.floor_divide, "a % b": np.mod, "a / b": np.true_divide}
INTEGER_ONLY |= {"a << b": np.left_shift, "a >> b": np.right_shift}


def fused(a, b, c):
    form = FLOATS[f"f{8 * a.itemsize}"]

    def one(x, y, z):
        if not (math.isfinite(x) and math.isfinite(y)):
            return x * y + z
        if not math.isfinite(z):
            return z
        exact = Fraction(x) * Fraction(y) + Fraction(z)
        return rounded(exact, form) if exact else x * y + z  # A fraction's 0 has no sign.

    return np.array(list(map(one, a.tolist(), b.tolist(), c.tolist())), a.dtype)


FLOAT_ONLY = {"a / b": np.divide, "rsqrt(a)": lambda a, _b, _c: 1 / np.sqrt(a)}
FLOAT_ONLY |= {"fma(a, b, c)": fused, "round(a)": np.rint}
for name in ("sqrt", "floor", "ceil", "trunc", "isnan", "isinf", "isfinite"):
    FLOAT_ONLY[f"{name}(a)"] = getattr(np, name)

# OpenCL C's bounds in ulp, which AMD's device library is written to.
ULPS = {"exp": 3, "exp2": 3, "expm1": 3, "log": 3, "log2": 3, "log1p": 2, "tanh": 5, "sin": 4}
ULPS |= {"cos": 4}
APPROXIMATE = {f"{name}(a)": (getattr(np, name), ulps) for name, ulps in ULPS.items()}
APPROXIMATE["pow(a, b)"] = (np.power, 16)
APPROXIMATE["erf(a)"] = (lambda a, _b, _c: np.vectorize(math.erf)(a.astype("f8")), 16)


def operands(dtype):
    """Every pair of some awkward values, and a third value beside each."""
    if dtype == "bool":
        values = [False, True]
    elif dtype in INTEGERS:
        sizes = (0, 1, 2, 7, 63, 64, 1000003, 2**32, 2**53 + 1, 2**63 - 1, 2**63)
        values = [cast(sign * size, dtype) for size in sizes for sign in (1, -1)]
    else:
        sizes = (0.0, 1e-310, 1e-40, 1e-5, 0.1, 0.5, 1.0, 2.5, 3.0, 87.3, 1e6 + 0.5, 3e38, math.inf)
        values = [math.nan, *(sign * size for size in sizes for sign in (1, -1))]
    values = np.array(values, FILE_TYPES.get(dtype, "f4"))
    a, b = (grid.ravel() for grid in np.meshgrid(values, values))
    return {"a": a, "b": b, "c": np.random.default_rng(1).permutation(a)}


def evaluate(function, arrays):
    arrays = list(arrays)
    with np.errstate(all="ignore"):
        return function(*arrays[: getattr(function, "nin", 3)])


class Expressions(Sandbox):
    def run_maps(self, dtype, inputs, maps):
        """Yields each target and map, with what that map makes of each element."""
        maps = list(maps)
        groups = [maps[at : at + MOST_OUTPUTS] for at in range(0, len(maps), MOST_OUTPUTS)]
        spec = f"targets = {json.dumps(TARGETS)}\n"
        given = []
        for name, values in inputs.items():
            np.save(self.folder / name, values)
            given += ["--input", f"{name}={name}.npy"]
        for number, group in enumerate(groups):
            spec += f"[kernel.k{number}]\nshape = {len(values)}\naxes = []\ndtype = '{dtype}'\n"
            spec += f"inputs = {json.dumps(list(inputs))}\n"
            for i, text in enumerate(group):
                spec += f"outputs.o{i} = {{ op = 'max', map = '{text}' }}\n"
        self.call(TOOL, "build", self.write("s.toml", spec))
        for target, (number, group) in itertools.product(TARGETS, enumerate(groups)):
            saved = [f"--output=o{i}=o{i}.npy" for i in range(len(group))]
            self.call(
                TOOL, "run", "s.fatbin", f"k{number}", f"--device=sim:{target}", *given, *saved
            )
            for i, text in enumerate(group):
                yield target, text, np.load(self.folder / f"o{i}.npy")

    def check(self, inputs, got, expected, close=False):
        self.assertEqual(got.dtype, expected.dtype)
        wrong = np.flatnonzero(~((got == expected) | (got != got) & (expected != expected) | close))
        shown = [([x[i] for x in inputs.values()], got[i], expected[i]) for i in wrong[:3]]
        self.assertEqual(shown, [], "(operands, result, expected)")

    def test_every_cast_from_every_type(self):
        results = {f"{dtype}(a)": dtype for dtype in ("bool", *INTEGERS, *FLOATS)}
        for source in ("bool", *INTEGERS, *FLOATS, *FP8):
            values = cast_inputs(source)
            inputs = {"a": np.array(values, FILE_TYPES.get(source, "f4"))}
            expected = {
                text: np.array(
                    [cast(value, dtype) for value in values], FILE_TYPES.get(dtype, "f4")
                )
                for text, dtype in results.items()
            }
            for target, text, got in self.run_maps(source, inputs, results):
                with self.subTest(source=source, map=text, target=target):
                    self.check(inputs, got, expected[text])

    def test_exact_operations(self):
        on_integers = COMPARISONS | ARITHMETIC | LOGIC | INTEGER_ONLY
        on_floats = COMPARISONS | ARITHMETIC | FLOAT_ONLY
        # In arithmetic and in an order, a bool is an i64.
        on_bools = LOGIC | {text: COMPARISONS[text] for text in ("a == b", "a < b")}
        on_bools["a + b"] = lambda a, b, _c: a.astype("i8") + b
        tables = {"bool": on_bools, "i64": on_integers, "u64": on_integers}
        for dtype, table in (tables | {"f32": on_floats, "f64": on_floats}).items():
            inputs = operands(dtype)
            for target, text, got in self.run_maps(dtype, inputs, table):
                with self.subTest(dtype=dtype, map=text, target=target):
                    self.check(inputs, got, evaluate(table[text], inputs.values()))

    def test_approximate_functions(self):
        for dtype in ("f32", "f64"):
            inputs = operands(dtype)
            wide = [values.astype(np.longdouble) for values in inputs.values()]
            for target, text, got in self.run_maps(dtype, inputs, APPROXIMATE):
                function, ulps = APPROXIMATE[text]
                with self.subTest(dtype=dtype, map=text, target=target), np.errstate(all="ignore"):
                    exact = evaluate(function, wide)
                    nearest = exact.astype(got.dtype)
                    close = np.abs(got - exact) <= ulps * np.spacing(np.abs(nearest))
                    self.check(inputs, got, nearest, close)
