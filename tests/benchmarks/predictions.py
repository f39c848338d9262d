"""The classifier and the regressor beside the usual baselines, for docs/predicting.md.

python tests/benchmarks/predictions.py DATA [--seeds 3] [--only letter posts ...]
"""

import argparse
import lzma
import tarfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_diabetes, load_svmlight_files
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeCV
from sklearn.metrics import recall_score
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, normalize
from sklearn.svm import LinearSVC
from sparsom import SOM, SOMClassifier, SOMRegressor

TEXT = ("sector", "news20")
SETS = (*TEXT, "mnist", "usps", "dna", "satimage", "letter")
TABLES = ("abalone", "mpg", "diabetes")


def read_libsvm(folder, name):
    with (
        lzma.open(folder / f"{name}.train.svm.xz") as train,
        lzma.open(folder / f"{name}.test.svm.xz") as test,
    ):
        X, y, X_test, y_test = load_svmlight_files([train, test], dtype=np.float32)
    for matrix in (X, X_test):  # LinearSVC takes no others
        matrix.indices, matrix.indptr = matrix.indices.astype("i4"), matrix.indptr.astype("i4")
    return (X, y, X_test, y_test) if name in TEXT else (X.toarray(), y, X_test.toarray(), y_test)


def read_posts(folder):
    """Subjects and bodies, as sublinear tf-idf."""
    texts, groups, is_train = [], [], []
    with tarfile.open(folder / "files" / "20news-bydate.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            head, _, body = archive.extractfile(member).read().decode("latin-1").partition("\n\n")
            subjects = [line[8:] for line in head.split("\n") if line.startswith("Subject:")]
            *_, part, group, _ = member.name.split("/")
            texts.append("\n".join([*subjects[:1], body]))
            groups.append(group)
            is_train.append("train" in part)
    texts, groups, train = np.array(texts, object), np.array(groups), np.array(is_train)
    tfidf = TfidfVectorizer(sublinear_tf=True, dtype=np.float32)
    X = tfidf.fit_transform(texts[train])
    return X, groups[train], tfidf.transform(texts[~train]), groups[~train]


def read_table(folder, name):
    if name == "diabetes":
        return load_diabetes(return_X_y=True, as_frame=True)
    if name == "abalone":
        table = pd.read_csv(folder / "tables" / "abalone.csv", header=None).add_prefix("column")
        return table.iloc[:, :-1], table.iloc[:, -1]
    table = pd.read_csv(folder / "tables" / "mpg.csv")
    return table.drop(columns=["mpg", "name"]), table["mpg"]


def calibration_error(confidence, is_right):
    """The mean gap between confidence and accuracy, in ten bins."""
    gaps = np.bincount((10 * confidence).astype(int).clip(max=9), confidence - is_right)
    return abs(gaps).sum() / len(confidence)


def cpu_seconds(fit, *data):
    start = time.process_time()
    fit(*data)
    return time.process_time() - start


def classify(folder, name, seeds):
    X, y, X_test, y_test = read_posts(folder) if name == "posts" else read_libsvm(folder, name)
    is_text = name in (*TEXT, "posts")
    settings = {
        "shape": "auto" if name == "posts" else (30, 40),
        "metric": "cosine" if is_text else "euclidean",
    }
    runs = []
    for seed in seeds:
        model = SOMClassifier(**settings, random_state=seed)
        seconds = cpu_seconds(model.fit, X, y)
        probabilities = model.predict_proba(X_test)
        is_right = model.classes_[probabilities.argmax(axis=1)] == y_test
        error = calibration_error(probabilities.max(axis=1), is_right)
        runs.append((100 * is_right.mean(), error, seconds))
    accuracy, error, seconds = np.mean(runs, axis=0)
    plain = cpu_seconds(SOM(**settings, random_state=0).fit, X)
    if is_text:
        baseline = LinearSVC(random_state=0).fit(normalize(X), y).score(normalize(X_test), y_test)
    else:
        baseline = KNeighborsClassifier().fit(X, y).score(X_test, y_test)
    return (
        f"accuracy {accuracy:.2f} +- {np.std(runs, axis=0)[0]:.2f}, "
        f"{'LinearSVC' if is_text else '5 nearest rows'} {100 * baseline:.2f}, "
        f"calibration error {error:.3f}, CPU {seconds:.1f} s, plain fit {plain:.1f} s"
    )


def regress(folder, name, seeds):
    X, y = read_table(folder, name)
    encode = make_column_transformer(
        (OneHotEncoder(sparse_output=False), make_column_selector(dtype_exclude="number")),
        remainder=SimpleImputer(),
    )

    def r2(model):
        folds = KFold(5, shuffle=True, random_state=0)
        return cross_val_score(
            make_pipeline(encode, StandardScaler(), model), X, y, cv=folds
        ).mean()

    ours = np.mean([r2(SOMRegressor(random_state=seed)) for seed in seeds])
    return (
        f"R2 {ours:.3f}, 5 nearest rows {r2(KNeighborsRegressor()):.3f}, ridge {r2(RidgeCV()):.3f}"
    )


def rare_class(folder, name, seeds):
    data = np.load(folder / "outliers" / f"{name}.npz")
    X, y = data["X"], data["y"]

    def recall(model):
        folds = StratifiedKFold(5, shuffle=True, random_state=0)
        found = cross_val_predict(make_pipeline(StandardScaler(), model), X, y, cv=folds)
        return recall_score(y, found)

    plain, balanced = (
        np.mean([recall(SOMClassifier(class_weight=weight, random_state=s)) for s in seeds])
        for weight in (None, "balanced")
    )
    nearest = recall(KNeighborsClassifier())
    return f"recall {plain:.2f}, balanced {balanced:.2f}, 5 nearest rows {nearest:.2f}"


def main():
    tasks = dict.fromkeys((*SETS, "posts"), classify) | dict.fromkeys(TABLES, regress)
    tasks["wilt"] = rare_class
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=tasks, default=list(tasks))
    arguments = parser.parse_args()
    for name in arguments.only:
        print(f"{name}: {tasks[name](arguments.data, name, range(arguments.seeds))}", flush=True)


if __name__ == "__main__":
    main()
