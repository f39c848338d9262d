"""Parquet tables, read and encoded some rows at a time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars

from sparsom._data import sources
from sparsom._support.arithmetic import slices
from sparsom._types import Matrix
from sparsom.io.dataset import Dataset, Options, Table, row_facts
from sparsom.io.features.categories import level_names, levels_of
from sparsom.io.features.encoding import encode
from sparsom.io.features.roles import choose_roles
from sparsom.io.frames.by_type import without_nan
from sparsom.io.frames.readers import lazy_parquet
from sparsom.io.sheets.spelling import typed

#: The roles of the columns are chosen from this many rows.
_FIRST_ROWS = 20_000


def _table(path: Path, rows: slice, options: Options) -> Table:
    lazy, table = lazy_parquet(path)
    frame = without_nan(lazy[rows].collect())
    place = lambda row: f"row {rows.start + row + 1}"  # noqa: E731
    return typed(replace(table, frame=frame, place=place), options)


def has_only_features(path: Path, options: Options) -> bool:
    """False if a vocabulary is still to be learnt, which takes all texts at once."""
    if options.is_fixed:
        return True
    roles = choose_roles(_table(path, slice(0, _FIRST_ROWS), options), options)
    return roles.text is None or roles.embedding is not None


def with_all_levels(paths: list[Path], options: Options) -> Options:
    """The features of the first rows, with the categories of all rows."""
    if not has_only_features(paths[0], options):
        raise ValueError("its texts must fit in memory, as their terms are counted together.")
    first = encode(_table(paths[0], slice(0, _FIRST_ROWS), options), options)
    options, names = replace(options, **first.recipe), first.feature_names
    if options.levels:
        columns = [lazy_parquet(path)[0].select(map(polars.col, options.levels)) for path in paths]
        frame = polars.concat(columns, how="vertical_relaxed").collect()
        levels = {c.name: levels_of(c) for c in typed(Table(frame), options).frame}
        options = replace(options, levels=levels)
        return replace(options, feature_names=[*(options.numbers or ()), *level_names(levels)])
    return replace(options, feature_names=names, n_features=first.X.shape[1])


def _rows(path: Path, rows: slice, options: Options) -> Dataset:
    return encode(_table(path, rows, options), options)


def _blocks(path: Path, rows: slice, options: Options) -> Iterator[Matrix]:
    X = _rows(path, rows, options).X
    yield X.astype(options.dtype, copy=False)


def scan_parquet(path: Path, options: Options) -> Dataset:
    lazy = lazy_parquet(path)[0]
    data = _rows(path, slice(0, _FIRST_ROWS), options)
    n_rows = lazy.select(polars.len()).collect().item()
    width = max(data.X.shape[1] if data.snippets is None else 1000, data.columns.width)
    ranges = list(slices(n_rows, sources.BLOCK_VALUES // (4 * width)))
    dtype = options.dtype or data.X.dtype
    options = replace(options, feature_names=data.feature_names, dtype=dtype, **data.recipe)
    parts = [partial(_blocks, path, rows, options) for rows in ranges]
    X = sources.Source(parts, (n_rows, data.X.shape[1]), dtype)
    data = replace(data, X=X, columns=None, snippets=None, texts=None)
    if data.labels is None and data.row_names is None:
        return data
    facts = (_rows(path, rows, options) for rows in ranges)
    return replace(data, **row_facts([Dataset(None, f.labels, None, f.row_names) for f in facts]))
