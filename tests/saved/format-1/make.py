"""Writes the models of format 1, new data for each, and the answers that the release gave.

Run it only at commit becec79, with this file copied there. Later code would record its own
answers, and the tests would prove nothing. All data is generated.
"""

import json
import os
import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars
import scipy.io
import sparsom
from scipy import sparse
from sparsom import SOM, MinSimilarity, RankSOM, SOMClassifier
from sparsom.cli import main

#: Fitted attributes that are properties, so that ``vars`` does not list them.
PROPERTIES = ("codebook_", "used_codebook_", "used_features_", "shape_", "positions_")
PROPERTIES += ("n_clusters_",)
NAMES = ["length", "width", "größe", "body mass"]
KINDS = np.array(["ash", "birch", "érable"])
TOPICS = {
    "food": "café crème Bread butter soup salt naïve oven_door 250g भोजन 米饭",
    "sky": "orbit Moon comet star x-ray planet 1969 Größe die आकाश 天空",
    "sport": "goal team's match ball Referee score net 90 des खेल 足球",
}
rng = np.random.default_rng(0)


def plain(value):
    """JSON for a value. It shares no code with the model format."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, tuple):
        return {"tuple": plain(list(value))}
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.random.Generator | np.random.RandomState):
        is_new = isinstance(value, np.random.Generator)
        return plain(value.bit_generator.state if is_new else value.get_state(legacy=False))
    if isinstance(value, pd.DataFrame):
        return {"columns": list(value.columns), "frame": plain(value.to_numpy())}
    if sparse.issparse(value):
        return {"sparse": plain(value.toarray())}
    if isinstance(value, np.ndarray):
        if value.dtype == np.float32:
            return {"dtype": "float32", "values": value.astype(str).astype(float).tolist()}
        kind = "float64" if value.dtype.kind == "f" else value.dtype.kind
        return {"dtype": kind, "values": plain(value.tolist())}
    if hasattr(value, "hexagonal"):
        return {name: getattr(value, name) for name in ("rows", "cols", "hexagonal", "toroidal")}
    fitted = {name for name in (*vars(value), *PROPERTIES) if name[0] != "_" and name[-1] == "_"}
    return {
        "class": type(value).__name__,
        "parameters": plain(value.get_params()),
        "fitted": {n: plain(getattr(value, n)) for n in sorted(fitted) if hasattr(value, n)},
    }


def answers(model, path, options):
    """What a model is, and what it says about a file."""
    data = sparsom.io.read_for(model, path, **options)
    facts = ("X", "labels", "feature_names", "row_names", "snippets")
    found = {"model": model, "read_for": {name: getattr(data, name) for name in facts}}
    X, units = data.X, getattr(model, "som_", model)
    if hasattr(model, "feature_names_in_") and not hasattr(model, "recipe_"):
        X = pd.DataFrame(X, columns=data.feature_names)
    found["transform"] = units.transform(X)
    if hasattr(units, "predict"):
        found["winners"] = units.predict(X)
        found["distances"], found["nearest"] = units.kneighbors(X, 2)
    if units is not model:
        found["classes"], found["probabilities"] = model.predict(X), model.predict_proba(X)
    return plain(found)


def table(n_rows):
    kinds = np.arange(n_rows) % 3
    return (rng.normal(size=(n_rows, 4)) + 2 * np.eye(3, 4)[kinds] + 5).round(3), kinds


def counts(n_rows, columns):
    """Rows of 40 columns, with values only in these."""
    kinds, X = np.arange(n_rows) % 3, np.zeros((n_rows, 40), dtype=np.float32)
    for row, kind in zip(X, kinds, strict=True):
        row[rng.choice(columns[kind::3], 4, replace=False)] = rng.integers(8, 40, 4) / 8
        row[rng.choice(columns, 3, replace=False)] += rng.integers(1, 16, 3) / 8
    return sparse.csr_array(X), kinds


def document(topic):
    words = [*rng.choice(TOPICS[topic].split(), 9), "the", "and"]
    return " ".join([*words, *rng.choice(" ".join(TOPICS.values()).split(), 4)])


def write(path, lines):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes("".join(f"{line}\n" for line in lines).encode())


def write_libsvm(path, X, labels, base):
    rows = (" ".join(f"{i + base}:{row[i]}" for i in row.nonzero()[0]) for row in X.toarray())
    write(path, (f"{label} {row}" for label, row in zip(labels, rows, strict=True)))


def write_data(part, n_rows):
    """New data has its columns in another order, and values where training had none."""
    is_new = part == "new"
    X, kinds = table(n_rows)
    np.save(f"{part}/table.npy", X)
    gaps = np.where(rng.permuted(np.eye(6, 4)[np.arange(n_rows) % 6], axis=1), np.nan, X)
    np.save(f"{part}/gaps.npy", gaps if is_new else gaps * [1, 1, np.nan, 1])
    frame = pd.DataFrame(X, columns=NAMES).iloc[:, :: -1 if is_new else 1]
    frame.to_csv(f"{part}/named.csv", index=False)
    frame.set_axis([f"s{i}" for i in range(n_rows)]).T.to_csv(f"{part}/genes.csv")
    frame = frame.assign(tag=[f"t{i}" for i in range(n_rows)], tree=KINDS[kinds])
    polars.DataFrame(frame.to_dict("list")).write_parquet(f"{part}/trees.parquet")
    frame = frame.assign(plot=rng.integers(100, size=n_rows), length=frame["length"] * 1000 // 1)
    frame.loc[1, "width"] = np.nan
    frame.to_csv(f"{part}/trees.csv", index=False, sep=";", decimal=",")

    X, kinds = counts(n_rows, np.arange(1, 39) if is_new else np.arange(0, 40, 2))
    sparse.save_npz(f"{part}/counts.npz", X)
    scipy.io.mmwrite(f"{part}/columns.mtx", X.T)
    write_libsvm(f"{part}/counts.svm", X, kinds - 1, 1)
    write_libsvm(f"{part}/zero.svm", X, kinds, 0)
    topics = [list(TOPICS)[kind] for kind in kinds]
    write(f"{part}/lines.txt", (document(topic) + " unheard" * is_new for topic in topics))
    for number, topic in enumerate(topics[:6] if is_new else topics):
        write(f"{part}/posts/{topic}/{number}.txt", [document(topic)])


def python_models():
    """Each model, its new data, and any options that reading it needs."""
    X, gaps = np.load("train/table.npy"), np.load("train/gaps.npy")
    text, frame = sparse.load_npz("train/counts.npz"), pd.DataFrame(X, columns=NAMES)
    kinds, weights = np.arange(len(X)) % 3, rng.uniform(0.5, 2, len(X))

    def som(kind=SOM, shape=(3, 4), **parameters):
        return kind(shape, **{"epochs": 5, "random_state": 0} | parameters)

    def rank(n_clusters, **parameters):
        return RankSOM(n_clusters, random_state=0, **parameters)

    online = {"algorithm": "online", "neighborhood": "bubble", "radius_decay": "linear"}
    online |= {"radius": (2, 0.5), "learning_rate": (0.4, 0.02), "init": "samples"}
    return {
        "named": (som().fit(frame), "named.csv"),
        "cosine": (som(metric="cosine").fit(text), "counts.npz"),
        "base-unknown": (som(radius=(2, 1)).fit(text), "zero.svm", {"zero_based": True}),
        "hex-torus": (som(shape=(4, 4), grid="hex", toroidal=True).fit(X), "table.npy"),
        "online": (som(**online).fit(X), "table.npy"),
        "streamed": (som(backend="numpy").fit(X[:40]).partial_fit(X[40:]), "table.npy"),
        "gaps": (som().fit(gaps), "gaps.npy"),
        "init-array": (som(init=X[:12]).fit(X), "table.npy"),
        "init-sparse": (som(init=text[:12], radius=(2, 1)).fit(text), "counts.npz"),
        "generator": (
            som(random_state=np.random.default_rng(1), algorithm="online").fit(X),
            "table.npy",
        ),
        "random-state": (som(random_state=np.random.RandomState(1)).fit(X), "table.npy"),
        "pandas-output": (som().set_output(transform="pandas").fit(frame), "named.csv"),
        "integer-keys": (som().fit(pd.DataFrame(X, columns=[30, 10, 20, 0])), "table.npy"),
        "classifier-strings": (som(SOMClassifier).fit(frame, KINDS[kinds], weights), "named.csv"),
        "classifier-integers": (
            som(SOMClassifier, metric="cosine").fit(text, 5 * kinds - 3),
            "counts.npz",
        ),
        "rank-levels": (rank(3, levels=4).fit(text), "counts.npz"),
        "rank-auto": (rank("auto", max_clusters=5, levels=[3, 4.5, 6, 7.5]).fit(X), "table.npy"),
        "similarity": (MinSimilarity().fit(text[:20]), "counts.npz"),
        "similarity-levels": (
            MinSimilarity(normalize="max", n_neighbors=5, levels=3).fit(text[:20]),
            "counts.npz",
        ),
    }


MAP, ROLES = "--shape 3x4 --epochs 5 --radius 2 1", "--label tree --id tag --ignore plot"
COMMANDS = {
    "cli-csv": f"trees.csv {MAP} {ROLES} --standardize",
    "cli-classifier": f"trees.csv {MAP} {ROLES} --standardize --model classifier",
    "cli-libsvm": f"counts.svm {MAP} --model classifier",
    "cli-zero-based": f"zero.svm {MAP}",
    "cli-sparse-scaled": f"counts.svm {MAP} --standardize --dtype float64",
    "cli-on-disk": f"counts.svm {MAP} --on-disk",
    "cli-folder": f"posts {MAP} --model classifier",
    "cli-lines": f"lines.txt {MAP}",
    "cli-transpose": f"columns.mtx {MAP} --transpose",
    "cli-parquet": f"trees.parquet {MAP} --grid hex",
    "cli-rank": "counts.svm --model rank --clusters 3 --similarity",
}


def run(command):
    assert main(command.split()) == 0, command


def record(name, data, options=None):
    model, options = sparsom.load(f"models/{name}.som"), options or {}
    found = answers(model, f"new/{data}", options)
    if "winners" in found:
        distances = np.array(found["transform"].get("frame", found["transform"])["values"])
        closest = np.sort(distances)[:, :3]
        assert (np.diff(closest) > 2e-5 * closest[:, 1:]).all(), f"rounding decides in {name}"
    if "winners" in found and "transpose" not in options:
        flags = "--zero-based" * bool(options)
        run(f"predict models/{name}.som new/{data} {flags} -o answers/{name}.csv")
    case = {"data": data, "options": options, "gave": found}
    write(f"answers/{name}.json", [json.dumps(case, separators=(",", ":"))])


def make():
    for folder in ("train", "new", "models", "answers"):
        Path(folder).mkdir(exist_ok=True)
    write_data("train", 60)
    write_data("new", 8)
    for name, (model, *question) in python_models().items():
        model.save(f"models/{name}.som")
        record(name, *question)
    for name, command in COMMANDS.items():
        run(f"fit train/{command} -o models/{name}.som")
        record(name, command.split()[0])
    # The release could not read a transposed table for its own model, so this one is upright.
    run(f"fit train/genes.csv {MAP} --transpose -o models/cli-transpose-names.som")
    record("cli-transpose-names", "named.csv", {"transpose": False})
    run("export models/named.som -o train/named.cod")
    run("import train/named.cod -o models/cli-imported.som")
    record("cli-imported", "named.csv")


if __name__ == "__main__":
    os.chdir(Path(__file__).parent)
    warnings.simplefilter("ignore", UserWarning)
    make()
    shutil.rmtree("train")
