"""The Python package with an output's own axes, subscripts and `at`."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from test_python import foldsmith

INPUTS = """
dtype = "f32"
shape = ["rows", 4]
axes = [1]
inputs.x = {}
inputs.i = { dtype = "i32", along = [0] }
"""
TABLE = 'inputs.t = { shape = ["n", 4] }\n'
# A kernel's name says whether several axes may stand for its first.
KERNELS = {
    "folds_within": 'outputs.y = { each = "x[:, min(i, 3)]", along = [0] }',
    "folds_gather": TABLE + 'outputs.y = { each = "x + t[i]" }',
    "folds_scatter": 'outputs.y = { each = "x", shape = ["n", 4], at = ["i"] }',
    "picks_a_row": 'outputs.y = { each = "x[i]" }',
    "picks_inside": 'outputs.y = { each = "x[:, i[0]]" }',
    "reads_its_place": TABLE + 'outputs.y = { each = "x + t[:, i]" }',
    "stores_at_its_place": 'outputs.y = { each = "x", shape = [4, "n", 4], at = ["i"] }',
    "shares_the_extent": 'outputs.y = { each = "x", shape = ["rows", 4], at = ["i"] }',
    "reduces_rows": 'outputs.y = { op = "sum", axes = [0], map = "x + i" }',
}


@pytest.fixture(scope="module")
def lib():
    text = "".join(f"[kernel.{name}]{INPUTS}{rest}\n" for name, rest in KERNELS.items())
    return foldsmith.build(text=text, targets="gfx942")


def arguments():
    return np.arange(24, dtype="f4").reshape(2, 3, 4), np.int32([[2, 0, 1], [3, 5, 4]])


@pytest.mark.parametrize("name", [name for name in KERNELS if not name.startswith("folds")])
def test_leading_axes_are_refused_where_a_row_is_addressed(lib, name):
    table = [np.zeros((6, 4), "f4")] if TABLE in KERNELS[name] else []
    with pytest.raises(ValueError, match=r"x has the shape \(2, 3, 4\)"):
        lib[name](*arguments(), *table)


def test_leading_axes_fold_around_subscripts(lib):
    x, i = arguments()
    assert_array_equal(lib.folds_within(x, i), x[..., 0] + i.clip(0, 3))
    table = np.arange(28, dtype="f4").reshape(7, 4) ** 2
    assert_array_equal(lib.folds_gather(x, i, table), x + table[i])


@pytest.mark.parametrize("place", [np.copy, np.asfortranarray, foldsmith.to_device])
def test_a_given_array_keeps_what_is_not_written(lib, place):
    x, i = arguments()
    expected = np.full((8, 4), 7, "f4")
    cache = place(expected)
    expected[i] = x
    assert lib.folds_scatter(x, i, y=cache) is cache
    assert_array_equal(np.asarray(cache), expected)


def test_an_array_that_is_left_out_starts_from_zeros(lib):
    x, i = arguments()
    assert_array_equal(lib.folds_scatter(x, i, n=6)[i], x)
    assert_array_equal(lib.folds_scatter(x, i - 9, n=6), np.zeros((6, 4)))
    with pytest.raises(TypeError, match="n must be given"):
        lib.folds_scatter(x, i)


@pytest.mark.parametrize("place", [np.copy, foldsmith.to_device])
def test_of_many_values_for_one_place_one_is_stored(lib, place):
    x, i = np.arange(20000, dtype="f4").reshape(-1, 4), np.arange(5000, dtype="i4") % 3
    stored = np.asarray(lib.folds_scatter(x, i, y=place(np.full((3, 4), -1, "f4"))))
    assert np.isin(stored, x).all()
    assert_array_equal(stored % 12, np.arange(12).reshape(3, 4))
