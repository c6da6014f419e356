"""`foldsmith run` against NumPy itself, and `foldsmith verify` as a user sees it."""

import contextlib
import json
import os
import resource
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np

SPEC = """
name = "demo"
targets = "gfx942, gfx1100"

[kernel.stats]
dtype = "f32"
shape = [5, 6, 7, 33]
axes = [0, 2]
layout = [1, 3, 2, 0]
outputs.sum = { op = "sum" }
outputs.prod = { op = "prod" }
outputs.min = { op = "min" }
outputs.argmax = { op = "argmax" }
outputs.mean = { op = "mean" }
outputs.std = { op = "std", correction = 1 }
outputs.norm2 = { op = "norm2" }
outputs.logsumexp = { op = "logsumexp" }

[kernel.bits]
dtype = "i16"
shape = ["rows", 300]
dims.rows = { max = 20 }
axes = [1]
strides = ["pitch", -1]
outputs.sum = { op = "sum", map = "x // 7 + x % -5" }
outputs.argmin = { op = "argmin" }
outputs.xor = { op = "bit_xor" }
outputs.any = { op = "any", map = "x > 32700" }
outputs.var = { op = "var" }

[kernel.dot]
op = "sum"
shape = [9, 500]
axes = [1]
inputs = { a = "f16", q = { dtype = "bf16", strides = [0, 1] } }
scalars = { scale = "f32" }
map = "a * q"
finish = "acc * scale"
out_dtype = "bf16"

[kernel.centre]
dtype = "f32"
shape = [6, 5, 7]
axes = [0, 2]
inputs = { x = {}, w = { along = [1, 2], layout = [0, 1] }, gain = { along = [] } }
outputs.y = { each = "(x - top) * w * gain", strides = [1, -50, 7] }
outputs.top = { op = "max", map = "x", strides = [3] }

[kernel.single]
op = "norm1"
dtype = "f64"
shape = []
"""

VAST = """
targets = "gfx942"
kernel.vast = { op = "sum", dtype = "f64", shape = 400_000_000 }
kernel.small = { op = "sum", dtype = "f64", shape = 100 }
"""

LAWLESS = """
targets = "gfx942"
[kernel.average]
op = "custom"
dtype = "f32"
shape = [100]
state.v = { identity = "0", map = "x", combine = "(a.v + b.v) / 2" }
"""


