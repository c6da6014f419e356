"""Runs the kernels that Debian ships for llama.cpp in the simulator, launched as ggml 0.27 does."""

import mmap
import re
import shutil
import struct
from collections.abc import Iterator, Sequence

from project import ROOT, TARGETS, BenchError, output_of
from simulated import Array, Device, Run

FOLDER = ROOT / ".deps" / "ggml"
BUNDLE_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
BLOCK = 1024
# The start of each kernel's mangled name, with the template arguments for our cases.
SYMBOLS = {
    "rms_norm": b"_ZL12rms_norm_f32ILi1024ELb1ELb0ELb0EE",
    "softmax": b"_ZL12soft_max_f32ILb1ELi4096ELi1024EfE",
    "route_softmax": b"_Z13topk_moe_cudaILi256ELb0EE",
    "route_sigmoid": b"_Z13topk_moe_cudaILi256ELb1EE",
}


def code_objects(library: mmap.mmap) -> Iterator[tuple[str, bytes]]:
    """Each offload bundle's code for our targets."""
    start = -1
    while (start := library.find(BUNDLE_MAGIC, start + 1)) >= 0:
        at = start + len(BUNDLE_MAGIC) + 8
        for _ in range(struct.unpack_from("<Q", library, at - 8)[0]):
            offset, size, length = struct.unpack_from("<3Q", library, at)
            at += 24 + length
            target = library[at - length : at].decode().rpartition("--")[2]
            if target in TARGETS:
                yield target, library[start + offset : start + offset + size]


def prepare() -> bool:
    """Keeps the code objects with our SYMBOLS, out of a library of 1.2 GB, if it can be had."""
    if all(any(FOLDER.glob(f"{name}-*.co")) for name in SYMBOLS):
        return True
    try:
        output_of(ROOT / "packaging" / "fetch-debian-rocm.sh", FOLDER, "libggml0-backend-hip")
    except BenchError:
        return False
    path = next((FOLDER / "root").rglob("libggml-hip.so"))
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as library:
        for target, code in code_objects(library):
            for name, symbol in SYMBOLS.items():
                if symbol in code:
                    (FOLDER / f"{name}-{target}.co").write_bytes(code)
    shutil.rmtree(FOLDER / "root")
    return True


def has_code_for(target: str) -> bool:
    return all((FOLDER / f"{name}-{target}.co").exists() for name in SYMBOLS)


def launch(device: Device, name: str, sizes: Sequence[int], arguments: bytes) -> Run:
    code = (FOLDER / f"{name}-{device.target}.co").read_bytes()
    symbol = re.findall(SYMBOLS[name] + rb"\w*(?=\.kd)", code)[0]
    return device.launch(code, symbol, sizes, arguments)


def divisor(value: int) -> tuple[int, int, int]:
    """ggml's form of one: a multiplier, a shift, and the value."""
    shift = (value - 1).bit_length()
    return ((1 << shift) - value << 32) // value + 1, shift, value


def rms_norm(
    device: Device, x: int, weight: int, shape: tuple[int, int], epsilon: float
) -> tuple[Run, Array]:
    rows, width = shape
    count = rows * width
    y = device.allocate(4 * count)
    norm = (x, y, width, 1, 1, width, count, count, epsilon)
    scale = (weight, width, width, width, *divisor(width), *divisor(1) * 3)
    no_addend = (0,) * 16
    arguments = struct.pack("2P3i3qf P3q12I P3q12I f", *norm, *scale, *no_addend, 1)
    run = launch(device, "rms_norm", (rows, 1, 1, BLOCK, 1, 1, 128), arguments)
    return run, device.download(y, count, "f4")


def softmax(device: Device, x: int, shape: tuple[int, int]) -> tuple[Run, Array]:
    rows, width = shape
    y = device.allocate(4 * rows * width)
    sizes = (1, 1, width, rows, rows, width, rows, 1, 1, 1, 1, 1, 1, 1)
    arguments = struct.pack("4P qI12q4f", x, 0, 0, y, *sizes, 1, 0, 1, 1)
    run = launch(device, "softmax", (rows, 1, 1, BLOCK, 1, 1, 4 * (width + 32)), arguments)
    return run, device.download(y, rows * width, "f4")


def route(
    device: Device, name: str, inputs: Sequence[int], shape: tuple[int, int, int], scale: float
) -> tuple[Run, list[Array]]:
    """The experts and their renormalised weights. A second input is the bias of a sigmoid."""
    tokens, experts, k = shape
    x, bias = (*inputs, 0)[:2]
    # It writes each token's experts at the start of a whole row.
    ids, weights = device.allocate(4 * tokens * experts), device.allocate(4 * tokens * k)
    options = (bias != 0, False, True, False)
    arguments = struct.pack("4P2i2f4?", x, weights, ids, bias, tokens, k, 0, scale, *options)
    run = launch(device, name, ((tokens + 7) // 8, 1, 1, 32, 8, 1, 0), arguments)
    chosen = device.download(ids, tokens * experts, "i4").reshape(tokens, experts)[:, :k]
    return run, [chosen, device.download(weights, tokens * k, "f4")]
