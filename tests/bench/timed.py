"""What is timed on this machine: the tool, the loader and the simulator."""

import json
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import sweep
from project import (
    KIB,
    MIB,
    ROOT,
    TARGETS,
    WORK,
    BenchError,
    build_command,
    build_spec,
    built,
    output_of,
    tool,
    write_spec,
)
from report import Goal, goal_table
from sweep_cases import Case

LLM = ROOT / "examples" / "llm.toml"
SCRATCH = WORK / "timed"
SUM_SPEC = '[kernel.sum]\nop = "sum"\ndtype = "f32"\nshape = ["n"]\n'
DIM_PATTERNS = {
    "repeated_dims_ns": "the same extent each time",
    "changing_dims_ns": "256 extents in turn",
    "new_dims_ns": "16384 extents in turn",
}

# Op, type, shape and axes of ten kinds of kernel. N differs from kernel to kernel.
KINDS = (
    ("sum", "f32", '["n", N]', "[0, 1]"),
    ("mean", "bf16", '["rows", N]', "[1]"),
    ("argmax", "f16", '["rows", N]', "[1]"),
    ("var", "f32", '["rows", N]', "[1]"),
    ("logsumexp", "f16", '["rows", N]', "[1]"),
    ("sum", "bf16", '["rows", N]', "[0]"),
    ("max", "i8", '["rows", N]', "[0]"),
    ("mean", "f16", '["n", 64, N]', "[0, 2]"),
    ("norm2", "f32", "[512, N]", "[1]"),
    ("absmax", "f16", "[4096, N]", "[0, 1]"),
)


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int  # Of the largest process.


