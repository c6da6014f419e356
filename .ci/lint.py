"""Checks the format and lint of the given files, or of all. `./dev lint` runs this."""

import argparse
import functools
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
C_FAMILY = {".cpp", ".c", ".h", ".hip", ".cu"}
# One target for each wave size. Only builtins.h has code that the other one does not see.
DEVICE_TARGETS = ("gfx942", "gfx1100")

Command = list[str]


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True, cwd=ROOT).stdout


def all_files() -> list[Path]:
    names = output_of("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return [Path(name) for name in names.split("\0") if (ROOT / name).is_file()]


def is_shell_script(path: Path) -> bool:
    with (ROOT / path).open("rb") as file:
        first_line = file.readline().rstrip()
    return path.suffix == ".sh" or (first_line.startswith(b"#!") and first_line.endswith(b"sh"))


def template_flags(target: str) -> Command:
    flags = f"-x hip -std=c++20 -nogpuinc -nogpulib --offload-arch={target} --offload-device-only"
    flags += " -Wall -Wextra -Wno-pragma-once-outside-header -Wno-unused-function"
    return [*flags.split(), "-Wno-unused-const-variable", "-Itemplates"]


def peer_flags() -> Command | None:
    if not Path("/usr/include/rocprim").is_dir():
        return None
    flags = "-x hip -std=c++17 --rocm-path=/usr -nogpulib --offload-arch=gfx90a --offload-host-only"
    # HIP 5.2's headers use these, which Clang has since dropped.
    flags += " -D__AMDGCN_WAVEFRONT_SIZE=64 -D__llvm_amdgcn_rcp_f16= -D__llvm_amdgcn_rcp_2f16="
    return [*flags.split(), "-I."]


def cuda_flags() -> Command | None:
    nvcc = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
    if not nvcc:
        return None
    # The nvcc on PATH may be a wrapper script, so its own place says nothing of the toolkit's.
    dry_run = [nvcc, "--dryrun", "-E", "-x", "cu", os.devnull]
    settings = subprocess.run(dry_run, check=True, capture_output=True, text=True).stderr
    cuda = re.findall(r"^#\$ TOP=(.*)$", settings, re.MULTILINE)[0]
    flags = "-x cuda -std=c++20 -nogpulib --offload-arch=sm_90 --offload-host-only -I."
    flags += " -Wno-unknown-cuda-version"
    return [*flags.split(), f"--cuda-path={cuda}", f"-isystem{cuda}/include/cccl"]


def app_flags() -> Command | None:
    if not Path("/usr/include/hip").is_dir():
        return None
    generated = "build/lint/decoder.foldsmith"
    output_of("./dev", "run", "build", "examples/app/decoder.toml", "--no-cache", "-o", generated)
    return ["-std=c99", "-Wall", "-D__HIP_PLATFORM_AMD__", "-Iruntime/include", f"-I{generated}"]


# For sources that the build does not compile with the host's compiler.
FLAGS_BY_SUFFIX = {".hip": peer_flags, ".cu": cuda_flags, ".c": app_flags}


@functools.cache
def units_by_source() -> dict[Path, str]:
    """The build compiles most folders as one unit, and so they are checked."""
    database = json.loads((ROOT / "build/compile_commands.json").read_text())
    units = [entry["file"] for entry in database if entry["file"].endswith("_cxx.cxx")]
    # The fuzzers' units, unity_0, hold the product's sources a second time.
    return {
        Path(source): unit
        for unit in units
        if not unit.endswith("/unity_0_cxx.cxx")
        for source in re.findall(r'^#include "(.*)"$', Path(unit).read_text(), re.MULTILINE)
    }


def tidy_commands(path: Path, *, with_headers: bool) -> Iterator[Command]:
    tidy = ["clang-tidy", "--quiet", str(path)]
    if path.parts[0] == "templates":
        targets = DEVICE_TARGETS if path.name == "builtins.h" else DEVICE_TARGETS[:1]
        yield from ([*tidy, "--", *template_flags(target)] for target in targets)
    elif path.suffix in FLAGS_BY_SUFFIX:
        if flags := FLAGS_BY_SUFFIX[path.suffix]():
            yield [*tidy, "--", *flags]
        else:
            print(f"lint: skipped clang-tidy on {path}: its headers are not installed")
    elif unit := units_by_source().get(ROOT / path):
        yield ["clang-tidy", "--quiet", unit, "-p", "build"]
    elif path.suffix == ".cpp" or (with_headers and path.suffix == ".h"):
        yield [*tidy, "-p", "build"]


def commands(files: list[Path], *, fix: bool, with_headers: bool) -> Iterator[Command]:
    """Host headers are checked as part of the sources that include them, unless `with_headers`."""
    c_family = [path for path in files if path.suffix in C_FAMILY]
    python = [path for path in files if path.suffix == ".py"]
    # Tests written in Python need no type annotations.
    typed = [path for path in python if not path.name.startswith("test_")]
    mypy = ["mypy", "--strict", "--no-error-summary", "--show-traceback"]
    # Its cache is a database that a run keeps locked, and ours run side by side.
    mypy.append(f"--cache-dir={os.devnull}")
    second_conftest = Path("tests/frameworks/conftest.py")
    by_tool = [
        (["clang-format", *(["-i"] if fix else ["--dry-run", "--Werror"])], c_family),
        (["shellcheck"], [path for path in files if is_shell_script(path)]),
        (["ruff", "format", "--quiet", *([] if fix else ["--diff"])], python),
        (["ruff", "check", "--quiet"], python),
        # One run of mypy cannot have two modules of one name.
        (mypy, [path for path in typed if path != second_conftest]),
        (mypy, [path for path in typed if path == second_conftest]),
    ]
    yield from ([*tool, *map(str, paths)] for tool, paths in by_tool if paths)
    if not fix:
        tidy = (c for path in c_family for c in tidy_commands(path, with_headers=with_headers))
        yield from map(list, dict.fromkeys(map(tuple, tidy)))


def passes(command: Command) -> bool:
    result = subprocess.run(command, check=False, capture_output=True, text=True, cwd=ROOT)
    if result.returncode != 0:
        print(result.stdout + result.stderr, end="", flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev lint", description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE")
    parser.add_argument("--fix", action="store_true", help="rewrite the format; skip clang-tidy")
    arguments = parser.parse_args()
    for path in arguments.files:
        if not path.is_file() or not path.resolve().is_relative_to(ROOT):
            parser.error(f"{path} is not a file of this checkout")
    chosen = [path.resolve().relative_to(ROOT) for path in arguments.files]
    work = commands(chosen or all_files(), fix=arguments.fix, with_headers=bool(chosen))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(passes, work))
    print(f"lint: {results.count(False)} of {len(results)} checks failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
