"""Conversions and divisions take short cuts, yet must give exactly NumPy's bits."""

from typing import Any

import ml_dtypes  # type: ignore[import-not-found, unused-ignore]
import numpy as np
from harness import CACHE, TOOL, Sandbox
from numpy.typing import NDArray

Array = NDArray[Any]
# With no conversions in hardware, with the fnuz kind, in wave32, and with OCP's kind.
TARGETS = ("gfx90a", "gfx942", "gfx1100", "gfx1201")
FLOATS = {
    "bf16": ml_dtypes.bfloat16,
    "f8e4m3fn": ml_dtypes.float8_e4m3fn,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "f8e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "f8e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
}
INTEGERS = {"i8": "i1", "u8": "u1", "i16": "i2", "i32": "i4", "u32": "u4"}


def converted(values: Array, dtype: str) -> Array:
    """As `run` gives that type. ml_dtypes rounds, but does not saturate."""
    if dtype in INTEGERS:
        limits = np.iinfo(INTEGERS[dtype])
        bounded = np.clip(np.nan_to_num(values).astype("f8"), limits.min, limits.max)
        return np.asarray(bounded.astype(INTEGERS[dtype]))
    most = np.inf if dtype == "bf16" else float(ml_dtypes.finfo(FLOATS[dtype]).max)
    return np.asarray(np.clip(values, -most, most).astype(FLOATS[dtype]).astype("f4"))


def bits(values: Array) -> Array:
    """Tells the zeros apart, but not the NaNs."""
    return np.where(np.isnan(values), np.nan, values).view("u4") if values.dtype == "f4" else values


class Elements(Sandbox):
    def setUp(self) -> None:
        super().setUp()
        self.enterContext(np.errstate(all="ignore"))

    def build(self, keys: str) -> None:
        spec = self.write("s.toml", f"[kernel.k]\n{keys}")
        self.call(TOOL, "build", spec, "--cache-dir", CACHE, "--targets", ",".join(TARGETS))

    def expect(self, answers: dict[str, Array], **inputs: Array) -> None:
        for name, array in inputs.items():
            np.save(self.folder / name, array)
        options = [f"--input={name}={name}.npy" for name in inputs]
        options += [f"--output={name}={name}.npy" for name in answers]
        for seed, target in enumerate(TARGETS):
            command = ("run", "s.fatbin", "k", f"--device=sim:{target}", *options)
            self.call(TOOL, *command, FOLDSMITH_SIM_SEED=str(seed))
            for name, answer in answers.items():
                results = np.load(self.folder / f"{name}.npy")
                wrong = np.argwhere(bits(results) != bits(answer))
                self.assertEqual(wrong[:4].tolist(), [], f"{name} on {target}")

    def test_conversions_at_and_beside_every_tie(self) -> None:
        lows = np.array([[0], [1], [0x20], [0x7FFF], [0x8000], [0x8001], [0xFFFF]], "u4")
        x = (np.arange(1 << 16, dtype="u4") << 16 | lows).view("f4")
        types = [*FLOATS, *INTEGERS]
        outputs = "".join(f"outputs.to_{t} = {{ each = 'x', out_dtype = '{t}' }}\n" for t in types)
        # The last three of each row are converted one by one.
        x = np.resize(x, (x.size // 3, 11))
        self.build(f"dtype = 'f32'\nshape = {list(x.shape)}\naxes = [1]\n{outputs}")
        self.expect({f"to_{t}": converted(x, t) for t in types}, x=x)
