"""Every kind of data, map size and precision, beside the fastest peer. Needs the peers group."""

import argparse
import contextlib
import io
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from harness import PROTOCOL, best_time, print_header, print_row, quantization_error, read_split
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.metrics import pairwise_distances_argmin
from sklearn.preprocessing import normalize, scale
from sparsom import SOM

SMALL, PAPER, LARGE = (5, 5), (30, 40), (100, 100)


def clusters(n_rows, width, hidden):
    """Rows near a curved surface of ``hidden`` dimensions."""
    rng = np.random.default_rng(width)
    places = rng.normal(size=(40, hidden))[rng.integers(40, size=n_rows)] + rng.normal(
        size=(n_rows, hidden)
    )
    X = np.tanh(places @ rng.normal(size=(hidden, width)) / hidden**0.5)
    return (X + 0.1 * rng.normal(size=X.shape)).astype(np.float32)


def data_sets(folder):
    sets = {
        name: read_split(folder, name)[0][0]
        for name in ("news20", "sector", "mnist", "usps", "letter")
    }
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.exp(1.5 * clusters(6000, 5000, 20) + rng.normal(-3.8, 1.3, 5000)))
    return {
        "binary text": sets["news20"][::4],
        "tf-idf text": sets["sector"][::2],
        "cell counts": sparse.csr_matrix(np.log1p(counts, dtype=np.float32)),
        "mnist, dense": sets["mnist"][::3].toarray(),
        "usps": sets["usps"].toarray(),
        "embeddings": normalize(clusters(20_000, 384, 40)),
        "letter": sets["letter"].toarray(),
        "34 columns": clusters(200_000, 34, 6),
        "8 columns": clusters(1_000_000, 8, 3),
        "iris": scale(load_iris().data).astype(np.float32),
    }


BATCH = [
    *[("binary text", shape, "f4") for shape in (SMALL, PAPER)],
    ("tf-idf text", SMALL, "f4"),
    ("tf-idf text", PAPER, "f8"),
    ("cell counts", PAPER, "f4"),
    ("mnist, dense", PAPER, "f4"),
    *[("usps", shape, "f4") for shape in (SMALL, PAPER, LARGE)],
    *[("embeddings", PAPER, dtype) for dtype in ("f4", "f8")],
    *[("letter", shape, "f4") for shape in (SMALL, PAPER, LARGE)],
    ("34 columns", PAPER, "f4"),
    *[("8 columns", shape, "f4") for shape in (SMALL, PAPER)],
    ("iris", SMALL, "f4"),
]
ONLINE = [
    ("binary text", SMALL, "f4"),
    ("cell counts", (10, 12), "f4"),
    *[("usps", shape, "f4") for shape in (SMALL, PAPER)],
    ("usps", (10, 12), "f8"),
    *[("letter", shape, "f4") for shape in (SMALL, PAPER)],
    ("iris", SMALL, "f4"),
]
PREDICT = ["binary text", "cell counts", "mnist, dense", "embeddings", "34 columns", "8 columns"]


def sparse_som(X, shape, algorithm):
    from sparse_som import BSom, Som

    X = X.astype(np.float32)
    if algorithm == "batch":
        (som := BSom(*shape, X.shape[1])).train(X, 10, shape[0] / 2, 0.5, 0.3)
    else:
        (som := Som(*shape, X.shape[1])).train(
            X, 10 * X.shape[0], r0=shape[0] / 2, a0=1.0, rN=0.5, std=0.3
        )
    return som.codebook.copy()  # it dies with the map


def fastersom(X, shape, algorithm):
    from fastersom import SOM as Peer

    return np.asarray(
        Peer(*shape, 10, 0.15 * shape[0], 0.15, random_state=0, device="cpu").fit(X).weights_
    )


def numbasom(X, shape, algorithm):
    from numbasom import SOM as Peer

    with contextlib.redirect_stdout(io.StringIO()):
        return Peer(som_size=shape).train(X, num_iterations=10 * len(X))


def timed(call):
    time.sleep(0.2)  # lets the last library's threads stop spinning
    return best_time(call, 10, budget=2)


def multiply_add_rate(dtype):
    square = np.ones((2048, 2048), dtype)
    return 2048**3 / timed(lambda: square @ square)[1]


