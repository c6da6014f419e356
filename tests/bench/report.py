"""Tables, the plot, and their places in docs/performance.md."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from project import ROOT, BenchError

PAGE = ROOT / "docs" / "performance.md"
README = ROOT / "README.md"
PLOT = ROOT / "docs" / "performance.svg"


@dataclass(frozen=True)
class Goal:
    what: str
    target: str
    measured: str
    met: bool


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Markdown that lines up in a terminal too."""
    lines = [header, *rows]
    widths = [max(3, *(len(line[i]) for line in lines)) for i in range(len(header))]
    lines.insert(1, ["-" * width for width in widths])
    padded = (map(str.ljust, line, widths) for line in lines)
    return "".join(f"| {' | '.join(cells)} |\n" for cells in padded)


def goal_table(goals: Iterable[Goal]) -> str:
    rows = ((g.what, g.target, g.measured, "pass" if g.met else "MISS") for g in goals)
    return table(("", "target", "measured", ""), rows)


def write_section(name: str, text: str, path: Path = PAGE) -> None:
    start, end = f"<!-- ./dev bench {name} -->", "<!-- end -->"
    pattern = f"{re.escape(start)}.*?{end}"
    page, found = re.subn(
        pattern, lambda _: f"{start}\n{text}{end}", path.read_text(), flags=re.DOTALL
    )
    if found != 1:
        raise BenchError(f"{path} needs one {start} ... {end}")
    path.write_text(page)


def plot_strips(title: str, strips: Mapping[str, Mapping[str, Sequence[float]]]) -> str:
    """An SVG with a tick for each ratio in strips[figure][target], on a logarithmic axis."""
    left, right, top, strip_height, low, high = 30, 730, 56, 76, -3, 2
    bottom = top + strip_height * len(strips)

    def x_of(ratio: float) -> str:
        return f"{left + (max(math.log2(ratio), low) - low) / (high - low) * (right - left):.0f}"

    def text(x: object, y: float, words: str, anchor: str = "start") -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{words}</text>'

    high = max(
        high, *(math.ceil(math.log2(max([1, *r]))) for s in strips.values() for r in s.values())
    )
    parts = ['<rect width="100%" height="100%" fill="white"/>', text(left, 22, title)]
    for power in range(low, high + 1):
        stroke = "#333" if power == 0 else "#ddd"
        parts.append(f'<path d="M{x_of(2.0**power)} {top}V{bottom}" stroke="{stroke}"/>')
        label = f"1/{2**-power}" if power < 0 else str(2**power)
        label = f"&#8804;{label}" if power == low else label
        parts.append(text(x_of(2.0**power), bottom + 18, label, "middle"))

    colours = dict(
        zip(next(iter(strips.values())), ("#0072b2", "#e69f00", "#009e73"), strict=False)
    )
    for i, (target, colour) in enumerate(colours.items()):
        parts.append(f'<circle cx="{left + 4 + 90 * i}" cy="40" r="4" fill="{colour}"/>')
        parts.append(text(left + 14 + 90 * i, 44, target))
    for row, (figure, by_target) in enumerate(strips.items()):
        y = top + strip_height * row
        parts.append(text(left + 6, y + 18, figure))
        for i, (target, ratios) in enumerate(by_target.items()):
            ticks = "".join(f"M{x} {y + 26 + 15 * i}v12" for x in sorted(set(map(x_of, ratios))))
            parts.append(f'<path d="{ticks}" stroke="{colours[target]}"/>')
    size = f'width="{right + 30}" height="{bottom + 32}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" '
    return "\n".join([opening + 'font-size="13">', *parts, "</svg>\n"])
