"""Whole trainings by the reference, alone and as the oracle for ``SOM.fit``.

Both back ends run in one epoch loop, so comparing them with each other cannot show a fault in it.
The reference has a loop, a schedule and a neighbourhood function of its own.
"""

import ast
import inspect
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import cloud, documents
from scipy import sparse
from sparsom import SOM, reference
from sparsom.grid import Grid

TRAINERS = {"batch": reference.train_batch, "online": reference.train_online}
SHAPE, N_UNITS, N_ROWS = (4, 5), 20, 300


def with_gaps(X):
    X = X.copy()
    values = X.data if sparse.issparse(X) else X
    values[np.random.default_rng(1).random(values.shape) < 0.1] = np.nan
    return X


# Narrow and wide data take different routes through training.
DATA = {
    "table": cloud(N_ROWS, 6),
    "wide table": cloud(N_ROWS, 40),
    "table with gaps": with_gaps(cloud(N_ROWS, 6)),
    "text": documents(N_ROWS, 500)[0],
    "wide text": documents(N_ROWS, 2000)[0],
    "sparse form": documents(N_ROWS, 40_000, 30)[0],
    "text with gaps": with_gaps(documents(N_ROWS, 500)[0]),
}
SQUARE = np.random.default_rng(0).random((400, 2))
WEIGHTS = np.random.default_rng(2).choice([0, 0.3, 1, 4], N_ROWS)
SETTINGS = {
    "defaults": {},
    "cosine": {"metric": "cosine"},
    "hex": {"grid": "hex", "sigma_ratio": 0.5},
    "torus": {"toroidal": True, "radius": (2, 0.5)},
    "hex torus": {"grid": "hex", "toroidal": True},
    "bubble": {"neighborhood": "bubble", "radius": (1.8, 1)},
    "linear": {"radius_decay": "linear", "radius": (3, 0)},
    "constant radius": {"radius": (2, 2)},
    "one epoch": {"epochs": 1},
    "plain winners": {"leave_one_out": False},
    "weights": {"sample_weight": WEIGHTS},
    "cosine weights": {"sample_weight": WEIGHTS, "metric": "cosine"},
    "row order": {"shuffle": False},
    "learning rate": {"learning_rate": (0.9, 0.1)},
}


def cases():
    """The metrics meet every kind of data, and each other setting meets a table and a text."""
    for algorithm, train in TRAINERS.items():
        for name, settings in SETTINGS.items():
            if settings.keys() <= inspect.signature(train).parameters.keys():
                for data in DATA if name in ("defaults", "cosine") else ("table", "text"):
                    yield algorithm, data, name


def arguments(algorithm, data, name):
    """Each unit starts at its own mix of rows, so that no two units tie."""
    filled = np.nan_to_num(DATA[data].toarray() if sparse.issparse(DATA[data]) else DATA[data])
    init = np.random.default_rng(3).dirichlet(np.full(N_ROWS, 0.05), N_UNITS) @ filled
    epochs = 6 if algorithm == "batch" else 2
    return {"init": init, "epochs": epochs, "random_state": 7} | SETTINGS[name]


@cache
def expected(algorithm, data, name):
    return TRAINERS[algorithm](DATA[data], SHAPE, **arguments(algorithm, data, name))


@pytest.mark.parametrize(("algorithm", "data", "name"), list(cases()))
def test_som_trains_the_same_map_as_the_reference(algorithm, data, name, backend):
    settings = arguments(algorithm, data, name)
    weights = settings.pop("sample_weight", None)
    som = SOM(SHAPE, algorithm=algorithm, backend=backend, **settings)
    som.fit(DATA[data], sample_weight=weights)
    assert_allclose(som.codebook_, expected(algorithm, data, name), rtol=0, atol=1e-10)


def test_the_texts_are_sparse():
    assert all(X.nnz < 0.1 * np.prod(X.shape) for name, X in DATA.items() if "text" in name)


def test_the_defaults_are_those_of_som(algorithm):
    of_som = SOM().get_params()
    for name, parameter in inspect.signature(TRAINERS[algorithm]).parameters.items():
        if name not in ("X", "shape", "init", "sample_weight"):
            assert parameter.default == of_som[name]


