"""`foldsmith explain`."""

import json
import math

import numpy as np
from harness import SOURCE, TOOL, Sandbox

LLM = SOURCE / "examples/llm.toml"


class Explain(Sandbox):
    def explain(self, *arguments, status=0):
        return self.call(TOOL, "explain", LLM, *arguments, status=status)

    def test_text_shows_each_pass_and_the_launches(self):
        text = self.explain("channel_mean_nhwc", "--dim", "n=32", "--target", "gfx942")
        for line in (
            r"drop size-1 axes +no change",
            r"order by stride +shape \[32, 56, 56, 64\], axes \[0, 1, 2\]",
            r"merge neighbours +shape \[100352, 64\], axes \[0\]",
            r"strategy +columns",
            r"gfx942 \(wave64; 304 CUs",
            r"channel_mean_nhwc__columns: grid \[1, \d+, 1\], block 256",
        ):
            self.assertRegex(text, line)

    def test_a_derived_kernel_is_printed_as_a_spec_that_builds(self):
        text = (SOURCE / "recipes/cross_entropy_mean.toml").read_text()
        self.write("loss.toml", text + 'gradient = ["logits"]\n')
        explain = [TOOL, "explain", "--target", "gfx942", "--dim", "rows=4096"]
        self.write("copy.toml", self.call(*explain, "loss.toml").split("`gradient`:\n")[1])
        self.call(TOOL, "build", "copy.toml", "--targets", "gfx942")
        derived, copy = (
            json.loads(self.call(*explain, spec, "--json"))["kernels"][-1]
            for spec in ("loss.toml", "copy.toml")
        )
        self.assertIn("[kernel.cross_entropy_mean_backward]", derived.pop("spec"))
        self.assertEqual(derived, copy)
        # The rows are counted first, so that one launch reads the logits.
        self.assertEqual(len(derived["targets"][0]["variants"][0]["launches"]), 2)

    def test_json_covers_every_kernel_and_target(self):
        kernels = {k["name"]: k for k in json.loads(self.explain("--json"))["kernels"]}
        self.assertEqual(len(kernels), 7)
        nchw = kernels["channel_mean_nchw"]
        self.assertEqual(nchw["canonical"]["shape"], ["n", 64, 3136])
        self.assertEqual(nchw["canonical"]["axes"], [0, 2])
        self.assertEqual([t["wave_size"] for t in nchw["targets"]], [64] * 2 + [32] * 7)

    def test_dims_choose_what_the_loader_launches(self):
        self.call(TOOL, "build", LLM, "--targets", "gfx1100")
        for n in (0, 3, 1000, 1000000):
            values = self.folder / "x.npy"
            np.save(values, np.ones(n, np.float32))
            run = ["run", "llm.fatbin", "total", "--device", "sim:gfx1100", "--input", "x=x.npy"]
            self.call(TOOL, *run, "--output", "out=out.npy", "--stats", "stats.json")
            stats = json.loads((self.folder / "stats.json").read_text())
            text = self.explain("total", "--dim", f"n={n}", "--target", "gfx1100", "--json")
            (variant,) = json.loads(text)["kernels"][0]["targets"][0]["variants"]
            grids = [launch["grid"] for launch in variant["launches"]]
            self.assertEqual(stats["launches"], len(grids))
            self.assertEqual(stats["workgroups"], sum(map(math.prod, grids)))

    def test_mistakes_are_named(self):
        self.assertIn("no kernel 'totl'", self.explain("totl", status=1))
        self.assertIn("--dim m:", self.explain("total", "--dim", "m=1", status=1))
        self.assertRegex(self.explain("greedy_f16", "--dim", "batch=513", status=1), "batch.*512")
