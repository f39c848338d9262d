"""What each command does."""

import dataclasses
import json
import sys
from argparse import Namespace
from pathlib import Path

import numpy as np

import sparsom
from sparsom._analysis.summaries import label_codes
from sparsom._estimators.predictor import Predictor
from sparsom.cli import loading
from sparsom.cli.answers import row_answers, six_digits
from sparsom.cli.output import write_csv
from sparsom.io import Dataset
from sparsom.io.reading import errors_naming
from sparsom.model.exchange import export_map, import_map
from sparsom.model.fitting import READING_OPTIONS, set_up
from sparsom.model.model import Model
from sparsom.model.profiles import cluster_table
from sparsom.model.targets import supervised_score, targets_of

_NOT_FOR_FIT = (*READING_OPTIONS, "command", "data", "output", "scheduler", "json", "max_rows")


def _set_up(options: Namespace) -> tuple[Model, Dataset]:
    """An untrained model, and the training data."""
    loading.check_output(options)
    chosen = {name: value for name, value in vars(options).items() if name not in _NOT_FOR_FIT}
    if "n_clusters" in chosen and chosen.get("model") != "rank":
        raise ValueError(
            "--clusters does not apply to the training of a map. "
            "Give it to clusters, predict or report."
        )
    chosen |= {"weight": dict(chosen.get("weight", ())), "verbose": sys.stderr.isatty()}
    model, data = set_up(loading.data_paths(options), **chosen | loading.reading_options(options))
    return model, loading.on_cluster(options, data)


def run_verify(options: Namespace) -> bool:
    model, data = _set_up(options)
    result = sparsom.verify(data, model, **loading.given(options, ("max_rows",)))
    print(json.dumps(dataclasses.asdict(result)) if "json" in options else result)
    return not result.passed


def run_fit(options: Namespace) -> None:
    model, data = _set_up(options)
    with errors_naming(Path(options.data[0])):
        targets = model._targets(data, None)
    model.fit(data, targets).save(options.output)
    print(model)


def run_update(options: Namespace) -> None:
    model, data = loading.load_with_data(options)
    model.partial_fit(data).save(options.output)
    print(f"Added {data.X.shape[0]:,} rows to the map.")


def run_predict(options: Namespace) -> None:
    model, data = loading.load_with_data(options)
    columns = row_answers(model, data, getattr(options, "clusters", None))
    write_csv(columns, getattr(options, "output", None))


def run_clusters(options: Namespace) -> None:
    model, data = loading.load_with_data(options)
    count, by = getattr(options, "clusters", "auto"), getattr(options, "by", None)
    table = cluster_table(model, data, count, by)
    rounded = {k: six_digits(v) if v.dtype.kind == "f" else v for k, v in table.items()}
    write_csv(rounded, getattr(options, "output", None))


def run_score(options: Namespace) -> None:
    model, data = loading.load_with_data(options)
    estimator, network, X = model.estimator, model._network, model.prepare(data)
    scores = {"rows": X.shape[0], "quantization_error": network.quantization_error(X)}
    if hasattr(network, "grid_"):
        scores["topographic_error"] = network.topographic_error(X)
    if isinstance(estimator, Predictor) and data.labels is not None:
        with errors_naming(Path(options.data[0])):
            targets = targets_of(estimator, data)
        if (label_codes(targets)[1] >= 0).any():
            name = "r2" if isinstance(estimator, sparsom.SOMRegressor) else "accuracy"
            scores[name] = supervised_score(estimator, X, targets)
    if isinstance(estimator, sparsom.SOMOutlierDetector):
        scores["share_of_outliers"] = float(np.mean(estimator.predict(X) < 0))
    if "json" in options:
        print(json.dumps(scores))
    else:
        print("\n".join(f"{name.replace('_', ' ')}: {value:.7g}" for name, value in scores.items()))


def run_report(options: Namespace) -> None:
    from sparsom.plot import explore

    model, data = loading.load_with_data(options)
    title = getattr(options, "title", Path(options.data[0]).resolve().name)
    count, include_texts = getattr(options, "clusters", None), getattr(options, "texts", True)
    page = explore(model, data, title=title, n_clusters=count, include_texts=include_texts)
    page.save(options.output)
    hint = " --no-texts leaves the texts out." * (include_texts and data.texts is not None)
    print(f"Wrote {len(page.html) / 1e6:.1f} MB. {page.contents}{hint}")


def run_export(options: Namespace) -> None:
    model = loading.load_model(options)
    if not hasattr(model._network, "grid_"):
        raise ValueError("only a map can be exported, and a rank network has no grid.")
    export_map(model, options.output)


def run_import(options: Namespace) -> None:
    loading.check_output(options)
    found = import_map(options.codebook, **loading.given(options, ("grid", "toroidal", "metric")))
    (found if isinstance(found, Model) else Model._around(found)).save(options.output)


def run_demo(options: Namespace) -> None:
    from sklearn.datasets import load_digits

    from sparsom.plot import explore

    loading.check_output(options)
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
