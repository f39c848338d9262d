"""Outlier scores, their threshold on new rows, and filled gaps, beside the usual baselines."""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from harness import print_header, print_row, read_split
from sklearn import datasets
from sklearn.ensemble import IsolationForest
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor
from sklearn.preprocessing import scale
from sparsom import SOM, SOMOutlierDetector

MOST_ROWS_TO_FILL = 2000


def print_with_means(rows):
    table = []
    for name, figures in rows:
        table.append(figures)
        print_row(name, *(f"{figure:.3f}" for figure in figures))
    print_row("mean", *(f"{figure:.3f}" for figure in np.mean(table, axis=0)))


def areas(path, seeds):
    with np.load(path) as data:
        X, y = scale(data["X"].astype(float)), data["y"]
    runs = []
    for seed in range(seeds):
        ours = SOMOutlierDetector(random_state=seed).fit(X)
        scores = (
            -ours.score_samples(X),
            ours.som_.kneighbors(X, 1)[0][:, 0],
            -IsolationForest(random_state=seed).fit(X).score_samples(X),
        )
        runs.append([roc_auc_score(y, score) for score in scores])
    local = roc_auc_score(y, -LocalOutlierFactor().fit(X).negative_outlier_factor_)
    return [*np.mean(runs, axis=0), local]


def ranking(folder, seeds):
    print_header("AUC", "detector", "distance to the winner", "IsolationForest", "LOF")
    paths = sorted((folder / "outliers").glob("*.npz"))
    print_with_means((path.stem, areas(path, seeds)) for path in paths)


def thresholds(folder, seeds):
    print_header("set to 5%", "metric", "training rows", "detector", "distance to the winner")
    for name in ("news20", "sector"):
        X = TfidfTransformer(sublinear_tf=True).fit_transform(read_split(folder, name)[0][0])
        for metric, n_rows in product(("cosine", "euclidean"), (300, 4000)):
            runs = []
            for seed in range(seeds):
                order = np.random.default_rng(seed).permutation(X.shape[0])
                old, new = X[order[:n_rows]], X[order[-2000:]]
                ours = SOMOutlierDetector(contamination=0.05, metric=metric, random_state=seed)
                flagged = ours.fit(old).predict(new) < 0
                seen, unseen = (ours.som_.kneighbors(rows, 1)[0] for rows in (old, new))
                runs.append([flagged.mean(), np.mean(unseen > np.quantile(seen, 0.95))])
            print_row(name, metric, n_rows, *(f"{share:.1%}" for share in np.mean(runs, axis=0)))


def tables(folder):
    for name in ("iris", "wine", "breast_cancer", "diabetes", "digits"):
        yield name, getattr(datasets, f"load_{name}")().data
    for name, header in (("abalone", None), ("german", None), ("mpg", 0), ("penguins", 0)):
        table = pd.read_csv(folder / "tables" / f"{name}.csv", header=header)
        yield name, table.select_dtypes("number").dropna().to_numpy()
    for name in ("satimage", "letter"):
        yield name, read_split(folder, name)[0][0].toarray()


def errors(X, share, seed):
    rng = np.random.default_rng(seed)
    X = scale(rng.permutation(X)[:MOST_ROWS_TO_FILL].astype(float))
    gaps = rng.random(X.shape) < share
    holed = np.where(gaps, np.nan, X)
    ours = SOM(random_state=seed).fit(holed).impute(holed)
    theirs = (imputer.fit_transform(holed) for imputer in (KNNImputer(), SimpleImputer()))
    return [np.sqrt(np.mean((filled - X)[gaps] ** 2)) for filled in (ours, *theirs)]


def filling(folder, seeds):
    shares, methods = (0.1, 0.3), ("impute", "KNNImputer", "column mean")
    print_header("RMSE", *(f"{share:.0%}: {method}" for share in shares for method in methods))
    print_with_means(
        (name, np.mean([[errors(X, p, s) for p in shares] for s in range(seeds)], axis=0).ravel())
        for name, X in tables(folder)
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (ranking, thresholds, filling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds outliers/, tables/ and the LIBSVM sets")
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else parts:
        parts[name](arguments.folder, arguments.seeds)
        print()
