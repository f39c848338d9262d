"""Containers of every kind, and bad input."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sparsom import SOM

RNG = np.random.default_rng(0)
TABLE = (RNG.integers(1, 9, (40, 30)) * (RNG.random((40, 30)) < 0.08)).astype(np.float32)


def messy_csr():
    """Read-only and unsorted, with repeated entries and stored zeros."""
    tidy = sparse.csr_array(TABLE)
    rows = [slice(*tidy.indptr[i : i + 2]) for i in range(40)]
    data = np.concatenate([[*tidy.data[r][::-1] / 2, 0, *tidy.data[r] / 2] for r in rows])
    indices = np.concatenate([[*tidy.indices[r][::-1], 7, *tidy.indices[r]] for r in rows])
    X = sparse.csr_matrix((data.astype("f4"), indices, 2 * tidy.indptr + np.arange(41)), (40, 30))
    for array in (X.data, X.indices, X.indptr):
        array.flags.writeable = False
    return X


def with_arrays(convert_data, convert_index):
    X = sparse.csr_array(TABLE)
    X.data, X.indices = convert_data(X.data), convert_index(X.indices)
    X.indptr = convert_index(X.indptr)
    return X


def strided(array):
    return np.repeat(array, 2, axis=-1)[..., ::2]


CONTAINERS = {
    "messy": messy_csr,
    "int64 indices": lambda: with_arrays(np.array, lambda index: index.astype(np.int64)),
    "strided csr": lambda: with_arrays(strided, strided),
    "integer csr": lambda: sparse.csr_array(TABLE.astype(np.uint8)),
    "strided": lambda: strided(TABLE),
    "fortran": lambda: np.asfortranarray(TABLE),
    "big-endian": lambda: TABLE.astype(">f4"),
    "frame": lambda: pd.DataFrame(TABLE),
    "lists": lambda: TABLE.astype(int).tolist(),
} | {
    name: lambda name=name: sparse.csr_array(TABLE).asformat(name)
    for name in ("csc", "coo", "lil", "dok", "bsr")
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_every_container_gives_the_same_map_and_is_unchanged(algorithm, backend, name):
    som = SOM((3, 4), algorithm=algorithm, backend=backend, epochs=2, random_state=0)
    expected = som.fit(TABLE).codebook_
    X, untouched = CONTAINERS[name](), CONTAINERS[name]()
    assert_array_equal(som.fit(X).codebook_, expected)
    assert_array_equal(som.predict(X), som.labels_)
    for part in ("data", "indices", "indptr") if hasattr(X, "indptr") else ():
        assert_array_equal(getattr(X, part), getattr(untouched, part), strict=True)


def test_repeated_entries_mean_what_scipy_means():
    for values in (np.array([True, True]), np.array([200, 100], dtype=np.uint8)):
        X = sparse.csr_array((values, [1, 1], [0, 2]), shape=(1, 2))
        assert_array_equal(SOM((1, 1)).fit(X).codebook_, X.toarray())


@pytest.mark.parametrize("kind", ["csr", "csc", "coo"])
@pytest.mark.parametrize("index", [-1, 40, 2**30])
def test_an_index_out_of_range_is_refused(backend, kind, index):
    X = sparse.csr_array(TABLE).asformat(kind)
    (X.col if kind == "coo" else X.indices)[3] = index
    with pytest.raises(ValueError, match="index is outside"):
        SOM((2, 2), backend=backend).fit(X)


@pytest.mark.parametrize(("place", "value"), [(0, 1), (5, 10**6), (5, -3), (-1, 10**6), (-1, 0)])
def test_a_broken_indptr_is_refused(place, value):
    X = sparse.csr_array(TABLE)
    X.indptr[place] = value
    with pytest.raises(ValueError, match="indptr"):
        SOM((2, 2)).fit(TABLE).predict(X)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("X", "cause"),
    [
        (np.array([[1, np.inf]]), "infinity"),
        (np.array([[np.nan, -np.inf]]), "infinity"),
        (np.zeros((0, 2)), "0 sample"),
        (np.array([[1e30, 1]], dtype=np.float32), "overflow"),
        (np.array([[1e200, 1]]), "overflow"),
        (np.array([[1j, 1]]), "Complex"),
        (np.ones(2), "2D"),
    ],
)
def test_bad_data_is_refused_and_the_fitted_map_survives(backend, container, X, cause):
    som = SOM((1, 2), backend=backend).fit(np.eye(2, dtype=np.float32))
    before = som.codebook_.copy()
    for method in (som.fit, som.predict, som.transform, som.quantization_error):
        with pytest.raises(ValueError, match=cause):
            method(container(X))
    assert_array_equal(som.codebook_, before)


def test_data_whose_squares_underflow_is_refused():
    with pytest.raises(ValueError, match="underflow"):
        SOM((2, 2)).fit(TABLE * np.float32(1e-25))


def test_the_wrong_width_or_column_order_is_refused():
    frame = pd.DataFrame(TABLE[:, :3], columns=["a", "b", "c"])
    with pytest.raises(ValueError, match="same order"):
        SOM((2, 2)).fit(frame).predict(frame[["c", "b", "a"]])
    with pytest.raises(ValueError, match="expecting 30 features"):
        SOM((2, 2)).fit(TABLE).predict(TABLE[:, :4])
    with pytest.raises(NotFittedError):
        SOM().predict(TABLE)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("shape", value) for value in [(0, 3), (2.5, 2), 5, "big", (1, 2, 3)]],
        *[("epochs", value) for value in [0, 1.5, True]],
        *[("radius", value) for value in [3, (-1, 1), (np.nan, 1), (np.inf, 1)]],
        *[("init", value) for value in ["random", np.zeros((3, 30)), np.full((4, 30), np.nan)]],
        *[(name, "other") for name in ["algorithm", "backend", "radius_decay", "grid", "metric"]],
        *[(name, "other") for name in ["neighborhood", "toroidal", "shuffle", "random_state"]],
        ("learning_rate", (2, 0)),
        ("sigma_ratio", 0),
        ("n_threads", 0),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        SOM((2, 2)).set_params(**{name: value}).fit(TABLE)


def test_a_map_too_large_for_memory_is_refused_at_once(backend, monkeypatch):
    monkeypatch.setattr("sparsom._support.machine.available_memory", lambda: 16 * 10**9)
    X = sparse.eye_array(375_000, format="csr", dtype=np.float32)
    with pytest.raises(MemoryError, match=r"needs 24\.6\d GB.*fewer units"):
        SOM((128, 128), algorithm="online", backend=backend).fit(X)


def test_reordered_columns_are_refused_whatever_their_names():
    numbered, named = pd.DataFrame(TABLE), pd.DataFrame(TABLE).add_prefix("f")
    with pytest.raises(ValueError, match="same order"):
        SOM((2, 2)).fit(numbered).predict(numbered.iloc[:, ::-1])
    with pytest.raises(ValueError, match="same order"):
        SOM((2, 2), init=named.iloc[:4, ::-1]).fit(named)
