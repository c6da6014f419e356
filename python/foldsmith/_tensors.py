"""What a launch does with PyTorch's tensors besides reading and making them."""

import torch

# PyTorch cannot reverse tensors of every type, but it can their bits.
_BITS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def _bits(tensor: torch.Tensor, strides: tuple[int, ...] = ()) -> torch.Tensor:
    """With the axes reversed whose strides are negative."""
    bits = tensor.detach().view(_BITS[tensor.itemsize])
    reversed_axes = [axis for axis, stride in enumerate(strides) if stride < 0]
    return bits.flip(reversed_axes) if reversed_axes else bits


def fill(tensor: torch.Tensor, strides: tuple[int, ...], source: torch.Tensor) -> None:
    """Puts `source` in the memory of `tensor`, whose strides are the magnitudes of `strides`."""
    index = tuple(slice(1 if stride == 0 else None) for stride in strides)
    _bits(tensor)[index].copy_(_bits(source[index], strides))


def holds(tensor: torch.Tensor, strides: tuple[int, ...], source: torch.Tensor) -> bool:
    return bool(torch.equal(_bits(tensor), _bits(source, strides)))


def refuse_traces(kernel: str) -> None:
    """A trace would hold the making of the outputs, but not the launch that fills them."""
    proxies = torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY)
    if torch.jit.is_tracing() or proxies is not None:
        raise RuntimeError(
            f"a direct call of {kernel} cannot be traced; call its op from foldsmith.torch.register"
        )
