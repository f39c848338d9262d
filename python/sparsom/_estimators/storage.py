"""Saves and loads fitted estimators. ``docs/formats.md`` describes the file."""

import json
from dataclasses import astuple
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from sparsom._analysis.calibration import Calibration
from sparsom._analysis.readout import Readout
from sparsom._codebook.codebook import Codebook
from sparsom._data.validation import check_structure
from sparsom._estimators import codebook_format
from sparsom._estimators.saved_state import check_parts
from sparsom._support import parameters as check
from sparsom._support.archive import read_archive
from sparsom._support.files import PathLike, replacing
from sparsom._types import Array
from sparsom.grid import Grid

FORMAT_VERSION = 2
_KINDS = (
    "Model",
    "SOM",
    "SOMClassifier",
    "SOMRegressor",
    "SOMOutlierDetector",
    "RankSOM",
    "MinSimilarity",
)
#: Saved beside the parameters and the public fitted attributes.
_PRIVATE_STATE = ("_codebook", "_ties", "_readout", "_calibration", "_sklearn_output_config")


class Saveable:
    def save(self, path: PathLike) -> None:
        """Write all that was fitted to one file, for :func:`sparsom.load`.

        Parameters
        ----------
        path : str or path
            The file appears whole or not at all. ``"-"`` is standard output.
        """
        check_is_fitted(self)
        arrays: dict[str, Array] = {}
        header = {"format": "sparsom", "version": FORMAT_VERSION, "model": _encode(self, arrays)}
        arrays["header"] = np.frombuffer(json.dumps(header).encode(), dtype=np.uint8)
        with replacing(path) as file:
            np.savez(file, allow_pickle=False, **arrays)

    def _saved_form(self) -> tuple[str, dict[str, Any], dict[str, Any]]:
        """Its class, the arguments of that, and what it has learnt."""
        kind = next(cls.__name__ for cls in type(self).__mro__ if cls.__name__ in _KINDS)
        state = {k: v for k, v in vars(self).items() if _is_saved(k)}
        return kind, self.get_params(deep=False), state  # type: ignore[attr-defined]

    def _check_loaded(self) -> None:
        """Raise if the parts of a loaded estimator do not fit together."""
        raise NotImplementedError


def _is_saved(name: Any) -> bool:
    return isinstance(name, str) and (name.endswith("_") or name in _PRIVATE_STATE)


def require_indices(indices: Array, bound: int, what: str) -> None:
    if (
        indices.ndim != 1
        or indices.dtype.kind not in "iu"
        or ((indices < 0) | (indices >= bound)).any()
    ):
        raise ValueError(f"its {what} are out of range")


def load(path: PathLike) -> Any:
    """Read a model file. Nothing in it is ever run.

    Parameters
    ----------
    path : str or path
        A file from ``save`` or from ``sparsom fit``, of this release or an earlier one.

    Returns
    -------
    Model or estimator
        What was saved. The command line saves a :class:`Model`.
    """
    with open(path, "rb") as file:
        try:
            arrays = read_archive(file)
            header = json.loads(arrays["header"].tobytes())
            if header["version"] <= FORMAT_VERSION:
                return _decode({"estimator": header["model"]["estimator"]}, arrays)
        except MemoryError:
            raise
        except Exception as error:  # zipfile and NumPy report damage in a dozen ways
            raise ValueError(f"{path} is damaged, or is not a sparsom model: {error}") from error
    raise ValueError(
        f"{path} has format version {header['version']}, from a newer sparsom. "
        f"This one reads up to version {FORMAT_VERSION}: please upgrade."
    )


