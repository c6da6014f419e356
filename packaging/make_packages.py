"""Makes the relocatable archive, the wheel and the Debian packages. `./dev package` runs this."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
# Where the tool's libraries go. The tool looks for its comgr there first.
CARRIED = Path("lib/foldsmith")
# What has to find them, and the way there.
RUN_PATHS = {
    "bin/foldsmith": "$ORIGIN/../lib/foldsmith:$ORIGIN/../lib",
    "lib/libfoldsmith_sim.so": "$ORIGIN/foldsmith",
}
# The loader opens it at run time, by this name.
ZSTD = "libzstd.so.1"
# Compiled into the tool, the loader or the Python package.
COMPILED_IN = (
    "dlpack",
    "libgcc",
    "libstdcxx",
    "nanobind",
    "nlohmann_json",
    "tomlplusplus",
    "xxhash",
)
PLATFORM = "manylinux_2_28_x86_64"
LIBC = "libc6 (>= 2.28)"


@dataclass(frozen=True)
class DebianPackage:
    name: str
    component: str
    section: str
    relations: str
    summary: str
    description: str


DEBIAN_PACKAGES = (
    DebianPackage(
        "libfoldsmith0",
        "loader",
        "libs",
        f"Depends: {LIBC}\nRecommends: libzstd1",
        "loader for foldsmith's GPU reduction kernels",
        "Opens fat binaries and launches their kernels through the HIP runtime.",
    ),
    DebianPackage(
        "libfoldsmith-dev",
        "dev",
        "libdevel",
        "Depends: libfoldsmith0 (= {version})",
        "loader for foldsmith's GPU reduction kernels: development files",
        "The header, the static library, and the CMake and pkg-config files.",
    ),
    DebianPackage(
        "foldsmith",
        "tool",
        "devel",
        f"Depends: libfoldsmith-dev (= {{version}}), {LIBC}",
        "ahead-of-time build tool for AMD GPU reductions",
        "The command, with its own GPU compiler, and the simulator.",
    ),
)


def run(*command: str | Path) -> str:
    result = subprocess.run(command, check=False, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"error: {command[0]} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


class Build:
    """A finished CMake build, and the conda environment that it was made with."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        text = (folder / "CMakeCache.txt").read_text()
        self.settings = dict(re.findall(r"^(\w+):\w+=(.*)$", text, re.MULTILINE))
        self.version = self.settings["CMAKE_PROJECT_VERSION"]
        self.comgr = Path(self.settings["FOLDSMITH_COMGR_LIBRARY"])
        self.environment = self.comgr.parent.parent.resolve()
        if not (self.environment / "conda-meta").is_dir():
            sys.exit("error: packages are made from the pinned environment, not an installed ROCm")

    def tool(self, name: str) -> Path:
        return self.environment / "bin" / name

    def needed_libraries(self, programs: list[Path]) -> set[Path]:
        """The environment's libraries that these load, directly or not, by their sonames."""
        found: set[Path] = set()
        waiting = list(programs)
        while waiting:
            for name in run(self.tool("patchelf"), "--print-needed", waiting.pop()).split():
                library = self.environment / "lib" / name
                if library.exists() and library not in found:
                    found.add(library)
                    waiting.append(library)
        return found

    def copy_licences(self, libraries: set[Path], destination: Path) -> None:
        files = {str(library.resolve().relative_to(self.environment)) for library in libraries}
        index = []
        for record in sorted((self.environment / "conda-meta").glob("*.json")):
            package = json.loads(record.read_text())
            name = package["name"]
            if name not in COMPILED_IN and files.isdisjoint(package["files"]):
                continue
            unpacked = Path(package["extracted_package_dir"])
            sources = [unpacked / "info/licenses", unpacked / "share/licenses"]
            source = next((folder for folder in sources if folder.is_dir()), None)
            if source is None:
                sys.exit(f"error: {name}'s licence is not in {unpacked}; remake the environment")
            shutil.copytree(source, destination / name)
            index.append(f"{name} {package['version']} ({package['build']}): {package['license']}")
        heading = "This software includes these conda-forge packages, whose licences are here:"
        (destination / "README").write_text("\n".join([heading, "", *index, ""]))


def carry_libraries(build: Build, prefix: Path) -> None:
    programs = [prefix / program for program in RUN_PATHS]
    libraries = {build.comgr, *build.needed_libraries([build.comgr, *programs])}
    (prefix / CARRIED / "libamd_comgr.so").unlink()  # It leads into the environment.
    for library in libraries:
        # conda-forge's libraries already find each other beside themselves.
        shutil.copy2(library, prefix / CARRIED / library.name)
    for program, run_path in RUN_PATHS.items():
        # Unlike RUNPATH, RPATH wins over LD_LIBRARY_PATH, which often names another ROCm.
        run(build.tool("patchelf"), "--force-rpath", "--set-rpath", run_path, prefix / program)
    build.copy_licences(libraries, prefix / "share/doc/foldsmith/licences")


def install(build: Build, component: str, prefix: Path) -> None:
    options = ["--prefix", str(prefix), "--component", component]
    # Stripping the static loader would leave nothing to link against.
    strip = [] if component == "dev" else ["--strip"]
    run(build.tool("cmake"), "--install", build.folder, *options, *strip)


