"""sparsom and sparse-som on LIBSVM files, under the protocol of Melka & Mariage (2017)."""

import argparse
from pathlib import Path

from harness import (
    PROTOCOL,
    isolated,
    measure,
    print_header,
    print_row,
    quantization_error,
    read_libsvm,
)


def sparsom_trainer(X, algorithm):
    from sparsom import SOM

    return lambda: SOM((30, 40), algorithm=algorithm, random_state=0, **PROTOCOL).fit(X)


def sparse_som_trainer(X, algorithm):
    from sparse_som import BSom, Som

    copy = X.copy()  # it changes its input

    def train():
        if algorithm == "batch":
            som = BSom(30, 40, X.shape[1])
            som.train(copy, 10, 15, 0.5, 0.3)
        else:
            som = Som(30, 40, X.shape[1])
            som.train(copy, 10 * X.shape[0], r0=15, a0=1.0, rN=0.5, std=0.3)
        return som

    return train


def run(trainer, X, algorithm, held_out=None):
    som, seconds, peak = measure(trainer(X, algorithm))
    codebook = som.codebook_ if hasattr(som, "codebook_") else som.codebook
    return seconds, peak / 1e6, quantization_error(X if held_out is None else held_out, codebook)


def best_of(repeats, threads, *job):
    runs = []
    while len(runs) < repeats and sum(seconds for seconds, *_ in runs) < 30:
        runs.append(isolated(threads, run, *job))
    return min(runs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--algorithm", nargs="+", default=["batch", "online"])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3, help="while they take under 30 s")
    options = parser.parse_args()
    pairs = [f"{what}: ours, theirs" for what in ("peak MB", "quantization error")]
    print_header(
        "data", "algorithm", "sparsom s", "sparse-som s", "ratio", "dense weights MB", *pairs
    )
    for path in options.files:
        X = read_libsvm(path)[0]
        for algorithm in options.algorithm:
            ours, theirs = (
                best_of(options.repeats, options.threads, trainer, X, algorithm)
                for trainer in (sparsom_trainer, sparse_som_trainer)
            )
            print_row(
                path.name.split(".")[0],
                algorithm,
                f"{ours[0]:.2f}",
                f"{theirs[0]:.2f}",
                f"{theirs[0] / ours[0]:.1f}x",
                f"{1200 * X.shape[1] * 4 / 1e6:.0f}",
                f"{ours[1]:.0f}, {theirs[1]:.0f}",
                f"{ours[2]:.4f}, {theirs[2]:.4f}",
            )


if __name__ == "__main__":
    main()
