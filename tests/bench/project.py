"""Where things are, and how to run the tool."""

import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
BUILD = ROOT / "build"
WORK = BUILD / "bench"

TARGETS = ("gfx90a", "gfx942", "gfx1100")
KIB = 1 << 10
MIB = 1 << 20
# Vector instructions that a part can issue while its memory moves a KiB: CUs x clock on CDNA and
# SIMDs x clock on RDNA, over the peak bandwidth. The parts are MI210, MI300X and RX 7900 XTX.
BUDGETS = {
    "gfx90a": 104 * 1.7e9 / 1.64e12 * KIB,
    "gfx942": 304 * 2.1e9 / 5.3e12 * KIB,
    "gfx1100": 192 * 2.5e9 / 0.96e12 * KIB,
}


class BenchError(Exception):
    """A wrong answer, or anything else that leaves no figure to report."""


def built(relative: str) -> Path:
    path = BUILD / relative
    if not path.exists():
        hint = "; it needs the Debian packages that tests/peer/CMakeLists.txt names"
        raise BenchError(f"{path} was not built{hint if 'rocprim' in relative else ''}")
    return path


def output_of(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise BenchError(f"{' '.join(map(str, command))} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def tool() -> Path:
    return built("bin/foldsmith")


def write_spec(name: str, text: str) -> Path:
    path = WORK / f"{name}.toml"
    path.write_text(text)
    return path


def build_command(spec: Path) -> list[str | Path]:
    return [tool(), "build", spec, "-o", WORK, "--cache-dir", WORK / "cache"]


def build_spec(spec: Path, *options: str) -> Path:
    """Builds a spec that is named as its file is, and gives the fat binary."""
    output_of(*build_command(spec), *options)
    return WORK / f"{spec.stem}.fatbin"
