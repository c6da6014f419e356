"""What only a kernel's definition tells: the spec, in the canonical form that every file holds.

Each answer errs on the safe side for a key or a symbol that is not listed here, so one that the
language gains has to be judged, and added.
"""

import re
import tomllib
from collections.abc import Iterator
from typing import Any

_KERNEL_KEYS = {"shape", "axes", "determinism", "dims", "inputs", "scalars", "segments", "outputs"}
_INPUT_KEYS = {"dtype", "along", "layout", "strides"}
_EXPRESSION_KEYS = {"map", "finish", "each", "where", "by", "eps"}
_OUTPUT_KEYS = _EXPRESSION_KEYS | {
    *("op", "state", "correction", "k", "largest", "acc_dtype", "out_dtype"),
    *("stored", "layout", "strides", "may_alias"),
}
_EXPRESSION = re.compile(r"[\w\s.,()?:+\-*/%&|^~!<>=]*")
_NAME = re.compile(r"coord\(-?\d+\)|(?<![\w.])[A-Za-z]\w*")


class Definition:
    def __init__(self, text: str) -> None:
        (kernel,) = tomllib.loads(text)["kernel"].values()
        self._kernel: dict[str, Any] = kernel

    def folded_extent(self) -> str | None:
        """The name of the first axis, if no result depends on where in it an element is."""
        kernel = self._kernel
        first, *others = kernel["shape"] or [0]
        if not isinstance(first, str) or 0 in kernel["axes"] or not self._is_understood():
            return None
        arrays = [*kernel["inputs"].values(), *kernel["outputs"].values()]
        others += [stride for array in arrays for stride in array.get("strides", [])]
        if first in others or first == kernel.get("segments", {}).get("count"):
            return None
        telling = {"coord(0)", f"coord(-{len(kernel['shape'])})"}
        if not any(first in kernel.get(part, {}) for part in ("inputs", "scalars", "outputs")):
            telling.add(first)
        read = {name for text in self._expressions() for name in _NAME.findall(text)}
        return None if read & telling else first

    def writes_all_of(self, output: str) -> bool:
        keys = self._kernel["outputs"][output].keys()
        return self._is_understood() and not ("each" in keys and "segments" in self._kernel)

    def _expressions(self) -> Iterator[str]:
        for output in self._kernel["outputs"].values():
            yield from (output[key] for key in _EXPRESSION_KEYS & output.keys())
            for field in output.get("state", {}).values():
                yield from (field[key] for key in ("identity", "map", "combine"))

    def _is_understood(self) -> bool:
        kernel = self._kernel
        return (
            kernel.keys() <= _KERNEL_KEYS
            and all(each.keys() <= _INPUT_KEYS for each in kernel["inputs"].values())
            and all(each.keys() <= _OUTPUT_KEYS for each in kernel["outputs"].values())
            and all(_EXPRESSION.fullmatch(text) for text in self._expressions())
        )
