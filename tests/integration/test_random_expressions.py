"""Random typed expressions on extreme values: machine code against a model, bit for bit.

FOLDSMITH_TEST_EXPRESSIONS and FOLDSMITH_TEST_SEED say how many are drawn, and from which seed on.
A seed makes one kernel of sixteen; even ones run on wave64 and odd ones on wave32.
"""

import math
import os
import random

import numpy as np
from harness import TOOL, Sandbox
from test_expression_model import COMPARISONS, TESTS, Evaluation, cast, text_of, words_of
from test_expressions import FILE_TYPES, FLOATS, INTEGERS, MOST_OUTPUTS

TARGETS = ("gfx942", "gfx1100")
ROWS = 192
KERNELS_IN_A_SPEC = 32
NARROW = [dtype for dtype in INTEGERS if dtype != "u64"]

# Each kind of value, with the operations that make one and the kinds of their operands. The kinds:
# i is an i64, u a u64, n anything that may meet a u64, b a bool, f a float and x any of those;
# w is made of integer inputs of any types, which only a float accumulator allows.
DIVISIONS = ["//", "%"] * 3
INTEGER_OPERATIONS = [*DIVISIONS, "+", "-", "-", "*", "&", "&", "|", "^", "<<", ">>", "min", "max"]
FORMS = {
    "i": [(operation, "ii") for operation in INTEGER_OPERATIONS]
    + [(dtype, "x") for dtype in NARROW]
    + [("negate", "i"), ("abs", "i"), ("~", "i"), ("clamp", "iii"), ("?", "bii"), ("?", "iii")]
    + [("+", "bb"), ("-", "bi"), ("*", "ib"), ("i64", "u")],
    "u": [(operation, kinds) for operation in INTEGER_OPERATIONS for kinds in ("un", "nu")]
    + [("u64", "i")] * 10
    + [("u64", "x"), ("negate", "u"), ("abs", "u"), ("~", "u"), ("?", "bun"), ("clamp", "unn")],
    "b": [(operation, kinds) for operation in COMPARISONS for kinds in ("ii", "un", "fx", "ff")]
    + [(operation, "bb") for operation in ("&&", "||", "&", "|", "^", "==")]
    + [(operation, "x") for operation in (*TESTS, "bool")]
    + [("!", "i"), ("~", "b"), ("&&", "iu")],
    "f": [(operation, kinds) for operation in "+--*" for kinds in ("ff", "ff", "fx", "xf")]
    + [(operation, kinds) for operation in ("min", "max") for kinds in ("ff", "xf")]
    + [(operation, "x") for operation in ("sqrt", "rsqrt", "floor", "ceil", "trunc", "round")]
    + [(dtype, "x") for dtype in (*FLOATS, "f32")]
    + [("/", "xx"), ("/", "ff"), ("negate", "f"), ("?", "bff")] * 2
    + [("abs", "f"), ("fma", "fff"), ("fma", "xxx"), ("clamp", "fxx"), ("?", "ifx")],
    "w": [(operation, "ww") for operation in ("+", "+", "-", "-", "-", "*", "min", "max")]
    + [("negate", "w"), ("abs", "w"), ("?", "bww"), ("clamp", "www")],
}
NATURALS = [0, 1, 2, 3, 7, 8, 10, 24, 31, 32, 63, 64, 255, 1000, 65535, 1000003]
NATURALS += [2**22 - 1, 2**23 - 1, 2**24 - 1, 2**24 - 1, 2**31, 2**32 - 1, 2**32 + 1, 2**63 - 1]
REALS = [0.0, 0.0, 0.0, 1.0, 1.0, 2.0, 0.5, 0.1, 3.0, 1e-40, 2.0**24, 2.0**63, 3e38, math.inf]
LITERALS = {
    "i": [*NATURALS, -1, -2, -3, -8, -1000, -(2**31), -(2**63)],
    "n": NATURALS,
    "u": [2**63, 2**64 - 1, 2**64 - 1000],
    "b": [False, True],
    "f": [*REALS, *(-real for real in REALS[2:]), math.nan],
}


