"""An open fat binary."""

import difflib
import keyword
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from foldsmith import _native
from foldsmith._family import families_of
from foldsmith._function import make_function


class Library:
    """The kernels of a fat binary, as attributes or items. Iterating gives their names."""

    __module__ = "foldsmith"

    def __init__(self, path: str | os.PathLike[str]) -> None:
        Path(path).stat()  # For Python's own exceptions, such as FileNotFoundError.
        self._native = _native.Library.open(os.fsencode(path))
        self._families = families_of(self._native)

    def __getitem__(self, name: str) -> Callable[..., Any]:
        if name not in self._families:
            raise KeyError(self._no_kernel(name))
        if name not in vars(self):
            vars(self)[name] = make_function(self._families[name])
        function: Callable[..., Any] = vars(self)[name]
        return function

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._families and keyword.iskeyword(name.removesuffix("_")):
            name = name.removesuffix("_")
        if name not in self._families:
            raise AttributeError(self._no_kernel(name))
        return self[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._families)

    def __dir__(self) -> list[str]:
        return list(self._families)

    def __deepcopy__(self, _memo: object) -> "Library":
        """It never changes, so a copy of a model that holds it can share it."""
        return self

    def __repr__(self) -> str:
        return f"<foldsmith.Library {self._native.name}: {', '.join(self)}>"

    def _no_kernel(self, name: str) -> str:
        close = difflib.get_close_matches(name, self._families)
        hint = f"did you mean {' or '.join(close)}?" if close else f"it has {', '.join(self)}"
        return f"{self._native.name} has no kernel {name!r}; {hint}"


def load(path: str | os.PathLike[str]) -> Library:
    """Opens a fat binary from `foldsmith build`. HIP is first needed when a kernel is called."""
    return Library(path)
