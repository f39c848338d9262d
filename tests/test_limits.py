"""Limits on memory, sizes that a file only claims, and integers that float32 cannot hold."""

import gzip
import tracemalloc
from contextlib import contextmanager
from types import SimpleNamespace
from zipfile import ZIP_DEFLATED, ZipFile

import h5py
import numpy as np
import psutil
import pytest
import sparsom
import xlsxwriter
from numpy.testing import assert_array_equal
from scipy import sparse
from sparsom import SOM
from sparsom._support import machine
from sparsom.cli import main
from sparsom.io import export_map, read, read_for, scan

MB = 10**6
FREE = 4000 * MB
V1, V2 = "sys/fs/cgroup/memory", "sys/fs/cgroup"


@pytest.fixture
def system(tmp_path, monkeypatch):
    """Makes a mock ``/proc`` and ``/sys``, on a machine with ``FREE`` bytes."""
    monkeypatch.setattr(machine, "_ROOT", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=FREE))
    monkeypatch.delattr(psutil, "RLIMIT_AS", raising=False)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())

    return write


def group(version, path, limit, private=0, shared=0):
    """The files of a cgroup, from sizes in MB. Its page cache can be reclaimed."""
    if version == 1:
        stat = f"rss 1\ntotal_cache {90 * MB}\ntotal_rss {private * MB}\ntotal_shmem {shared * MB}"
        text = str(limit * MB if limit else 9223372036854771712)
        files = {"memory.limit_in_bytes": text, "memory.stat": stat}
    else:
        stat = f"anon {private * MB}\nfile {90 * MB}\nshmem {shared * MB}"
        files = {"memory.max": str(limit * MB if limit else "max"), "memory.stat": stat}
    return {f"{V1 if version == 1 else V2}{path}/{name}": f"{t}\n" for name, t in files.items()}


def member(version, path):
    lines = f"5:cpu,cpuacct:/other\n4:memory:{path}\n0::/\n" if version == 1 else f"0::{path}\n"
    return {"proc/self/cgroup": lines}


def mounted(version, top, place):
    kind = "cgroup cgroup rw,memory" if version == 1 else "cgroup2 cgroup2 rw"
    other = "37 36 0:33 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu"
    return {"proc/self/mountinfo": f"{other}\n40 36 0:36 {top} /{place} rw shared:9 - {kind}\n"}


@pytest.fixture(params=[1, 2])
def version(request):
    return request.param


def test_a_containers_memory_limit_counts(system, version):
    system(group(version, "", 300, 200))
    with pytest.raises(MemoryError, match=r"0\.10 GB is free"):
        SOM((100, 100)).fit(np.ones((3, 3000)))


@pytest.mark.parametrize(
    ("job", "step", "task", "left"),
    [
        (None, None, None, FREE // MB),
        (None, None, 500, 400),
        (900, None, None, 600),
        (900, 700, 800, 500),
        (450, 700, 400, 150),
        (250, None, None, 0),
    ],
)
def test_the_tightest_of_a_cgroup_and_its_ancestors_holds(system, version, job, step, task, left):
    system(member(version, "/job/step:0/task") | group(version, "/job/sibling", 1))
    system(group(version, "/job", job, 300) | group(version, "/job/step:0", step, 200))
    system(group(version, "/job/step:0/task", task, 100))
    assert machine.available_memory() == left * MB


def test_shared_memory_is_not_free(system, version):
    system(member(version, "/job") | group(version, "/job", 1000, 100, shared=700))
    assert machine.available_memory() == 200 * MB


def test_a_mount_may_start_at_the_containers_group(system, version):
    system(mounted(version, "/pods/a\\040b", V1 if version == 1 else V2))
    system(member(version, "/pods/a b/job") | group(version, "", 900) | group(version, "/job", 500))
    assert machine.available_memory() == 500 * MB


def test_a_mount_may_be_anywhere(system):
    system(mounted(2, "/", f"{V2}/unified") | member(2, "/job") | group(2, "/unified/job", 500))
    assert machine.available_memory() == 500 * MB


def test_a_group_that_the_process_is_outside_of_does_not_count(system):
    system(member(2, "/../elsewhere") | group(2, "", 500))
    assert machine.available_memory() == FREE


def test_version_1_tells_of_hidden_ancestors(system):
    system(member(1, "/") | group(1, "", None))
    system({f"{V1}/memory.stat": f"hierarchical_memory_limit {500 * MB}\ntotal_rss {100 * MB}\n"})
    assert machine.available_memory() == 400 * MB


@pytest.mark.parametrize("stat", [None, b"", b"anon\n\n1 2 3\ntotal_rss lots\n\xff"])
def test_a_limit_holds_without_statistics(system, version, stat, monkeypatch):
    files = group(version, "/job", 500)
    files = {name: stat if name.endswith("stat") else text for name, text in files.items()}
    system(member(version, "/job") | {name: t for name, t in files.items() if t is not None})
    own = SimpleNamespace(rss=150 * MB, shared=50 * MB)
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: own)
    assert machine.available_memory() == 400 * MB


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"proc/self/cgroup": b"\xff\n::\n0::/\0\n", "proc/self/mountinfo": b"- cgroup2\n\xff"},
        {"proc/self/cgroup/folder": "", f"{V2}/memory.max/folder": ""},
        {f"{V2}/memory.max": "", f"{V1}/memory.limit_in_bytes": "-1"},
    ],
)
def test_unreadable_files_set_no_limit(system, files):
    system(files)
    assert machine.available_memory() == FREE


