"""Includes run only upwards in the table of folders in docs/architecture.md."""

import re

from harness import SOURCE


def test_no_folder_includes_a_later_one():
    table = (SOURCE / "docs/architecture.md").read_text().split("## Folders")[1].split("\n## ")[0]
    folders = re.findall(r"^\| `([\w/]+)` \|", table, re.MULTILINE)
    present = {f"tool/{path.name}" for path in (SOURCE / "tool").iterdir() if path.is_dir()}
    assert present <= set(folders)
    for place, folder in enumerate(folders):
        later = tuple(f"{other}/" for other in folders[place + 1 :])
        for path in [*(SOURCE / folder).rglob("*.h"), *(SOURCE / folder).rglob("*.cpp")]:
            included = re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE)
            assert not [name for name in included if name.startswith(later)], path


def test_tiling_sees_no_stage():
    for path in (SOURCE / "tool/tiling").iterdir():
        assert not re.search(r"\b(Stage|StageKind|Expr|Op)\b", path.read_text()), path
