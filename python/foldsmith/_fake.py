"""A kernel's outputs as PyTorch's compiler sees them: types, shapes and strides, with no memory.

Extents may be symbols. Bounds are left to the launch, so that they cause no recompilation.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import free_symbols

from foldsmith._family import Family
from foldsmith._signature import Operand, Size

Extent = Any  # An int, or a torch.SymInt.


def _dtype(operand: Operand) -> torch.dtype:
    return getattr(torch, operand.long_dtype)


def is_made_contiguous(family: Family, output: int) -> bool:
    """A named stride is chosen at launch, so an op cannot promise it."""
    return any(size.dim for kernel in family.kernels for size in kernel.outputs[output].strides)


def fix_offset(tensor: torch.Tensor) -> None:
    """Specialises on the extents that say where a view such as `caches[1]` starts.

    Inductor in PyTorch 2.10 drops a symbolic offset from a view that an op overwrites.
    """
    symbols = set(free_symbols(tensor.storage_offset()))
    for extent in tensor._base.shape if symbols and tensor._base is not None else ():
        if symbols.intersection(free_symbols(extent)):
            int(extent)


class Call:
    def __init__(self, family: Family, inputs: Sequence[Any], extents: dict[str, Extent]) -> None:
        """`inputs` ends with the outputs that are updated, and has None for a default.

        `extents` has those that none tells.
        """
        self._family = family
        deciding = family.deciding_input
        fitting = (
            k for k in family.kernels if _dtype(k.inputs[deciding]) == inputs[deciding].dtype
        )
        self._kernel = next(fitting, family.kernels[0])
        devices = [tensor.device for tensor in inputs if tensor is not None]
        self._device = next((device for device in devices if device.type != "cpu"), devices[0])
        # The axes that stand for each dim: one, unless it is the folded extent.
        self._axes: dict[str, Sequence[Extent]] = {name: [n] for name, n in extents.items()}
        operands = self._kernel.inputs + [self._kernel.outputs[i] for i in family.updated]
        for operand, tensor in zip(operands, inputs, strict=True):
            if tensor is not None:
                self._read(operand, tensor)

    def _read(self, operand: Operand, tensor: torch.Tensor) -> None:
        subject = f"{self._family.name}: {operand.name}"
        if tensor.dtype != _dtype(operand):
            raise TypeError(f"{subject} has the type {tensor.dtype}, but must have {operand.dtype}")

        def misfit() -> str:
            return (
                f"{subject} has the shape {list(tensor.shape)}, but must have {operand.shape_text}"
            )

        folds = [
            size.dim is not None and size.dim == self._family.folded_extent
            for size in operand.shape
        ]
        spare = tensor.ndim - len(operand.shape)
        torch._check_value(spare >= -1 if any(folds) else spare == 0, misfit)
        rest = list(tensor.shape)
        for axis, (size, is_folded) in enumerate(zip(operand.shape, folds, strict=True)):
            count = 1 + spare * is_folded
            found, rest = rest[:count], rest[count:]
            if axis == operand.packed_axis:
                found = [2 * extent for extent in found]
            if size.dim is not None:
                self._axes.setdefault(size.dim, [extent - size.constant for extent in found])
            wanted = self._extents(size)
            torch._check_value(len(found) == len(wanted), misfit)
            for one, other in zip(found, wanted, strict=True):
                torch._check_value(one == other, misfit)

    def _extents(self, size: Size) -> list[Extent]:
        if size.dim is None:
            return [size.constant]
        return [extent + size.constant for extent in self._axes[size.dim]]

    def output(self, index: int) -> torch.Tensor:
        operand = self._kernel.outputs[index]
        groups = [self._extents(size) for size in operand.shape]
        packed = operand.packed_axis
        if packed >= 0:
            groups[packed] = [extent // 2 for extent in groups[packed]]
        shape = [extent for group in groups for extent in group]
        kind: dict[str, Any] = {"dtype": _dtype(operand), "device": self._device}
        if is_made_contiguous(self._family, index):
            return torch.empty(shape, **kind)
        strides: list[list[Extent]] = [[] for _ in groups]
        stride: Extent = 1
        for axis in operand.layout or range(len(groups)):
            if operand.strides:
                stride = abs(operand.strides[axis].constant) // (1 if packed in (-1, axis) else 2)
            for extent in reversed(groups[axis]):
                strides[axis].insert(0, stride)
                stride = stride * torch.sym_max(extent, 1)
        return torch.empty_strided(shape, [each for group in strides for each in group], **kind)
