"""What a reader returns, and what it is told."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from xopen import xopen

from sparsom._types import Array, Matrix

#: Up to this many rows or columns are affordable, however few of them hold a value.
AFFORDABLE_SIZE = 2**24
#: Beyond that, one in this many must hold a value.
SIZE_PER_VALUE = 100


def is_hollow(size: int, n_values: int) -> bool:
    """Whether something for each of ``size`` rows or columns would dwarf the data itself."""
    return size > max(AFFORDABLE_SIZE, SIZE_PER_VALUE * n_values)


@dataclass
class Dataset:
    """The rows of a data file. Whatever the file does not have is None."""

    X: Matrix
    labels: Array | None = None
    feature_names: Array | None = None
    row_names: Array | None = None
    #: The start of each document.
    snippets: Array | None = None
    #: The options with which :func:`read` would treat another file in the same way.
    recipe: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Options:
    """The keywords of :func:`read`. Each reader takes those that apply to it."""

    dtype: Any = None
    #: Without a ``dtype``, LIBSVM values are float32 unless that could merge integers.
    prefer_float32: bool = False
    encoding: str = "utf-8-sig"
    transpose: bool = False
    zero_based: bool | None = None
    #: If not, a LIBSVM file that could count from either 0 or 1 is an error.
    guess_base: bool = True
    n_features: int | None = None
    feature_names: Sequence[str] | Array | None = None
    label_column: str | None = None
    id_column: str | None = None
    ignore: Sequence[str] = ()
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    idf: Array | None = None


class DataWarning(UserWarning):
    """Part of a file was left out."""


def warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=2)


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """The file's bytes, unpacked if it is compressed."""
    with xopen(path, "rb", threads=0) as file:
        yield file


def read_text(path: Path, encoding: str) -> str:
    try:
        with xopen(path, "rt", encoding=encoding, threads=0) as file:
            text = file.read()
    except UnicodeError as error:
        raise ValueError(
            f"{path.name} is not {encoding.removesuffix('-sig')} text. Save it as UTF-8, or give "
            "its encoding, such as cp1252 or utf-16."
        ) from error
    if "\0" in text:
        raise ValueError(
            f"{path.name} holds zero bytes. If it is text, give its encoding, such as utf-16-le."
        )
    return text
