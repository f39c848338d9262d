"""Clusters beside k-means: on shapes and cells, on labelled tables, and on raw posts."""

import argparse
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import best_time, print_header, print_row, read_split
from sklearn import datasets
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.preprocessing import scale
from sparsom import SOM, RankSOM

GROUPS = ["rec.autos", "talk.politics.mideast", "sci.space", "comp.graphics"]
GROUPS += ["rec.sport.hockey", "sci.med", "soc.religion.christian", "sci.crypt"]


def shapes(folder):
    for path in sorted((folder / "clusters").iterdir()):
        table = pd.read_csv(path)
        X, labels = table.drop(columns="label").to_numpy(float), pd.factorize(table.label)[0]
        yield path.name.split(".")[0], X, labels


def tables(folder):
    for name in ("iris", "wine", "breast_cancer", "digits"):
        X, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
        yield name, X if name == "digits" else scale(X), labels
    penguins = pd.read_csv(folder / "tables/penguins.csv").dropna(subset="body_mass_g")
    yield "penguins", scale(penguins.filter(regex="_mm|_g")), pd.factorize(penguins.species)[0]
    for name in ("usps", "satimage", "dna", "letter"):
        X, labels = read_split(folder, name)[0]
        yield name, X.toarray(), pd.factorize(labels)[0]
    for seed, (count, width, spread) in enumerate([(4, 2, 1), (5, 10, 2.5), (3, 2, 2)], start=1):
        X, labels = datasets.make_blobs(
            1000, width, centers=count, cluster_std=spread, random_state=seed
        )
        strays = np.random.default_rng(seed).uniform(-30, 30, (10, width))
        yield f"{count} blobs and 10 strays", np.vstack([X, strays]), np.append(labels, [-1] * 10)


def beside_k_means(sets):
    print_header("data", "true count", "automatic", "its count", "k-means", "cluster s", "fit s")
    scores = []
    for name, X, labels in sets:
        som, fit_time = best_time(lambda X=X: SOM(random_state=0).fit(X), 1)
        (automatic, seconds), count = best_time(som.cluster, 2), labels.max() + 1
        found = [som.cluster(count)[som.labels_], automatic[som.labels_]]
        found.append(KMeans(count, n_init=3, random_state=0).fit_predict(X))
        scores.append([adjusted_rand_score(labels[labels >= 0], f[labels >= 0]) for f in found])
        true, auto, peer = (f"{score:.2f}" for score in scores[-1])
        print_row(name, true, auto, automatic.max() + 1, peer, f"{seconds:.2f}", f"{fit_time:.2f}")
    true, auto, peer = (f"{score:.3f}" for score in np.mean(scores, axis=0))
    print_row("mean", true, auto, "", peer, "", "")
    print()


def training_posts(folder):
    """The group, and the subject and body, of each."""
    with tarfile.open(folder / "files/20news-bydate.tar.xz") as archive:
        for member in archive:
            if member.isfile() and "train" in member.name:
                head, _, body = (
                    archive.extractfile(member).read().decode("latin-1").partition("\n\n")
                )
                subject = [line[8:] for line in head.splitlines() if line.startswith("Subject:")]
                yield member.name.split("/")[-2], " ".join([*subject, body])


def counts_on_text(folder, seeds):
    print_header("groups", "method", "counts", "NMI", "with the true count", "share of that")
    posts = list(training_posts(folder))
    for count in (2, 4, 8, 20):
        groups, texts = zip(
            *(p for p in posts if count == 20 or p[0] in GROUPS[:count]), strict=True
        )
        words = TfidfVectorizer(sublinear_tf=True, stop_words="english", min_df=2, dtype=np.float32)
        X, found = words.fit_transform(texts), {"cluster": [], "RankSOM": []}
        for seed in range(seeds):
            settings = {"metric": "cosine", "random_state": seed}
            som = SOM(**settings).fit(X)
            found["cluster"].append([som.cluster(n)[som.labels_] for n in ("auto", count)])
            found["RankSOM"].append(
                [RankSOM(n, **settings).fit_predict(X) for n in ("auto", count)]
            )
        for method, runs in found.items():
            counts = [len(set(automatic)) for automatic, _ in runs]
            scores = [[normalized_mutual_info_score(groups, f) for f in run] for run in runs]
            auto, true = np.mean(scores, axis=0)
            figures = (f"{value:.2f}" for value in (auto, true, auto / true))
            print_row(count, method, f"{min(counts)} to {max(counts)}", *figures)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds clusters/, tables/, files/ and the sets")
    parser.add_argument("--only", choices=["tables", "text"])
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    if options.only != "text":
        beside_k_means(shapes(options.folder))
        beside_k_means(tables(options.folder))
    if options.only != "tables":
        counts_on_text(options.folder, options.seeds)


if __name__ == "__main__":
    main()
