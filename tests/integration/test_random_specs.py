"""A valid spec never meets a compiler error: random fused and custom kernels build, and verify.

FOLDSMITH_TEST_KERNELS and FOLDSMITH_TEST_SEED say how many are drawn, and from which seed on.
"""

import json
import os
import random

from harness import TOOL, Sandbox

INTEGERS = [f"{kind}{bits}" for kind in "iu" for bits in (8, 16, 32, 64)]
FLOATS = ["f16", "bf16", "f32", "f64"]
FP8 = ["f8e4m3fn", "f8e5m2", "f8e4m3fnuz", "f8e5m2fnuz"]
FUNCTIONS = "sqrt rsqrt floor ceil trunc round exp exp2 expm1 log log2 log1p tanh erf sin cos"
OPS = "sum prod min max absmax argmin argmax mean var std norm1 norm2 logsumexp any count_nonzero"
SHAPES = [
    "shape = []",
    "shape = [5, 3]\naxes = []",
    "shape = [70, 3]\naxes = 1",
    "shape = [9, 100]\naxes = 1",
    "shape = [3, 1031]\naxes = 1",
    "shape = 40000",
    "shape = [300, 3]\naxes = 0",
    "shape = [200, 36]\naxes = 0",
    "shape = [5, 3, 49]\naxes = [0, 2]",
    "shape = [4, 5, 6, 7]\naxes = [1, 3]\nlayout = [1, 3, 0, 2]",
    "shape = [6, 50]\naxes = 1\nstrides = [-120, 2]",
    "shape = ['rows', 16]\naxes = 1\ndims.rows.max = 40",
]
# Each type of field, with identities and the combines that they are the identity of.
LAWS = {
    "bool": [("true", "{a} && {b}"), ("false", "{a} | {b}"), ("false", "{a} != {b}")],
    "i32": [("0", "{a} + {b}"), ("-2147483648", "max({a}, {b})"), ("-1", "{a} & {b}")],
    "u32": [("1", "{a} * {b}"), ("0xffffffff", "{a} < {b} ? {a} : {b}")],
    "i64": [("0", "{a} ^ {b}"), ("-9223372036854775808", "max({a}, {b})")],
    "u64": [("0", "{a} + {b}"), ("18446744073709551615", "min({a}, {b})")],
    "f32": [("-inf", "max({a}, {b})")],
    "f64": [("inf", "min({a}, {b})")],
}
PATTERNS = {
    "integer": [
        *(
            f"({{integer}} {sign} {{integer}})"
            for sign in ["+", "-", "*", "//", "%", "&", "|", "^", "<<", ">>"]
        ),
        *(f"{dtype}({{number}})" for dtype in INTEGERS[:-1]),
        "i64(u64({number}) // u64({integer}))",
        "(~{integer})",
        "(-{integer})",
        "abs({integer})",
        "({truth} + {truth})",
        "({truth} ? {integer} : {integer})",
    ],
    "number": [
        *(f"({{number}} {sign} {{number}})" for sign in "+-*/" * 3),
        *(f"{name}({{number}})" for name in [*FUNCTIONS.split(), *FLOATS, "abs", "-"]),
        *(f"{name}({{number}}, {{number}})" for name in ("min", "max", "pow")),
        *(f"{name}({{number}}, {{number}}, {{number}})" for name in ("fma", "clamp")),
        *["{integer}"] * 6,
        "({truth} ? {number} : {number})",
        "({truth} * {number})",
    ],
    "truth": [
        *(f"({{number}} {sign} {{number}})" for sign in ["==", "!=", "<", "<=", ">", ">="]),
        *(f"({{truth}} {sign} {{truth}})" for sign in ["&&", "||", "&", "|", "^", "=="]),
        *(f"{name}({{number}})" for name in ("isnan", "isinf", "isfinite", "bool")),
        "(!{integer})",
        "(~{truth})",
    ],
}
LITERALS = {
    "integer": ["0", "3", "64", "-1", "9223372036854775807", "-9223372036854775808"],
    "number": ["0.5", "-0.0", "1e-40", "3e38", "2", "inf", "nan"],
    "truth": ["true", "false"],
}


