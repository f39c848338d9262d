"""What becomes of each kind of column, with no option given."""

import anndata
import numpy as np
import pandas as pd
import polars
import pytest
import sparsom
from numpy.testing import assert_allclose, assert_array_equal
from samples import TOPICS, birds, papers, topics_named
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sparsom.io import read, read_for

rng = np.random.default_rng(0)


def agreement(model, data, truth):
    return adjusted_rand_score(truth, model.cluster(len(set(truth)))[model.predict(data)])


def test_grams_beside_millimetres_give_the_species():
    frame = birds()
    model = sparsom.fit(frame)
    assert agreement(model, frame, frame.species) > 0.95
    assert model.feature_names_in_.tolist() == [
        *["bill_mm", "wing_mm", "mass_g"],
        *["island=North", "island=South", "sex=f", "sex=m"],
    ]
    for line in ("numbers: 'bill_mm'", "categories: 'island', 'sex'", "show: 'seen'"):
        assert line in str(model)


SPECTRA = rng.normal(size=(60, 1)) * np.geomspace(0.01, 5, 30) + 3
COMPONENTS = PCA().fit_transform(rng.normal(size=(300, 20)) * np.geomspace(30, 0.3, 20))
UNITS = {
    "pixels": (load_digits(as_frame=True).data, False),
    "pixels without names": (load_digits().data, False),
    "spectra": (pd.DataFrame(SPECTRA, columns=range(400, 700, 10)), False),
    "centimetres": (load_iris(as_frame=True).data, False),
    "components": (COMPONENTS, False),
    "embeddings": (rng.normal(size=(50, 384)), False),
    "coordinates": (pd.DataFrame(rng.normal(size=(50, 2)) * [1, 1.5], columns=["x", "y"]), False),
    "wine": (load_wine(as_frame=True).data, True),
    "wine without names": (load_wine().data, True),
    "numbered measures": (pd.DataFrame(load_breast_cancer().data).add_prefix("V"), True),
    "two scales": (rng.normal(5, 1, (99, 20)) * np.tile([1, 1000], 10), True),
    "one income": (rng.normal(5, 1, (99, 100)) * ([1] * 99 + [1000]), True),
}


@pytest.mark.parametrize("name", UNITS)
def test_numbers_are_scaled_only_if_their_units_differ(name):
    data, differ = UNITS[name]
    rows = sparsom.fit(data, shape=(2, 2), epochs=1).prepare(data)
    if differ:
        assert_allclose(rows.std(axis=0), 1)
    else:
        assert_array_equal(rows, data)
    unscaled = sparsom.fit(data, shape=(2, 2), epochs=1, standardize=False)
    assert_array_equal(unscaled.prepare(data), data)


@pytest.mark.parametrize("unit", [1e-3, 1, 1e4])
def test_categories_neither_vanish_nor_take_over(unit):
    groups, colours, tags = rng.integers(2, size=(3, 600))
    frame = pd.DataFrame(
        unit * (rng.normal(size=(600, 2)) + 8 * groups[:, None]), columns=["a", "b"]
    )
    frame = frame.assign(colour=np.array(["red", "blue"])[colours], tag=np.array(["x", "y"])[tags])
    model = sparsom.fit(frame)
    assert np.mean(model.summarize(frame.colour).ravel()[model.labels_] == frame.colour) > 0.95
    rows = model.prepare(frame)
    assert 0.05 < rows[:, 2:4].var(axis=0).sum() / rows[:, 0].var() < 0.5


def test_unseen_missing_and_recased_categories():
    model = sparsom.fit(birds())
    new = birds(4).assign(island=["North", "NORTH", "East", None])
    assert_array_equal(model.read(new).X[:, 3:5], [[1, 0], [1, 0], [0, 0], [np.nan, np.nan]])
    assert_array_equal(
        model.cluster(3)[model.predict(new)], model.cluster(3)[model.predict(birds(4))]
    )


