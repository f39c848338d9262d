"""MkDocs hook: puts real source code and real help text into the pages."""

import inspect
import pkgutil
import re
import subprocess
import sys


def _source(match):
    return f"```python\n{inspect.getsource(pkgutil.resolve_name(match[1]))}```"


def _help(match):
    command = [sys.executable, "-m", "sparsom", *match[1].split(), "--help"]
    return f"```text\n{subprocess.check_output(command, text=True)}```"


def on_page_markdown(markdown, **_):
    markdown = re.sub(r"<!-- source: (\S+) -->", _source, markdown)
    return re.sub(r"<!-- help:(.*?) -->", _help, markdown)
