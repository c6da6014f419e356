"""Measures foldsmith beside Triton and rocPRIM, and rewrites the figures in docs/performance.md."""

import argparse
import os
import sys
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

import beside_triton
import fusion
import gradients
import layer
import scans
import segments
import selection
import sweep
import sweep_report
import timed
import top_k
import triton_report
from peers import find_peers
from project import TARGETS, WORK, BenchError
from report import PLOT, README, write_section
from row_cases import draw_row_cases
from sweep_cases import draw_cases

import recipes

Case = TypeVar("Case")
TIMED = {
    "build": timed.run_build,
    "scale": timed.run_scale,
    "loader": timed.run_loader,
    "python": timed.run_python,
    "verify": timed.run_verify,
}
SIMULATED = {
    "recipes": recipes.run,
    "layer": layer.run,
    "top-k": top_k.run,
    "selection": selection.run,
    "gradients": gradients.run,
    "fusion": fusion.run,
    "segments": segments.run,
    "scans": scans.run,
}
# The page gets only their table of targets. The command prints the others too.
BRIEF = ("recipes", "top-k", "segments", "scans")
SECTIONS = ("triton", "sweep", *SIMULATED, "simulator", *TIMED)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description=__doc__,
        epilog="--case, --target and --no-peer leave figures out, so they imply --print-only.",
    )
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)}; default: all")
    add("--print-only", action="store_true", help="leave the docs as they are")
    add("--seed", type=int, default=1, help="draws the cases of triton and sweep")
    add("--case", action="append", help="only cases whose kind or name holds this text")
    add("--target", action="append", choices=TARGETS, help="for the simulated sections")
    add("--no-peer", action="store_true", help="leave rocPRIM out of the sweep")
    add("--whole", action="store_true", help="beside Triton, simulate every workgroup")
    add("-j", dest="jobs", type=int, default=min(4, len(os.sched_getaffinity(0))))
    arguments = parser.parse_args()

    for section in set(arguments.sections) - set(SECTIONS):
        parser.error(f"there is no section '{section}'; choose from {', '.join(SECTIONS)}")
    if arguments.jobs < 1:
        parser.error("-j must be at least 1")
    is_partial = arguments.case or arguments.target or arguments.no_peer
    arguments.print_only = arguments.print_only or is_partial
    arguments.sections = arguments.sections or (["sweep"] if is_partial else SECTIONS)
    return arguments


def chosen(cases: Mapping[Case, str], texts: Sequence[str] | None) -> list[Case]:
    """Those whose description holds one of the texts."""
    kept = [case for case, words in cases.items() if any(t in words for t in texts or [""])]
    if not kept:
        raise BenchError(f"no case holds {' or '.join(map(repr, texts or []))}")
    return kept


def run_triton(arguments: argparse.Namespace, targets: Sequence[str]) -> str:
    drawn = (c for c in draw_row_cases(arguments.seed) if any(map(c.kernel.runs_on, targets)))
    cases = chosen({case: str(case) for case in drawn}, arguments.case)
    results = beside_triton.run(cases, targets, arguments.jobs, arguments.whole)
    print(triton_report.every_run(results))
    if not arguments.print_only:
        PLOT.write_text(triton_report.plot(results))
        write_section("headline", triton_report.headline(results), README)
    return triton_report.summary(results, arguments.seed)


def run_section(section: str, arguments: argparse.Namespace) -> str:
    targets = list(dict.fromkeys(arguments.target or TARGETS))
    if section == "triton":
        return run_triton(arguments, targets)
    if section in TIMED:
        return TIMED[section]()
    if section in SIMULATED:
        return SIMULATED[section](targets, arguments.jobs)
    cases = chosen({c: f"{c.kind} {c}" for c in draw_cases(arguments.seed)}, arguments.case)
    if section == "simulator":
        return timed.run_simulator(cases, targets)
    results = sweep.run(cases, targets, [] if arguments.no_peer else find_peers(), arguments.jobs)
    print(sweep_report.every_run(results), sweep_report.misses(results), sep="\n")
    return sweep_report.summary(results, arguments.seed)


def main() -> int:
    arguments = parse_arguments()
    WORK.mkdir(parents=True, exist_ok=True)
    status = 0
    for section in arguments.sections:
        print(f"## {section}\n", flush=True)
        start = time.perf_counter()
        try:
            # What one section allocates would count towards the peak memory of another's commands.
            with ProcessPoolExecutor(1) as own_process:
                text = own_process.submit(run_section, section, arguments).result()
            print(text, flush=True)
            if not arguments.print_only:
                write_section(section, text.split("\n\n")[0] + "\n" if section in BRIEF else text)
        except BenchError as error:
            print(f"bench: error: {error}", file=sys.stderr)
            status = 1
        print(f"bench: {section} took {time.perf_counter() - start:.0f} s", file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main())
