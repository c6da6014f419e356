"""What DLPack does not tell about an array's library. Nothing here imports one."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple


class Traits(NamedTuple):
    is_numpy: bool = False
    is_torch: bool = False
    is_immutable: bool = False
    # From an array to a DLPack capsule, with no regard to streams.
    export: Callable[[Any], object] | None = None
    # From a device to the library's current stream on it.
    current_stream: Callable[[int], object] | None = None


def traits_of(kind: type, has_exchange_table: bool) -> Traits:
    def is_from(module: str, name: str) -> bool:
        return issubclass(kind, getattr(sys.modules.get(module), name, ()))

    if is_from("numpy", "ndarray") or is_from("numpy", "generic"):
        return Traits(is_numpy=True)
    if is_from("torch", "Tensor"):
        if has_exchange_table:
            return Traits(is_torch=True)
        # Before 2.10. `__dlpack__` would refuse a Parameter.
        torch = sys.modules["torch"]
        export, stream = torch.utils.dlpack.to_dlpack, torch.cuda.current_stream
        return Traits(is_torch=True, export=export, current_stream=stream)
    if is_from("cupy", "ndarray"):
        return Traits(current_stream=sys.modules["cupy"].cuda.get_current_stream)
    return Traits(is_immutable=is_from("jax", "Array"))  # Its capsules do not say so.
