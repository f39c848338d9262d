"""What a reader returns, and what it is told."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from xopen import xopen

from sparsom._support.archive import read_unpacked
from sparsom._support.files import PathLike
from sparsom._support.labels import has_text, spelled
from sparsom._types import Array, Matrix

#: What the format says about the numbers: that they share a unit, or are raw counts of cells.
type Measure = Literal["unknown", "shared", "counts"]

#: Up to this many rows or columns are affordable, however few of them hold a value.
AFFORDABLE_SIZE = 2**24
#: Beyond that, one in this many must hold a value.
SIZE_PER_VALUE = 100


def is_mostly_empty(size: int, n_values: int) -> bool:
    """Whether something for each of ``size`` rows or columns would dwarf the data itself."""
    return size > max(AFFORDABLE_SIZE, SIZE_PER_VALUE * n_values)


@dataclass
class Table:
    """Typed columns, as a reader found them. Which of them are features is decided later."""

    #: A polars frame. Numbers are numeric, dates temporal, embeddings lists, and gaps null.
    frame: Any
    #: False if the names are ours: "column 1", "column 2" and so on.
    named: bool = True
    #: Where a row is in its file, for messages: "line 7".
    place: Callable[[int], str] = lambda row: f"row {row + 1}"
    #: Columns that mix numbers with something else, or whose numbers are ambiguous, with the
    #: message for each. They stay text, and are an error only if they are to be features.
    faults: dict[str, str] = field(default_factory=dict)
    #: Other names by which a column may be asked for.
    aliases: dict[str, str] = field(default_factory=dict)
    #: Roles that the format itself gives to columns. The user's options take precedence.
    label_column: str | None = None
    id_column: str | None = None
    text: str | None = None
    #: Columns that describe the rows, and are no features.
    shown: tuple[str, ...] = ()
    #: Columns that are declared as categories, though their values may spell numbers.
    categories: tuple[str, ...] = ()
    measure: Measure = "unknown"
    #: The options with which another file would be read in the same way.
    recipe: dict[str, Any] = field(default_factory=dict)


@dataclass
class Dataset:
    """The rows of a data file. Whatever the file does not have is None.

    Attributes
    ----------
    X : array or sparse matrix of shape (rows, features)
        From ``scan``, rows that stay on disk.
    labels : array of shape (rows,)
        Numbers or text, with None where a row has no label.
    feature_names : array of shape (features,)
    row_names : array of shape (rows,)
    snippets : array of shape (rows,)
        The start of each document.
    recipe : dict
        The options with which ``read`` would treat another file in the same way.
    columns : polars.DataFrame
        A table's columns, whether they are features or not.
    texts : array of shape (rows,)
        Each whole document.
    measure : "unknown", "shared" or "counts"
        What the format says of the numbers: that they share a unit, or are raw counts of cells.

    Examples
    --------
    >>> from pathlib import Path
    >>> import sparsom
    >>> _ = Path("trees.csv").write_text("height,girth,class\\n21,0.8,oak\\n9,0.3,ash\\n")
    >>> data = sparsom.io.read("trees.csv")
    >>> data.X.shape, data.labels.tolist()
    ((2, 2), ['oak', 'ash'])
    """

    X: Matrix
    labels: Array | None = None
    feature_names: Array | None = None
    row_names: Array | None = None
    snippets: Array | None = None
    recipe: dict[str, Any] = field(default_factory=dict)
    columns: Any = None
    texts: Array | None = None
    measure: Measure = "unknown"


@dataclass(frozen=True)
class Options:
    """The keywords of ``read``. Each reader takes those that apply to it."""

    dtype: Any = None
    #: Without a ``dtype``, LIBSVM values are float32 unless that could merge integers.
    prefer_float32: bool = False
    encoding: str = "utf-8-sig"
    transpose: bool = False
    zero_based: bool | None = None
    #: If not, a LIBSVM file that could count from either 0 or 1 is an error.
    guess_base: bool = True
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    #: Of a workbook.
    sheet: str | None = None
    #: Cytometry values become ``arcsinh(value / cofactor)``.
    cofactor: float | None = None

    label_column: str | None = None
    id_column: str | None = None
    ignore: Sequence[str] = ()
    text: str | None = None
    embedding: str | None = None
    #: Columns to take as categories, though they hold numbers.
    category: Sequence[str] = ()
    #: Words to leave out beside those of the texts' languages, or a file of them.
    stop_words: Sequence[str] | PathLike | None = None

    #: Whether categories and prose become features though the table has numbers.
    mixed: bool = False
    #: Whether a column that only may be the labels, such as "species", is taken for them.
    guess_label: bool = True
    #: Columns of numbers that stay features, though they look like ids or dates.
    keep: Sequence[str] = ()

    # What the training data has fixed.
    #: All columns of the table, and those of them that are features as they stand.
    column_names: Sequence[str] | None = None
    numbers: Sequence[str] | None = None
    n_features: int | None = None
    feature_names: Sequence[str] | Array | None = None
    #: For each column of categories, those that have a feature.
    levels: dict[str, list[str]] | None = None
    idf: Array | None = None
    #: How texts were split into the terms of ``feature_names``. "first" is the
    #: scikit-learn tokenizer, which the models of format 1 need.
    tokenizer: str = "words"

    def __post_init__(self) -> None:
        """A column may be given by a number, and one column need not be in a list."""
        for role in ("label_column", "id_column", "text", "embedding"):
            if (name := getattr(self, role)) is not None:
                object.__setattr__(self, role, str(name))
        for role in ("ignore", "category", "keep"):
            names = getattr(self, role)
            names = [names] if isinstance(names, str | int) else names
            object.__setattr__(self, role, [str(name) for name in names])

    @property
    def feature_columns(self) -> Sequence[str] | Array:
        """The columns that are known to be features as they stand. Terms are no columns."""
        return () if self.feature_names is None or self.idf is not None else self.feature_names

    @property
    def is_fixed(self) -> bool:
        """Whether the features are given, as they are for a trained model."""
        return self.feature_names is not None or self.n_features is not None


def level_spans(levels: dict[str, list[str]], width: int) -> dict[str, slice]:
    """Where each column's features are. They are the last of ``width`` features."""
    ends = np.cumsum([0, *map(len, levels.values())])
    ends += width - ends[-1]
    return dict(
        zip(levels, map(slice, ends[:-1].tolist(), ends[1:].tolist(), strict=True), strict=True)
    )


