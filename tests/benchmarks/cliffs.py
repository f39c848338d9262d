"""What one odd cell, column or share of rows costs, and how time grows with size.

    uv run python tests/benchmarks/cliffs.py [WORD...]

Only the cases whose names hold one of the words are run. Times are CPU seconds on one thread.
"""

import sys
import time
from functools import cache

import numpy as np
from harness import print_header, print_row
from scipy import sparse
from sparsom import SOM

SHAPE, EPOCHS = (30, 40), 5


def seconds(call, repeats=2):
    times = []
    while len(times) < repeats and sum(times) < 2:
        started = time.process_time()
        result = call()
        times.append(time.process_time() - started)
    return result, min(times)


def table(rows=8000, width=50):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, 8), "f4") @ rng.standard_normal((8, width), "f4") / 3
    return X + 0.3 * rng.standard_normal((rows, width), "f4")


@cache
def text(rows=4000, width=30_000, words=80, topics=20):
    """Words follow Zipf's law, and each topic has its own order for half of them."""
    rng = np.random.default_rng(0)
    ranks = (width ** rng.random((rows, words))).astype(int) - 1
    shifts = rng.integers(topics, size=(rows, 1)) * (width // topics)
    columns = (ranks + shifts * (rng.random(ranks.shape) < 0.5)) % width
    places = (np.repeat(np.arange(rows), words), columns.ravel())
    X = sparse.csr_array((np.ones(rows * words, "f4"), places), (rows, width)).sign()
    return sparse.csr_array(X / np.sqrt(X.sum(axis=1))[:, None], dtype="f4")


def with_years(X):
    years = np.random.default_rng(1).integers(1990, 2025, (X.shape[0], 1))
    return sparse.hstack([X, sparse.csr_array(years.astype("f4"))], format="csr")


def with_gaps(X):
    return np.where(np.random.default_rng(1).random(X.shape) < 0.1, np.float32("nan"), X)


def changed(X, place, values):
    X = X.copy()
    X[place] = values
    return X


def with_incomes(X):
    return changed(X, np.s_[:, 0], np.random.default_rng(1).lognormal(10.5, 0.5, len(X)))


def far_apart(X):
    return changed(X, np.s_[::2], X[::2] + 1e4)


def repeated(X, distinct):
    return X[np.arange(X.shape[0]) % distinct]


def with_zero_rows(X):
    kept = (np.arange(X.shape[0]) % 3 > 0).astype("f4")
    return sparse.diags_array(kept) @ X


#: The ordinary rows, what makes them odd, and the metric.
ODD = {
    "text, a column of years": (text, with_years, "euclidean"),
    "text, cosine, a column of years": (text, with_years, "cosine"),
    "text, 20 distinct rows": (text, lambda X: repeated(X, 20), "euclidean"),
    "text, cosine, a third of the rows zero": (text, with_zero_rows, "cosine"),
    "10% gaps, one cell of 1e5": (
        lambda: with_gaps(table()),
        lambda X: changed(X, (7, 3), 1e5),
        "euclidean",
    ),
    "10% gaps, cosine, one cell of 1e5": (
        lambda: with_gaps(table()),
        lambda X: changed(X, (7, 3), 1e5),
        "cosine",
    ),
    "cosine, a third of the rows zero": (table, with_zero_rows, "cosine"),
    "cosine, a column of incomes": (table, with_incomes, "cosine"),
    "a column of incomes": (table, with_incomes, "euclidean"),
    "all rows equal": (table, lambda X: repeated(X, 1), "euclidean"),
    "cosine, all rows equal": (table, lambda X: repeated(X, 1), "cosine"),
    "20 distinct rows": (table, lambda X: repeated(X, 20), "euclidean"),
    "two groups 1e4 apart": (table, far_apart, "euclidean"),
    "two groups 1e4 apart, 300 columns": (lambda: table(3000, 300), far_apart, "euclidean"),
}


def fit_and_predict(X, shape=SHAPE, metric="euclidean"):
    som = SOM(shape, epochs=EPOCHS, metric=metric, n_threads=1, random_state=0)
    return {"fit": seconds(lambda: som.fit(X))[1], "predict": seconds(lambda: som.predict(X))[1]}


def odd_rows(make, spoil, metric):
    X = make()
    return [fit_and_predict(rows, metric=metric) for rows in (X, spoil(X))]


def one_more_unit():
    X = table(4000, 4000)
    maps = [SOM.from_codebook(X[:n], (1, n), n_threads=1) for n in (64, 65)]
    return [{"predict": seconds(lambda som=som: som.predict(X))[1]} for som in maps]


def wider_rows():
    return [fit_and_predict(table(1000, width), (15, 20)) for width in (2000, 20_000)]


def clusters_of_text():
    som = SOM((75, 80), n_threads=1, random_state=0)
    fit = seconds(lambda: som.fit(text()), 1)[1]
    return [{"cluster": fit}, {"cluster": seconds(lambda: som.cluster(8), 1)[1]}]


CASES = {name: lambda case=case: odd_rows(*case) for name, case in ODD.items()} | {
    "65 units over 64": one_more_unit,
    "20,000 columns over 2,000": wider_rows,
    "6,000 units of text, over their fit": clusters_of_text,
}

if __name__ == "__main__":
    print_header("case", "call", "ordinary s", "odd s", "ratio")
    for name, run in CASES.items():
        if any(word in name for word in sys.argv[1:] or [""]):
            ordinary, odd = run()
            for call, before in ordinary.items():
                after = odd[call]
                print_row(name, call, f"{before:.3f}", f"{after:.3f}", f"{after / before:.1f}x")
