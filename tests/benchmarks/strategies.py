"""What each shortcut of the search gains by itself, over plain products with dense weights."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from harness import best_time, print_header, print_row
from matrix import PAPER, SMALL, data_sets
from sparsom import SOM
from sparsom._backends.structures import Query
from sparsom._data.sources import as_source
from sparsom._data.training_set import TrainingSet
from sparsom._training.start import Start

CASES = [
    *[("few units", name, SMALL) for name in ("usps", "letter", "8 columns")],
    *[("rounded", name, PAPER) for name in ("usps", "embeddings", "mnist, dense", "cell counts")],
    *[("on plane", name, PAPER) for name in ("usps", "embeddings", "mnist, dense", "34 columns")],
    *[("sums", name, PAPER) for name in ("binary text", "tf-idf text")],
    ("trial of rounding", "two far groups", PAPER),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds NAME.train.svm.xz")
    sets = data_sets(parser.parse_args().folder)
    sets["two far groups"] = sets["usps"] + np.float32(50) * (sets["usps"][:, 100:101] > 0)
    print_header("shortcut", "data", "with it, ms", "without, ms", "gain")
    for shortcut, name, shape in CASES:
        som = SOM(shape, epochs=5, random_state=0).fit(X := sets[name])
        codebook = som._fitted()
        rows, backend = codebook.layout.rows(X), codebook.backend
        ways = [(codebook.weights, shortcut), (codebook.weights, "plain")]
        if shortcut == "on plane":
            data, rng = (
                TrainingSet.survey(as_source(X), None, codebook.metric),
                np.random.default_rng(0),
            )
            start = Start(data, som.grid_, codebook.metric, rng, False).pca(backend)
            ways = [(start, shortcut), (replace(start, plane=None), None)]
        elif shortcut == "sums":
            ways = [(codebook.weights, None), (codebook.dense(), None)]
        elif shortcut == "trial of rounding":
            ways = [(codebook.weights, None), (codebook.weights, "rounded")]
        calls = [lambda w=w, s=s: backend.nearest(w, rows, Query(strategy=s)) for w, s in ways]  # noqa: B023
        (found, fast), (expected, slow) = (best_time(call, 10, 0.5) for call in calls)
        np.testing.assert_allclose(found.distances, expected.distances, rtol=2e-3, atol=1e-6)
        print_row(shortcut, name, f"{1e3 * fast:.3g}", f"{1e3 * slow:.3g}", f"{slow / fast:.2f}x")


if __name__ == "__main__":
    main()
