"""Whatever a file holds or crosses into Rust, and however often, the interpreter survives."""

import contextlib
import gc
import json
import time
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import sparsom
from hypothesis import given
from hypothesis import strategies as st
from problems import RUST, blobs, documents
from scipy import sparse
from sparsom import SOM, _native
from sparsom._backends.structures import Query
from sparsom._data.rows import native_rows

ODD_NUMBERS = [0, -1, 1, 17, 2**31 - 1, -(2**31), np.nan, np.inf, -np.inf, 1e38, 1e-45]


def mangled(data, value):
    """Mostly the value itself; sometimes with a wrong entry, length, layout or type."""
    if isinstance(value, tuple | list):
        return type(value)(mangled(data, item) for item in value)
    if isinstance(value, SimpleNamespace):
        return named(**{name: mangled(data, field) for name, field in vars(value).items()})
    if data.draw(st.integers(0, 39)):
        return value
    odd = data.draw(st.sampled_from(ODD_NUMBERS))
    if not isinstance(value, np.ndarray):
        return odd
    changed = value.copy()
    with np.errstate(all="ignore"):
        changed.flat[data.draw(st.integers(0, value.size - 1))] = np.array(odd).astype(value.dtype)
    wrong = [changed, changed, changed, value[1:], value[:0], value[::-1], value.astype("i2")]
    return data.draw(st.sampled_from(wrong))


def named(**fields):
    return SimpleNamespace(**fields)


@given(st.data(), st.sampled_from(["euclidean", "cosine"]), st.booleans(), st.booleans())
def test_malformed_arrays_raise_and_never_crash(data, metric, mostly_zero, plain):
    X = sparse.csr_array(np.float32([[1, 0, 2], [0, 3, 0], [4, 5, 0]]))
    three, rates, six, metric = np.arange(3), np.full(3, 0.5), np.ones(6), named(name=metric)
    rows = named(**native_rows(X, mostly_zero)._asdict())
    sums = named(**native_rows(sparse.vstack([X, X], dtype=float), True)._asdict())
    grid = named(rows=2, cols=3, hexagonal=False, toroidal=True)
    around = named(grid=grid, bubble=False, sigma_ratio=0.3)
    won, reach = named(sums=sums, counts=six, gaps=sums), named(neighborhood=around, radius=1.5)
    plane = named(center=rates, first=rates, second=rates, along_first=six, along_second=six)
    about = {"n_units": 6, "n_features": 3, "dtype": X.dtype, "metric": metric}
    dense = named(by_feature=np.eye(3, 16, dtype="f4"), **about)
    layer = named(won=won, reach=reach, factors=six)
    stored = data.draw(st.sampled_from([np.eye(3, 16, dtype="f4"), [layer], [layer, layer]]))
    last = named(winners=three, sample_weight=rates, reach=reach, totals=six)
    strategy = data.draw(st.sampled_from(_native.search_strategies()))
    steps = {"order": three, "rates": rates, "radii": rates, "plain": plain}
    pair = named(rows=rows, known_by_feature=rows)
    room = named(starts=np.arange(4), columns=np.zeros(3, "i4"), values=np.zeros(3, "f4"))
    trainer = _native.OnlineTrainer()
    calls = [
        (
            _native.unit_sums,
            rows,
            named(n_units=6, winners=three, sample_weight=rates),
            metric,
            plain,
        ),
        (_native.batch_update, dense, named(won=won, reach=reach, inertia=six)),
        (_native.smooth, np.ones((2, 6)), reach),
        (_native.spread, dense, plane),
        (_native.normalize, dense),
        (trainer.take_steps, dense, rows, named(rule=around, **steps)),
        (trainer.take_steps, dense, rows, named(rule=3, **steps)),
        (trainer.write_true_weights, dense),
        (_native.count_similar, pair, three.copy()),
        (_native.fill_similar, pair, 1.0, room),
    ]
    with raising_only_errors():
        codebook = _native.Codebook(mangled(data, named(stored=stored, plane=plane, **about)))
        calls += [
            (codebook.nearest, rows, named(**Query(2, True, six > 0, None, strategy)._asdict())),
            (codebook.nearest, rows, named(**Query(1, False, None, last, strategy)._asdict())),
            (codebook.distances, rows),
            (codebook.norms,),
            (codebook.write_features, 0, dense),
            (codebook.write_units, three),
        ]
    for function, *arguments in data.draw(st.lists(st.sampled_from(calls), max_size=5)):
        with raising_only_errors():
            function(RUST, *mangled(data, arguments))
    assert SOM.from_codebook([[0], [5]], (1, 2)).predict([[4]]) == 1


@contextlib.contextmanager
def raising_only_errors():
    try:
        yield
    except ValueError, TypeError, OverflowError, AttributeError:
        pass
    except BaseException as error:  # a bounds check in a kernel
        if type(error).__name__ != "PanicException":
            raise