def test_numbers_can_be_categories(tmp_path):
    frame = birds().assign(plot=np.arange(240) % 4 * 10)
    model = sparsom.fit(frame, category=["plot"])
    assert model.recipe["levels"]["plot"] == ["0", "10", "20", "30"]
    frame.astype({"plot": float}).to_csv(tmp_path / "a.csv", index=False)
    assert_array_equal(model.predict(tmp_path / "a.csv"), model.labels_)


def test_weights_for_columns_and_groups():
    frame = birds()
    plain = sparsom.fit(frame, epochs=1).prepare(frame)
    for weight, factors in [
        ({"Mass_g": 3}, [1, 1, 3, 1, 1, 1, 1]),
        ({"*_mm": 2, "sex": 0.5}, [2, 2, 1, 1, 1, 0.5, 0.5]),
        ({"bill_mm, island": 4}, [4, 1, 1, 4, 4, 1, 1]),
    ]:
        assert_allclose(sparsom.fit(frame, weight=weight, epochs=1).prepare(frame), plain * factors)
    assert "mass_g" not in sparsom.fit(frame, weight={"mass_g": 0}).feature_names_in_
    for weight, cause in [({"species": 2}, "'species', which is none"), ({"sex": -1}, "positive")]:
        with pytest.raises(ValueError, match=cause):
            sparsom.fit(frame, weight=weight)


@pytest.mark.parametrize(
    ("columns", "label"),
    [
        (["seen", "bill_mm", "sex"], "sex"),
        (["island", "bill_mm", "sex"], None),
        (["island", "bill_mm", "species", "sex"], "species"),
    ],
)
def test_a_label_is_guessed_only_if_one_column_is_plainly_it(tmp_path, columns, label):
    birds()[columns].to_csv(tmp_path / "a.csv", index=False)
    assert read(tmp_path / "a.csv").recipe["label_column"] == label


def test_a_column_that_counts_the_rows_is_no_feature():
    frame = birds()
    frame.insert(0, "No", np.arange(240) + 1)
    assert sparsom.fit(frame, epochs=1).recipe["id_column"] == "No"


def test_read_still_gives_a_table_as_its_numbers(tmp_path):
    birds().to_csv(tmp_path / "a.csv", index=False)
    data = read(tmp_path / "a.csv")
    assert_array_equal(data.X, birds()[["bill_mm", "wing_mm", "mass_g"]])
    assert data.columns["sex"].to_list() == birds().sex.tolist()
    assert_array_equal(read_for(sparsom.SOM((2, 2)).fit(data.X), tmp_path / "a.csv").X, data.X)


def test_a_table_without_a_header_may_lose_its_labels(tmp_path):
    frame = birds()
    frame.to_csv(tmp_path / "train.csv", index=False, header=False)
    model = sparsom.fit(tmp_path / "train.csv", model="classifier", label=1)
    frame.drop(columns="species").to_csv(tmp_path / "new.csv", index=False, header=False)
    for new in (tmp_path / "new.csv", frame):
        assert np.mean(model.predict(new) == frame.species) > 0.98
    frame.iloc[:, 3:].to_csv(tmp_path / "few.csv", index=False, header=False)
    with pytest.raises(ValueError, match="no header and 4 columns"):
        model.predict(tmp_path / "few.csv")


