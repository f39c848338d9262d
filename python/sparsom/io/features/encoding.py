"""Turns the columns of a typed table into rows of features."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars

from sparsom._data.validation import FLOAT32_INTEGERS
from sparsom._support.machine import require_memory
from sparsom._types import Array
from sparsom.io.columns import placeholder
from sparsom.io.dataset import Dataset, Options, Table, level_spans
from sparsom.io.features import categories
from sparsom.io.features.kinds import holds_numbers
from sparsom.io.features.roles import Roles, choose_roles, find_groups, recall_roles
from sparsom.io.frames.by_type import columns_of
from sparsom.io.sheets.spelling import typed


def encode(table: Table, options: Options) -> Dataset:
    """Its recipe encodes any other table in the same way."""
    if not len(table.frame):
        raise ValueError("it has no rows.")
    table = _named_as_in_training(table, options)
    knows_columns = options.feature_names is not None or options.numbers is not None
    has_one_column = options.idf is not None or (options.is_fixed and options.embedding is not None)
    if has_one_column or (knows_columns and table.named):
        roles = recall_roles(table, options)
    elif options.levels:
        raise ValueError(
            f"it has no header and {table.frame.width} columns, and the training data had "
            f"{len(options.column_names or ())}. Give it the same columns, or their names."
        )
    else:
        roles = choose_roles(table, options)

    frame = table.frame
    if roles.embedding is not None:
        data = _embeddings(table, roles, options)
    elif roles.text is not None:
        from sparsom.io.text.terms import term_rows

        data = term_rows(_texts(frame[roles.text]), options)
    else:
        data = _numbers_and_categories(table, roles, options)
    if roles.label is not None:
        data.labels = _as_labels(frame[roles.label])
    if roles.row_name is not None:
        if frame[roles.row_name].dtype.is_nested():
            raise ValueError(f"column {roles.row_name!r} holds lists or records, not row names.")
        data.row_names = frame[roles.row_name].cast(polars.String).fill_null("").to_numpy()
    data.columns = frame
    data.recipe = table.recipe | data.recipe | _recipe(table, roles, options)
    return data


def _recipe(table: Table, roles: Roles, options: Options) -> dict[str, Any]:
    return {
        "column_names": table.frame.columns,
        "label_column": roles.label,
        "id_column": roles.row_name,
        "text": roles.text,
        "embedding": roles.embedding,
        "ignore": list(
            dict.fromkeys([*find_groups(table, options.ignore, False), *options.ignore])
        ),
    }


def _named_as_in_training(table: Table, options: Options) -> Table:
    """If either table has no header, columns go by their order. Labels may be left out."""
    names = list(options.column_names or ())
    had_header = names != list(map(placeholder, range(len(names))))
    if not names or (table.named and had_header):
        return table
    features = {*(options.numbers or ()), *(options.levels or ()), options.text}
    for wanted in (
        names,
        [name for name in names if name != options.label_column],
        [name for name in names if name in features],
    ):
        if len(wanted) == table.frame.width:
            new = dict(zip(table.frame.columns, wanted, strict=True))
            faults = {new[name]: fault for name, fault in table.faults.items()}
            frame = table.frame.clone()
            frame.columns = wanted
            # A column may have stayed text for the name that it had.
            return typed(Table(frame, True, table.place, faults, new), options)
    return replace(table, named=False)


def _numbers_and_categories(table: Table, roles: Roles, options: Options) -> Dataset:
    frame, n_numbers = table.frame, len(roles.numbers)
    levels = options.levels or {
        name: categories.levels_of(frame[name]) for name in roles.categories
    }
    names = [*roles.numbers, *categories.level_names(levels)]
    if not names:
        raise ValueError(
            "it has no column to make a map of. For one document a line, set format to text."
        )
    X = _numbers(table, roles.numbers, options.dtype)
    if levels:
        what = f"A table of {len(frame):,} rows and {len(names):,} features"
        require_memory(2 * len(frame) * len(names) * X.itemsize, what, "Ignore some categories.")
        numbers, X = X, np.empty((len(frame), len(names)), X.dtype)
        X[:, :n_numbers] = numbers
        spans = level_spans(levels, len(names))
        for name, (known_as, span) in zip(roles.categories, spans.items(), strict=True):
            categories.write_indicators(frame[name], levels[known_as], X[:, span])
    has_names = table.named and (options.feature_names is not None or not options.is_fixed)
    feature_names = np.array(names, dtype=object) if has_names or levels else None
    recipe = {"numbers": roles.numbers, "levels": levels}
    return Dataset(X, None, feature_names, recipe=recipe, measure=table.measure)


def _numbers(table: Table, names: list[str], dtype: Any) -> Array:
    if not names:
        return np.empty((len(table.frame), 0), dtype or np.float32)
    where = {name: at for at, name in enumerate(table.frame.columns)}
    frame = table.frame[:, [where[name] for name in names]]
    kinds = set(frame.dtypes)
    for column in columns_of(frame, *(type(kind) for kind in kinds if not holds_numbers(kind))):
        if column.count():
            raise ValueError(table.faults.get(column.name) or _no_number(table, column))
    wanted = polars.Float32 if _fits_float32(frame, kinds) else polars.Float64
    if others := {kind: wanted for kind in kinds if kind != wanted}:
        frame = frame.cast(others)
    X: Array = frame.to_numpy(order="c", writable=True)
    if np.isinf(X).any():
        row, at = np.argwhere(np.isinf(X))[0].tolist()
        raise ValueError(f"{table.place(row)}, column {names[at]!r}: the value is infinite.")
    return X


def _fits_float32(frame: polars.DataFrame, kinds: set[polars.DataType]) -> bool:
    """Whether its fractions were stored so, and no integer beside them would be rounded."""
    if polars.Float32 not in kinds or polars.Float64 in kinds:
        return False
    whole = frame.select(polars.selectors.integer())
    return not whole.width or np.nanmax(abs(whole.to_numpy()), initial=0) < FLOAT32_INTEGERS


def _no_number(table: Table, column: polars.Series) -> str:
    wrong = column.is_not_null()
    if column.dtype == polars.String:
        unread = wrong & column.cast(polars.Float64, strict=False).is_null()
        wrong = unread if unread.any() else wrong
    row = wrong.arg_true()[0]
    return f"{table.place(row)}, column {column.name!r}: {str(column[row])[:40]!r} is no number."


def _embeddings(table: Table, roles: Roles, options: Options) -> Dataset:
    column = table.frame[roles.embedding]
    if not (
        isinstance(column.dtype, polars.List | polars.Array) and column.dtype.inner.is_numeric()
    ):
        plainly = f"column {column.name!r} does not hold lists of numbers."
        raise ValueError(table.faults.get(column.name, plainly))
    is_double = column.dtype.inner == polars.Float64
    vectors = column.cast(polars.List(polars.Float64 if is_double else polars.Float32))
    lengths = vectors.list.len().fill_null(0).to_numpy()
    has_one = lengths > 0
    width = options.n_features or int(np.bincount(lengths[has_one], minlength=1).argmax())
    if len(odd := np.flatnonzero(has_one & (lengths != width)).tolist()):
        raise ValueError(
            f"{table.place(odd[0])}, column {column.name!r}: the embedding has "
            f"{lengths[odd[0]]:,} numbers, not {width:,}."
        )
    values = vectors.filter(has_one).explode().to_numpy()
    X = np.full((len(column), width), np.nan, values.dtype)
    if has_one.any():
        X[has_one] = values.reshape(-1, width)
    names = np.array([f"{column.name}[{at}]" for at in range(width)], dtype=object)
    data = Dataset(X, None, names, measure="shared")
    if roles.text is not None:
        data.texts = np.array(_texts(table.frame[roles.text]), dtype=object)
    if roles.text is not None and options.stop_words is not None:
        from sparsom.io.text.stop_words import own_stop_words

        # These texts are split only when regions are named, so the words must be remembered.
        data.recipe["stop_words"] = own_stop_words(options.stop_words).to_list()
    return data


def _texts(column: polars.Series) -> list[str | None]:
    if column.dtype.is_nested():
        raise ValueError(f"column {column.name!r} holds lists or records, not text.")
    return column.cast(polars.String).to_list()


def _as_labels(column: polars.Series) -> Array:
    """Integers, other numbers or text, with None for an empty cell."""
    if column.dtype.is_nested():
        raise ValueError(f"column {column.name!r} holds lists or records, not labels.")
    if column.dtype.is_float():
        labels = column.cast(polars.Float64).fill_nan(None)
    else:
        labels = column.cast(polars.Int64 if column.dtype.is_integer() else polars.String)
    for kind in (polars.Int64, polars.Float64):
        if labels.dtype == polars.String:
            numbers = labels.cast(kind, strict=False)
            if numbers.count() == labels.count() and numbers.n_unique() == labels.n_unique():
                labels = numbers
    if labels.has_nulls():
        return np.array(labels.to_list(), dtype=object)
    return labels.to_numpy(writable=True)
