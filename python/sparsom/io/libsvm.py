"""LIBSVM files. The parser itself is in Rust."""

import codecs
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from sparsom import _native
from sparsom._backends.rust_backend import RustBackend
from sparsom._data.validation import FLOAT32_INTEGERS
from sparsom._support.machine import available_memory, require_memory, thread_count
from sparsom._types import Array, Matrix
from sparsom.io.dataset import Dataset, Options, warn
from sparsom.io.signatures import read_bytes

_HEADER = re.compile(rb"\s*(?:#[^\r\n]*[\r\n]\s*)*(\d+)[ \t]+(\d+)[ \t]+\d+[ \t]*(?=[\r\n])")
#: What parsing takes at its peak. Shorter texts are not worth counting through.
_BYTES_PER_LINE, _BYTES_PER_VALUE, _SHORT_TEXT = 72, 12, 1 << 20


def read_libsvm(path: Path, options: Options) -> Dataset:
    text = read_bytes(path)
    _require_room(text, path)
    indexing = Indexing(options)
    rows = indexing.parse(text, is_start=True)
    indexing.end_file(path)
    rows.recipe = indexing.recipe()
    rows.X = to_width(rows.X, rows.recipe["zero_based"], rows.recipe["n_features"])
    return rows


def _require_room(text: bytes, path: Path) -> None:
    """The parser would end the process if memory ran out."""
    if len(text) > _SHORT_TEXT and len(text) * _BYTES_PER_LINE > available_memory():
        needed = _BYTES_PER_LINE * text.count(b"\n") + _BYTES_PER_VALUE * text.count(b":")
        require_memory(needed, f"Reading {path}", "Set on_disk, or split it into smaller files.")


class Indexing:
    """Learns the index base, the width and the type from the pieces of one or more files."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self.n_rows = self._rows_before = self._dropped = self._largest_index = 0
        self._has_zero = False
        self._may_widen = options.prefer_float32 and options.dtype is None
        self.dtype = np.dtype("f4" if self._may_widen else options.dtype)
        self._header: tuple[int, int] | None = None

    def parse(self, text: bytes, is_start: bool, lines_before: int = 0) -> Dataset:
        start = 0
        if is_start:
            start, self._header = find_start(text)
        rows = self._parse_rows(text, start, lines_before)
        self.n_rows += rows.X.shape[0]
        self._largest_index = max(self._largest_index, rows.X.shape[1] - 1)
        self._has_zero |= bool(rows.X.indices.min(initial=1) == 0)
        if self._has_zero and self._options.zero_based is False:
            raise ValueError(
                "it uses index 0, but indices were to count from 1, as in the training file. "
                "If both count from 0, train with zero_based set."
            )
        if self._options.n_features:
            last = self._options.n_features - self.recipe()["zero_based"]
            self._dropped += int(np.count_nonzero(rows.X.indices > last))
        return rows

    def _parse_rows(self, text: bytes, start: int, lines_before: int) -> Dataset:
        """Only a piece with large values is parsed twice. Those after it start as float64."""
        if self._may_widen:
            with suppress(ValueError):  # float64 either holds the value, or meets the fault again
                rows = parse_rows(text, start, self.dtype, lines_before)
                values = rows.X.data
                largest = max(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0))
                if largest < FLOAT32_INTEGERS:
                    return rows
                del rows, values
            self._may_widen, self.dtype = False, np.dtype("f8")
        return parse_rows(text, start, self.dtype, lines_before)

    def end_file(self, path: Path) -> None:
        found, dropped = self.n_rows - self._rows_before, self._dropped
        if self._header and self._header[0] != found:
            raise ValueError(f"its header promises {self._header[0]:,} rows, but it has {found:,}.")
        options = self._options
        clear = self._has_zero or self._header or self._largest_index >= (options.n_features or 0)
        if not (clear or options.guess_base or options.zero_based is not None):
            raise ValueError(
                "its indices may count from 0 or from 1, and a model trained in Python does not "
                "know which. Set zero_based, as in the training data's recipe."
            )
        if dropped:
            width = self._options.n_features
            warn(f"{path}: left out {dropped:,} values whose index is past the {width:,} features.")
        self._rows_before, self._dropped = self.n_rows, 0

    def recipe(self) -> dict[str, Any]:
        """Indices count from 1 unless a 0 occurs, or a header's width leaves room for one."""
        stated, zero_based = self._header[1] if self._header else 0, self._options.zero_based
        if zero_based is None:
            zero_based = self._has_zero or self._largest_index < stated
        width = self._options.n_features or max(stated, self._largest_index + zero_based, 1)
        return {"zero_based": zero_based, "n_features": width}


def find_start(text: bytes) -> tuple[int, tuple[int, int] | None]:
    """Where the rows begin, and the ``(rows, columns)`` that a header states."""
    start = len(codecs.BOM_UTF8) * text.startswith(codecs.BOM_UTF8)
    if b"\0" in text[:64]:
        raise ValueError("it is not ASCII or UTF-8 text. Save it as UTF-8.")
    header = _HEADER.match(text, start)
    return (header.end(), (int(header[1]), int(header[2]))) if header else (start, None)


def parse_rows(text: bytes, start: int, dtype: np.dtype | None, lines_before: int = 0) -> Dataset:
    """The rows from ``start`` on, with each index as its column."""
    runner, body = RustBackend(thread_count(None)), np.frombuffer(text, np.uint8)[start:]
    try:
        parsed = _native.parse_libsvm(runner, body, dtype != np.float32)
    except ValueError as error:
        offset, problem = start + error.args[0], error.args[1]
        line = lines_before + 1 + (text.count(b"\n", 0, offset) or text.count(b"\r", 0, offset))
        word = text[offset : offset + 40].split()[:1] or [b""]
        raise ValueError(
            f"line {line}, at {word[0].decode(errors='replace')!r}: {problem}."
        ) from None
    starts = np.append(0, parsed["ends"]).astype(
        np.int32 if len(parsed["values"]) < 2**31 else np.int64
    )
    values, columns = parsed["values"][: starts[-1]], parsed["columns"][: starts[-1]]
    X = sparse.csr_array(
        (values, columns, starts), (len(starts) - 1, int(columns.max(initial=0)) + 1)
    )
    return Dataset(
        X, _labels(text, start + parsed["label_spans"].reshape(-1, 2), parsed["numbers"])
    )


def _labels(text: bytes, spans: Array, numbers: Array) -> Array | None:
    if (spans[:, 0] == spans[:, 1]).all():
        return None
    if np.abs(numbers).max() < 2**53:  # false if any label is not a number
        return numbers.astype(np.int64) if (numbers % 1 == 0).all() else numbers
    try:
        words = ["".join(text[start:end].decode().split()) for start, end in spans.tolist()]
    except UnicodeDecodeError as error:
        raise ValueError(
            f"its label {error.object[:40].decode(errors='replace')!r} is not UTF-8 text. "
            "Save the file as UTF-8."
        ) from None
    return np.array([word or None for word in words], dtype=object)


def to_width(X: Matrix, zero_based: bool, width: int) -> Matrix:
    """Shifts the indices to count from 0, and drops those past the width."""
    if not zero_based:
        X.indices -= 1
    if X.indices.max(initial=0) >= width:
        return X[:, :width]
    return sparse.csr_array((X.data, X.indices, X.indptr), (X.shape[0], width))
