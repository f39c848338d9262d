"""Makes the README's picture of the newsgroups."""

import argparse
import io
from pathlib import Path

from harness import read_split
from PIL import Image
from sklearn.feature_extraction.text import TfidfTransformer
from sparsom import SOM, plot


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the news20 files")
    parser.add_argument("picture", type=Path, help="where to write the PNG")
    arguments = parser.parse_args()
    X, y = read_split(arguments.folder, "news20")[0]
    groups = (arguments.folder / "news20.groups.txt").read_text().split()
    som = SOM((30, 40), grid="hex", metric="cosine", random_state=0)
    som.fit(TfidfTransformer().fit_transform(X))
    ax = plot.labels(som, [groups[int(label - y.min())] for label in y])
    ax.set(title="", xticks=[], yticks=[])
    ax.figure.savefig(png := io.BytesIO(), dpi=150, bbox_inches="tight")
    Image.open(png).convert("RGB").quantize(256).save(arguments.picture, optimize=True)


if __name__ == "__main__":
    main()
