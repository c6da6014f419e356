"""`foldsmith bench`, `foldsmith tune` and `build --tuning`, on the simulator's modelled clock."""

import json
import tomllib

from harness import BUILD, SOURCE, TOOL, Sandbox

SPEC = """
targets = "gfx942"
kernel.total = { op = "sum", dtype = "f32", shape = "n" }
kernel.best = { op = "argmax", dtype = "f16", shape = ["rows", 1000], axes = 1, dims.rows.max = 50 }
"""
ROW = 'targets = "gfx942"\nkernel.row = { op = "sum", dtype = "f32", shape = 50000 }\n'
DEVICE = ("--device", "sim:gfx942")


class Tuning(Sandbox):
    def bench(self, fatbin, *options):
        return json.loads(self.call(TOOL, "bench", fatbin, "--json", *DEVICE, *options))

    def entries(self, name):
        return tomllib.loads((self.folder / name).read_text())["tuned"]

    def test_bench_gives_bandwidth_and_says_that_it_is_modelled(self):
        self.call(TOOL, "build", self.write("s.toml", SPEC))
        report = self.bench("s.fatbin", "--size", "1")
        self.assertEqual((report["format"], report["clock"]), (1, "modelled"))
        self.assertAlmostEqual(report["peak_gb_per_s"], 5300, delta=1)
        self.assertEqual(
            [(row["name"], row["dims"], row["bytes"]) for row in report["kernels"]],
            [("total", {"n": 1 << 18}, (1 << 20) + 4), ("best", {"rows": 50}, 50 * 2008)],
        )
        for row in report["kernels"]:
            self.assertAlmostEqual(row["gb_per_s"], row["bytes"] / row["microseconds"] / 1000)
            self.assertAlmostEqual(row["share_of_peak"], row["gb_per_s"] / 5300, places=4)

        chosen = self.bench("s.fatbin", "--kernel", "best", "--dim", "rows=3", "--peak", "100")
        (row,) = chosen["kernels"]
        self.assertEqual(row["dims"], {"rows": 3})
        self.assertAlmostEqual(row["share_of_peak"], row["gb_per_s"] / 100)

        # The mark stays when the simulator stands in for HIP as GPU 0.
        table = self.call(
            *(TOOL, "bench", "s.fatbin", "--kernel", "best", "--device", "0"),
            FOLDSMITH_HIP_LIBRARY=BUILD / "lib/libfoldsmith_sim.so",
            FOLDSMITH_SIM_DEVICES="gfx942",
        )
        self.assertIn("Times are MODELLED by the simulator", table)
        self.assertRegex(table, r"modelled us +GB/s +of peak\nbest +rows=50 +0\.10 .* \d+%\n")

        for options, status, message in [
            (("--kernel", "totl", *DEVICE), 2, "did you mean 'total'?"),
            (("--dim", "rows=51", *DEVICE), 2, "best does not allow rows=51"),
            (("--device", "sim:gfx1100"), 1, "gfx1100"),
        ]:
            self.assertIn(message, self.call(TOOL, "bench", "s.fatbin", *options, status=status))

    def test_a_tuned_build_is_right_and_as_fast_as_tune_said(self):
        # An entry that was measured elsewhere must survive.
        other = "[tuned.row.gfx1100]\nblock_size = 64\nnote = 'größe'\n"
        self.write("s.tuning.toml", "format = 1\n" + other)
        output = self.call(TOOL, "tune", self.write("s.toml", ROW), *DEVICE)
        self.assertIn("Times are MODELLED by the simulator", output)
        entries = self.entries("s.tuning.toml")["row"]
        self.assertEqual(entries["gfx1100"], {"block_size": 64, "note": "größe"})
        self.assertTrue(entries["gfx942"]["modelled"])

        self.call(TOOL, "build", "s.toml", "-o", "plain")
        warning = self.call(TOOL, "build", "s.toml", "-o", "tuned", "--tuning", "s.tuning.toml")
        self.assertIn("settings from the simulator's modelled clock", warning)
        self.call(TOOL, "verify", "tuned/s.fatbin", *DEVICE)
        plain, tuned = (
            self.bench(f"{folder}/s.fatbin")["kernels"][0]["microseconds"]
            for folder in ("plain", "tuned")
        )
        self.assertLess(tuned, plain)
        self.assertIn(f"row: {plain:.2f} us -> {tuned:.2f} us", output)

    def test_the_default_plan_stays_if_nothing_beats_it(self):
        spec = self.write("s.toml", ROW.replace("50000", "0"))
        output = self.call(TOOL, "tune", spec, *DEVICE, "-o", "new folder/t.toml")
        self.assertIn("the default plan stays", output)
        self.call(TOOL, "build", spec, "-o", "plain")
        self.assertEqual(self.call(TOOL, "build", spec, "--tuning", "new folder/t.toml"), "")
        self.assertEqual(
            (self.folder / "s.fatbin").read_bytes(), (self.folder / "plain/s.fatbin").read_bytes()
        )

    def test_tune_overwrites_nothing_of_value(self):
        spec = self.write("s.toml", ROW)
        for text, status, message in [
            ("format = 1\n[tuned.row.gfx942]\nblock_size = 64\n", 0, "row: keeps its entry"),
            ("format = 2\n", 1, "format 2 needs a newer foldsmith"),
            ("format = 1\n[tuned.row.gfx942]\nblock = 64\n", 1, "t.toml:3:1: error: unknown key"),
            (ROW, 1, "this is a spec, not a tuning file"),
        ]:
            path = self.write("t.toml", text)
            output = self.call(TOOL, "tune", spec, *DEVICE, "-o", path, status=status)
            self.assertIn(message, output)
            self.assertEqual(path.read_text(), text)

    def test_a_file_of_format_1_still_applies(self):
        spec = self.write("s.toml", ROW.replace("row", "k").replace("50000", "262144"))
        targets = "gfx90a:xnack+,gfx90a:xnack-"
        tuning = ("--tuning", SOURCE / "tests/fixtures/format1.tuning.toml")
        plans = self.call(TOOL, "explain", spec, "--json", "--target", targets, *tuning)
        (kernel,) = json.loads(plans)["kernels"]
        first = {row["target"]: row["variants"][0]["launches"][0] for row in kernel["targets"]}
        self.assertEqual(first["gfx90a:xnack-"]["block"], 64)
        self.assertEqual(first["gfx90a:xnack+"]["block"], 512)
        self.assertEqual(first["gfx90a:xnack+"]["loads_in_flight"], 4)
        self.call(TOOL, "build", spec, "--targets", targets, *tuning)
        self.call(TOOL, "verify", "s.fatbin", "--device", "sim")
