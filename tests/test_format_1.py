"""Model files that the first release wrote still give the answers that it gave."""

import csv
import json
import runpy
from pathlib import Path

import numpy as np
import pytest
import sparsom
from numpy.testing import assert_allclose, assert_array_equal
from sparsom.cli import main

SAVED = Path(__file__).parent / "saved" / "format-1"
CASES = {path.stem: json.loads(path.read_bytes()) for path in sorted(SAVED.glob("answers/*.json"))}
MAPS = [name for name, case in CASES.items() if case["gave"]["model"]["class"] == "SOM"]
PREDICTED = [name for name in CASES if (SAVED / "answers" / f"{name}.csv").exists()]
answers, plain = map(runpy.run_path(str(SAVED / "make.py")).get, ("answers", "plain"))

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")


def assert_holds(found, expected, where, exact=False):
    """Later releases may add keys. What was stored is exact, and what is computed is close."""
    if not isinstance(expected, dict):
        assert found == expected, where
    elif expected.keys() == {"dtype", "values"} and expected["dtype"].startswith("float"):
        assert found["dtype"] == expected["dtype"], where
        error = 0 if exact else {"float32": 2e-5, "float64": 1e-10}[expected["dtype"]]
        assert_allclose(found["values"], expected["values"], error, error, err_msg=where)
        assert np.shape(found["values"]) == np.shape(expected["values"]), where
    else:
        for key, item in expected.items():
            assert key in found, f"{where} has no {key}"
            # Votes are float64 even where the distances behind them are not.
            if key == "probabilities":
                assert_allclose(found[key]["values"], item["values"], atol=1e-4, err_msg=where)
            else:
                is_stored = key == "model" or (exact and key != "positions_")
                assert_holds(found[key], item, f"{where}.{key}", is_stored)


@pytest.fixture(params=["as released", "saved again"])
def model_path(request, name, tmp_path):
    path = SAVED / "models" / f"{name}.som"
    if request.param == "saved again":
        sparsom.load(path).save(path := tmp_path / "again.som")
    return path


def test_every_model_has_its_answers():
    assert {path.stem for path in SAVED.glob("models/*")} == set(CASES)
    assert (len(CASES), len(PREDICTED)) == (32, 29)


@pytest.mark.parametrize("name", CASES)
def test_the_model_and_its_answers_are_the_same(name, model_path):
    case = CASES[name]
    loaded, path = sparsom.load(model_path), SAVED / "new" / case["data"]
    if "recipe_" not in case["gave"]["model"]["fitted"]:
        assert_holds(answers(loaded, path, case["options"]), case["gave"], name)
        return
    assert isinstance(loaded, sparsom.Model)
    assert_holds(answers_of_model(loaded, path, case["options"]), case["gave"], name)


def answers_of_model(model, path, options):
    """The release kept in one estimator what a Model keeps apart, and read_for scaled the rows."""
    recipe = {"read": model.recipe}
    if model.scaling.scale is not None:
        recipe["scaling"] = model.scaling[:2]
    if model.similarity is not None:
        recipe["similarity"] = model.similarity
    stored = plain(model.estimator)
    stored["fitted"]["recipe_"] = plain(recipe)
    if hasattr(model, "feature_names_in_"):
        stored["fitted"]["feature_names_in_"] = plain(model.feature_names_in_)

    data, units = sparsom.io.read_for(model, path, **options), getattr(model, "som_", model)
    facts = {name: getattr(data, name) for name in ("labels", "feature_names", "row_names")}
    facts |= {"snippets": data.snippets, "X": model.prepare(data.X)}
    found = {"read_for": facts, "transform": units.transform(data.X)}
    found["winners"] = units.predict(data.X)
    found["distances"], found["nearest"] = units.kneighbors(data.X, 2)
    if units is not model:
        found["classes"], found["probabilities"] = (
            model.predict(data.X),
            model.predict_proba(data.X),
        )
    return plain(found) | {"model": stored}


def columns_of(path):
    with open(path, encoding="utf-8", newline="") as file:
        return {name: cells for name, *cells in zip(*csv.reader(file), strict=True)}


@pytest.mark.parametrize("name", PREDICTED)
def test_predict_writes_the_same_table(name, model_path, tmp_path):
    case, output = CASES[name], tmp_path / "rows.csv"
    flags = ["--zero-based"] if case["options"].get("zero_based") else []
    data = SAVED / "new" / case["data"]
    assert main(["predict", str(model_path), str(data), "-o", str(output), *flags]) == 0
    found, expected = columns_of(output), columns_of(SAVED / "answers" / f"{name}.csv")
    assert list(found)[: len(expected)] == list(expected)
    for column, cells in expected.items():
        if error := {"distance": 2e-5, "probability": 2e-4}.get(column):
            assert_allclose(np.array(found[column], float), np.array(cells, float), error, error)
        else:
            assert found[column] == cells, column


@pytest.mark.parametrize("name", MAPS)
def test_partial_fit_continues_the_map(name, model_path):
    case, som = CASES[name], sparsom.load(model_path)
    X = sparsom.io.read_for(som, SAVED / "new" / case["data"], **case["options"]).X
    weights = lambda: getattr(som, "estimator", som).codebook_  # noqa: E731
    before, seen, history = weights().copy(), som.n_rows_seen_, som.history_.copy()
    trained = np.setdiff1d(som.used_features_, som.unseen_features_)
    error = som.quantization_error(X)
    som.partial_fit(X)
    assert som.n_rows_seen_ == seen + X.shape[0]
    assert_array_equal(som.history_[:-1], history)
    assert_array_equal(som.labels_, som.predict(X))
    assert som.quantization_error(X) < error
    # A few rows move the units a little. A new start would lose their order.
    moved = np.linalg.norm((weights() - before)[:, trained])
    assert 0 < moved < 0.5 * np.linalg.norm((before - before.mean(axis=0))[:, trained])
