"""Compiles a spec with the tool, and opens the result."""

import os
import re
import subprocess
import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path

from foldsmith import _native
from foldsmith._errors import Error
from foldsmith._library import Library, load
from foldsmith._tool import TOOL, comgr_setting

_POSITIONED_ERROR = re.compile(r"^(\S.*?):(\d+):(\d+): error: ", re.MULTILINE)


class SpecError(Error, ValueError):
    """Mistakes in a spec or a tuning file. The message has all; the attributes locate the first."""

    __module__ = "foldsmith"
    filename = ""
    line = 0
    column = 0


def _error_for(report: str) -> Error:
    first = _POSITIONED_ERROR.search(report)
    if first is None:
        return Error(report.replace("foldsmith: error: ", "", 1))
    error = SpecError(report)
    error.filename, error.line, error.column = first[1], int(first[2]), int(first[3])
    return error


def _target_options(targets: str | Iterable[str] | None) -> list[str]:
    if targets is not None:
        return ["--targets", targets if isinstance(targets, str) else ",".join(targets)]
    processors = {target.partition(":")[0] for target in _native.device_targets()}
    # A GPU that foldsmith cannot build for, such as an old integrated one, must not stop the rest.
    return ["--targets", ",".join(sorted(processors)), "--skip-unsupported"]


def build(
    spec: str | os.PathLike[str] | None = None,
    *,
    text: str | None = None,
    targets: str | Iterable[str] | None = None,
    tuning: str | os.PathLike[str] | None = None,
) -> Library:
    """Compiles the file `spec`, or the spec in `text`, and returns its kernels as `load` does.

    It builds for this machine's GPUs or the simulated ones, unless `targets` names others, as in
    "gfx942,gfx11xx". `tuning` is a file from `foldsmith tune`. Compiled kernels are cached. A
    `text` that has no `name` key is named "kernels". Raises SpecError for mistakes in the spec.
    """
    if (spec is None) == (text is None):
        raise TypeError("build() takes either the path of a spec, or text=")
    if isinstance(spec, str) and "\n" in spec:
        raise TypeError("build() takes the text of a spec as text=")
    for path in (spec, tuning):
        if path is not None:
            Path(path).stat()  # For Python's own exceptions, such as FileNotFoundError.
    options = _target_options(targets)
    if tuning is not None:
        options.append(f"--tuning={os.fspath(tuning)}")

    # The tool's cache is safe to share, and with outputs of its own no call can disturb another.
    with tempfile.TemporaryDirectory(prefix="foldsmith-") as folder:
        if spec is None:
            spec = Path(folder, "kernels.toml")
            spec.write_bytes(str.encode(text or ""))
        result = subprocess.run(
            [TOOL, "build", *options, "-o", folder, "--", spec],
            env=os.environ | comgr_setting(),
            stderr=subprocess.PIPE,
            check=False,
        )
        report = result.stderr.decode(errors="replace").replace(f"{folder}/", "").rstrip()
        if result.returncode != 0:
            raise _error_for(report or f"{TOOL} ended with status {result.returncode}")
        if report:
            warnings.warn(report, stacklevel=2)
        (fatbin,) = Path(folder).glob("*.fatbin")
        return load(fatbin)
