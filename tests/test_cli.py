import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sparsom
from problems import blobs
from sklearn.metrics import adjusted_rand_score
from sparsom.cli import main

X, GROUPS = blobs(120, 3)
TOPICS = ["cat dog pet fur vet", "star moon orbit rocket sun", "bread oven flour bake yeast"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(X * [1, 5, 2], columns=["a", "b", "c"]).assign(label=GROUPS)
    frame.to_csv("table.csv", index_label="id")
    rng = np.random.default_rng(0)
    lines = [" ".join(rng.choice(TOPICS[i % 3].split(), 12)) for i in range(90)]
    Path("documents.txt").write_text("\n".join(lines))

    def command(line, status=0):
        assert main(line.split()) == status
        out, err = capsys.readouterr()
        return err if status else out + err

    return command


def table(text):
    return pd.read_csv(io.StringIO(text))


def test_a_table_from_fit_to_page(run):
    said = run("fit table.csv -o m --shape 4x5 --standardize --grid hex")
    assert said.startswith("Made a 4 x 5 map from 120 rows and 3 features.")
    assert "labels: 'label'" in said
    rows = table(run("predict m table.csv --clusters 4"))
    assert rows["unit"].tolist() == sparsom.load("m").labels_.tolist()
    assert adjusted_rand_score(GROUPS, rows["cluster"]) > 0.7
    pd.read_csv("table.csv")[["c", "a", "b"]][:9].to_csv("shuffled.csv", index=False, sep=";")
    assert table(run("predict m shuffled.csv"))["unit"].tolist() == rows["unit"][:9].tolist()
    scores = json.loads(run("score m table.csv --json"))
    assert scores["quantization_error"] == pytest.approx(rows["distance"].mean(), rel=1e-4)
    run("report m table.csv -o page.html --clusters 3")
    assert "table.csv" in Path("page.html").read_text()
    run("export m -o m.cod")
    run("import m.cod -o back")
    assert np.array_equal(sparsom.load("back").codebook_, sparsom.load("m").codebook_)


def test_a_classifier_remembers_the_index_base(run):
    Path("train.svm").write_text("a 0:9\na 0:8\nb 1:9\nb 1:8\nc 2:9\nc 2:8\n")
    Path("test.svm").write_text("b 1:9\nb 1:9 7:1\n")
    run("fit train.svm -o m --model classifier")
    assert "left out 1 values" in run("predict m test.svm -o rows.csv")
    assert pd.read_csv("rows.csv")["class"].tolist() == ["b", "b"]
    assert "accuracy: 1\n" in run("score m test.svm")


@pytest.mark.parametrize(
    "options", ["--shape 1x3 --radius 1 1", "--model rank", "--model rank --similarity"]
)
def test_text_keeps_its_vocabulary(run, options):
    run(f"fit documents.txt -o m {options}")
    assert sparsom.load("m").metric == "cosine"
    Path("new.txt").write_text("a rocket to the moon of Mars\nbake bread\n")
    units = table(run("predict m documents.txt"))["unit"]
    assert adjusted_rand_score(np.arange(90) % 3, units) == 1
    assert table(run("predict m new.txt"))["unit"].tolist() == units[1:3].tolist()
    run("report m documents.txt -o page.html")
    assert "documents.txt" in Path("page.html").read_text()


def test_text_does_not_become_a_formula(run):
    names = ["=1+1", "@cmd", "-2+3", "a;=1", "-5", "plain"]
    Path("odd.csv").write_text(
        "name,x,label\n" + "".join(f"{n},{i},=A1\n" for i, n in enumerate(names))
    )
    run("fit odd.csv -o m --model classifier")
    rows = list(csv.DictReader(io.StringIO(run("predict m odd.csv"))))
    assert [row["row"] for row in rows] == ["'=1+1", "'@cmd", "'-2+3", "a;'=1", "-5", "plain"]
    assert rows[0]["class"] == "'=A1"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit absent.csv -o m", "absent.csv: No such file"),
        ("fit table.csv -o table.csv", "overwrite the input"),
        ("fit table.csv -o nowhere/m", "folder does not exist"),
        ("fit table.csv -o m --epochs 0", "epochs"),
        ("fit table.csv -o m --clusters 3", "--clusters does not apply"),
        ("fit table.csv -o m --label-column z", "no column 'z'"),
        ("fit documents.txt -o m --model classifier", "needs labels"),
        ("predict table.csv table.csv -o m", "not a sparsom model"),
    ],
)
def test_an_error_is_one_line_and_writes_nothing(run, line, cause):
    [message] = run(line, status=1).splitlines()
    assert cause in message
    assert sorted(path.name for path in Path().iterdir()) == ["documents.txt", "table.csv"]


