"""Writing a map as a text file of SOM_PAK or the Databionic ESOM Tools."""

import json
import shutil
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any
from warnings import warn

import numpy as np

from sparsom._support.files import PathLike, replacing
from sparsom._types import Array, Data
from sparsom.io.dataset import SIZE_PER_VALUE, is_mostly_empty
from sparsom.io.maps.notes import NOTE, Scaling, as_words, placeholders, suffix_of
from sparsom.io.maps.units import UserUnits
from sparsom.som import SOM

#: A file that is nearly all zeros for unused columns may have this many numbers.
_MOST_PADDED_NUMBERS = 2**30
_LONGEST_SOM_PAK_LINE = 10_000
#: Lists are spread over several notes, to stay below that length.
_ITEMS_PER_NOTE = 100


def write_map(
    som: SOM,
    path: PathLike,
    X: Data = None,
    *,
    feature_names: Iterable[str] | None = None,
    scaling: Scaling | None = None,
) -> None:
    """``som`` and ``X`` are in the trained units. The file has the units before ``scaling``."""
    suffix = suffix_of(path, (".cod", ".wts", ".umx", ".bm"), "write")
    if suffix == ".umx":
        lines = _height_lines(som)
    elif suffix == ".bm":
        lines = _match_lines(som, X)
    else:
        _check_padding(som, suffix)
        _check_disk(som, Path(path))
        names = _names_of(som, feature_names)
        header, separator = (_cod_header, " ") if suffix == ".cod" else (_wts_header, "\t")
        lines = chain(header(som, names, scaling), _weight_lines(som, scaling, separator))
    longest = 0
    with replacing(path) as file:
        for line in lines:
            longest = max(longest, file.write(f"{line}\n".encode()) - 1)
    if suffix == ".cod" and longest > _LONGEST_SOM_PAK_LINE:
        warn(
            f"{path} has a line of {longest:,} characters, and SOM_PAK refuses lines above "
            f"{_LONGEST_SOM_PAK_LINE:,}. sparsom reads the file. For SOM_PAK, use fewer columns.",
            stacklevel=3,
        )


def _check_disk(som: SOM, path: Path) -> None:
    """A sparse map that is small in memory can be tens of gigabytes as text."""
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        return
    least = 2 * som.grid_.n_units * som.n_features_in_  # a digit and a blank for each weight
    # Some network file systems report no size at all.
    if (disk := shutil.disk_usage(path.resolve().parent)).total and least > disk.free:
        raise OSError(
            f"{path} would take at least {least / 1e9:,.2f} GB, and its disk has "
            f"{disk.free / 1e9:,.2f} GB free. Use save, which keeps a sparse map small."
        )


def _check_padding(som: SOM, suffix: str) -> None:
    """These formats spell out a zero for every unit in every unused column."""
    width, used = som.n_features_in_, len(som.used_features_)
    numbers = som.grid_.n_units * width
    if is_mostly_empty(width, used) or (
        numbers > _MOST_PADDED_NUMBERS and width > SIZE_PER_VALUE * used
    ):
        raise ValueError(
            f"The map uses {used:,} of its {width:,} columns, so a {suffix} file would be "
            f"{2 * numbers / 1e9:,.2f} GB of zeros. Train on the columns in used_features_ alone, "
            "or export .umx or .bm."
        )


def _names_of(som: SOM, given: Iterable[str] | None) -> list[str]:
    if given is None:
        given = getattr(som, "feature_names_in_", None)
    if given is None:
        return []
    names = [str(name) for name in given]
    if isinstance(given, str) or len(names) != som.n_features_in_:
        raise ValueError(f"feature_names must be a list of {som.n_features_in_:,} names.")
    return names


def _cod_header(som: SOM, names: list[str], scaling: Scaling | None) -> Iterator[str]:
    grid = som.grid_
    lattice = "hexa" if grid.hexagonal else "rect"
    yield f"{som.n_features_in_} {lattice} {grid.cols} {grid.rows} {som.neighborhood}"
    if names:
        yield " ".join(["#n", *as_words(names)])
    yield from _notes("#", som, names, scaling, toroidal=int(grid.toroidal))


def _wts_header(som: SOM, names: list[str], scaling: Scaling | None) -> Iterator[str]:
    width = som.n_features_in_
    yield _size_and_torus(som)
    yield f"%{width}"
    yield "%" + "\t".join(["1"] * width)  # every column was trained on
    yield "%" + "\t".join(as_words(names) or placeholders(width))
    # Somoclu skips only lines with %. These come last, so that the fields keep their places.
    grid = "hex" if som.grid_.hexagonal else "rect"
    yield from _notes("%", som, names, scaling, grid=grid, neighborhood=som.neighborhood)


def _size_and_torus(som: SOM) -> str:
    return f"%{som.grid_.rows} {som.grid_.cols} {int(som.grid_.toroidal)}"


def _notes(
    sign: str, som: SOM, names: list[str], scaling: Scaling | None, **settings: object
) -> Iterator[str]:
    codebook = som._fitted()
    for key, value in (
        {"dtype": codebook.dtype, "metric": codebook.metric.name} | settings
    ).items():
        yield f"{sign} {NOTE} {key} {value}"
    lists: dict[str, list[Any]] = {}
    if names != as_words(names) or names == placeholders(len(names)):
        lists["names"] = names
    if scaling is not None:
        lists["center"], lists["scale"] = (part.tolist() for part in scaling)
    for key, items in lists.items():
        for start in range(0, len(items), _ITEMS_PER_NOTE):
            yield f"{sign} {NOTE} {key} {json.dumps(items[start : start + _ITEMS_PER_NOTE])}"


def _number_lines(values: Array, columns: Array, width: int, separator: str) -> Iterator[str]:
    """One line for each row, with its values in ``columns`` and zero elsewhere."""
    field = "%.9g" if values.dtype == np.float32 else "%r"  # both read back exactly
    gaps = np.diff(columns, prepend=-1, append=width) - 1
    template = (field + separator).join(f"0{separator}" * gap for gap in gaps.tolist()).rstrip()
    return (template % tuple(row.tolist()) for row in values)


def _weight_lines(som: SOM, scaling: Scaling | None, separator: str) -> Iterator[str]:
    columns, width = som.used_features_, som.n_features_in_
    blocks = som._fitted().unit_blocks()
    if scaling is None:
        for units in blocks:
            yield from _number_lines(units, columns, width, separator)
        return
    user_units, weights = UserUnits(*scaling), np.zeros(width, som._fitted().dtype)
    for unit in chain.from_iterable(blocks):
        weights[columns] = unit
        yield separator.join(user_units.words(weights))


def _height_lines(som: SOM) -> Iterator[str]:
    rows, cols = som.shape_
    yield f"%{rows} {cols}"
    yield from _number_lines(som.u_matrix(), np.arange(cols), cols, "\t")


def _match_lines(som: SOM, X: Data) -> Iterator[str]:
    units = som._counted_units(X)
    keys = np.flatnonzero(units >= 0)
    yield _size_and_torus(som)
    yield f"%{len(keys)}"
    for key in keys:
        row, col = divmod(int(units[key]), som.grid_.cols)
        yield f"{key}\t{row}\t{col}"
