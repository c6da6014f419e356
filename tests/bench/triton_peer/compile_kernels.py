"""Compiles kernels for AMD GPUs, with no GPU. It runs in Triton's own environment.

It reads a JSON list of jobs, and writes a list of what each needs at launch.
"""

import importlib
import json
import sys
from typing import Any

import triton  # type: ignore[import-not-found]
from triton.backends.compiler import GPUTarget  # type: ignore[import-not-found]
from triton.compiler import ASTSource  # type: ignore[import-not-found]

ALIGNED = ["tt.divisibility", 16]
UNDER_2_GIB = ["tt.pointer_range", 32]


def compile_job(job: Any) -> dict[str, Any]:
    """Specialises the kernel as Triton's launcher would for these arguments."""
    function = getattr(importlib.import_module(job.get("module", "kernels")), job["function"])
    names = function.arg_names
    signature = {name: job["types"].get(name, "constexpr") for name in names}
    constants = {name: job["constants"][name] for name in names if name not in job["types"]}
    attributes = {
        (place,): [ALIGNED, UNDER_2_GIB] if signature[name].startswith("*") else [ALIGNED]
        for place, name in enumerate(names)
        if name in job["aligned"]
    }
    kernel = triton.compile(
        ASTSource(function, signature, constants, attributes),
        target=GPUTarget("hip", job["target"], job["wave_size"]),
        options={"num_warps": job["warps"]},
    )
    return {
        "path": kernel.metadata_group[f"{kernel.name}.hsaco"],
        "lds_bytes": kernel.metadata.shared,
        "parameters": [name for name in names if name not in constants],
    }


if __name__ == "__main__":
    json.dump([compile_job(job) for job in json.load(sys.stdin)], sys.stdout)
