"""The HTML explorer, in a real browser."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from scipy import sparse
from sparsom import SOM, plot
from sparsom.plot import _page_data

HOSTILE = ["</script>", "<!--", "<img src=x onerror=alert(1)>", "$x_1$", "\"'&amp; é ${data}"]
TERMS = ["puck", "orbit", "orbital", *"defghij"]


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
    problems, requests = [], []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: requests.append(request.url))

    def open_page(explorer):
        explorer.save(path)
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert problems == []
    assert requests == [path.as_uri()]


def cell(page, unit):
    return page.locator(f'[data-unit="{unit}"]')


def posts(grid="rect", **arguments):
    """Three rows in unit 1, which is "orbit", and one in unit 7."""
    X = np.eye(10)[[1, 1, 1, 7]] * [[1.3], [1.0], [1.1], [1.0]]
    som = SOM.from_codebook(np.eye(10), (2, 5), grid=grid)
    return plot.explore(som, sparse.csr_array(X), **arguments)


@pytest.mark.parametrize("grid", ["rect", "hex"])
def test_orientation_and_layers(visit, grid):
    page = visit(posts(grid, labels=["space", "space", "cars", None]))
    expect(page.locator("option")).to_have_text(["Labels", "Clusters", "U-matrix", "Hits"])
    expect(page.locator("#names span")).to_have_text(["space"])
    first, second, below = (cell(page, unit).bounding_box() for unit in (0, 1, 5))
    assert second["x"] > first["x"]
    assert second["y"] == pytest.approx(first["y"])
    assert below["y"] > first["y"]
    assert len(cell(page, 0).get_attribute("points").split()) == (6 if grid == "hex" else 4)
    for layer, filled in ("Hits", [1, 7]), ("Labels", [1]), ("U-matrix", list(range(10))):
        page.select_option("#layer", layer)
        assert [u for u in range(10) if cell(page, u).get_attribute("fill") != "#fff"] == filled


def test_hover_and_click(visit):
    labels, names = ["space", "space", "cars", "cars"], ["far", "near", "middle", "other"]
    snippets = pd.Series(["A" * 999, "B", "C", "D"], index=[3, 2, 1, 0])
    page = visit(posts(labels=labels, feature_names=TERMS, row_names=names, snippets=snippets))
    cell(page, 1).hover()
    expect(page.locator("#tip > *")).to_have_text(
        ["Row 0, column 13 rows", "space2", "cars1", "orbit"]
    )
    cell(page, 1).click()
    expect(page.locator("li b")).to_have_text(["near", "middle", "far"])
    expect(page.locator("li div")).to_have_text(["B", "C", "A" * 240 + "…"])
    page.keyboard.press("ArrowDown")
    expect(page.locator("#details h2")).to_have_text("Row 1, column 1empty")


def test_search(visit, monkeypatch):
    monkeypatch.setattr(_page_data, "MOST_INDEX_ENTRIES", 2)
    features = sparse.csr_array(np.eye(10)[[2, 2, 3, 1]] + np.eye(10)[[2, 2, 2, 1]])
    page = visit(posts(features=features, feature_names=TERMS))
    page.fill("#search", "ORBITA")
    expect(page.locator("#legend h2")).to_have_text("rows with orbital")
    expect(cell(page, 1)).to_have_attribute("fill", "rgb(8,48,107)")
    expect(cell(page, 7)).to_have_attribute("fill", "rgb(240,243,246)")
    page.fill("#search", "orbit")
    expect(page.locator("#matches button")).to_have_text(["orbit", "orbital"])
    expect(cell(page, 7)).to_have_attribute("fill", "rgb(8,48,107)")
    page.fill("#search", "orbit[")
    expect(page.locator("#matches")).to_contain_text("leaves out the 1 rarest term")


def test_zoom_and_pan(visit):
    page = visit(posts())
    start = cell(page, 2).bounding_box()
    cell(page, 2).hover()
    before = page.get_attribute("#world", "transform")
    page.mouse.wheel(0, -300)
    expect(page.locator("#world")).not_to_have_attribute("transform", before)
    zoomed = cell(page, 2).bounding_box()
    assert zoomed["width"] > 1.5 * start["width"]
    page.mouse.move(400, 300)
    page.mouse.down()
    page.mouse.move(450, 300)
    page.mouse.up()
    assert cell(page, 2).bounding_box()["x"] == pytest.approx(zoomed["x"] + 50, abs=1)
    expect(page.locator("#details h2")).to_have_count(0)
    page.click("#fit")
    assert cell(page, 2).bounding_box() == pytest.approx(start)


@pytest.mark.parametrize("text", HOSTILE)
def test_markup_stays_text(visit, text):
    per_row = dict.fromkeys(["labels", "row_names", "snippets"], (text,) * 4)
    page = visit(posts(feature_names=[text] * 10, title=text, **per_row))
    cell(page, 1).click()
    page.fill("#search", text)
    for where in "h1", "#names span", "#details .traits", "li b", "li div", "#matches button":
        expect(page.locator(where).first).to_have_text(text)
    assert page.title() == text
    expect(page.locator("img")).to_have_count(0)


def test_a_table_with_gaps_on_a_single_row_of_units(visit):
    X = pd.DataFrame({"age": [1, np.nan, 9, 9], "size": [8, 8, 2, np.nan]}, index=list("abcd"))
    page = visit(plot.explore(SOM.from_codebook(X.iloc[[0, 2]], (1, 2)), X))
    page.select_option("#layer", "age")
    cell(page, 0).click()
    expect(page.locator("#details .traits")).to_have_text("age ↓, size ↑")
    expect(page.locator("#details > .pair")).to_have_text("mean of age1")
    expect(page.locator("li b")).to_have_text(["a", "b"])
    page.fill("#search", "siz")
    expect(page.locator("#legend h2")).to_have_text("mean of size")


@pytest.mark.parametrize("X", [np.ones((3, 2)), sparse.csr_array((3, 50)), np.ones((3, 2000))])
def test_one_unit_without_labels_or_names(visit, X):
    page = visit(plot.explore(SOM.from_codebook(np.ones((1, X.shape[1])), (1, 1)), X))
    cell(page, 0).click()
    expect(page.locator("li b")).to_have_text(["row 0", "row 1", "row 2"])


def test_inline_in_a_notebook(visit):
    page = visit(plot.Explorer(posts(title=HOSTILE[-1])._repr_html_()))
    expect(page.locator("iframe")).to_have_attribute("sandbox", "allow-scripts")
    frame = page.frame_locator("iframe")
    cell(frame, 1).click()
    expect(frame.locator("li")).to_have_count(3)
    expect(frame.locator("h1")).to_have_text(HOSTILE[-1])


def test_only_the_pictures_need_matplotlib():
    script = """
import sys
sys.modules["matplotlib"] = None
from sparsom import SOM, plot
som = SOM.from_codebook([[0.0], [1.0]], (1, 2))
print(plot.explore(som, [[0.0]]).html[:15])
plot.u_matrix(som)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.strip() == "<!doctype html>"
    assert "'plot' extra" in result.stderr
