"""Packs the page's content, its style and its script into one file."""

import base64
import hashlib
import json
import re
from concurrent.futures import ThreadPoolExecutor
from html import escape
from importlib.resources import files
from string import Template
from typing import Any, NamedTuple

import numpy as np
from zlib_ng import zlib_ng

from sparsom._support.machine import thread_count

_FOLDER = files("sparsom.plot._explorer") / "page"
_IMPORT = re.compile(r'^import [^;]+ from "\./(\w+\.js)";\n', re.MULTILINE)
#: Texts are packed, and unpacked, in blocks of about this many characters.
_BLOCK = 1 << 21
_LEVEL = 3


class Strings(NamedTuple):
    """Marks a long list of texts, which is packed apart from the JSON."""

    values: list[str]


def html_of(title: str, content: dict[str, Any]) -> str:
    """Packed, the data holds nothing that HTML could read as markup."""
    blocks: list[bytes] = []
    described = json.dumps(_with_references(content, blocks), allow_nan=False).encode()
    with ThreadPoolExecutor(thread_count(None)) as threads:
        packed = threads.map(_packed, [*blocks, described])
    style, script = (_FOLDER / "explorer.css").read_text("utf-8"), _bundled("main.js", set())
    return Template((_FOLDER / "explorer.html").read_text("utf-8")).substitute(
        title=escape(title).encode("ascii", "xmlcharrefreplace").decode(),
        data="\n".join(f'<script type="application/octet-stream">{p}</script>' for p in packed),
        style=style,
        script=script,
        style_hash=_hash(style),
        script_hash=_hash(script),
    )


def _with_references(value: Any, blocks: list[bytes]) -> Any:
    """Arrays and long lists of texts move to ``blocks``. ``page/content.js`` puts them back."""
    if isinstance(value, np.ndarray):
        # The first bytes of all values, then the second ones and so on, pack far better.
        ordered = value.astype(value.dtype.newbyteorder("<"), order="C").ravel()
        blocks.append(ordered.view(np.uint8).reshape(-1, value.itemsize).T.tobytes())
        return {"$array": value.dtype.name, "block": len(blocks) - 1}
    if isinstance(value, Strings):
        first, ends = len(blocks), np.cumsum([len(text) + 1 for text in value.values])
        edges = np.flatnonzero(np.diff(ends // _BLOCK, prepend=-1)).tolist()
        for part in map(slice, edges, [*edges[1:], len(ends)], strict=True):
            joined = "\0".join(text.replace("\0", " ") for text in value.values[part])
            blocks.append(joined.encode(errors="replace"))
        return {"$strings": list(range(first, len(blocks)))}
    if isinstance(value, dict):
        return {key: _with_references(item, blocks) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_references(item, blocks) for item in value]
    return value


def _packed(block: bytes) -> str:
    return base64.b64encode(zlib_ng.compress(block, _LEVEL)).decode()


def _bundled(module: str, done: set[str]) -> str:
    """A module after those that it imports. One file cannot import, so they share one scope."""
    if module in done:
        return ""
    done.add(module)
    source = (_FOLDER / module).read_text("utf-8")
    before = "".join(_bundled(name, done) for name in _IMPORT.findall(source))
    return before + re.sub(r"(?m)^export ", "", _IMPORT.sub("", source))


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
