"""Follows docs/tutorial.md: saves its files, runs its commands and compares what they print."""

import re
import sys
from pathlib import Path

from harness import CMAKE, SOURCE, Sandbox

# Their figures depend on the compiler, as the page says.
WITH_COUNTS = ("foldsmith verify", "foldsmith inspect", "foldsmith explain")


def pattern_of(shown: str, command: str) -> str:
    """A line of three dots stands for any lines."""
    pattern = ".*".join(map(re.escape, re.split(r"(?m)^ *\.\.\.\n", shown)))
    if command.startswith(WITH_COUNTS):
        pattern = re.sub(r"(\\ )+", " +", re.sub(r"\b\d+\b", r"\\d+", pattern))
    return pattern


class Tutorial(Sandbox):
    def test_it_prints_what_it_says(self) -> None:
        self.hip_headers()
        prefix = self.install()
        folders = [prefix / "bin", Path(sys.executable).parent, "/usr/bin", "/bin", CMAKE.parent]
        self.environment |= {
            "PATH": ":".join(map(str, folders)),
            "CMAKE_PREFIX_PATH": str(prefix),
            "PYTHONPATH": str(prefix / "lib/python"),
            "HIP_VISIBLE_DEVICES": "-1",  # The page is written for a machine without a GPU.
        }
        page = (SOURCE / "docs/tutorial.md").read_text()
        ran = 0
        for language, block in re.findall(r"(?ms)^```(\w+)\n(.*?)^```$", page):
            if language != "console":
                self.write(block.split()[1], block)
                continue
            for step in re.split(r"(?m)^\$ ", block)[1:]:
                command, shown = step.split("\n", 1)
                printed = self.call("bash", "-c", command, status=int(": error: " in shown))
                matches = re.fullmatch(pattern_of(shown, command), printed, re.DOTALL)
                self.assertTrue(matches, f"{command} printed:\n{printed}")
                ran += 1
        self.assertEqual(ran, page.count("\n$ "))
