import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import blobs, documents
from sparsom import SOM, MinSimilarity, RankSOM, SOMClassifier, _native, verify
from sparsom._backends.rust_backend import RustBackend, RustOnlineRun
from sparsom._backends.seam import Backend
from sparsom.cli import main

TABLE = blobs(300, 30, dtype=np.float32)[0]
DATA = {
    "table": TABLE,
    "far": TABLE + np.float32(10_000),
    "gaps": np.where(TABLE > 6, np.nan, TABLE).astype(float),
    "text": documents(300, dtype=np.float32)[0],
}
ESTIMATORS = [
    SOM((8, 9), epochs=4, random_state=0),
    SOMClassifier((4, 4), epochs=3, metric="cosine", grid="hex", random_state=0),
    SOM((4, 5), epochs=2, algorithm="online", random_state=0),
    SOM((4, 5), epochs=2, algorithm="online", metric="cosine", random_state=0),
    RankSOM(5, epochs=2, random_state=0),
]


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("name", DATA)
def test_right_kernels_pass(name, estimator):
    result = verify(DATA[name], estimator)
    assert result.passed, str(result)
    assert result.winners_checked >= 300
    assert result.simd == _native.simd_levels()[0]


def test_similarity_is_verified_too():
    assert verify(DATA["text"], MinSimilarity(n_neighbors=5)).passed


def test_few_documents_on_a_large_cosine_map_pass():
    X = documents(100, 9000, dtype=np.float32)[0]
    result = verify(X, SOM((15, 20), metric="cosine", random_state=0))
    assert result.passed, str(result)


def spoiling_result(spoil):
    return lambda real: lambda *arguments: spoil(real(*arguments), *arguments[1:])


def spoiling_weights(place):
    def spoil(result, *arguments):
        arguments[place].by_unit[-1] *= 1.001
        return result

    return spoiling_result(spoil)


def spoiling_search(when, spoil):
    return spoiling_result(lambda found, _, __, query: spoil(found) if when(query) else found)


def other_units(found):
    return found._replace(units=found.units.clip(max=10))


def other_distances(found):
    return found._replace(distances=1.003 * found.distances)


def ignoring(field):
    return lambda real: (
        lambda self, weights, rows, query: real(
            self, weights, rows, query._replace(**{field: None})
        )
    )


def changing_update(**factors):
    def fault(real):
        def batch_update(self, weights, update):
            reach = update.reach._replace(radius=factors.get("radius", 1) * update.reach.radius)
            inertia = factors.get("inertia", 1) * update.inertia
            return real(self, weights, update._replace(reach=reach, inertia=inertia))

        return batch_update

    return fault


def wrong_rate(real):
    return lambda self, rows, steps: real(self, rows, steps._replace(rates=0.999 * steps.rates))


def spoiling_sums(field):
    return spoiling_result(lambda won, *_: won._replace(**{field: 1.001 * getattr(won, field)}))


TOO_LARGE = spoiling_result(lambda result, *_: 1.003 * result)
FAULTS = {
    "winner": ("nearest", spoiling_search(lambda q: q.n_nearest == 1, other_units), "table"),
    "its distance": (
        "nearest",
        spoiling_search(lambda q: q.n_nearest == 1, other_distances),
        "table",
    ),
    "nearest": ("nearest", spoiling_search(lambda q: q.n_nearest > 1, other_units), "table"),
    "their distances": (
        "nearest",
        spoiling_search(lambda q: q.n_nearest > 1, other_distances),
        "text",
    ),
    "16 bits": (
        "nearest",
        spoiling_search(lambda q: q.strategy == "rounded", other_units),
        "table",
    ),
    "leads": ("nearest", ignoring("leads"), "text"),
    "windows": ("nearest_windows", spoiling_result(lambda f, *_: other_distances(f)), "table"),
    "eligible": ("nearest", ignoring("eligible"), "table"),
    "leave-one-out": ("nearest", ignoring("leave_one_out"), "text"),
    "distances": ("distances", TOO_LARGE, "table"),
    "norms": ("norms", TOO_LARGE, "text"),
    "features": ("write_features", spoiling_weights(2), "text"),
    "units": ("unit_weights", TOO_LARGE, "text"),
    "start": ("spread", spoiling_weights(0), "table"),
    "sums": ("unit_sums", spoiling_sums("sums"), "text"),
    "counts": ("unit_sums", spoiling_sums("counts"), "table"),
    "gaps": ("unit_sums", spoiling_sums("gaps"), "gaps"),
    "smoothing": ("smooth", TOO_LARGE, "text"),
    "radius": ("batch_update", changing_update(radius=1.001), "table"),
    "inertia": ("batch_update", changing_update(inertia=1.01), "table"),
    "unit length": ("normalize", spoiling_weights(0), "table"),
    "rate": ("take_steps", wrong_rate, "table"),
    "online error": ("take_steps", spoiling_result(lambda error, *_: 1.1 * error), "table"),
    "pending scales": ("write_true_weights", spoiling_weights(0), "table"),
    "similarity": ("similarities", TOO_LARGE, "text"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_fails(name, monkeypatch):
    kernel, fault, data = FAULTS[name]
    owner = RustBackend if hasattr(RustBackend, kernel) else RustOnlineRun
    metric = "cosine" if kernel == "normalize" else "euclidean"
    algorithm = "batch" if owner is RustBackend else "online"
    estimator = SOM((4, 5), epochs=3, algorithm=algorithm, metric=metric, random_state=0)
    if kernel == "similarities":
        estimator = MinSimilarity()
    assert verify(DATA[data], estimator).passed
    monkeypatch.setattr(owner, kernel, fault(getattr(owner, kernel)))
    assert not verify(DATA[data], estimator).passed


def test_every_kernel_has_a_planted_fault():
    kernels = Backend.__abstractmethods__ - {"online_run"} | {"take_steps", "write_true_weights"}
    assert kernels == {kernel for kernel, _, _ in FAULTS.values()}


def test_the_command_fails_with_a_wrong_kernel(monkeypatch, tmp_path, capsys):
    np.save(tmp_path / "a.npy", TABLE)
    command = f"verify {tmp_path}/a.npy --shape 4x5 --epochs 3".split()
    assert main(command) == 0
    assert "PASSED" in capsys.readouterr().out
    monkeypatch.setattr(RustBackend, "distances", TOO_LARGE(RustBackend.distances))
    assert main(command) == 1
    assert "FAILED" in capsys.readouterr().out


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_callback_sees_each_epoch_and_changes_nothing(algorithm, backend, metric):
    X, seen = DATA["text"], {}
    som = SOM((8, 9), algorithm=algorithm, backend=backend, metric=metric, epochs=3, random_state=0)
    plain = som.fit(X).codebook_
    assert_array_equal(som.fit(X, callback=seen.__setitem__).codebook_, plain)
    assert list(seen) == [1, 2, 3]
    assert_array_equal(seen[3].codebook_, plain)
    if algorithm == "batch":
        without = som.set_params(leave_one_out=False).fit(X, callback=seen.__setitem__)
        assert_allclose(seen[2].quantization_error(X), without.history_[2], rtol=1e-5)