class Drawer(random.Random):
    def tree(self, kind, types, depth):
        if kind == "x":
            kind = self.choice("iiuffb")
        elif kind == "n" and depth > 0:
            kind = "u"
        if depth == 0:
            return self.leaf(kind, types)
        operation, kinds = self.choice(FORMS[kind])
        depths = [depth - 1, *(self.randrange(depth) for _ in kinds[1:])]
        self.shuffle(depths)
        operands = [self.tree(k, types, d) for k, d in zip(kinds, depths, strict=True)]
        if operation == "negate" and isinstance(operands[0], int):
            return operands[0]  # The sign would be part of the number.
        return (operation, *operands)

    def leaf(self, kind, types):
        if kind == "w":
            return self.choice([n for n in types if n[0] == "x" and types[n] in INTEGERS])
        if self.random() < (0.1 if kind in "ub" else 0.35):
            return self.choice(LITERALS[kind])
        fitting = {"i": NARROW, "u": ["u64"], "b": ["bool"], "f": FLOATS}.get(kind)
        fitting = fitting or ["u8", "u16", "u32", "u64"]
        if names := [name for name, dtype in types.items() if dtype in fitting]:
            return self.choice(names)
        return ("f32" if kind == "f" else self.choice(fitting), self.choice(list(types)))

    def integer(self, bits, base):
        match self.randrange(5):
            case 0:
                return self.randint(-8, 8)
            case 1:
                return self.choice((1, -1)) * 2 ** self.choice((bits - 1, self.randrange(bits)))
            case 2:
                return self.choice((1, -1)) * 2 ** self.randrange(bits) + self.randint(-3, 3)
            case 3:
                return base + self.randint(-4, 4)
        return self.getrandbits(self.choice((bits, self.randint(1, bits))))

    def real(self, dtype):
        precision, least, greatest = FLOATS[dtype]
        magnitudes = [
            self.choice(REALS),
            self.choice((0.0, 0.0, math.nan, greatest, 2.0**least, 2.0 ** (least - precision + 1))),
            self.randint(0, 12) / 2,
            self.uniform(0, 4),
            math.ldexp(self.uniform(1, 2), self.randint(least - precision, -least)),
            float(abs(self.integer(64, 0))),
        ]
        return self.choice((1, -1)) * self.choice(magnitudes)

    def array(self, dtype, size, base):
        """Integers are often near `base`, as timestamps are."""
        if dtype == "bool":
            return np.array([self.random() < 0.5 for _ in range(size)])
        if dtype in FLOATS:
            with np.errstate(all="ignore"):
                return cast(np.array([self.real(dtype) for _ in range(size)]), dtype)
        values = [self.integer(int(dtype[1:]), base) % 2**64 for _ in range(size)]
        return np.array(values, "u8").astype(FILE_TYPES[dtype])


class Kernel:
    """Sixteen expressions of eight inputs and four scalars, and what each must give."""

    def __init__(self, seed, seen):
        self.name = f"k{seed}"
        self.draw = draw = Drawer(seed)
        pools = [NARROW, NARROW, NARROW, ["i64", "u64"], [*INTEGERS, "bool"], list(FLOATS)[:3]]
        pools += [["f32"], list(FLOATS)]
        self.inputs = {f"x{i}": draw.choice(pool) for i, pool in enumerate(pools)}
        pools = [NARROW, list(INTEGERS), [*INTEGERS, "bool", "f64"], ["f32"]]
        self.scalars = {f"s{i}": draw.choice(pool) for i, pool in enumerate(pools)}
        base = draw.getrandbits(64)
        self.names = {name: (t, draw.array(t, ROWS, base)) for name, t in self.inputs.items()}
        for name, dtype in self.scalars.items():
            self.names[name] = (dtype, draw.array(dtype, 1, base).repeat(ROWS))
        self.outputs = []
        while len(self.outputs) < MOST_OUTPUTS:
            keys, tree, expected = self.draw_output()
            if (identity := (keys, *sorted(self.types_in(tree).items()))) not in seen:
                seen.add(identity)
                self.outputs.append((keys, tree, expected))

    def types_in(self, tree):
        return {word: self.names[word][0] for word in words_of(tree) if word in self.names}

    def draw_output(self):
        """The max of one element is that element."""
        kind, depth = self.draw.choice("iiiuubffffw"), self.draw.randint(1, 4)
        if kind != "w" and self.draw.random() < 0.15:
            source = self.draw.choice([name for name, t in self.inputs.items() if t != "bool"])
            dtype = self.inputs[source]
            tree = self.draw.tree(kind, self.scalars | {"acc": dtype}, depth)
            expected = Evaluation(tree, self.names | {"acc": self.names[source]}, ()).result
            keys = f"map = '{source}', finish = '{text_of(tree)}'"
            if dtype in FLOATS:
                keys += f", acc_dtype = '{'f64' if dtype == 'f64' else 'f32'}'"
        else:
            tree = self.draw.tree(kind, self.inputs | self.scalars, depth)
            keys, wanted = f"map = '{text_of(tree)}'", None
            if kind == "w" or self.draw.random() < 0.15:
                wanted = self.draw.choice(["f32", "f64"])
                keys += f", acc_dtype = '{wanted}'"
            elif kind == "f":
                wanted = Evaluation(tree, self.names, self.inputs).float_type
            expected = Evaluation(tree, self.names, self.inputs, wanted).result
        stored = f"{expected.dtype.kind}{8 * expected.itemsize}".replace("b8", "bool")
        return f"{keys}, out_dtype = '{stored}'", tree, expected

    def text(self):
        # With a gap between elements a lane takes only one, so each expression is compiled once.
        text = f"[kernel.{self.name}]\nshape = {ROWS}\naxes = []\nstrides = 2\n"
        for table, names in (("inputs", self.inputs), ("scalars", self.scalars)):
            text += "".join(f"{table}.{name} = '{dtype}'\n" for name, dtype in names.items())
        for i, (keys, _, _) in enumerate(self.outputs):
            text += f"outputs.o{i} = {{ op = 'max', {keys} }}\n"
        return text