@contextmanager
def little_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < 50 * MB
    finally:
        tracemalloc.stop()


def two_values(folder, kind, shape):
    """A tiny file of this shape."""
    X = sparse.coo_array(([1.0, 2.0], ([0, 1], [0, 1])), shape)
    path = folder / f"data.{kind if kind in ('mtx', 'svm') else 'npz'}"
    if kind == "mtx":
        header = "%%MatrixMarket matrix coordinate real general"
        path.write_text(f"{header}\n{shape[0]} {shape[1]} 2\n1 1 1\n2 2 2\n")
    elif kind == "svm":
        path.write_text(f"{shape[0]} {shape[1]} 1\n0 0:1\n0 1:2\n")
    else:
        sparse.save_npz(path, X.asformat(kind))
    return path


@pytest.mark.parametrize("kind", ["mtx", "coo", "csc", "dia", "svm"])
def test_rows_that_are_only_claimed_are_refused(tmp_path, kind):
    path = two_values(tmp_path, kind, (300_000_000, 2))
    with little_memory(), pytest.raises(ValueError, match="300,000,000 rows"):
        read(path)


@pytest.mark.parametrize("kind", ["mtx", "coo", "csr", "svm"])
def test_wide_files_are_read_but_not_transposed(tmp_path, kind):
    path = two_values(tmp_path, kind, (2, 2_000_000_000))
    with little_memory():
        assert read(path).X.shape == (2, 2_000_000_000)
        with pytest.raises(ValueError, match="2,000,000,000 columns, which would become rows"):
            read(path, transpose=True)


@pytest.mark.parametrize("kind", ["mtx", "coo", "csc"])
def test_a_tall_file_may_be_transposed_into_a_wide_one(tmp_path, kind):
    path = two_values(tmp_path, kind, (2_000_000_000, 2))
    with little_memory():
        X = read(path, transpose=True).X
    assert (X.format, X.shape, X.data.tolist()) == ("csr", (2, 2_000_000_000), [1, 2])


def test_many_empty_rows_are_read(tmp_path):
    assert read(two_values(tmp_path, "mtx", (2**24, 2))).X.shape == (2**24, 2)
    rows = np.arange(0, 17_000_000, 100)
    X = sparse.coo_array((np.ones(len(rows)), (rows, 0 * rows)), (17_000_000, 1))
    sparse.save_npz(tmp_path / "tall.npz", X)
    assert read(tmp_path / "tall.npz").X.shape == X.shape


def test_an_archive_must_fit_when_unpacked(tmp_path, monkeypatch):
    path = two_values(tmp_path, "csr", (10_000_000, 2))
    monkeypatch.setattr(machine, "available_memory", lambda: 30 * MB)
    with pytest.raises(MemoryError, match="Unpacking"):
        read(path)


def run(*words):
    return main([str(word) for word in words])


def test_standardizing_a_hollow_width_is_refused(tmp_path, capsys):
    path = two_values(tmp_path, "svm", (2, 2_000_000_000))
    with little_memory():
        assert run("fit", path, "--standardize", "-o", tmp_path / "map") == 1
    assert "cannot standardize 2,000,000,000 columns" in capsys.readouterr().err


def test_standardizing_needs_memory_for_each_column(tmp_path, monkeypatch, capsys):
    fit = ("fit", two_values(tmp_path, "svm", (2, 2**20)), "--standardize", "-o", tmp_path / "map")
    assert run(*fit) == 0
    monkeypatch.setattr(machine, "available_memory", lambda: 50 * MB)
    assert run(*fit) == 1
    assert "Standardizing 1,048,576 columns needs" in capsys.readouterr().err


