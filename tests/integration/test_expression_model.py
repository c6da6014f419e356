"""What docs/expressions.md says an expression means, in NumPy and Python's integers.

An expression is a tree of tuples, (operation, operands...), and is never parsed. A leaf is a name
or a number.
"""

import unittest
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from test_expressions import FLOATS, INTEGERS, fused, rounded

ON_FLOATS = {
    "/": np.divide,
    "sqrt": np.sqrt,
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "fma": fused,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "round": np.rint,
}
TESTS = {"isnan": np.isnan, "isinf": np.isinf, "isfinite": np.isfinite}
COMPARISONS = {"==": np.equal, "!=": np.not_equal, "<": np.less, "<=": np.less_equal}
COMPARISONS |= {">": np.greater, ">=": np.greater_equal}
LOGIC = {"&&": np.logical_and, "||": np.logical_or, "!": np.logical_not}
BITS = {"&": np.bitwise_and, "|": np.bitwise_or, "^": np.bitwise_xor, "~": np.invert}
ON_INTEGERS = {"//": np.floor_divide, "%": np.mod, "<<": np.left_shift, ">>": np.right_shift}


def least(a, b):
    if a.dtype.kind != "f":
        return np.minimum(a, b)
    return np.where(a == b, np.where(np.signbit(a), a, b), np.minimum(a, b))


def greatest(a, b):
    return -least(-a, -b) if a.dtype.kind == "f" else np.maximum(a, b)


ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "negate": np.negative}
ARITHMETIC |= {"abs": np.abs, "min": least, "max": greatest}
ARITHMETIC["clamp"] = lambda x, low, high: least(greatest(x, low), high)


def text_of(tree):
    if not isinstance(tree, tuple):
        return f"({str(tree).lower()})" if not isinstance(tree, str) else tree
    operation, parts = tree[0], [text_of(operand) for operand in tree[1:]]
    if operation == "?":
        return "({} ? {} : {})".format(*parts)
    if operation in ("negate", "~", "!"):
        return f"({operation.replace('negate', '-')}{parts[0]})"
    if operation[0].isalpha():
        return f"{operation}({', '.join(parts)})"
    return f"({parts[0]} {operation} {parts[1]})"


def words_of(tree):
    """Its names and operations."""
    if isinstance(tree, tuple):
        return {word for part in tree for word in words_of(part)}
    return {tree} if isinstance(tree, str) else set()


def to_format(values, dtype):
    """Python's numbers, each rounded once."""
    results = [rounded(value, FLOATS[dtype]) for value in values.tolist()]
    return np.array(results, "f8" if dtype == "f64" else "f4")


def cast(values, dtype):
    """The result is widened, as a name of that type is."""
    if dtype == "bool":
        return values != 0
    if dtype == "bf16":
        return to_format(values, dtype)
    if dtype in FLOATS:
        return values.astype(f"f{int(dtype[1:]) // 8}")
    if values.dtype.kind == "f":
        limits = np.iinfo(INTEGERS[dtype])
        values = np.nan_to_num(values.astype(np.longdouble)).clip(limits.min, limits.max)
    return values.astype(INTEGERS[dtype]).astype("u8" if dtype == "u64" else "i8")


@dataclass
class Value:
    array: np.ndarray
    # For integers, and what + and - make of them: gives the value with no wrapping or rounding.
    whole: Callable[[], np.ndarray] | None = None

    @staticmethod
    def of(array):
        if array.dtype.kind == "f":
            return Value(array)
        return Value(array, lambda: (array + 0).astype(object))


