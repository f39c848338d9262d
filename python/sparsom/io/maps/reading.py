"""Reading a map from a codebook file of SOM_PAK or the Databionic ESOM Tools."""

import re
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from sparsom._support.files import PathLike
from sparsom._types import Array
from sparsom.io.maps.lines import MapLines
from sparsom.io.maps.notes import Scaling, placeholders, suffix_of
from sparsom.io.maps.units import UserUnits
from sparsom.som import SOM

_LATTICES = {"rect": "rect", "hexa": "hex"}
_NUMBER = re.compile(r"[-+]?(\d++[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


class _Header(NamedTuple):
    shape: tuple[int, int]
    width: int
    parameters: dict[str, Any]


def read_map(path: PathLike, **parameters: Any) -> tuple[SOM, Scaling | None]:
    """The map in the units that it was trained in, and the scaling that leads to them, if any."""
    is_cod = suffix_of(path, (".cod", ".wts"), "read a map from") == ".cod"
    if "shape" in parameters:
        raise ValueError(f"The shape comes from {path}, so it cannot be a parameter.")
    with open(path, encoding="utf-8-sig") as file:
        reader = MapLines(path, file, has_name_comment=is_cod)
        header = _cod_header(reader) if is_cod else _wts_header(reader)
        weights, scaling = _read_weights(reader, header, integer_labels=is_cod)
    names = reader.feature_names(header.width)
    parameters = reader.parameters | header.parameters | parameters
    with np.errstate(over="ignore"):  # a weight that overflows is refused below
        weights = weights.astype(reader.dtype or "float64", copy=False)
    try:
        som = SOM.from_codebook(weights, header.shape, **parameters)
    except ValueError as error:
        raise ValueError(f"Cannot make a map from {path}: {error}") from error
    if names:
        som.feature_names_in_ = np.array(names, dtype=object)
    return som, scaling


def _cod_header(reader: MapLines) -> _Header:
    width, lattice, cols, rows, kernel = reader.fields("features lattice x y neighborhood", 5)
    parameters = {
        "grid": _LATTICES[reader.choice("lattice", lattice, _LATTICES)],
        "neighborhood": reader.setting("neighborhood", kernel),
    }
    shape = reader.size("rows", rows), reader.size("columns", cols)
    return _Header(shape, reader.size("features", width), parameters)


def _wts_header(reader: MapLines) -> _Header:
    rows, cols, *torus = reader.fields("rows columns", 2, 3, prefix="%")
    shape = reader.size("rows", rows), reader.size("columns", cols)
    parameters = {"toroidal": reader.torus_flag(torus[0])} if torus else {}
    width = reader.size("features", reader.fields("features", 1, prefix="%")[0])
    descriptions = []
    for line in reader.lines:
        if not line.startswith("%"):
            reader.lines = chain([line], reader.lines)
            break
        descriptions.append(line[1:].strip())
    words = _column_names(descriptions, width)
    if reader.exact_names or words != placeholders(len(words)):
        reader.words = words
    return _Header(shape, width, parameters)


def _column_names(descriptions: list[str], width: int) -> list[str]:
    """They follow the line of column types. Other lines are remarks."""
    has_types = bool(descriptions) and re.fullmatch(r"\d(\s+\d)*", descriptions[0]) is not None
    if not has_types or len(descriptions) < 2:
        return []
    by_tabs = [name.strip() for name in descriptions[1].split("\t")]
    words = by_tabs if len(by_tabs) == width else descriptions[1].split()
    return words if len(words) == width else []


def _read_weights(
    reader: MapLines, header: _Header, integer_labels: bool
) -> tuple[Array, Scaling | None]:
    """Memory grows with the lines that are there, whatever the header promises."""
    n_units, width = header.shape[0] * header.shape[1], header.width
    units: list[Array] = []
    first = list(islice(reader.lines, 1))  # this passes the notes above the weights
    scaling = reader.scaling(width)
    user_units = None if scaling is None else UserUnits(*scaling)
    for line in chain(first, reader.lines):
        if len(units) == n_units:
            raise reader.error(f"there are more units than the {n_units:,} in the header")
        words = line.split()
        unit = _parse_unit(reader, words[:width])
        if len(words) < width:
            raise reader.error(f"expected {width:,} weights, found {len(words):,}")
        label = words[width] if len(words) > width else ""
        if _NUMBER.fullmatch(label) and not (integer_labels and label.lstrip("-").isdigit()):
            raise reader.error(f"expected {width:,} weights, but {label[:40]!r} follows them")
        units.append(unit if user_units is None else user_units.weights(words[:width]))
    if len(units) < n_units:
        raise reader.error(f"the file ends after {len(units):,} of {n_units:,} units")
    if scaling is None and reader.scaling(width) is not None:
        raise reader.error("the centers and scales must come before the weights")
    return np.stack(units), scaling


def _parse_unit(reader: MapLines, words: list[str]) -> Array:
    dtype = "float64" if reader.is_scaled else reader.dtype or "float64"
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
