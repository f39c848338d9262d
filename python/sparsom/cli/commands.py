"""What each command does."""

import dataclasses
import json
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

import sparsom
from sparsom._estimators.predictor import Predictor
from sparsom._types import Matrix
from sparsom.cli.answers import answer_columns, six_digits, supervised_scores, targets_of
from sparsom.cli.loading import data_format, open_data
from sparsom.cli.output import write_csv
from sparsom.io import Dataset, export_map, import_map
from sparsom.io.dataset import Options, warn
from sparsom.io.recipe import fit_scaling, options_for, prepare

_MODELS = {
    "map": "SOM",
    "classifier": "SOMClassifier",
    "regressor": "SOMRegressor",
    "outliers": "SOMOutlierDetector",
    "rank": "RankSOM",
}
_READING = ("format", *(option.name for option in dataclasses.fields(Options)))
_NOT_PARAMETERS = (
    *_READING,
    "command",
    "data",
    "output",
    "model",
    "standardize",
    "similarity",
    "neighbors",
    "on_disk",
    "scheduler",
    "json",
    "max_rows",
)


def _given(options: Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name, value in vars(options).items() if name in names}


def _check_output(options: Namespace) -> None:
    """Before any work, so that none is lost."""
    if "output" not in options:
        return
    output = Path(options.output)
    if output.is_dir() or not output.resolve().parent.is_dir():
        raise ValueError(f"cannot write {output}: it is a folder, or its folder does not exist.")
    for source in (
        *getattr(options, "data", ()),
        *_given(options, ("model_path", "codebook")).values(),
    ):
        if output.exists() and output.samefile(source):
            raise ValueError(f"the output would overwrite the input {source}.")


def _new_model(options: Namespace) -> Any:
    kind = getattr(options, "model", "map")
    model = getattr(sparsom, _MODELS[kind])(random_state=0, verbose=sys.stderr.isatty())
    parameters = {k: v for k, v in vars(options).items() if k not in _NOT_PARAMETERS}
    foreign = [name for name in parameters if name not in model.get_params()]
    foreign += _given(options, () if kind == "rank" else ("similarity", "neighbors"))
    if foreign:
        flag = foreign[0].removeprefix("n_").replace("_", "-")
        hint = " Give it to predict or report." * (flag == "clusters")
        raise ValueError(f"--{flag} does not apply to --model {kind}.{hint}")
    return model.set_params(**parameters)


def _set_up(options: Namespace) -> tuple[Any, Dataset]:
    """An untrained model, with its recipe, and the training data."""
    _check_output(options)
    model, reading = _new_model(options), _given(options, _READING)
    format = data_format(options)
    data = open_data(
        options,
        reading | {"prefer_float32": True},
        options.command == "verify"
        or "standardize" in options
        or isinstance(model, sparsom.RankSOM),
    )
    if format == "text" and "metric" not in options:
        model.metric = "cosine"

    dtype = data.X.dtype.name if format == "libsvm" else reading.get("dtype")
    model.recipe_ = {"read": data.recipe | {"dtype": dtype}}
    if "standardize" in options:
        model.recipe_["scaling"] = fit_scaling(data.X)
    elif format in ("csv", "parquet") and isinstance(data.X, np.ndarray):
        _warn_of_dominant_column(data)
    if "similarity" in options or "neighbors" in options:
        settings = _given(options, ("backend", "n_threads"))
        space = sparsom.MinSimilarity(n_neighbors=getattr(options, "neighbors", None), **settings)
        model.recipe_["similarity"] = space.fit(prepare(model, data.X))
    return model, data


def run_verify(options: Namespace) -> bool:
    model, data = _set_up(options)
    result = sparsom.verify(prepare(model, data.X), model, **_given(options, ("max_rows",)))
    print(json.dumps(dataclasses.asdict(result)) if "json" in options else result)
    return not result.passed


def run_fit(options: Namespace) -> None:
    (model, data), path = _set_up(options), Path(options.data[0])
    recipe = model.recipe_  # a fit forgets it
    model.fit(
        prepare(model, data.X),
        targets_of(model, data, path) if isinstance(model, Predictor) else None,
    )
    model.recipe_ = recipe
    if (
        data.snippets is None
        and data.feature_names is not None
        and "similarity" not in model.recipe_
    ):
        model.feature_names_in_ = data.feature_names
    model.save(options.output)
    print(_summary(model, data))


def _summary(model: Any, data: Dataset) -> str:
    """What was chosen without asking."""
    units = _units_of(model)
    made = (
        "a {} x {} map".format(*units.shape_)
        if hasattr(units, "grid_")
        else f"{units.n_clusters_} classes"
    )
    roles = {"labels": data.recipe.get("label_column"), "row names": data.recipe.get("id_column")}
    columns = "".join(f"; {role} from {name!r}" for role, name in roles.items() if name)
    return f"Made {made} from {data.X.shape[0]:,} rows and {data.X.shape[1]:,} features{columns}."


