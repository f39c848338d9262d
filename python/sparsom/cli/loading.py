"""Opens a command's model and its data: in memory, on disk or on a cluster."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sparsom
from sparsom._support.extras import require
from sparsom._support.files import descriptor_of
from sparsom.io import Dataset
from sparsom.io.reading import STANDARD_INPUT
from sparsom.model.fitting import READING_OPTIONS
from sparsom.model.model import Model


def given(options: Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name, value in vars(options).items() if name in names}


def reading_options(options: Namespace) -> dict[str, Any]:
    reading = given(options, READING_OPTIONS)
    if "scheduler" in options:
        reading["on_disk"] = True
    elif options.command in ("report", "verify"):
        reading["on_disk"] = False
    return reading


def data_paths(options: Namespace) -> list[Path]:
    return [Path(path) for path in options.data]


def check_output(options: Namespace) -> None:
    """Before any work, so that none is lost."""
    if "output" not in options or descriptor_of(options.output) is not None:
        return
    output = Path(options.output)
    if output.is_dir() or not output.resolve().parent.is_dir():
        raise ValueError(f"cannot write {output}: it is a folder, or its folder does not exist.")
    inputs = ("codebook", "stop_words", *(() if options.command == "update" else ("model_path",)))
    for source in (*getattr(options, "data", ()), *given(options, inputs).values()):
        source = "/dev/stdin" if source == STANDARD_INPUT else source
        if output.is_file() and Path(source).exists() and output.samefile(source):
            raise ValueError(f"the output would overwrite the input {source}.")


def load_model(options: Namespace) -> Model:
    """An estimator that was saved from Python gets the recipe that its features imply."""
    check_output(options)
    loaded = sparsom.load(options.model_path)
    if not hasattr(loaded, "predict"):
        raise ValueError(
            f"{options.model_path} holds a {type(loaded).__name__}, which has no units."
        )
    model = loaded if isinstance(loaded, Model) else Model._around(loaded)
    for part in (model.estimator, model._network):
        part.n_threads = getattr(options, "n_threads", None)
    return model


def load_with_data(options: Namespace) -> tuple[Model, Dataset]:
    model = load_model(options)
    reading = reading_options(options)
    if model.similarity is not None or isinstance(model.estimator, sparsom.RankSOM):
        reading.setdefault("on_disk", False)
    return model, on_cluster(options, model.read(data_paths(options), **reading))


def on_cluster(options: Namespace, data: Dataset) -> Dataset:
    if "scheduler" in options:
        from sparsom._data.dask_source import DaskSource

        data.X = DaskSource.of_files(data.X)
    return data


@contextmanager
def cluster(options: Namespace) -> Iterator[None]:
    if "scheduler" not in options:
        yield
        return
    with require("distributed", "dask").Client(options.scheduler, timeout=10):
        yield
