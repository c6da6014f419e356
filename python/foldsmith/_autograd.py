"""What PyTorch's autograd is told of a launch that has no gradient."""

from collections.abc import Sequence
from typing import Any, NoReturn

import torch
from torch.autograd.forward_ad import unpack_dual


def _refuse(_gradient: torch.Tensor, message: str) -> NoReturn:
    raise RuntimeError(message)


# torch.compile traces the backward pass along with the forward one. As an op, the error waits until
# that pass runs.
_OPS = torch.library.Library("foldsmith", "FRAGMENT")
_OPS.define("no_gradient(Tensor gradient, str message) -> Tensor")
_OPS.impl("no_gradient", _refuse, "CompositeExplicitAutograd")
torch.library.register_fake(
    "foldsmith::no_gradient", lambda gradient, _message: gradient.new_empty(()), lib=_OPS
)


class _WithoutGradient(torch.autograd.Function):  # type: ignore[misc]
    """Puts a step that cannot be taken between an output and all that it came from."""

    @staticmethod
    def forward(context: Any, output: torch.Tensor, message: str, *sources: torch.Tensor) -> Any:
        context.mark_dirty(output)
        context.message = message
        context.arguments = [(each.shape, each.device, each.dtype) for each in (output, *sources)]
        return output

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> Any:
        never = torch.ops.foldsmith.no_gradient(gradient, context.message)
        first, *rest = (never.to(*kind).expand(shape) for shape, *kind in context.arguments)
        return first, None, *rest

    @staticmethod
    def jvp(context: Any, *tangents: torch.Tensor) -> NoReturn:
        _refuse(tangents[0], context.message)


def is_differentiated(value: object) -> bool:
    if not isinstance(value, torch.Tensor):
        return False
    if value.requires_grad and torch.is_grad_enabled():
        return True
    return unpack_dual(value).tangent is not None


def record_writes(kernel: str, outputs: Sequence[object], sources: Sequence[object]) -> None:
    """For a launch that has no backward pass."""
    message = (
        f"the foldsmith kernel {kernel} has no gradient. List its inputs under `gradient` in its"
        " spec, or detach them, or call it under torch.no_grad()"
    )
    block(message, outputs, sources)


def block(message: str, outputs: Sequence[object], sources: Sequence[object]) -> None:
    """Raises PyTorch's usual error for an output that may not be written, such as a leaf."""
    differentiated = [source for source in sources if is_differentiated(source)]
    for output in outputs:
        if not isinstance(output, torch.Tensor):
            continue
        if output.is_floating_point() and (differentiated or is_differentiated(output)):
            if torch._C._are_functorch_transforms_active():  # Those cannot put the error off.
                _refuse(output, message)
            others = [source for source in differentiated if source is not output]
            _WithoutGradient.apply(output, message, *others)
        else:
            torch.autograd.graph.increment_version(output)
