"""The default settings against the paper's batch protocol, and what each feature costs."""

import argparse
from pathlib import Path

import numpy as np
from harness import PROTOCOL, best_time, print_header, print_row, read_split
from sklearn import datasets
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize, scale
from sparsom import SOM, SOMClassifier

TEXT = ("sector", "news20")
NAMES = (*TEXT, "mnist", "usps", "dna", "satimage", "letter")


def timed_fit(X, sample_weight=None, **settings):
    som = SOM((30, 40), random_state=0, **settings)
    return best_time(lambda: som.fit(X, sample_weight=sample_weight))


def quality(train, test):
    (default, seconds), (protocol, baseline) = timed_fit(train[0]), timed_fit(train[0], **PROTOCOL)
    return (
        ", ".join(f"{som.quantization_error(test[0]):.3f}" for som in (default, protocol)),
        ", ".join(f"{som.topographic_error(test[0]):.2f}" for som in (default, protocol)),
        f"{seconds / baseline:.1f}x",
    )


def costs(name, X):
    rng, plain = np.random.default_rng(0), timed_fit(X)[1]
    features = [{"grid": "hex"}, {"toroidal": True}, {"metric": "cosine"}]
    features.append({"sample_weight": rng.uniform(0.5, 2, X.shape[0])})
    cells = [f"{timed_fit(X, **feature)[1] / plain:.2f}x" for feature in features]
    if name not in TEXT:
        dense = X.toarray()
        holed = np.where(rng.random(X.shape) < 0.1, np.nan, dense)
        cells.append(f"{timed_fit(holed)[1] / timed_fit(dense)[1]:.2f}x")
    return f"{plain:.2f}", *cells


def other_data(text, topics):
    """Sets that played no part in choosing the defaults."""
    for name in ("iris", "wine", "breast_cancer", "digits"):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        yield name, X if name == "digits" else scale(X), y, "euclidean"
    tfidf = TfidfTransformer().fit_transform(text[::2])
    yield "news20 as tf-idf", tfidf, topics[::2], "cosine"
    embedded = normalize(TruncatedSVD(128, random_state=0).fit_transform(tfidf))
    yield "its 128 LSA dimensions", embedded, topics[::2], "cosine"


def held_out(X, y, metric):
    """With the automatic shape, on every third row. The protocol's radius is scaled to the map."""
    test = np.arange(len(y)) % 3 == 0
    classifier = SOMClassifier(metric=metric, random_state=0).fit(X[~test], y[~test])
    shape = classifier.som_.shape_
    protocol = SOM(
        shape, metric=metric, random_state=0, **PROTOCOL | {"radius": (shape[0] / 2, 0.5)}
    )
    maps = (SOM(metric=metric, random_state=0).fit(X[~test]), protocol.fit(X[~test]))
    neighbors = KNeighborsClassifier(metric=metric).fit(X[~test], y[~test])
    return (
        ", ".join(
            f"{100 * model.score(X[test], y[test]):.1f}" for model in (classifier, neighbors)
        ),
        ", ".join(f"{som.quantization_error(X[test]):.3f}" for som in maps),
        ", ".join(f"{som.topographic_error(X[test]):.2f}" for som in maps),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds NAME.train.svm.xz and NAME.test.svm.xz")
    options = parser.parse_args()
    data = {name: read_split(options.folder, name) for name in NAMES}
    errors = [f"{kind} error: default, protocol" for kind in ("quantization", "topographic")]
    print_header("data", *errors, "time over protocol")
    for name, (train, test) in data.items():
        print_row(name, *quality(train, test))
    print()
    print_header("data", "accuracy: ours, 5 nearest rows", *errors)
    for name, *problem in other_data(*data["news20"][0]):
        print_row(name, *held_out(*problem))
    print()
    print_header("data", "default fit, s", "hex", "torus", "cosine", "weights", "10% missing")
    for name, (train, _) in data.items():
        print_row(name, *costs(name, train[0]))


if __name__ == "__main__":
    main()