WRITERS = {
    "a.csv": lambda frame, path: frame.to_csv(path, index=False),
    "a.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "a.parquet": lambda frame, path: frame.to_parquet(path),
    "a.feather": lambda frame, path: frame.to_feather(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_prose_makes_the_map_and_the_numbers_do_not(tmp_path, name):
    frame = papers()
    WRITERS[name](frame, tmp_path / name)
    model = sparsom.fit(tmp_path / name)
    assert (model.metric, model.recipe["text"], model.recipe["id_column"]) == (
        "cosine",
        "abstract",
        "title",
    )
    assert agreement(model, tmp_path / name, frame.field) == 1
    assert topics_named(model.clusters(frame, 3)["name"]) == sorted(TOPICS)
    for texts in (frame.abstract, frame.abstract.tolist(), frame.rename(columns={"abstract": "b"})):
        assert_array_equal(model.predict(texts), model.labels_)


def test_names_and_remarks_are_not_prose():
    remarks = [f"it had lost its ring and was number {row} in the queue" for row in range(9)]
    frame = birds().assign(
        finder=[f"Smith, Mr. John Henry {row}" for row in range(240)], note=remarks + [None] * 231
    )
    recipe = sparsom.fit(frame, epochs=1).recipe
    assert (recipe["text"], recipe["id_column"]) == (None, "finder")


def test_an_embedding_makes_the_map_and_the_text_names_it(tmp_path):
    frame = papers()
    vectors = (rng.normal(size=(90, 16)) + 6 * np.eye(3, 16)[np.arange(90) % 3]).astype("f4")
    frame.assign(vector=list(vectors)).to_parquet(tmp_path / "a.parquet")
    assert_array_equal(read(tmp_path / "a.parquet").X, vectors, strict=True)
    sparsom.fit(tmp_path / "a.parquet", stop_words=["cat"]).save(tmp_path / "model")
    model = sparsom.load(tmp_path / "model")
    assert_array_equal(model.predict(vectors), model.labels_)
    assert topics_named(model.clusters(vectors[:2], 3)["name"]) == sorted(TOPICS)
    assert "cat" not in model.tally.terms
    ragged = polars.DataFrame({"vector": [[1.0, 2.0], [3.0, 4.0], None, [5.0]]})
    with pytest.raises(ValueError, match=r"row 4, column 'vector'.*1 numbers, not 2"):
        sparsom.fit(ragged)


def cells():
    kinds = np.arange(300) % 3
    depths = np.exp(rng.normal(size=(300, 1)) * 0.7)
    counts = rng.poisson(3 * depths * rng.gamma(0.3, size=(3, 400))[kinds])
    obs = pd.DataFrame({"cell_type": np.array(["B", "T", "NK"])[kinds]}).rename(index=str)
    return anndata.AnnData(sparse.csr_matrix(counts, dtype="f4"), obs)


def test_raw_counts_are_normalised_and_logged(tmp_path):
    adata = cells()
    adata.write_h5ad(tmp_path / "a.h5ad")
    counts, model = adata.X.toarray(), sparsom.fit(tmp_path / "a.h5ad")
    assert_array_equal(read(tmp_path / "a.h5ad").X.toarray(), counts)
    totals = counts.sum(axis=1, keepdims=True)
    assert_allclose(
        model.prepare(adata).toarray(), np.log1p(counts / totals * np.median(totals)), 1e-5
    )
    assert agreement(model, adata, adata.obs.cell_type) == 1
    assert_array_equal(sparsom.fit(tmp_path / "a.h5ad", on_disk=True).labels_, model.labels_)
    adata.X = adata.X.log1p()
    assert sparsom.fit(adata, epochs=1).scaling.changes_nothing
    with pytest.raises(ValueError, match="raw counts"):
        model.predict(adata)


@pytest.mark.parametrize("spell", [lambda row: str(row.tolist()), str], ids=["json", "numpy"])
def test_an_embedding_in_a_csv_makes_the_map(tmp_path, spell):
    vectors, path = np.random.default_rng(0).normal(size=(30, 20)).round(3), tmp_path / "a.csv"
    cells = [None, *map(spell, vectors[1:])]
    pd.DataFrame({"size": np.arange(30) % 7, "range": "[0, 5]", "e": cells}).to_csv(path)
    vectors[0] = np.nan
    assert_array_equal(read_for(sparsom.fit(path), path).X, vectors)


def test_an_embedding_that_numpy_cut_short_is_refused():
    frame = pd.DataFrame({"size": [1, 5], "e": [str(np.ones(2000))] * 2})
    with pytest.raises(ValueError, match="row 1, column 'e': the list of numbers is cut short"):
        sparsom.fit(frame)
    assert sparsom.fit(frame, ignore="e").n_features_in_ == 1


def test_numbers_that_are_ids_or_dates_are_only_shown():
    draw = np.random.default_rng(0).integers
    frame = pd.DataFrame(
        {
            "customer": np.arange(40) + 1001,
            "Zip Code": draw(1000, 99999, 40),
            "created_at": draw(1_600_000_000, 1_700_000_000, 40),
            "date": draw(20240101, 20240131, 40),
            "time": draw(1, 300, 40),
            "income": draw(30_000, 55_000, 40),
        }
    )
    assert sparsom.fit(frame).feature_names_in_.tolist() == ["time", "income"]
    weighted = sparsom.fit(frame, weight={"date": 1, "customer": 1})
    assert weighted.feature_names_in_.tolist() == ["customer", "date", "time", "income"]


def test_a_pandas_categorical_of_codes_is_no_number():
    codes = pd.DataFrame({"size": [1.5, 2, 4, 3], "shop": [7, 9, 7, 9], "sex": list("ffmm")})
    declared = codes.astype({"shop": "category"})
    assert "shop=7" in sparsom.fit(declared).feature_names_in_
    for model in (sparsom.fit(declared), sparsom.fit(codes)):
        assert_array_equal(model.predict(codes), model.predict(declared))


@pytest.mark.parametrize("suffix", ["csv", "parquet", "feather", "json"])
def test_a_name_is_never_a_pattern(tmp_path, suffix):
    usual, path = birds().drop(columns="seen"), tmp_path / f"birds.{suffix}"
    frame = usual.rename(columns={"bill_mm": "*", "mass_g": "^m.*$", "island": "^a$"})
    options = {"csv": {"index": False}, "json": {"orient": "records"}}.get(suffix, {})
    getattr(frame, f"to_{suffix}")(path, **options)
    model = sparsom.fit(path, weight={"*": 2})
    expected = sparsom.fit(usual, weight={"bill_mm": 2}).predict(usual)
    for data in (path, frame):
        assert_array_equal(model.predict(data), expected)


def test_spelled_lists_of_keys_are_no_embedding():
    frame = pd.DataFrame({"size": [1, 5], "genres": ["[1, 5, 7, 9]", "[2, 4, 6, 8, 12]"]})
    assert sparsom.fit(frame).feature_names_in_.tolist() == ["size"]


def test_a_category_is_one_however_it_was_typed():
    sexes = ["Male", "Male", "MALE", "male.", "\N{FULLWIDTH LATIN CAPITAL LETTER M}ale", "Female"]
    frame = pd.DataFrame({"sex": sexes, "gene": ["AA", "Aa", "aa"] * 2})
    data = sparsom.fit(frame).read(frame)
    assert list(data.feature_names) == ["sex=Female", "sex=Male", "gene=AA", "gene=Aa", "gene=aa"]
    assert data.X[:, 1].tolist() == [1, 1, 1, 1, 1, 0]


def test_terms_that_are_also_column_names(tmp_path):
    frame = papers().assign(abstract=lambda rows: rows.abstract + " title field abstract")
    frame.to_csv(tmp_path / "a.csv", index=False)
    model = sparsom.fit(tmp_path / "a.csv")
    assert "title" in model.feature_names_in_
    assert_array_equal(model.predict(tmp_path / "a.csv"), model.labels_)


def test_a_date_in_several_columns_and_a_key_are_only_shown():
    rng = np.random.default_rng(0)
    years, months = rng.integers(2000, 2016, 80), rng.integers(1, 13, 80)
    table = {"sales": rng.random(80), "PID": rng.permutation(900)[:80], "acid": rng.random(80)}
    table |= {"year": years, "month": months, "date": years + months / 12}
    assert sparsom.fit(table).recipe["numbers"] == ["sales", "acid"]
    assert sparsom.fit(table, weight={"month": 1}).recipe["numbers"] == ["sales", "acid", "month"]
    del table["month"]
    assert sparsom.fit(table).recipe["numbers"] == ["sales", "acid", "year"]
