"""One `torch.library` op: its schema, and what it does at each of the dispatcher's keys."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from foldsmith import _fake
from foldsmith._autocast import converted
from foldsmith._autograd import record_writes
from foldsmith._family import Family, python_names
from foldsmith._gradient import Backward, differentiate, needs_gradient

_DEVICE_KEYS = ("CPU", "CUDA")  # A ROCm build of PyTorch calls its GPUs CUDA.
_AUTOCAST_KEYS = torch.DispatchKeySet(torch.DispatchKey.AutocastCPU) | torch.DispatchKeySet(
    torch.DispatchKey.AutocastCUDA
)
# `int` would make the compiler fix the value, and cannot hold every u64.
_SCALAR_TYPES = {"bool": "bool", "f32": "float", "f64": "float", "u64": "Scalar"}


@dataclass(frozen=True)
class Form:
    """One way to call a family of kernels as an op."""

    name: str
    family: Family
    in_place: dict[int, int]  # For each output that is not returned, the input that it overwrites.

    @property
    def returned(self) -> list[int]:
        outputs = range(len(self.family.kernels[0].outputs))
        return [i for i in outputs if i not in self.in_place and i not in self.family.updated]

    @property
    def tensors(self) -> list[str]:
        """The first arguments: the inputs, and then the outputs that are updated."""
        inputs, outputs, _, _ = self.family.parts
        return inputs + [outputs[i] for i in self.family.updated]

    @property
    def mutated(self) -> list[int]:
        """Places among `tensors`."""
        inputs = len(self.family.kernels[0].inputs)
        return [*self.in_place.values(), *range(inputs, len(self.tensors))]

    @property
    def extents(self) -> list[int]:
        """The dims that follow the scalars as arguments, since no tensor tells them."""
        first = self.family.kernels[0]
        told = {size.dim for i in self.family.updated for size in first.outputs[i].shape}
        return [
            i
            for i, dim in enumerate(first.dims)
            if not (dim.is_stride or first.is_in_an_input(dim) or dim.name in told)
        ]

    @property
    def schema(self) -> str:
        _, outputs, scalars, dims = self.family.parts
        marks = dict.fromkeys(self.tensors + scalars, "") | dict.fromkeys(self.family.optional, "?")
        parameters = [
            f"Tensor(a{i}!) {name}" if i in self.mutated else f"Tensor{marks[name]} {name}"
            for i, name in enumerate(self.tensors)
        ]
        for i, name in enumerate(scalars):
            kinds = {_SCALAR_TYPES.get(k.scalars[i].dtype, "SymInt") for k in self.family.kernels}
            parameters.append(f"{kinds.pop() if len(kinds) == 1 else 'Scalar'}{marks[name]} {name}")
        parameters += [f"SymInt {dims[i]}" for i in self.extents]
        for i in reversed(range(len(parameters))):  # Only the last ones may have defaults.
            if "?" not in parameters[i]:
                break
            parameters[i] += "=None"
        results = [f"Tensor {outputs[i]}" for i in self.returned]
        returns = "Tensor" if len(results) == 1 else f"({', '.join(results)})"
        return f"({', '.join(parameters)}) -> {returns}"

    def shares_a_kernel(self, other: "Form") -> bool:
        mine, theirs = self.family, other.family
        return mine.library is theirs.library and any(k in theirs.kernels for k in mine.kernels)

    @functools.cached_property
    def run(self) -> Callable[..., Any]:
        """The op on real tensors. It is generated, so that a call runs one line of Python."""
        inputs, outputs, scalars, dims = self.family.parts
        extents = [dims[i] for i in self.extents]
        given = {i: inputs[replaced] for i, replaced in self.in_place.items()}
        given |= {i: outputs[i] for i in self.family.updated}
        arguments = [
            *inputs,
            *map(given.get, range(len(outputs))),
            *scalars,
            *(name if name in extents else None for name in dims),
            None,
        ]
        results = [
            f"{outputs[i]}.contiguous()" if _fake.is_made_contiguous(self.family, i) else outputs[i]
            for i in self.returned
        ]
        names = [*self.tensors, *scalars, *extents]
        scope: dict[str, Any] = {"_launch": self.family.launch}
        exec(
            f"def _run({', '.join(f'{name}=None' for name in names)}):\n"
            f"    {', '.join(outputs)} = _launch({', '.join(map(str, arguments))})\n"
            f"    return {', '.join(results)}",
            scope,
        )
        run: Callable[..., Any] = scope["_run"]
        return run


def forms_of(family: Family) -> list[Form]:
    """The form that returns every output, and if it can differ, the one that works in place."""
    (name,) = python_names([family.name])
    inputs = family.kernels[0].names[0]
    in_place: dict[int, int] = {}
    for i, outputs in enumerate(zip(*(kernel.outputs for kernel in family.kernels), strict=True)):
        alias, *others = {output.may_alias for output in outputs}
        if alias is None or others or i in family.updated:
            continue
        if inputs.index(alias) not in in_place.values():
            in_place[i] = inputs.index(alias)
    plain = Form(name, family, {})
    return [plain, Form(f"{name}_", family, in_place)] if in_place else [plain]


# By a key set's bits: whether no mode, subclass or lazy view lies between autograd and a device.
_IS_PLAIN: dict[int, bool] = {}


class Op:
    """Registered for good. Its `form` may be replaced by one with the same schema."""

    def __init__(self, qualified_name: str, form: Form) -> None:
        self.form = form
        # If the family has a backward kernel: the op that returns every output, and that kernel's.
        self.passes: tuple[Op, Op] | None = None
        namespace, _, name = qualified_name.partition("::")
        self._library = library = torch.library.Library(namespace, "FRAGMENT")
        library.define(name + form.schema, tags=[torch.Tag.pt2_compliant_tag])
        self._op = getattr(getattr(torch.ops, namespace), name).default
        for device in _DEVICE_KEYS:
            library.impl(name, self._on_device, device)
        library.impl(name, self._under_autograd, "Autograd", with_keyset=True)
        for device in _DEVICE_KEYS:
            library.impl(name, self._under_autocast, f"Autocast{device}")
        torch.library.register_fake(qualified_name, self._on_fakes, lib=library)

    def _on_device(self, *arguments: Any) -> Any:
        return self.form.run(*arguments)

    def _on_fakes(self, *arguments: Any) -> Any:
        form = self.form
        _, _, scalars, dims = form.family.kernels[0].names
        arguments += (None,) * (len(form.tensors) - len(arguments))  # PyTorch drops default ones.
        tensors = arguments[: len(form.tensors)]
        for i in form.mutated:
            _fake.fix_offset(tensors[i])
        extents = zip(form.extents, arguments[len(tensors) + len(scalars) :], strict=True)
        call = _fake.Call(form.family, tensors, {dims[i]: n for i, n in extents})
        results = tuple(call.output(i) for i in form.returned)
        return results[0] if len(results) == 1 else results or None

    def _under_autocast(self, *arguments: Any) -> Any:
        fitted = converted(self.form.family, arguments, self.form.mutated)
        with torch._C._ExcludeDispatchKeyGuard(_AUTOCAST_KEYS):
            return self._op(*fitted)

    def _with_gradient(self, plain: "Op", backward: "Op", arguments: Sequence[Any]) -> Any:
        form = self.form
        inputs, outputs, scalars, dims = form.family.kernels[0].names
        rest = itertools.chain(arguments, itertools.repeat(None))  # PyTorch drops default ones.
        arrays, updated, numbers, told = (
            [next(rest) for _ in part]
            for part in (inputs, form.family.updated, scalars, form.extents)
        )
        extents = {dims[i]: extent for i, extent in zip(form.extents, told, strict=True)}

        def forward(values: Sequence[Any]) -> Sequence[Any]:
            made = plain._op(*values[: len(inputs)], *updated, *values[len(inputs) :], *told)
            found = dict(
                zip(plain.form.returned, made if isinstance(made, tuple) else [made], strict=True)
            )
            return [found.get(i) for i in range(len(outputs))]

        def run_backward(given: Sequence[Any], values: Sequence[Any]) -> Any:
            names = backward.form.family.kernels[0].names[3]
            return backward._op(
                *given, *values, *(extents[names[i]] for i in backward.form.extents)
            )

        targets = {i: arrays[replaced] for i, replaced in form.in_place.items()}
        results = differentiate(
            forward, Backward(form.family, run_backward), arrays + numbers, targets
        )
        for i in targets.keys() - form.family.smooth_outputs:
            targets[i].copy_(results[i])
        returned = tuple(results[i] for i in form.returned)
        return returned[0] if len(returned) == 1 else returned or None

    def _under_autograd(self, keys: torch.DispatchKeySet, *arguments: Any) -> Any:
        form = self.form
        if self.passes is not None and needs_gradient(form.family, arguments):
            return self._with_gradient(*self.passes, arguments)
        bits = keys.raw_repr()
        if bits not in _IS_PLAIN:
            following = (keys & torch._C._after_autograd_keyset).highestPriorityTypeId()
            _IS_PLAIN[bits] = following.name in _DEVICE_KEYS
        # A launch tells autograd by itself, and a second dispatch would cost as much as all else.
        if _IS_PLAIN[bits]:
            return form.run(*arguments)
        record_writes(form.family.name, [arguments[i] for i in form.mutated], arguments)
        with torch.no_grad(), torch._C._AutoDispatchBelowAutograd():
            results = self._op.redispatch(keys & torch._C._after_autograd_keyset, *arguments)
        made = results if isinstance(results, tuple) else [results]
        record_writes(form.family.name, made, arguments)
        return results
