"""Model files of every kind with a wrong value in the header or in an array, and good checksums."""

import io
import json
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import sparsom
from scipy import sparse

FORMAT_1 = Path(__file__).parents[1] / "saved" / "format-1"
ODD_NUMBERS = [0, -1, 1, 2, 17, 0.5, 2**31 - 1, 2**40, 1e300, 1e-300, np.nan, np.inf]
ODD_VALUES = [*ODD_NUMBERS, None, True, "", "x", [], [1], ["x"], [[1]], {"tuple": []}, {"dict": []}]
ODD_TYPES = ["f2", "f4", "f8", ">f8", "i1", "i8", "u8", "?", "U3", "c16"]
#: Those that take the rows, and those that take nothing.
ON_ROWS = "predict transform predict_proba score_samples kneighbors embed impute clusters"
ALONE = "cluster u_matrix hits get_feature_names_out __repr__"


def fitted_models():
    """Each with rows that it takes."""
    random = np.random.default_rng(0)
    X, y = random.random((30, 3)), np.array(list("abc") * 10)
    wide = sparse.random_array((30, 200), density=0.03, format="csr", rng=random)
    table = pd.DataFrame({"a": X[:, 0], "b": 900 * X[:, 1], "kind": y, "class": y[::-1]})
    texts = [" ".join(random.choice(["oak", "ash", "elm", "fir", "yew"], 3)) for _ in y]
    small = {"shape": (2, 3), "epochs": 2, "random_state": 0, "n_threads": 1}
    for rows in (X, wide):
        yield sparsom.SOM(**small).fit(rows), rows
        yield sparsom.SOMClassifier(**small).fit(rows, y), rows
        yield sparsom.SOMRegressor(**small).fit(rows, X[:, 0]), rows
        yield sparsom.SOMOutlierDetector(**small).fit(rows), rows
        yield sparsom.RankSOM(levels=4, random_state=0).fit(rows), rows
        yield sparsom.MinSimilarity(levels=4).fit(rows), rows
    yield sparsom.SOM(algorithm="online", grid="hex", metric="cosine", **small).fit(X), X
    for kind in ("map", "classifier", "outliers"):
        yield sparsom.fit(table, model=kind, **small), table
        yield sparsom.fit(texts, y, model=kind, **small), texts
    yield sparsom.fit(table, "b", model="regressor", **small), table
    yield sparsom.fit(X, model="rank", similarity=True), X


@cache
def seeds():
    """The content of each file, and rows for it."""
    found = []
    with TemporaryDirectory() as folder:
        for model, rows in fitted_models():
            model.save(path := Path(folder, "model"))
            found.append((path.read_bytes(), rows))
    for answers in sorted(FORMAT_1.glob("answers/*.json"))[::2]:
        case, path = json.loads(answers.read_bytes()), FORMAT_1 / "models" / f"{answers.stem}.som"
        data = sparsom.io.read_for(
            sparsom.load(path), FORMAT_1 / "new" / case["data"], **case["options"]
        )
        found.append((path.read_bytes(), data.X))
    return found


def places(node, trail=""):
    """Each value of a header: its container, its key there, and the names that lead to it."""
    is_pair = isinstance(node, list) and len(node) == 2 and isinstance(node[0], str)
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(key, int) and key > 2 and isinstance(value, str) and len(node) > 8:
            break  # a vocabulary would outnumber all else
        here = f"{trail}.{node[0]}" if is_pair else trail
        yield node, key, here
        if isinstance(value, list | dict):
            yield from places(value, here)


def mutated_array(array, random):
    changed = array.copy()
    with suppress(ValueError, OverflowError, IndexError):
        at = random.choice([slice(None), random.randrange(array.size or 1)])
        changed.flat[at] = random.choice(ODD_NUMBERS)
    retyped = array
    with suppress(ValueError):
        retyped = array.astype(random.choice(ODD_TYPES))
    rows = np.atleast_1d(array)
    reshaped = [rows[1:], rows[:0], rows[::-1], rows[..., 1:], rows[None], rows[..., None], rows.T]
    reshaped += [rows.ravel(), np.concatenate([rows, rows]), np.zeros((), array.dtype)]
    return random.choice([changed, retyped, random.choice(reshaped)])


def damage(header, arrays, random):
    """Makes one change, and says which."""
    everywhere = list(places(header))
    if random.random() < 0.5:
        node, key, trail = random.choice([place for place in everywhere if place[1] == "array"])
        array = arrays[node[key]] = mutated_array(arrays[node[key]], random)
        return f"{trail} is {array.dtype}{array.shape} {array.ravel()[:3]}"
    node, key, trail = random.choice(everywhere)
    if random.random() < 0.2:
        return f"{trail} lacks {str(node.pop(key))[:50]}"
    other, other_key, _ = random.choice(everywhere)
    node[key] = json.loads(json.dumps(random.choice([*ODD_VALUES, *[other[other_key]] * 4])))
    return f"{trail}[{key}] is {str(node[key])[:50]}"


def uses(path, rows):
    """The calls to try: the loading, and if that works, all that the model offers."""
    loaded = []
    yield lambda: loaded.append(sparsom.load(path))
    for model in loaded:
        for name in f"{ON_ROWS} {ALONE} partial_fit".split():
            if hasattr(model, name):
                yield partial(getattr(model, name), *([] if name in ALONE.split() else [rows]))
        yield partial(model.save, path.with_name("again"))


def case(target, random, folder):
    """Writes a damaged model. Returns what is wrong with it, and the calls that use it."""
    content, rows = random.choice(seeds())
    arrays = dict(np.load(io.BytesIO(content)))
    header = json.loads(arrays["header"].tobytes())
    what = f"{header['model']['estimator'][0]}{damage(header, arrays, random)}"
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(path := folder / "model.npz", **arrays)
    return what, uses(path, rows)
