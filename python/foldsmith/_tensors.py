"""Copies of PyTorch's tensors in the order that a kernel wants."""

import torch

# PyTorch cannot reverse tensors of every type, but it can their bits.
_BITS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def fill(tensor: torch.Tensor, strides: tuple[int, ...], source: torch.Tensor) -> None:
    """Puts `source` in the memory of `tensor`, whose strides are the magnitudes of `strides`."""
    index = tuple(slice(1 if stride == 0 else None) for stride in strides)
    to, values = (each.detach().view(_BITS[each.itemsize])[index] for each in (tensor, source))
    reversed_axes = [axis for axis, stride in enumerate(strides) if stride < 0]
    to.copy_(values.flip(reversed_axes) if reversed_axes else values)
