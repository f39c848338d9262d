"""Fills gaps in the user's own units and columns."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsom._analysis.imputation import keeping_sign, lowest_weights
from sparsom._data.rows import values_of, with_values
from sparsom._data.validation import check_matrix
from sparsom._support.arithmetic import or_none
from sparsom._types import Array, Data, Indices, Matrix
from sparsom.io.columns import positions
from sparsom.io.dataset import Dataset, level_spans
from sparsom.model.scaling import row_totals

if TYPE_CHECKING:
    from sparsom.model.model import Model

#: In scaled units.
_ROUNDING = 1e-5


def impute(model: Model, X: Data) -> Data:
    if not hasattr(model._network, "impute"):
        raise ValueError("Only a map can fill gaps, and a rank network has none.")
    data = model.read(X, on_disk=False)
    filled = _filled(model, check_matrix(data.X))
    if data.recipe.get("numbers") is None:
        return filled
    fills = _fills_by_column(data, filled)
    return _into_pandas(X, fills) if hasattr(X, "iloc") else _into_polars(data.columns, fills)


def _filled(model: Model, given: Matrix) -> Matrix:
    """Only the gaps go through the scaling and back, so the other values keep every digit."""
    scaled, values = model._network.impute(model.prepare(given)), values_of(given).copy()
    gaps = np.isnan(values)
    rows, columns = with_values(given, gaps).nonzero()
    if len(rows):
        found = model.scaling.undo(np.asarray(scaled[rows, columns]).ravel(), columns)
        found = keeping_sign(found, columns, partial(_lowest_weights, model))
        if model.scaling.depth is not None:
            found = found * row_totals(given)[rows] / model.scaling.depth
        values[gaps] = found
    return with_values(given, values)


def _lowest_weights(model: Model, columns: Indices) -> Array:
    """In the user's units. Scaling and its undoing may have taken a zero just below zero."""
    scaled = lowest_weights(model._network._fitted(), columns).astype(np.float64)
    lowest, raised = (model.scaling.undo(scaled + margin, columns) for margin in (0, _ROUNDING))
    return np.asarray(np.where(raised >= 0, lowest.clip(0), lowest))


def _fills_by_column(data: Dataset, filled: Array) -> dict[str, Array]:
    """For each column with gaps: what fills them, and None in every other row."""
    numbers, levels, names = data.recipe["numbers"], data.recipe["levels"], data.columns.columns
    was_filled, fills = np.isnan(data.X) & ~np.isnan(filled), {}
    for at in np.flatnonzero(was_filled[:, : len(numbers)].any(axis=0)).tolist():
        is_truth = data.columns[numbers[at]].dtype.to_python() is bool
        values = filled[:, at] >= 0.5 if is_truth else filled[:, at]
        fills[numbers[at]] = or_none(values, was_filled[:, at])
    spans = level_spans(levels, filled.shape[1])
    for at, (name, span) in zip(positions(names, list(levels)), spans.items(), strict=True):
        if (gaps := was_filled[:, span].any(axis=1)).any():
            likeliest = np.array(levels[name], dtype=object)[filled[:, span].argmax(axis=1)]
            fills[names[at]] = or_none(likeliest, gaps)
    return fills


def _into_pandas(frame: Any, fills: dict[str, Array]) -> Any:
    result, names = frame.copy(), [str(name) for name in frame.columns]
    for at, values in zip(positions(names, list(fills)), fills.values(), strict=True):
        column, gaps = frame.iloc[:, at], np.not_equal(values, np.array(None))
        cells = np.where(gaps, values, column.to_numpy(object))
        keeps_type = isinstance(values[gaps][0], str | bool) and column.dtype.kind not in "iuf"
        wanted = column.dtype if keeps_type or column.dtype.kind == "f" else np.float64
        if hasattr(column, "cat"):  # it may lack the category that fills the gap
            wanted = "category"
        result.isetitem(at, type(column)(cells, index=frame.index).astype(wanted))
    return result


def _into_polars(frame: Any, columns: dict[str, Array]) -> Any:
    import polars

    filled = []
    for name, values in columns.items():
        new, old = polars.Series(name, values.tolist()), frame[name]
        kind = old.dtype if old.dtype.is_float() else new.dtype
        filled.append(new.cast(kind).zip_with(new.is_not_null(), old.cast(kind)))
    return frame.with_columns(filled)