def row_facts(pieces: Sequence[Dataset]) -> dict[str, Any]:
    """The labels and the row names of consecutive pieces, joined."""

    def joined(arrays: list[Any]) -> Array | None:
        if any(array is None for array in arrays):
            return None
        if len({has_text(array) for array in arrays}) > 1:
            arrays = list(map(spelled, arrays))
        return np.concatenate(arrays)

    return {
        name: joined([getattr(piece, name) for piece in pieces]) for name in ("labels", "row_names")
    }


class DataWarning(UserWarning):
    """Part of a file was left out."""


def warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=2)


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """The file's bytes, unpacked if it is compressed."""
    with xopen(path, "rb", threads=0) as file:
        yield file


def wrong_encoding(name: str, encoding: str) -> ValueError:
    return ValueError(
        f"{name} is not {encoding.removesuffix('-sig')} text. Save it as UTF-8, or give its "
        "encoding, such as cp1252 or utf-16."
    )


def read_text(path: Path, encoding: str) -> str:
    try:
        with opened(path) as file:
            text = io.TextIOWrapper(io.BytesIO(read_unpacked(file, str(path))), encoding).read()
    except UnicodeError as error:
        raise wrong_encoding(path.name, encoding) from error
    if "\0" in text:
        raise ValueError(
            f"{path.name} holds zero bytes. If it is text, give its encoding, such as utf-16-le."
        )
    return text
