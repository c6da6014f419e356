"""Gives the quantising recipes every 16-bit element under every peak, and compares their bytes.

usage: every_quantiser_input.py TARGET bf16|f16 STEP

A quantiser's byte depends only on an element and on the peak of its row, so with a STEP of 1 this
is a proof: about 2^30 pairs, with all the NaNs, infinities and denormals. A greater STEP leaves out
peaks. It prints how many elements it checked.
"""

import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import foldsmith
import ml_dtypes  # type: ignore[import-not-found, unused-ignore]
import numpy as np
from numpy.typing import NDArray

RECIPES = Path(__file__).resolve().parents[2] / "recipes"
# Each kernel's recipe and limit.
KERNELS = {
    "fp8_per_token": ("fp8_per_token", 448),
    "fp8_per_token_fnuz": ("fp8_per_token", 240),
    "i8_per_token": ("i8_per_token", 127),
}
MAGNITUDES = 1 << 15
ROWS, WIDTH = 1024, 2048


def spec_for(dtype: str) -> str:
    recipes = dict.fromkeys(recipe for recipe, _ in KERNELS.values())
    text = "".join((RECIPES / f"{recipe}.toml").read_text() for recipe in recipes)
    assert tomllib.loads(text)["kernel"].keys() == KERNELS.keys()
    return text.replace('"bf16"', f'"{dtype}"').replace('"hidden"', str(WIDTH))


def batches(step: int) -> Iterator[NDArray[np.uint16]]:
    """A row has its peak, and a stretch of the magnitudes up to that, each with both signs."""
    own = WIDTH // 2 - 1
    for first in range(0, MAGNITUDES, own):
        stretch = np.r_[MAGNITUDES - 1, first : first + own].astype("u2")
        peaks = np.arange(MAGNITUDES - 1, first - 1, -step).astype("u2")
        for start in range(0, peaks.size, ROWS):
            magnitudes = np.minimum(stretch, peaks[start : start + ROWS, None])
            yield np.hstack([magnitudes, magnitudes | 0x8000])


def bytes_of(quotients: NDArray[Any], limit: int, dtype: Any) -> NDArray[np.uint8]:
    if dtype == np.int8:
        bounded = np.clip(np.nan_to_num(np.rint(quotients)), -128, 127)
    else:
        # A NaN is stored with no sign.
        bounded = np.where(
            np.isnan(quotients), np.float32("nan"), np.clip(quotients, -limit, limit)
        )
    return np.asarray(bounded.astype(dtype).view("u1"))


def main(target: str, dtype: str, step: int) -> None:
    foldsmith.simulate(target)
    library = foldsmith.build(text=spec_for(dtype))
    checked = 0
    for bits in batches(step):
        x = bits.view(ml_dtypes.bfloat16 if dtype == "bf16" else np.float16)
        wide = x.astype("f4")
        for kernel, (_, limit) in KERNELS.items():
            scale, q = getattr(library, kernel)(x)
            expected = np.maximum(wide[:, 0] / np.float32(limit), np.float32(1.2e-38))
            np.testing.assert_array_equal(scale, expected, kernel)
            wrong = q.view("u1") != bytes_of(wide / expected[:, None], limit, q.dtype)
            if wrong.any():
                row, column = np.argwhere(wrong)[0]
                sys.exit(f"{kernel} is wrong for {bits[row, column]:#x} under {bits[row, 0]:#x}")
        checked += bits.size
    print(checked)


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
