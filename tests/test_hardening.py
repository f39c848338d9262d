"""Whatever crosses into Rust, and however often, the interpreter survives."""

import contextlib
import gc

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from problems import blobs, documents
from scipy import sparse
from sparsom import SOM, _native

RUNNER = (2, _native.simd_levels()[0])
ODD_NUMBERS = [0, -1, 1, 17, 2**31 - 1, -(2**31), np.nan, np.inf, -np.inf, 1e38, 1e-45]


def mangled(data, value):
    """Mostly the value itself; sometimes with a wrong entry, length, layout or type."""
    if isinstance(value, tuple | list):
        return type(value)(mangled(data, item) for item in value)
    if data.draw(st.integers(0, 11)):
        return value
    odd = data.draw(st.sampled_from(ODD_NUMBERS))
    if not isinstance(value, np.ndarray):
        return odd
    changed = value.copy()
    with np.errstate(all="ignore"):
        changed.flat[data.draw(st.integers(0, value.size - 1))] = np.array(odd).astype(value.dtype)
    wrong = [changed, changed, changed, value[1:], value[:0], value[::-1], value.astype("i2")]
    return data.draw(st.sampled_from(wrong))


@given(st.data(), st.booleans(), st.booleans())
def test_malformed_arrays_raise_and_never_crash(data, cosine, mostly_zero):
    X = sparse.csr_array(np.float32([[1, 0, 2], [0, 3, 0], [4, 5, 0]]))
    structure = (X.indptr.astype("i8"), X.indices)
    rows, three, six = (X.data, structure, 3, mostly_zero), np.arange(3), np.ones(6)
    sums = (X.data.astype(float), (np.array([0, 2, 3, 5, 5, 5, 5]), X.indices), 6, True)
    grid, rates = (2, 3, False, True, False, 0.3), np.full(3, 0.5)
    calls = [
        ("nearest", rows, (2, True), np.ones(6, bool), None),
        ("nearest", rows, (1, False), None, (three, rates, grid, 1.0, six)),
        ("distances", rows, np.zeros(18, "f4")),
        ("unit_sums", rows, three, rates, False),
        ("batch_update", (sums, None, six), (grid, 1.5), 0 * six, 3),
        ("online_steps", (rows, cosine), (three, rates, rates), grid),
        ("online_steps", (rows, False), (three, rates, rates), 3),
        ("spread", [rates] * 3, [six] * 2),
        ("settle",),
    ]
    codebook = _native.Codebook32(np.eye(3, 16, dtype="f4"), 6, cosine)
    pair, entries = (rows, rows, 3), (np.array([0, 1, 2, 3]), np.zeros(3, "i4"), np.zeros(3, "f4"))
    calls = [(getattr(codebook, name), *arguments) for name, *arguments in calls]
    calls += [
        (_native.count_similar, pair, three.copy()),
        (_native.fill_similar, pair, 1.0, entries),
    ]
    for function, *arguments in data.draw(st.lists(st.sampled_from(calls), max_size=5)):
        with raising_only_errors():
            function(RUNNER, *mangled(data, arguments))
    assert SOM.from_codebook([[0], [5]], (1, 2)).predict([[4]]) == 1


@contextlib.contextmanager
def raising_only_errors():
    try:
        yield
    except (ValueError, TypeError, OverflowError):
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
