"""Makes PyTorch ops of a library's kernels, which `torch.compile` and `torch.export` can trace.

After `foldsmith.torch.register(foldsmith.load("llm.fatbin"))`, a kernel is called as
`torch.ops.llm.rms_norm(x, w, 1e-6)`.
"""

from typing import Any, NoReturn

import torch
import torch.compiler.config

from foldsmith._family import python_names
from foldsmith._library import Library
from foldsmith._ops import Form, Op, forms_of

__all__ = ["register"]

# By qualified name. An op is never removed, since compiled code may hold its address.
_ops: dict[str, Op] = {}


def _refuse(name: str, problem: str) -> NoReturn:
    raise ValueError(f"torch.ops.{name.replace('::', '.')} {problem}; pass another namespace")


def _check_is_free(name: str, form: Form) -> None:
    namespace, _, own_name = name.partition("::")
    if name not in _ops:
        if hasattr(getattr(torch.ops, namespace), own_name):
            _refuse(name, "exists already")
    elif _ops[name].form.schema != form.schema:
        _refuse(name, f"is registered already, as {_ops[name].form.schema}")


def register(library: Library, namespace: str | None = None) -> Any:
    """Adds `torch.ops.NAMESPACE.KERNEL` for each kernel, and gives `torch.ops.NAMESPACE`.

    The namespace is by default the library's name. A kernel that can work in place also gets
    `KERNEL_`. Registering again, as after an edit of the spec, replaces the kernels of ops whose
    parameters and results are still the same.
    """
    if not isinstance(library, Library):
        raise TypeError(f"register takes what foldsmith.load or build gives, not {library!r}")
    (namespace,) = python_names([namespace or library._native.name])
    forms = [form for family in library._families.values() for form in forms_of(family)]
    own_names = python_names(form.name for form in forms)
    named = {f"{namespace}::{name}": form for name, form in zip(own_names, forms, strict=True)}
    for name, form in named.items():
        _check_is_free(name, form)

    replaced = [_ops[name].form for name in named.keys() & _ops.keys()]
    for name in _ops.keys() - named.keys():
        if name.startswith(f"{namespace}::") and any(
            map(_ops[name].form.shares_a_kernel, replaced)
        ):
            _refuse(name, "would keep a kernel that this library replaces")

    if any(form.family.library is not library._native for form in replaced):
        torch.compiler.reset()
    for name, form in named.items():
        if name in _ops:
            _ops[name].form = form
        else:
            _ops[name] = Op(name, form)
    plain = {form.family.name: _ops[name] for name, form in named.items() if not form.in_place}
    for name, form in named.items():
        family, backward = form.family, form.family.backward
        _ops[name].passes = None if backward is None else (plain[family.name], plain[backward.name])

    # The compiler's cache on disk knows an op by its name alone. After an edit of the spec, it
    # would take the results for ones of the old types and shapes.
    tag = f"[foldsmith {namespace} {library._native.interface_id:x}]"
    torch.compiler.config.cache_key_tag = torch.compiler.config.cache_key_tag.replace(tag, "") + tag
    return getattr(torch.ops, namespace)