class RandomExpressions(Sandbox):
    def faults_of(self, kernel, target):
        arguments = [f"--output=o{i}=o{i}.npy" for i in range(MOST_OUTPUTS)]
        for name in kernel.inputs:
            np.save(self.folder / name, kernel.names[name][1])
            arguments.append(f"--input={name}={name}.npy")
        for name in kernel.scalars:
            arguments.append(f"--scalar={name}={str(kernel.names[name][1][0].item()).lower()}")
        try:
            self.call(TOOL, "run", "s.fatbin", kernel.name, f"--device=sim:{target}", *arguments)
        except AssertionError as error:
            yield f"{kernel.name} on {target}: {str(error).strip().splitlines()[-1]}"
            return
        for i, (keys, tree, expected) in enumerate(kernel.outputs):
            got = np.load(self.folder / f"o{i}.npy")
            right = got == expected
            if expected.dtype.kind == "f":
                right &= np.signbit(got) == np.signbit(expected)
                right |= np.isnan(got) & np.isnan(expected)
            self.compared += 1
            for row in np.flatnonzero(~right)[:1]:
                read = kernel.types_in(("", tree, keys.split("'")[1]))
                given = [f"{n} = {t}({kernel.names[n][1][row].item()})" for n, t in read.items()]
                yield (
                    f"{kernel.name} on {target}: {keys} gives {got[row]}, not {expected[row]}, "
                    f"for {', '.join(given)}"
                )

    def test_machine_code_gives_what_the_model_does(self):
        first = int(os.environ.get("FOLDSMITH_TEST_SEED", "0"))
        wanted = int(os.environ.get("FOLDSMITH_TEST_EXPRESSIONS", "640"))
        seeds = range(first, first + math.ceil(wanted / MOST_OUTPUTS))
        self.compared = 0
        seen, faults = set(), 0
        for start in range(0, len(seeds), 2 * KERNELS_IN_A_SPEC):
            for parity, target in enumerate(TARGETS):
                group = seeds[start : start + 2 * KERNELS_IN_A_SPEC]
                kernels = [Kernel(seed, seen) for seed in group if seed % 2 == parity]
                if not kernels:
                    continue
                spec = self.write("s.toml", "".join(kernel.text() for kernel in kernels))
                self.call(TOOL, "build", spec, "--targets", target, "-j1")
                for kernel in kernels:
                    for fault in self.faults_of(kernel, target):
                        print(fault, flush=True)
                        faults += 1
        print(f"{self.compared} expressions on {ROWS} values each")
        self.assertEqual(faults, 0)
        self.assertGreaterEqual(self.compared, wanted)
