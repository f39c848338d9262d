"""Everything that the explorer's page shows, as plain lists and dictionaries."""

from typing import Any

import numpy as np

from sparsom._analysis.contrasts import is_table
from sparsom._analysis.groups import group_means, group_sums
from sparsom._data.columns import keep_columns, to_csr, used_columns
from sparsom._data.rows import with_values
from sparsom._types import Array, Data, Indices, Matrix
from sparsom.plot import _colors, _inputs, _shapes
from sparsom.plot._regions import Regions
from sparsom.plot._subject import Subject

MOST_COLUMN_LAYERS = 100
#: The search index holds at most this many pairs of a term and a unit.
MOST_INDEX_ENTRIES = 2_000_000
ROWS_PER_UNIT = 10
TERMS_PER_UNIT = 8
LABELS_PER_UNIT = 4
SNIPPET_LENGTH = 240


def page_data(
    subject: Subject,
    X: Data,
    labels: Data,
    feature_names: Data,
    row_names: Data,
    snippets: Data,
    features: Data,
    n_clusters: int | None,
) -> dict[str, Any]:
    som, X = subject.som, subject.opened(X)
    grid, labels = som.grid_, subject.labels(X, labels)
    distances, units = som._winners_and_distances(subject.rows(X))
    n_rows, shown = len(units), _inputs.placed_rows(np.isnan(distances))
    matrix, names, _ = about = subject.description(X, features, feature_names, n_rows)
    clusters = subject.clusters("auto" if n_clusters is None else n_clusters)
    counted = np.where(np.isnan(distances), -1, units)
    words = subject.region_names(clusters, X, counted, features, feature_names)
    if len(shown) < n_rows:
        matrix, distances, units = matrix[shown], distances[shown], units[shown]
    hits = np.bincount(units, minlength=grid.n_units)
    layers, unit_labels, row_labels = [], None, None
    if labels is not None:
        classes, codes = _inputs.encode(labels, n_rows)
        counts = _inputs.count_classes(units, grid.n_units, codes[shown], len(classes))
        layers.append(_region_layer("Labels", Regions.of_classes(grid, classes, counts), "#fff"))
        unit_labels = _commonest(counts, classes)
        row_labels = np.array([*classes, ""], dtype=object)[codes]
    row_names = subject.row_names(X) if row_names is None else row_names
    snippets = subject.snippets(X) if snippets is None else snippets
    nearest_first = shown[np.lexsort((distances, units))]
    layers += [
        _region_layer("Clusters", Regions.of_clusters(grid, clusters, words), "#222"),
        _number_layer(
            "U-matrix", f"{som._fitted().metric.name} distance to neighbours", som.u_matrix()
        ),
        _number_layer("Hits", "rows", np.where(hits > 0, hits, np.nan)),
    ]
    table, columns = is_table(matrix), []
    if table and matrix.shape[1] <= MOST_COLUMN_LAYERS:
        for column, means in enumerate(group_means(matrix, units, grid.n_units).T):
            name = _inputs.column_name(names, column)
            columns.append(_number_layer(name, f"mean of {name}", means))
    return {
        "cols": grid.cols,
        "centers": grid.positions().round(3).tolist(),
        "corners": _shapes.corners(grid).round(3).tolist(),
        "bounds": np.array(_shapes.bounds(grid)).tolist(),
        "hits": hits.tolist(),
        "labels": unit_labels,
        "traits": about.words(counted, grid.n_units, TERMS_PER_UNIT),
        "rows": _nearest_rows(nearest_first, n_rows, hits, row_names, row_labels, snippets),
        "layers": layers,
        "columns": columns,
        "index": None if table else _search_index(matrix, names, units, grid.n_units),
    }


def _number_layer(name: str, caption: str, numbers: Array) -> dict[str, Any]:
    values = [float(f"{v:.7g}") if np.isfinite(v) else None for v in numbers.ravel().tolist()]
    return {"name": name, "caption": caption, "values": values}


def _region_layer(name: str, regions: Regions, border: str) -> dict[str, Any]:
    colors = _colors.to_hex(regions.colors())
    return {
        "name": name,
        "codes": regions.codes.tolist(),
        "fills": _colors.to_hex(np.nan_to_num(regions.fills())),
        "border": border,
        "sides": _shapes.borders(regions.grid, regions.codes).round(3).tolist(),
        "regions": [
            {"code": code, "name": regions.names[code], "color": colors[code], "spots": at.tolist()}
            for code, at in regions.spots().items()
        ],
    }


def _commonest(counts: Any, classes: list[str]) -> list[list[tuple[str, int]]]:
    result = []
    for start, stop in zip(counts.indptr[:-1], counts.indptr[1:], strict=True):
        best = start + np.argsort(-counts.data[start:stop], kind="stable")[:LABELS_PER_UNIT]
        result.append([(classes[counts.indices[at]], int(counts.data[at])) for at in best])
    return result


def _nearest_rows(
    order: Indices, n_rows: int, hits: Array, names: Data, labels: Data, snippets: Data
) -> list[list[list[str]]]:
    """For each unit, the name, label and snippet of the nearest of its rows."""
    if names is not None:
        names = _inputs.one_each("row_names", names, n_rows)
    if snippets is not None:
        snippets = _inputs.one_each("snippets", snippets, n_rows)

    def describe(row: int) -> list[str]:
        snippet = "" if snippets is None or snippets[row] is None else str(snippets[row])
        return [
            f"row {row}" if names is None else str(names[row]),
            "" if labels is None else labels[row],
            snippet[:SNIPPET_LENGTH] + "…" * (len(snippet) > SNIPPET_LENGTH),
        ]

    by_unit = np.split(order, hits.cumsum()[:-1])
    return [[describe(row) for row in rows[:ROWS_PER_UNIT]] for rows in by_unit]


def _search_index(
    matrix: Matrix, names: Array | None, units: Indices, n_units: int
) -> dict[str, Any]:
    """For each term, commonest first, how many rows of which units have it."""
    matrix = to_csr(matrix)
    matrix = keep_columns(matrix, columns := used_columns(matrix))[0]
    present = with_values(matrix, ~np.isnan(matrix.data))
    counts = group_sums(present, units, n_units).T.tocsr()
    sizes = np.diff(counts.indptr)
    order = np.argsort(-counts.sum(axis=1), kind="stable")[: np.count_nonzero(sizes)]
    kept = order[sizes[order].cumsum() <= MOST_INDEX_ENTRIES]
    counts = counts[kept]
    return {
        "terms": [_inputs.column_name(names, column) for column in columns[kept].tolist()],
        "starts": counts.indptr.tolist(),
        "units": counts.indices.tolist(),
        "counts": counts.data.astype(np.int64).tolist(),
        "omitted": len(order) - len(kept),
    }
