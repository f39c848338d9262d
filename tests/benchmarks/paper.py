"""Reproduces the tables of Melka & Mariage (2017), with their protocol and their classifier."""

import argparse
from pathlib import Path

import numpy as np
from harness import PROTOCOL, print_header, print_row, read_split
from sklearn.metrics import precision_recall_fscore_support
from sparsom import SOM

# Quantization error, precision and recall, as published.
PAPER = {
    "news20-paper": {"online": (0.905, None, None), "batch": (0.901, None, None)},
    "news20": {"online": (None, 60.0, 55.4), "batch": (None, 47.8, 43.6)},
    "sector": {"online": (0.814, 73.3, 61.3), "batch": (0.772, 60.9, 44.8)},
    "mnist": {"online": (4.400, 93.4, 93.4), "batch": (4.500, 91.7, 91.7)},
    "usps": {"online": (None, 91.4, 90.7), "batch": (None, 92.4, 91.5)},
    "dna": {"online": (4.452, 77.7, 69.6), "batch": (3.267, 81.9, 30.3)},
    "satimage": {"online": (0.439, 87.6, 85.4), "batch": (0.377, 88.7, 86.3)},
    "letter": {"online": (0.357, 81.5, 81.1), "batch": (0.345, 80.2, 79.8)},
}


def one_run(train, test, algorithm, seed):
    som = SOM((30, 40), algorithm=algorithm, random_state=seed, **PROTOCOL).fit(train[0])
    error = som.quantization_error(train[0])
    if test is None:
        return error, np.nan, np.nan
    # A row on a unit without a label gets one that no row has, and so counts as wrong.
    majority = som.summarize(train[1], statistic="majority").ravel()
    unit_labels = np.array([-999 if label is None else label for label in majority])
    precision, recall, _, _ = precision_recall_fscore_support(
        test[1], unit_labels[som.predict(test[0])], average="weighted", zero_division=0
    )
    return error, 100 * precision, 100 * recall


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds NAME.train.svm.xz and NAME.test.svm.xz")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    scores = ("quantization error", "precision", "recall")
    print_header("data", "algorithm", *(name for score in scores for name in (score, "paper")))
    for name, published in PAPER.items():
        train, test = read_split(options.folder, name)
        for algorithm, theirs in published.items():
            runs = np.array([one_run(train, test, algorithm, seed) for seed in range(options.runs)])
            cells = []
            for ours, paper, digits in zip(runs.T, theirs, (3, 1, 1), strict=True):
                spread = f"{ours.mean():.{digits}f} ± {ours.std():.{digits}f}"
                cells += [
                    "" if np.isnan(ours[0]) else spread,
                    f"{paper:.{digits}f}" if paper else "",
                ]
            print_row(name, algorithm, *cells)


if __name__ == "__main__":
    main()
