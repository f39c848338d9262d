"""Finding a file's format, and the readers of typed tables, cells and cytometry."""

import gzip
import io
import json
import pickle
import sqlite3
import subprocess
import sys
import tarfile
import zipfile
from decimal import Decimal

import anndata
import flowio
import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.io
import sparsom
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sparsom import SOM
from sparsom.io.cells.annotated import can_scan_h5ad, from_anndata, scan_h5ad
from sparsom.io.dataset import DataWarning, Options
from sparsom.io.formats import detect_format, files_of, reader_of
from sparsom.io.frames.readers import from_frame, lazy_parquet

COUNTS = np.array([[0, 2, 0, 9], [5, 0, 1, 8], [0, 0, 3, 7]])
BARCODES = ["AAA-1", "CCC-1", "GGG-1"]
SYMBOLS = ["CD3E", "TBCE", "TBCE", "CD19_Ab"]
KINDS = ["Gene Expression"] * 3 + ["Antibody Capture"]


def load(path, **options):
    return reader_of(detect_format(path))(path, Options(**options))


@pytest.fixture
def file(tmp_path):
    def write(content, name="data"):
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("format", "content"),
    [
        ("csv", "colour,shape\nred,round\nblue,square\n"),
        ("csv", "colour;shape\r\nred;round\r\nblue;square\r\n"),
        ("csv", "Private, Never-married, White\nState-gov, Divorced, Black\n"),
        (
            "csv",
            'title,abstract\nOn cats,"They sleep, and then\nthey eat."\nDogs,They bark a lot\n',
        ),
        ("csv", "topic,text\n" + 'pets,"They sleep, and\nthen they eat."\n' * 3000),
        ("csv", 'summary\n"They sleep, and then they eat."\nThey bark a lot\n'),
        ("csv", "when,x\n2024-01-01 12:30:00,1\n2024-01-01 12:31:00,2\n"),
        ("csv", "1 2 3\n4 5 6\n"),
        ("text", "When it rains, cats sleep\nIf you call, the dog comes\n"),
        ("text", "Hello, world\nGood morning, everybody here\nWell, that was it\n"),
        ("text", "\tAn indented line\n\tAnd another one\n"),
        ("text", "Poems\nThe cat sleeps\nThe dog barks\n"),
        ("text", "[draft] cats sleep\n{sic} dogs bark\n"),
        ("libsvm", "1 1:0.5 3:2\n-1 2:1\n"),
        ("libsvm", "1,2 1:0.5 3:2\n2,3 2:1\n"),
        ("jsonl", '{"a": 1}\n{"a": 2}\n'),
        ("jsonl", '[\n  {\n "a": 1}]'),
        ("lrn", "# two rows\n% 2\n% 2\n% 9\t1\n% Key\tx\n1\t0.5\n2\t0.7\n"),
        ("mtx", "%%MatrixMarket matrix array real general\n1 1\n2\n"),
    ],
    ids=lambda value: value[:20],
)
def test_text_without_a_suffix(file, format, content, encoding):
    assert detect_format(file(content.encode(encoding))) == format


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_binary_files_without_a_suffix(tmp_path, file, pack):
    frame = pd.DataFrame(COUNTS, columns=list("abcd"))
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_feather(tmp_path / "a.feather")
    pl.from_pandas(frame).write_ipc_stream(tmp_path / "a.arrow")
    np.save(tmp_path / "a.npy", COUNTS)
    sparse.save_npz(tmp_path / "a.npz", sparse.csr_array(COUNTS))
    anndata.AnnData(COUNTS).write_h5ad(tmp_path / "a.h5ad")
    for path in sorted(tmp_path.iterdir()):
        data = load(file(pack(path.read_bytes())))
        X = data.frame.to_numpy() if hasattr(data, "frame") else data.X
        assert_array_equal(sparse.csr_array(X).toarray(), COUNTS)


