"""A million units, beside a map of 30 x 40 that is trained in full on the same rows."""

import argparse
import time

import numpy as np
from harness import isolated, measure, print_header, print_row
from scipy import sparse

#: Each topic has this many within it, at each depth.
BRANCHES = (20, 20, 20, 10)
N_TERMS, TERMS_PER_TOPIC, DRAWS, WIDTH = 30_000, 8, 6, 32
N_HELD_OUT = 5000


def nested_topics(n_rows, dense, seed=0):
    """Topics inside topics, so that a finer map has something to find. The seed draws the rows."""
    world, rng = np.random.default_rng(0), np.random.default_rng([1, seed])
    sizes = np.cumprod(BRANCHES)
    leaves = rng.integers(sizes[-1], size=n_rows)
    topics = [leaves // (sizes[-1] // size) for size in sizes]
    if dense:
        X = 0.1 * rng.standard_normal((n_rows, WIDTH), np.float32)
        for depth, (size, own) in enumerate(zip(sizes, topics, strict=True)):
            X += 0.6**depth * world.standard_normal((size, WIDTH), np.float32)[own]
        return X
    # A row draws as many terms from its topic at each depth as from the common, Zipfian ones.
    parts = [(N_TERMS ** rng.random((n_rows, DRAWS))).astype(np.int32) - 1]
    for size, own in zip(sizes, topics, strict=True):
        terms = world.integers(N_TERMS, size=(size, TERMS_PER_TOPIC), dtype=np.int32)
        parts.append(terms[own[:, None], rng.integers(TERMS_PER_TOPIC, size=(n_rows, DRAWS))])
    columns = np.hstack(parts)
    starts = np.arange(0, columns.size + 1, columns.shape[1], dtype=np.int32)
    X = sparse.csr_array((np.ones(columns.size, "f4"), columns.ravel(), starts), (n_rows, N_TERMS))
    X.sum_duplicates()
    X.data = np.repeat(np.diff(X.indptr) ** -0.5, np.diff(X.indptr)).astype(np.float32)
    return X


def run(n_rows, dense, shape, settings):
    from sparsom import SOM

    X, held_out = nested_topics(n_rows, dense), nested_topics(N_HELD_OUT, dense, seed=1)
    som = SOM(shape, random_state=0, **settings)
    _, seconds, peak = measure(lambda: som.fit(X))
    error = som.quantization_error(held_out)
    started = time.perf_counter()
    som.cluster(BRANCHES[0])
    return seconds, peak / 1e9, error, time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--side", type=int, default=1000)
    parser.add_argument("--kinds", nargs="+", default=["sparse", "dense"])
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    maps = [
        ((30, 40), {"coarse_to_fine": False}),
        ((100, 100), {}),
        ((options.side, options.side), {"search": "approximate"}),
    ]
    print_header("rows", "map", "s", "over 30 x 40", "µs a row", "peak GB", "error", "cluster s")
    for kind in options.kinds:
        times = []
        for shape, settings in maps:
            job = options.rows, kind == "dense", shape, settings
            seconds, peak, error, clustering = isolated(options.threads, run, *job)
            times.append(seconds)
            print_row(
                kind,
                "{} x {}".format(*shape),
                f"{seconds:.1f}",
                f"{seconds / times[0]:.2f}x",
                f"{1e6 * seconds / options.rows:.1f}",
                f"{peak:.2f}",
                f"{error:.4f}",
                f"{clustering:.1f}",
            )


if __name__ == "__main__":
    main()