def test_demo(run):
    assert "sparsom-demo.html" in run("demo")
    assert "Handwritten digits" in Path("sparsom-demo.html").read_text()


def test_help_has_examples_and_loads_no_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "sparsom", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "sparsom fit" in result.stdout
    assert "numpy" not in result.stderr


def test_an_index_base_is_never_guessed_for_a_model(run):
    Path("train.svm").write_text("a 0:9 3:1\nb 1:9\n")
    Path("test.svm").write_text("b 1:3 3:1\n")
    run("fit train.svm -o m")
    sparsom.load("m").estimator.save("m")  # which knows nothing of files
    assert "Set --zero-based" in run("predict m test.svm", status=1)
    assert len(table(run("predict m test.svm --zero-based"))) == 1


def test_a_regressor_and_a_detector(run):
    rng = np.random.default_rng(0)
    cars = pd.DataFrame(rng.normal(size=(400, 3)), columns=list("abc"))
    cars["speed"] = cars.a * 3 + cars.b**2
    cars.loc[:19, "speed"], cars.loc[0, "c"] = np.nan, 30
    cars.to_csv("cars.csv", index=False)
    run("fit cars.csv -o m --model regressor --label speed")
    assert abs(table(run("predict m cars.csv")).prediction - cars.speed).mean() < 0.3
    assert json.loads(run("score m cars.csv --json"))["r2"] > 0.95
    run("report m cars.csv -o page.html")
    run("fit cars.csv -o m --model outliers --ignore speed --contamination 0.01")
    rows = table(run("predict m cars.csv --clusters auto"))
    assert (rows.outlier.sum(), rows.score.argmin()) == (4, 0)
    assert json.loads(run("score m cars.csv --json"))["share_of_outliers"] == 0.01
    run("export m -o m.cod")
    assert "PASSED" in run("verify cars.csv --model outliers --ignore speed --epochs 2")


def test_rows_without_a_label_train_only_the_map(run):
    X, groups = blobs(300)
    rows = pd.DataFrame(X).add_prefix("f").assign(label=np.array(list("wxyz"))[groups])
    rows.loc[100:, "label"] = None
    rows.to_csv("some.csv", index=False)
    run("fit some.csv -o m --model classifier --class-weight balanced")
    assert adjusted_rand_score(groups, table(run("predict m some.csv"))["class"]) > 0.95
    assert json.loads(run("score m some.csv --json"))["accuracy"] > 0.95


@pytest.mark.parametrize(
    ("content", "options", "said"),
    [
        (b"a,b\n1,2\n3\n4,5\n", "", "or set --separator if"),
        (b"a\n1,5\n2,5\n3,5\n", "", "Set --decimal or --separator."),
        (b"a,b\n1,2\n3,x\n4,5\n", "", "name it in --category."),
        (b"a,b\n1,\xe9\n", "", "error: bad.csv: it is not utf-8 text"),
        (b"a,b\n1,2\n4,5\n", "--epochs 0", "error: --epochs must be"),
        (b"a,b\n1,2\n4,5\n", "--stop-words documents.txt", "option --stop-words does not"),
        (b"a,b\n1,2\n4,5\n", "--weight c=2", "'c', which is none of the features 'a', 'b'."),
    ],
)
def test_errors_spell_options_as_flags(run, content, options, said):
    Path("bad.csv").write_bytes(content)
    assert said in run(f"fit bad.csv -o m {options}", 1)
