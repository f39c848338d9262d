"""The columns of one type. In a wide frame, polars' own expressions take far longer."""

import math
from typing import Any

import polars


def places_of(frame: polars.DataFrame, *kinds: Any) -> list[int]:
    return [at for at, dtype in enumerate(frame.dtypes) if type(dtype) in kinds]


def columns_of(frame: polars.DataFrame, *kinds: Any) -> list[polars.Series]:
    return [frame.to_series(at) for at in places_of(frame, *kinds)]


def without_nan(frame: polars.DataFrame) -> polars.DataFrame:
    """With null for each NaN, so that a gap has one spelling."""
    floats = columns_of(frame, polars.Float16, polars.Float32, polars.Float64)
    gappy = [column.fill_nan(None) for column in floats if math.isnan(column.sum())]
    return frame.with_columns(gappy) if gappy else frame
