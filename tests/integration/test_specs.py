"""Specs as people write them, the limits on them, `foldsmith init` and the JSON Schema."""

import importlib.util
import json
import os
import re
import tomllib

from harness import SOURCE, TOOL, Sandbox, contents

CLEAN = """targets = ["gfx90a", "gfx1100"]

[kernel.k]
op = "max"
dtype = "f16"
out_dtype = "f32"
shape = [64]
axes = [0]
"""
# Each makes the same spec of CLEAN.
REWRITES = [
    {"targets": "\ufefftargets"},
    {"\n": "\r\n"},
    {"\n": "  # größe\n", " = ": "\t=\t", '"': "'"},
    {"max": "MAX", "f16": "F16", "gfx90a": "GFX90A"},
    {"max": "amax", "f16": "half", "f32": "float"},
    {"f16": "fp16", "f32": "Float32"},
    {"axes = [0]": "axis = -1", "[64]": "64"},
    {"axes = [0]\n": "layout = 0"},
    {'["gfx90a", "gfx1100"]': '"gfx90a,gfx1100"'},
    {'["gfx90a", "gfx1100"]': '"gfx1100;gfx90a;"'},
    {'["gfx90a", "gfx1100"]': '[" gfx90a  gfx1100", "gfx90a"]'},
]

# Words of C, C++, their headers, the templates and the generated code. A spec may use any of them.
WORDS = (
    "int class register NULL EOF errno linux unix main assert fs min max abs sqrt f32 State "
    "Reduction FS_DEVICE barrier stream workspace workspace_bytes out_bytes dims inputs arguments "
    "in0 out0 value0 e a b size_t tail_"
)


def kernel(more):
    return f"[kernel.k]\ndtype = 'f32'\nshape = 'n'\nop = 'sum'\n{more}\n"