def training(sets, algorithm, cells):
    names = (
        "ours s",
        "peer",
        "peer s",
        "ratio",
        "error over peer's",
        "2 threads over 1",
    )
    print_header("data", "map", "type", *names, "rate over BLAS's")
    rates = {dtype: multiply_add_rate(dtype) for dtype in ("f4", "f8")}
    for name, shape, dtype in cells:
        X = sets[name].astype(dtype)
        peer = sparse_som if sparse.issparse(X) else fastersom if algorithm == "batch" else numbasom
        peer(X[:50], SMALL, algorithm)  # imports and compiles
        settings = PROTOCOL | {
            "radius": (shape[0] / 2, 0.5),
            "algorithm": algorithm,
            "random_state": 0,
        }
        if peer is not sparse_som:
            settings["radius_decay"] = "exponential"  # as the dense peers have it
        som, two = timed(partial(SOM(shape, n_threads=2, **settings).fit, X))
        one = timed(partial(SOM(shape, n_threads=1, **settings).fit, X))[1]
        codebook, theirs = timed(partial(peer, X, shape, algorithm))
        sample = X[:: X.shape[0] // 5000 + 1]
        errors = quantization_error(sample, som.codebook_) / quantization_error(sample, codebook)
        limit = 11 * (X != 0).sum() * np.prod(shape) / rates[dtype]
        times = (
            f"{two:.3g}",
            peer.__name__.replace("_", "-"),
            f"{theirs:.3g}",
            f"{theirs / two:.1f}x",
        )
        rest = (f"{errors:.3f}", f"{one / two:.2f}x", f"{limit / two:.2f}x")
        print_row(name, "{} x {}".format(*shape), np.dtype(dtype).name, *times, *rest)
    block = np.ones(2**27, "f4")
    bandwidth = block.nbytes / timed(block.max)[1]
    print(f"\nBLAS: {rates['f4'] / 1e9:.0f} G float32 multiply-adds a second")
    print(f"one thread reads {bandwidth / 1e9:.0f} GB a second\n")


def prediction(sets):
    from sparse_som import BSom

    print_header("data", "rows", "predict s", "peer", "peer s", "ratio")
    for name in PREDICT:
        X = sets[name]
        som = SOM(PAPER, epochs=5, random_state=0).fit(X)
        codebook = np.ascontiguousarray(som.codebook_)
        if sparse.issparse(X):
            (peer := BSom(*PAPER, X.shape[1])).codebook = codebook.reshape(*PAPER, -1)
            places, theirs = timed(partial(peer.bmus, X.copy()))
            found, peer_name = places[:, 0] * PAPER[1] + places[:, 1], "sparse-som"
        else:
            (found, theirs), peer_name = (
                timed(partial(pairwise_distances_argmin, X, codebook)),
                "scikit-learn",
            )
        units, ours = timed(partial(som.predict, X))
        assert np.mean(units == found) > 0.99
        print_row(
            name,
            f"{X.shape[0]:,}",
            f"{ours:.3g}",
            peer_name,
            f"{theirs:.3g}",
            f"{theirs / ours:.1f}x",
        )
    print()


def crowding(sets):
    print_header("data", "algorithm", "8 threads over 2", "two fits at once over two in turn")
    for name in ("binary text", "usps"):
        for algorithm in ("batch", "online"):

            def fit(threads, name=name, algorithm=algorithm):
                return SOM(PAPER, algorithm=algorithm, n_threads=threads, **PROTOCOL).fit(
                    sets[name]
                )

            with ThreadPoolExecutor(2) as pool:
                both = best_time(lambda pool=pool, fit=fit: list(pool.map(fit, (2, 2))), 5)[1]
            alone, eight = (best_time(partial(fit, threads), 5)[1] for threads in (2, 8))
            print_row(name, algorithm, f"{eight / alone:.2f}x", f"{both / (2 * alone):.2f}x")


def main():
    parts = {
        "batch": lambda sets: training(sets, "batch", BATCH),
        "online": lambda sets: training(sets, "online", ONLINE),
        "predict": prediction,
        "crowding": crowding,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds NAME.train.svm.xz")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    sets = data_sets(options.folder)
    for part in options.only:
        parts[part](sets)


if __name__ == "__main__":
    main()