def test_centring_sparse_rows_needs_memory_for_each_cell(tmp_path, monkeypatch):
    np.save(tmp_path / "dense.npy", np.eye(3, 1000))
    assert run("fit", tmp_path / "dense.npy", "--standardize", "-o", tmp_path / "map") == 0
    monkeypatch.setattr(machine, "available_memory", lambda: 100 * MB)
    with pytest.raises(MemoryError, match="Centring 50,000 sparse rows"):
        sparsom.load(tmp_path / "map").predict(two_values(tmp_path, "mtx", (50_000, 1000)))


@pytest.mark.parametrize("suffix", [".cod", ".wts"])
@pytest.mark.parametrize(("shape", "width"), [("1x2", 2_000_000_000), ("30x40", 2**24)])
def test_exporting_gigabytes_of_zeros_is_refused(tmp_path, capsys, suffix, shape, width):
    model, output = tmp_path / "map", tmp_path / f"map{suffix}"
    assert run("fit", two_values(tmp_path, "svm", (2, width)), "--shape", shape, "-o", model) == 0
    with little_memory():
        with pytest.raises(ValueError, match=f"uses 2 of its {width:,} columns"):
            export_map(sparsom.load(model), output)
        assert run("export", model, "-o", output) == 1
        assert run("export", model, "-o", tmp_path / "map.umx") == 0
        assert run("export", model, "-o", tmp_path / "map.bm") == 0
    assert "GB of zeros" in capsys.readouterr().err
    assert not output.exists()


def test_an_export_must_fit_on_its_disk(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(total=MB, free=100))
    with pytest.raises(OSError, match="would take at least"):
        export_map(SOM((3, 3)).fit(np.eye(9)), tmp_path / "map.cod")
    assert not list(tmp_path.iterdir())


def test_a_small_map_of_hashed_columns_is_exported(tmp_path):
    som = SOM((1, 2)).fit(read(two_values(tmp_path, "svm", (2, 2**20))).X)
    export_map(som, tmp_path / "map.wts")
    assert len((tmp_path / "map.wts").read_text().splitlines()[-1].split()) == 2**20


@pytest.fixture(params=[(), ("--on-disk",)], ids=["in memory", "on disk"])
def where(request):
    return request.param


def fit_column(folder, values, *flags):
    (folder / "data.svm").write_text("".join(f"0 1:{value}\n" for value in values))
    assert run("fit", folder / "data.svm", "--shape", "1x2", "-o", folder / "map", *flags) == 0
    return sparsom.load(folder / "map")


def test_large_integers_in_libsvm_stay_apart(tmp_path, where):
    values = [1_700_000_000 + step for step in (0, 1, 40, 41)]
    som = fit_column(tmp_path, values, *where)
    assert som.labels_.tolist() in ([0, 0, 1, 1], [1, 1, 0, 0])
    assert read_for(som, tmp_path / "data.svm").X.data.tolist() == values


@pytest.mark.parametrize(
    ("value", "flags", "dtype"),
    [
        (2**24 - 1, (), "float32"),
        (2**24, (), "float64"),
        (-(2**24) - 1, (), "float64"),
        (1e39, (), "float64"),
        (2**24 + 1, ("--dtype", "float32"), "float32"),
        (3, ("--dtype", "float64"), "float64"),
    ],
)
def test_the_type_follows_the_largest_value(tmp_path, where, value, flags, dtype):
    som = fit_column(tmp_path, [1, "nan", value, 2], *where, *flags)
    assert som.codebook_.dtype == read_for(som, tmp_path / "data.svm").X.dtype == dtype


def test_a_large_value_in_a_later_file_widens_every_block(tmp_path, monkeypatch):
    monkeypatch.setattr("sparsom._data.sources.BLOCK_VALUES", 4)
    values = [0.1] * 20 + [2**24 + 1] + [0.1] * 9
    for name, part in (("a.svm", values[:10]), ("b.svm", values[10:])):
        (tmp_path / name).write_text("".join(f"0 1:{value}\n" for value in part))
    X = scan([tmp_path / "a.svm", tmp_path / "b.svm"], prefer_float32=True).X
    assert X.dtype == np.float64
    assert_array_equal(np.concatenate([block.data for block in X.blocks()]), values)


def test_a_fault_after_a_large_value_is_named(tmp_path):
    (tmp_path / "data.svm").write_text("0 1:1e39\n0 1:x\n")
    with pytest.raises(ValueError, match="line 2, at '1:x'"):
        read(tmp_path / "data.svm", prefer_float32=True)


