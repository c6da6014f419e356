"""What `./dev package` makes, as its users would use it."""

import shutil
import sys
import tempfile
import unittest
from pathlib import Path
from subprocess import run

import pytest
from harness import BUILD, SETTINGS, SOURCE, Sandbox

ENVIRONMENT = Path(SETTINGS["FOLDSMITH_COMGR_LIBRARY"]).parents[1]


class Packages(Sandbox):
    options = ("--fast",)

    @classmethod
    def setUpClass(cls):
        if not (ENVIRONMENT / "conda-meta").is_dir():
            raise unittest.SkipTest("packages are made only from the pinned environment")
        cls.dist = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        script = [sys.executable, SOURCE / "packaging/make_packages.py"]
        run([*script, "--build", BUILD, "--output", cls.dist, *cls.options], check=True)

    def package(self, pattern):
        (path,) = self.dist.glob(pattern)
        return path

    def check_native_module(self, package):
        self.assertTrue((package / "py.typed").is_file())
        (module,) = package.glob("*.so")
        links = self.call(self.program("readelf"), "--dynamic", module)
        self.assertNotRegex(links, r"libstdc\+\+|libfoldsmith|libpython|PATH")


class Wheel(Packages):
    options = ("--wheel",)

    def setUp(self):
        super().setUp()
        self.wheel = self.package("foldsmith-*-cp312-abi3-manylinux_2_28_x86_64.whl")

    def test_it_is_small_and_says_what_it_is_and_holds(self):
        self.assertLess(self.wheel.stat().st_size, 25_000_000)
        self.call(sys.executable, "-m", "zipfile", "--extract", self.wheel, ".")
        (info,) = self.folder.glob("*.dist-info")
        self.assertIn((SOURCE / "README.md").read_text(), (info / "METADATA").read_text())
        for package in ("fmt", "libstdcxx", "nanobind", "openssl", "tomlplusplus", "zstd"):
            self.assertTrue(any((info / "licenses/licences" / package).iterdir()))

    def test_it_needs_nothing_but_a_comgr(self):
        venv = self.pip_install(self.wheel)
        self.check_python_environment(venv)
        (package,) = venv.glob("lib/*/site-packages/foldsmith")
        self.check_native_module(package)
        for program in ("bin/foldsmith", "lib/libfoldsmith_sim.so"):
            loaded = self.call("ldd", package / program)
            self.assertNotIn(str(ENVIRONMENT), loaded)
            self.assertNotIn(str(BUILD), loaded)
            self.assertNotIn("not found", loaded)

    def test_the_conda_recipe_has_the_projects_version(self):
        recipe = (SOURCE / "packaging/conda/recipe.yaml").read_text()
        self.assertIn(f"  version: {SETTINGS['CMAKE_PROJECT_VERSION']}\n", recipe)


@pytest.mark.slow
class ArchiveAndDebian(Packages):
    def check_is_self_contained(self, prefix):
        spec = prefix / "share/doc/foldsmith/examples/app/decoder.toml"
        for command in (
            ["build", spec, "--targets", "gfx1100", "--no-cache", "--compress"],
            ["verify", "decoder.fatbin", "--kernel", "silu_and_mul", "--device", "sim:gfx1100"],
        ):
            loaded = self.call(prefix / "bin/foldsmith", *command, LD_DEBUG="libs")
            self.assertIn(f"{prefix}/lib/foldsmith/libamd_comgr", loaded)
            self.assertNotIn(str(ENVIRONMENT), loaded)
            self.assertNotIn(str(BUILD), loaded)

    def test_the_archive_with_cmake(self):
        self.call("tar", "-xf", self.package("foldsmith-*.tar.gz"))
        (unpacked,) = self.folder.glob("foldsmith-*")
        prefix = unpacked.rename(self.folder / "moved")
        self.check_is_self_contained(prefix)
        self.check_python_package(sys.executable, prefix, PYTHONPATH=prefix / "lib/python")
        self.check_native_module(prefix / "lib/python/foldsmith")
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
