"""Runs each page's Python blocks and sparsom commands, in order, in an empty folder.

``saved/examples-0.1.0`` has those of the first release's pages, unchanged, as programs that
followed them must keep working.
"""

import re
import shlex
from pathlib import Path

import matplotlib
import pytest
from sparsom import reference
from sparsom.cli import main

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES += sorted((ROOT / "tests/saved/examples-0.1.0").glob("*.md"))


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))],
    ids=lambda page: page.relative_to(ROOT).as_posix(),
)
def test_examples_run(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in EXAMPLE.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            for arguments in re.findall(r"^(?:uv run )?sparsom (.*)", code, re.MULTILINE):
                assert main(shlex.split(arguments, comments=True)) == 0


def test_the_reference_can_be_read_in_one_sitting():
    files = Path(reference.__file__).parent.glob("[a-z]*.py")
    assert sum(len(file.read_text().splitlines()) for file in files) <= 560