@pytest.fixture
def free_40_mb(system):
    system(group(2, "", 40) | member(2, "/"))


@pytest.mark.parametrize("suffix", [".csv", ".svm", ".mtx", ".npy", ".fcs", ".xlsx"])
def test_unpacking_stops_before_memory_is_full(tmp_path, free_40_mb, suffix):
    (path := tmp_path / f"a{suffix}.gz").write_bytes(gzip.compress(b" " * MB) * 1000)
    with pytest.raises(MemoryError, match=r"content of .* is over 0\.02 GB"):
        read(path)


@pytest.mark.parametrize(
    ("name", "piece", "times"),
    [("a.svm", "1 1:2\n", MB), ("a.csv", "1,2\n", 2 * MB), ("a.csv", "1.5,", MB)],
)
def test_text_whose_values_cannot_fit_is_not_parsed(tmp_path, free_40_mb, name, piece, times):
    (tmp_path / name).write_text(piece * times)
    with pytest.raises(MemoryError, match=f"Reading .*{name} needs"):
        read(tmp_path / name)


def test_records_with_keys_of_their_own_are_refused_early(tmp_path, free_40_mb):
    (tmp_path / "a.jsonl").write_text("".join(f'{{"k{row}": 1}}\n' for row in range(50_000)))
    with pytest.raises(MemoryError, match=r"Up to line 1,\d+, .* the same few keys"):
        read(tmp_path / "a.jsonl")


def test_a_10x_file_that_claims_billions_of_values_is_refused(tmp_path, free_40_mb):
    with h5py.File(tmp_path / "a.h5", "w") as root:
        root["matrix/barcodes"], root["matrix/indptr"] = [b"a"], [0, 1]
        for name in ("matrix/data", "matrix/indices"):
            root.create_dataset(name, (4 * 10**9,), "i4", chunks=(2**16,))
    with pytest.raises(MemoryError, match=r"needs 32\.00 GB"):
        read(tmp_path / "a.h5")


def workbook(path, more):
    """A small table in the sheet "good", and the same with ``more`` rows of XML in "odd"."""
    with xlsxwriter.Workbook(plain := path.with_name("plain.xlsx")) as book:
        for sheet in map(book.add_worksheet, ("good", "odd")):
            sheet.write_column("A1", ["a", 1, 3])
            sheet.write_column("B1", ["b", 2, 4])
    with ZipFile(plain) as old, ZipFile(path, "w", ZIP_DEFLATED) as new:
        for name in old.namelist():
            content = old.read(name)
            if name.endswith("sheet2.xml"):
                content = content.replace(b"A1:B3", b"A1:XFD1048576")
                content = content.replace(b"</sheetData>", more + b"</sheetData>")
            new.writestr(name, content)
    return path


def test_a_stray_cell_in_a_workbooks_far_corner_is_named(tmp_path):
    path = workbook(tmp_path / "a.xlsx", b'<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>')
    with pytest.raises(
        MemoryError, match="'odd', with cells up to row 1,048,576 and column 16,384"
    ):
        read(path)
    assert read(path, sheet="good").X.tolist() == [[1, 2], [3, 4]]


def test_a_far_cell_with_only_a_style_is_harmless(tmp_path):
    path = workbook(tmp_path / "a.xlsx", b'<row r="1048576"><c r="XFD1048576" s="0"/></row>')
    assert read(path, sheet="odd").X.tolist() == [[1, 2], [3, 4]]


def test_a_workbook_must_fit_when_unpacked(tmp_path, free_40_mb):
    with pytest.raises(MemoryError, match="Unpacking this workbook"):
        read(workbook(tmp_path / "a.xlsx", b" " * 50 * MB), sheet="odd")


def test_memory_that_runs_out_while_reading_names_the_file(tmp_path, monkeypatch):
    (tmp_path / "a.svm").write_text("0 1:1\n")
    monkeypatch.setattr("sparsom.io.libsvm.parse_rows", lambda *_: bytes(2**60))
    with pytest.raises(MemoryError, match=r"a\.svm does not fit in memory"):
        read(tmp_path / "a.svm")


def test_sparse_units_are_written_out_only_if_they_fit(monkeypatch):
    X = sparse.random_array((50, 5000), density=0.004, format="csr", rng=0)
    codebook = SOM((70, 70), epochs=1, radius=(99, 99)).fit(X)._codebook
    monkeypatch.setattr(machine, "available_memory", lambda: 40 * MB)
    with pytest.raises(MemoryError, match="Writing out 4,900 units"):
        codebook.backend.unit_weights(codebook.weights, np.arange(4900))
