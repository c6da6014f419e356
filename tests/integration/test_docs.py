"""Runs the examples of README.md and docs/. The tutorial is left to test_tutorial.py.

A page's code blocks run in order, in one folder that starts with examples/ in it:
  sh      is run. `./dev run` stands for the tool; other lines that need a checkout are left out.
  toml    is built, if it has a kernel table.
  cmake   is a project's body, in a folder with llm.toml and main.c, and is built. One that uses
          FetchContent is left to test_from_git.py.
"""

import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import CMAKE, SOURCE, TOOL, Sandbox, sums

PAGES = sorted({SOURCE / "README.md", *SOURCE.glob("docs/*.md")} - {SOURCE / "docs/tutorial.md"})
NEEDS_A_CHECKOUT = re.compile(r"^(\./dev|\.ci/run)\b.*$", re.MULTILINE)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


class Docs(Sandbox):
    @pytest.mark.slow
    def test_shell_examples(self):
        path = f"{TOOL.parent}:{Path(sys.executable).parent}:/usr/bin:/bin"
        ran = 0
        for page in PAGES:
            shutil.copytree(SOURCE / "examples", self.folder / page.stem / "examples")
            for block in blocks(page, "(?:sh|bash)"):
                script = NEEDS_A_CHECKOUT.sub("", block.replace("./dev run ", "foldsmith "))
                with self.subTest(page=page.name, block=block):
                    self.call("bash", "-euo", "pipefail", "-c", script, cwd=page.stem, PATH=path)
                ran += "foldsmith " in script
        self.assertGreater(ran, 0)

    def test_specs(self):
        specs = [(page, text) for page in PAGES for text in blocks(page, "toml")]
        specs = [(page, text) for page, text in specs if re.search(r"^\[kernel\.", text, re.M)]
        self.assertTrue(specs)
        for page, text in specs:
            with self.subTest(page=page.name, spec=text):
                self.write("example.toml", text)
                self.assertEqual(
                    self.call(TOOL, "build", "example.toml", "--targets", "gfx942"), ""
                )

    def test_cmake_examples(self):
        prefix = self.install()
        bodies = [text for page in PAGES for text in blocks(page, "cmake")]
        bodies = [text for text in bodies if "FetchContent_" not in text]
        self.assertTrue(bodies)
        for number, body in enumerate(bodies):
            if "add_executable" not in body:
                body = "add_executable(app main.c)\n" + body
            folder = f"project {number}"
            self.write(f"{folder}/llm.toml", sums(1))
            self.write(f"{folder}/main.c", '#include "llm.h"\nint main(void) { llm_unload(); }\n')
            self.write(
                f"{folder}/CMakeLists.txt",
                f"cmake_minimum_required(VERSION 3.21)\nproject(example C)\n{body}",
            )
            with self.subTest(body=body):
                self.configure(folder, f"-DCMAKE_PREFIX_PATH={prefix}", "-DGPU_TARGETS=gfx942")
                self.compile(folder)
                self.call(self.folder / folder / "build/app")
                # What one example installs, a later one may find.
                self.call(CMAKE, "--install", "build", "--prefix", prefix, cwd=folder)

    def test_links_lead_somewhere(self):
        for page in [*SOURCE.glob("*.md"), *SOURCE.glob("docs/*.md")]:
            for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
                with self.subTest(page=page.name, path=path, anchor=anchor):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors_of(target))
