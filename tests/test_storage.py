import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sparsom
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from problems import blobs, documents
from sklearn.exceptions import NotFittedError
from sparsom import SOM, MinSimilarity, RankSOM, SOMClassifier

SAVED = Path(__file__).parent / "saved"
X, Y = blobs(60, 3)
FRAME = pd.DataFrame(X, columns=["a", "é", "=c"])

MODELS = {
    "map": lambda: (SOM((2, 4), grid="hex", toroidal=True, radius=(2, 1), random_state=3), FRAME),
    "text": lambda: (SOM(metric="cosine", random_state=np.int64(1)), documents(30, dtype="f4")[0]),
    "init": lambda: (SOM((2, 2), algorithm="online", init=X[:4], random_state=0), X),
    "rank": lambda: (RankSOM(levels=10, random_state=0), FRAME),
    "similarity": lambda: (MinSimilarity(levels=[0.1, 0.2]), FRAME.abs()),
    "classifier": lambda: (SOMClassifier((3, 3), random_state=0), FRAME),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_model_comes_back_whole(name, tmp_path):
    model, data = MODELS[name]()
    model.fit(data, pd.Series(list("wxyz"))[Y[: data.shape[0]]]).save(tmp_path / "model")
    loaded = sparsom.load(tmp_path / "model")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    assert (type(loaded), vars(loaded).keys()) == (type(model), vars(model).keys())
    assert_equal(loaded.get_params(), model.get_params())
    assert_equal(getattr(loaded, "cluster_scores_", None), getattr(model, "cluster_scores_", None))
    method = "predict" if hasattr(model, "predict") else "transform"
    assert (getattr(loaded, method)(data) != getattr(model, method)(data)).sum() == 0
    if hasattr(model, "partial_fit"):
        assert_array_equal(loaded.partial_fit(data).codebook_, model.partial_fit(data).codebook_)
        assert_array_equal(loaded.history_, model.history_)


@pytest.mark.parametrize("kind", [np.random.RandomState, np.random.default_rng])
def test_a_generator_is_saved_with_its_state(kind, tmp_path):
    som = SOM((2, 2), random_state=kind(0)).fit(X)
    som.save(tmp_path / "model")
    assert sparsom.load(tmp_path / "model").random_state.random() == som.random_state.random()


def test_files_of_format_1_keep_opening():
    rows = pd.DataFrame({"a": [0.0, 9.0], "b": [1.0, 9.0]})
    som = sparsom.load(SAVED / "som-1.sparsom")
    assert_allclose(som.codebook_, [[0, 0.5], [9, 9.5]])
    assert (som.shape_, som.grid, som.radius) == ((1, 2), "hex", (0, 0))
    assert som.partial_fit(rows).predict(rows).tolist() == [0, 1]
    assert sparsom.load(SAVED / "classifier-1.sparsom").predict(rows).tolist() == ["low", "high"]
    assert sparsom.load(SAVED / "rank-1.sparsom").predict(rows).tolist() == [0, 1]
    similar = sparsom.load(SAVED / "similarity-1.sparsom").transform(rows)
    assert_array_equal(similar.toarray(), [[0, 1, 1, 1], [0, 1, 18, 18]])


def test_damage_anywhere_is_reported_or_harmless(tmp_path):
    whole, path = (SAVED / "som-1.sparsom").read_bytes(), tmp_path / "model"
    expected, refusals = sparsom.load(SAVED / "som-1.sparsom").codebook_, set()
    for at in range(0, len(whole), 7):
        for content in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]):
            path.write_bytes(content)
            try:
                assert_array_equal(sparsom.load(path).codebook_, expected)
            except ValueError as error:
                refusals.add(str(error).split(",")[0])
    assert refusals == {f"{path} is damaged"}


def test_a_newer_file_and_a_pickle_are_refused(tmp_path):
    header = np.frombuffer(json.dumps({"format": "sparsom", "version": 99}).encode(), "u1")
    np.savez(tmp_path / "new.npz", header=header)
    with pytest.raises(ValueError, match=r"version 99.*upgrade"):
        sparsom.load(tmp_path / "new.npz")
    np.savez(tmp_path / "pickle.npz", header=np.array([print], dtype=object))
    with pytest.raises(ValueError, match="not a sparsom model"):
        sparsom.load(tmp_path / "pickle.npz")


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def disk_full(file, **arrays):
        file.write(b"half")
        raise OSError("disk full")

    (path := tmp_path / "model").write_text("old")
    with pytest.raises(NotFittedError):
        SOM().save(path)
    monkeypatch.setattr(np, "savez", disk_full)
    with pytest.raises(OSError, match="disk full"):
        SOM((2, 2)).fit(X).save(path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_files_of_format_2_keep_opening():
    som = sparsom.load(SAVED / "sparse-2.sparsom")
    expected = np.zeros((4, 40))
    expected[:, [0, 1, 39]] = [[1, 0.5, 0], [1, 0.5, 0], [0, 0, 7], [0, 0, 3]]
    assert_allclose(som.codebook_, expected)
    assert som.predict(expected).tolist() == [0, 0, 2, 3]


@pytest.mark.parametrize(
    "edit",
    [
        lambda som: setattr(som, "blank_rows_", np.array([999])),
        lambda som: setattr(som, "labels_", som.labels_ + 9),
        lambda som: som._codebook.weights.layers[0].factors.fill(1e300),
        lambda som: som._codebook.weights.layers[0].won.counts.fill(-1),
        lambda som: som._codebook.weights.layers[0].won.sums.indices.fill(0),
        lambda som: som._codebook.weights.layers[0].won.sums.data.fill(np.nan),
    ],
)
def test_a_file_whose_parts_do_not_fit_is_refused(edit, tmp_path):
    edit(som := SOM((3, 3), epochs=2).fit(documents(30)[0]))
    som.save(tmp_path / "model")
    with pytest.raises(ValueError, match="damaged"):
        sparsom.load(tmp_path / "model")
