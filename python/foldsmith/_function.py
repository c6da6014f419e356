"""Makes the Python function for a kernel."""

import functools
import itertools
import operator
import re
import sys
import textwrap
from collections import namedtuple
from collections.abc import Callable, Iterable
from typing import Any

from foldsmith._family import Family, python_names


class _Annotation(str):
    """Shows in a signature without quotes."""

    def __repr__(self) -> str:
        return str(self)


@functools.cache
def _outputs_type(name: str, fields: tuple[str, ...]) -> Any:
    """A named tuple, which pickle can find again although no module has it."""
    make: Any = namedtuple
    made = make(name, fields, module="foldsmith")
    made.__reduce__ = lambda self: (_outputs, (name, fields, tuple(self)))
    return made


def _outputs(name: str, fields: tuple[str, ...], values: tuple[object, ...]) -> object:
    return _outputs_type(name, fields)(*values)


def _either(dtypes: Iterable[str]) -> str:
    return "|".join(dict.fromkeys(dtypes))


def _without_default_bounds(definition: str) -> str:
    """A definition spells out the bounds that its spec left open."""
    text = re.sub(r", multiple_of = 1\b|, max = 9223372036854775807", "", definition)
    text = re.sub(r"\{ min = -922337203685477580\d,?", "{", text)
    return re.sub(r"(?m)^dims\.\w+ = \{ (min = 0 )?\}\n", "", text)


def _descriptions(family: Family) -> list[tuple[str, str]]:
    """An annotation and a remark for each input, output, scalar and dim, and for the stream."""
    kernels = family.kernels
    first = kernels[0]
    described = []
    for i, operand in enumerate(first.operands):
        remark = operand.placement
        if i >= len(first.inputs):
            remark += "; an output, which is allocated unless it is given"
        if i - len(first.inputs) in family.updated:
            remark += "; what is not written keeps its contents"
        if operand.packed_axis >= 0:
            remark += f"; as uint8, with half as many along axis {operand.packed_axis}"
        if operand.may_alias:
            remark += f"; it may be {operand.may_alias}"
        dtypes = _either(kernel.operands[i].dtype for kernel in kernels)
        described.append((dtypes + operand.shape_text, remark))
    for i in range(len(first.scalars)):
        described.append((_either(kernel.scalars[i].dtype for kernel in kernels), "a scalar"))
    for dim in first.dims:
        what = "a stride in elements" if dim.is_stride else "an extent"
        described.append(("int", f"{what}, which is read from the arrays if one has it"))
    return [*described, ("Stream", "by default, the current stream of the arrays' library")]


def _differentiable(family: Family) -> Callable[..., Any]:
    """Family.launch, with its backward pass if it has one."""
    if family.backward is None:
        return family.launch

    def launch(*arguments: Any) -> Any:
        for argument in arguments:
            if getattr(argument, "requires_grad", False) is True and "torch" in sys.modules:
                from foldsmith._gradient import launch_with_gradient

                return launch_with_gradient(family, arguments)
        return family.launch(*arguments)

    return launch


def _launch_under_autocast(family: Family, error: TypeError, *arguments: Any) -> Any:
    """Tries a refused call again, if autocast is to blame for its types."""
    if "torch" not in sys.modules:
        raise error
    from foldsmith._autocast import converted

    inputs, outputs = len(family.kernels[0].inputs), len(family.kernels[0].outputs)
    given = arguments[inputs : inputs + outputs]
    written = [i for i in range(inputs) if any(arguments[i] is output for output in given)]
    fitted = converted(family, arguments, written)
    if all(map(operator.is_, fitted, arguments)):
        raise error
    return _differentiable(family)(*fitted)


def make_function(family: Family) -> Callable[..., Any]:
    kernels, names = family.kernels, family.parameters
    first = kernels[0]
    inputs, outputs, scalars, dims = family.parts
    implied = {n for n, dim in zip(dims, first.dims, strict=True) if first.is_in_an_input(dim)}
    optional = [*outputs, *(dim for dim in dims if dim not in implied), names[-1]]

    # A real function, as namedtuple makes: Python then binds the arguments, and help() shows them.
    (function_name,) = python_names([family.name])
    # Python allows no required parameter after an optional one, so the launch refuses its None.
    required = list(itertools.takewhile(lambda each: each not in family.optional, inputs))
    leading = [each if each in required else f"{each}=None" for each in inputs]
    keywords = [f"{each}=None" if each in family.optional else each for each in scalars]
    parameters = ", ".join([*leading, "*", *keywords, *(f"{each}=None" for each in optional)])
    arguments = ", ".join("None" if each in implied else each for each in names)
    result = "{}"
    scope: dict[str, Any] = {
        "__name__": "foldsmith",
        "_launch": _differentiable(family),
        "_again": functools.partial(_launch_under_autocast, family),
        "_TypeError": TypeError,
    }
    if len(outputs) != 1:
        scope["_new"] = tuple.__new__
        scope["_Outputs"] = _outputs_type(function_name, tuple(outputs))
        result = "_new(_Outputs, {})"
    exec(
        f"def {function_name}({parameters}):\n"
        f"    try: return {result.format(f'_launch({arguments})')}\n"
        f"    except _TypeError as _error: return {result.format(f'_again(_error, {arguments})')}",
        scope,
    )
    function: Callable[..., Any] = scope[function_name]

    described = dict(zip(names, _descriptions(family), strict=True))
    shown = [*inputs, *scalars, *optional]
    result = described[outputs[0]][0] if len(outputs) == 1 else f"({', '.join(outputs)})"
    annotations = {each: described[each][0] for each in shown} | {"return": result}
    function.__annotations__ = {key: _Annotation(text) for key, text in annotations.items()}
    which = " or ".join(kernel.name for kernel in kernels)
    lines = [f"{each}: {', '.join(described[each])}" for each in shown]
    if family.folded_extent is not None:
        lines += ["", f"An array may have any number of axes in place of {family.folded_extent}."]
    spec = textwrap.indent(_without_default_bounds(first.definition), "    ")
    function.__doc__ = "\n".join([f"Queues {which}.", "", *lines, "", "The spec:", "", spec])
    return function
