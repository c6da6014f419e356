"""What DLPack does not tell about an array's library. Nothing here imports one."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple


class Traits(NamedTuple):
    is_numpy: bool = False
    is_torch: bool = False
    is_immutable: bool = False
    # From an array to a DLPack capsule and the name of its true type, with no regard to streams.
    export: Callable[[Any], tuple[object, str]] | None = None
    # From a device to the library's current stream on it.
    current_stream: Callable[[int], object] | None = None


def _export_tensor(tensor: Any) -> tuple[object, str]:
    """`__dlpack__` would refuse a Parameter, and early releases refuse fp8 altogether."""
    torch = sys.modules["torch"]
    bits = tensor.detach().view(torch.uint8) if tensor.itemsize == 1 else tensor
    return torch.utils.dlpack.to_dlpack(bits), str(tensor.dtype).removeprefix("torch.")


def traits_of(kind: type, has_exchange_table: bool) -> Traits:
    def is_from(module: str, name: str) -> bool:
        return issubclass(kind, getattr(sys.modules.get(module), name, ()))

    if is_from("numpy", "ndarray") or is_from("numpy", "generic"):
        return Traits(is_numpy=True)
    if is_from("torch", "Tensor"):
        if has_exchange_table:
            return Traits(is_torch=True)
        # Before 2.10.
        stream = sys.modules["torch"].cuda.current_stream
        return Traits(is_torch=True, export=_export_tensor, current_stream=stream)
    if is_from("cupy", "ndarray"):
        return Traits(current_stream=sys.modules["cupy"].cuda.get_current_stream)
    return Traits(is_immutable=is_from("jax", "Array"))  # Its capsules do not say so.
