"""What the integration tests share."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from decoder_layer import expected_app_output

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("FOLDSMITH_TEST_BUILD", SOURCE / "build"))
TOOL = BUILD / "bin/foldsmith"
# All tests share compiled kernels through it, those in C++ too.
CACHE = BUILD / "tests/cache"
SETTINGS = dict(
    re.findall(r"^(\w+):\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)
)
CMAKE = Path(SETTINGS["CMAKE_COMMAND"])

Word = str | Path

BUILD_AND_CALL = """
import foldsmith, numpy
foldsmith.simulate("gfx1100")
print(foldsmith.build("total.toml").total(numpy.float32([1, 2, 3])), foldsmith.__file__)
"""


def sums(count: int) -> str:
    """A spec of that many kernels, each quick to compile."""
    return "".join(
        f'kernel.k{i} = {{ op = "sum", dtype = "f32", shape = [{64 + i}] }}\n' for i in range(count)
    )


def contents(folder: Path) -> dict[str, bytes]:
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


class Sandbox(unittest.TestCase):
    """Each test has its own folder, with a space in its name, and a bare environment."""

    shares_cache = True  # Not for tests that watch the compiler or the cache at work.

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="a user ")))
        self.temporary = self.folder / "tmp"
        self.temporary.mkdir()
        self.environment = {
            "PATH": "/usr/bin:/bin",
            "HOME": str(self.folder / "home"),
            "TMPDIR": str(self.temporary),
        }
        if self.shares_cache:
            self.environment["FOLDSMITH_CACHE_DIR"] = str(CACHE)

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def call(self, *command: Word, status: int = 0, cwd: Word = ".", **variables: Word) -> str:
        """Checks the exit status, and returns standard output and error together."""
        result = subprocess.run(
            command,
            cwd=self.folder / cwd,
            env=self.environment | {name: str(value) for name, value in variables.items()},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        self.assertEqual(result.returncode, status, f"{command}\n{result.stdout}")
        return result.stdout

    def program(self, name: str) -> str:
        """A program from the tests' own PATH; skips the test if there is none."""
        return shutil.which(name) or self.skipTest(f"{name} is not installed")

    def install(self, *options: Word) -> Path:
        prefix = self.folder / "foldsmith prefix"
        self.call(CMAKE, "--install", BUILD, "--prefix", prefix, *options)
        return prefix

    def pip_install(self, *what: Word, **variables: Word) -> Path:
        """Installs into a new venv, with the NumPy and build tools of the tests' own."""
        venv = self.folder / "venv"
        self.call(sys.executable, "-m", "venv", "--without-pip", "--system-site-packages", venv)
        pip = ["-m", "pip", "install", "--no-index", "--no-cache-dir"]
        self.call(venv / "bin/python", *pip, *what, status=0, **variables)
        return venv

    def check_python_package(self, python: Word, inside: Path, **variables: Word) -> None:
        """That Python builds and runs a kernel, with a package from within that folder."""
        self.write("total.toml", 'kernel.total = { op = "sum", dtype = "f32", shape = ["n"] }')
        output = self.call(python, "-c", BUILD_AND_CALL, status=0, **variables)
        self.assertRegex(output, f"^6.0 {re.escape(str(inside))}.*/foldsmith/__init__.py\n$")

    def check_python_environment(self, venv: Path) -> None:
        self.check_python_package(venv / "bin/python", venv)
        path = f"{venv}/bin:{self.environment['PATH']}"
        self.call("foldsmith", "build", "total.toml", "--targets=gfx942", "--compress", PATH=path)
        verify = ["verify", "total.fatbin", "--device=sim", "--max-elements=5000"]
        self.call("foldsmith", *verify, PATH=path)

    def configure(self, source: Word, *options: Word, make: str = "ninja", status: int = 0) -> str:
        """Configures `source` into SOURCE/build, with the system's compilers."""
        generator = {"ninja": "Ninja", "make": "Unix Makefiles"}[make]
        tools = ["-G", generator, f"-DCMAKE_MAKE_PROGRAM={self.program(make)}"]
        return self.call(CMAKE, "-B", "build", *tools, *options, cwd=source, status=status)

    def compile(self, source: Word, *options: Word) -> str:
        return self.call(CMAKE, "--build", "build", *options, cwd=source)

    def hip_headers(self) -> Path:
        folders = (Path(root, "include/hip") for root in ("/usr", "/opt/rocm"))
        return next(filter(Path.is_dir, folders), None) or self.skipTest(
            "HIP's headers are not installed"
        )

    def copy_app(self, examples: Path = SOURCE / "examples") -> Path:
        self.hip_headers()
        return Path(shutil.copytree(examples / "app", self.folder / "app"))

    def check_app(self, app: Path, simulator: Path, device: str = "gfx942") -> None:
        """Runs the example app as it was linked for a GPU, with the simulator in HIP's place."""
        output = self.call(
            app,
            LD_LIBRARY_PATH=simulator.parent,  # LD_PRELOAD cannot hold a space.
            LD_PRELOAD=simulator.name,
            FOLDSMITH_SIM_DEVICES=device,
        )
        self.assertEqual(output, expected_app_output())
