"""Checks what the pictures and the explorer are given."""

import numpy as np

from sparsom._analysis.summaries import label_codes
from sparsom._types import Array, Data, Indices


def one_each(name: str, values: Data, count: int, of: str = "rows") -> Array:
    """The values by position, whatever index a series has."""
    array = np.asarray(values, dtype=object)
    if array.shape not in ((count,), (count, 1)):
        raise ValueError(f"{name} needs one entry for each of {count} {of}, not {array.shape}.")
    return array.ravel()


def column_names(feature_names: Data, fallback: Data, width: int) -> Array | None:
    names = fallback if feature_names is None else feature_names
    return None if names is None else one_each("feature_names", names, width, "columns")


def column_name(names: Array | None, column: int) -> str:
    return f"column {column}" if names is None else str(names[column])


def placed_rows(is_blank: Array) -> Indices:
    """The rows that are shown."""
    if is_blank.all():
        raise ValueError(
            "Every value in X is missing, or zero under the cosine: no row has a place."
        )
    return np.flatnonzero(~is_blank)


def encode(labels: Data, n_rows: int) -> tuple[list[str], Indices]:
    """The names of the classes, and each row's class, or -1 where its label is missing."""
    classes, codes = label_codes(one_each("labels", labels, n_rows))
    return class_names(classes), codes


def numbered(names: list[str]) -> list[str]:
    """Each cluster's number, and its name if it has one."""
    return [f"{number}: {name}" if name else str(number) for number, name in enumerate(names)]


def class_names(classes: Array) -> list[str]:
    return [str(c).removesuffix(".0") if isinstance(c, float) else str(c) for c in classes.tolist()]
