"""The recipes of a decoder layer: their sizes, and their arrays on a simulated device."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from simulated import Array, Call, Device, Run, launch_ours

import recipes

FEW_ROWS = 8


@dataclass(frozen=True)
class Case:
    recipe: str
    kernel: str
    dims: dict[str, int]  # The first counts the rows.
    crosses: bool = False  # Its outputs reduce different axes.
    has_dense_twin: bool = False

    def with_few_rows(self) -> "Case":
        return replace(self, dims=self.dims | {next(iter(self.dims)): FEW_ROWS})


ROPE = {"tokens": 1024, "heads": 40, "positions": 1024, "pitch": 48 * 128}
MOE = {"tokens": 256, "rows": 2048, "hidden": 4096}
CASES = (
    Case("add_rms_norm_fp8_per_128", "add_rms_norm_fp8_per_128_fnuz", {"rows": 1024}),
    Case("silu_and_mul", "silu_and_mul", {"rows": 256, "hidden": 14336}),
    Case("silu_and_mul", "silu_and_mul_fp8_fnuz", {"rows": 256, "groups": 112}),
    Case("mxfp4", "mxfp4", {"rows": 1024, "blocks": 128}),
    Case("rope", "rope_halves", ROPE),
    Case("rope", "rope_pairs", ROPE),
    Case("qk_norm_rope_cache", "qk_norm_rope_cache", ROPE | {"slots": 1024}),
    Case("moe_permute", "moe_permute", MOE, has_dense_twin=True),
    Case("moe_permute", "moe_combine", MOE, has_dense_twin=True),
    Case("merge_attention", "merge_attention", {"rows": 4096, "parts": 8}, crosses=True),
    Case("cross_entropy_mean", "cross_entropy_mean", {"rows": 512}, crosses=True),
    Case("rms_norm_gradients", "rms_norm_gradients", {"rows": 4096}, crosses=True),
    Case("layer_norm_gradients", "layer_norm_gradients", {"rows": 4096}, crosses=True),
)


def signature_of(fatbin: Path, case: Case) -> Any:
    return next(k for k in recipes.describe(fatbin)["kernels"] if k["name"] == case.kernel)


class Arrays:
    """One case's inputs and outputs, on a new device. Every scalar is 1."""

    def __init__(self, fatbin: Path, target: str, case: Case) -> None:
        self.fatbin, self.case, self.device = fatbin, case, Device(target)
        self.signature = signature_of(fatbin, case)
        self.inputs, self.outputs = self.signature["inputs"], self.signature["outputs"]
        self.addresses = {a["name"]: self.device.upload(self.draw(a)) for a in self.inputs}
        self.addresses |= {a["name"]: self.device.allocate(self.reach_of(a)) for a in self.outputs}

    def shape_of(self, array: Any) -> list[int]:
        return [self.case.dims.get(extent, extent) for extent in array["shape"]]

    def bytes_of(self, array: Any) -> int:
        item = np.dtype(recipes.STORAGE.get(array["dtype"], "u1")).itemsize
        return math.prod(self.shape_of(array)) * item // (2 if array["dtype"] == "f4e2m1" else 1)

    def reach_of(self, array: Any) -> int:
        """With strides, an array is a slice of a wider one."""
        if "pitch" not in (array["strides"] or []):
            return self.bytes_of(array)
        return self.bytes_of(array) // math.prod(self.shape_of(array)[1:]) * self.case.dims["pitch"]

    def draw(self, array: Any) -> Array:
        """Indices are all different."""
        dtype = np.dtype(recipes.STORAGE[array["dtype"]])
        count = self.reach_of(array) // dtype.itemsize
        if dtype.kind == "i":
            return np.random.default_rng(1).permutation(count).astype(dtype)
        # Arrays of one size must differ.
        return np.roll(recipes.draw_input(array, count, 0), self.inputs.index(array))

    def run_ours(self) -> Run:
        dims = [self.case.dims[dim["name"]] for dim in self.signature["dims"]]
        types = [np.dtype(recipes.STORAGE[each["dtype"]]) for each in self.signature["scalars"]]
        call = Call(self.fatbin, self.case.kernel, dims, [dtype.type(1) for dtype in types])
        inputs, outputs = (
            [self.addresses[a["name"]] for a in s] for s in (self.inputs, self.outputs)
        )
        return launch_ours(self.device, call, inputs, outputs)