def test_a_thousand_fits_keep_memory_flat():
    sets = (documents(60, 3000, dtype="f4")[0], blobs(100, 40)[0])

    def resident_after(fits):
        for index in range(fits):
            SOM((10, 12), algorithm=("batch", "online")[index // 2 % 2], epochs=2).fit(
                sets[index % 2]
            )
        gc.collect()
        return psutil.Process().memory_info().rss, psutil.Process().num_threads()

    (memory, threads), (memory_later, threads_later) = resident_after(100), resident_after(1000)
    assert memory_later - memory < 5e6
    assert threads_later <= threads


@pytest.mark.parametrize(
    ("shape", "X", "error"),
    [
        ((2, 2), sparse.csr_array((1, 2**31)), "limit is 2,147,483,647"),
        ((10**6, 10**6), [[1.0]], "fewer units"),
        ((10**30, 10**30), [[1.0]], "fewer units"),
        ((20_000, 20_000), np.float32([[1]]), "fewer units"),
    ],
)
def test_input_past_the_limits_is_refused(backend, shape, X, error):
    with pytest.raises((ValueError, MemoryError), match=error):
        SOM(shape, backend=backend).fit(X)


@pytest.fixture
def fuzzer(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent / "fuzz")
    return import_module("run")


@pytest.mark.parametrize("target", ["csv", "mtx", "maps", "fcs", "models"])
def test_the_fuzzer_finds_nothing_in_its_first_cases(fuzzer, target):
    assert not fuzzer.fuzz(target, seconds=60, most=10)[1]


@pytest.mark.parametrize(
    ("target", "case"),
    [
        ("sniffing", 10397),
        ("fcs", 10417),
        ("fcs", 10682),
        *(("models", n) for n in (10643, 11158, 11831, 14576, 16676)),
    ],
)
def test_cases_that_ended_badly_are_refused(fuzzer, target, case):
    assert not fuzzer.fuzz(target, seconds=60, first=case, most=1)[1]


def test_the_fuzzer_tells_a_refusal_from_a_fault(fuzzer, tmp_path, monkeypatch):
    (path := tmp_path / "a.lrn").write_text("no header")
    assert not list(fuzzer.faults_of([lambda: sparsom.io.read(path)]))
    monkeypatch.setattr("sparsom.io.sheets.som_data._lines", lambda text: {}[text])
    [(fault, _)] = fuzzer.faults_of([lambda: sparsom.io.read(path)])
    assert fault.startswith("KeyError at som_data.py")


MTX = b"%%MatrixMarket matrix "
LONG = 100_000
BAD_FILES = [
    ("a.mtx", MTX + b"array real general\n0 4\n1\n", "0 rows and 4 columns is empty"),
    ("a.mtx", MTX + b"array real symmetric\n2 3\n1\n2\n3\n4\n", "symmetric, but has 2 rows"),
    ("a.mtx", MTX + b"array real general\n4294967296 4294967296\n1\n", "promises 18,446,"),
    ("a.mtx", MTX + b"array real general\n1 " + b"9" * 30, "not valid Matrix Market"),
    ("a.mtx", MTX + b"array real \xff\n1 1\n1\n", "no Matrix Market header"),
    ("a.mtx", MTX + b"array real general\n1 1\n" + b"1" * LONG + b"x", "line 3"),
    ("a.mtx", MTX + b"array real general\n1 1\n" + b" " * LONG + b"x", "line 3"),
    ("a.svm", b"caf\xe9 1:1\n", "label 'caf.' is not UTF-8"),
    ("a.jsonl", b'{"id": [1], "a": 1}', "'id' holds lists or records"),
    ("a.jsonl", b'{"a": 1}\n{"a": ' + b"9" * 5000 + b"}", "line 2 has a number that is too long"),
    ("a.jsonl", b'{"a": 0.5}\n{"a": ' + b"9" * 400 + b"}", "line 2.*infinit"),
    ("a.jsonl", b'{"a": ' + b"[" * 10 * LONG, "line 1 is nested too deeply"),
]


@pytest.mark.parametrize(("name", "content", "cause"), BAD_FILES, ids=range(len(BAD_FILES)))
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        sparsom.io.read(tmp_path / name)


def test_blank_lines_and_long_numbers_take_no_time(tmp_path):
    (tmp_path / "data").write_text("\n" * 100 + "1,2\n3,4\n")
    (tmp_path / "a.cod").write_text("1 rect 1 1 bubble\n5 " + "1" * LONG + "x\n")
    start = time.process_time()
    assert sparsom.io.read(tmp_path / "data").X.tolist() == [[1, 2], [3, 4]]
    assert sparsom.io.import_map(tmp_path / "a.cod").codebook_.tolist() == [[5]]
    assert time.process_time() - start < 10


def test_a_json_text_may_end_within_an_emoji(tmp_path):
    (tmp_path / "a.jsonl").write_text(r'{"a\ud83d": 1, "label": "\ud83d\ude00 cut \ud83d"}')
    data = sparsom.io.read(tmp_path / "a.jsonl")
    assert (*data.feature_names, *data.labels) == ("a\ufffd", "\U0001f600 cut \ufffd")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"$PAR", b"$PAX", "lacks the keyword 'PAR'"),
        (b"$PAR/3", b"$PAR/x", "keywords are damaged"),
        (b"0.25", b"nan ", "spillover matrix is damaged"),
        (b"0.25", b"0.2x", "spillover matrix is damaged"),
        (b"2,PE", b"3,PE", "spillover matrix is damaged"),
    ],
)
def test_damaged_fcs_keywords_are_named(fuzzer, tmp_path, old, new, cause):
    whole = fuzzer.damaged_data.fcs("2,PE,APC,1,0.25,0,1")
    (tmp_path / "a.fcs").write_bytes(whole.replace(old, new))
    with pytest.raises(ValueError, match=cause):
        sparsom.io.read(tmp_path / "a.fcs")


