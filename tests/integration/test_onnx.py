"""ONNX's node tests, and the figures that docs/onnx.md gives for them."""

import importlib.util
import unittest

import pytest
from harness import BUILD

if not importlib.util.find_spec("onnx") or not any(BUILD.glob("python/foldsmith/*.so")):
    raise unittest.SkipTest("this needs ONNX and foldsmith's Python package")

from onnx_nodes import FIGURES, PAGE, TARGETS, figures, run_operator
from onnx_translations import TRANSLATORS


@pytest.mark.slow
class Nodes(unittest.TestCase):
    def test_none_fails_and_the_page_says_so(self):
        # Operators take the wave sizes in turn; onnx_nodes.py runs each on both.
        outcomes = {op: run_operator(op, [TARGETS[i % 2]]) for i, op in enumerate(TRANSLATORS)}
        for operator, outcome in outcomes.items():
            with self.subTest(operator):
                self.assertEqual(outcome.failed, {})
                self.assertTrue(outcome.passed)
                if "uantize" not in operator:
                    self.assertEqual(outcome.not_expressible, {})
        self.assertEqual(FIGURES.findall(PAGE.read_text()), [figures(outcomes)])