def test_formats_that_are_not_read_are_named(tmp_path, file):
    for name, member in (("Word", "word/document.xml"), ("zip", "a.csv")):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr(member, "")
            archive.writestr("[Content_Types].xml" if name == "Word" else "b.csv", "")
    with tarfile.open(tmp_path / "tar", "w:gz") as archive:
        archive.add(tmp_path / "zip")
    database = sqlite3.connect(tmp_path / "SQLite")
    database.execute("create table a (b)")
    database.close()
    for name, group in (("loom", "row_attrs"), ("HDF5", "weights")):
        with h5py.File(tmp_path / name, "w") as root:
            root.create_group(group)
    scipy.io.savemat(tmp_path / "MATLAB", {"X": COUNTS}, appendmat=False)
    pd.DataFrame({"a": [1]}).to_stata(tmp_path / "Stata")
    SOM((2, 2), random_state=0).fit(COUNTS).save(tmp_path / "sparsom model")
    file(pickle.dumps(COUNTS), "pickle")
    file(b"%PDF-1.7\n", "PDF")
    file(b"\x89PNG\r\n\x1a\n", "image")
    file(gzip.compress(b"X\n\0\0\0\x03\0\x04"), "R data")
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match=f"it is an? (Python )?{path.name}"):
            load(path)


def test_a_libsvm_file_is_detected_without_polars(file):
    code = (
        "import sys, pathlib; from sparsom.io.formats import detect_format;"
        "assert detect_format(pathlib.Path(sys.argv[1])) == 'libsvm';"
        "assert 'polars' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, file("1 1:0.5 3:2\n-1 2:1\n")], check=True)


def typed_frame():
    columns = {
        "x": np.float32([1, np.nan]),
        "kind": pd.Categorical(["a", None]),
        "price": [Decimal("1.5"), None],
        "vector": [np.float32([1, 2]), np.float32([3, 4])],
    }
    index = pd.MultiIndex.from_tuples([(7, "u"), (3, "v")], names=["patient", "visit"])
    return pd.DataFrame(columns, index=index)


@pytest.mark.parametrize("route", ["pandas", "arrow", "parquet", "feather"])
def test_a_frame_keeps_its_types_and_its_index(tmp_path, route):
    frame, path = typed_frame(), tmp_path / f"a[1]*.{route}"
    if route in ("pandas", "arrow"):
        table = from_frame(frame if route == "pandas" else pa.table(frame))
    else:
        getattr(frame, f"to_{route}")(path)
        table = load(path)
    assert (table.id_column, table.shown) == ("patient", ("visit",))
    assert table.frame.dtypes[:4] == [pl.Float32, pl.String, pl.Float64, pl.List(pl.Float32)]
    assert table.frame.rows() == [(1, "a", 1.5, [1, 2], 7, "u"), (None, None, None, [3, 4], 3, "v")]
    pd.testing.assert_frame_equal(frame, typed_frame())


def test_odd_pandas_columns():
    frame = pd.DataFrame(
        {
            ("a", 1): [1, "two", np.nan],
            ("a", 2): pd.array([1, None, 3]),
            ("b", ""): pd.Series([1, 2.5, pd.NA], dtype=object),
            ("c", ""): pd.to_datetime(["2024-03-01", None, None]),
            ("d", ""): [[1, 2.5], None, [3, 4]],
            ("e", ""): pd.Categorical([1, None, 2]),
        }
    )
    table = from_frame(frame)
    assert table.id_column is None
    assert table.frame.to_dict(as_series=False) == {
        "a.1": ["1", "two", None],
        "a.2": [1, None, 3],
        "b": [1, 2.5, None],
        "c": [pd.Timestamp("2024-03-01"), None, None],
        "d": [[1, 2.5], None, [3, 4]],
        "e": ["1", None, "2"],
    }
    table = from_frame(pd.DataFrame([[1, 2, 3]], columns=[0, "0", "index"], index=["r"]))
    assert (table.frame.columns, table.id_column) == (["0", "0.1", "index", "index.1"], "index.1")


def test_a_folder_of_parquet_parts(tmp_path, file):
    folder = tmp_path / "run=3" / "out"
    for name, x in (("year=2023/part.10", 2.5), ("year=2023/part.2", 1), ("year=2024/part.0", 3)):
        content = io.BytesIO()
        pl.DataFrame({"x": [x], "__null_dask_index__": [0]}).write_parquet(content)
        file(content.getvalue(), folder / f"{name}.parquet")
    for name in ("_SUCCESS", "_metadata", ".part.crc", "_temporary/a.parquet"):
        file("", folder / name)
    table = load(folder)
    assert table.frame.rows() == [(1, 0, 2023), (2.5, 0, 2023), (3, 0, 2024)]
    rows, empty = lazy_parquet(folder)
    assert (len(empty.frame), empty.id_column) == (0, "__null_dask_index__")
    assert rows[1:].collect().equals(table.frame[1:])


def test_a_stray_table_leaves_a_folder_of_documents_text(tmp_path, file):
    for name in ("a.txt", "b.txt", "index.parquet"):
        file("words", name)
    assert detect_format(tmp_path) == "text"


@pytest.mark.parametrize("style", ["lines", "array", "indented"])
def test_json_records_lose_nothing(file, style):
    records = [{"n": 1, "mixed": 1, "at": None}] * 200
    records += [{"n": 2.5, "mixed": "x", "at": {"lat": 3}, "v": [1, 0.5], "id": 2**70}]
    text = {
        "lines": "\r\n".join(map(json.dumps, records)),
        "array": json.dumps(records),
        "indented": json.dumps(records, indent=1),
    }[style]
    frame = load(file(text, "a.json")).frame
    assert frame.columns == ["n", "mixed", "at.lat", "v", "id"]
    assert frame.rows()[-2:] == [(1, "1", None, None, None), (2.5, "x", 3, [1, 0.5], str(2**70))]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a": 1}\n\n{"a": 2\n{"a": 3}\n', "line 3"),
        ('{"a": 1}\n7\n', "line 2"),
        ('[{"a": 1},\n{"a": 2}', "cut short"),
        ('{"data": [{"a": 1}, {"a": 2}]}', "'data'"),
        ('{"a": {"0": 1, "1": 2}}', "one object"),
    ],
)
def test_broken_json_names_the_place(file, text, cause):
    with pytest.raises(ValueError, match=cause):
        load(file(text, "a.jsonl"))


