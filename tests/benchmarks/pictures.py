"""Makes the README's picture of the newsgroups, and times the explorer's page of the same map."""

import argparse
import io
import lzma
from pathlib import Path

from harness import best_time, print_header, print_row, read_split
from PIL import Image
from sklearn.feature_extraction.text import TfidfTransformer
from sparsom import SOM, plot


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the news20 files")
    parser.add_argument("--picture", type=Path, help="where to write the PNG")
    parser.add_argument("--page", type=Path, help="where to write the HTML")
    arguments = parser.parse_args()
    X, y = read_split(arguments.folder, "news20")[0]
    X = TfidfTransformer().fit_transform(X)
    terms = lzma.decompress((arguments.folder / "news20.terms.txt.xz").read_bytes()).decode()
    groups = (arguments.folder / "news20.groups.txt").read_text().split()
    labels = [groups[int(label - y.min())] for label in y]
    names = terms.splitlines()[: X.shape[1]]

    som = SOM((30, 40), grid="hex", metric="cosine", random_state=0)
    fit = best_time(lambda: som.fit(X))[1]
    page, seconds = best_time(
        lambda: plot.explore(som, X, labels=labels, feature_names=names, title="20 Newsgroups")
    )
    print_header("fit", "page", "size")
    print_row(f"{fit:.2f} s", f"{seconds:.2f} s", f"{len(page.html.encode()) / 1e6:.1f} MB")
    if arguments.page:
        page.save(arguments.page)
    if arguments.picture:
        ax = plot.labels(som, labels)
        ax.set(title="", xticks=[], yticks=[])
        ax.figure.savefig(png := io.BytesIO(), dpi=150, bbox_inches="tight")
        Image.open(png).convert("RGB").quantize(256).save(arguments.picture, optimize=True)


if __name__ == "__main__":
    main()
