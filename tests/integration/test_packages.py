"""The example app, built from what `./dev package` makes."""

import shutil
import sys
import tempfile
from pathlib import Path
from subprocess import run

import pytest
from harness import BUILD, SETTINGS, SOURCE, Sandbox

USE_FROM_PYTHON = """
import sys, foldsmith, numpy
print(foldsmith.load(sys.argv[1]).total(numpy.float32([1, 2, 3])), foldsmith.__file__)
"""


@pytest.mark.slow
class Packages(Sandbox):
    @classmethod
    def setUpClass(cls):
        cls.build_environment = Path(SETTINGS["FOLDSMITH_COMGR_LIBRARY"]).parents[1]
        cls.dist = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        if (cls.build_environment / "conda-meta").is_dir():
            script = SOURCE / "packaging/make_packages.py"
            run(
                [sys.executable, script, "--build", BUILD, "--output", cls.dist, "--fast"],
                check=True,
            )

    def package(self, pattern):
        if not (self.build_environment / "conda-meta").is_dir():
            self.skipTest("packages are made only from the pinned environment")
        (path,) = self.dist.glob(pattern)
        return path

    def check_is_self_contained(self, prefix):
        spec = prefix / "share/doc/foldsmith/examples/app/decoder.toml"
        for command in (
            ["build", spec, "--targets", "gfx1100", "--no-cache", "--compress"],
            ["verify", "decoder.fatbin", "--kernel", "greedy", "--device", "sim:gfx1100"],
        ):
            loaded = self.call(prefix / "bin/foldsmith", *command, LD_DEBUG="libs")
            self.assertIn(f"{prefix}/lib/foldsmith/libamd_comgr", loaded)
            self.assertNotIn(str(self.build_environment), loaded)
            self.assertNotIn(str(BUILD), loaded)

    def check_python_package(self, folder):
        variables = {
            "PYTHONPATH": folder,
            "FOLDSMITH_HIP_LIBRARY": BUILD / "lib/libfoldsmith_sim.so",
        }
        fatbin = SOURCE / "tests/fixtures/format1.fatbin"
        output = self.call(sys.executable, "-c", USE_FROM_PYTHON, fatbin, **variables)
        self.assertEqual(output, f"6.0 {folder}/foldsmith/__init__.py\n")
        self.assertTrue((folder / "foldsmith/py.typed").is_file())
        (module,) = folder.glob("foldsmith/*.so")
        links = self.call(self.program("readelf"), "--dynamic", module)
        self.assertNotRegex(links, r"libstdc\+\+|libfoldsmith|libpython|PATH")

    def test_the_conda_recipe_has_the_projects_version(self):
        recipe = (SOURCE / "packaging/conda/recipe.yaml").read_text()
        self.assertIn(f"  version: {SETTINGS['CMAKE_PROJECT_VERSION']}\n", recipe)

    def test_the_wheel(self):
        pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-cache-dir"]
        self.call(*pip, "--target", "site", self.package("foldsmith-*-cp312-abi3-*.whl"))
        self.check_python_package(self.folder / "site")

    def test_the_archive_with_cmake(self):
        self.call("tar", "-xf", self.package("foldsmith-*.tar.gz"))
        (unpacked,) = self.folder.glob("foldsmith-*")
        prefix = unpacked.rename(self.folder / "moved")
        self.check_is_self_contained(prefix)
        self.check_python_package(prefix / "lib/python")
        for package in ("rocm-comgr", "libllvm19", "libstdcxx", "tomlplusplus"):
            self.assertTrue(any((prefix / "share/doc/foldsmith/licences" / package).iterdir()))

        app = self.copy_app(prefix / "share/doc/foldsmith/examples")
        devices = ("gfx90a", "gfx942", "gfx1100", "gfx1151")
        self.configure(app, f"-DCMAKE_PREFIX_PATH={prefix}", f"-DGPU_TARGETS={';'.join(devices)}")
        self.compile(app)
        for device in devices:
            self.check_app(app / "build/app", prefix / "lib/libfoldsmith_sim.so", device)

    def test_the_debian_packages_with_cmake_and_make(self):
        dpkg = self.program("dpkg-deb")
        # pkg-config's output cannot carry a space through Make.
        root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        prefix = root / "usr"
        loader = self.package("libfoldsmith0_*.deb")
        self.call(dpkg, "--extract", loader, root)
        self.assertEqual([path.name[:15] for path in prefix.glob("*/*")], ["libfoldsmith.so"] * 2)
        self.assertRegex(self.call(dpkg, "--field", loader, "Depends"), r"^libc6 \([^)]*\)$")

        app = self.copy_app()
        find = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DGPU_TARGETS=gfx942"]
        self.call(dpkg, "--extract", self.package("libfoldsmith-dev_*.deb"), root)
        self.assertIn("only the loader is installed", self.configure(app, *find, status=1))

        self.call(dpkg, "--extract", self.package("foldsmith_*.deb"), root)
        simulator = prefix / "lib/libfoldsmith_sim.so"
        shutil.rmtree(app / "build")
        self.configure(app, *find, make="make")
        self.compile(app)
        self.check_app(app / "build/app", simulator)

        tools = Path(self.program("pkg-config")).parent
        variables = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig", "PATH": f"/usr/bin:/bin:{tools}"}
        shutil.rmtree(app / "build")
        self.call(self.program("make"), cwd=app, **variables)
        self.check_app(app / "app", simulator, "gfx1100")
