"""examples/pytorch, as a user runs it: from an installed wheel, outside the checkout."""

import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
from harness import BUILD, SETTINGS, SOURCE, Sandbox

COMGR = Path(SETTINGS["FOLDSMITH_COMGR_LIBRARY"])
# Runs the example, and counts the launches of each kernel.
COUNTING = """
import collections, json, runpy
from torch.profiler import profile

with profile() as record:
    example = runpy.run_path("pytorch/swap.py", run_name="__main__")
names = (event.name for event in record.events())
print(example["foldsmith"].__file__)
print(json.dumps(collections.Counter(name[5:] for name in names if name.startswith("llm::"))))
"""


class Models(Sandbox):
    def install_wheel(self):
        """Packages are made only from the pinned environment. Any other build is installed."""
        environment = COMGR.parents[1]
        if not (environment / "conda-meta").is_dir():
            return self.install() / "lib/python"
        script = SOURCE / "packaging/make_packages.py"
        python = environment / "bin/python3"
        self.call(python, script, "--build", BUILD, "--output", "dist", "--wheel", status=0)
        (wheel,) = self.folder.glob("dist/*.whl")
        pip = ["-m", "pip", "install", "--no-index", "--no-deps", "--no-cache-dir"]
        self.call(python, *pip, "--target", "site", wheel, status=0)
        return self.folder / "site"

    def test_they_give_what_the_originals_do(self):
        site = self.install_wheel()
        shutil.copytree(SOURCE / "examples/pytorch", self.folder / "pytorch")
        variables = {"PYTHONPATH": site, "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
        variables["FOLDSMITH_COMGR_LIBRARY"] = COMGR
        printed = self.call(sys.executable, "-c", COUNTING, status=0, **variables)

        def found(label):
            values = re.findall(rf"(?m)^  {label} *(.*)$", printed)
            self.assertEqual(len(values), 2, printed)
            return values

        self.assertLess(max(map(float, found("logits differ by"))), 2e-5)
        self.assertEqual(found("greedy tokens, swapped:"), found("greedy tokens, original:"))
        for sampled, greedy in zip(
            found("sampled tokens:"), found("greedy tokens, swapped:"), strict=True
        ):
            self.assertNotEqual(sampled, greedy)
        ours, theirs = (
            np.array([line.split() for line in found(f"losses, {name}:")], float)
            for name in ("swapped", "original")
        )
        np.testing.assert_allclose(ours, theirs, rtol=1e-5)
        self.assertEqual(theirs.shape, (2, 5))
        self.assertTrue((theirs[:, -1] < 0.8 * theirs[:, 0]).all())

        self.assertIn(f"\n{site}/foldsmith/__init__.py\n", printed)
        calls = json.loads(re.search(r"(?m)^\{.*\}$", printed)[0])
        # Five steps of two layers. A layer has two norms, or four in Qwen3, and a model one more.
        each_step = {"rms_norm": 5 + 9, "rope": 8, "silu_mul": 4, "route": 2, "cross_entropy": 2}
        for kernel, count in each_step.items():
            self.assertEqual(calls[f"{kernel}_backward"], 5 * count, kernel)
        self.assertEqual(calls["sample"], 32)
