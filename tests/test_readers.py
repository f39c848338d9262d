import bz2
import gzip
import lzma

import anndata
import numpy as np
import pandas as pd
import polars
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from problems import documents
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sparsom._data.rows import to_dense
from sparsom.io import read
from sparsom.io.dataset import DataWarning
from sparsom.io.libsvm import parse_rows


@pytest.fixture
def file(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


SVM = "1 1:0.5 3:2\n-1\n2 2:1e-3\n"
SVM_ROWS = [[0.5, 0, 2], [0, 0, 0], [0, 0.001, 0]]
SAME_SVM = {
    "clean.svm": SVM,
    "crlf.SVM": SVM.replace("\n", "\r\n"),
    "cr.svm": SVM.replace("\n", "\r"),
    "bom.svm": "\ufeff" + SVM,
    "tabs.txt": SVM.replace(" ", "\t"),
    "blanks": "\n" + SVM.replace("\n", "  \n\n").rstrip(),
    "unsorted.svm": SVM.replace("1:0.5 3:2", "3:2 1:.5"),
    "notes.svm": "# a: b\n+1 qid:7 1:0.5 3:2 # c:d\n-1 qid:7\n2.0 2:1e-3#e\n",
    "header.svm": "3 3 2\n" + SVM,
    "zero.svm": "1 0:0.5 2:2\n-1\n2 1:1e-3\n",
    "a.svm.gz": gzip.compress(SVM.encode()),
    "a.bz2": bz2.compress(SVM.encode()),
    "a.svm.xz": lzma.compress(SVM.encode()),
}


@pytest.mark.parametrize("name", SAME_SVM)
def test_libsvm_as_people_save_it(file, name):
    data = read(file(name, SAME_SVM[name]))
    assert (data.X.toarray().tolist(), data.labels.tolist()) == (SVM_ROWS, [1, -1, 2])


@pytest.mark.parametrize(
    ("text", "labels"),
    [("1:1\n2:1", None), ("C# 1:1\né 2:1", ["C#", "é"]), ("1,3 1:1\n2, 4 2:1", ["1,3", "2,4"])],
)
def test_libsvm_labels(file, text, labels):
    data = read(file("a.svm", text))
    assert_array_equal(data.X.toarray(), np.eye(2))
    assert_array_equal(data.labels, labels)


@pytest.mark.parametrize(
    "word", ["3:abc", "3:", "-1:2", "3:1,5", "3:1:2", "stray", "3:inf", "99999999999:1", "1:2"]
)
def test_libsvm_errors_name_the_file_and_line(file, word):
    with pytest.raises(ValueError, match=r"bad\.svm: line 3"):
        read(file("bad.svm", f"1 1:1\n\n1 1:1 {word}\n"))


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_a_truncated_archive_is_an_error(file, compress):
    with pytest.raises(ValueError, match=r"cut\.svm"):
        read(file("cut.svm", compress(SVM.encode() * 50)[:-9]))


def test_libsvm_width_and_base(file):
    path = file("a.svm", SVM)
    assert read(path, n_features=5, zero_based=True).X.toarray()[0].tolist() == [0, 0.5, 0, 2, 0]
    with pytest.warns(DataWarning, match="left out 2 values"):
        assert read(path, n_features=1).X.toarray().tolist() == [[0.5], [0], [0]]
    with pytest.raises(ValueError, match="index 0"):
        read(file("zero.svm", "1 0:1"), zero_based=False)
    with pytest.raises(ValueError, match="promises 4 rows"):
        read(file("short.svm", "4 3 2\n" + SVM))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_large_libsvm_file_equals_scikit_learns_reading(tmp_path, dtype):
    X, y = documents(5000)
    X = sparse.csr_matrix((X.data, X.indices.astype("i4"), X.indptr.astype("i4")))
    dump_svmlight_file(X, y, path := str(tmp_path / "a.svm"), query_id=y)
    ours, (theirs, labels) = read(path, dtype=dtype), load_svmlight_file(path, dtype=dtype)
    assert (theirs != ours.X).nnz == 0
    assert_array_equal(ours.labels, labels)


@given(st.text("0123456789::  \n\r#.-e,q", max_size=40))
def test_any_text_is_parsed_or_refused(text):
    try:
        X = parse_rows(text.encode(), 0, None).X
    except ValueError as error:
        assert str(error).startswith("line ")  # noqa: PT017
    else:
        X.check_format()
        assert X.has_canonical_format


CSV = "id,height,weight,species\n007,1.5,60,cat\n008,,72.25,dog\n009,-2,1000,cat\n"
CSV_ROWS = [[1.5, 60], [np.nan, 72.25], [-2, 1000]]
SAME_CSV = {
    "clean.csv": CSV,
    "tabs.txt": CSV.replace(",", "\t"),
    "european.CSV": CSV.replace(",", ";").replace(".", ","),
    "title.csv": "\ufeffSurvey, 2020\nAnimals,,,\n\n" + CSV.replace("\n", "\r\n"),
    "empty rows.csv": CSV.replace("\n", "\n,,,\n\n"),
    "padded.csv": CSV.replace(",", ", ").replace("cat", '"cat"'),
    "trailing.csv": CSV.replace("\n", ",\n"),
    "na.csv": CSV.replace(",,", ",N/A,"),
    "case.csv": CSV.replace("id", "ID").replace("species", "Species"),
    "customer.csv": CSV.replace("id", "CustomerID"),
    "r.csv": CSV.removeprefix("id,"),
    "other names.csv.gz": gzip.compress(CSV.replace("species", "kind").encode()),
}


@pytest.mark.parametrize("name", SAME_CSV)
def test_tables_as_people_save_them(file, name):
    data = read(file(name, SAME_CSV[name]))
    assert_array_equal(data.X, CSV_ROWS)
    assert data.feature_names.tolist() == ["height", "weight"]
    assert data.labels.tolist() == ["cat", "dog", "cat"]
    assert data.row_names.tolist() == ["007", "008", "009"]


def test_a_table_without_a_header_keeps_its_first_row(file):
    data = read(file("iris.data", "5.1,3.5,setosa\n4.9,?,setosa\n"))
    assert_array_equal(data.X, [[5.1, 3.5], [4.9, np.nan]])
    assert (data.feature_names, data.labels.tolist()) == (None, ["setosa"] * 2)
    assert read(file("a.txt", " 1  2\n30 4\n")).X.tolist() == [[1, 2], [30, 4]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CSV.replace("60", "6o"), "line 2, column 'weight': '6o'"),
        (CSV.replace("1000", '"1,000"'), "line 4.*decimal comma or grouped"),
        (CSV.replace("72.25", '"72,25"'), "line 2.*has a point"),
        ("a,b\n$5,1\n$6,2\n", r"line 2, column 'a': '\$5'"),
        (CSV + "Total,1,2,\n", "line 5 is a row of totals"),
        (CSV.replace("008,,", "008,"), "line 3 has 3 cells"),
        (CSV.replace("weight", "height"), "more than one column"),
        ("0,1,2\n5,3,4\n", "names or data"),
        (CSV.replace("cat", "é").encode("cp1252"), "encoding"),
        ("a,b\n", "no rows"),
    ],
)
def test_an_ambiguous_table_names_the_cause(file, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(file("a.csv", content))


def test_columns_are_chosen_and_ordered_by_name(file):
    path = file("a.csv", CSV)
    assert_array_equal(read(path, feature_names=["Weight", "height"]).X, np.fliplr(CSV_ROWS))
    data = read(path, label_column="weight", ignore=["species"])
    assert (data.X.shape, data.labels.tolist()) == ((3, 1), [60, 72.25, 1000])
    with pytest.raises(ValueError, match="'age'"):
        read(path, feature_names=["age"])


def test_binary_formats(tmp_path):
    X, names = np.array(SVM_ROWS), ["a", "b", "c"]
    np.save(tmp_path / "a.npy", X)
    np.savez(tmp_path / "dense.npz", X=X, y=names)
    sparse.save_npz(tmp_path / "sparse.npz", sparse.csc_array(X))
    scipy.io.mmwrite(tmp_path / "a.mtx", sparse.coo_array(X))
    (tmp_path / "a.mtx.gz").write_bytes(gzip.compress((tmp_path / "a.mtx").read_bytes()))
    polars.DataFrame(X, names).with_columns(label=polars.Series(names)).write_parquet(
        tmp_path / "a.parquet"
    )
    obs = pd.DataFrame({"cell_type": names}, index=["x", "y", "z"])
    anndata.AnnData(sparse.csr_matrix(X), obs, pd.DataFrame(index=names)).write_h5ad(
        tmp_path / "a.h5ad"
    )
    for path in sorted(tmp_path.iterdir()):
        data = read(path)
        assert_array_equal(to_dense(data.X), X)
        if path.name in ("dense.npz", "a.parquet", "a.h5ad"):
            assert data.labels.tolist() == names
        path.write_bytes(path.read_bytes()[:-20])
        with pytest.raises(ValueError, match=path.name):
            read(path)


def test_a_broken_sparse_file_does_not_crash(tmp_path):
    X = sparse.csc_array(np.eye(3))
    X.indices[1] = 10**9
    sparse.save_npz(tmp_path / "a.npz", X)
    with pytest.raises(ValueError, match="index is outside"):
        read(tmp_path / "a.npz")


def test_text(tmp_path, file):
    (tmp_path / "pets").mkdir()
    file("pets/a.TXT", "The cat and the dog")
    file("pets/.hidden", "secret")
    file("b.md", "A  dog\nbarks")
    folder = read(tmp_path)
    assert folder.feature_names.tolist() == ["barks", "cat", "dog"]
    assert (folder.labels.tolist(), folder.snippets[0]) == ([None, "pets"], "A dog barks")
    lines = read(file("new.txt", "dog barks loudly\n\nbirds\n"), **folder.recipe)
    assert_array_equal(lines.X.toarray(), [folder.X.toarray()[0], [0, 0, 0]])
    assert lines.row_names.tolist() == ["line 1", "line 3"]