def foldsmith(*words, status=0, env=None):
    result = subprocess.run(
        [os.environ["FOLDSMITH"], *words],
        capture_output=True,
        text=True,
        check=False,
        env={**os.environ, **(env or {})},
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


def setUpModule():
    folder = unittest.enterModuleContext(tempfile.TemporaryDirectory())
    unittest.enterModuleContext(contextlib.chdir(folder))
    Path("demo.toml").write_text(SPEC)
    foldsmith("build", "demo.toml")
    probe = subprocess.run(
        [os.environ["FOLDSMITH"], "verify", "demo.fatbin", "--kernel", "single", "--device", "0"],
        capture_output=True,
        text=True,
        check=False,
    )
    # A GPU of another kind gets code of its own.
    if "device 0 is a " in probe.stderr:
        gpu = probe.stderr.split("device 0 is a ")[1].split(",")[0].split(":")[0]
        foldsmith("build", "demo.toml", "--targets", f"gfx942,gfx1100,{gpu}")


def run(kernel, inputs, outputs, *more, version=None):
    words = ["run", "demo.fatbin", kernel, *more]
    for name, array in inputs.items():
        with Path(f"{name}.npy").open("wb") as file:
            np.lib.format.write_array(file, np.asanyarray(array), version)
        words += ["--input", f"{name}={name}.npy"]
    for name in outputs:
        words += ["--output", f"{name}=result_{name}.npy"]
    foldsmith(*words)
    return {name: np.load(f"result_{name}.npy") for name in outputs}


def to_bf16(array):
    bits = np.asarray(array, np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32)


class Run(unittest.TestCase):
    def setUp(self):
        self.random = np.random.default_rng(1)

    def test_each_array_has_its_own_shape(self):
        x = self.random.normal(size=(6, 5, 7)).astype(np.float32)
        w, gain = x[0] + 1, np.float32(3)
        top = x.max((0, 2), keepdims=True)
        for weight, factor in ((w, gain), (w[None], gain[None])):
            results = run("centre", {"x": x, "w": weight, "gain": factor}, ["y", "top"])
            np.testing.assert_array_equal(results["y"], (x - top) * w * gain, strict=True)
            np.testing.assert_array_equal(results["top"], top.ravel(), strict=True)

    def test_floats_agree_with_numpy_however_the_file_was_saved(self):
        x = self.random.uniform(0.5, 1.5, (5, 6, 7, 33)).astype(np.float32)
        wide, axes = x.astype(np.float64), (0, 2)
        expected = {
            "sum": wide.sum(axes),
            "prod": wide.prod(axes),
            "min": wide.min(axes),
            "argmax": x.transpose(1, 3, 0, 2).reshape(6, 33, 35).argmax(-1),
            "mean": wide.mean(axes),
            "std": wide.std(axes, ddof=1),
            "norm2": np.linalg.norm(wide, axis=axes),
            "logsumexp": np.logaddexp.reduce(np.logaddexp.reduce(wide, 2), 0),
        }
        first = run("stats", {"x": x}, expected)
        for name, answer in expected.items():
            self.assertEqual(first[name].dtype, np.int64 if name == "argmax" else np.float32)
            # No result takes more than 35 roundings.
            np.testing.assert_allclose(first[name], answer, rtol=35 * 2.0**-24, err_msg=name)
        for saved, version in [(np.asfortranarray(x), (2, 0)), (x.astype(">f4"), (3, 0))]:
            np.testing.assert_equal(run("stats", {"x": saved}, expected, version=version), first)

    def test_integers_agree_with_numpy_at_any_stride(self):
        x = self.random.integers(-32768, 32768, (11, 300), dtype=np.int16)
        expected = {
            "sum": (x // 7 + x % -5).sum(1),
            "argmin": x.argmin(1),
            "xor": np.bitwise_xor.reduce(x, 1),
            "any": (x > 32700).any(1),
        }
        for more in [[], ["--dim", "pitch=-301", "--device", "sim:gfx1100"]]:
            results = run("bits", {"x": x}, [*expected, "var"], *more)
            for name, answer in expected.items():
                np.testing.assert_array_equal(results[name], answer, name, strict=True)
            np.testing.assert_allclose(results["var"], x.var(1), rtol=300 * 2.0**-53, strict=True)

    def test_bf16_goes_as_float32_and_a_zero_stride_broadcasts(self):
        a = self.random.integers(-8, 9, (9, 500)).astype(np.float16)
        q = self.random.integers(250, 300, 500).astype(np.float32)
        result = run("dot", {"a": a, "q": q}, ["out"], "--scalar", "scale=0.25")["out"]
        np.testing.assert_array_equal(result, to_bf16(a @ to_bf16(q) / 4), strict=True)

    def test_rank_0_and_empty_arrays(self):
        result = run("single", {"x": np.float64(-2.5)}, ["out"])["out"]
        np.testing.assert_array_equal(result, np.array(2.5), strict=True)
        self.assertEqual(
            run("bits", {"x": np.zeros((0, 300), np.int16)}, ["sum"])["sum"].shape, (0,)
        )

    def test_stats(self):
        run("single", {"x": np.float64(1)}, [], "--device", "sim:gfx942", "--stats", "stats.json")
        stats = json.loads(Path("stats.json").read_text())
        instructions = stats.pop("wave_instructions")
        self.assertIn(stats["vector_instructions"], range(1, instructions))
        self.assertGreaterEqual(stats.pop("issue_slots"), stats.pop("vector_instructions"))
        self.assertIn(stats.pop("longest_wave"), range(1, instructions + 1))
        self.assertEqual(stats.pop("round_trips"), 1)
        self.assertGreaterEqual(stats.pop("bytes_loaded"), 8)
        lines = {"line_bytes_read": 128, "line_bytes_written": 128}
        self.assertEqual(stats, {"launches": 1, "workgroups": 1, "bytes_stored": 8, **lines})

    def test_mistakes_are_named_and_write_nothing(self):
        np.save("wide.npy", np.zeros((2, 301), np.int16))
        np.save("long.npy", np.zeros((2, 300), np.int64))
        np.save("tall.npy", np.zeros((21, 300), np.int16))
        for words, status, message in [
            ("bits --input x=wide.npy", 1, "shape (2, 301), but kernel 'bits' takes (rows, 300)"),
            ("bits --input x=long.npy", 1, "holds int64, but kernel 'bits' takes int16"),
            ("bits --input x=tall.npy", 1, "rows"),
            ("bits --input x=demo.toml", 1, "demo.toml: it is not a .npy file"),
            ("bits --input x=tall.npy --device sim:gfx1151", 1, "gfx1151"),
            ("bits --input x=tall.npy --device cuda", 2, "--device takes"),
            ("bits --input y=tall.npy", 2, "has no input 'y' (it has: x)"),
            ("bits", 2, "needs --input x="),
            ("bots", 1, "no kernel 'bots' (it has: stats, bits, dot, centre, single)"),
        ]:
            result = foldsmith(
                "run", "demo.fatbin", *words.split(), "--output", "sum=none.npy", status=status
            )
            self.assertIn(message, result.stderr)
        self.assertFalse(Path("none.npy").exists())


class Verify(unittest.TestCase):
    def test_table_and_json_cover_every_target(self):
        words = ["verify", "demo.fatbin", "--device", "sim", "--kernel", "dot", "--require-all"]
        self.assertRegex(foldsmith(*words).stdout, r"gfx1100 +dot +1/1 +0 +\d+ +passed\n")
        report = json.loads(foldsmith(*words, "--json").stdout)
        self.assertTrue(report["passed"] and report["simulated"])
        passed = {entry["target"] for entry in report["results"] if entry["status"] == "passed"}
        self.assertLessEqual({"gfx942", "gfx1100"}, passed)

    def test_a_numbered_device_is_reached_through_hip(self):
        env = {"FOLDSMITH_HIP_LIBRARY": os.environ["FOLDSMITH_SIM"]}
        env["FOLDSMITH_SIM_DEVICES"] = "gfx942,gfx1100"
        result = foldsmith("verify", "demo.fatbin", "--device", "1", "--json", env=env)
        results = json.loads(result.stdout)["results"]
        self.assertEqual({(r["target"], r["status"]) for r in results}, {("gfx1100", "passed")})

    def test_the_simulator_in_hips_place_is_known_for_what_it_is(self):
        env = {"FOLDSMITH_HIP_LIBRARY": os.environ["FOLDSMITH_SIM"]}
        env["FOLDSMITH_SIM_DEVICES"] = "gfx942"
        words = ["verify", "demo.fatbin", "--kernel", "bits", "--json"]
        for given, meant in [([], "sim"), (["--device", "0"], "sim:gfx942")]:
            self.assertEqual(
                foldsmith(*words, *given, env=env).stdout,
                foldsmith(*words, "--device", meant).stdout,
            )

    def test_a_case_for_which_the_host_has_no_room_is_not_checked(self):
        Path("vast.toml").write_text(VAST)
        foldsmith("build", "vast.toml")
        command = [os.environ["FOLDSMITH"], "verify", "vast.fatbin", "--device=sim", "-j1"]
        result = subprocess.run(
            [*command, "--max-elements", str(2**32)],
            capture_output=True,
            text=True,
            check=False,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31)),
        )
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertRegex(result.stdout, r"vast .* skipped\n.* small .* passed\n")
        self.assertRegex(result.stdout, r"vast on gfx942: variant \w+: memory ran out\n")

    def test_what_did_not_run_is_never_a_pass(self):
        words = ["verify", "demo.fatbin", "--device", "sim", "--max-elements", "1000"]
        self.assertRegex(foldsmith(*words).stdout, r"dot on .*needs --max-elements \d+")
        foldsmith(*words, "--require-all", status=1)
        foldsmith(*words, "--kernel", "dot", status=1)

    def test_a_broken_law_fails_with_a_command_that_shows_it_again(self):
        Path("lawless.toml").write_text(LAWLESS)
        foldsmith("build", "lawless.toml", "-o", "it's here")
        first = foldsmith("verify", "it's here/lawless.fatbin", "--device", "sim", status=1)
        self.assertIn("the identity {v = 0} is not one", first.stderr)
        command = shlex.split(first.stderr.split("to reproduce: ")[1])
        self.assertEqual(foldsmith(*command[1:], status=1).stderr, first.stderr)
