"""Whatever crosses into Rust, and however often, the interpreter survives."""

import contextlib
import gc
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from problems import RUST, blobs, documents
from scipy import sparse
from sparsom import SOM, _native
from sparsom._backends.structures import Query
from sparsom._data.rows import native_rows

ODD_NUMBERS = [0, -1, 1, 17, 2**31 - 1, -(2**31), np.nan, np.inf, -np.inf, 1e38, 1e-45]


def mangled(data, value):
    """Mostly the value itself; sometimes with a wrong entry, length, layout or type."""
    if isinstance(value, tuple | list):
        return type(value)(mangled(data, item) for item in value)
    if isinstance(value, SimpleNamespace):
        return named(**{name: mangled(data, field) for name, field in vars(value).items()})
    if data.draw(st.integers(0, 39)):
        return value
    odd = data.draw(st.sampled_from(ODD_NUMBERS))
    if not isinstance(value, np.ndarray):
        return odd
    changed = value.copy()
    with np.errstate(all="ignore"):
        changed.flat[data.draw(st.integers(0, value.size - 1))] = np.array(odd).astype(value.dtype)
    wrong = [changed, changed, changed, value[1:], value[:0], value[::-1], value.astype("i2")]
    return data.draw(st.sampled_from(wrong))


def named(**fields):
    return SimpleNamespace(**fields)


@given(st.data(), st.sampled_from(["euclidean", "cosine"]), st.booleans(), st.booleans())
def test_malformed_arrays_raise_and_never_crash(data, metric, mostly_zero, plain):
    X = sparse.csr_array(np.float32([[1, 0, 2], [0, 3, 0], [4, 5, 0]]))
    three, rates, six, metric = np.arange(3), np.full(3, 0.5), np.ones(6), named(name=metric)
    rows = named(**native_rows(X, mostly_zero)._asdict())
    sums = named(**native_rows(sparse.vstack([X, X], dtype=float), True)._asdict())
    grid = named(rows=2, cols=3, hexagonal=False, toroidal=True)
    around = named(grid=grid, bubble=False, sigma_ratio=0.3)
    won, reach = named(sums=sums, counts=six, gaps=sums), named(neighborhood=around, radius=1.5)
    plane = named(center=rates, first=rates, second=rates, along_first=six, along_second=six)
    about = {"n_units": 6, "n_features": 3, "dtype": X.dtype, "metric": metric}
    dense = named(by_feature=np.eye(3, 16, dtype="f4"), **about)
    layer = named(won=won, reach=reach, factors=six)
    stored = data.draw(st.sampled_from([np.eye(3, 16, dtype="f4"), [layer], [layer, layer]]))
    last = named(winners=three, sample_weight=rates, reach=reach, totals=six)
    strategy = data.draw(st.sampled_from(_native.search_strategies()))
    steps = {"order": three, "rates": rates, "radii": rates, "plain": plain}
    pair = named(rows=rows, known_by_feature=rows)
    room = named(starts=np.arange(4), columns=np.zeros(3, "i4"), values=np.zeros(3, "f4"))
    trainer = _native.OnlineTrainer()
    calls = [
        (
            _native.unit_sums,
            rows,
            named(n_units=6, winners=three, sample_weight=rates),
            metric,
            plain,
        ),
        (_native.batch_update, dense, named(won=won, reach=reach, inertia=six)),
        (_native.smooth, np.ones((2, 6)), reach),
        (_native.spread, dense, plane),
        (_native.normalize, dense),
        (trainer.take_steps, dense, rows, named(rule=around, **steps)),
        (trainer.take_steps, dense, rows, named(rule=3, **steps)),
        (trainer.write_true_weights, dense),
        (_native.count_similar, pair, three.copy()),
        (_native.fill_similar, pair, 1.0, room),
    ]
    with raising_only_errors():
        codebook = _native.Codebook(mangled(data, named(stored=stored, plane=plane, **about)))
        calls += [
            (codebook.nearest, rows, named(**Query(2, True, six > 0, None, strategy)._asdict())),
            (codebook.nearest, rows, named(**Query(1, False, None, last, strategy)._asdict())),
            (codebook.distances, rows),
            (codebook.norms,),
            (codebook.write_features, 0, dense),
            (codebook.write_units, three),
        ]
    for function, *arguments in data.draw(st.lists(st.sampled_from(calls), max_size=5)):
        with raising_only_errors():
            function(RUST, *mangled(data, arguments))
    assert SOM.from_codebook([[0], [5]], (1, 2)).predict([[4]]) == 1


@contextlib.contextmanager
def raising_only_errors():
    try:
        yield
    except ValueError, TypeError, OverflowError, AttributeError:
        pass
    except BaseException as error:  # a bounds check in a kernel
        if type(error).__name__ != "PanicException":
            raise


def test_a_thousand_fits_keep_memory_flat():
    sets = (documents(60, 3000, dtype="f4")[0], blobs(100, 40)[0])

    def resident_after(fits):
        for index in range(fits):
            SOM((10, 12), algorithm=("batch", "online")[index // 2 % 2], epochs=2).fit(
                sets[index % 2]
            )
        gc.collect()
        return psutil.Process().memory_info().rss, psutil.Process().num_threads()

    (memory, threads), (memory_later, threads_later) = resident_after(100), resident_after(1000)
    assert memory_later - memory < 5e6
    assert threads_later <= threads


@pytest.mark.parametrize(
    ("shape", "X", "error"),
    [
        ((2, 2), sparse.csr_array((1, 2**31)), "limit is 2,147,483,647"),
        ((10**6, 10**6), [[1.0]], "fewer units"),
        ((10**30, 10**30), [[1.0]], "fewer units"),
        ((20_000, 20_000), np.float32([[1]]), "fewer units"),
    ],
)
def test_input_past_the_limits_is_refused(backend, shape, X, error):
    with pytest.raises((ValueError, MemoryError), match=error):
        SOM(shape, backend=backend).fit(X)