def test_the_reference_alone_covers_a_square(algorithm):
    codebook = TRAINERS[algorithm](SQUARE, (6, 6), random_state=0)
    # A perfect lattice leaves the points 0.064 away on average, and 36 random rows about 0.08.
    assert reference.distances(SQUARE, codebook).min(axis=1).mean() < 0.07


@pytest.mark.parametrize(("algorithm", "radius"), [("online", None), ("batch", (9, 1.5))])
def test_the_reference_alone_orders_the_map(algorithm, radius):
    """From random rows, a batch map often stays twisted unless its first radius is wide."""
    codebook = TRAINERS[algorithm](SQUARE, (6, 6), radius=radius, random_state=0)
    best, second = reference.nearest(reference.distances(SQUARE, codebook), 2).T
    assert Grid(6, 6).adjacent(best, second).mean() > 0.95


def test_the_reference_alone_separates_topics_as_well_as_som(algorithm):
    X, topics = documents(N_ROWS, 500)

    def purity(codebook):
        table = np.zeros((N_UNITS, 5))
        np.add.at(table, (reference.distances(X, codebook, "cosine").argmin(axis=1), topics), 1)
        return table.max(axis=1).sum() / N_ROWS

    settings = {"epochs": 8, "metric": "cosine", "random_state": 0}
    codebook = TRAINERS[algorithm](X, SHAPE, **settings)
    assert_allclose(np.linalg.norm(codebook, axis=1), 1)
    som = SOM(SHAPE, algorithm=algorithm, **settings).fit(X)
    assert purity(codebook) > 0.95 * purity(som.codebook_)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float32])
@pytest.mark.parametrize("layout", ["dense", "csr", "csc", "coo", "lil", "dok", "bsr"])
def test_any_format_and_type_gives_the_same_map(algorithm, layout, dtype):
    rng = np.random.default_rng(0)
    X = (rng.integers(256, size=(40, 12)) * (rng.random((40, 12)) < 0.5)).astype(dtype)
    given = X if layout == "dense" else sparse.csr_matrix(X).asformat(layout)
    settings = {"init": rng.random((4, 12)) * X.max(), "epochs": 2, "random_state": 0}
    train = TRAINERS[algorithm]
    assert_allclose(train(given, (2, 2), **settings), train(X.astype(float), (2, 2), **settings))


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_rows_without_a_value_are_dropped(algorithm, metric, container):
    X = with_gaps(cloud(60, 3))
    empty = [[np.nan] * 3] + [[0, 0, 0], [0, np.nan, 0]] * (metric == "cosine")
    settings = {"epochs": 3, "metric": metric, "random_state": 0}
    codebook = TRAINERS[algorithm](container(np.vstack([empty, X])), (2, 3), **settings)
    assert np.isfinite(codebook).all()
    assert_array_equal(codebook, TRAINERS[algorithm](container(X), (2, 3), **settings))


def test_there_may_be_fewer_rows_than_units(algorithm):
    assert TRAINERS[algorithm](cloud(3, 2), SHAPE).shape == (N_UNITS, 2)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_callers_arrays_stay_as_they_are(algorithm, metric):
    X, init = cloud(30, 3), cloud(4, 3)
    X.flags.writeable = init.flags.writeable = False
    TRAINERS[algorithm](X, (2, 2), init=init, epochs=2, metric=metric)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"metric": "manhattan"}, "manhattan"),
        ({"grid": "hexagonal"}, "hexagonal"),
        ({"neighborhood": "triangle"}, "triangle"),
        ({"radius_decay": "inverse"}, "inverse"),
        ({"radius": (2, 0)}, "exponential"),
        ({"init": np.ones((3, 2))}, "init must"),
        ({"init": "pca"}, "init must"),
        ({"X": np.full((5, 2), np.nan)}, "no row"),
    ],
)
def test_mistakes_are_refused(algorithm, settings, message):
    with pytest.raises(ValueError, match=message):
        TRAINERS[algorithm](**{"X": cloud(10, 2), "shape": (2, 2)} | settings)


def test_the_reference_shares_only_the_grid_with_what_it_checks():
    imported = set()
    for file in Path(reference.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                imported |= {prefix + alias.name for alias in node.names}
    ours = {name for name in imported if name.startswith("sparsom")}
    outside = {name for name in ours if not name.startswith("sparsom.reference.")}
    assert outside == {"sparsom.grid.Grid"}