def stage(build: Build, package: DebianPackage, root: Path) -> None:
    install(build, package.component, root / "usr")
    if package.component == "tool":
        carry_libraries(build, root / "usr")
    elif package.component == "loader":
        run(build.tool("patchelf"), "--remove-rpath", root / "usr/lib/libfoldsmith.so.0")


def make_archive(name: str, roots: list[Path], work: Path, level: int) -> Path:
    for root in roots:
        shutil.copytree(
            root / "usr", work / name, symlinks=True, dirs_exist_ok=True, copy_function=os.link
        )
    archive = work / f"{name}.tar.gz"
    options = ["--sort=name", "--owner=0", "--group=0", "--numeric-owner"]
    run("tar", "-cf", archive, f"-Igzip -n -{level}", *options, "-C", work, name)
    return archive


def make_wheel(build: Build, work: Path) -> Path:
    """What pip would build from pyproject.toml, with its libraries and their licences added."""
    project = work / "wheel"
    package = project / "python/foldsmith"
    shutil.copytree(
        SOURCE / "python/foldsmith", package, ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md", "CMakeLists.txt"):
        shutil.copy(SOURCE / name, project)
    install(build, "wheel", package.parent)
    programs = [package / program for program in RUN_PATHS]
    build.copy_licences(build.needed_libraries(programs), project / "licences")
    # auditwheel renames what it carries, but comgr and the loader ask for zstd by its own name, and
    # two versions in one process would call into each other.
    shutil.copy2(build.environment / "lib" / ZSTD, package / "lib")
    for program in programs:
        run_path = f"$ORIGIN/../lib:{build.environment / 'lib'}"
        run(build.tool("patchelf"), "--force-rpath", "--set-rpath", run_path, program)

    python = ["env", f"PATH={build.environment / 'bin'}", str(build.tool("python")), "-m"]
    pip = ["pip", "wheel", "--no-build-isolation", "--no-deps", "--no-index", "--no-cache-dir"]
    settings = ["cmake=false", "platlib=true", "license-files=licences/**/*"]
    run(*python, *pip, *(f"-Cwheel.{setting}" for setting in settings), "-w", project, project)
    # It fails if any file needs more of the system than the tag promises.
    repair = ["auditwheel", "repair", "--plat", PLATFORM, "--only-plat", "--wheel-dir"]
    run(*python, *repair, work, *project.glob("*.whl"))
    (wheel,) = work.glob("*.whl")
    return wheel


def make_deb(package: DebianPackage, root: Path, version: str, maintainer: str, level: int) -> Path:
    kibibytes = sum(path.lstat().st_size for path in root.rglob("*")) // 1024
    (root / "DEBIAN").mkdir()
    (root / "DEBIAN/control").write_text(
        f"Package: {package.name}\nVersion: {version}\nArchitecture: amd64\n"
        f"Maintainer: {maintainer}\nInstalled-Size: {kibibytes}\n"
        f"{package.relations.format(version=version)}\n"
        f"Section: {package.section}\nPriority: optional\n"
        f"Description: {package.summary}\n {package.description}\n"
    )
    if package.component == "loader":
        (root / "DEBIAN/triggers").write_text("activate-noawait ldconfig\n")
        (root / "DEBIAN/shlibs").write_text(f"libfoldsmith 0 {package.name} (>= {version})\n")
    deb = root.parent / f"{package.name}_{version}_amd64.deb"
    compression = ["-Zzstd", "-z1"] if level == 1 else ["-Zgzip", f"-z{level}"]
    run("dpkg-deb", "--root-owner-group", *compression, "--build", root, deb)
    return deb


def make_system_packages(build: Build, work: Path, maintainer: str, fast: bool) -> list[Path]:
    level = 1 if fast else 6
    roots = {package: work / package.name for package in DEBIAN_PACKAGES}
    for package, root in roots.items():
        stage(build, package, root)
    install(build, "python", work / "python/usr")
    name = f"foldsmith-{build.version}-linux-x86_64"
    made = [make_archive(name, [*roots.values(), work / "python"], work, level)]
    if not shutil.which("dpkg-deb"):
        print("warning: no Debian packages, because dpkg-deb is missing", file=sys.stderr)
        return made
    for package, root in roots.items():
        made.append(make_deb(package, root, build.version, maintainer, level))
    return made


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev package", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--output", type=Path, required=True, help="default: dist")
    parser.add_argument("--fast", action="store_true", help="compress quickly and less")
    parser.add_argument("--maintainer", default="The foldsmith project", help="for the .deb files")
    parser.add_argument("--wheel", action="store_true", help="make only the wheel")
    arguments = parser.parse_args()
    build = Build(arguments.build)
    os.umask(0o022)
    arguments.output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=arguments.output, prefix=".packaging-") as folder:
        work = Path(folder).resolve()
        made = [make_wheel(build, work)]
        if not arguments.wheel:
            made += make_system_packages(build, work, arguments.maintainer, arguments.fast)
        for path in made:
            print(path.replace(arguments.output / path.name))


if __name__ == "__main__":
    main()
