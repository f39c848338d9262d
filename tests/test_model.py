"""A Model takes data as it comes, and answers in the user's units."""

import copy
import io
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
import sparsom
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from samples import birds, papers
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sparsom._data import sources
from sparsom.cli import main

BIRDS, NUMBERS = birds(), ["bill_mm", "wing_mm", "mass_g"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    BIRDS.to_csv("birds.csv", index=False)
    yield
    pyplot.close("all")


@pytest.fixture
def run(capsys):
    def command(line):
        assert main(line.split()) == 0
        return capsys.readouterr().out

    return command


def table(text):
    return pd.read_csv(io.StringIO(text))


def test_every_form_of_the_data_gives_the_same_answers():
    model = sparsom.fit("birds.csv")
    model.save("m")
    forms = [BIRDS, BIRDS.iloc[:, ::-1], polars.from_pandas(BIRDS), pyarrow.table(BIRDS)]
    forms += [Path("birds.csv"), sparsom.io.read_for(model, "birds.csv").X]
    for one in (
        model,
        sparsom.load("m"),
        pickle.loads(pickle.dumps(model)),
        clone(model).fit(BIRDS),
    ):
        for form in forms:
            assert_array_equal(one.predict(form), model.labels_)
    assert_array_equal(sparsom.fit(BIRDS).codebook_, model.codebook_)
    assert_array_equal(model.hits(X=BIRDS), model.hits())
    assert_array_equal(model.summarize(BIRDS.mass_g, BIRDS), model.summarize(BIRDS.mass_g))
    assert not hasattr(model, "predict_proba")
    assert sparsom.verify(BIRDS, model).passed
    with pytest.raises(ValueError, match="3 features, but the model needs 7"):
        model.predict(BIRDS[NUMBERS].to_numpy())
    with pytest.raises(ValueError, match="needs 'wing_mm'"):
        model.predict(BIRDS.drop(columns="wing_mm"))


def test_weights_and_pictures_are_in_grams():
    model = sparsom.fit(BIRDS)
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), sparsom.SOM(random_state=0))
    assert abs(model.codebook_[model.labels_, 2] - BIRDS.mass_g).mean() < 60
    for drawn in (model, pipeline.fit(BIRDS[NUMBERS])):
        shown = sparsom.plot.components(drawn, "mass_g").collections[-1].get_array()
        assert BIRDS.mass_g.min() < shown.min() < 3800 < 4200 < shown.max() < BIRDS.mass_g.max()
    for drawn, data in ((model, "birds.csv"), (pipeline, BIRDS[NUMBERS])):
        assert sparsom.plot.values(drawn, "mass_g", data).get_title() == "mass_g"
        names = [text.get_text() for text in sparsom.plot.terms(drawn, data, n_clusters=3).texts]
        assert any("wing_mm ↑" in name for name in names)
        assert "<html" in sparsom.plot.explore(drawn, data).html
    legend = sparsom.plot.labels(model, X=BIRDS).get_legend()
    assert {text.get_text() for text in legend.texts} == set(BIRDS.species)


@pytest.mark.parametrize("kind", [pd.DataFrame, polars.from_pandas])
def test_impute_fills_numbers_and_categories_and_changes_nothing_else(kind):
    frame = BIRDS.assign(home=BIRDS.species + "s' rock")
    gaps = frame.copy()
    gaps.loc[:9, "wing_mm"], gaps.loc[10:19, "home"] = np.nan, None
    before = gaps.copy()
    filled = sparsom.fit(gaps).impute(kind(gaps))
    assert type(filled) is type(kind(gaps))
    pd.testing.assert_frame_equal(gaps, before)
    assert_allclose(filled["wing_mm"][:10], frame.wing_mm[:10], atol=10)
    assert_array_equal(filled["wing_mm"][10:], frame.wing_mm[10:])
    for name in ("home", "mass_g", "species"):
        assert list(filled[name]) == list(frame[name])


def test_clusters_and_predict_agree_and_names_do_not_follow_the_rows(run):
    run("fit birds.csv -o m")
    found = table(run("clusters m birds.csv --clusters 3"))
    rows = table(run("predict m birds.csv --clusters 3"))
    assert list(found) == ["cluster", "name", "size", *NUMBERS, "island", "sex"]
    assert_array_equal(found["size"], np.bincount(rows.cluster))
    assert_allclose(found[NUMBERS], BIRDS[NUMBERS].groupby(rows.cluster).median())
    assert_array_equal(rows.cluster_name, found["name"][rows.cluster])
    assert_allclose(rows[["x", "y"]], sparsom.load("m").embed(BIRDS), atol=1e-4)
    pd.testing.assert_frame_equal(sparsom.load("m").clusters(BIRDS, 3), found)
    BIRDS[:1].to_csv("one.csv", index=False)
    assert table(run("predict m one.csv --clusters 3")).cluster_name[0] == rows.cluster_name[0]
    counts = table(run("clusters m birds.csv --clusters 3 --by island"))
    assert_array_equal(counts[["North", "South"]], pd.crosstab(rows.cluster, BIRDS.island))


