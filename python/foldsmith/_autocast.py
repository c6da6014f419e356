"""Under `torch.autocast`, a tensor's float type is chosen for it, so it is converted to fit."""

from collections.abc import Collection, Sequence
from typing import Any

import torch

from foldsmith._family import Family

# As in PyTorch's own ops, f64 and fp8 are left as they are.
_MIXED = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32}


def _is_mixed(value: object) -> bool:
    return (
        isinstance(value, torch.Tensor)
        and value.dtype in _MIXED.values()
        and torch.is_autocast_enabled(value.device.type)
    )


def converted(family: Family, arguments: Sequence[Any], written: Collection[int]) -> list[Any]:
    """Fits the inputs, which come first, to the kernel that rounds the fewest of them.

    The arguments at the places `written` are overwritten, so they must fit as they are.
    """
    inputs = arguments[: len(family.kernels[0].inputs)]
    mixed = [i for i, value in enumerate(inputs) if _is_mixed(value)]
    choices = []
    for kernel in family.kernels:
        wanted = {i: _MIXED.get(kernel.inputs[i].dtype) for i in mixed}
        changes = {i: dtype for i, dtype in wanted.items() if dtype != inputs[i].dtype}
        if None not in changes.values() and not any(i in written for i in changes):
            choices.append(changes)
    best = min(
        choices,
        key=lambda changes: (sum(x != torch.float32 for x in changes.values()), len(changes)),
        default={},
    )
    return [value.to(best[i]) if i in best else value for i, value in enumerate(arguments)]
