"""What an odd cell, column or share of rows costs online, and how ranks and similarities grow."""

import argparse
import time
from pathlib import Path

import numpy as np
from harness import print_header, print_row, read_libsvm
from scipy import sparse
from sparsom import SOM, MinSimilarity, RankSOM


def cpu_seconds(call, X, repeats):
    times = []
    for _ in range(repeats):
        started = time.process_time()
        call(X)
        times.append(time.process_time() - started)
    return min(times)


def with_column(X, values):
    column = values[:, None].astype(X.dtype)
    return sparse.hstack([X, column], "csr") if sparse.issparse(X) else np.hstack([X, column])


def with_gaps(X, rows, rng):
    """Each of these rows misses one of its stored values."""
    X = X.copy()
    if sparse.issparse(X):
        rows = rows[np.diff(X.indptr)[rows] > 0]
        X.data[rng.integers(X.indptr[rows], X.indptr[rows + 1])] = np.nan
    else:
        X[rows, rng.integers(X.shape[1], size=len(rows))] = np.nan
    return X


def oddities(X):
    rng, n_rows = np.random.default_rng(0), X.shape[0]
    years, is_gap = rng.integers(1990, 2020, n_rows), rng.random(n_rows) < 0.3
    yield "one gap", with_gaps(X, np.arange(1), rng)
    yield "a gap in 1% of rows", with_gaps(X, np.arange(0, n_rows, 100), rng)
    yield "a gap in every row", with_gaps(X, np.arange(n_rows), rng)
    yield "a column of 30% gaps", with_column(X, np.where(is_gap, np.nan, rng.random(n_rows)))
    yield "years", with_column(X, years)
    yield "years with gaps", with_column(X, np.where(is_gap, np.nan, years))
    yield "incomes", with_column(X, rng.lognormal(10.5, 0.6, n_rows))
    if not sparse.issparse(X):
        yield "1% gaps", np.where(rng.random(X.shape) < 0.01, np.nan, X)
        yield "an offset of 1000", X + 1000


def print_cliffs(data, epochs, repeats):
    print_header("data", "metric", "oddity", "CPU s", "over clean rows")
    for name, X in data.items():
        for metric in ("euclidean", "cosine"):
            settings = {"metric": metric, "epochs": epochs, "n_threads": 1, "random_state": 0}
            fit = SOM((30, 40), algorithm="online", **settings).fit
            clean = cpu_seconds(fit, X, repeats)
            for oddity, odd in oddities(X):
                seconds = cpu_seconds(fit, odd, repeats)
                print_row(name, metric, oddity, f"{seconds:.2f}", f"{seconds / clean:.1f}x")


def print_growth(text, repeats):
    table = np.random.default_rng(0).normal(size=(12_000, 20)).astype(np.float32)
    ranks = [(RankSOM(count, n_threads=1, random_state=0).fit, table) for count in (400, 4000)]
    similar = MinSimilarity(n_neighbors=20, n_threads=1).fit_transform
    print_header("call", "CPU s", "at 10x", "ratio")
    for name, calls in [
        ("RankSOM(400), by classes", ranks),
        ("MinSimilarity(n_neighbors=20), by rows", [(similar, text[::10]), (similar, text)]),
    ]:
        small, large = (cpu_seconds(call, X, repeats) for call, X in calls)
        print_row(name, f"{small:.3f}", f"{large:.3f}", f"{large / small:.1f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="sparse text in LIBSVM format, such as news20")
    parser.add_argument("--rows", type=int, default=4000)
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    text = sparse.csr_array(read_libsvm(options.file)[0])
    dense = np.random.default_rng(0).normal(size=(options.rows, 256)).astype(np.float32)
    some = text[:: max(text.shape[0] // options.rows, 1)]
    print_cliffs({"text": some, "256 columns": dense}, options.epochs, options.repeats)
    print()
    print_growth(text, options.repeats)


if __name__ == "__main__":
    main()