def market(field, value):
    return f"%%MatrixMarket matrix coordinate {field} general\n% a, b\n1 2 2\n1 1 7\n1 2 {value}\n"


@pytest.mark.parametrize(
    ("field", "value", "number"),
    [
        ("integer", "1e+05", 1e5),
        ("integer", "2.5", 2.5),
        ("real", "1.5D+03", 1500),
        ("real", "-.5", -0.5),
    ],
)
def test_matrix_market_numbers(file, field, value, number):
    assert load(file(market(field, value))).X.toarray().tolist() == [[7, number]]


@pytest.mark.parametrize("value", ["1.5+003", "1 000", "1.2.3", "0x10", "3/4", "1e", "2-1"])
def test_matrix_market_refuses_half_a_number(file, value):
    with pytest.raises(ValueError, match="line 5"):
        load(file(market("real", value)))


def cells(X):
    obs = pd.DataFrame(
        {"cell_type": pd.Categorical(["T", "B", None]), "depth": [1, 2, 3]}, BARCODES
    )
    adata = anndata.AnnData(X, obs, pd.DataFrame(index=list("abcd")))
    adata.obsm["X_pca"], adata.layers["spliced"] = COUNTS[:, :2] * 1.0, COUNTS
    return adata


@pytest.mark.parametrize("form", [np.float32, sparse.csr_matrix, sparse.csc_matrix])
def test_anndata_by_every_route(tmp_path, form):
    adata, path = cells(form(COUNTS)), tmp_path / "a.h5ad"
    adata.write_h5ad(path)
    adata.write_zarr(tmp_path / "store")
    with h5py.File(path, "r+") as root:  # so that loading the layer would fail
        root["layers/spliced"].attrs["encoding-type"] = "broken"
    routes = [
        lambda **options: from_anndata(adata, Options(**options)),
        lambda **options: load(path, **options),
        lambda **options: load(tmp_path / "store", **options),
    ]
    assert can_scan_h5ad(path) == (form is not sparse.csc_matrix)
    if can_scan_h5ad(path):
        routes.append(lambda **options: scan_h5ad(path, Options(**options)))

    def values(X):
        return sparse.csr_array(next(X.blocks()) if hasattr(X, "blocks") else X).toarray()

    for route in routes:
        data = route()
        assert_array_equal(values(data.X), COUNTS)
        assert (data.measure, data.row_names.tolist()) == ("counts", BARCODES)
        assert data.labels.tolist() == ["T", "B", None]
        assert data.columns.rows() == [("T", 1), ("B", 2), (None, 3)]
        data = route(embedding="X_pca")
        assert_array_equal(values(data.X), COUNTS[:, :2])
        assert (data.measure, data.recipe["embedding"]) == ("shared", "X_pca")
        with pytest.raises(ValueError, match="only 'X_pca'"):
            route(embedding="umap")
    assert from_anndata(cells(form(np.log1p(COUNTS))), Options()).measure == "shared"