def test_several_files_are_several_samples(run):
    BIRDS[:100].to_csv("may.csv", index=False)
    BIRDS[100:].iloc[:, ::-1].to_csv("june.csv", index=False, sep=";")
    run("fit may.csv june.csv -o m")
    assert_array_equal(sparsom.load("m").codebook_, sparsom.fit(BIRDS).codebook_)
    counts = table(run("clusters m may.csv june.csv --by sample"))
    assert (counts.may.sum(), counts.june.sum()) == (100, 140)


def test_update_continues_the_map_in_place(run):
    birds(seed=1).eval("wing_mm = wing_mm + 9").to_csv("more.csv", index=False)
    run("fit birds.csv -o m")
    expected = sparsom.load("m").partial_fit("more.csv")
    error = sparsom.load("m").quantization_error("more.csv")
    assert "Added 240 rows" in run("update m more.csv -o m")
    assert_array_equal(sparsom.load("m").codebook_, expected.codebook_)
    assert expected.quantization_error("more.csv") < error
    with pytest.raises(ValueError, match="Only a map can be continued"):
        sparsom.fit(BIRDS, model="classifier").partial_fit(BIRDS)


def test_parquet_on_disk_has_the_categories_and_scales_of_all_rows(monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_VALUES", 2000)
    monkeypatch.setattr("sparsom.io.frames.parquet_blocks._FIRST_ROWS", 50)
    frame = BIRDS.assign(island=np.where(np.arange(240) > 200, "Late", BIRDS.island))
    frame.to_parquet("a.parquet")
    whole, on_disk = sparsom.fit(frame), sparsom.fit("a.parquet", on_disk=True)
    assert on_disk.recipe["levels"] == whole.recipe["levels"]
    assert_allclose(on_disk.prepare(frame), whole.prepare(frame), atol=1e-12)
    assert_array_equal(on_disk.predict(frame), on_disk.labels_)


def test_an_exported_model_is_in_grams_and_comes_back_right(run):
    run("fit birds.csv -o m --ignore island,sex")
    for name in ("m.cod", "m.wts"):
        run(f"export m -o {name}")
        run(f"import {name} -o back")
        assert_array_equal(sparsom.load("back").predict(BIRDS), sparsom.load("m").labels_)
    assert_allclose(np.loadtxt("m.wts", comments="%"), sparsom.load("m").codebook_)


def test_a_transposed_table_and_an_encoding_are_remembered(run):
    genes = BIRDS[NUMBERS].rename(index="é{}".format).T
    genes.to_csv("genes.csv", encoding="latin-1")
    run("fit genes.csv -o m --transpose --encoding latin-1")
    rows = table(run("predict m genes.csv"))
    assert (rows.row[1], rows.unit.tolist()) == ("é1", sparsom.load("m").labels_.tolist())
    run("report m genes.csv -o page.html")


def test_a_pipe_loses_no_row():
    frame = birds(6000)
    frame.to_csv("big.csv", index=False)
    command = [sys.executable, "-m", "sparsom", "fit", "-", "-o", "m", "--shape", "3x3"]
    subprocess.run(command, input=Path("big.csv").read_bytes(), check=True, capture_output=True)
    assert_array_equal(sparsom.load("m").codebook_, sparsom.fit(frame, shape=(3, 3)).codebook_)
    os.system("gzip -k big.csv")
    with subprocess.Popen(["cat", "big.csv.gz"], stdout=subprocess.PIPE) as cat:
        assert len(sparsom.io.read(f"/dev/fd/{cat.stdout.fileno()}").X) == 6000


@pytest.mark.parametrize("kind", ["classifier", "regressor", "outliers", "rank"])
def test_every_kind_of_model_takes_a_table(run, kind):
    run(f"fit birds.csv -o m --model {kind}" + " --label wing_mm" * (kind == "regressor"))
    model = sparsom.load("m")
    assert len(model.predict(BIRDS)) == 240
    assert table(run("clusters m birds.csv"))["size"].sum() == 240
    run("report m birds.csv -o page.html")
    if kind in ("classifier", "regressor"):
        assert model.score(BIRDS) > 0.9
        assert_array_equal(model.som_.predict(BIRDS), model.som_.labels_)


def test_texts_in_a_list_with_labels():
    frame = papers()
    model = sparsom.fit(frame.abstract.tolist(), frame.field, model="classifier")
    assert model.predict(["a rocket to the moon", "the vet's cat"]).tolist() == ["space", "pets"]


def test_targets_given_apart_neither_leak_nor_cost_a_column():
    frame = BIRDS[[*NUMBERS, "sex"]].dropna()
    features = ["bill_mm", "wing_mm", "sex=f", "sex=m"]
    for data, y in (
        (frame, frame.mass_g),
        (frame, "mass_g"),
        (frame.drop(columns="mass_g"), frame.mass_g),
    ):
        assert sparsom.fit(data, y, model="regressor").feature_names_in_.tolist() == features


def test_dicts_are_tables():
    frame = BIRDS[[*NUMBERS, "island", "sex"]]
    units = sparsom.fit(frame).predict(frame)
    for data in (frame.to_dict("list"), frame.to_dict("records")):
        assert_array_equal(sparsom.fit(data).predict(data), units)
    with pytest.raises(ValueError, match="columns of one length"):
        sparsom.fit({"a": 1, "b": "x"})


def test_a_gap_among_truth_values_is_filled_with_one():
    truth = [True, False] * 20
    columns = {"size": [9.0, 1.0] * 20, "big": [None, None, *truth[2:]]}
    for frame in (pd.DataFrame(columns).convert_dtypes(), polars.DataFrame(columns)):
        filled = sparsom.fit(frame).impute(frame)["big"]
        assert (filled.dtype, filled.to_list()) == (frame["big"].dtype, truth)


def test_a_copy_has_its_own_parameters():
    model = sparsom.fit(BIRDS, epochs=2)
    other = copy.copy(model).set_params(epochs=3)
    assert (model.epochs, other.epochs) == (2, 3)
    assert_array_equal(other.predict(BIRDS), model.predict(BIRDS))


def test_pictures_of_profiles_counts_and_glyphs():
    model = sparsom.fit(BIRDS)
    table = model.clusters(BIRDS, 3)
    heat = sparsom.plot.profiles(model, BIRDS, 3)
    shown = [float(text.get_text().replace(",", "")) for text in heat.texts]
    assert_allclose(shown, table[NUMBERS].to_numpy().ravel(), rtol=5e-3)
    assert [label.get_text() for label in heat.get_xticklabels()] == NUMBERS
    counts = sparsom.plot.counts(model, "island", BIRDS, 3)
    expected = model.clusters(BIRDS, 3, by="island")[["North", "South"]].to_numpy().ravel()
    assert [int(text.get_text()) for text in counts.texts] == expected.tolist()
    fans, means = sparsom.plot.glyphs(model, BIRDS), model.summarize(BIRDS.mass_g).ravel()
    key = f"mass_g: {np.nanmin(means):.4g} to {np.nanmax(means):.4g}"
    assert fans.get_legend().texts[2].get_text() == key
    wedges = [part for part in fans.collections if part.get_gid() == "wedges"][2].get_paths()
    lengths = [np.linalg.norm(path.vertices[1] - path.vertices[0]) for path in wedges]
    assert np.corrcoef(lengths, means[~np.isnan(means)])[0, 1] > 0.9999


@pytest.mark.parametrize("fit", [sparsom.fit, sparsom.SOM(random_state=0).fit])
def test_a_column_without_negative_values_is_filled_without_any(fit):
    rng = np.random.default_rng(0)
    body = rng.lognormal(0, 2.5, 150)
    X = np.c_[body, body**1.5 * rng.lognormal(0, 0.3, 150), rng.normal(size=(150, 2)) * body.std()]
    X[::3, 1] = X[1::3, 2] = np.nan
    filled = fit(X).impute(X)
    assert filled[::3, 1].min() >= 0 > filled[1::3, 2].min()


def test_a_rare_category_does_not_name_a_cluster():
    kinds = np.arange(200) % 2
    noise = np.random.default_rng(0).normal(0, 0.1, 200)
    makes = np.where(np.arange(200) % 20 == 0, "rare", "usual")
    table = {"size": kinds + noise, "make": makes.tolist()}
    names = sparsom.fit(table, category="make", weight={"make": 0.1}).clusters(table, 2)["name"]
    assert sorted(names)[1].startswith("size ↓")
    assert not any("rare ↑" in name for name in names)


def test_a_notebook_shows_the_columns_and_the_shape():
    shown = sparsom.fit(BIRDS.rename(columns={"mass_g": "<b>"}), shape=(3, 4))._repr_html_()
    assert "3 x 4" in shown
    assert "&#x27;&lt;b&gt;&#x27;" in shown


def test_one_row_of_a_frame_is_not_taken_for_texts():
    with pytest.raises(ValueError, match="a table of one row"):
        sparsom.fit(BIRDS).predict(BIRDS.iloc[0])
