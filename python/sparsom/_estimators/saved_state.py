"""What each part of a model file may hold. Whether the parts fit together is checked later."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from scipy import sparse

from sparsom._analysis.calibration import Calibration
from sparsom._analysis.readout import Readout
from sparsom._codebook.codebook import Codebook
from sparsom.grid import Grid

type Rule = Callable[[Any], Any]

_FLOATS, _INTEGERS = ("f4", "f8"), ("i4", "i8")
_UNSIGNED = ("u1", "u2", "u4")
_MISSING = object()


def _instance(*kinds: type) -> Rule:
    return lambda value: type(value) in kinds


def _estimator(*kinds: str) -> Rule:
    return lambda value: type(value).__name__ in kinds


def _optional(rule: Rule) -> Rule:
    return lambda value: value is None or value is _MISSING or rule(value)


def _either(*rules: Rule) -> Rule:
    return lambda value: any(rule(value) for rule in rules)


def _array(*dtypes: str, ndim: int = 1, least: float = -np.inf) -> Rule:
    """Of finite numbers."""
    return lambda value: (
        isinstance(value, np.ndarray)
        and (value.ndim == ndim and value.dtype in dtypes)
        and (np.isfinite(value).all() and value.min(initial=0) >= least)
    )


def _csr(*dtypes: str) -> Rule:
    return lambda value: sparse.issparse(value) and value.ndim == 2 and _array(*dtypes)(value.data)


def _fields(*rules: Rule, kind: type = tuple) -> Rule:
    return lambda value: (
        isinstance(value, kind)
        and len(value) == len(rules)  # type: ignore[arg-type]
        and all(rule(item) for rule, item in zip(rules, value, strict=True))  # type: ignore[call-overload]
    )


def _is_vector(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == 1


def _is_words(value: Any) -> bool:
    is_list = isinstance(value, list | tuple) or _is_vector(value)
    return is_list and all(isinstance(item, str) for item in value)


def _is_names(value: Any) -> bool:
    return _is_vector(value) and _is_words(value)


def _is_levels(value: Any) -> bool:
    return isinstance(value, dict) and all(map(_is_words, [list(value), *value.values()]))


def _is_keys(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(key, Hashable) for key in value)


def _filled(rule: Rule) -> Rule:
    return lambda value: rule(value) and value.size > 0


def _is_count(value: Any) -> bool:
    return type(value) is int and value >= 0


def _is_target_range(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim in (1, 2) and value.dtype in _FLOATS


_NUMBER, _TEXT = _instance(int, float), _instance(str)
_INDICES, _VALUES = _array(*_INTEGERS, least=0), _array(*_FLOATS)
_AMOUNTS, _TABLE = _array("f8", least=0), _array(*_FLOATS, ndim=2)
_COUNTS = _either(_csr(*_FLOATS, *_INTEGERS), _array(*_FLOATS, *_INTEGERS, ndim=2))
_READOUT = _fields(_csr(*_FLOATS), _NUMBER, _TABLE, _VALUES, _VALUES, kind=Readout)
_TIES = _fields(_array(*_UNSIGNED, *_INTEGERS, ndim=2), _array(*_FLOATS, ndim=2, least=0), _AMOUNTS)
_TALLY = _fields(_INDICES, _INDICES, _COUNTS, _optional(_COUNTS), _optional(_COUNTS))

_ESTIMATOR = {
    "n_features_in_": _is_count,
    "feature_names_in_": _optional(_is_names),
    "column_keys_": _optional(_is_keys),
    "_sklearn_output_config": _optional(_instance(dict)),
}
_NETWORK = _ESTIMATOR | {
    "_codebook": _instance(Codebook),
    "labels_": _INDICES,
    "history_": _is_vector,
}
_AROUND_A_MAP = _ESTIMATOR | {"som_": _estimator("SOM")}
_RULES: dict[str, dict[str, Rule]] = {
    "SOM": _NETWORK
    | {
        "grid_": _instance(Grid),
        "blank_rows_": _INDICES,
        "unseen_features_": _INDICES,
        "memory_": _AMOUNTS,
        "n_rows_seen_": _is_count,
        "_ties": _optional(_TIES),
    },
    "RankSOM": _NETWORK,
    "SOMClassifier": _AROUND_A_MAP
    | {
        "classes_": _is_vector,
        "class_counts_": _filled(_csr(*_FLOATS, *_INTEGERS)),
        "_readout": _optional(_READOUT),
        "_calibration": _optional(_fields(_NUMBER, _VALUES, kind=Calibration)),
    },
    "SOMRegressor": _AROUND_A_MAP | {"_readout": _READOUT, "target_range_": _is_target_range},
    "SOMOutlierDetector": _AROUND_A_MAP
    | {
        "_codebook": _instance(Codebook),
        "group_sizes_": _VALUES,
        "group_pulls_": _VALUES,
        "offset_": _NUMBER,
    },
    "MinSimilarity": _ESTIMATOR
    | {
        "used_features_": _INDICES,
        "training_rows_": _csr(*_FLOATS),
        "levels_": _either(_instance(type(None)), _filled(_VALUES)),
    },
}
_RULES["Model"] = {
    "estimator": _estimator(*_RULES),
    "recipe": lambda value: isinstance(value, dict) and "feature_names" in value,
    "scaling": _fields(_optional(_VALUES), _optional(_VALUES), _optional(_NUMBER), _instance(bool)),
    "similarity": _optional(_estimator("MinSimilarity")),
    "tally": _optional(_fields(_INDICES, _TALLY, _optional(_is_names))),
}
#: Any of these may be left out.
_RECIPE: dict[str, Rule] = {
    **dict.fromkeys(("label_column", "id_column", "text", "embedding"), _optional(_TEXT)),
    **dict.fromkeys(("separator", "decimal", "sheet"), _optional(_TEXT)),
    **dict.fromkeys(("encoding", "tokenizer"), _TEXT),
    **dict.fromkeys(("column_names", "numbers", "feature_names"), _optional(_is_words)),
    **dict.fromkeys(("ignore", "stop_words"), _is_words),
    "dtype": _optional(lambda name: name in ("float32", "float64")),
    "n_features": _is_count,
    "levels": _optional(_is_levels),
    "idf": _optional(_VALUES),
    "cofactor": _optional(_NUMBER),
}
#: These have an item for each feature.
_BY_FEATURE = ("feature_names_in_", "column_keys_", "feature_names", "idf")


def check_parts(kind: str, parts: dict[str, Any]) -> None:
    """Raise unless each attribute of this kind of model is there, with its type."""
    _apply(_RULES[kind], parts)
    if kind == "Model":
        recipe = parts["recipe"]
        _apply({name: _RECIPE[name] for name in recipe.keys() & _RECIPE.keys()}, recipe)
        _check_widths(recipe, (parts["similarity"] or parts["estimator"]).n_features_in_)
    else:
        _check_widths(parts, parts["n_features_in_"])


def _apply(rules: dict[str, Rule], parts: dict[str, Any]) -> None:
    for name, rule in rules.items():
        if not rule(parts.get(name, _MISSING)):
            raise ValueError(f"its {name.strip('_')} is {'wrong' if name in parts else 'missing'}")


def _check_widths(parts: dict[str, Any], width: int) -> None:
    for name in _BY_FEATURE:
        if parts.get(name) is not None and len(parts[name]) != width:
            raise ValueError(f"its {name.strip('_')} do not fit its {width:,} features")
    for name in ("unseen_features_", "used_features_"):
        if name in parts and np.diff(parts[name], append=width).min(initial=1) <= 0:
            raise ValueError(f"its {name.strip('_')} are out of range or out of order")
