"""The explorer's size and speed in Chromium, and its searches beside a plain scan of the texts."""

import argparse
import gettext
import re
import shutil
import subprocess
import sys
import time
import unicodedata
from pathlib import Path
from tempfile import TemporaryDirectory

import polars
import sparsom
from harness import best_time, print_header, print_row
from million import nested_topics
from playwright.sync_api import sync_playwright

#: Runs an action, and waits until the frame that shows it has been painted.
TIMED = """async (action) => {
  await new Promise(requestAnimationFrame);
  const [map, field] = ["map", "search"].map((id) => document.getElementById(id));
  const started = performance.now();
  if (typeof action === "string") {
    field.value = action;
    field.dispatchEvent(new Event("input"));
  } else {
    const at = { deltaY: action, clientX: 500, clientY: 400, bubbles: true };
    map.dispatchEvent(new WheelEvent("wheel", at));
  }
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - started;
}"""
QUERIES = [
    *["space shuttle", '"space shuttle"', "fire", "Firearms", '"new york"', "god", "x11r5"],
    *[
        '"the second amendment"',
        "israel armenia",
        "naive",
        "résumé",
        '"los angeles" kings',
        "encryp",
    ],
]
#: In other scripts, for the message catalogues.
FOREIGN_QUERIES = ["文件", "无法打开", "ファイル", "repertoire", "GRÖSSE", '"no se puede"', "файл"]


def write_inputs(folder):
    """Debian's WordNet and message catalogues, and a table of a million rows."""
    lines = (
        line
        for path in Path("/usr/share/wordnet").glob("data.*")
        for line in path.read_text().splitlines()
    )
    entries = [
        (line.split()[4], line.partition("|")[2].strip()) for line in lines if line[0] != " "
    ]
    polars.DataFrame(entries, ["name", "text"], orient="row").write_parquet(
        folder / "wordnet.parquet"
    )
    messages = []
    for language in ("zh_CN", "ja", "fr", "de", "es", "ru"):
        for path in sorted(Path("/usr/share/locale", language).rglob("*.mo"))[:12]:
            with open(path, "rb") as file:
                messages += gettext.GNUTranslations(file)._catalog.values()
    polars.DataFrame({"text": messages}).write_parquet(folder / "messages.parquet")
    table = polars.DataFrame(nested_topics(1_000_000, dense=True)[:, :10])
    table.with_columns(
        sample=polars.format("s{}", polars.int_range(polars.len()) % 8)
    ).write_parquet(folder / "table.parquet")


def command_time(*words):
    command = [sys.executable, "-m", "sparsom", *map(str, words)]
    return best_time(lambda: subprocess.run(command, check=True, capture_output=True), 3, 20)[1]


def folded(text):
    unmarked = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    return unicodedata.normalize("NFC", unmarked)


def scanned(texts, query):
    """The rows that have all words and phrases: whole, or else as the starts of words."""
    letter = r"[^\W_\u2e80-\u9fff]"
    parts = [part.strip('"').split() for part in re.findall(r'"[^"]+"|\S+', folded(query))]
    for end in (f"(?!{letter})", ""):
        patterns = [
            re.compile(
                words[0] if words[0] > "\u2e80" else f"(?<!{letter})" + r"[\W_]+".join(words) + end
            )
            for words in parts
        ]
        some = [row for row, text in enumerate(texts) if all(words[0] in text for words in parts)]
        if rows := {row for row in some if all(one.search(texts[row]) for one in patterns)}:
            return rows
    return set()


def finds_the_same(page, query, texts, names):
    """Compares the download with the scanned rows, and those that have the query as their name."""
    rows = scanned(texts, query) | {row for row, name in enumerate(names) if name == folded(query)}
    if not rows:
        return page.inner_text(".count").startswith("0")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    found = polars.read_csv(download.value.path(), infer_schema=False)["text"]
    # The download guards formulas with apostrophes, and has no null characters.
    ours, plain = (
        sorted(re.sub(r"['\0 ]", "", text) for text in some)
        for some in (map(folded, found), [texts[row] for row in rows])
    )
    return ours == plain


def visit(browser, path, queries, data):
    texts, names = (
        [] if own is None else [folded(str(one)) for one in own]
        for own in (data.texts, data.row_names)
    )
    page = browser.new_page(viewport={"width": 1400, "height": 850})
    started = time.perf_counter()
    page.goto(path.as_uri())
    page.wait_for_selector("body[data-ready]")
    ready = time.perf_counter() - started
    redraws = sorted(page.evaluate(TIMED, step) for step in [-60] * 25 + [60] * 25)
    searches, same = [], 0
    for query in queries:
        searches.append(page.evaluate(TIMED, query))
        same += bool(texts) and finds_the_same(page, query, texts, names)
    page.close()
    agreed = f"{same} of {len(queries)}" if texts else ""
    return f"{ready:.1f}", f"{redraws[25]:.0f}, {redraws[-1]:.0f}", f"{max(searches):.0f}", agreed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("posts", type=Path, help="the folder of the raw 20 newsgroups")
    posts = parser.parse_args().posts
    with TemporaryDirectory() as name, sync_playwright() as playwright:
        folder, browser = (
            Path(name),
            playwright.chromium.launch(executable_path=shutil.which("chromium")),
        )
        write_inputs(folder)
        cases = [
            (posts, [], QUERIES),
            (
                folder / "wordnet.parquet",
                ["--shape", "256x256", "--search", "approximate"],
                QUERIES,
            ),
            (folder / "messages.parquet", [], FOREIGN_QUERIES),
            (folder / "table.parquet", [], ["s3"]),
        ]
        times = "ready s", "redraw ms: median, worst", "slowest search ms"
        print_header("data", "fit s", "report s", "MB", *times, "as a plain scan")
        for data, settings, queries in cases:
            model, path = folder / "model", folder / "page.html"
            fit = command_time("fit", data, "-o", model, *settings)
            report = command_time("report", model, data, "-o", path)
            found = visit(browser, path, queries, sparsom.load(model).read(data))
            print_row(
                data.stem, f"{fit:.1f}", f"{report:.1f}", f"{path.stat().st_size / 1e6:.1f}", *found
            )


if __name__ == "__main__":
    main()