class Writer(random.Random):
    def expression(self, kind, names, depth):
        """`names` maps what may be read to its type, or to None if the spec leaves that open."""
        if depth > 0:
            operands = [
                part if i % 2 == 0 else self.expression(part, names, self.randrange(depth))
                for i, part in enumerate(self.choice(PATTERNS[kind]).replace("}", "{").split("{"))
            ]
            return "".join(operands)
        if not names or self.random() < 0.15:
            return self.choice(LITERALS[kind])
        name = self.choice(list(names))
        if kind == "truth":
            return name if names[name] == "bool" else f"({name} > 0)"
        if names[name] in ("u64", None):
            return f"{'f64' if kind == 'number' else 'i64'}({name})"
        return name if kind == "number" or names[name] in INTEGERS else f"i32({name})"

    def anything(self, names):
        kind = self.choice(["number", "number", "integer", "truth"])
        return self.expression(kind, names, self.randrange(4))

    def kernel(self):
        text = f"[kernel.k]\n{self.choice(SHAPES)}\n"
        inputs = self.parameters("in", ["bool", *INTEGERS, *FLOATS, *FP8], 1)
        scalars = self.parameters("s", ["bool", *INTEGERS, "f32", "f64"], 0)
        for table, names in (("inputs", inputs), ("scalars", scalars)):
            text += "".join(f"{table}.{name} = '{dtype}'\n" for name, dtype in names.items())
        in_map = inputs | scalars | {"index": "i64", "count": "i64"}
        in_finish = scalars | {"count": "i64"}
        for i in range(self.randint(1, 4)):
            text += f"[kernel.k.outputs.o{i}]\n"
            own = {}
            form = self.choice(["op", "op", "bits", "custom", "derived"][: 5 if i else 4])
            if form == "custom":
                text += "op = 'custom'\n"
                for field, dtype in self.parameters("f", list(LAWS), 1).items():
                    identity, combine = self.choice(LAWS[dtype])
                    combine = combine.format(a=f"a.{field}", b=f"b.{field}")
                    text += f"state.{field} = {{ dtype = '{dtype}', identity = '{identity}', "
                    text += f"map = '{dtype}({self.anything(in_map)})', combine = '{combine}' }}\n"
                    own[f"acc.{field}"] = dtype
            elif form != "derived":
                op = self.choice(OPS.split() if form == "op" else ["bit_and", "bit_or", "bit_xor"])
                operand = self.anything(in_map)
                operand = operand if form == "op" else f"{self.choice(INTEGERS)}({operand})"
                text += f"op = '{op}'\nmap = '{operand}'\n"
                own["acc"] = None
            if self.random() < 0.5 or not own:
                text += f"finish = '{self.anything(own | in_finish)}'\n"
            else:
                text += f"finish = '{self.choice(list(own))}'\n"
            if self.random() < 0.3:
                text += f"out_dtype = '{self.choice(['bool', *INTEGERS[2:4], *FLOATS])}'\n"
            in_finish[f"o{i}"] = None
        return text

    def parameters(self, prefix, dtypes, least):
        return {f"{prefix}{i}": self.choice(dtypes) for i in range(self.randint(least, 3))}

    def tuning(self, target):
        return (
            f"format = 1\n[tuned.k.{target}]\nblock_size = {64 << self.randrange(5)}\n"
            f"loads_in_flight = {1 << self.randrange(5)}\n"
            f"nontemporal = {self.choice(['true', 'false'])}\n"
        )


class RandomSpecs(Sandbox):
    def test_valid_specs_build_and_verify(self):
        first = int(os.environ.get("FOLDSMITH_TEST_SEED", "0"))
        kernels = int(os.environ.get("FOLDSMITH_TEST_KERNELS", "12"))
        cases = decisive = 0
        for seed in range(first, first + kernels):
            writer = Writer(seed)
            target = ("gfx942", "gfx1100", "gfx90a", "gfx1151")[seed % 4]
            spec = self.write("s.toml", f"targets = '{target}'\n{writer.kernel()}")
            tuning = self.write("t.toml", writer.tuning(target) if seed % 3 == 0 else "format = 1")
            with self.subTest(seed=seed, spec=spec.read_text()):
                self.call(TOOL, "build", spec, "--tuning", tuning)
                report = self.call(TOOL, "verify", "s.fatbin", "--device=sim", "--json", "-j1")
                (result,) = json.loads(report)["results"]
                self.assertGreater(result["cases"], 0)
                cases += result["cases"]
                # Random expressions are often constant, which is listed too, and rightly.
                decisive += not any(gap.startswith("variant") for gap in result["not_run"])
        print(f"{cases} cases of {kernels} kernels; {decisive} had every output bounded")
        self.assertGreaterEqual(cases, 4 * kernels)
        self.assertGreaterEqual(decisive, 3 * kernels // 4)
