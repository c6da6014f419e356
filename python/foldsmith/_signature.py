"""A kernel's signature, as the loader gives it."""

from dataclasses import dataclass
from typing import Any, NamedTuple


class Size(NamedTuple):
    """An extent or a stride: the sum of the two."""

    dim: str | None
    constant: int

    def __str__(self) -> str:
        if self.dim is None:
            return str(self.constant)
        return f"{self.dim} + {self.constant}" if self.constant else self.dim


def _listed(items: tuple[object, ...]) -> str:
    return f"[{', '.join(map(str, items))}]"


@dataclass(frozen=True)
class Operand:
    name: str
    dtype: str
    long_dtype: str  # As NumPy and PyTorch name it.
    shape: tuple[Size, ...]
    strides: tuple[Size, ...]  # Empty if `layout` applies.
    layout: tuple[int, ...]
    may_alias: str | None
    packed_axis: int  # Along it two elements of 4 bits share each uint8; else -1.

    @staticmethod
    def read(fields: tuple[Any, ...]) -> "Operand":
        name, dtype, long_dtype, shape, strides, layout, may_alias, packed_axis = fields
        sizes = [tuple(Size(*size) for size in listed) for listed in (shape, strides)]
        return Operand(name, dtype, long_dtype, sizes[0], sizes[1], layout, may_alias, packed_axis)

    @property
    def shape_text(self) -> str:
        return _listed(self.shape)

    @property
    def placement(self) -> str:
        if self.strides:
            return f"strides {_listed(self.strides)}"
        if list(self.layout) == sorted(self.layout, reverse=True):
            return "row-major"
        return f"dense, with the axes {_listed(self.layout)} from minor to major"


class Scalar(NamedTuple):
    name: str
    dtype: str


class Dim(NamedTuple):
    name: str
    is_stride: bool


@dataclass(frozen=True)
class Kernel:
    index: int
    name: str
    definition: str
    inputs: list[Operand]
    outputs: list[Operand]
    scalars: list[Scalar]
    dims: list[Dim]
    optional: list[str]  # The inputs and scalars that have a default.

    @staticmethod
    def read(index: int, fields: tuple[Any, ...]) -> "Kernel":
        name, definition, inputs, outputs, scalars, dims, optional = fields
        return Kernel(
            index,
            name,
            definition,
            [Operand.read(operand) for operand in inputs],
            [Operand.read(operand) for operand in outputs],
            [Scalar(*scalar) for scalar in scalars],
            [Dim(*dim) for dim in dims],
            optional,
        )

    @property
    def operands(self) -> list[Operand]:
        return self.inputs + self.outputs

    @property
    def names(self) -> list[list[str]]:
        """Of the inputs, the outputs, the scalars and the dims."""
        parts = (self.inputs, self.outputs, self.scalars, self.dims)
        return [[parameter.name for parameter in part] for part in parts]

    def is_in_an_input(self, dim: Dim) -> bool:
        """Whether an input that cannot be left out tells its value."""
        required = [x for x in self.inputs if x.name not in self.optional]
        return any(size.dim == dim.name for x in required for size in x.shape + x.strides)
