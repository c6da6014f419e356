"""The kernels that stand behind one Python function or one op."""

import keyword
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from foldsmith import _native
from foldsmith._definition import Definition
from foldsmith._errors import error_for
from foldsmith._signature import Kernel


def python_names(names: Iterable[str]) -> list[str]:
    """A keyword, or a name that is taken already, gets an underscore at its end."""
    taken: list[str] = []
    for name in names:
        # A fat binary may come from anywhere, and these become source.
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
            raise error_for("FOLDSMITH_ERROR_CORRUPT", f"{name!r} is not a name from a spec")
        while keyword.iskeyword(name) or name in taken:
            name += "_"
        taken.append(name)
    return taken


@dataclass(frozen=True)
class Family:
    """One kernel, or several that differ only in their types. `deciding_input` tells them apart."""

    library: _native.Library
    name: str
    kernels: list[Kernel]
    deciding_input: int = 0
    backward: "Family | None" = None  # What the spec's `gradient` has made.

    @cached_property
    def parameters(self) -> list[str]:
        """Python's names for the inputs, the outputs, the scalars, the dims and the stream."""
        return python_names([*(name for part in self.kernels[0].names for name in part), "stream"])

    @property
    def parts(self) -> list[list[str]]:
        """The first four kinds of `parameters`, apart."""
        rest = iter(self.parameters)
        return [[next(rest) for _ in part] for part in self.kernels[0].names]

    @property
    def optional(self) -> set[str]:
        """Those of `parameters` that are inputs or scalars with a default."""
        inputs, _, scalars, _ = self.parts
        first = self.kernels[0]
        pairs = zip(inputs + scalars, first.names[0] + first.names[2], strict=True)
        return {own for own, name in pairs if name in first.optional}

    @cached_property
    def _definitions(self) -> list[Definition]:
        return [Definition(kernel.definition) for kernel in self.kernels]

    @cached_property
    def folded_extent(self) -> str | None:
        """The extent in whose place an array may have any number of axes."""
        extents = {definition.folded_extent() for definition in self._definitions}
        arrays = [array for kernel in self.kernels for array in kernel.operands]
        packed = {array.shape[array.packed_axis].dim for array in arrays if array.packed_axis >= 0}
        return extents.pop() if len(extents) == 1 and not extents & packed else None

    @cached_property
    def updated(self) -> list[int]:
        """The outputs with `at`, such as a cache."""
        outputs = enumerate(self.kernels[0].outputs)
        return [i for i, x in outputs if any(each.updates(x.name) for each in self._definitions)]

    @cached_property
    def is_partly_written(self) -> list[bool]:
        outputs = self.kernels[0].names[1]
        return [not all(each.writes_all_of(name) for each in self._definitions) for name in outputs]

    @cached_property
    def smooth_outputs(self) -> list[int]:
        """The outputs whose gradients the backward kernel takes."""
        if self.backward is None:
            return []
        inputs, outputs, _, _ = self.kernels[0].names
        taken = set(self.backward.kernels[0].names[0]).difference(inputs)
        return [i for i, name in enumerate(outputs) if f"grad_{name}" in taken]

    @cached_property
    def launch(self) -> Callable[..., Any]:
        """Takes a value for each of `parameters`. Gives the one output, or a list of them."""
        dims = self.kernels[0].names[3]
        return self.library.launcher(
            self.name,
            [kernel.index for kernel in self.kernels],
            self.deciding_input,
            self.parameters,
            -1 if self.folded_extent is None else dims.index(self.folded_extent),
            self.is_partly_written,
        ).call


def _deciding_input(kernels: list[Kernel]) -> int | None:
    """The input whose type ends each kernel's name, if they came from one list of types."""
    first = kernels[0]
    shapes = [[operand.shape for operand in kernel.operands] for kernel in kernels]
    if any(k.names != first.names for k in kernels) or any(each != shapes[0] for each in shapes):
        return None
    if any(kernel.optional != first.optional for kernel in kernels):
        return None
    for i, operand in enumerate(first.inputs):
        # All types of 4 bits come as uint8, so an array cannot tell them apart.
        given = {kernel.inputs[i].long_dtype for kernel in kernels}
        if operand.name in first.optional or len(given) < len(kernels):
            continue
        if all(kernel.name.endswith(f"_{kernel.inputs[i].dtype}") for kernel in kernels):
            return i
    return None


def families_of(library: _native.Library) -> dict[str, Family]:
    """Each kernel, and NAME for NAME_f16, NAME_bf16 and so on."""
    kernels = [Kernel.read(i, fields) for i, fields in enumerate(library.describe())]
    found = {kernel.name: Family(library, kernel.name, [kernel]) for kernel in kernels}
    by_stem = defaultdict(list)
    for kernel in kernels:
        stem, _, suffix = kernel.name.rpartition("_")
        if stem and any(operand.dtype == suffix for operand in kernel.inputs):
            by_stem[stem].append(kernel)
    for stem, members in by_stem.items():
        if stem not in found and (deciding := _deciding_input(members)) is not None:
            found[stem] = Family(library, stem, members, deciding)

    # A backward kernel follows the one that it was derived from.
    by_places = {
        tuple(k.index - 1 for k in each.kernels): each for each in reversed(found.values())
    }
    for name, family in found.items():
        if all("\ngradient = " in kernel.definition for kernel in family.kernels):
            backward = by_places.get(tuple(kernel.index for kernel in family.kernels))
            found[name] = replace(family, backward=backward)
    return found
