"""How ./dev gets its dependencies, with stand-ins for conda and CMake; and CI's check of skips."""

import re
import shutil
import sys

from harness import SETTINGS, SOURCE, Sandbox

PROGRAMS = ["bash", "cat", "cp", "dirname", "flock", "head", "mkdir", "nproc", "rm", "touch"]
# Called as: env create --quiet --prefix PREFIX --file FILE
CONDA = """#!/bin/sh
echo created
mkdir -p "$5/bin" && cp "$HOME/cmake" "$5/bin/"
"""
CMAKE = """#!/bin/sh
echo cmake "$@"
mkdir -p "$HOME/../checkout/build" && touch "$HOME/../checkout/build/CMakeCache.txt"
"""
SKIPPING = """
import unittest
class Some(unittest.TestCase):
    def test_expected(self): self.skipTest("no nvcc")
    def test_unexpected(self): self.skipTest("no gcc")
    def test_in_part(self):
        with self.subTest(): self.skipTest("no make")
"""


class Dev(Sandbox):
    def setUp(self):
        super().setUp()
        self.list = self.write("checkout/packaging/environment.yml", "dependencies: [a=1]\n")
        self.dev = shutil.copy(SOURCE / "dev", self.folder / "checkout")
        self.write("home/cmake", CMAKE).chmod(0o755)
        self.bin = self.folder / "bin"
        self.bin.mkdir()
        for name in PROGRAMS:
            (self.bin / name).symlink_to(self.program(name))
        self.environment["PATH"] = str(self.bin)

    def test_no_package_manager_gets_a_clear_message(self):
        output = self.call(self.dev, "test", status=1)
        self.assertIn("none of micromamba, mamba and conda is on PATH", output)
        self.assertIn("FOLDSMITH_ROCM", output)

    def test_the_environment_is_remade_only_when_its_list_changes(self):
        for version, name in enumerate(("conda", "mamba", "micromamba")):
            self.write(f"bin/{name}", CONDA).chmod(0o755)
            self.list.write_text(f"dependencies: [a={version}]\n")
            self.assertRegex(self.call(self.dev, "build"), f"with {name}\ncreated\ncmake -S")
            self.assertRegex(self.call(self.dev, "build"), r"^cmake --build [^\n]*\n$")
        self.assertTrue((self.folder / "checkout/.deps/env/bin").is_dir())

    def test_a_failed_installation_is_tried_again(self):
        self.write("bin/conda", CONDA + "exit 1\n").chmod(0o755)
        self.assertIn("conda could not install", self.call(self.dev, "build", status=1))
        self.write("bin/conda", CONDA)
        self.assertIn("created", self.call(self.dev, "build"))

    def test_an_installed_rocm_needs_no_environment(self):
        shutil.copy(self.folder / "home/cmake", self.bin)
        output = self.call(self.dev, "build", FOLDSMITH_ROCM=self.folder)
        self.assertIn(f"-DCMAKE_PREFIX_PATH={self.folder}\n", output)
        self.assertFalse((self.folder / "checkout/.deps").exists())


class Skips(Sandbox):
    def check(self, output, status):
        """What the check says of a real CTest report, with one test that prints this."""
        project = f"""cmake_minimum_required(VERSION 3.20)
project(p NONE)
enable_testing()
add_test(NAME the_test COMMAND printf "{output}")
set_tests_properties(the_test PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED")
"""
        self.write("p/CMakeLists.txt", project)
        self.configure("p")
        self.call(
            SETTINGS["CMAKE_CTEST_COMMAND"], "--test-dir", "p/build", "--output-junit", "tests.xml"
        )
        return self.call(
            sys.executable, SOURCE / ".ci/check_skips.py", "p/build/tests.xml", status=status
        )

    def test_only_expected_skips_pass(self):
        self.assertEqual(self.check("all ran", 0), "")
        self.assertEqual(self.check("SKIPPED: no nvcc", 0), "")
        self.assertIn("the_test was skipped", self.check("SKIPPED: no NumPy", 1))

    def test_each_of_pytests_skips_counts(self):
        self.write("test_some.py", SKIPPING)
        self.write("test_all.py", "import unittest\nraise unittest.SkipTest('no ONNX')\n")
        self.call(sys.executable, "-m", "pytest", "--junit-xml=report.xml")
        output = self.call(sys.executable, SOURCE / ".ci/check_skips.py", "report.xml", status=1)
        self.assertCountEqual(re.findall(r"\bno \w+", output), ["no gcc", "no make", "no ONNX"])