@pytest.mark.filterwarnings("ignore::anndata.OldFormatWarning")
def test_an_h5ad_file_in_the_first_layout(tmp_path):
    X, path = sparse.csr_array(COUNTS), tmp_path / "a.h5ad"
    with h5py.File(path, "w") as root:
        root.create_group("X").update(data=X.data, indices=X.indices, indptr=X.indptr)
        root["X"].attrs.update(h5sparse_format="csr", h5sparse_shape=X.shape)
        root["obs"] = np.rec.fromarrays([np.bytes_(BARCODES), [0, 1, 0]], names="index,label")
        root["var"] = np.rec.fromarrays([np.bytes_(list("abcd"))], names="index")
        root["uns/label_categories"] = np.bytes_(["T", "B"])
    for data in (load(path), scan_h5ad(path, Options())):
        assert (data.X.shape, data.row_names.tolist()) == (COUNTS.shape, BARCODES)
        assert (data.labels.tolist(), data.measure) == (["T", "B", "T"], "counts")


@pytest.mark.parametrize("form", [np.float32, sparse.csr_matrix, sparse.csc_matrix])
def test_backed_anndata(tmp_path, form):
    cells(form(COUNTS)).write_h5ad(tmp_path / "a.h5ad")
    data = from_anndata(anndata.read_h5ad(tmp_path / "a.h5ad", backed="r"), Options())
    assert (data.X.shape, data.measure) == (COUNTS.shape, "counts")


def write_10x(file, version, prefix=""):
    matrix = io.BytesIO()
    scipy.io.mmwrite(matrix, sparse.coo_array(COUNTS.T))
    lines = [[f"ENSG{at}", SYMBOLS[at], KINDS[at]][:version] for at in range(4)]
    contents = {
        "barcodes.tsv": "\n".join(BARCODES).encode(),
        "genes.tsv" if version == 2 else "features.tsv": "\n".join(map("\t".join, lines)).encode(),
        "matrix.mtx": matrix.getvalue(),
    }
    pack, end = (bytes, "") if version == 2 else (gzip.compress, ".gz")
    return [file(pack(content), prefix + name + end) for name, content in contents.items()][-1]


def write_10x_hdf5(path, version):
    X = sparse.csc_array(COUNTS.T)
    with h5py.File(path, "w") as root:
        group = root.create_group("GRCh38" if version == 2 else "matrix")
        group.update(data=X.data, indices=X.indices, indptr=X.indptr, shape=X.shape)
        group["barcodes"] = np.bytes_(BARCODES)
        group["gene_names" if version == 2 else "features/name"] = np.bytes_(SYMBOLS)
        if version == 3:
            group["features/feature_type"] = np.bytes_(KINDS)
    return path


@pytest.mark.parametrize("prefix", ["", "GSM1_lung_"])
@pytest.mark.parametrize("version", [2, 3])
def test_10x_has_cells_as_rows(tmp_path, file, version, prefix):
    matrix = write_10x(file, version, prefix)
    for path in (tmp_path, matrix, write_10x_hdf5(tmp_path / "a.h5", version)):
        if version == 3:
            with pytest.warns(DataWarning, match="Antibody Capture"):
                data = load(path)
        else:
            data = load(path)
        width = 4 if version == 2 else 3
        assert_array_equal(data.X.toarray(), COUNTS[:, :width])
        assert data.feature_names.tolist() == ["CD3E", "TBCE", "TBCE-1", "CD19_Ab"][:width]
        assert (data.row_names.tolist(), data.measure) == (BARCODES, "counts")
    assert_array_equal(load(matrix, transpose=True).X.toarray(), COUNTS.T)


def test_10x_in_the_folder_of_its_genome(tmp_path, file):
    write_10x(file, 2, "hg19/")
    assert_array_equal(load(tmp_path).X.toarray(), COUNTS)