def cost_of(*command: str | Path) -> Cost:
    """A child's peak memory starts at ours, which is why simulations run in other processes."""
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            log.seek(0)
            output = log.read().decode(errors="replace")
            raise BenchError(f"{' '.join(map(str, command))} failed:\n{output}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * KIB)


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    return f"\nTimed on {model[1] if model else 'an unknown CPU'}, {cores} cores.\n"


def cold_build(spec: Path, *options: str) -> Cost:
    shutil.rmtree(SCRATCH, ignore_errors=True)
    return cost_of(tool(), "build", spec, "-o", SCRATCH, "--no-cache", *options)


def function_bytes(code_object: Path) -> int:
    symbols = output_of("llvm-nm", "--format=posix", "--radix=d", code_object).splitlines()
    return sum(int(size) for _, kind, _, size in map(str.split, symbols) if kind == "T")


def unbundle(bundler: Path, fatbin: Path, target: str) -> Path:
    path = fatbin.with_name(f"{target}.co")
    entry = f"--targets=hipv4-amdgcn-amd-amdhsa--{target}"
    output_of(bundler, "--unbundle", "--type=o", entry, f"--input={fatbin}", f"--output={path}")
    return path


def size_goal(what: str, ours: Iterable[int], theirs: Iterable[int]) -> Goal:
    our_bytes, their_bytes = sum(ours), sum(theirs)
    measured = f"{our_bytes / their_bytes:.3f} ({our_bytes} / {their_bytes} bytes)"
    return Goal(what, "at most 0.5 of rocPRIM's", measured, our_bytes * 2 <= their_bytes)


def against_rocprim() -> list[Goal]:
    compiler = built("tests/bench/rocprim_compile.txt").read_text().splitlines()
    objects = [WORK / f"rocprim_{target}.co" for target in TARGETS]
    spec = write_spec("sum", SUM_SPEC)
    ours, theirs = [], []
    for _ in range(5):
        theirs.append(
            sum(
                cost_of(*compiler, f"--offload-arch={target}", "-o", path).seconds
                for target, path in zip(TARGETS, objects, strict=True)
            )
        )
        ours.append(cold_build(spec, "--targets", ",".join(TARGETS), "-j", "1").seconds)
    our_time, their_time = statistics.median(ours), statistics.median(theirs)
    bundler = Path(compiler[0]).with_name("clang-offload-bundler")
    our_objects = [unbundle(bundler, SCRATCH / "sum.fatbin", target) for target in TARGETS]
    return [
        Goal(
            "cold build of an f32 sum, three targets, one job",
            "10x faster than rocPRIM",
            f"{their_time / our_time:.1f}x ({our_time:.3f} s / {their_time:.2f} s)",
            our_time * 10 <= their_time,
        ),
        size_goal(
            "its code objects", map(os.path.getsize, our_objects), map(os.path.getsize, objects)
        ),
        size_goal(
            "the machine code in them",
            map(function_bytes, our_objects),
            map(function_bytes, objects),
        ),
    ]


def rebuild() -> Goal:
    command = build_command(LLM)
    output_of(*command)
    milliseconds = 1000 * statistics.median(cost_of(*command).seconds for _ in range(21))
    what = "rebuild of examples/llm.toml with nothing changed"
    return Goal(what, "under 50 ms", f"{milliseconds:.1f} ms", milliseconds < 50)


def run_build() -> str:
    return goal_table([*against_rocprim(), rebuild()]) + machine()


def many_kernels(count: int) -> Path:
    text = ""
    for number in range(count):
        op, dtype, shape, axes = KINDS[number % len(KINDS)]
        # Steps of a prime spread the extents over the same range whatever the count.
        extent = 256 + 8 * (number * 617 % 1000)
        text += f'[kernel.k{number}]\nop = "{op}"\ndtype = "{dtype}"\n'
        text += f"shape = {shape.replace('N', str(extent))}\naxes = {axes}\n"
    return write_spec(f"kernels_{count}", text)


def run_scale() -> str:
    nine = cold_build(many_kernels(100), "-j", "2")
    hundred = cold_build(many_kernels(100), "-j", "2", "--targets", "gfx942")
    thousand = cold_build(many_kernels(1000), "-j", "2", "--targets", "gfx942")
    growth = thousand.seconds / hundred.seconds
    goals = [
        Goal(
            "100 kernels for nine targets, two jobs",
            "under 60 s",
            f"{nine.seconds:.1f} s ({nine.cpu_seconds:.1f} s of CPU)",
            nine.seconds < 60,
        ),
        Goal(
            "its largest process",
            "under 1024 MiB",
            f"{nine.peak_bytes / MIB:.0f} MiB",
            nine.peak_bytes < 1024 * MIB,
        ),
        Goal(
            "1000 kernels over 100, for gfx942",
            "at most 11x",
            f"{growth:.1f}x ({thousand.seconds:.1f} s / {hundred.seconds:.1f} s)",
            growth <= 11,
        ),
    ]
    return goal_table(goals) + machine()


def launch_goals(fatbin: Path, kernel: str, dim: int) -> list[Goal]:
    times = json.loads(output_of(built("tests/bin/launch_overhead"), fatbin, kernel, str(dim)))
    launches = "one launch" if times["launches"] == 1 else "two launches"
    goals = []
    for key, dims in DIM_PATTERNS.items():
        extra = times[key] - times["direct_ns"]
        measured = f"{extra:.0f} ns ({times[key]:.0f} - {times['direct_ns']:.0f})"
        goals.append(Goal(f"{kernel} ({launches}), {dims}", "under 150 ns", measured, extra < 150))
    return goals


def run_loader() -> str:
    fatbin = build_spec(LLM, "--targets", "gfx942")
    stripped = WORK / "libfoldsmith.stripped"
    output_of("llvm-strip", "-o", stripped, built("lib/libfoldsmith.so"))
    size = stripped.stat().st_size / KIB
    goals = [
        *launch_goals(fatbin, "row_mean", 1 << 16),
        *launch_goals(fatbin, "total", 1 << 26),
        Goal("libfoldsmith.so, stripped", "at most 48 KiB", f"{size:.1f} KiB", size <= 48),
    ]
    return goal_table(goals) + machine()


def run_python() -> str:
    script = Path(__file__).with_name("python_calls.py")
    fatbin = build_spec(script.with_suffix(".toml"), "--targets", "gfx942")
    package = f"PYTHONPATH={built('python/foldsmith/__init__.py').parents[1]}"
    null_hip = f"FOLDSMITH_HIP_LIBRARY={built('tests/lib/libstub_hip.so')}"
    python = os.environ["FOLDSMITH_FRAMEWORKS_PYTHON"]  # ./dev bench makes its environment.
    return output_of("env", package, null_hip, python, "-B", script, fatbin) + machine()


def run_simulator(cases: Sequence[Case], targets: Sequence[str]) -> str:
    large = list({c.kind: c for c in reversed(cases) if c.input_bytes >= 16 * MIB}.values())
    if not large:
        raise BenchError("the simulator is timed only on cases of 16 MiB or more")
    results = sweep.run(large, targets, [], 1)
    goals = []
    for target in targets:
        rates = {
            r.case.kind: r.runs["fixed"].instructions / r.runs["fixed"].cpu_seconds / 1e6
            for r in results
            if r.target == target
        }
        least, slowest = min((rate, name) for name, rate in rates.items())
        measured = f"median {statistics.median(rates.values()):.1f}, least {least:.1f} ({slowest})"
        what = f"million wave instructions a CPU second, {target}"
        goals.append(Goal(what, "at least 10", measured, least >= 10))
    return goal_table(goals) + machine()


def run_verify() -> str:
    cost = cost_of(tool(), "verify", build_spec(LLM), "--device", "sim", "-j", "2")
    goal = Goal(
        "verify of examples/llm.toml, nine targets, two jobs",
        "within 60 s",
        f"{cost.seconds:.1f} s ({cost.cpu_seconds:.1f} s of CPU)",
        cost.seconds <= 60,
    )
    return goal_table([goal]) + machine()
