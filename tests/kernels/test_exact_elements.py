"""Conversions and divisions take short cuts, yet must give exactly NumPy's bits."""

import os
import sys
from pathlib import Path
from typing import Any

import ml_dtypes  # type: ignore[import-not-found, unused-ignore]
import numpy as np
import pytest
from harness import BUILD, CACHE, TOOL, Sandbox
from numpy.typing import NDArray

Array = NDArray[Any]
# With no conversions in hardware, with the fnuz kind, in wave32, and with OCP's kind.
TARGETS = ["gfx90a", "gfx942", "gfx1100", "gfx1201"]
if "FOLDSMITH_COMGR_LIBRARY" in os.environ:  # "./dev comgr3" sets it. gfx950 converts to bf16 too.
    TARGETS.append("gfx950")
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

    def quantise(self, dtype: str, x: Array) -> None:
        """With the scales that quantisers take from a row's peak, its first element."""
        limits = {"f8e4m3fn": 448, "f8e4m3fnuz": 240, "f8e5m2": 57344, "i8": 127}
        keys = f"dtype = '{dtype}'\nshape = ['rows', {x.shape[1]}]\naxes = [1]\n"
        keys += "outputs.peak = { op = 'absmax', stored = false }\n"
        answers = {}
        wide = x.astype("f4")
        for to, limit in limits.items():
            each = f"{'round' if to == 'i8' else ''}(x / (peak / {limit}))"
            keys += f"outputs.to_{to} = {{ each = '{each}', out_dtype = '{to}' }}\n"
            quotients = wide / (abs(wide).max(1, keepdims=True) / np.float32(limit))
            answers[f"to_{to}"] = converted(np.rint(quotients) if to == "i8" else quotients, to)
        self.build(keys)
        self.expect(answers, x=x)

    def test_quantisers_on_every_pair_of_bf16_significands(self) -> None:
        """Every significand of a peak with every element in the 36 binades under it."""
        peaks = np.arange(0x4200, 0x4280, dtype="u4")[:, None]
        magnitudes = peaks - np.arange(36 * 128, dtype="u4")
        x = np.hstack([magnitudes, magnitudes | 0x8000]) << 16
        self.quantise("bf16", x.view("f4"))

    def test_quantisers_on_every_exponent_of_a_peak(self) -> None:
        """Zeros, denormals, infinities and NaN too, both as peaks and under them."""
        random = np.random.default_rng(1)
        for dtype, step in (("bf16", 43), ("f16", 97)):
            infinity = 0x7F80 if dtype == "bf16" else 0x7C00
            peaks = np.r_[0:infinity:step, 1, 2, infinity - 1 : infinity + 2][:, None]
            under = np.hstack([np.arange(128), random.integers(0, 1 << 15, 128)]) % (peaks + 1)
            x = np.hstack([np.maximum(peaks - np.arange(256) * 11, 0), under])
            x |= random.integers(0, 2, x.shape) << 15
            is_half = dtype == "f16"
            self.quantise(
                dtype, x.astype("u2").view("f2") if is_half else (x << 16).astype("u4").view("f4")
            )

    def test_quantisers_on_every_pair_of_f16_significands(self) -> None:
        peaks = np.arange(0x5000, 0x5400, dtype="u2")[:, None]
        self.quantise("f16", (peaks - np.arange(1024, dtype="u2")).view("f2"))

    def quantise_every_input(self, dtype: str) -> None:
        """The recipes themselves, under a sample of the peaks unless the run is exhaustive."""
        step = 1 if os.environ.get("FOLDSMITH_TEST_EXHAUSTIVE") == "1" else 509
        program = Path(__file__).with_name("every_quantiser_input.py")
        variables = {
            name: value for name, value in os.environ.items() if name.startswith("FOLDSMITH")
        }
        for target in TARGETS if step == 1 else ["gfx942"]:
            command = (sys.executable, "-B", program, target, dtype, str(step))
            checked = self.call(*command, PYTHONPATH=BUILD / "python", **variables)
            self.assertGreater(int(checked), (1 << 30) // step)

    @pytest.mark.timeout(3600)
    def test_quantising_recipes_on_every_bf16_under_its_peak(self) -> None:
        self.quantise_every_input("bf16")

    @pytest.mark.timeout(3600)
    def test_quantising_recipes_on_every_f16_under_its_peak(self) -> None:
        self.quantise_every_input("f16")

    def test_a_quotient_by_a_rows_value_is_correctly_rounded(self) -> None:
        random = np.random.default_rng(2)
        rows, width = 4096, 512
        # Each row keeps to a few binades, so that its pieces do not all hold a rare case.
        exponents = random.integers(0, 256, (rows, 1)) + random.integers(0, 3, (rows, width)) & 0xFF
        x = (random.integers(0, 1 << 32, (rows, width)) & 0x807FFFFF | exponents << 23).astype("u4")
        x[::5, ::7] &= 0x80000000
        d = random.integers(70 << 23, 185 << 23, rows).astype("u4")
        d[::3] |= 0x7FFFF8  # The reciprocal is least accurate here.
        d[::16] = random.integers(0, 1 << 32, rows // 16)
        d[:4] = 0, 0x80000000, 0x7F800000, 0x7FC00000
        for row in range(5, rows, 2):
            # Quotients nearest to a tie: x * 2^25 is d times an odd number, but for 1.
            d[row] |= 1
            divisor = int(d[row]) & 0x7FFFFF | 1 << 23
            for column, miss in enumerate((-1, 1)):
                tie = miss * pow(divisor, -1, 1 << 25) % (1 << 25)
                x[row, column] = (
                    x[row, column] & 0xFF800000 | (tie * divisor - miss) >> 25 & 0x7FFFFF
                )
        self.build(
            f"dtype = 'f32'\nshape = [{rows}, {width}]\naxes = [1]\n"
            "inputs = { x = {}, d = { along = [0] } }\noutputs.q.each = 'x / d'\n"
            "outputs.below = { each = 'x / d < 1', out_dtype = 'u8' }"
        )
        q = x.view("f4") / d.view("f4")[:, None]
        self.expect({"q": q, "below": (q < 1).astype("u1")}, x=x.view("f4"), d=d.view("f4"))

    def test_choices_on_the_index_at_every_place_in_a_vector(self) -> None:
        """A whole piece skips a choice where one test rules the exception out."""
        places = np.r_[-2:42, 250:262, 1018:1030, (1 << 32) + 3, -(1 << 63), (1 << 63) - 1]
        x = np.random.default_rng(3).standard_normal((places.size, 1027), "f4")
        index, at = np.arange(x.shape[1]), places[:, None]
        conditions = {
            "index == at": index == at,
            "at != index": index != at,
            "index < at": index < at,
            "at <= index": at <= index,
            "index > at": index > at,
            "at >= index": at >= index,
            "!(index <= at) && at > 4": (index > at) & (at > 4),
            "at == 7 || index == at": (at == 7) | (index == at),
        }
        keys = f"dtype = 'f32'\nshape = {list(x.shape)}\naxes = [1]\n"
        keys += "inputs = { x = {}, at = { dtype = 'i64', along = [0] } }\n"
        answers = {}
        for i, (condition, holds) in enumerate(conditions.items()):
            keys += f"outputs.kept{i}.each = '{condition} ? x : 2'\n"
            keys += f"outputs.left{i}.each = '{condition} ? 2 : x'\n"
            answers |= {f"kept{i}": np.where(holds, x, 2), f"left{i}": np.where(holds, 2, x)}
        self.build(keys)
        self.expect(answers, x=x, at=places)

    def test_a_signalling_nan_leaves_the_rest_of_its_vector_alone(self) -> None:
        x = np.tile(np.array([3e38, -3e38, 0, 200], "f4"), (8, 16))
        x.view("u4")[np.arange(8), np.arange(8)] = 0x7F800001
        self.build(
            "dtype = 'f32'\nshape = [8, 64]\naxes = [1]\n"
            "scalars.d = { dtype = 'f32', default = 0.5 }\n"
            "outputs = { s.each = 'sigmoid(x)', e.each = 'exp(x)', q.each = 'x / d' }"
        )
        self.expect({"s": 1 / (1 + np.exp(-x)), "e": np.exp(x), "q": x / np.float32(0.5)}, x=x)
