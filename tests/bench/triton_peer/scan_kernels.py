"""Triton's cumsum in f32, along rows and down columns."""

import triton.language as tl  # type: ignore[import-not-found]
from kernels import jit, own_row, stream
from triton.language import tensor as T


@jit
def cumsum_rows(x: T, out: T, n: T, BLOCK: tl.constexpr) -> None:
    _, places, mask = own_row(n, BLOCK)
    tl.store(out + places, tl.cumsum(stream(x + places, mask), 0), mask)


@jit
def cumsum_columns(x: T, out: T, n: T, width: T, BLOCK: tl.constexpr, STRIP: tl.constexpr) -> None:
    """A program takes a strip of columns, BLOCK rows at a time."""
    columns = tl.program_id(0) * STRIP + tl.arange(0, STRIP)[None, :]
    carried = tl.zeros((1, STRIP), tl.float32)
    for start in range(0, n, BLOCK):
        rows = start + tl.arange(0, BLOCK)[:, None]
        mask = (rows < n) & (columns < width)
        values = stream(x + rows * width + columns, mask)
        tl.store(out + rows * width + columns, carried + tl.cumsum(values, 0), mask)
        carried += tl.sum(values, 0, keep_dims=True)
