"""LIBSVM files. The parser itself is in Rust."""

import codecs
import re
from pathlib import Path

import numpy as np
from scipy import sparse

from sparsom import _native
from sparsom._engines.rust_engine import simd_level
from sparsom._machine import thread_count
from sparsom._types import Array
from sparsom.io.dataset import Dataset, Options, opened, warn

_HEADER = re.compile(rb"\s*(?:#[^\r\n]*[\r\n]\s*)*(\d+)[ \t]+(\d+)[ \t]+\d+[ \t]*(?=[\r\n])")


def read_libsvm(path: Path, options: Options) -> Dataset:
    with opened(path) as file:
        text = file.read()
    start, header = find_start(text)
    rows = parse_rows(text, start, options.dtype)
    n_rows, width = header or (rows.X.shape[0], None)
    if n_rows != rows.X.shape[0]:
        raise ValueError(f"its header promises {n_rows:,} rows, but it has {rows.X.shape[0]:,}.")
    zero_based = options.zero_based
    if zero_based is None:
        zero_based = starts_at_zero(rows.X, width)
    width = options.n_features or max(width or 1, rows.X.shape[1] - (not zero_based))
    rows.X, dropped = to_width(rows.X, zero_based, width)
    warn_of_dropped(path, dropped, width)
    rows.recipe = {"zero_based": zero_based, "n_features": width}
    return rows


def find_start(text: bytes) -> tuple[int, tuple[int, int] | None]:
    """Where the rows begin, and the ``(rows, columns)`` that a header states."""
    start = len(codecs.BOM_UTF8) * text.startswith(codecs.BOM_UTF8)
    if b"\0" in text[:64]:
        raise ValueError("it is not ASCII or UTF-8 text. Save it as UTF-8.")
    header = _HEADER.match(text, start)
    return (header.end(), (int(header[1]), int(header[2]))) if header else (start, None)


def parse_rows(text: bytes, start: int, dtype: np.dtype | None, lines_before: int = 0) -> Dataset:
    """The rows from ``start`` on, with each index as its column."""
    runner, body = (thread_count(None), simd_level()), np.frombuffer(text, np.uint8)[start:]
    try:
        values, columns, ends, spans, numbers = _native.parse_libsvm(
            runner, body, dtype != np.float32
        )
    except ValueError as error:
        offset, problem = start + error.args[0], error.args[1]
        line = lines_before + 1 + (text.count(b"\n", 0, offset) or text.count(b"\r", 0, offset))
        word = text[offset : offset + 40].split()[:1] or [b""]
        raise ValueError(
            f"line {line}, at {word[0].decode(errors='replace')!r}: {problem}."
        ) from None
    starts = np.append(0, ends).astype(np.int32 if len(values) < 2**31 else np.int64)
    values, columns = values[: starts[-1]], columns[: starts[-1]]
    X = sparse.csr_array((values, columns, starts), (len(ends), int(columns.max(initial=0)) + 1))
    return Dataset(X, _labels(text, start + spans.reshape(-1, 2), numbers))


def _labels(text: bytes, spans: Array, numbers: Array) -> Array | None:
    if (spans[:, 0] == spans[:, 1]).all():
        return None
    if np.abs(numbers).max() < 2**53:  # false if any label is not a number
        return numbers.astype(np.int64) if (numbers % 1 == 0).all() else numbers
    words = ("".join(text[start:end].decode().split()) for start, end in spans.tolist())
    return np.array([word or None for word in words], dtype=object)


def starts_at_zero(X: sparse.csr_array, stated_width: int | None) -> bool:
    """Indices count from 1 unless a 0 occurs, or a header's width leaves room for one."""
    if stated_width is not None and X.shape[1] <= stated_width:
        return True
    return bool(X.nnz and X.indices.min() == 0)


def to_width(X: sparse.csr_array, zero_based: bool, width: int) -> tuple[sparse.csr_array, int]:
    """Shifts indices to count from 0, and drops those past the width. Returns their number too."""
    if not zero_based:
        if starts_at_zero(X, None):
            raise ValueError(
                "it uses index 0, but indices were to count from 1, as in the training file. "
                "If both count from 0, train with zero_based set."
            )
        X.indices -= 1
    stored = X.nnz
    X.resize(X.shape[0], max(width, X.shape[1]))
    if X.indices.max(initial=0) >= width:
        X = X[:, :width]
    X = sparse.csr_array((X.data, X.indices, X.indptr), (X.shape[0], width))
    return X, stored - X.nnz


def warn_of_dropped(path: Path, dropped: int, width: int) -> None:
    if dropped:
        warn(f"{path}: left out {dropped:,} values whose index is past the {width:,} features.")
