"""SOM_PAK and ESOM files, against literal text on a map of 2 rows and 3 columns."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sparsom.classifier import SOMClassifier
from sparsom.io.interchange import export_map, import_map
from sparsom.som import SOM

WEIGHTS = np.array([[0, 0.5], [1, 0.5], [2, 0.5], [0, 4.5], [1, 4.5], [2, 4.5]], dtype=np.float32)
BODY = "0 0.5\n1 0.5\n2 0.5\n0 4.5\n1 4.5\n2 4.5\n"
COD, WTS = "2 hexa 3 2 bubble\n" + BODY, "%2 3\n%2\n" + BODY
NOTE = "# sparsom dtype float32\n"


@pytest.fixture
def som():
    return SOM.from_codebook(WEIGHTS, (2, 3))


def read(folder, name, text, **parameters):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return import_map(folder / name, **parameters)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("m.cod", "2 rect 3 2 gaussian\n" + NOTE + "#n a b\n" + BODY),
        ("m.WTS", NOTE + WTS),
        ("m.umx", "%2 3\n2.5 2.0 2.5\n2.5 2.0 2.5\n"),
        ("m.bm", "%2 3\n%3\n0 0 2\n1 1 0\n2 1 2\n"),
    ],
)
def test_written_text(som, tmp_path, name, text):
    export_map(som, tmp_path / name, WEIGHTS[[2, 3, 5]], feature_names=["a", "b"])
    assert (tmp_path / name).read_bytes() == text.encode()


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["m.cod", "m.wts"])
def test_sparse_map_comes_back_exactly(tmp_path, name, dtype, metric):
    X = sparse.csr_array(sparse.random(40, 300, 0.01, dtype=dtype, random_state=0))
    som = SOM((2, 3), grid="hex", metric=metric, epochs=2, random_state=0).fit(X)
    export_map(som, tmp_path / name)
    assert not {"dense", "all columns"} & som._codebook.weights.cache.keys()
    back = import_map(tmp_path / name, metric=metric, **({"grid": "hex"} if "wts" in name else {}))
    # A cosine map scales its units to length 1 again, which can move the last digit.
    slack = 4 * np.finfo(dtype).eps if metric == "cosine" else 0
    np.testing.assert_allclose(back.codebook_, som.codebook_, rtol=slack, strict=True)
    assert back.grid_ == som.grid_


@pytest.mark.parametrize(
    "change",
    [
        str,
        str.upper,
        str.rstrip,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(" ", "\t").replace("%", "% "),
        lambda text: "#note\n" + text.replace("\n", " \n\n# a comment\n"),
        lambda text: text.replace("4.5\n", "4.5 setosa 7\n"),
    ],
)
@pytest.mark.parametrize(("name", "text"), [("m.COD", COD), ("m.wts", WTS)])
def test_spellings(tmp_path, name, text, change):
    som = read(tmp_path, name, change(text))
    np.testing.assert_array_equal(som.codebook_, WEIGHTS)
    assert som.shape_ == (2, 3)


def test_header_fields(tmp_path):
    som = read(tmp_path, "m.cod", COD.replace("4.5\n", "4.5 3\n") + "#n\ta b\n", toroidal=True)
    assert (som.neighborhood, som.toroidal) == ("bubble", True)
    assert list(som.feature_names_in_) == ["a", "b"]
    assert som.positions_[:, 0].tolist() == [0, 1, 2, 0.5, 1.5, 2.5]
    assert read(tmp_path, "m.wts", "% 2 3 1\n% 2\n% 1 1\n" + BODY).grid_.toroidal


def test_classifier_with_spaces_in_names(tmp_path):
    frame = pd.DataFrame(WEIGHTS, columns=["petal  length", "größe"])
    model = SOMClassifier((2, 3), epochs=2, random_state=0).fit(frame, [0, 0, 0, 1, 1, 1])
    export_map(model, tmp_path / "m.cod")
    assert "\n#n petal_length größe\n" in (tmp_path / "m.cod").read_text("utf-8")
    winners = import_map(tmp_path / "m.cod").predict(frame)
    export_map(model, tmp_path / "m.bm")
    matches = np.loadtxt(tmp_path / "m.bm", comments="%")
    np.testing.assert_array_equal(matches[:, 1] * 3 + matches[:, 2], winners)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m.cod", "", "line 1: expected the header"),
        ("m.cod", WTS, "line 1: expected the header"),
        ("m.wts", COD, "line 1: expected the header"),
        ("m.cod", COD.replace("hexa", "ring"), "line 1: the lattice"),
        ("m.cod", COD.replace("3 2", "0 2"), "line 1: the number of columns"),
        ("m.wts", "%2 3\n%" + "9" * 5000, "line 2: the number of features"),
        ("m.wts", "%2 3\n%2000000000\n" + BODY, "line 3: expected 2,000,000,000 weights"),
        ("m.wts", "%2000000000 2000000000\n%2\n" + BODY, "line 8: the file ends after 6"),
        ("m.cod", COD[:-6], "line 6: the file ends after 5 of 6"),
        ("m.wts", NOTE + WTS[:-3], "line 9: the file seems cut off"),
        ("m.cod", COD + "1 1\n", "line 8: there are more units"),
        ("m.cod", "1" + COD[1:], "line 2: expected 1 weights, but '0.5'"),
        ("m.wts", WTS.replace("4.5", "4.5 1"), "line 6: expected 2 weights, but '1'"),
        ("m.cod", COD.replace("4.5", "4,5"), "line 5: '4,5' is not a number"),
        ("m.cod", COD.replace("4.5", "x"), "line 5: 'x' is not a number"),
        ("m.cod", COD.replace("4.5", "nan"), "line 5: 'nan' is not a finite"),
        ("m.wts", NOTE + WTS.replace("4.5", "1e60"), "line 7: '1e60' is not a finite float32"),
        ("m.cod", "#n a\n" + COD, "line 1: expected 2 names"),
        ("m.cod", COD.encode() + b"# \xe4\n", "line 8: this is not UTF-8"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_damaged_files(tmp_path, name, text, message):
    with pytest.raises(ValueError, match=f"{name}, {message}"):
        read(tmp_path, name, text)


def test_refusals_leave_the_old_file(som, tmp_path):
    for name, message in [
        ("m.bm", "pass the rows as X"),
        ("m.cod", "2 names"),
        ("m.txt", "suffix"),
    ]:
        (tmp_path / name).write_text("old")
        with pytest.raises(ValueError, match=message):
            export_map(som, tmp_path / name, feature_names=["a"])
        assert (tmp_path / name).read_text() == "old"
    for unfitted in SOM(), SOMClassifier():
        with pytest.raises(NotFittedError):
            export_map(unfitted, tmp_path / "new.cod")
    assert len(list(tmp_path.iterdir())) == 3