def test_10x_features_that_a_spreadsheet_has_saved(tmp_path, file):
    write_10x(file, 2)
    file('1,"a",Gene Expression\r\n2,b,\r\n3,c,gene expression\r\n4,d\r\n', "genes.tsv")
    assert load(tmp_path).feature_names.tolist() == list("abcd")


def test_10x_files_that_do_not_fit_together(tmp_path, file):
    write_10x(file, 2, "a_")
    file("AAA-1\n", "a_barcodes.tsv")
    with pytest.raises(ValueError, match=r"a_barcodes\.tsv 1"):
        load(tmp_path)
    write_10x(file, 2, "b_")
    with pytest.raises(ValueError, match="several samples"):
        load(tmp_path)


def write_fcs(path, events, channels, markers, **keywords):
    with open(path, "wb") as file:
        flowio.create_fcs(file, events.ravel().tolist(), channels, markers, keywords)
    return path


def test_flow_cytometry_is_compensated_and_scaled(tmp_path):
    true = np.random.default_rng(0).uniform(-100, 10_000, (20, 5))
    events = true.copy()
    events[:, [3, 2]] = true[:, [3, 2]] @ [[1, 0.3], [0.1, 1]]
    channels, markers = ["Time", "FSC-A", "FITC-A", "PE-A", "APC-A"], ["", "", "CD4", "T-bet", " "]
    path = write_fcs(
        tmp_path / "a", events, channels, markers, spillover="2,PE-A,FITC-A,1,0.3,0.1,1"
    )
    table = load(path)
    assert table.frame.columns == ["Time", "FSC-A", "CD4", "T-bet", "APC-A"]
    assert (table.shown, table.aliases) == (("Time", "FSC-A"), {"FITC-A": "CD4", "PE-A": "T-bet"})
    assert (table.measure, table.recipe) == ("shared", {"cofactor": 150})
    assert_allclose(table.frame[:, :2], true[:, :2], rtol=1e-6)
    assert_allclose(table.frame[:, 2:], np.arcsinh(true[:, 2:] / 150), atol=1e-5)
    assert_allclose(load(path, cofactor=9).frame["APC-A"], np.arcsinh(true[:, 4] / 9), rtol=1e-6)


def test_mass_cytometry_and_a_folder_of_samples(tmp_path):
    channels = ["Event_length", "Ir191Di", "Ir193Di", "Residual"]
    for name in ("day10.FCS", "day2.fcs"):
        write_fcs(tmp_path / name, np.full((2, 4), 10.0), channels, ["", "DNA", "DNA", ""])
    assert detect_format(tmp_path) == "fcs"
    assert [path.name for path in files_of(tmp_path, "fcs")] == ["day2.fcs", "day10.FCS"]
    table = load(tmp_path / "day2.fcs")
    assert table.shown == ("Event_length", "Residual")
    assert_allclose(table.frame["DNA (Ir191Di)"], np.arcsinh(10 / 5), rtol=1e-6)


def test_channels_that_are_already_compensated_are_left_alone(tmp_path):
    events, matrix = np.full((2, 2), 150.0), "2,A,B,1,0.5,0.5,1"
    path = write_fcs(tmp_path / "a.fcs", events, ["Comp-A", "Comp-B"], None, spillover=matrix)
    assert_allclose(load(path).frame, np.arcsinh(events / 150), rtol=1e-6)
    with pytest.raises(ValueError, match="needs the channel 'B'"):
        load(write_fcs(path, events, ["A", "C"], None, spillover=matrix))


def test_fcs_takes_a_pulse_once_and_an_end_that_is_one_byte_late(tmp_path):
    channels = ["V2-A", "V2-H", "V2-W", "B1-H"]
    path = write_fcs(tmp_path / "a.fcs", np.full((2, 4), 150.0), channels, None, spillover="1,V2-A")
    content = path.read_bytes()
    end = int(content[34:42])
    late = content.replace(b"%8d" % end, b"%8d" % (end + 1), 1)
    path.write_bytes(late.replace(b"$ENDDATA/%d" % end, b"$ENDDATA/%d" % (end + 1)) + b"0")
    data = sparsom.io.read(path)
    assert list(data.feature_names) == ["V2-A", "B1-H"]
    assert_allclose(data.X, np.full((2, 2), np.arcsinh(1)), rtol=1e-6)