def _encode(value: Any, arrays: dict[str, Array]) -> Any:
    """JSON for ``value``. Whatever JSON lacks becomes ``{tag: content}``."""

    def each(items: Any) -> list[Any]:
        return [_encode(item, arrays) for item in items]

    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.bool_ | np.number):
        return value.item()
    if isinstance(value, list | range):
        return each(value)
    if isinstance(value, Readout | Calibration):
        return {type(value).__name__.lower(): each(value)}
    if isinstance(value, tuple):
        return {"tuple": each(value)}
    if isinstance(value, dict):
        return {"dict": each(map(list, value.items()))}
    if isinstance(value, Grid):
        return {"grid": each(astuple(value))}
    if isinstance(value, Codebook):
        tag, content = codebook_format.describe(value)
        return {tag: each(content)}
    if isinstance(value, np.random.RandomState):
        return {"random_state": each(value.get_state())}
    if isinstance(value, np.random.Generator):
        return {"generator": each([value.bit_generator.state])}
    if isinstance(value, Saveable):
        return {"estimator": each(value._saved_form())}
    if sparse.issparse(value):
        matrix = sparse.csr_array(value)
        return {"csr": each([matrix.data, matrix.indices, matrix.indptr, matrix.shape])}
    if not hasattr(value, "__array__"):
        raise TypeError(f"A {type(value).__name__} cannot be saved in a model file.")
    array = np.asarray(value)
    if array.dtype == object:
        return {"objects": each(array.tolist())}
    arrays[name := f"array{len(arrays)}"] = array
    return {"array": name}


def _decode(value: Any, arrays: Any) -> Any:
    if isinstance(value, list):
        return [_decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    [(tag, content)] = value.items()
    if tag == "array":  # a machine with the other byte order may have written it
        return arrays[content].astype(arrays[content].dtype.newbyteorder("="), copy=False)
    return _BUILDERS[tag](*_decode(content, arrays))


def _build_estimator(kind: str, parameters: dict[str, Any], state: dict[str, Any]) -> Any:
    if kind not in _KINDS:
        raise ValueError(f"it holds an unknown kind of model, {kind!r}")
    if kind == "SOMClassifier":
        parameters.setdefault("supervision", 0.0)  # older maps trained without the labels
    estimator = getattr(import_module("sparsom"), kind)(**parameters)
    recipe = state.pop("recipe_", None)
    state = _from_format_1(kind, state) if "_network" in state else state
    if strays := [name for name in state if not _is_saved(name)]:
        raise ValueError(f"it holds an unknown attribute, {strays[0]!r}")
    vars(estimator).update(state)
    _check(kind, estimator)
    return estimator if recipe is None else _model_from_format_1(estimator, recipe)


def _check(kind: str, loaded: Saveable) -> None:
    check_parts(kind, vars(loaded))
    loaded._check_loaded()


def _model_from_format_1(estimator: Any, recipe: dict[str, Any]) -> Any:
    """The command line kept how it had read and scaled its data in an attribute."""
    reading = recipe["read"] | ({"tokenizer": "first"} if "idf" in recipe["read"] else {})
    scaling = (*recipe["scaling"], None, True) if "scaling" in recipe else ()
    around = import_module("sparsom").Model._around
    model = around(estimator, scaling, recipe.get("similarity"), recipe=reading)
    _check("Model", model)
    return model


def _from_format_1(kind: str, state: dict[str, Any]) -> dict[str, Any]:
    """It had another name for the codebook, and did not know which rows were blank."""
    state["_codebook"] = state.pop("_network")
    return state | {"blank_rows_": np.arange(0)} if kind == "SOM" else state


def _build_grid(rows: int, cols: int, hexagonal: bool, toroidal: bool) -> Grid:
    flags = check.flag("hexagonal", hexagonal), check.flag("toroidal", toroidal)
    return Grid(*check.grid_shape((rows, cols)), *flags)


def _build_csr(data: Array, indices: Array, indptr: Array, shape: tuple[int, int]) -> Any:
    matrix = sparse.csr_array((data, indices, indptr), shape=shape)
    matrix.check_format()
    check_structure(matrix)  # SciPy skips its checks if the last row ends below 0
    return matrix


def _build_random_state(*state: Any) -> np.random.RandomState:
    random_state = np.random.RandomState()
    random_state.set_state(state)
    return random_state


def _build_generator(state: dict[str, Any]) -> np.random.Generator:
    kinds = {kind.__name__: kind for kind in np.random.BitGenerator.__subclasses__()}
    bits = kinds[state["bit_generator"]]()
    bits.state = state
    return np.random.Generator(bits)


_BUILDERS: dict[str, Any] = {
    "dict": lambda *pairs: dict(pairs),
    "tuple": lambda *items: items,
    "objects": lambda *items: np.array(items, dtype=object),
    "grid": _build_grid,
    "csr": _build_csr,
    "network": codebook_format.build_dense,
    "sparse_network": codebook_format.build_sparse,
    "readout": Readout,
    "calibration": Calibration,
    "estimator": _build_estimator,
    "random_state": _build_random_state,
    "generator": _build_generator,
}
