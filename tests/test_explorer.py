"""The HTML explorer, in a real browser."""

import csv
import doctest
import io
import os
import re
import shutil
import subprocess
import sys
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sparsom
from numpy.testing import assert_allclose
from playwright.sync_api import expect, sync_playwright
from samples import birds, papers
from scipy import sparse
from sklearn.datasets import load_wine
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, RobustScaler, StandardScaler
from sparsom import SOM, plot
from sparsom.cli import main
from sparsom.plot._explorer import limits

HOSTILE = ["</script>", "<!--", "<img src=x onerror=alert(1)>", "$x_1$", "\"'&amp; é ${data}"]
BIRDS, WINE = birds(), load_wine().data
TEXTS = {
    "a": "The space shuttle flew.",
    "b": "A shuttle bus to outer SPACE",
    "c": "Space,\n shuttles and firearms",
    "d": "Fire! Un café à Zürich, Straße 5",
    "e": "CAFE\N{COMBINING ACUTE ACCENT} and cafeteria",
    "f": "我们在北京大学学习。space站",
    "g": "東京 ガス",
    "h": "किताब पढ़ो",
}


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens an explorer. Any error, dialog or further request fails the test."""
    page, path = browser.new_page(offline=True), tmp_path / "map.html"
    page.set_default_timeout(10_000)
    problems, requests = [], []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: requests.append(request.url))

    def open_page(explorer, ready="body[data-ready]"):
        explorer.save(path)
        page.goto(path.as_uri())
        page.wait_for_selector(ready)
        return page

    yield open_page
    page.close()
    assert problems == []
    assert {url.partition("#")[0] for url in requests} == {path.as_uri()}


@pytest.fixture(scope="module")
def bird_model():
    return sparsom.fit(BIRDS)


def listed(page, where="#selection"):
    return page.locator(f"{where} li > button").all_text_contents()


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    return Path(download.value.path()).read_bytes().decode()


def table(page):
    return pd.read_csv(io.StringIO(downloaded(page)))


def point(page, x, y):
    """At these shares of the canvas."""
    box = page.locator("#map").bounding_box()
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def of_texts(texts, **arguments):
    X = np.arange(len(texts), dtype=float)[:, None]
    som = SOM.from_codebook(X[:2], (1, 2))
    return plot.explore(som, X, snippets=list(texts.values()), row_names=list(texts), **arguments)


def test_search(visit):
    page = visit(of_texts(TEXTS))
    for query, rows in {
        "space shuttle": "ab",
        "shuttle SPACE": "ab",
        '"space shuttle"': "a",
        '"space shuttles"': "c",
        "fire": "d",
        "firea": "c",
        "arms": "",
        "cafe": "de",
        "CAFÉ zurich strasse": "d",
        "京大": "f",
        "京": "fg",
        "space": "abcf",
        "カス": "",
        "किताब": "h",
        "ताब": "",
        "g": "g",
        "[(": "",
    }.items():
        page.fill("input[type=search]", query)
        assert listed(page) == list(rows), query
    page.fill("#search", "zurich")
    expect(page.locator("#selection mark")).to_have_text("Zürich")
    page.locator("#selection li > button").click()
    expect(page.locator("#row .text")).to_have_text(TEXTS["d"])


def test_search_equals_a_plain_scan_across_blocks(visit, monkeypatch):
    monkeypatch.setattr("sparsom.plot._explorer.document._BLOCK", 500)
    rng, words = np.random.default_rng(0), ["né", "ne", "net", "an", "Ñu", "nu", "x"]
    texts = {f"{row}": " ".join(rng.choice(words, rng.integers(6))) for row in range(95)}
    plain = {
        k: unicodedata.normalize("NFD", v).encode("ascii", "ignore").decode().lower()
        for k, v in texts.items()
    }
    page = visit(of_texts(texts))
    for phrase in ("ne", "nu", "ne nu", "an an", "x net x"):
        page.fill("#search", f'"{phrase}"')
        assert listed(page) == [k for k, text in plain.items() if re.search(rf"\b{phrase}\b", text)]


def test_regions_are_those_of_the_clusters_command(visit, bird_model):
    page, expected = (
        visit(plot.explore(bird_model, BIRDS, n_clusters=3)),
        bird_model.clusters(BIRDS, 3),
    )
    keys = [f"{row.cluster}: {row.name}{row.size}" for row in expected.itertuples()]
    expect(page.locator("#legend .key")).to_have_text(keys)
    expect(page.locator("#names button")).to_have_count(3)
    page.locator("#legend .key").nth(1).click()
    found, inside = table(page), bird_model.cluster(3)[bird_model.labels_] == 1
    assert found.row.tolist() == (np.flatnonzero(inside) + 1).tolist()
    assert_allclose(found[["x", "y"]], bird_model.embed(BIRDS)[inside], atol=0.004)
    pd.testing.assert_frame_equal(
        found[list(BIRDS)], BIRDS[inside].reset_index(drop=True), check_dtype=False
    )
    expect(page.locator(".apart")).to_contain_text(f"species: {found.species[0]}100%, of all 33%")

    page.click("#show-profiles")
    first = page.locator("dialog tbody").first.locator("tr").first.locator("td").all_text_contents()
    assert_allclose(np.array(first, float), expected.iloc[0, 2:6].astype(float), rtol=1e-3)
    page.select_option("dialog select", "island")
    counts = bird_model.clusters(BIRDS, 3, by="island")[["size", "North", "South"]]
    assert page.locator(".counts td").all_text_contents() == list(
        map(str, counts.to_numpy().ravel())
    )


def test_a_row_with_its_columns_and_those_most_like_it(visit, bird_model):
    page, rows = visit(plot.explore(bird_model, BIRDS)), bird_model.prepare(BIRDS)
    page.goto(page.url + "#row=7")
    expect(page.locator("#row h2")).to_have_text("row 8")
    expect(page.locator("#row")).to_contain_text(f"bill_mm{BIRDS.bill_mm[7]:g}")
    nearest = np.argsort(np.square(rows - rows[7]).sum(axis=1))[1:9]
    assert listed(page, "#row") == [f"row {row + 1}" for row in nearest]


def most_like(page, row):
    page.goto(f"{page.url.partition('#')[0]}#row={row}")
    expect(page.locator("#row li")).to_have_count(8)
    return [int(name.removeprefix("row ")) for name in listed(page, "#row")]


def nearest_to(row, rows):
    return np.argsort(np.square(rows - rows[row]).sum(axis=1))[1:9]


@pytest.mark.parametrize("names", [None, list("abcdefghijklm")])
def test_a_model_weighs_its_columns_whatever_their_names(visit, names):
    model = sparsom.fit(WINE)
    page = visit(plot.explore(model, WINE, feature_names=names))
    assert most_like(page, 7) == (nearest_to(7, model.prepare(WINE)) + 1).tolist()


def test_a_category_in_numbers_is_either_the_same_or_not(visit):
    frame = BIRDS[["bill_mm", "wing_mm"]].assign(site=np.arange(240) % 40 * 100)
    model = sparsom.fit(frame, category=["site"], mixed=True)
    page = visit(plot.explore(model, frame))
    assert most_like(page, 7) == (nearest_to(7, model.prepare(frame)) + 1).tolist()


@pytest.mark.parametrize(
    "steps", [[StandardScaler()], [MinMaxScaler()], [RobustScaler(), SimpleImputer()]]
)
def test_a_pipeline_weighs_its_columns_as_its_scaler_does(visit, steps):
    pipeline = make_pipeline(*steps, SOM((4, 5), random_state=0)).fit(WINE)
    page = visit(plot.explore(pipeline, WINE))
    assert most_like(page, 7) == nearest_to(7, pipeline[:-1].transform(WINE)).tolist()


@pytest.mark.parametrize("unknown", ["step", "features", "metric"])
def test_the_map_stands_in_for_unknown_weights(visit, unknown):
    som = SOM((4, 5), metric="cosine" if unknown == "metric" else "euclidean", random_state=0)
    drawn = make_pipeline(Normalizer(), som) if unknown == "step" else som
    X = StandardScaler().fit_transform(WINE)
    page = visit(plot.explore(drawn.fit(X), X, features=WINE if unknown == "features" else None))
    found = most_like(page, 7)
    places = som.embed(Normalizer().transform(X) if unknown == "step" else X)
    apart = np.linalg.norm(places - places[7], axis=1)
    assert_allclose(apart[found], np.sort(apart)[1:9], atol=0.015)  # the page rounds positions


def test_a_unit_has_the_colour_of_its_commonest_category(visit):
    kinds = ["AABCD", "A", "D", "DCBA", "ABDDC"]
    X = np.repeat(np.arange(5.0), list(map(len, kinds)))[:, None]
    som = SOM.from_codebook(np.unique(X)[:, None], (1, 5))
    page = visit(plot.explore(som, X, labels=list("".join(kinds)), n_clusters=1))
    page.select_option("#layer", "Labels")
    colors = page.evaluate("""async () => {
      await new Promise(requestAnimationFrame);
      const map = document.getElementById("map");
      const at = (unit) => [map.width * (unit + 0.5) / 5, map.height / 2 + map.width / 25, 1, 1];
      const { data, width } = map.getContext("2d").getImageData(0, 0, map.width, map.height);
      const pixels = new Uint32Array(data.buffer);
      return [0, 1, 2, 3, 4].map(at).map(([x, y]) => pixels[Math.round(y) * width + Math.round(x)]);
    }""")
    a, d = colors[1:3]
    assert a != d
    assert colors == [a, a, d, a, d]


def test_the_download_has_every_digit(visit):
    cells = ["1234567.25", "0.100006103515625", "16777215"]
    narrow = ["0.1", "48.1", "1234567.25"]
    frame = pd.DataFrame({"a": np.array(cells, np.float64), "b": np.array(narrow, np.float32)})
    X = frame[["a"]].to_numpy()
    explorers = [
        (plot.explore(SOM.from_codebook(X, (1, 3)), X, columns=frame, n_clusters=1), "column 0"),
        (plot.explore(sparsom.fit(frame), frame, n_clusters=1), "a"),
    ]
    for explorer, feature in explorers:
        page = visit(explorer)
        page.locator("#legend .key").click()
        found = pd.read_csv(io.StringIO(downloaded(page)), dtype=str)
        assert found["a"].tolist() == found[feature].tolist() == cells
        assert found["b"].tolist() == narrow


def test_filters_and_the_oddest_row(visit):
    frame = BIRDS.copy()
    frame.loc[17, "wing_mm"] = 300
    page = visit(plot.explore(sparsom.fit(frame), frame))
    page.select_option("#layer", "Outlier score")
    page.get_by_role("button", name="highest first").click()
    assert listed(page)[0] == "row 18"
    page.get_by_role("button", name="Show more").click()
    assert len(listed(page)) == 200
    page.select_option("#layer", "sex")
    page.locator("#legend .key", has_text="f").click()
    page.select_option("#layer", "bill_mm")
    page.get_by_label("at least").fill("48.1")
    page.keyboard.press("Enter")
    assert (
        sorted(table(page).row - 1) == frame.query("sex == 'f' and bill_mm >= 48.1").index.tolist()
    )
    for layer in page.locator("#layer option").all_text_contents():
        page.select_option("#layer", layer)
        expect(page.locator("#legend h2")).to_have_text(layer)


@pytest.mark.parametrize("grid", ["rect", "hex"])
def test_clicks_keys_and_a_lasso(visit, grid):
    X = np.array([[0, 0], [1, 0], [0, 1], [1, 1], [0, 0], [1, 1]], dtype=float)
    page = visit(plot.explore(SOM.from_codebook(X[:4], (2, 2), grid=grid), X, n_clusters=1))
    page.mouse.click(*point(page, 0.58, 0.15))
    expect(page.locator("#selection h2")).to_have_text("Unit 1: row 0, column 1")
    page.keyboard.press("ArrowDown")
    assert listed(page) == ["row 3", "row 5"]
    page.click("#lasso")
    page.mouse.move(*point(page, 0.02, 0.02))
    page.mouse.down()
    for corner in ((0.98, 0.02), (0.98, 0.45), (0.02, 0.45)):
        page.mouse.move(*point(page, *corner), steps=3)
    page.mouse.up()
    assert listed(page) == ["row 0", "row 1", "row 4"]
    page.keyboard.press("Escape")
    expect(page.locator("#selection")).to_be_hidden()


def test_zooming_shows_finer_names_and_the_link_keeps_the_view(visit):
    frame = papers(1500)
    page = visit(plot.explore(sparsom.fit(frame), frame, n_clusters=3))
    expect(page.locator("#names .fine")).to_have_count(0)
    page.click("#zoom-in")
    page.locator("#names .fine").first.click()
    page.select_option("#layer", "year")
    page.wait_for_url(re.compile("layer="))
    before = page.locator("#names button").all_text_contents(), listed(page)
    page.reload()
    expect(page.locator("#legend h2")).to_have_text("year")
    expect(page.locator("#names .fine").first).to_be_visible()
    assert (sorted(page.locator("#names button").all_text_contents()), listed(page)) == (
        sorted(before[0]),
        before[1],
    )
    page.goto(page.url.partition("#")[0] + "#layer=999&row=%7B")
    expect(page.locator("#legend h2")).to_have_text("Regions")


@pytest.mark.parametrize("text", HOSTILE)
def test_markup_stays_text(visit, text):
    X = sparse.csr_array(np.eye(10)[[1, 1, 1, 7]])
    per_row = dict.fromkeys(["labels", "row_names", "snippets"], (text,) * 4)
    columns, som = pd.DataFrame({text: [text] * 4}), SOM.from_codebook(np.eye(10), (2, 5))
    page = visit(
        plot.explore(som, X, feature_names=[text] * 10, title=text, columns=columns, **per_row)
    )
    page.fill("#search", text)
    page.locator("#selection li > button").first.click()
    page.select_option("#layer", index=1)
    for where in "h1", "#row h2", "#row .text", "li > button", "li div", "#legend h2":
        expect(page.locator(where).first).to_have_text(text)
    assert page.title() == text
    page.click("#show-profiles")
    expect(page.locator("img")).to_have_count(0)


def test_text_stays_text_in_the_download(visit):
    texts = {"=1+1": "x @cmd", "-5": '+x,"y"\nz', "a;=1": "x"}
    page = visit(of_texts(texts, columns=pd.DataFrame({"@b": [-1.5, 2e-9, np.nan]})))
    page.fill("#search", "x")
    rows = list(csv.DictReader(io.StringIO(downloaded(page))))
    assert [row["row"] for row in rows] == ["'=1+1", "-5", "a;'=1"]
    assert [row["text"] for row in rows] == ["x @cmd", '\'+x,"y"\nz', "x"]
    assert [row["'@b"] for row in rows] == ["-1.5", "2e-9", ""]


def test_report_says_what_it_holds_and_can_leave_texts_out(visit, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = papers().assign(salary=777, remark=[f"secret {row} " * 12 for row in range(90)])
    frame.assign(abstract=frame.abstract * 3).to_csv("a.csv", index=False)
    assert main(["fit", "a.csv", "-o", "m", "--ignore", "sal*", "--text", "abstract"]) == 0
    capsys.readouterr()
    assert main(["report", "m", "a.csv", "-o", "all.html"]) == 0
    said = capsys.readouterr().out
    assert "each of the 90 rows" in said
    assert "the whole text, the columns 'year', 'pages', 'field', 'remark'." in said
    assert main(["report", "m", "a.csv", "-o", "bare.html", "--no-texts"]) == 0
    page = visit(plot.Explorer(Path("bare.html").read_text()))
    page.locator("#legend .key").first.click()
    assert list(table(page))[6:] == ["year", "pages", "field"]


SENTENCE = "Patient said he drinks every single night"


@pytest.mark.parametrize(
    "comments",
    [
        [f"{SENTENCE} {row}" for row in range(240)],
        [SENTENCE] + [None] * 239,
        [SENTENCE, "He has not had a drink since May"] * 120,
        [SENTENCE] + [f"ok{row}" for row in range(239)],
        [SENTENCE] + [f"https://example.org/{'page/' * 5}{row}" for row in range(239)],
        ["患者说他每天晚上都喝很多酒", "无"] * 120,
    ],
    ids=["short", "rare", "repeated", "among codes", "among longer links", "without spaces"],
)
def test_no_sentence_stays_when_texts_are_left_out(bird_model, comments):
    given = {"columns": BIRDS[["island"]].assign(comment=comments), "labels": comments}
    start = "the columns 'bill_mm', 'wing_mm', 'mass_g', 'island'"
    whole = plot.explore(bird_model, BIRDS, **given)
    assert f"{start}, 'comment', 'Labels'." in whole.contents
    assert f"{start}." in plot.explore(bird_model, BIRDS, **given, include_texts=False).contents


def test_past_its_limits_the_page_says_so(visit, monkeypatch):
    monkeypatch.setattr(limits, "MOST_ROWS", 50)
    monkeypatch.setattr(limits, "MOST_CHARACTERS", 1000)
    frame = papers()
    model = sparsom.fit(frame)
    explorer = plot.explore(model, frame, n_clusters=3)
    assert "50 of the 90 rows" in explorer.contents
    page = visit(explorer)
    expect(page.locator("#legend .key .quiet")).to_have_text(["30"] * 3)
    page.fill("#search", "paper")
    expect(page.locator("#selection")).to_contain_text("a sample of 50 rows of 90")
    expect(page.locator("#selection")).to_contain_text("Only the first 20 characters")
    page.locator("#selection li > button").first.click()
    expect(page.locator("#row")).to_contain_text("only its first 20 characters")


def test_sparse_rows_are_searched_by_their_terms_and_a_blank_one_is_listed(visit):
    X = sparse.csr_array(np.vstack([np.eye(10)[[1, 2, 1]], np.zeros(10)]))
    som = SOM.from_codebook(np.eye(10), (2, 5), metric="cosine")
    page = visit(
        plot.explore(
            som, X, feature_names=["a", "orbit", "orbital", *"defghij"], row_names=list("wxyz")
        )
    )
    page.fill("#search", "orbit")
    assert listed(page) == ["w", "y"]
    page.fill("#search", "z")
    page.locator("#selection li > button").click()
    expect(page.locator("#row")).to_contain_text("blank")


@pytest.mark.parametrize("X", [np.ones((3, 2)), sparse.csr_array((3, 50)), np.ones((3, 2000))])
def test_one_unit_without_labels_or_names(visit, X):
    page = visit(plot.explore(SOM.from_codebook(np.ones((1, X.shape[1])), (1, 1)), X))
    page.locator("#legend .key").click()
    assert listed(page) == ["row 0", "row 1", "row 2"]


def test_it_fits_a_phone(visit, bird_model):
    page = visit(plot.explore(bird_model, BIRDS))
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator("#map").bounding_box()["height"] > 250


def test_inline_in_a_notebook(visit):
    page = visit(plot.Explorer(of_texts(TEXTS, title=HOSTILE[-1])._repr_html_()), "iframe")
    expect(page.locator("iframe")).to_have_attribute("sandbox", "allow-scripts allow-downloads")
    frame = page.frame_locator("iframe")
    expect(frame.locator("body[data-ready]")).to_be_visible()
    frame.locator("#search").fill("space")
    expect(frame.locator("li")).to_have_count(4)
    expect(frame.locator("h1")).to_have_text(HOSTILE[-1])


def test_the_example_of_a_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = doctest.DocTestFinder(recurse=False).find(plot.Explorer, globs={})
    assert doctest.DocTestRunner().run(example).failed == 0
    assert Path("wine.html").read_text("utf-8").startswith("<!doctype html>")


def test_only_the_pictures_need_matplotlib():
    script = """
import sys
sys.modules["matplotlib"] = None
from sklearn.datasets import load_wine
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, RobustScaler, StandardScaler
from sparsom import SOM, plot
som = SOM.from_codebook([[0.0], [1.0]], (1, 2))
print(plot.explore(som, [[0.0]]).html[:15])
plot.u_matrix(som)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.strip() == "<!doctype html>"
    assert "'plot' extra" in result.stderr
