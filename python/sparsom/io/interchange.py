"""Maps as the text files of SOM_PAK and the Databionic ESOM Tools."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, dropwhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sparsom._data.validation import MAX_WIDTH
from sparsom._maps import Model, map_of
from sparsom._support.files import PathLike, replacing
from sparsom._types import Array, Data
from sparsom.io.dataset import SIZE_PER_VALUE, is_hollow
from sparsom.som import SOM

_LATTICES = {"rect": "rect", "hexa": "hex"}
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
# What the formats have no field for goes into comments, which other programs skip.
_DTYPE_NOTE = "# sparsom dtype"
_NAMES_NOTE = "# sparsom names"
#: A file that is nearly all zeros for unused columns may have this many numbers.
_MOST_PADDED_NUMBERS = 2**30


def export_map(
    som: Model,
    path: PathLike,
    X: Data = None,
    *,
    feature_names: Iterable[str] | None = None,
) -> None:
    """Write a fitted map in the format that the suffix of ``path`` names.

    ``.cod`` (SOM_PAK) and ``.wts`` (ESOM) hold the weights, ``.umx`` the U-matrix, and ``.bm`` the
    winners of ``X``, or of the training rows. Only ``.cod`` holds ``feature_names``, which default
    to those seen in ``fit``.
    """
    suffix = _suffix(path, (".cod", ".wts", ".umx", ".bm"), "write")
    som = map_of(som)
    if suffix in (".cod", ".wts"):
        _check_padding(som, suffix)
    rows, cols = som.shape_
    size, note = f"%{rows} {cols}", f"{_DTYPE_NOTE} {som._fitted().dtype}"
    if suffix == ".cod":
        lattice = "hexa" if som.grid_.hexagonal else "rect"
        first = f"{som.n_features_in_} {lattice} {cols} {rows} {som.neighborhood}"
        lines = chain([first, note], _name_lines(som, feature_names), _weight_lines(som))
    elif suffix == ".wts":
        lines = chain([note, size, f"%{som.n_features_in_}"], _weight_lines(som))
    elif suffix == ".umx":
        lines = chain([size], _number_lines(som.u_matrix(), np.arange(cols), cols))
    else:
        lines = chain([size], _match_lines(som, X))
    with replacing(path) as file:
        file.writelines(f"{line}\n".encode() for line in lines)


def import_map(path: PathLike, **parameters: Any) -> SOM:
    """A fitted map from a ``.cod`` (SOM_PAK) or ``.wts`` (ESOM) file.

    ``parameters`` are those of :class:`SOM` other than ``shape``. They supply what the file cannot
    hold, such as ``metric`` and ``toroidal``, and take precedence over what it does hold.
    """
    suffix = _suffix(path, (".cod", ".wts"), "read a map from")
    if "shape" in parameters:
        raise ValueError(f"The shape comes from {path}, so it cannot be a parameter.")
    with open(path, encoding="utf-8-sig") as file:
        reader = _Reader(path, file, has_names=suffix == ".cod")
        header = _cod_header(reader) if suffix == ".cod" else _wts_header(reader)
        weights = _read_weights(reader, header, integer_labels=suffix == ".cod")
    names = reader.feature_names(header.width)
    try:
        som = SOM.from_codebook(weights, header.shape, **header.parameters | parameters)
    except ValueError as error:
        raise ValueError(f"Cannot make a map from {path}: {error}") from error
    if names:
        som.feature_names_in_ = np.array(names, dtype=object)
    return som


def _suffix(path: PathLike, known: Collection[str], action: str) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in known:
        raise ValueError(f"Cannot {action} {path}: its suffix must be one of {', '.join(known)}.")
    return suffix


def _check_padding(som: SOM, suffix: str) -> None:
    """These formats spell out a zero for every unit in every unused column."""
    width, used = som.n_features_in_, len(som.used_features_)
    numbers = som.grid_.n_units * width
    if is_hollow(width, used) or (numbers > _MOST_PADDED_NUMBERS and width > SIZE_PER_VALUE * used):
        raise ValueError(
            f"The map uses {used:,} of its {width:,} columns, so a {suffix} file would be "
            f"{2 * numbers / 1e9:,.2f} GB of zeros. Train on the columns in used_features_ alone, "
            "or export .umx or .bm."
        )


def _number_lines(values: Array, columns: Array, width: int) -> Iterator[str]:
    """One line for each row, with its values in ``columns`` and zero elsewhere."""
    field = "%.9g " if values.dtype == np.float32 else "%r "  # both read back exactly
    gaps = np.diff(columns, prepend=-1, append=width) - 1
    template = field.join("0 " * gap for gap in gaps.tolist()).rstrip()
    return (template % tuple(row.tolist()) for row in values)


def _weight_lines(som: SOM) -> Iterator[str]:
    for units in som._fitted().unit_blocks():
        yield from _number_lines(units, som.used_features_, som.n_features_in_)


def _as_words(names: Iterable[str]) -> list[str]:
    return ["_".join(name.split()) or "_" for name in names]


def _name_lines(som: SOM, given: Iterable[str] | None) -> Iterator[str]:
    if given is None:
        given = getattr(som, "feature_names_in_", None)
    if given is None:
        return
    names = [str(name) for name in given]
    if isinstance(given, str) or len(names) != som.n_features_in_:
        raise ValueError(f"feature_names must be a list of {som.n_features_in_:,} names.")
    words = _as_words(names)
    yield " ".join(["#n", *words])
    if words != names:
        yield f"{_NAMES_NOTE} {json.dumps(names)}"


def _match_lines(som: SOM, X: Data) -> Iterator[str]:
    units = som._counted_units(X)
    keys = np.flatnonzero(units >= 0)
    yield f"%{len(keys)}"
    for key in keys:
        row, col = divmod(int(units[key]), som.grid_.cols)
        yield f"{key} {row} {col}"


class _Header(NamedTuple):
    shape: tuple[int, int]
    width: int
    parameters: dict[str, Any]


class _Reader:
    """Hands out the lines that have content, and keeps what the comments say."""

    def __init__(self, path: PathLike, file: Iterable[str], has_names: bool) -> None:
        self.path, self.number, self.has_names = path, 0, has_names
        self.dtype: str | None = None
        self._words: list[str] = []
        self._words_line = 0
        self._names: list[str] = []
        self.lines = self._content(file)

    def error(self, cause: str, line: int = 0) -> ValueError:
        return ValueError(f"{self.path}, line {line or max(self.number, 1)}: {cause}.")

    def _content(self, file: Iterable[str]) -> Iterator[str]:
        try:
            for line in file:
                self.number += 1
                text = line.strip()
                if text.startswith("#"):
                    self._comment(text)
                elif text:
                    # An exported file ends with a line break; a cut number would still parse.
                    if self.dtype and not line.endswith("\n"):
                        raise self.error("the file seems cut off, as no line break ends it")
                    yield text
        except UnicodeDecodeError as error:
            at = self.number + 1 + error.object.count(b"\n", 0, error.start)
            raise self.error("this is not UTF-8 text. Save the file as UTF-8", at) from None

    def _comment(self, text: str) -> None:
        if " ".join(text.lower().split()) in (f"{_DTYPE_NOTE} float32", f"{_DTYPE_NOTE} float64"):
            self.dtype = text.lower().split()[-1]
        elif self.has_names and re.match(r"#[nN]\s", text):
            self._words, self._words_line = text.split()[1:], self.number
        elif text.startswith(f"{_NAMES_NOTE} ["):
            try:
                self._names = [str(name) for name in json.loads(text.removeprefix(_NAMES_NOTE))]
            except (ValueError, RecursionError):
                raise self.error("the list of names is damaged") from None

    def feature_names(self, width: int) -> list[str]:
        if self._words and len(self._words) != width:
            cause = f"expected {width:,} names after #n, found {len(self._words):,}"
            raise self.error(cause, self._words_line)
        # If they disagree, someone has edited the #n line.
        return self._names if _as_words(self._names) == self._words else self._words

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


def _cod_header(reader: _Reader) -> _Header:
    width, lattice, cols, rows, kernel = reader.fields("features lattice x y neighborhood", 5)
    parameters = {
        "grid": _LATTICES[reader.choice("lattice", lattice, _LATTICES)],
        "neighborhood": reader.choice("neighborhood", kernel, ("bubble", "gaussian")),
    }
    shape = reader.size("rows", rows), reader.size("columns", cols)
    return _Header(shape, reader.size("features", width), parameters)


def _wts_header(reader: _Reader) -> _Header:
    rows, cols, *torus = reader.fields("rows columns", 2, 3, prefix="%")
    shape = reader.size("rows", rows), reader.size("columns", cols)
    parameters = (
        {"toroidal": reader.choice("torus flag", torus[0], ("0", "1")) == "1"} if torus else {}
    )
    width = reader.size("features", reader.fields("features", 1, prefix="%")[0])
    # Some writers add header lines that describe the columns.
    reader.lines = dropwhile(lambda line: line.startswith("%"), reader.lines)
    return _Header(shape, width, parameters)


def _read_weights(reader: _Reader, header: _Header, integer_labels: bool) -> Array:
    """Memory grows with the lines that are there, whatever the header promises."""
    n_units, width = header.shape[0] * header.shape[1], header.width
    units: list[Array] = []
    for line in reader.lines:
        if len(units) == n_units:
            raise reader.error(f"there are more units than the {n_units:,} in the header")
        words = line.split()
        units.append(_parse_unit(reader, words[:width]))
        if len(words) < width:
            raise reader.error(f"expected {width:,} weights, found {len(words):,}")
        label = words[width] if len(words) > width else ""
        if _NUMBER.fullmatch(label) and not (integer_labels and label.lstrip("-").isdigit()):
            raise reader.error(f"expected {width:,} weights, but {label[:40]!r} follows them")
    if len(units) < n_units:
        raise reader.error(f"the file ends after {len(units):,} of {n_units:,} units")
    return np.stack(units)


def _parse_unit(reader: _Reader, words: list[str]) -> Array:
    dtype = reader.dtype or "float64"
    try:
        with np.errstate(over="ignore"):
            values = np.array(words, dtype=np.float64).astype(dtype, copy=False)
    except ValueError:
        bad = next(word for word in words if "," in word or not _NUMBER.fullmatch(word))
        hint = ". Use decimal points, and spaces between weights" if "," in bad else ""
        raise reader.error(f"{bad[:40]!r} is not a number{hint}") from None
    finite = np.isfinite(values)
    if not finite.all():
        raise reader.error(f"{words[finite.argmin()][:40]!r} is not a finite {dtype} number")
    return values
