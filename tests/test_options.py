"""An option either does what it says, for new data too, or is refused."""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
import sparsom
from numpy.testing import assert_array_equal
from scipy import sparse
from sparsom.cli import main
from sparsom.io import export_map, import_map, read

RNG = np.random.default_rng(0)
KINDS = np.arange(60) % 2
TABLE = pd.DataFrame({"a": RNG.normal(9 * KINDS), "b": RNG.normal(size=60)})
SECRETS = [f"Patient number {at} said that he drinks every night" for at in range(60)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", ["name", "patient_id", "label", "species"])
def test_an_ignored_column_gets_no_role_in_new_data(name):
    table = TABLE.assign(**{name: [f"secret{at}" for at in range(60)]})
    data = sparsom.fit(table, ignore=name).read(table)
    assert (data.labels, data.row_names) == (None, None)


def test_ignored_rivals_for_the_label_are_no_error_later():
    table = TABLE.assign(label=KINDS, target=KINDS)
    assert sparsom.fit(table, ignore="label,target").read(table).labels is None


def test_ignored_prose_does_not_name_an_embedding():
    table = {"vector": TABLE.to_numpy().tolist(), "notes": SECRETS}
    assert sparsom.fit(table, ignore="notes").read(table).texts is None


@pytest.mark.parametrize("on_disk", [False, True])
@pytest.mark.parametrize("option", [{"ignore": "MT-*"}, {"weight": {"MT-*": 0}}])
def test_genes_can_be_ignored(option, on_disk):
    counts = sparse.csr_matrix(RNG.poisson(3, (60, 4)), dtype="f4")
    cells = anndata.AnnData(counts, var=pd.DataFrame(index=["CD3", "MT-1", "CD4", "MT-2"]))
    cells.write_h5ad("cells.h5ad")
    model = sparsom.fit("cells.h5ad", on_disk=on_disk, **option)
    assert list(model.feature_names_in_) == ["CD3", "CD4"]
    found = model.predict(model.read("cells.h5ad", on_disk=on_disk))
    assert_array_equal(found, sparsom.fit(cells[:, ["CD3", "CD4"]].copy()).labels_)


def test_an_ignored_annotation_of_cells_is_not_their_label():
    obs = pd.DataFrame({"cell_type": KINDS}, index=list(map(str, range(60))))
    cells = anndata.AnnData(TABLE.to_numpy(), obs)
    assert sparsom.fit(cells, ignore="cell_type").read(cells).labels is None
    with pytest.raises(ValueError, match="no column 'CD8'"):
        sparsom.fit(cells, ignore="CD8")


@pytest.mark.parametrize("name", ["ignore", "label", "id", "text", "embedding", "category"])
def test_an_option_that_can_do_nothing_is_refused(name):
    TABLE.to_csv("table.csv", index=False)
    with pytest.raises(ValueError, match=r"does not apply|no names"):
        sparsom.fit(TABLE.to_numpy(), **{name: "a"})
    with pytest.raises(ValueError, match="does not apply to a Dataset"):
        sparsom.fit(read("table.csv"), **{name: "a"})


def test_a_weight_names_a_column_as_the_profile_does():
    X = TABLE.to_numpy()
    model = sparsom.fit(X, standardize=False, weight={"column 1": 4})
    assert model.clusters(X, 2).columns[3:] == ["column 0", "column 1"]
    assert_array_equal(model.prepare(X), X * [1, 4])


def test_the_columns_of_a_dataset_are_found_by_name():
    model = sparsom.fit(TABLE)
    TABLE[["b", "a"]].to_csv("turned.csv", index=False)
    turned = read("turned.csv")
    assert_array_equal(model.predict(turned), model.labels_)
    assert list(turned.feature_names) == ["b", "a"]
    TABLE.rename(columns={"a": "c"}).to_csv("other.csv", index=False)
    with pytest.raises(ValueError, match="needs 'a'"):
        model.predict(read("other.csv"))


def test_given_targets_leave_a_column_of_species_a_feature():
    table = TABLE.assign(species=np.array(["oak", "ash"])[KINDS])
    assert "species=oak" in sparsom.fit(table, KINDS, model="regressor").feature_names_in_


@pytest.mark.parametrize("kind", ["classifier", "regressor"])
@pytest.mark.parametrize("labels", [KINDS, KINDS + 1.0, KINDS.astype(str)])
def test_a_gap_among_the_labels_changes_no_other_label(kind, labels, capsys):
    whole = TABLE.assign(label=labels)
    holed = whole.assign(label=whole.label.mask(whole.index == 3))
    whole.to_parquet("whole.parquet")
    holed.to_parquet("holed.parquet")
    for files in (["whole.parquet"], ["holed.parquet"], ["whole.parquet", "holed.parquet"]):
        model = sparsom.fit(files, model=kind, on_disk=True)
        assert kind == "regressor" or len(model.classes_) == 2
        assert min(model.score(whole), model.score(holed)) > 0.95
    model.save("model.som")
    assert main(["score", "model.som", "holed.parquet"]) == 0
    assert capsys.readouterr().out.endswith(f": {model.score(holed):.7g}\n")


def test_a_header_and_a_separator_are_remembered_if_they_were_needed():
    rows = ["size:colour", *["big:red", "small:blue", "big:blue"] * 9]
    Path("words.csv").write_text("\n".join(rows))
    model = sparsom.fit("words.csv", header=False, separator=":")
    assert len(model.predict("words.csv")) == len(rows)

    TABLE.to_csv("bare.csv", index=False, header=False)
    TABLE.to_csv("named.csv", index=False, sep=";")
    model = sparsom.fit("bare.csv", header=False, separator=",")
    assert_array_equal(model.predict("named.csv"), model.labels_)


def test_stop_words_beside_an_embedding_are_remembered():
    texts = np.array(["comet orbit moon", "puppy leash kennel"])[KINDS]
    table = {"vector": TABLE.to_numpy().tolist(), "text": texts.tolist()}
    Path("stop.txt").write_text("comet\npuppy")
    sparsom.fit(table, text="text", embedding="vector", stop_words="stop.txt").save("model.som")
    Path("stop.txt").unlink()
    terms = ", ".join(sparsom.load("model.som").clusters(table, 2)["terms"])
    assert sorted(terms.split(", ")) == ["kennel", "leash", "moon", "orbit"]


def test_an_imported_map_claims_no_rows():
    export_map(sparsom.fit(TABLE, shape=(3, 4)), "map.cod")
    assert repr(import_map("map.cod")).startswith("Imported a 3 x 4 map of 2 features.")


def test_a_nan_in_a_list_of_words_is_no_label():
    labels, X = ["oak", "ash", np.nan] * 20, TABLE.to_numpy()
    assert list(sparsom.class_features(X, labels)) == ["ash", "oak"]
    model = sparsom.fit(X, shape=(2, 2))
    assert set(model.summarize(labels).ravel()) <= {"ash", "oak", None}
    assert model.clusters(X, 2, by=labels).columns[3:] == ["ash", "oak", "(missing)"]


def test_weights_that_an_estimator_cannot_take_are_refused():
    with pytest.raises(ValueError, match="takes no sample_weight"):
        sparsom.verify(abs(TABLE), sparsom.MinSimilarity(), sample_weight=KINDS + 1)
