"""Matrix Market, NumPy and SciPy files, each through its own library."""

import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import scipy.io
from scipy import sparse

from sparsom._data.validation import check_structure
from sparsom._support.arithmetic import slices
from sparsom._support.machine import require_memory
from sparsom._types import Matrix
from sparsom.io.dataset import Dataset, Measure, Options
from sparsom.io.signatures import is_compressed, read_bytes, refuse, seekable

_CHECKED_AT_ONCE = 1 << 20
_COMMENTS = re.compile(rb"(?:[ \t\r]*(?:%.*)?\n)*")


def checked(X: Any) -> Matrix:
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        raise ValueError(f"expected a table of real numbers, not {X.dtype} of shape {X.shape}.")
    if sparse.issparse(X):
        # It keeps its format, as CSR costs memory for each row, and it may yet be transposed.
        check_structure(X)
    return X


def measure_of(X: Matrix) -> Measure:
    """For a matrix of cells: whether it holds raw counts, which are whole and not negative."""
    values = X.data if sparse.issparse(X) else np.asarray(X)
    for rows in slices(len(values), max(1, _CHECKED_AT_ONCE * len(values) // max(values.size, 1))):
        block = values[rows]
        if (block < 0).any() or (block.dtype.kind == "f" and (block != np.floor(block)).any()):
            return "shared"
    return "counts"


def read_matrix_market(path: Path, options: Options) -> Dataset:
    from sparsom.io.cells import tenx  # which builds on this module

    X = load_matrix_market(path)
    # Whoever transposes, or has a model of the matrix as it is stored, gets it as it is stored.
    as_stored = options.feature_names is None and options.n_features == X.shape[1]
    if options.transpose or as_stored or tenx.companions(path) is None:
        return Dataset(X)
    return tenx.with_names(path, X, options)


def load_matrix_market(path: Path) -> Matrix:
    """SciPy reads a number up to the first character that it does not expect, without a word."""
    content = read_bytes(path).removeprefix(b"\xef\xbb\xbf")
    n_rows, n_columns, entries, layout, field, symmetry = _parsed(scipy.io.mminfo, content)
    # SciPy divides by the number of rows, and mirrors entries without looking at the shape.
    if not (n_rows and n_columns):
        raise ValueError(f"its matrix of {n_rows:,} rows and {n_columns:,} columns is empty.")
    if symmetry != "general" and n_rows != n_columns:
        raise ValueError(f"it is {symmetry}, but has {n_rows:,} rows and {n_columns:,} columns.")
    if layout == "array":
        entries = n_rows * n_columns  # SciPy's product may overflow
    if entries > len(content):
        raise ValueError(f"its header promises {entries:,} values, more than the file can hold.")
    comments = _COMMENTS.match(content)
    start = comments.end() if comments else 0
    # Counts, the largest files, need no closer look: they are digits, two blanks and a line end.
    marks = content[start:].translate(None, b"0123456789\r")
    is_counts = layout == "coordinate" and 3 * marks.count(b"  \n") == len(marks)
    if field != "complex" and not is_counts:
        content = _respelled(content[:start], content[start:], layout, field)
    return checked(_parsed(scipy.io.mmread, content + b"\n", spmatrix=False))


def _parsed(parse: Callable[..., Any], content: bytes, **options: Any) -> Any:
    try:
        return parse(io.BytesIO(content), **options)
    except UnicodeError as error:
        raise ValueError("its first line is no Matrix Market header.") from error
    except (ValueError, OverflowError) as error:
        raise ValueError(f"it is not valid Matrix Market. {error}") from error


def _respelled(header: bytes, body: bytes, layout: str, field: str) -> bytes:
    """The file with numbers that SciPy reads to their end."""
    if b"," in body:
        raise ValueError("it has commas among its numbers. Matrix Market uses blanks and points.")
    if b"d" in body or b"D" in body:  # Fortran's exponent
        body = re.sub(rb"(?<=[\d.])[dD]", b"e", body)
    _check_numbers(body, header.count(b"\n"), layout, field)
    if any(mark in body for mark in (b".", b"e", b"E")):  # R writes the integer 100000 as 1e+05
        header = re.sub(rb"(?i)(unsigned-)?integer", b"real", header, count=1)
    return header + body


def _check_numbers(body: bytes, lines_before: int, layout: str, field: str) -> None:
    """Each line after that of the sizes must be its indices and one whole value."""
    value = rb"-?(0++\.?0*|\.0+)(e[-+]?0+)?|-?(nan|inf|infinity)"
    entry = [rb"0+", rb"0+"] if layout == "coordinate" else []
    entry += [] if field == "pattern" else [b"(" + value + b")"]
    pattern = re.compile(rb"(?i)\s*+(" + rb"\s+".join(entry) + rb")?\s*")
    # With every digit as 0, a million lines have only a few different shapes.
    shapes = body.translate(bytes.maketrans(b"123456789", b"0" * 9))
    lines = io.BytesIO(shapes)
    lines.readline()
    wrong = {shape for shape in set(lines) if not pattern.fullmatch(shape)}
    if wrong:
        pairs = enumerate(zip(io.BytesIO(shapes), io.BytesIO(body), strict=True))
        at, line = next((at, line) for at, (shape, line) in pairs if at and shape in wrong)
        shown = line.strip()[:60].decode(errors="replace")
        raise ValueError(
            f"line {lines_before + at + 1}: {shown!r} is not an entry of this {field} matrix."
        )


def read_npy(path: Path, options: Options) -> Dataset:
    if not is_compressed(path):
        return Dataset(checked(np.load(path, mmap_mode="r")))
    with seekable(path) as file:
        return Dataset(checked(np.lib.format.read_array(file)))


def read_npz(path: Path, options: Options) -> Dataset:
    with seekable(path) as file, np.lib.npyio.NpzFile(file) as arrays:
        if "header" in arrays and b'"sparsom"' in arrays["header"].tobytes()[:40]:
            refuse("a sparsom model")
        if "format" in arrays and "shape" in arrays:
            # The starts of a great many empty rows compress to almost nothing.
            with ZipFile(file) as archive:
                unpacked = sum(entry.file_size for entry in archive.infolist())
            require_memory(unpacked, f"Unpacking {path}", "Split it into smaller files.")
            file.seek(0)
            return Dataset(checked(sparse.load_npz(file)))
        names = {name.lower(): name for name in arrays}
        if len(names) != 1 and "x" not in names:
            raise ValueError(f"it holds {sorted(arrays)}. Name the data 'X', and any labels 'y'.")
        X = checked(arrays[names.get("x", arrays.files[0])])
        labels = next((arrays[names[name]] for name in ("y", "labels") if name in names), None)
    if labels is not None and labels.shape != X.shape[:1]:
        raise ValueError(f"it has {len(X):,} rows, but labels of shape {labels.shape}.")
    return Dataset(X, labels)
