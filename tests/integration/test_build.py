"""`foldsmith build` when nothing goes wrong."""

import os
import pty
import re
import shutil
import subprocess
from pathlib import Path

from harness import SETTINGS, TOOL, Sandbox, contents, sums


class Build(Sandbox):
    shares_cache = False

    def setUp(self):
        super().setUp()
        self.write("k.toml", 'targets = ["gfx942", "gfx1100"]\n' + sums(2))

    def build(self, *options, **rest):
        return self.call(TOOL, "build", "k.toml", *options, **rest)

    def test_bytes_depend_on_nothing_but_the_spec(self):
        self.assertEqual(self.build("-o", "first", "-j1"), "")
        expected = contents(self.folder / "first")
        self.assertEqual(sorted(expected), ["k.c", "k.fatbin", "k.h"])
        self.build("-o", "cached")
        self.assertEqual(contents(self.folder / "cached"), expected)

        spec = self.write("elsewhere/k.toml", (self.folder / "k.toml").read_text())
        os.utime(spec, (0, 0))
        hostile = {
            "LC_ALL": "tr_TR.UTF-8",
            "TZ": "Asia/Tokyo",
            "SOURCE_DATE_EPOCH": "never",
            "AMD_COMGR_SAVE_TEMPS": "1",
            "AMD_COMGR_DRIVER_OPTIONS_APPEND": "-O0",
        }
        options = ["-j5", "--no-cache", "--targets", "GFX1100;gfx942"]
        self.call(TOOL, "build", spec, "-o", "out", *options, cwd="elsewhere", **hostile)
        self.assertEqual(contents(self.folder / "elsewhere/out"), expected)
        self.assertEqual(list(self.temporary.iterdir()), [])

    def test_merged_builds_equal_the_single_build(self):
        targets = ["gfx1151", "gfx942", "gfx1100"]
        for flags in ([], ["--compress"]):
            self.build("-o", "whole", "--targets", ",".join(targets), *flags)
            for target in targets:
                self.build("-o", target, "--targets", target, "--cache-dir", "other", *flags)
            self.call(
                TOOL, "merge", *(f"{target}/k.fatbin" for target in targets), "-o", "joined", *flags
            )
            whole = (self.folder / "whole/k.fatbin").read_bytes()
            self.assertEqual((self.folder / "joined").read_bytes(), whole)
            self.assertEqual(whole.startswith(b"CCOB"), bool(flags))

    def test_unchanged_outputs_keep_their_timestamps(self):
        self.build("-o", "out")
        outputs = sorted((self.folder / "out").iterdir())
        for path in outputs:
            os.utime(path, (1, 1))
        self.assertIn("compiled: 0, cached: 4", self.build("-o", "out", "-v"))
        self.assertEqual([path.stat().st_mtime for path in outputs], [1, 1, 1])
        self.assertIn("compiled: 0,", self.build("-o", "out", "-v", "--targets", "gfx942"))
        self.assertEqual([path.name for path in outputs if path.stat().st_mtime == 1], ["k.h"])

    def test_editing_a_kernel_recompiles_only_that_kernel(self):
        self.build()
        spec = self.folder / "k.toml"
        spec.write_text(spec.read_text().replace("[64]", "[4000]"))
        self.assertIn("compiled: 2, cached: 2", self.build("-v"))

    def test_a_tuning_file_changes_the_code_and_is_a_dependency(self):
        self.write("k.toml", 'targets = "gfx942"\n' + sums(1).replace("[64]", "[1000000]"))
        self.build()
        untuned = (self.folder / "k.fatbin").read_bytes()
        self.write("t.toml", "format = 1\n[tuned.k0.gfx942]\nblock_size = 128\n")
        self.assertIn("compiled: 1,", self.build("--tuning", "t.toml", "--depfile", "d", "-v"))
        self.assertNotEqual((self.folder / "k.fatbin").read_bytes(), untuned)
        self.assertEqual((self.folder / "d").read_text(), "k.fatbin k.h k.c: k.toml t.toml\n")

    def test_a_cached_build_does_not_load_the_compiler(self):
        self.assertIn("libamd_comgr", self.build(LD_DEBUG="files"))
        self.assertNotIn("libamd_comgr", self.build(LD_DEBUG="files"))

    def test_another_compiler_does_not_use_the_cache(self):
        comgr = Path(SETTINGS["FOLDSMITH_COMGR_LIBRARY"])
        tool = self.install("--component", "tool") / "bin/foldsmith"
        carried = tool.parents[1] / "lib/foldsmith" / comgr.name
        shutil.copyfile(comgr, carried)
        for modified, compiled in ((1, 4), (1, 0), (2, 4)):
            os.utime(carried, (modified, modified))
            output = self.call(tool, "build", "k.toml", "-v", LD_LIBRARY_PATH=comgr.parent)
            self.assertIn(f"compiled: {compiled},", output)

    def test_how_options_may_be_written(self):
        self.call(TOOL, "build", "-vj1", "-oa", "--target=gfx942", "--", "k.toml")
        self.build("--output", "b", "--targets", "gfx942", "-j", "1")
        self.assertEqual(contents(self.folder / "a"), contents(self.folder / "b"))
        mistakes = {
            "--comp": "unrecognised option '--comp'",
            "--nothing=1": "unrecognised option '--nothing'",
            "--o=a": "unrecognised option '--o'",
            "-x": "unrecognised option '-x'",
            "--compress=no": "--compress takes no value",
            "-o": "-o needs a value",
            "--output=": "--output needs a value",
            "--output --compress": "--output needs a value",
            "-o a --output b": "--output is given more than once",
            "-j -1": "--jobs must be from 1 to 4096, not -1",
        }
        for words, message in mistakes.items():
            self.assertEqual(self.build(*words.split(), status=2), f"foldsmith: error: {message}\n")
        self.assertRegex(self.build("-h"), r"\n  --output, -o DIR +the folder")

    def test_where_the_cache_is(self):
        places = {
            "home/.cache/foldsmith": {},
            "xdg/foldsmith": {"XDG_CACHE_HOME": self.folder / "xdg"},
            "chosen": {"XDG_CACHE_HOME": self.folder / "xdg", "FOLDSMITH_CACHE_DIR": "chosen"},
        }
        self.build("--no-cache", "--targets", "gfx942")
        for place, variables in places.items():
            self.assertFalse((self.folder / place).exists())
            self.build("--targets", "gfx942", **variables)
            self.assertTrue(contents(self.folder / place))
        del self.environment["HOME"]
        self.assertEqual(self.build("--targets", "gfx942"), "")

    def test_make_and_ninja_read_the_depfile(self):
        spec = self.write("a $b #c:d/k.toml", sums(1))
        relative = spec.relative_to(self.folder)
        self.write(
            "go", f"exec '{TOOL}' build '{relative}' -o 'o t' --depfile k.d --targets gfx942"
        )
        self.write("Makefile", "o\\ t/k.fatbin:\n\tsh go\n-include k.d\n")
        self.write(
            "build.ninja",
            "rule r\n command = sh go\n depfile = k.d\nbuild o$ t/k.fatbin o$ t/k.h o$ t/k.c: r\n",
        )
        make, ninja = self.program("make"), self.program("ninja")
        self.call(ninja)
        self.assertIn("no work to do", self.call(ninja))
        self.call(make, "--question")
        later = spec.stat().st_mtime + 100
        os.utime(spec, (later, later))
        self.call(make, "--question", status=1)
        self.assertIn("sh go", self.call(ninja, "-n"))

    def test_emitted_source(self):
        self.build("--emit-source")
        self.assertIn("#include", (self.folder / "k.src/gfx1100/k1.hip").read_text())
        for source in self.folder.glob("k.src/*/*.hip"):
            for header in re.findall(r'#include "(.*)"', source.read_text()):
                self.assertTrue((self.folder / "k.src" / header).is_file())

    def test_source_of_other_kernels_and_targets_is_removed_but_a_users_is_not(self):
        self.build("--emit-source")
        folder = self.folder / "k.src"
        shutil.copy(folder / "gfx942/k1.hip", folder / "gfx942/my_k1.hip")
        self.write("k.src/notes.h", "// Mine.\n")
        self.write("k.src/gone/old.h", "// Generated by foldsmith: the template old.\n")
        expected = set(contents(folder)) - {"gone/old.h", "gfx942/k1.hip"}
        self.write("k.toml", 'targets = "gfx942"\n' + sums(2).replace("k1", "renamed"))
        self.build("--emit-source")
        kept = {name for name in expected if not name.startswith("gfx1100")}
        self.assertEqual(set(contents(folder)), kept | {"gfx942/renamed.hip"})
        self.assertFalse((folder / "gfx1100").exists())

    def test_targets_have_two_spellings_and_products_suggest_theirs(self):
        self.build("--target", "gfx942", "--targets=gfx1100", "-o", "out")
        self.assertIn("targets: gfx942 gfx1100\n", self.call(TOOL, "inspect", "out/k.fatbin"))
        self.assertIn("gfx90a", self.call(TOOL, "explain", "k.toml", "--targets", "gfx90a"))
        for command, target in (
            (["build", "k.toml", "--target", "MI300X"], "gfx942"),
            (["tune", "k.toml", "--target", "Radeon RX 7900 XTX"], "gfx1100"),
            (["explain", "k.toml", "--target", "W7800"], "gfx1100"),
            (["verify", "out/k.fatbin", "--targets", "mi250x"], "gfx90a"),
            (["bench", "out/k.fatbin", "--device", "sim:RX7800XT"], "gfx1101"),
        ):
            self.assertIn(f"product's target is {target}", self.call(TOOL, *command, status=1))

    def test_progress_shows_on_a_terminal(self):
        screen, terminal = pty.openpty()
        environment = self.environment | {"TERM": "xterm"}
        command = [TOOL, "build", "k.toml"]
        subprocess.run(command, cwd=self.folder, env=environment, stderr=terminal, check=True)
        shown = os.read(screen, 65536).decode()
        os.close(screen)
        os.close(terminal)
        self.assertRegex(shown, r"\r\[1/6\] compiling k\d for gfx\d+")
        self.assertRegex(shown, r"\[6/6\] linking for gfx\d+\x1b\[K\r\x1b\[Kk.fatbin: kernels: 2")

    def test_wrong_usage(self):
        self.assertIn("--jobs must be from 1", self.build("-j0", status=2))
        self.assertIn("exclude", self.build("--no-cache", "--cache-dir", "c", status=2))
        self.assertRegex(self.build("--targets", "gfx9999", status=1), r"gfx9999.*comgr \d\.\d")
        self.assertIn("would replace", self.build("--depfile", "./k.toml", status=1))
        self.assertIn("cannot read no.toml", self.call(TOOL, "build", "no.toml", status=1))
