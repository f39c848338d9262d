import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import blobs, documents
from sparsom import SOM, MinSimilarity, RankSOM, SOMClassifier, _native, verify
from sparsom._engines.rust_engine import RustEngine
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


def wrong_radius(real):
    return lambda self, won, update: real(self, won, update._replace(radius=1.001 * update.radius))


def wrong_rate(real):
    return lambda self, rows, steps: real(self, rows, steps._replace(rates=0.999 * steps.rates))


def lost_last_unit(real):
    def winners(self, rows, last=None):
        distances, units = real(self, rows, last)
        return distances, units.clip(max=18)

    return winners


@pytest.mark.parametrize(
    ("kernel", "fault", "algorithm"),
    [
        ("batch_update", wrong_radius, "batch"),
        ("online_steps", wrong_rate, "online"),
        ("winners", lost_last_unit, "batch"),
    ],
)
def test_a_wrong_kernel_fails(kernel, fault, algorithm, monkeypatch, tmp_path, capsys):
    np.save(tmp_path / "a.npy", TABLE)
    command = f"verify {tmp_path}/a.npy --shape 4x5 --epochs 3 --algorithm {algorithm}".split()
    assert main(command) == 0
    assert "PASSED" in capsys.readouterr().out
    monkeypatch.setattr(RustEngine, kernel, fault(getattr(RustEngine, kernel)))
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
