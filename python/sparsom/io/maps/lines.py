"""The lines of a SOM_PAK or ESOM codebook, and what its comments say."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np

from sparsom._data.validation import MAX_WIDTH
from sparsom._support.files import PathLike
from sparsom.io.maps.notes import NOTE, Scaling, as_words

_SETTINGS = {
    "dtype": ("float32", "float64"),
    "metric": ("euclidean", "cosine"),
    "grid": ("rect", "hex"),
    "neighborhood": ("bubble", "gaussian"),
}
_TORUS_FLAGS = {"0": False, "1": True, "false": False, "true": True}
_KEYS = "|".join([*_SETTINGS, "toroidal", "names", "center", "scale"])
_NOTE_LINE = re.compile(rf"[#%]\s+{NOTE}\s+({_KEYS})\s+(.*)", re.IGNORECASE | re.ASCII)


class MapLines:
    """Hands out the lines that have content, and keeps what the comments say."""

    def __init__(self, path: PathLike, file: Iterable[str], has_name_comment: bool) -> None:
        self.path, self.number, self._has_name_comment = path, 0, has_name_comment
        self.dtype: str | None = None
        #: Those of :class:`SOM` that the notes give.
        self.parameters: dict[str, Any] = {}
        #: The names as other programs see them.
        self.words: list[str] = []
        self._words_line = 0
        self._lists: dict[str, list[Any]] = {}
        self._list_lines: dict[str, int] = {}
        self.lines = self._content(file)

    def error(self, cause: str, line: int = 0) -> ValueError:
        return ValueError(f"{self.path}, line {line or max(self.number, 1)}: {cause}.")

    def _content(self, file: Iterable[str]) -> Iterator[str]:
        try:
            for line in file:
                self.number += 1
                text = line.strip()
                if note := _NOTE_LINE.fullmatch(text):
                    self._note(note[1].lower(), note[2])
                elif text.startswith("#"):
                    if self._has_name_comment and re.match(r"#[nN]\s", text):
                        self.words, self._words_line = text.split()[1:], self.number
                elif text:
                    # An exported file ends with a line break; a cut number would still parse.
                    if self.dtype and not line.endswith("\n"):
                        raise self.error("the file seems cut off, as no line break ends it")
                    yield text
        except UnicodeDecodeError as error:
            at = self.number + 1 + error.object.count(b"\n", 0, error.start)
            raise self.error("this is not UTF-8 text. Save the file as UTF-8", at) from None

    def _note(self, key: str, value: str) -> None:
        if key == "dtype":
            self.dtype = self.setting(key, value.lower())
        elif key in _SETTINGS:
            self.parameters[key] = self.setting(key, value.lower())
        elif key == "toroidal":
            self.parameters[key] = self.torus_flag(value.lower())
        else:
            try:
                items = map(str if key == "names" else float, json.loads(value))
                self._lists.setdefault(key, []).extend(items)
            except ValueError, TypeError, OverflowError, RecursionError:
                raise self.error(f"the list after '{NOTE} {key}' is damaged") from None
            self._list_lines[key] = self.number

    def feature_names(self, width: int) -> list[str]:
        if self.words and len(self.words) != width:
            cause = f"expected {width:,} names after #n, found {len(self.words):,}"
            raise self.error(cause, self._words_line)
        # If they disagree, someone has edited the names that other programs see.
        return self.exact_names if as_words(self.exact_names) == self.words else self.words

    @property
    def exact_names(self) -> list[str]:
        return self._lists.get("names", [])

    @property
    def is_scaled(self) -> bool:
        return "scale" in self._lists

    def scaling(self, width: int) -> Scaling | None:
        line = self._list_lines.get("scale") or self._list_lines.get("center")
        if line is None:
            return None
        center, scale = (np.array(self._lists.get(key, [])) for key in ("center", "scale"))
        if not len(center) == len(scale) == width:
            found = f"{len(center):,} and {len(scale):,}"
            raise self.error(f"expected {width:,} centers and scales, found {found}", line)
        if not (np.isfinite(np.append(center, scale)).all() and (scale > 0).all()):
            raise self.error("centers must be finite, and scales finite and above 0", line)
        return center, scale

    def fields(self, form: str, *counts: int, prefix: str = "") -> list[str]:
        """The words of a header line, in lower case."""
        line = next(self.lines, "")
        words = line.removeprefix(prefix).partition("#")[0].lower().split()
        if not line.startswith(prefix) or len(words) not in counts:
            found = repr(line[:40]) if line else "the end of the file"
            raise self.error(f"expected the header '{prefix}{form}', found {found}")
        return words

    def size(self, name: str, word: str) -> int:
        if not (re.fullmatch(r"[0-9]{1,10}", word) and 1 <= int(word) <= MAX_WIDTH):
            cause = f"the number of {name} must be from 1 to {MAX_WIDTH:,}, not {word[:40]!r}"
            raise self.error(cause)
        return int(word)

    def choice(self, name: str, word: str, options: Collection[str]) -> str:
        if word not in options:
            raise self.error(f"the {name} must be {' or '.join(options)}, not {word[:40]!r}")
        return word

    def setting(self, name: str, word: str) -> str:
        return self.choice(name, word, _SETTINGS[name])

    def torus_flag(self, word: str) -> bool:
        return _TORUS_FLAGS[self.choice("torus flag", word, _TORUS_FLAGS)]