class Specs(Sandbox):
    def test_every_way_of_writing_gives_the_clean_specs_files(self):
        self.call(TOOL, "build", self.write("s.toml", CLEAN), "-o", "clean")
        for number, rewrite in enumerate(REWRITES):
            text = CLEAN
            for old, new in rewrite.items():
                self.assertIn(old, text)
                text = text.replace(old, new)
            with self.subTest(spec=text):
                self.call(TOOL, "build", self.write("s.toml", text), "-o", str(number))
                self.assertEqual(
                    contents(self.folder / str(number)), contents(self.folder / "clean")
                )

    def test_errors_come_together_and_nothing_is_written(self):
        errors = SOURCE / "tests/unit/spec/errors"
        output = self.call(TOOL, "build", "geometry.toml", "-o", self.folder, cwd=errors, status=1)
        self.assertEqual(output, (errors / "geometry.txt").read_text())
        self.assertEqual(contents(self.folder), {})

    def test_awkward_names_work_in_every_role(self):
        spec = "name = 'template'\ntargets = 'gfx1100'\n"
        # Each name is a dim and an input, and then a dim and a scalar or an output.
        for at in range(0, len(WORDS.split()), 8):
            words = WORDS.split()[at : at + 8]
            shape = f"dtype = 'f32'\nshape = {[1] * len(words)}\nstrides = {words}\n"
            total = " + ".join(words)
            spec += f"[kernel.{words[0]}]\n{shape}inputs = {words}\nop = 'sum'\nmap = '{total}'\n"
            spec += f"[kernel.{words[1]}]\n{shape}op = 'sum'\nfinish = 'acc + {total}'\n"
            spec += "".join(f"scalars.{word} = 'f32'\n" for word in words)
            spec += f"[kernel.{words[2]}]\n{shape}"
            spec += "".join(f"outputs.{word}.op = 'sum'\n" for word in words)
            spec += f"outputs.total.finish = '{total}'\n"
        self.call(TOOL, "build", self.write("s.toml", spec))
        self.call(TOOL, "verify", "template.fatbin", "--device", "sim")
        headers = "".join(f"#include <{name}.h>\n" for name in ("assert", "errno", "math", "stdio"))
        app = self.write("app.c", headers + '#include "template.c"\n')
        flags = ["-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-I", SOURCE / "runtime/include"]
        self.call(self.program("gcc"), *flags, app)
        app = self.write("app.cpp", headers + '#include "template.h"\n')
        self.call(self.program("g++"), *flags, app)

    def test_a_limit_is_the_first_error_and_no_false_one_follows(self):
        head = "[kernel.k]\ndtype = 'f32'\nshape = [4]\n"
        outputs = "outputs.first.finish = 'o31'\n"
        outputs += "".join(f"outputs.o{i}.op = 'sum'\n" for i in range(32))
        fields = "op = 'custom'\nfinish = 'acc.f32'\n" + "".join(
            f"state.f{i} = {{ identity = 0, map = 'x', combine = 'a.f{i} + b.f32' }}\n"
            for i in range(33)
        )
        scalars = "op = 'sum'\nmap = 'x * s16'\n"
        scalars += "".join(f"scalars.s{i} = 'f32'\n" for i in range(17))
        for text, limit in (
            (outputs, "32 outputs"),
            (fields, "32 fields"),
            (scalars, "16 scalars"),
        ):
            self.write("s.toml", "typo = 1\n" + head + text)
            errors = re.findall("error: (.*)", self.call(TOOL, "build", "s.toml", status=1))
            self.assertEqual(len(errors), 2, errors)
            self.assertEqual(errors[0], f"more than the limit of {limit}")
            self.assertIn("'typo'", errors[1])

    def test_a_fat_binary_in_place_of_a_spec_is_named_as_one(self):
        fixtures = SOURCE / "tests/fixtures"
        large = self.folder / "large.fatbin"
        large.write_bytes((fixtures / "format1.fatbin").read_bytes() + bytes(2 << 20))
        for file in (large, fixtures / "format1.compressed.fatbin"):
            for command in ("build", "explain", "tune"):
                self.assertRegex(
                    self.call(TOOL, command, file, status=1),
                    r"\Afoldsmith: error: .* is a fat binary, [ -~]*`foldsmith inspect`\n\Z",
                )

    def test_input_past_a_limit_is_refused_under_a_cap_on_memory_and_time(self):
        """tests/unit/spec has the other limits."""
        os.truncate(self.write("huge.toml", ""), 8 << 30)
        self.write("nested.toml", "a = " + "[" * 500_000)
        self.write("deep.toml", kernel("map = '" + "(" * 500_000 + "'"))
        lists = "op = ['sum', 'min', 'max', 'mean'], dtype = ['i8', 'u8', 'f16', 'f32'], shape = 1"
        self.write("many.toml", "".join(f"kernel.k{i} = {{ {lists} }}\n" for i in range(9000)))
        self.write("fine.toml", kernel(""))
        capped = ("sh", "-c", 'ulimit -d 200000 && ulimit -t 5 && exec "$@"', "sh", TOOL, "build")
        for arguments, message in [
            (["huge.toml"], "limit of 1048576 bytes"),
            (["/dev/zero"], "limit of 1048576 bytes"),
            (["nested.toml"], "nested deeper than the limit of 16"),
            (["deep.toml"], "deeper than the limit of 64"),
            (["many.toml"], "limit of 4096 kernels"),
            (["fine.toml", "--tuning", "huge.toml"], "limit of 8388608 bytes"),
            (["fine.toml", "--tuning", "nested.toml"], "nested deeper than the limit of 16"),
        ]:
            with self.subTest(arguments=arguments):
                output = self.call(*capped, *arguments, status=1)
                self.assertIn(message, output)
                self.assertLess(len(output), 1000)

    def test_init_writes_a_spec_that_builds_and_replaces_nothing(self):
        self.assertIn("wrote kernels.toml", self.call(TOOL, "init"))
        self.assertEqual(self.call(TOOL, "init", "-"), (self.folder / "kernels.toml").read_text())
        self.call(TOOL, "build", "kernels.toml", "--targets", "gfx942")
        self.assertIn(" kernels_total(", (self.folder / "kernels.h").read_text())

        mine = self.write("kernels.toml", "mine")
        self.assertIn("exists already", self.call(TOOL, "init", status=1))
        self.assertEqual(mine.read_text(), "mine")

        for given, file, name in [
            ("new/my-ops", "new/my-ops.toml", "my_ops"),
            ("new", "new/kernels.toml", "kernels"),
            ("3d.toml", "3d.toml", "kernels"),
            ("math.toml", "math.toml", "kernels"),
        ]:
            self.call(TOOL, "init", given)
            self.assertEqual(tomllib.loads((self.folder / file).read_text())["name"], name)


class Schema(Sandbox):
    """tests/unit/spec checks that the schema has the reader's keys, words and limits."""

    def setUp(self):
        super().setUp()
        if importlib.util.find_spec("fastjsonschema") is None:
            self.skipTest("fastjsonschema is not installed")
        self.library = importlib.import_module("fastjsonschema")
        schema = json.loads((SOURCE / "packaging/foldsmith.schema.json").read_text())
        self.validate = self.library.compile(schema)

    def test_it_accepts_every_spec_of_the_project(self):
        texts = [path.read_text() for path in SOURCE.glob("examples/**/*.toml")]
        for page in ("spec", "stages", "expressions", "custom-reducers"):
            manual = (SOURCE / f"docs/{page}.md").read_text()
            texts += re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)
        self.assertGreater(len(texts), 5)
        for text in [*texts, self.call(TOOL, "init", "-")]:
            with self.subTest(spec=text):
                self.validate(tomllib.loads(text))

    def test_it_refuses_mistakes_that_the_reader_refuses(self):
        self.validate(tomllib.loads(kernel("")))
        for mistake in [
            "axs = 0",
            "axes = [0, 0]",
            "out_dtype = 'f33'",
            "dims.n = 4",
            "dims.n.multiple_of = 0",
            "scalars.2x = 'f32'",
            "inputs.x.stride = 1",
            "determinism = true",
        ]:
            with self.subTest(mistake=mistake):
                self.call(TOOL, "build", self.write("s.toml", kernel(mistake)), status=1)
                with self.assertRaises(self.library.JsonSchemaValueException):
                    self.validate(tomllib.loads(kernel(mistake)))
