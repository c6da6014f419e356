"""Connects a kernel and its backward kernel to autograd, for direct calls and for ops."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import torch

from foldsmith._autograd import block, is_differentiated
from foldsmith._family import Family
from foldsmith._signature import Operand

# From the inputs and then the scalars, to a value for each output.
Forward = Callable[[Sequence[Any]], Sequence[Any]]


@dataclass(frozen=True)
class Backward:
    """The backward pass of one call. Autograd keeps it, so it must hold no tensor."""

    family: Family
    # From the backward kernel's inputs and its scalars, to its one output or a sequence of them.
    run: Callable[[Sequence[Any], Sequence[Any]], Any]

    def refusal(self, what: str) -> str:
        return f"the foldsmith kernel {self.family.name} has no {what}"

    def with_one_leading_axis(self, operand: Operand, array: Any) -> Any:
        """The backward kernel may reduce the axis that any number of axes stood for."""
        folded = self.family.folded_extent
        if array is None or folded is None or not operand.shape or operand.shape[0].dim != folded:
            return array
        leading = len(array.shape) - len(operand.shape) + 1
        if leading == 1:
            return array
        return array.reshape(math.prod(array.shape[:leading]), *array.shape[leading:])

    def gradients(self, values: Sequence[Any], given: Sequence[Any]) -> dict[int, torch.Tensor]:
        """By each input's place, from the gradients of Family.smooth_outputs."""
        assert self.family.backward is not None
        names, outputs, _, _ = self.family.kernels[0].names
        kernel = self.family.backward.kernels[0]
        named = dict(zip(names, values, strict=False))
        for i, gradient in zip(self.family.smooth_outputs, given, strict=True):
            # A power of two cannot hold a gradient, so the kernel takes f32.
            is_scale = gradient is not None and gradient.dtype == torch.float8_e8m0fnu
            named[f"grad_{outputs[i]}"] = gradient.float() if is_scale else gradient
        arrays = [self.with_one_leading_axis(each, named[each.name]) for each in kernel.inputs]
        results = self.run(arrays, values[len(names) :])
        places = [names.index(output.name.removeprefix("grad_")) for output in kernel.outputs]
        return {
            i: result.reshape(values[i].shape).to(values[i].device)
            for i, result in zip(places, [results] if len(places) == 1 else results, strict=True)
            if isinstance(values[i], torch.Tensor)
        }


class _WithGradient(torch.autograd.Function):  # type: ignore[misc]
    """Gives Family.smooth_outputs, and leaves all outputs in `results`."""

    @staticmethod
    def forward(
        context: Any, forward: Forward, backward: Backward, results: list[Any], *values: Any
    ) -> Any:
        context.set_materialize_grads(False)
        context.other_half = backward
        context.others = [None if isinstance(each, torch.Tensor) else each for each in values]
        context.save_for_backward(*(x if isinstance(x, torch.Tensor) else None for x in values))
        results += forward(values)
        return tuple(results[i] for i in backward.family.smooth_outputs)

    @staticmethod
    def backward(context: Any, *given: torch.Tensor | None) -> Any:
        backward = context.other_half
        pairs = zip(context.saved_tensors, context.others, strict=True)
        values = [other if tensor is None else tensor for tensor, other in pairs]
        if all(gradient is None for gradient in given):
            return (None,) * len(context.needs_input_grad)
        with torch.no_grad():
            found = backward.gradients(values, given)
        if torch.is_grad_enabled():
            found = {i: gradient.clone() for i, gradient in found.items()}  # Each may be a view.
            message = backward.refusal("second derivative: its gradient cannot be differentiated")
            block(message, list(found.values()), [*values, *given])
        inputs, _, scalars, _ = backward.family.kernels[0].names
        for i, name in enumerate(inputs + scalars):
            if context.needs_input_grad[3 + i] and i not in found:
                message = backward.refusal(
                    f"gradient for {name}. Detach it, or list it under `gradient` in the spec"
                )
                anchor = next(gradient for gradient in given if gradient is not None)
                never = torch.ops.foldsmith.no_gradient(anchor, message)
                found[i] = never.to(values[i]).expand_as(values[i])
        return None, None, None, *map(found.get, range(len(values)))

    @staticmethod
    def jvp(context: Any, *_tangents: torch.Tensor) -> NoReturn:
        raise RuntimeError(context.other_half.refusal("gradient in forward mode"))


def needs_gradient(family: Family, values: Sequence[Any]) -> bool:
    return bool(family.smooth_outputs) and any(map(is_differentiated, values))


def differentiate(
    forward: Forward, backward: Backward, values: Sequence[Any], targets: dict[int, Any]
) -> list[Any]:
    """Runs the forward pass, and gives every output.

    `targets` has the caller's tensors for some of Family.smooth_outputs. Those are written by a
    copy, so that autograd follows them, and an input that they replace is kept.
    """
    family = backward.family
    if torch._C._are_functorch_transforms_active():
        raise RuntimeError(backward.refusal("gradient under torch.func; use torch.autograd.grad"))
    first = family.kernels[0]
    values = list(values)
    for i, target in targets.items():
        if family.is_partly_written[i] and is_differentiated(target):
            raise RuntimeError(
                backward.refusal(f"gradient for what it leaves of {first.outputs[i].name} in place")
            )
        if (alias := first.outputs[i].may_alias) is not None:
            place = first.names[0].index(alias)
            if isinstance(values[place], torch.Tensor):
                values[place] = values[place].clone()
    results: list[Any] = []
    smooth = _WithGradient.apply(forward, backward, results, *values)
    for i, result in zip(family.smooth_outputs, smooth, strict=True):
        results[i] = targets[i].copy_(result) if i in targets else result
    return results


def launch_with_gradient(family: Family, arguments: Sequence[Any]) -> Any:
    """Takes and gives what Family.launch does."""
    assert family.backward is not None
    backward = family.backward
    rest = iter(arguments)
    inputs, outputs, scalars, dims = ([next(rest) for _ in part] for part in family.parts)
    targets = {i: outputs[i] for i in family.smooth_outputs if outputs[i] is not None}
    is_foreign = not all(isinstance(target, torch.Tensor) for target in targets.values())
    if is_foreign or not needs_gradient(family, inputs + scalars):
        return family.launch(*arguments)
    extents = dict(zip(family.kernels[0].names[3], dims, strict=True))

    def forward(values: Sequence[Any]) -> Sequence[Any]:
        # The launch checks a target's type and shape on its copy.
        arrays = [x.detach().clone() if i in targets else x for i, x in enumerate(outputs)]
        count = len(inputs)
        made = family.launch(*values[:count], *arrays, *values[count:], *dims, arguments[-1])
        results: Sequence[Any] = [made] if len(outputs) == 1 else made
        return results

    def run_backward(arrays: Sequence[Any], numbers: Sequence[Any]) -> Any:
        kernel = backward.kernels[0]
        told = [None if dim.is_stride else extents[dim.name] for dim in kernel.dims]
        return backward.launch(*arrays, *[None] * len(kernel.outputs), *numbers, *told, None)

    results = differentiate(forward, Backward(family, run_backward), inputs + scalars, targets)
    return results[0] if len(results) == 1 else results
