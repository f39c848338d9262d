"""Tables: which columns are features, labels and names, and what their cells mean."""

from pathlib import Path
from typing import Any

import numpy as np

from sparsom._support.extras import require
from sparsom._types import Array
from sparsom.io.columns import ID_NAMES, LABEL_NAMES, find_column, listed, looks_like_id, positions
from sparsom.io.dataset import Dataset, Options, warn
from sparsom.io.delimited import MISSING, read_cells

_DECIMAL_COMMA = r"^[-+]?\d*,\d+([eE][-+]?\d+)?$"
_MAYBE_THOUSANDS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
#: A number with a unit, a currency or grouped digits.
_ALMOST_NUMBER = r"^[^\p{L}\d]{0,3}\d[\d.,'’\s]*[^\d]{0,4}$"  # noqa: RUF001
_TOTALS = r"(?i)^(grand |sub)?(totals?|sum|mean|average):?$"


def read_delimited(path: Path, options: Options) -> Dataset:
    cells, lines, named = read_cells(path, options)
    if len(cells) and cells[-1:, 0].str.contains(_TOTALS).any():
        raise ValueError(f"line {lines[-1]} is a row of totals, not of data. Delete it.")
    data = from_frame(path, cells, options, lines, named)
    if data.X.shape[1] > 1 and len(data.X) and np.isnan(data.X[0]).all():
        raise ValueError(f"line {lines[0]} holds no numbers. If it gives units, delete it.")
    return data


def read_parquet(path: Path, options: Options) -> Dataset:
    with open(path, "rb") as file:
        frame = require("polars", "tables").read_parquet(file)
    return from_frame(path, frame, options, np.arange(len(frame)) + 1)


def from_frame(
    path: Path, frame: Any, options: Options, lines: Array, named: bool = True
) -> Dataset:
    polars, names = require("polars", "tables"), frame.columns
    # For a trained model the features are given, and new data need not have labels.
    training = options.feature_names is None
    ignored = [find_column(names, name, (), training) for name in options.ignore]
    free = [name for name in names if name not in ignored]
    if not training and named:
        features = [
            names[at]
            for at in positions(
                names, [] if options.feature_names is None else options.feature_names
            )
        ]
        free = [name for name in free if name not in set(features)]
    label = find_column(
        free,
        options.label_column,
        () if options.id_column in LABEL_NAMES else LABEL_NAMES,
        training,
    )
    row_name = find_column(
        [name for name in free if name != label], options.id_column, ID_NAMES, training
    )
    others = [name for name in free if name not in (label, row_name)]
    ids = [name for name in others if looks_like_id(name)]
    others = [name for name in others if name not in ids]
    if ids and row_name is None:
        row_name = ids.pop(0)

    if training or not named:
        numbers = _as_numbers(
            frame.select(polars.nth([at for at, name in enumerate(names) if name in set(others)])),
            options,
            lines,
        )
        features, texts = numbers.columns, [name for name in others if name not in numbers.columns]
        # A separator at the end of each line makes an empty column without a name.
        while len(features) > (options.n_features or 0) and features[-1].startswith("column "):
            if numbers[features[-1]].count():
                break
            features.pop()
        for name in list(texts):
            distinct = frame[name].n_unique() == len(frame)
            if distinct and row_name is None:
                row_name = texts.pop(texts.index(name))
            elif not distinct and label is None and not frame[name].dtype.is_temporal():
                label = texts.pop(texts.index(name))
        if texts or ids:
            warn(f"{path}: left out the columns of text, dates or ids: {listed(texts + ids)}.")
    else:
        numbers = _as_numbers(frame[:, features], options, lines, all_required=True)
    if not features:
        raise ValueError(
            "it has no column of numbers. For one document a line, set format to text."
        )

    X = (
        numbers[:, features]
        .to_numpy(order="c", writable=True)
        .astype(options.dtype or np.float64, copy=False)
    )
    if np.isinf(X).any():
        row, column = np.argwhere(np.isinf(X))[0]
        raise ValueError(f"line {lines[row]}, column {features[column]!r}: the value is infinite.")
    return Dataset(
        X,
        None if label is None else _as_labels(frame[label]),
        np.array(features, dtype=object) if named else None,
        None
        if row_name is None
        else np.array(frame[row_name].cast(str).fill_null("").to_list(), dtype=object),
        recipe={
            "label_column": label,
            "id_column": row_name,
            "ignore": list(options.ignore),
            "decimal": options.decimal,
        },
    )


def _as_numbers(frame: Any, options: Options, lines: Array, all_required: bool = False) -> Any:
    """The columns of numbers. A column that has numbers and something else is an error."""
    polars = require("polars", "tables")
    result, odd = {}, []
    for column in frame:
        if column.dtype.is_numeric() or column.dtype in (polars.Boolean, polars.Null):
            result[column.name] = column if column.dtype.is_float() else column.cast(float)
        elif column.dtype == polars.String:
            result[column.name] = column.cast(float, strict=False)
            if result[column.name].null_count() > column.null_count():
                odd.append(
                    column.set(column.str.to_lowercase().is_in(MISSING).fill_null(False), None)
                )
        elif all_required:
            raise ValueError(f"column {column.name!r} holds {column.dtype}, not numbers.")
    comma = _uses_decimal_comma(odd, options, lines)
    for column in frame if comma else ():
        if column.dtype == polars.String and result[column.name].is_not_null().any():
            _refuse(
                column,
                column.str.contains(r"^[-+]?[\d,]*\.[\d.,]+$"),
                lines,
                "has a point, but other numbers have decimal commas",
            )
    for column in odd:
        spelled = (
            column.str.replace("\N{MINUS SIGN}", "-")
            .str.to_lowercase()
            .replace({"true": "1", "false": "0"})
        )
        numbers = (spelled.str.replace(",", ".") if comma else spelled).cast(float, strict=False)
        numeric = (numbers.is_not_null() | column.str.contains(_ALMOST_NUMBER)).sum()
        if all_required or 2 * numeric >= column.count():
            _refuse(
                column,
                numbers.is_null() & column.is_not_null(),
                lines,
                "is not a plain number. Correct it, or ignore the column",
            )
            result[column.name] = numbers
        else:
            del result[column.name]
    return polars.DataFrame(result)


def _uses_decimal_comma(columns: list[Any], options: Options, lines: Array) -> bool:
    if options.decimal is not None:
        return options.decimal == ","
    commas = [(column, column.str.contains(_DECIMAL_COMMA)) for column in columns]
    if any((has & ~column.str.contains(_MAYBE_THOUSANDS)).any() for column, has in commas):
        return True
    for column, has in commas:
        _refuse(
            column,
            has,
            lines,
            "may have a decimal comma or grouped digits. Set decimal, or save plain numbers",
        )
    return False


def _refuse(column: Any, wrong: Any, lines: Array, problem: str) -> None:
    if wrong.any():
        row = wrong.arg_true()[0]
        raise ValueError(f"line {lines[row]}, column {column.name!r}: {column[row]!r} {problem}.")


def _as_labels(column: Any) -> Array:
    """Integers, other numbers, or text with None for an empty cell."""
    text = column.cast(str)
    if not column.null_count():
        whole, numbers = text.cast(int, strict=False), text.cast(float, strict=False)
        if not whole.null_count() and whole.n_unique() == text.n_unique():
            return np.asarray(whole.to_numpy())
        if not numbers.null_count() and numbers.n_unique() == text.n_unique():
            return np.asarray(numbers.to_numpy())
    return np.array(text.to_list(), dtype=object)
