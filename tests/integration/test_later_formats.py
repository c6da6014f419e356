"""The fixtures of spec formats 2 and 3 open and run, and their specs keep their meaning."""

import json

import numpy as np
from harness import SOURCE, TOOL, Sandbox

X = np.float32(np.arange(24) * 7 % 24).reshape(3, 8)
W = np.float32([1, 2, 3, 4, -1, -2, -3, -4])
BEST = np.argsort(-X)[:, :2]
# Each kernel's inputs, and the outputs that they must give.
CALLS = {
    "center": (
        {"x": X, "w": W},
        {"y": (X - X[:, :-1].min(1, keepdims=True)) * W, "place": np.arange(24).reshape(3, 8)},
    ),
    "best": ({"x": X}, {"values": np.take_along_axis(X, BEST, 1), "indices": BEST}),
    "totals": (
        {"x": X.ravel(), "offsets": np.int32([0, 8, 8, 24])},
        {"out": [X[0].sum(), 0, X[1:].sum()]},
    ),
}


class Format2(Sandbox):
    fixture = SOURCE / "tests/fixtures/format2.fatbin"
    calls = CALLS
    file_format = 2

    def check(self, fatbin):
        for kernel, (inputs, outputs) in self.calls.items():
            for name, array in inputs.items():
                np.save(self.folder / name, array)
            words = [f"--input={name}={name}.npy" for name in inputs]
            words += [f"--output={name}={name}.npy" for name in outputs]
            for target in ("gfx942", "gfx1100"):
                self.call(TOOL, "run", fatbin, kernel, f"--device=sim:{target}", *words)
                for name, expected in outputs.items():
                    np.testing.assert_array_equal(np.load(self.folder / f"{name}.npy"), expected)

    def identity(self, fatbin):
        report = json.loads(self.call(TOOL, "inspect", fatbin, "--json"))
        return report["format"], report["interface_id"]

    def test_the_fat_binary_runs_and_verifies(self):
        self.assertEqual(self.identity(self.fixture)[0], self.file_format)
        self.check(self.fixture)
        self.call(TOOL, "verify", self.fixture, "--device", "sim", "--max-elements", "20000")

    def test_the_spec_builds_to_the_same_interface(self):
        self.call(TOOL, "build", self.fixture.with_suffix(".toml"), "-o", ".")
        self.check(self.fixture.name)
        self.assertEqual(self.identity(self.fixture.name)[1], self.identity(self.fixture)[1])


def calls_of_format_3():
    x, row, table = X.reshape(3, 2, 4), np.int32([3, 0, 1]), np.float32(np.arange(16)).reshape(4, 4)
    moved = np.zeros((4, 2, 4))
    moved[row] = x
    peak = (x - x.min((1, 2), keepdims=True) + table[row, None] + 1).max(2)
    outputs = {"peak": peak, "total": x.sum(0), "moved": moved, "small": np.minimum(x, 7)}
    return {"blocks": ({"x": x, "row": row, "table": table}, outputs)}


class Format3(Format2):
    fixture = SOURCE / "tests/fixtures/format3.fatbin"
    calls = calls_of_format_3()


class Phases(Format3):
    fixture = SOURCE / "tests/fixtures/phases.fatbin"
    file_format = 3
