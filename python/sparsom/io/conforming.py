"""Brings what a reader found to the wanted orientation, columns and type."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from sparsom._data.sources import Source
from sparsom._support.machine import require_memory
from sparsom._types import Matrix
from sparsom.io.columns import find_group, positions
from sparsom.io.dataset import (
    AFFORDABLE_SIZE,
    SIZE_PER_VALUE,
    Dataset,
    Options,
    Table,
    is_mostly_empty,
)

_ABOUT_FEATURES = ("n_features", "feature_names", "column_names", "numbers", "levels")


def before_transposing(options: Options) -> Options:
    """The features of a transposed table are its rows, so they say nothing of its columns."""
    if not options.transpose:
        return options
    unknown: dict[str, Any] = dict.fromkeys(_ABOUT_FEATURES)
    return replace(options, mixed=False, **unknown)


def as_rows(found: Table | Dataset, options: Options) -> Dataset:
    if isinstance(found, Table):
        from sparsom.io.features.encoding import encode

        found = encode(found, before_transposing(options))
    if 0 in found.X.shape:
        raise ValueError("it holds no data.")
    return conform(found, options)


def conform(data: Dataset, options: Options) -> Dataset:
    is_table = "column_names" in data.recipe  # its features have been chosen already
    if options.transpose:
        recipe = {name: value for name, value in data.recipe.items() if name not in _ABOUT_FEATURES}
        names = data.row_names, data.feature_names
        data = Dataset(data.X.T, None, *names, recipe=recipe, measure=data.measure)
    if sparse.issparse(data.X):
        data.X = _by_rows(data.X, options.transpose)
    if options.feature_names is not None and data.feature_names is not None:
        order = positions(data.feature_names, options.feature_names)
        _take_features(data, order)
    elif options.ignore and not options.is_fixed and not is_table:
        _leave_out_ignored(data, options)
    if options.n_features not in (None, data.X.shape[1]):
        raise ValueError(
            f"it has {data.X.shape[1]:,} features, and {options.n_features:,} are needed."
        )
    if options.dtype is not None:
        with np.errstate(over="ignore"):  # an overflow gives infinity, which estimators refuse
            data.X = data.X.astype(options.dtype, copy=False)
    data.recipe |= {"feature_names": data.feature_names, "n_features": data.X.shape[1]}
    data.recipe["transpose"] = options.transpose
    if options.ignore:
        data.recipe.setdefault("ignore", list(options.ignore))
    return data


def _take_features(data: Dataset, order: list[int]) -> None:
    if data.feature_names is not None and order != list(range(data.X.shape[1])):
        data.X = data.X.with_columns(order) if isinstance(data.X, Source) else data.X[:, order]
        data.feature_names = data.feature_names[order]


def _leave_out_ignored(data: Dataset, options: Options) -> None:
    """A name may mean a feature of the matrix, such as a gene, or a column that describes rows."""
    if data.feature_names is None:
        raise ValueError("its columns have no names, so none can be ignored. Drop them beforehand.")
    features = list(map(str, data.feature_names))
    names = [*features, *(() if data.columns is None else data.columns.columns)]
    ignored = {name for group in options.ignore for name in find_group(names, group, True)}
    if ignored.issuperset(features):
        raise ValueError("all of its features are ignored.")
    _take_features(data, [at for at, name in enumerate(features) if name not in ignored])


def _by_rows(X: Matrix, transposed: bool) -> Matrix:
    """Unused columns cost nothing, but every row costs memory and time, even an empty one."""
    n_rows, n_values = X.shape[0], X.data.size
    if is_mostly_empty(n_rows, n_values):
        rows = "columns, which would become rows," if transposed else "rows"
        raise ValueError(
            f"it claims {n_rows:,} {rows} for only {n_values:,} values. Above {AFFORDABLE_SIZE:,} "
            f"rows, there must be a value for every {SIZE_PER_VALUE} rows. Check its header, and "
            "whether it is to be transposed."
        )
    if X.format != "csr":
        require_memory(8 * n_rows, f"A matrix of {n_rows:,} rows", "Check its header.")
    return sparse.csr_array(X)
