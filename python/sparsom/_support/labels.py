"""Labels as people spell them."""

from typing import Any

import numpy as np

from sparsom._types import Array, Data


def as_labels(values: Data) -> Array:
    """NumPy alone would turn a NaN in a list of strings into the label "nan"."""
    labels = np.asarray(values)
    is_listed_text = isinstance(values, list | tuple) and labels.dtype.kind == "U"
    return np.array(values, dtype=object) if is_listed_text and "nan" in labels else labels


def has_text(labels: Array) -> bool:
    if labels.dtype != object:
        return labels.dtype.kind in "SUT"
    return isinstance(next((label for label in labels if label is not None), None), str)


def spelling(label: Any) -> str:
    """The class 2 is one class, whether it was stored as 2 or as 2.0."""
    return str(label).removesuffix(".0") if isinstance(label, float) else str(label)


def spelled(labels: Array) -> Array:
    """Each as text, and None as it is."""
    texts = [None if label is None else spelling(label) for label in labels.tolist()]
    return np.array(texts, dtype=object)
