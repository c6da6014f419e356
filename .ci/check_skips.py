"""Fails if a test was skipped for a reason that CI does not expect. Reads JUnit reports."""

import sys
from collections.abc import Iterator
from xml.etree import ElementTree

# Parts of the reasons: what CI is not asked to do, and what .ci/run cannot give its machine.
EXPECTED = (
    "FOLDSMITH_TEST_EXHAUSTIVE",
    "no nvcc",
    "user namespaces are not available",
    "set-group-ID",
    # The pinned comgr is 2.8, and Debian 12 has HIP 5; ./dev comgr3 covers the newer ones.
    "comgr 2.8 does not know",
    "needs comgr 3",
    "needs a newer comgr",
    "needs LLVM 20 or later",
    "needs the runtime of HIP 6",
    "no HIP from 6",
)


def skips(report: str) -> Iterator[tuple[str, str]]:
    """Each skipped test and its reason. pytest states that, and CTest keeps the test's output."""
    for test in ElementTree.parse(report).iter("testcase"):
        for skip in test.iter("skipped"):
            yield test.get("name", ""), (skip.text or test.findtext("system-out") or "").strip()


def main(reports: list[str]) -> int:
    unexpected = [
        (name, reason)
        for report in reports
        for name, reason in skips(report)
        if not any(why in reason for why in EXPECTED)
    ]
    for name, reason in unexpected:
        print(f"{name} was skipped, which CI does not expect: {reason}", file=sys.stderr)
    return 1 if unexpected else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