def edit_file(path, edit):
    """``edit`` gets the arrays, and the state of the outermost estimator as its list of pairs."""
    arrays = dict(np.load(path))
    header = json.loads(arrays["header"].tobytes())
    edit(arrays, header["model"]["estimator"][2]["dict"])
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(path, **arrays)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("n_rows_seen_", None, "n_rows_seen is wrong"),
        ("memory_", np.ones(4, "f4"), "memory is wrong"),
        ("labels_", np.zeros(20, "u8"), "labels is wrong"),
        ("unseen_features_", np.array([3]), "unseen_features are out of range"),
        ("feature_names_in_", np.array(["a"], dtype=object), "do not fit its 3 features"),
        ("_ties", (np.zeros((2, 2), "u1"), np.zeros((2, 2)), -np.ones(4)), "ties is wrong"),
    ],
)
def test_a_model_with_a_wrong_attribute_does_not_load(tmp_path, name, value, cause):
    setattr(som := SOM((2, 2), epochs=1).fit(blobs(20, 3)[0]), name, value)
    som.save(tmp_path / "model")
    with pytest.raises(ValueError, match=f"damaged.*{cause}"):
        sparsom.load(tmp_path / "model")


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda _, state: state.pop(0), "is missing"),
        (lambda _, state: state.append(["predict", 1]), "unknown attribute, 'predict'"),
    ],
)
def test_a_model_has_exactly_its_attributes(tmp_path, edit, cause):
    SOM((2, 2), epochs=1).fit(blobs(20, 3)[0]).save(path := tmp_path / "model.npz")
    edit_file(path, edit)
    with pytest.raises(ValueError, match=cause):
        sparsom.load(path)


@pytest.mark.parametrize("wrong", [{"feature_names": ["a"]}, {"levels": {"a": 1}}, {"dtype": "x"}])
def test_a_model_with_a_wrong_recipe_does_not_load(tmp_path, wrong):
    model = sparsom.fit(blobs(20, 3)[0], shape=(2, 2), epochs=1)
    model.recipe |= wrong
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match=f"damaged.*its {next(iter(wrong))}"):
        sparsom.load(tmp_path / "model")


@pytest.mark.parametrize("X", [blobs(20, 3)[0], documents(30)[0]], ids=["dense", "sparse"])
def test_weights_whose_distances_overflow_do_not_load(tmp_path, X):
    def enlarge(arrays, state):
        (codebook,) = dict(state)["_codebook"].values()
        first = codebook[0] if isinstance(codebook[0], dict) else codebook[0][0][0]["csr"][0]
        arrays[first["array"]] *= 1e200

    SOM((2, 2), epochs=1).fit(X.astype("f8")).save(path := tmp_path / "model.npz")
    edit_file(path, enlarge)
    with pytest.raises(ValueError, match="weights are too large"):
        sparsom.load(path)


@pytest.mark.parametrize(("dtype", "largest"), [("f4", 3e17), ("f8", 9e99)])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_map_of_the_largest_values_loads(tmp_path, dtype, largest, container):
    X = container(largest * np.eye(40, 40 if container is sparse.csr_array else 1, dtype=dtype))
    (som := SOM((3, 3), epochs=2).fit(X)).save(tmp_path / "model")
    assert sparsom.load(tmp_path / "model").predict(X).tolist() == som.labels_.tolist()


def test_a_model_in_the_other_byte_order_loads(tmp_path):
    def swap(arrays, _):
        arrays |= {name: a.astype(a.dtype.newbyteorder()) for name, a in arrays.items()}

    (som := SOM((2, 2)).fit(X := blobs(20, 3)[0])).save(path := tmp_path / "model.npz")
    edit_file(path, swap)
    assert sparsom.load(path).predict(X).tolist() == som.labels_.tolist()


def test_a_column_of_lists_may_be_mostly_missing(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"a": 1, "tags": [7]}\n{"a": 2}\n{"a": 4}\n')
    assert sparsom.io.read(tmp_path / "a.jsonl").X.tolist() == [[1], [2], [4]]
