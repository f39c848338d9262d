"""Checks users' matrices and brings them to one of two forms, without changing them."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array, validate_data

from sparsom._types import Array, Data, Matrix

MAX_WIDTH = 2**31 - 1
#: Beyond this, float32 gives neighbouring integers the same value.
FLOAT32_INTEGERS = 2**24


def check_data(estimator: Any, X: Data, *, reset: bool) -> Matrix:
    """``check_matrix``, and the estimator's record of the width and the feature names."""
    matrix = check_matrix(X)
    check_names(estimator, X, matrix.shape[1], reset=reset)
    return matrix


def column_names(X: Data) -> list[Any] | None:
    """Those of a data frame. The ``columns`` of an Arrow table are its values."""
    kind = type(X)  # a frame offers its columns as attributes, whatever they are called
    if hasattr(kind, "column_names"):
        return list(X.column_names)
    return list(X.columns) if hasattr(X, "columns") else None


def check_names(estimator: Any, X: Data, width: int, *, reset: bool) -> None:
    if hasattr(X, "var_names"):  # AnnData
        X = X.var[[]].T.reindex([0])
    names = column_names(X)
    named = names is not None
    # scikit-learn compares only names that are text.
    others = [str(name) for name in names or () if not isinstance(name, str)]
    if reset:
        vars(estimator).pop("column_keys_", None)
        if others:
            estimator.column_keys_ = others
    elif others != (before := getattr(estimator, "column_keys_", others)) and set(others) == set(
        before
    ):
        raise ValueError("The columns must be in the same order as they were in fit.")
    if (
        named
        or reset
        or hasattr(estimator, "feature_names_in_")
        or width != estimator.n_features_in_
    ):
        stand_in = X if named else np.broadcast_to(0, (1, width))
        validate_data(estimator, stand_in, reset=reset, skip_check_array=True)


def check_matrix(X: Data) -> Matrix:
    """A C-ordered array, or a CSR array with sorted columns and no zero or repeated entries.

    It is float32, unless that would lose digits: for float64, and for large integers.
    """
    if type(X).__module__.startswith("anndata") and hasattr(X, "obs"):
        X = X.X[:] if X.isbacked else X.X
    if type(X).__module__.startswith("dask"):
        raise ValueError(
            "A Dask collection cannot be used here without loading it: compute it first."
        )
    if sparse.issparse(X):
        check_structure(X)
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(_float_type_of(X.filled(0))), np.nan)
    if (
        hasattr(X, "select_dtypes")
        and (
            text := X.select_dtypes(["string", "datetime", "object"])
            .infer_objects()
            .select_dtypes(exclude=["number", "bool"])
            .columns
        ).size
    ):
        raise ValueError(f"X must hold numbers, but its column {text[0]!r} does not.")
    if not _is_plain(X):
        X = check_array(X, accept_sparse="csr", ensure_all_finite=False, input_name="X")
    if X.dtype.kind not in "biuf":
        X = check_array(X, dtype=np.float64, ensure_all_finite=False, input_name="X")
    if X.shape[1] > MAX_WIDTH:
        raise ValueError(f"X has {X.shape[1]:,} columns, and the limit is {MAX_WIDTH:,}.")
    if sparse.issparse(X):
        return _canonical_csr(X)
    return as_floats(X, _float_type_of(X))


def _is_plain(X: Data) -> bool:
    """Whether scikit-learn's conversion, which takes longer than a small search, is needless."""
    known = type(X) is np.ndarray or (sparse.issparse(X) and X.format == "csr")
    return bool(known and X.ndim == 2 and min(X.shape) > 0 and X.dtype.kind == "f")


def float_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(np.float64 if dtype.kind == "f" and dtype.itemsize >= 8 else np.float32)


def _float_type_of(values: Array) -> np.dtype[Any]:
    if values.dtype.kind in "iu" and values.dtype.itemsize > 2:
        largest = max(int(values.max(initial=0)), -int(values.min(initial=0)))
        if largest > FLOAT32_INTEGERS:
            return np.dtype(np.float64)
    return float_type(values.dtype)


def as_floats(values: Array, dtype: np.dtype[Any]) -> Array:
    with np.errstate(over="ignore"):  # an overflow gives infinity, which is refused later
        return np.require(values, dtype, ["C", "A"])


def check_structure(X: Any) -> None:
    """SciPy trusts these arrays, and crashes the interpreter if they are wrong."""
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D matrix, got a sparse array of shape {X.shape}.")
    if X.format == "coo":
        for axis, size in zip(X.coords, X.shape, strict=True):
            _check_indices(axis, size, len(X.data))
    elif X.format in ("csr", "csc", "bsr"):
        sizes = np.floor_divide(X.shape, getattr(X, "blocksize", (1, 1)))
        major, minor = sizes[::-1] if X.format == "csc" else sizes
        starts = X.indptr
        if not (
            starts.shape == (major + 1,)
            and starts.dtype.kind in "iu"
            and starts[0] == 0
            and (starts[:-1] <= starts[1:]).all()
            and starts[-1] <= min(len(X.indices), len(X.data))
        ):
            raise ValueError("The sparse matrix is broken: its indptr does not fit its entries.")
        _check_indices(X.indices[: starts[-1]], minor, starts[-1])


def _check_indices(indices: Array, size: int, count: int) -> None:
    if indices.shape != (count,) or indices.dtype.kind not in "iu":
        raise ValueError("The sparse matrix is broken: its indices do not fit its values.")
    if count and not 0 <= indices.min() <= indices.max() < size:
        raise ValueError(f"The sparse matrix is broken: an index is outside 0 to {size - 1}.")


def _canonical_csr(X: Any) -> Matrix:
    stored = int(X.indptr[-1])
    index_type = np.int32 if stored < 2**31 else np.int64
    # A new object, as the caller's may carry a stale note that it is sorted.
    columns = X.indices[:stored].astype(index_type, copy=False)
    matrix = sparse.csr_array(X.shape, dtype=X.dtype)  # its constructor would copy views
    matrix.data, matrix.indices, matrix.indptr = (
        X.data[:stored],
        columns,
        X.indptr.astype(index_type),
    )
    if not (matrix.has_canonical_format and matrix.data.all()):
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    matrix.data = as_floats(matrix.data, _float_type_of(matrix.data))
    return matrix


def check_sample_weight(sample_weight: Data, n_rows: int) -> Array | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights: Array = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, order="C", input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if weights.min() < 0:
        raise ValueError("sample_weight must not be negative.")
    if not weights.any():
        raise ValueError("Every sample_weight is zero: at least one weight must be non-zero.")
    if not 1e-100 < weights.max() < 1e100:
        raise ValueError("The largest sample_weight must be between 1e-100 and 1e100.")
    return weights