def _warn_of_dominant_column(data: Dataset) -> None:
    spreads = fit_scaling(data.X[:: len(data.X) // 2000 + 1])[1] ** 2
    if len(spreads) > 2 and spreads.max() > 0.95 * spreads.sum() and data.feature_names is not None:
        name = data.feature_names[spreads.argmax()]
        warn(
            f"{name!r} varies far more than all other columns, so it decides the map. "
            "--standardize evens them out."
        )


def _load(options: Namespace) -> Any:
    _check_output(options)
    model = sparsom.load(options.model_path)
    if not hasattr(model, "predict"):
        raise ValueError(
            f"{options.model_path} holds a {type(model).__name__}, which has no units."
        )
    for part in (model, _units_of(model)):
        part.n_threads = getattr(options, "n_threads", None)
    return model


def _units_of(model: Any) -> Any:
    return getattr(model, "som_", model)


def _load_with_data(options: Namespace) -> tuple[Any, Dataset, Matrix]:
    """The model, the data as read, and its rows as the model takes them."""
    model = _load(options)
    needs_memory = options.command == "report" or len(getattr(model, "recipe_", {})) > 1
    data = open_data(options, options_for(model) | _given(options, _READING), needs_memory)
    return model, data, prepare(model, data.X)


def run_predict(options: Namespace) -> None:
    model, data, X = _load_with_data(options)
    network = _units_of(model)
    distances, units = network._winners_and_distances(X)
    names = np.arange(len(units)) + 1 if data.row_names is None else data.row_names
    columns = {"row": names, "unit": units}
    if hasattr(network, "grid_"):
        columns["map_row"], columns["map_column"] = np.divmod(units, network.grid_.cols)
    columns["distance"] = six_digits(distances.astype(network._fitted().dtype))
    if "clusters" in options:
        if not hasattr(network, "cluster"):
            raise ValueError(
                "--clusters needs a map. The units of a rank network are its clusters."
            )
        columns["cluster"] = network.cluster(options.clusters)[units]
    columns |= answer_columns(model, X)
    if (blank := np.isnan(distances)).any():
        answers = (name for name in columns if name != "row")
        columns |= {name: np.where(blank, None, columns[name].astype(object)) for name in answers}
    write_csv(columns, getattr(options, "output", None))


def run_score(options: Namespace) -> None:
    model, data, X = _load_with_data(options)
    network = _units_of(model)
    scores = {"rows": X.shape[0], "quantization_error": network.quantization_error(X)}
    if hasattr(network, "grid_"):
        scores["topographic_error"] = network.topographic_error(X)
    if isinstance(model, Predictor) and data.labels is not None:
        scores |= supervised_scores(model, X, targets_of(model, data, options.data[0]))
    if isinstance(model, sparsom.SOMOutlierDetector):
        scores["share_of_outliers"] = float(np.mean(model.predict(X) < 0))
    if "json" in options:
        print(json.dumps(scores))
    else:
        print("\n".join(f"{name.replace('_', ' ')}: {value:.7g}" for name, value in scores.items()))


def run_report(options: Namespace) -> None:
    from sparsom.plot import explore

    model, data, X = _load_with_data(options)
    if isinstance(model, sparsom.RankSOM):
        model = sparsom.SOM.from_codebook(
            model.codebook_, (1, model.n_clusters_), metric=model.metric
        )
    about = {
        name: getattr(data, name) for name in ("labels", "feature_names", "row_names", "snippets")
    }
    about["n_clusters"] = getattr(options, "clusters", None)
    title = getattr(options, "title", Path(options.data[0]).resolve().name)
    explore(model, X, features=None if X is data.X else data.X, title=title, **about).save(
        options.output
    )


def run_export(options: Namespace) -> None:
    model = _load(options)
    if not hasattr(_units_of(model), "grid_"):
        raise ValueError("only a map can be exported, and a rank network has no grid.")
    export_map(model, options.output, feature_names=options_for(model)["feature_names"])


def run_import(options: Namespace) -> None:
    _check_output(options)
    geometry = _given(options, ("grid", "toroidal", "metric"))
    import_map(options.codebook, **geometry).save(options.output)


def run_demo(options: Namespace) -> None:
    from sklearn.datasets import load_digits

    from sparsom.plot import explore

    _check_output(options)
    digits, page = load_digits(), getattr(options, "output", "sparsom-demo.html")
    som = sparsom.SOM((14, 20), grid="hex", random_state=0).fit(digits.data)
    for index, row in enumerate(som.summarize(digits.target, statistic="majority")):
        print(" " * (index % 2) + " ".join("." if digit is None else str(digit) for digit in row))
    about = {"labels": digits.target, "feature_names": digits.feature_names}
    explore(som, digits.data, title="Handwritten digits", **about).save(page)
    print(
        f"\nThe commonest digit in each unit of a map of {len(digits.data):,} handwritten digits."
    )
    print(
        f"Quantization error {som.quantization_error(digits.data):.2f}. Open {page} to explore it."
    )
