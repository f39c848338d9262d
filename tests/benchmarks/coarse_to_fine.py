"""The default fit beside one that searches every unit for every row, and beside sparse-som."""

import argparse
import gzip
from pathlib import Path

import numpy as np
from harness import best_time, isolated, print_header, print_row, read_split
from side_by_side import best_of, sparse_som_trainer
from sklearn.feature_extraction.text import TfidfVectorizer

N_HELD_OUT = 4000


def load(folder, name):
    """Training and held-out rows. Debian has the two sets that are not in ``folder``."""
    if name == "fashion":
        home = Path("/usr/share/datasets/fashion-mnist")
        packed = (home / f"{part}-images-idx3-ubyte.gz" for part in ("train", "t10k"))
        images = (np.frombuffer(gzip.decompress(path.read_bytes())[16:], "u1") for path in packed)
        X, held_out = (part.reshape(-1, 784).astype(np.float32) / 255 for part in images)
    elif name == "wordnet":
        files = sorted(Path("/usr/share/wordnet").glob("data.*"))
        lines = (line for path in files for line in path.read_text().splitlines())
        glosses = [line.partition("|")[2] for line in lines if line[0] != " "]
        terms = TfidfVectorizer(stop_words="english", min_df=2, sublinear_tf=True, dtype=np.float32)
        X = terms.fit_transform(glosses)
        X = X[np.random.default_rng(0).permutation(np.flatnonzero(X.getnnz(axis=1)))]
        X, held_out = X[N_HELD_OUT:], X[:N_HELD_OUT]
    else:
        (X, _), (held_out, _) = read_split(folder, name)
    return X, held_out[:N_HELD_OUT]


def run(X, held_out, settings):
    from sparsom import SOM

    som, seconds = best_time(lambda: SOM(random_state=0, **settings).fit(X), budget=4)
    error, twists = som.quantization_error(held_out), som.topographic_error(held_out)
    return seconds, error, twists, som.set_params(search="approximate").quantization_error(held_out)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with NAME.train.* and NAME.test.* as LIBSVM")
    parser.add_argument("cases", nargs="+", metavar="NAME:ROWSxCOLS[:METRIC]")
    parser.add_argument("--peer", action="store_true", help="time sparse-som's batch protocol too")
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    errors = "held-out error", "over full", "topographic, minus full", "approximate over exact"
    print_header("data", "map", "s", "full s", "ratio", *errors, "sparse-som s, ratio")
    for case in options.cases:
        name, size, metric = [*case.split(":"), "euclidean"][:3]
        X, held_out = load(options.folder, name)
        settings = {"shape": tuple(map(int, size.split("x"))), "metric": metric}
        ours, full = (
            isolated(options.threads, run, X, held_out, settings | more)
            for more in ({}, {"coarse_to_fine": False})
        )
        peer = ""
        if options.peer:
            seconds = best_of(2, options.threads, sparse_som_trainer, X, "batch", held_out)
            peer = f"{seconds[0]:.2f}, {seconds[0] / ours[0]:.1f}x, error {seconds[2]:.4f}"
        print_row(
            f"{name}, {metric}",
            size,
            f"{ours[0]:.2f}",
            f"{full[0]:.2f}",
            f"{full[0] / ours[0]:.1f}x",
            f"{ours[1]:.4f}",
            f"{ours[1] / full[1] - 1:+.2%}",
            f"{ours[2] - full[2]:+.3f}",
            f"{ours[3] / ours[1] - 1:+.2%}",
            peer,
        )


if __name__ == "__main__":
    main()
