"""Runs ONNX's node tests, from the installed package, and rewrites the figures in docs/onnx.md."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from device_arrays import use_simulator
from harness import SOURCE, TOOL
from onnx_translations import (
    TRANSLATORS,
    UNPACKED,
    Array,
    Node,
    NotExpressibleError,
    Step,
    translate,
)

TARGETS = ("gfx942", "gfx1100")  # The simulated devices: waves of 64 and of 32 lanes.
use_simulator()

import foldsmith  # noqa: E402

PAGE = SOURCE / "docs/onnx.md"
FIGURES = re.compile(r"(?<=<!-- onnx_nodes.py -->\n).*?(?=<!-- end -->)", re.DOTALL)
# Those of ONNX's own runner.
TOLERANCES: dict[str, Any] = {"rtol": 1e-3, "atol": 1e-7}


@dataclass(frozen=True)
class Case:
    name: str
    node: Node
    expected: list[Array]


@dataclass
class Outcome:
    """Of one operator's cases, by name."""

    passed: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    not_expressible: dict[str, str] = field(default_factory=dict)


def read_arrays(folder: Path, role: str) -> list[Array]:
    files = sorted(folder.glob(f"test_data_set_0/{role}_*.pb"))
    return [onnx.numpy_helper.to_array(onnx.load_tensor(file)) for file in files]


@cache
def cases_by_operator() -> dict[str, list[Case]]:
    """An `_expanded` test repeats another's data, with its operator spelt out as a graph."""
    cases = defaultdict(list)
    for folder in sorted(Path(onnx.__file__).parent.glob("backend/test/data/node/*")):
        if "_expanded" in folder.name:
            continue
        first, *others = onnx.load(folder / "model.onnx").graph.node
        if others or first.op_type not in TRANSLATORS:
            continue
        attributes = {a.name: onnx.helper.get_attribute_value(a) for a in first.attribute}
        expected = read_arrays(folder, "output")
        types = [array.dtype.name for array in expected]
        node = Node(first.op_type, attributes, read_arrays(folder, "input"), types)
        cases[node.operator].append(Case(folder.name, node, expected))
    return cases


def to_toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {to_toml(item)}" for key, item in value.items()) + " }"
    return json.dumps(value)


def build(steps: list[Step], targets: Sequence[str]) -> dict[str, Any]:
    """The function for each distinct kernel, by its TOML."""
    names = {text: f"k{i}" for i, text in enumerate(to_toml(step.table()) for step in steps)}
    with tempfile.TemporaryDirectory() as folder:
        spec = Path(folder, "nodes.toml")
        spec.write_text("".join(f"kernel.{name} = {text}\n" for text, name in names.items()))
        options = ["--targets", ",".join(targets), "-j", "1", "-o", folder]
        subprocess.run([TOOL, "build", spec, *options], check=True, capture_output=True, text=True)
        library = foldsmith.load(spec.with_suffix(".fatbin"))
    return {text: library[name] for text, name in names.items()}


def packed(array: Array) -> Array:
    """ONNX's reader gives each element of 4 bits a byte of its own."""
    if array.dtype.name not in UNPACKED:
        return array
    halves = array.view(np.uint8) & 15
    return np.asarray(halves[..., ::2] | halves[..., 1::2] << 4)


def evaluate(steps: list[Step], functions: dict[str, Any], device: int) -> dict[str, Any]:
    foldsmith.empty_cache()  # So that no output starts with an earlier case's answer.
    results: dict[str, Any] = {}
    for step in steps:
        arguments = {name: step.arguments[name] for name in step.scalars}
        for name in step.inputs:
            given = step.arguments.get(name)
            arguments[name] = (
                results[name] if given is None else foldsmith.to_device(packed(given), device)
            )
        for name in (name for name, keys in step.outputs.items() if "at" in keys):
            arguments[name] = foldsmith.to_device(step.arguments[name], device)
        stored = [name for name, keys in step.outputs.items() if keys.get("stored", True)]
        values = functions[to_toml(step.table())](**arguments)
        results.update(zip(stored, values if len(stored) > 1 else [values], strict=True))
    return results


def compare(actual: Array, expected: Array) -> None:
    """ONNX keeps reduced axes, or merges those that a translation splits; the order is the same."""
    if expected.dtype.name in UNPACKED:
        actual = np.stack([actual & 15, actual >> 4], -1).view(expected.dtype)
    np.testing.assert_equal(actual.dtype, expected.dtype)
    if actual.size == expected.size + 1 and expected.size % 2 == 1:
        actual = actual[:-1]  # What filled the last byte of an input.
    actual = actual.reshape(expected.shape)
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, expected)
    else:
        wide = [array.astype(np.float64) for array in (actual, expected)]
        np.testing.assert_allclose(wide[0], wide[1], **TOLERANCES)


def run_operator(operator: str, targets: Sequence[str] = TARGETS) -> Outcome:
    """A case passes if it does on every target. A spec that does not build fails its cases."""
    outcome = Outcome()
    translated = []
    for case in cases_by_operator()[operator]:
        try:
            translated.append((case, *translate(case.node)))
        except NotExpressibleError as reason:
            outcome.not_expressible[case.name] = str(reason)
    try:
        functions = build([step for _, steps, _ in translated for step in steps], targets)
    except subprocess.CalledProcessError as error:
        outcome.failed = {case.name: error.stderr for case, _, _ in translated}
        return outcome
    for case, steps, outputs in translated:
        for target in targets:
            try:
                results = evaluate(steps, functions, TARGETS.index(target))
                for name, expected in zip(outputs, case.expected, strict=True):
                    compare(results[name].to_numpy(), expected)
            except (AssertionError, TypeError, ValueError, foldsmith.Error) as error:
                outcome.failed[case.name] = f"on {target}: {error}"
        if case.name not in outcome.failed:
            outcome.passed.append(case.name)
    return outcome


def figures(outcomes: dict[str, Outcome]) -> str:
    counts = {
        operator: [len(outcome.passed), len(outcome.failed), len(outcome.not_expressible)]
        for operator, outcome in outcomes.items()
    }
    counts[f"**all, of ONNX {onnx.__version__}**"] = np.sum(list(counts.values()), axis=0).tolist()
    lines = ["| operator | passed | failed | not expressible |", "|---|---|---|---|"]
    lines += [f"| {name} | {' | '.join(map(str, row))} |" for name, row in counts.items()]
    lines += ["", "| not expressible | reason |", "|---|---|"]
    for outcome in outcomes.values():
        lines += [f"| `{name}` | {reason} |" for name, reason in outcome.not_expressible.items()]
    return "\n".join([*lines, ""])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operators", nargs="*", help="only these, and leave the page as it is")
    chosen = parser.parse_args().operators
    for operator in set(chosen) - set(TRANSLATORS):
        parser.error(f"there is no translation of {operator}")
    outcomes = {operator: run_operator(operator) for operator in chosen or TRANSLATORS}
    for operator, outcome in outcomes.items():
        for message, name in {text: name for name, text in outcome.failed.items()}.items():
            print(f"{operator}, {name}: {message}", file=sys.stderr)
    print(figures(outcomes))
    if not chosen:
        PAGE.write_text(FIGURES.sub(lambda _: figures(outcomes), PAGE.read_text()))
    return int(any(outcome.failed for outcome in outcomes.values()))


if __name__ == "__main__":
    sys.exit(main())
