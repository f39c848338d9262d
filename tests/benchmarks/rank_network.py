"""The rank network: the paper's variants, levels, memory, class counts, and real text."""

import argparse
import sys
from pathlib import Path

import numpy as np
from harness import best_time, isolated, measure, print_header, print_row, read_split
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.pipeline import make_pipeline
from sparsom import MinSimilarity, RankSOM
from sparsom._data.duplicates import first_twins

sys.path.append(str(Path(__file__).parents[1]))
from problems import planted_topics

RATE, EPOCHS = 0.03, 5


def abstracts(text, count):
    """Like the paper's data: binary rows over the terms ranked 401 to 662 by frequency."""
    present = sparse.csr_array(text).sign()
    terms = present[:, np.argsort(-present.sum(axis=0), kind="stable")[400:662]]
    return terms[np.flatnonzero(terms.sum(axis=1))[:count]]


def dense_numpy(X, start, n_ranks):
    w, pulls = start.copy(), (1 / np.arange(1, len(start) + 1) ** 2).astype(X.dtype)[:n_ranks, None]
    for step in range(EPOCHS * len(X)):
        towards = X[step % len(X)] - w
        best = np.einsum("kf,kf->k", towards, towards).argsort(kind="stable")[:n_ranks]
        rate = RATE * (1 - (step + 1) / (EPOCHS * len(X)))
        if n_ranks is None:
            towards *= rate * pulls[best.argsort()]
            w += towards
        else:
            w[best] += rate * pulls * towards[best]
    return w


def variants(text):
    names = ("dense, all", "dense, three", "sparse, all", "sparse, three")
    print_header("documents", "classes", *names, "gain", "same classes")
    for count, classes in [(500, 20), (500, 100), (2000, 60), (3528, 100), (5000, 20), (5000, 100)]:
        S = MinSimilarity().fit_transform(abstracts(text, count).astype(np.float64))
        distinct = S[np.unique(first_twins(S))].toarray()
        start = RankSOM(classes, learning_rate=(0, 0), epochs=1, random_state=0).fit(S).codebook_
        settings = {"init": start, "epochs": EPOCHS, "learning_rate": (RATE, 0), "shuffle": False}
        times, same = np.zeros((2, 2)), True
        for column, n_ranks in enumerate((None, 3)):
            job = (distinct, np.ascontiguousarray(start), n_ranks)
            w, times[0, column], _ = measure(lambda job=job: dense_numpy(*job))
            network = RankSOM(classes, n_ranks=n_ranks, **settings)
            times[1, column] = best_time(lambda network=network, S=S: network.fit(S))[1]
            same &= np.array_equal(
                network.labels_, ((w**2).sum(axis=1) - 2 * (S @ w.T)).argmin(axis=1)
            )
        cells = (f"{seconds:.3f}" for seconds in times.ravel())
        print_row(count, classes, *cells, f"{times[0, 0] / times[1, 1]:.0f}x", same)


def levels(text):
    S, rounded = (MinSimilarity(levels=n).fit_transform(abstracts(text, 3528)) for n in (None, 10))
    print_header(
        "classes", "fit s: exact, levels", "classes kept by quantized()", "error over exact"
    )
    for classes in (20, 100):
        fits = [RankSOM(classes, levels=n, random_state=0) for n in (None, 10)]
        seconds = ", ".join(f"{best_time(lambda fit=fit: fit.fit(S))[1]:.2f}" for fit in fits)
        kept = np.mean(fits[0].quantized().predict(rounded) == fits[0].labels_)
        ratio = fits[1].score(S) / fits[0].score(S)
        print_row(classes, seconds, f"{kept:.1%}", f"{ratio:.3f}")


def fifty_thousand():
    import resource

    X = sparse.random_array((50_000, 262), density=0.0249, dtype="f4", rng=0, format="csr").sign()
    pipeline = make_pipeline(MinSimilarity(), RankSOM(100, random_state=0))
    seconds = measure(lambda: pipeline.fit(X))[1]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    filled = pipeline[0].transform(X[:500]).nnz / (500 * 50_000)
    return f"50,000 documents, {filled:.1%} full: {seconds:.1f} s, process peak {peak / 1e9:.2f} GB"


def counts():
    print_header("largest topic over smallest", "similarity space", "features, cosine")
    for imbalance in (4, 15):
        found = []
        for seed in range(36):
            X, topics = planted_topics(n := 3 + seed % 18, seed=1000 + seed, imbalance=imbalance)
            for rows, metric in ((MinSimilarity().fit_transform(X), "euclidean"), (X, "cosine")):
                fit = RankSOM(metric=metric, random_state=seed).fit(rows)
                found.append(
                    abs(fit.n_clusters_ - n) <= 1
                    and adjusted_rand_score(topics, fit.labels_) >= 0.9
                )
        print_row(imbalance, *(f"{np.mean(found[i::2]):.0%}" for i in (0, 1)))


def against_k_means(sets):
    print_header("data", "method", "normalised mutual information", "seconds")
    for name, (X, y) in sets.items():
        k = len(np.unique(y))
        for method, make in {
            "KMeans": lambda seed, k=k: KMeans(k, random_state=seed),
            "RankSOM, cosine": lambda seed, k=k: RankSOM(k, metric="cosine", random_state=seed),
            "MinSimilarity(n_neighbors=100), RankSOM, cosine": lambda seed, k=k: make_pipeline(
                MinSimilarity(n_neighbors=100), RankSOM(k, metric="cosine", random_state=seed)
            ),
        }.items():
            runs = [measure(lambda m=make, s=seed, X=X: m(s).fit_predict(X)) for seed in range(3)]
            score = np.mean([normalized_mutual_info_score(y, run[0]) for run in runs])
            print_row(name, method, f"{score:.3f}", f"{np.mean([run[1] for run in runs]):.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds news20.train.* and sector.train.*")
    folder = parser.parse_args().folder
    print(isolated(2, fifty_thousand))
    sets = {name: read_split(folder, name)[0] for name in ("news20", "sector")}
    variants(sets["news20"][0])
    levels(sets["news20"][0])
    counts()
    against_k_means(sets)


if __name__ == "__main__":
    main()