class Evaluation:
    """One expression over arrays of one length. `names` gives each one's type and array."""

    def __init__(self, tree, names, inputs, wanted=None):
        self.names = names
        self.inputs = inputs
        self.size = len(next(iter(names.values()))[1])
        types = {names[word][0] if word in names else word for word in words_of(tree)} | {wanted}
        self.float_type = "f32" if types & set(FLOATS) and "f64" not in types else "f64"
        self.floats = np.dtype("f4" if self.float_type == "f32" else "f8")
        with np.errstate(all="ignore"):
            value = self.evaluate(tree, inputs_are_floats=wanted is not None)
            if wanted is None:
                self.result = value.array
            elif value.array.dtype.kind == "f":
                self.result = cast(value.array, wanted)
            else:
                self.result = to_format(value.whole(), wanted)

    def as_floats(self, value):
        if value.array.dtype.kind == "f":
            return value.array
        return to_format(value.whole(), self.float_type)

    def widened(self, array):
        return Value.of(array.astype(self.floats) if array.dtype.kind == "f" else array)

    def in_common_type(self, values, keeps_bools=False):
        kinds = {value.array.dtype.kind for value in values}
        if "f" in kinds:
            return [self.as_floats(value) for value in values]
        dtype = "?" if keeps_bools and kinds == {"b"} else "u8" if "u" in kinds else "i8"
        return [value.array.astype(dtype) for value in values]

    def leaf(self, tree, inputs_are_floats):
        if not isinstance(tree, str):
            dtype = {bool: "?", float: "f8", int: "u8" if tree >= 2**63 else "i8"}[type(tree)]
            return self.widened(np.full(self.size, tree, dtype))
        dtype, array = self.names[tree]
        value = self.widened(cast(array, dtype) if dtype in INTEGERS else array)
        if inputs_are_floats and dtype in INTEGERS and tree in self.inputs:
            value.array = array.astype(self.floats)
        return value

    def evaluate(self, tree, inputs_are_floats):
        if not isinstance(tree, tuple):
            return self.leaf(tree, inputs_are_floats)
        operation, *operands = tree
        if operation == "?":
            condition = self.evaluate(operands.pop(0), False).array != 0
            values = [self.evaluate(operand, inputs_are_floats) for operand in operands]
            return self.compute(lambda a, b: np.where(condition, a, b), operation, values)
        inputs_are_floats &= operation in ARITHMETIC or operation in ON_FLOATS
        values = [self.evaluate(operand, inputs_are_floats) for operand in operands]
        if operation in ARITHMETIC:
            return self.compute(ARITHMETIC[operation], operation, values)
        if function := (ON_FLOATS | TESTS).get(operation):
            return Value.of(function(*map(self.as_floats, values)))
        if function := LOGIC.get(operation):
            return Value.of(function(*(value.array for value in values)))
        if function := (COMPARISONS | ON_INTEGERS | BITS).get(operation):
            return Value.of(function(*self.in_common_type(values, operation in BITS)))
        return self.widened(cast(values[0].array, operation))

    def compute(self, function, operation, values):
        result = Value.of(function(*self.in_common_type(values, operation == "?")))
        if operation != "*" and all(value.whole for value in values):
            result.whole = lambda: function(*(value.whole() for value in values))
            if operation in ("+", "-") and result.array.dtype.kind == "f":
                result.array = to_format(result.whole(), self.float_type)
        return result


class WorkedByHand(unittest.TestCase):
    def result(self, tree, wanted=None):
        names = {
            "i": ("i32", np.int32([-5])),
            "t": ("i64", np.int64([2**62 + 1])),
            "u": ("u64", np.uint64([2**62 + 4])),
            "z": ("f32", np.float32([0])),
        }
        return Evaluation(tree, names, list(names), wanted).result.item()

    def test_the_model_gives_the_pages_answers(self):
        self.assertEqual(self.result(("%", ("u64", "i"), 1000)), 611)
        self.assertEqual(self.result(("//", "i", 2)), -3)
        self.assertEqual(self.result(("//", "i", 0)), 0)
        self.assertEqual(self.result(("u8", ("*", "i", 0.5))), 0)
        self.assertEqual(self.result(("/", 1.0, ("-", 0.0, "z"))), np.inf)
        self.assertEqual(self.result(("-", "t", "u"), "f32"), -3.0)
        self.assertEqual(self.result(("*", "t", "t")), -(2**63) + 1)
        self.assertEqual(self.result(("*", "t", "t"), "f64"), 2.0**124)
