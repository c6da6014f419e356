"""What only a kernel's definition tells: the spec, in the canonical form that every file holds.

Each answer errs on the safe side for a key or a symbol that is not listed here, so one that the
language gains has to be judged, and added.
"""

import re
import tomllib
from collections.abc import Iterator
from typing import Any

_KERNEL_KEYS = {
    *("shape", "axes", "determinism", "dims", "inputs", "scalars", "segments", "outputs"),
    "gradient",
}
_INPUT_KEYS = {"dtype", "along", "shape", "layout", "strides", "default"}
_EXPRESSION_KEYS = {"map", "finish", "each", "where", "by", "reach", "eps"}
_OUTPUT_KEYS = _EXPRESSION_KEYS | {
    *("op", "state", "correction", "k", "largest", "acc_dtype", "out_dtype"),
    *("scan", "exclusive", "reverse"),
    *("stored", "layout", "strides", "may_alias", "along", "axes", "shape", "at"),
}
_EXPRESSION = re.compile(r"[\w\s.,()\[\]?:+\-*/%&|^~!<>=]*")
_NAME = re.compile(r"coord\(-?\d+\)|(?<![\w.])[A-Za-z]\w*")


def _subscripted(text: str) -> Iterator[tuple[str, list[str]]]:
    """Each name that has subscripts, with the outermost level of their text."""
    innermost = re.compile(r"(\w*)\s*([(\[])([^()\[\]]*)[)\]]")
    while found := innermost.search(text):
        if found[2] == "[":
            yield found[1], [each.strip() for each in found[3].split(",")]
        text = f"{text[: found.start()]}0{text[found.end() :]}"


def _takes_first_coordinate(subscripts: list[str], rank: int, axes: int) -> bool:
    """Of an array with its own shape, whose last axes match that many others."""
    place = rank - axes
    return place >= 0 and subscripts[place : place + 1] in ([], [":"])


def _is_per_element(output: dict[str, Any]) -> bool:
    return "each" in output or "scan" in output or output.get("op") == "in_top"


class Definition:
    def __init__(self, text: str) -> None:
        (kernel,) = tomllib.loads(text)["kernel"].values()
        self._kernel: dict[str, Any] = kernel

    def folded_extent(self) -> str | None:
        """The name of the first axis, if no result depends on where in it an element is."""
        kernel = self._kernel
        first, *others = kernel["shape"] or [0]
        if not isinstance(first, str) or not self._is_understood():
            return None
        arrays = [*kernel["inputs"].values(), *kernel["outputs"].values()]
        if any(0 in each.get("axes", []) for each in (kernel, *arrays)) or self._addresses_rows():
            return None
        for array in arrays:
            others += array.get("strides", []) + array.get("shape", [])
        if first in others or first == kernel.get("segments", {}).get("count"):
            return None
        telling = {"coord(0)", f"coord(-{len(kernel['shape'])})"}
        if not any(first in kernel.get(part, {}) for part in ("inputs", "scalars", "outputs")):
            telling.add(first)
        read = {name for text in self._expressions() for name in _NAME.findall(text)}
        return None if read & telling else first

    def updates(self, output: str) -> bool:
        """Whether it is stored at subscripts, into an array that otherwise keeps its contents."""
        return "at" in self._kernel["outputs"][output]

    def writes_all_of(self, output: str) -> bool:
        own = self._kernel["outputs"][output]
        kept = set(own.get("along", [])).difference(own.get("axes", []))
        keeps_cut_axis = _is_per_element(own) or not kept.isdisjoint(self._kernel["axes"])
        has_gaps = keeps_cut_axis and "segments" in self._kernel
        return self._is_understood() and not has_gaps and not self.updates(output)

    def _addresses_rows(self) -> bool:
        """Whether a subscript picks a place on the first axis, or stands for the current one."""
        kernel = self._kernel
        all_axes = range(len(kernel["shape"]))
        for name, subscripts in (use for text in self._expressions() for use in _subscripted(text)):
            array = kernel["inputs"].get(name, {})
            if "shape" in array:
                if _takes_first_coordinate(subscripts, len(array["shape"]), len(all_axes)):
                    return True
            elif 0 in array.get("along", all_axes) and subscripts[0] != ":":
                return True
        for output in kernel["outputs"].values():
            reduced = output.get("axes", []) if "along" in output else kernel["axes"]
            kept = set(output.get("along", all_axes))
            if not _is_per_element(output):
                kept.difference_update(reduced)
            if "at" in output and _takes_first_coordinate(
                output["at"], len(output["shape"]), len(kept)
            ):
                return True
        return False

    def _expressions(self) -> Iterator[str]:
        for output in self._kernel["outputs"].values():
            yield from (output[key] for key in _EXPRESSION_KEYS & output.keys())
            yield from output.get("at", [])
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
