"""The programs that come with the package, and the compiler that they use."""

import os
import signal
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from typing import NoReturn

from foldsmith import _native

# Outside a wheel, these are links to the installed ones.
TOOL = (Path(_native.__file__).parent / "bin/foldsmith").resolve()
SIMULATOR = (Path(_native.__file__).parent / "lib/libfoldsmith_sim.so").resolve()
COMGR_VARIABLE = "FOLDSMITH_COMGR_LIBRARY"


def _prefixes() -> Iterator[str]:
    """PyTorch's own ROCm is first, because it is sure to know the GPUs that PyTorch runs on."""
    for package in ("torch", "_rocm_sdk_core"):  # The second is pip's rocm-sdk-core.
        if found := PathFinder.find_spec(package):
            yield from found.submodule_search_locations or ()
    if not os.environ.get("ROCM_PATH"):
        yield from (p for p in (sys.prefix, sys.base_prefix) if Path(p, "conda-meta").is_dir())


def comgr_setting() -> dict[str, str]:
    """The variable that names this Python's comgr, if it has one and the user has named none."""
    if not os.environ.get(COMGR_VARIABLE):
        for prefix in _prefixes():
            if newest := max(Path(prefix, "lib").glob("libamd_comgr.so*"), default=None):
                return {COMGR_VARIABLE: str(newest)}
    return {}


def main() -> NoReturn:
    """The `foldsmith` command of the wheel."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the tool would too.
    os.execve(TOOL, ["foldsmith", *sys.argv[1:]], os.environ | comgr_setting())
