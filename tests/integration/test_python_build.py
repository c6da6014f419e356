"""foldsmith.build and foldsmith.simulate, each time in a new process."""

import subprocess
import sys

from harness import BUILD, SETTINGS, Sandbox, sums

SPEC = '[kernel.total]\nop = "sum"\ndtype = "f32"\nshape = ["n"]\n'
WRONG = SPEC.replace("sum", "summ").replace("f32", "f33")
START = f"""
import os, pickle, sys, warnings, foldsmith, numpy as np
SPEC, WRONG, X = {SPEC!r}, {WRONG!r}, np.float32([1, 2, 3])
def error_of(function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
    except Exception as error:
        return error
"""


class Python(Sandbox):
    def setUp(self):
        super().setUp()
        if not any(BUILD.glob("python/foldsmith/*.so")):
            self.skipTest("the Python package is not built")
        self.environment["PYTHONPATH"] = f"{BUILD / 'python'}:{self.folder / 'site'}"

    def python(self, script, **variables):
        return self.call(sys.executable, "-B", "-c", START + script, **variables)


class Build(Python):
    def test_a_file_or_a_text_is_built_for_the_devices_and_runs(self):
        self.write("-a b/sums.toml", SPEC)
        output = self.python("""
foldsmith.simulate("gfx1100@4")
for library in (foldsmith.build("-a b/sums.toml"), foldsmith.build(text=SPEC)):
    print(library, library.total(X))
print(error_of(foldsmith.build(text=SPEC, targets=["gfx942", "gfx90a"]).total, X))
""").splitlines()
        self.assertEqual(output[0], "<foldsmith.Library sums: total> 6.0")
        self.assertEqual(output[1], "<foldsmith.Library kernels: total> 6.0")
        self.assertRegex(output[2], "gfx1100.*gfx90a.*gfx942")
        self.assertEqual(list(self.temporary.iterdir()), [])

    def test_an_edited_spec_is_built_again(self):
        output = self.python("""
foldsmith.simulate("gfx942")
for op in ("sum", "max"):
    with open("k.toml", "w") as file:
        file.write(SPEC.replace("sum", op))
    print(foldsmith.build("k.toml").total(X))
""")
        self.assertEqual(output, "6.0\n3.0\n")

    def test_of_eight_processes_that_start_together_one_compiles(self):
        self.write("k.toml", sums(2) + SPEC)
        build = "foldsmith.build('k.toml', targets='gfx942')"
        self.python(build, FOLDSMITH_CACHE_DIR="alone")
        script = f"{START}foldsmith.simulate('gfx942'); input(); print({build}.total(X))"
        options = {"cwd": self.folder, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        environment = self.environment | {"FOLDSMITH_CACHE_DIR": "together"}
        ranks = [
            subprocess.Popen([sys.executable, "-Bc", script], env=environment, **options)
            for _ in range(8)
        ]
        for rank in ranks:
            rank.stdin.write(b"\n")
            rank.stdin.flush()
        self.assertEqual([rank.communicate()[0] for rank in ranks], [b"6.0\n"] * 8)
        # This file grows with each entry stored. Every build may store two notes of one block.
        alone, together = (
            (self.folder / cache / "foldsmith-v1/usage").stat().st_size
            for cache in ("alone", "together")
        )
        self.assertLessEqual(together, alone + 2 * 7)

    def test_a_cached_build_does_not_load_the_compiler(self):
        script = "foldsmith.build(text=SPEC, targets='gfx942')"
        for loads_it in (True, False):
            output = self.python(script, LD_DEBUG="files", FOLDSMITH_CACHE_DIR="cache")
            self.assertEqual("libamd_comgr" in output, loads_it)

    def test_errors_have_their_places(self):
        self.write("wrong.toml", WRONG)
        for arguments, name in (("'wrong.toml'", "wrong.toml"), ("text=WRONG", "kernels.toml")):
            output = self.python(f"""
error = pickle.loads(pickle.dumps(error_of(foldsmith.build, {arguments}, targets="gfx942")))
assert isinstance(error, foldsmith.SpecError) and isinstance(error, ValueError)
print(error.filename, error.line, error.column, error, sep="|")
""")
            self.assertRegex(output, rf"^{name}\|2\|6\|{name}:2:6: error: .*did you mean 'sum'\?\n")
            self.assertIn(f'op = "summ"\n       ^\n{name}:3:9: error: ', output)

    def test_other_failures_and_warnings(self):
        self.write("t.toml", "format = 1\n[tuned.gone.gfx942]\nblock_size = 128\n")
        output = self.python("""
for keywords in ({}, {"spec": SPEC}, {"spec": "none.toml"}, {"text": SPEC, "targets": "MI300X"}):
    print(repr(error_of(foldsmith.build, **keywords)))
warnings.simplefilter("error")
print(repr(error_of(foldsmith.build, text=SPEC, targets="gfx942", tuning="t.toml")))
""")
        self.assertRegex(
            output,
            "^TypeError.*\nTypeError.*text=.*\nFileNotFoundError.*\n"
            "Error\\(.unknown target 'mi300x'.*\nUserWarning.*gone.*\n$",
        )


class Simulate(Python):
    def test_it_is_never_chosen_silently_or_handed_to_other_processes(self):
        output = self.python(
            """
print(error_of(foldsmith.build, text=SPEC))
library = foldsmith.build(text=SPEC, targets="gfx942")
print(error_of(library.total, X))
before = dict(os.environ)
foldsmith.simulate("gfx942")
print(library.total(X), os.environ == before)
""",
            HIP_VISIBLE_DEVICES="-1",
        )
        self.assertRegex(output, r"^(.*foldsmith\.simulate.*\n){2}6.0 True\n$")

    def test_a_mistake_can_be_corrected_but_a_choice_is_final(self):
        output = self.python("""
print(error_of(foldsmith.simulate, "gfx1"))
foldsmith.simulate("gfx942")
foldsmith.simulate("gfx942")
print(error_of(foldsmith.simulate, "gfx1100"))
""")
        self.assertRegex(
            output, "cannot simulate 'gfx1': .*\nthis process already simulates gfx942"
        )


class Compiler(Python):
    def errors(self, **variables):
        """What goes wrong in the tool, and then in the simulator."""
        return self.python(
            """
print(error_of(foldsmith.build, text=SPEC, targets="gfx942"))
print(error_of(foldsmith.simulate, "gfx942"))
assert "torch" not in sys.modules
""",
            **variables,
        )

    def test_that_of_pytorch_or_of_pips_rocm_comes_first(self):
        for name in ("_rocm_sdk_core/lib/libamd_comgr.so.3", "torch/lib/libamd_comgr.so"):
            library = self.write(f"site/{name}", "not a library")
            self.write(f"site/{name.split('/')[0]}/__init__.py", "raise ImportError")
            output = self.errors(ROCM_PATH="/opt/rocm")
            self.assertEqual(output.count(f"cannot load the GPU compiler {library}:"), 2, output)
        comgr = SETTINGS["FOLDSMITH_COMGR_LIBRARY"]
        self.assertEqual(self.errors(FOLDSMITH_COMGR_LIBRARY=comgr), "None\nNone\n")
