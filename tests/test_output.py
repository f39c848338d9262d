"""Where results go, and how CSV is spelled, whatever the shell and the locale."""

import io
import os
import subprocess
import sys
from contextlib import redirect_stdout, suppress

import numpy as np
import pytest
import sparsom
from sparsom._support.files import replacing
from sparsom.cli import output
from sparsom.cli.output import write_csv

posix = pytest.mark.skipif(os.name != "posix", reason="needs descriptors with names, and sh")
FIT = "fit d.csv --label-column 種類 --epochs 2"
LOCALES = [
    {"PYTHONIOENCODING": "cp1252"},
    {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"},
]


@pytest.fixture
def shell(tmp_path):
    rows = "".join(f"{i % 7}.5,{i % 5}.25,{'éł'[i % 2]}\n" for i in range(30))
    (tmp_path / "d.csv").write_text("a,b,種類\n" + rows, "utf-8")
    package_folder = os.path.dirname(os.path.dirname(os.path.abspath(sparsom.__file__)))

    def run(command, **variables):
        return subprocess.run(
            ["sh", "-c", f'"$0" -m sparsom {command}', sys.executable],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": package_folder} | variables,
            capture_output=True,
            check=False,
        )

    return run


@pytest.fixture(params=["few cells", "many cells"])
def csv_of(request, monkeypatch, tmp_path):
    if request.param == "many cells":
        monkeypatch.setattr(output, "_MANY_CELLS", 0)

    def written(columns):
        write_csv(columns, str(tmp_path / "out.csv"))
        return (tmp_path / "out.csv").read_bytes().decode()

    return written


@pytest.mark.parametrize(
    ("values", "cells"),
    [
        (np.array([1.0, np.nan, -0.0, 1e-5, 1e16, -np.inf]), "1.0||-0.0|1e-05|1e+16|-inf"),
        (np.array([0.5, 0.1], dtype=np.float32), "0.5|0.10000000149011612"),
        (np.array([True, False]), "True|False"),
        (np.array([2**64 - 1, 0], dtype=np.uint64), "18446744073709551615|0"),
        (np.array([-3, None, 2**70], dtype=object), f"-3||{2**70}"),
        (np.array([0.25, None, np.nan], dtype=object), "0.25||"),
        (np.array(["é", None, np.nan, np.float32("nan"), 1, 2.0], dtype=object), "é||||1|2.0"),
        (np.array(["a,b", 'a"b', "a\nb", "a\rb", ""]), '"a,b"|"a""b"|"a\nb"|"a\rb"|'),
        (np.array(["=1", " @a", "a;+b", "-1.5", "a-b"]), "'=1|' @a|a;'+b|-1.5|a-b"),
        (np.array(["a", None], dtype=object), "a|"),
        (np.array(["caf\udcc3\udca9"], dtype=object), "café"),
        (np.array(["2024-03-01", "NaT"], dtype="datetime64[D]"), "2024-03-01|"),
    ],
    ids=ascii,
)
def test_cells(csv_of, values, cells):
    lines = "".join(f"{row},{cell}\n" for row, cell in enumerate(cells.split("|")))
    assert csv_of({"row": np.arange(len(values)), "x": values}) == "row,x\n" + lines


def test_numbers_of_every_size_are_spelled_as_in_python(csv_of):
    rng = np.random.default_rng(0)
    numbers = np.r_[
        rng.normal(size=5000) * 10.0 ** rng.integers(-9, 20, 5000), 10.0 ** np.r_[-9:20]
    ]
    assert csv_of({"x": numbers}).split()[1:] == [repr(number) for number in numbers.tolist()]


def test_headers_stay_text_and_blank_rows_stay_rows(csv_of):
    assert csv_of({"=a": np.arange(0), "b,ł": np.arange(0)}) == '\'=a,"b,ł"\n'
    assert csv_of({"x": np.array([np.nan, 1])}) == 'x\n""\n1.0\n'


def test_standard_output_that_takes_only_text():
    with redirect_stdout(io.StringIO()) as stream:
        write_csv({"é": np.arange(1)}, None)
    assert stream.getvalue() == "é\n0\n"


@posix
@pytest.mark.parametrize("folder", ["/dev/fd", "/proc/self/fd"])
@pytest.mark.parametrize("is_linked", [False, True])
def test_descriptor_is_appended_to(tmp_path, folder, is_linked):
    if not os.path.isdir(folder):
        pytest.skip(f"there is no {folder}")
    (tmp_path / "log").write_text("old\n")
    with open(tmp_path / "log", "ab") as log:
        path = f"{folder}/{log.fileno()}"
        if is_linked:
            (tmp_path / "inner").symlink_to(path)
            (path := tmp_path / "outer").symlink_to("inner")
        with suppress(KeyError), replacing(path) as file:
            file.write(b"half")
            raise KeyError
        write_csv({"x": np.arange(1)}, str(path))
        log.write(b"end\n")
    assert (tmp_path / "log").read_text() == "old\nx\n0\nend\n"


@pytest.mark.parametrize(
    "path", ["-", *(pytest.param(f"/dev/std{name}", marks=posix) for name in ("out", "err"))]
)
def test_names_of_the_standard_streams(capfd, path):
    stream = sys.stderr if "err" in path else sys.stdout
    print("old", file=stream)
    write_csv({"x": np.arange(1)}, path)
    assert capfd.readouterr()["err" in path] == "old\nx\n0\n"


@posix
@pytest.mark.parametrize("target", ["- | cat > m", "/dev/stdout >> m"])
def test_model_on_standard_output_is_apart_from_the_summary(shell, tmp_path, target):
    result = shell(f"{FIT} -o {target}")
    assert b"30 rows" in result.stderr
    assert b"30 rows" not in (tmp_path / "m").read_bytes()
    assert sparsom.load(tmp_path / "m").n_features_in_ == 2


@posix
@pytest.mark.parametrize("closed", [">&-", "2>&-", "<&- >&- 2>&-"])
def test_closed_streams(shell, tmp_path, closed):
    result = shell(f"{FIT} -o m {closed}")
    assert (result.returncode, result.stderr) == (0, b"")
    assert sparsom.load(tmp_path / "m").n_features_in_ == 2


@posix
@pytest.mark.parametrize(("target", "name"), [("- >&-", b"-:"), ("/dev/fd/9 9>&-", b"/dev/fd/9:")])
def test_result_for_a_closed_stream_is_an_error(shell, target, name):
    result = shell(f"{FIT} -o {target}")
    assert (result.returncode, result.stderr.count(b"\n")) == (1, 1)
    assert name in result.stderr


@posix
@pytest.mark.parametrize("locale", LOCALES, ids=["cp1252", "C"])
def test_other_locales(shell, locale):
    fit = shell("fit d.csv --model classifier --epochs 2 -o m", **locale)
    assert fit.returncode == 0
    assert rb"\u7a2e\u985e" in fit.stdout
    answers = shell("predict m d.csv", **locale).stdout.decode()
    assert ",é," in answers
    assert ",ł," in answers
