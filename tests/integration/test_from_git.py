"""foldsmith, fetched from a git URL by CMake and by pip.

Both take their object files from this build. That the system's compiler accepts the same sources is
checked apart, which takes a fraction of the time.
"""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from harness import BUILD, CMAKE, SETTINGS, SOURCE, Sandbox

PREBUILT = {
    "CMAKE_PREFIX_PATH": SETTINGS["CMAKE_PREFIX_PATH"],
    "CMAKE_C_COMPILER": SETTINGS["CMAKE_C_COMPILER"],
    "CMAKE_CXX_COMPILER": SETTINGS["CMAKE_CXX_COMPILER"],
    "CMAKE_CXX_COMPILER_LAUNCHER": f"{Path(__file__).with_name('prebuilt.sh')};{BUILD}",
}


class FromGit(Sandbox):
    def publish_working_tree(self):
        repository = self.folder / "repository"
        git = [self.program("git"), "-c", "user.name=test", "-c", "user.email=test@localhost"]
        listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        for name in self.call(*git, *listing, cwd=SOURCE).split("\0"):
            if (SOURCE / name).is_file():
                (repository / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(SOURCE / name, repository / name)
        for command in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Snapshot"]):
            self.call(*git, *command, cwd=repository)
        return repository.as_uri()

    def test_the_app_with_fetch_content(self):
        app = self.copy_app()
        url = f"-DFOLDSMITH_GIT_URL={self.publish_working_tree()}"
        with (app / "CMakeLists.txt").open("a") as lists:
            lists.write("foldsmith_install_library(decoder)\n")
        options = [f"-D{name}={value}" for name, value in PREBUILT.items()]
        # The build's compiler may have a sysroot of its own, which lacks HIP's headers.
        (app / "include").mkdir()
        (app / "include/hip").symlink_to(self.hip_headers())
        self.configure(
            app, url, *options, f"-DHIP_INCLUDE_DIR={app}/include", "-DGPU_TARGETS=gfx942"
        )
        self.compile(app)
        self.check_app(
            app / "build/app", app / "build/_deps/foldsmith-build/lib/libfoldsmith_sim.so"
        )

        prefix = self.folder / "prefix"
        self.call(CMAKE, "--install", "build", "--prefix", prefix, cwd=app)
        self.assertTrue((prefix / "include/decoder.h").is_file())
        self.assertFalse((prefix / "bin").exists())

    def test_pip_install(self):
        options = [f"-Ccmake.define.{name}={value}" for name, value in PREBUILT.items()]
        url = f"git+{self.publish_working_tree()}"
        path = f"{CMAKE.parent}:{self.environment['PATH']}"
        self.check_python_environment(
            self.pip_install("--no-build-isolation", *options, url, PATH=path)
        )


class SystemCompiler(Sandbox):
    def compile_units(self, folder, *options):
        units = json.loads((BUILD / "compile_commands.json").read_text())
        units = [unit for unit in units if (BUILD / unit["output"]).is_relative_to(BUILD / folder)]
        self.assertTrue(units)
        for unit in units:
            flags = shlex.split(unit["command"])[1:]
            flags = [flag for flag in flags[: flags.index("-o")] if flag != "-Werror"]
            self.call(self.program("g++"), *flags, *options, unit["file"])

    def exported(self, file):
        symbols = self.call(self.program("readelf"), "--wide", "--syms", file)
        return set(re.findall(r"FUNC +GLOBAL +DEFAULT +\d+ (\w+)", symbols))

    @pytest.mark.slow
    def test_it_accepts_the_sources(self):
        for folder in ("runtime", "tool"):
            self.compile_units(folder, "-fsyntax-only")

    def test_it_exports_the_same_calls_from_the_simulator(self):
        self.compile_units("tool/simulator/hip", "-O0", "-c", "-o", "calls.o")
        expected = self.exported(BUILD / "lib/libfoldsmith_sim.so") - {"_init", "_fini"}
        self.assertIn("foldsmith_sim_configure", expected)
        self.assertEqual(self.exported("calls.o"), expected)
