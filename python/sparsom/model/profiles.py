"""The clusters of a model as a table: their names, their sizes and what their rows are like."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsom._analysis import groups, naming
from sparsom._analysis.summaries import label_codes, label_counts
from sparsom._data.validation import check_matrix
from sparsom._support.arithmetic import or_none
from sparsom._support.labels import as_labels, spelled
from sparsom._support.machine import require_memory
from sparsom._types import Array, Data, Indices
from sparsom.io.columns import find_column, listed
from sparsom.io.dataset import Dataset, level_spans
from sparsom.model.regions import cluster_names, describe, sampled, unit_clusters

if TYPE_CHECKING:
    from sparsom.model.model import Model

#: A wider table, like sparse data, is profiled by the features that stand out.
_MOST_COLUMNS, _WORDS = 200, 10
#: Profiles of more rows come from a sample.
_MOST_ROWS = 2_000_000


def cluster_table(model: Model, data: Dataset, n_clusters: int | str, by: Data) -> dict[str, Array]:
    clusters = unit_clusters(model, n_clusters)
    distances, units = model._network._winners_and_distances(model.prepare(data))
    units = np.where(np.isnan(distances), -1, units)
    rows, count = np.where(units >= 0, clusters[units], -1), int(clusters.max()) + 1
    columns = [
        ("cluster", np.arange(count)),
        ("name", np.array(cluster_names(model, clusters, data, units), dtype=object)),
        ("size", groups.group_sizes(rows, count)),
        *(_profiles(model, data, rows, count) if by is None else _counts(data, by, rows, count)),
    ]
    names = naming.without_repeats(name for name, _ in columns)
    return dict(zip(names, (values for _, values in columns), strict=True))


def _profiles(model: Model, data: Dataset, rows: Indices, count: int) -> list[tuple[str, Array]]:
    data, rows = sampled(data, rows, _MOST_ROWS)
    about = describe(model, data)
    if not isinstance(about.matrix, np.ndarray) or about.matrix.shape[1] > _MOST_COLUMNS:
        words = [", ".join(own) for own in about.words(rows, count, _WORDS)]
        return [("features" if data.texts is None else "terms", np.array(words, dtype=object))]
    matrix, levels = check_matrix(about.matrix), model.recipe.get("levels") or {}
    spans = level_spans(levels, matrix.shape[1])
    n_numbers = min((span.start for span in spans.values()), default=matrix.shape[1])
    result = [
        (
            f"column {at}" if about.names is None else str(about.names[at]),
            groups.of_column(matrix[:, at], rows, count, "median"),
        )
        for at in range(n_numbers)
    ]
    for name, span in spans.items():
        sums = groups.group_sums(np.nan_to_num(matrix[:, span]), rows, count)
        commonest = np.array(levels[name], dtype=object)[sums.argmax(axis=1)]
        result.append((name, or_none(commonest, sums.any(axis=1))))
    return result


def _counts(data: Dataset, by: Data, rows: Indices, count: int) -> list[tuple[str, Array]]:
    values = column_of(data, by) if isinstance(by, str) else as_labels(by)
    if values.shape != rows.shape:
        raise ValueError(f"by needs a value for each of {len(rows):,} rows, not {values.shape}.")
    classes, codes = label_codes(values)
    require_memory(100 * count * len(classes), "The table", "Count by a column with fewer values.")
    names = spelled(classes).tolist()
    if (codes < 0).any():
        names, codes = [*names, "(missing)"], np.where(codes < 0, len(names), codes)
    counts = label_counts(rows, count, codes, len(names)).toarray().astype(np.int64)
    return list(zip(names, counts.T, strict=True))


def column_of(data: Dataset, name: str) -> Array:
    """Labels are a column too, also where the data is no table."""
    names = [] if data.columns is None else data.columns.columns
    offered = names if data.labels is None else [*names, "label"]
    found = find_column(offered, name, (), False)
    if found is None:
        raise ValueError(f"The data has no column {name!r}, only {listed(offered) or 'numbers'}.")
    return np.asarray(data.columns[found].to_numpy() if found in names else data.labels)


def as_frame(columns: dict[str, Array], like: Data) -> Any:
    """pandas for those who use it, with or without AnnData."""
    if hasattr(like, "iloc") or hasattr(like, "var_names"):
        return import_module("pandas").DataFrame(columns)
    import polars

    return polars.DataFrame({name: values.tolist() for name, values in columns.items()})
