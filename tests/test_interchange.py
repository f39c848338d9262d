"""SOM_PAK and ESOM files, against literal text on a map of 2 rows and 3 columns."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sparsom.classifier import SOMClassifier
from sparsom.cli import main
from sparsom.io import export_map, import_map
from sparsom.io.maps.reading import read_map
from sparsom.io.maps.writing import write_map
from sparsom.som import SOM

WEIGHTS = np.array([[0, 0.5], [1, 0.5], [2, 0.5], [0, 4.5], [1, 4.5], [2, 4.5]], dtype=np.float32)
BODY = "0 0.5\n1 0.5\n2 0.5\n0 4.5\n1 4.5\n2 4.5\n"
COD, WTS = "2 hexa 3 2 bubble\n" + BODY, "%2 3\n%2\n" + BODY
NOTE = "# sparsom dtype float32\n"
NOTES = NOTE + "# sparsom metric euclidean\n"
WTS_NOTES = (NOTES + "# sparsom grid rect\n# sparsom neighborhood gaussian\n").replace("#", "%")
both_formats = pytest.mark.parametrize("name", ["m.cod", "m.wts"])


@pytest.fixture
def som():
    return SOM.from_codebook(WEIGHTS, (2, 3))


def read(folder, name, text, **parameters):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return import_map(folder / name, **parameters)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("m.cod", "2 rect 3 2 gaussian\n#n a b\n" + NOTES + "# sparsom toroidal 0\n" + BODY),
        ("m.WTS", "%2 3 0\n%2\n%1\t1\n%a\tb\n" + WTS_NOTES + BODY.replace(" ", "\t")),
        ("m.umx", "%2 3\n2.5\t2.0\t2.5\n2.5\t2.0\t2.5\n"),
        ("m.bm", "%2 3 0\n%3\n0\t0\t2\n1\t1\t0\n2\t1\t2\n"),
    ],
)
def test_written_text(som, tmp_path, name, text):
    export_map(som, tmp_path / name, WEIGHTS[[2, 3, 5]], feature_names=["a", "b"])
    assert (tmp_path / name).read_bytes() == text.encode()


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@both_formats
def test_sparse_map_comes_back_exactly(tmp_path, name, dtype, metric):
    X = sparse.csr_array(sparse.random(40, 300, 0.01, dtype=dtype, random_state=0))
    som = SOM((2, 3), grid="hex", metric=metric, epochs=2, random_state=0).fit(X)
    export_map(som, tmp_path / name)
    assert not {"dense", "all columns"} & som._codebook.weights.cache.keys()
    back = import_map(tmp_path / name)
    # A cosine map scales its units to length 1 again, which can move the last digit.
    slack = 4 * np.finfo(dtype).eps if metric == "cosine" else 0
    np.testing.assert_allclose(back.codebook_, som.codebook_, rtol=slack, strict=True)
    assert (back.grid_, back.metric) == (som.grid_, metric)
    assert not hasattr(back, "feature_names_in_")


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
        ("m.wts", WTS.replace("2 3", "2 3 maybe"), "line 1: the torus flag"),
        ("m.cod", COD + "# sparsom metric taxi\n", "line 8: the metric must be"),
        ("m.cod", "# sparsom center [1, 2\n" + COD, "line 1: the list after 'sparsom center'"),
        ("m.cod", "# sparsom center [1, 2]\n" + COD, "line 1: expected 2 centers and scales"),
        ("m.cod", "# sparsom center [1, 2]\n# sparsom scale [1, 0]\n" + COD, "line 2: centers"),
        ("m.cod", COD + "# sparsom center [1, 2]\n# sparsom scale [1, 1]\n", "line 9: the centers"),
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


@pytest.mark.parametrize("delimiter", [None, "\t"])
def test_esom_files_are_tables_behind_percent_lines(tmp_path, delimiter):
    som = SOM((2, 3), toroidal=True, epochs=2, random_state=0).fit(WEIGHTS)
    scaling = np.array([10.0, 0]), np.array([2.0, 4])
    tables = {
        "m.wts": som.codebook_.astype(float) * [2, 4] + [10, 0],
        "m.umx": som.u_matrix(),
        "m.bm": np.column_stack([range(6), *np.divmod(som.labels_, 3)]),
    }
    for name, table in tables.items():
        write_map(som, tmp_path / name, feature_names=["# a\nb", "5 %"], scaling=scaling)
        found = np.loadtxt(tmp_path / name, table.dtype, comments="%", delimiter=delimiter)
        np.testing.assert_allclose(found, table, rtol=1e-9 if "wts" in name else 0)
        assert (tmp_path / name).read_text().startswith("%2 3\n" if "umx" in name else "%2 3 1\n")


@pytest.mark.parametrize(
    "names", [["a b", "größe\t"], ["1", "2"], ["C1", "C2"], ["sparsom", "dtype"], ["", "#%"]]
)
@both_formats
def test_settings_and_names_come_back(tmp_path, name, names):
    settings = {"grid": "hex", "toroidal": True, "neighborhood": "bubble", "metric": "cosine"}
    export_map(SOM.from_codebook(WEIGHTS, (2, 3), **settings), tmp_path / name, feature_names=names)
    back = import_map(tmp_path / name)
    assert settings.items() <= back.get_params().items()
    assert list(back.feature_names_in_) == names
    changed = import_map(tmp_path / name, metric="euclidean", toroidal=False)
    assert (changed.metric, changed.toroidal) == ("euclidean", False)


@pytest.mark.parametrize(("flag", "toroidal"), [("TRUE", True), ("FALSE", False), ("0", False)])
def test_wts_of_another_program(tmp_path, flag, toroidal):
    som = read(tmp_path, "m.wts", f"# made\n% 2\t3\t{flag}\n% 2\n% 1\t1\n% a b\tc\n" + BODY)
    assert (som.grid_.toroidal, list(som.feature_names_in_)) == (toroidal, ["a b", "c"])
    assert not hasattr(
        read(tmp_path, "m.wts", "%2 3\n%2\n% a remark\n" + BODY), "feature_names_in_"
    )


def test_files_of_the_first_release(tmp_path):
    names = '#n a_b c\n# sparsom names ["a b", "c"]\n'
    cod = read(tmp_path, "m.cod", "2 rect 3 2 gaussian\n" + NOTE + names + BODY)
    assert list(cod.feature_names_in_) == ["a b", "c"]
    for som in cod, read(tmp_path, "m.wts", NOTE + WTS):
        np.testing.assert_array_equal(som.codebook_, WEIGHTS, strict=True)


def test_line_too_long_for_som_pak(tmp_path, recwarn):
    def export(width, name):
        ones = np.ones((2, width), dtype=np.float32)
        export_map(SOM.from_codebook(ones, (1, 2)), tmp_path / name)

    export(5000, "m.cod")
    export(5001, "m.wts")
    assert not recwarn
    with pytest.warns(UserWarning, match="10,001 characters, and SOM_PAK refuses"):
        export(5001, "m.cod")
    assert import_map(tmp_path / "m.cod").n_features_in_ == 5001


@pytest.mark.parametrize("is_centered", [True, False])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@both_formats
def test_scaled_map_is_written_in_the_users_units(tmp_path, name, dtype, is_centered):
    rng = np.random.default_rng(0)
    trained = rng.normal(size=(6, 250)).astype(dtype) * (np.arange(250) % 3 > 0)
    trained[0] *= 1e-20
    center, scale = rng.normal(size=250) * 100 * is_centered, rng.uniform(1, 50, 250)
    som = SOM.from_codebook(sparse.csr_array(trained), (2, 3))
    write_map(som, tmp_path / name, scaling=(center, scale))
    written = np.loadtxt(tmp_path / name, comments=["%", "#"], skiprows=1)
    error = np.abs(written - center - trained * scale) / scale
    assert error.max() < (1e-8 if dtype == np.float32 else 1e-12)
    back, scaling = read_map(tmp_path / name)
    np.testing.assert_array_equal(scaling, (center, scale))
    np.testing.assert_array_equal(back.codebook_, trained, strict=True)


@both_formats
def test_standardized_model_keeps_its_answers(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    rows = np.random.default_rng(0).normal([4000, 40], [800, 5], (80, 2))
    pd.DataFrame(rows, columns=["body mass", "bill"]).to_csv("d.csv", index=False)
    for command in (
        "fit d.csv --standardize -o first",
        f"export first -o {name}",
        f"import {name} -o second",
        "predict first d.csv -o first.csv",
        "predict second d.csv -o second.csv",
    ):
        assert main(command.split()) == 0
    first, second = pd.read_csv("first.csv")["unit"], pd.read_csv("second.csv")["unit"]
    assert first.nunique() > 10
    assert first.equals(second)
