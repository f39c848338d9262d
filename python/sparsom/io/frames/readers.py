"""Tables that come with their types: Parquet, Feather, JSON, and data frames in memory."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from sparsom._support.extras import require
from sparsom.io.columns import literal
from sparsom.io.dataset import Options, Table
from sparsom.io.formats import files_of
from sparsom.io.frames.by_type import columns_of, without_nan
from sparsom.io.frames.records import read_json_lines
from sparsom.io.frames.values import from_columns, from_pandas, pandas_columns, unique_names
from sparsom.io.signatures import is_compressed, seekable

__all__ = ["from_frame", "lazy_parquet", "read_feather", "read_json_lines", "read_parquet"]

#: What pandas and Dask call an index that has no name.
_INDEX_NAMES = ("__null_dask_index__", "__index_level_0__")


def read_parquet(path: Path, options: Options | None = None) -> Table:
    rows, table = lazy_parquet(path)
    return replace(table, frame=without_nan(rows.collect()))


def lazy_parquet(path: Path) -> tuple[pl.LazyFrame, Table]:
    """The rows of a file or a folder of parts, unread, and an empty table of their columns."""
    if (path / "_delta_log").exists():
        raise ValueError(
            "it is a Delta table, whose parts may hold deleted rows. Export it as plain Parquet."
        )
    files = files_of(path, "parquet") if path.is_dir() else [path]
    if not files:
        raise ValueError("it holds no Parquet files.")
    sources = [_source(file) for file in files]
    parts = [pl.scan_parquet(source, glob=False, hive_partitioning=False) for source in sources]
    if path.is_dir():
        keys = _partition_keys([file.relative_to(path) for file in files])
        parts = [
            part.with_columns(pl.lit(key[at], key.dtype).alias(key.name) for key in keys)
            for at, part in enumerate(parts)
        ]
    rows = pl.concat(parts, how="diagonal_relaxed") if len(parts) > 1 else parts[0]
    rows, index = _with_index(rows, pl.read_parquet_metadata(sources[0]).get("pandas"), len(parts))
    rows = _plain(rows)
    return rows, _table(rows.head(0).collect(), index)


def _source(file: Path) -> Path | bytes:
    if not is_compressed(file):
        return file.absolute()  # which polars cannot take for a URL or a home folder
    with seekable(file) as content:
        return content.read()


def _partition_keys(files: list[Path]) -> list[pl.Series]:
    """The columns that folders such as "year=2024" stand for, with a value for each file.

    polars would also take them from the folders above the one that it is given.
    """
    found = []
    for file in files:
        pairs = (name.split("=", 1) for name in file.parent.parts if "=" in name)
        found.append({unquote(key): unquote(value) for key, value in pairs})
    columns = []
    for name in dict.fromkeys(name for keys in found for name in keys):
        text = pl.Series(name, [keys.get(name) for keys in found], pl.String)
        text = text.replace("__HIVE_DEFAULT_PARTITION__", None)
        whole = text.cast(pl.Int64, strict=False)
        columns.append(whole if whole.cast(pl.String).equals(text) else text)
    return columns


def read_feather(path: Path, options: Options | None = None) -> Table:
    """Through pyarrow: polars fails on pandas' categories with gaps, and does not see its index."""
    feather, ipc = require("pyarrow.feather", "tables"), require("pyarrow.ipc", "tables")
    with seekable(path) as file:
        is_stream = file.read(4) == b"\xff" * 4
        file.seek(0)
        return from_frame(
            ipc.open_stream(file).read_all() if is_stream else feather.read_table(file)
        )


def _with_index(
    rows: pl.LazyFrame, pandas_note: str | None, n_parts: int = 1
) -> tuple[pl.LazyFrame, list[str]]:
    """The rows, and those of their columns that were the index of a pandas frame."""
    names = set(rows.collect_schema())
    index = []
    for level in json.loads(pandas_note or "{}").get("index_columns") or _INDEX_NAMES:
        if isinstance(level, str):
            index += [level] if level in names else []
        elif isinstance(level["name"], str) and level["name"] not in names and n_parts == 1:
            # Of evenly spaced numbers, only the start and the step are saved.
            numbers = pl.col(level["name"]).cast(pl.Int64) * level["step"] + level["start"]
            rows = rows.with_row_index(level["name"]).with_columns(numbers)
            index.append(level["name"])
    return rows, index


def from_frame(frame: Any) -> Table:
    """A pandas, polars or Arrow table, a dict of columns or a list of dicts. It is not changed."""
    if isinstance(frame, list | tuple):
        names = dict.fromkeys(name for record in frame for name in record)
        frame = {name: [record.get(name) for record in frame] for name in names}
    if isinstance(frame, Mapping):
        frame = from_columns(frame)
    if hasattr(frame, "iloc"):
        return _from_pandas(frame.to_frame() if frame.ndim == 1 else frame)
    if isinstance(frame, pl.LazyFrame | pl.DataFrame):
        rows, note = frame.lazy(), None
    else:
        metadata = getattr(getattr(frame, "schema", None), "metadata", None) or {}
        rows, note = pl.DataFrame(frame).lazy(), metadata.get(b"pandas")
    rows, index = _with_index(rows, note)
    return _table(without_nan(_plain(rows).collect()), index)


def _from_pandas(frame: Any) -> Table:
    def spelled(name: Any) -> str:
        levels = name if isinstance(name, tuple) else (name,)
        return ".".join(str(level) for level in levels if level != "")

    index = frame.index
    is_plain = index.names == [None] and index.equals(
        frame.iloc[:, :0].reset_index(drop=True).index
    )
    levels = [] if is_plain else [index.get_level_values(at) for at in range(index.nlevels)]
    names = [spelled(name) for name in frame.columns]
    names += ["index" if level.name is None else spelled(level.name) for level in levels]
    names = unique_names(map(literal, names), ".")
    columns = [*pandas_columns(frame), *map(from_pandas, levels)]
    converted = pl.DataFrame(dict(zip(names, columns, strict=True)))
    table = _table(without_nan(_plain(converted.lazy()).collect()), names[frame.shape[1] :])
    declared = (names[at] for at, dtype in enumerate(frame.dtypes) if hasattr(dtype, "categories"))
    return replace(table, categories=tuple(declared))


def _plain(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Without nested records, categoricals and decimals, so that each has one spelling."""
    schema = rows.collect_schema()
    if patterns := {name: literal(name) for name in schema if literal(name) != name}:
        rows = rows.rename(patterns)
        schema = rows.collect_schema()
    while records := [name for name, dtype in schema.items() if dtype == pl.Struct]:
        rows = rows.with_columns(
            pl.nth(schema.names().index(name)).name.prefix_fields(f"{name}.") for name in records
        ).unnest(records)
        schema = rows.collect_schema()
    select = pl.selectors
    return rows.with_columns(
        (select.categorical() | select.enum()).cast(pl.String), select.decimal().cast(pl.Float64)
    )


def _table(frame: pl.DataFrame, index: Sequence[str]) -> Table:
    opaque = [column.name for column in columns_of(frame, pl.Binary, pl.Object)]
    return Table(frame, id_column=index[0] if index else None, shown=(*index[1:], *opaque))
