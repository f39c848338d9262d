"""Everything that the page shows. ``page/content.js`` has the same structure as types."""

from typing import Any, NamedTuple

import numpy as np
import polars
from scipy import sparse

from sparsom._analysis import groups, naming
from sparsom._analysis.description import Description
from sparsom._data.rows import to_dense
from sparsom._data.validation import check_matrix
from sparsom._types import Array, Data, Indices
from sparsom.io.columns import listed
from sparsom.io.features.categories import as_text
from sparsom.io.frames.readers import from_frame
from sparsom.outliers import SOMOutlierDetector
from sparsom.plot import _colors, _inputs, _shapes
from sparsom.plot._explorer import columns, limits
from sparsom.plot._explorer.document import Strings
from sparsom.plot._explorer.levels import zoom_levels
from sparsom.plot._profiles import profiled_columns
from sparsom.plot._regions import Regions
from sparsom.plot._subject import Subject

#: A position is stored in this many steps for each unit's width.
_STEPS = 200
#: Without a detector of its own, a page gets a small one, fitted to this many rows.
_DETECTOR_SHAPE, _DETECTOR_ROWS = (5, 7), 4000
#: Regions within the clusters are named from about this many rows.
_NAMING_ROWS = 200_000
_MOST_TERMS_OF_A_ROW = 1000


class Given(NamedTuple):
    """The arguments of ``explore`` that describe the rows."""

    labels: Data
    feature_names: Data
    row_names: Data
    snippets: Data
    features: Data
    columns: Data


def page_content(
    subject: Subject, X: Data, given: Given, n_clusters: int | str, include_texts: bool
) -> dict[str, Any]:
    som, X = subject.som, subject.opened(X)
    grid, rows = som.grid_, subject.rows(X)
    distances, units, positions = som._embedded(rows)
    units[np.isnan(distances)] = -1
    placed, n_rows = _inputs.placed_rows(units < 0), len(units)
    about = subject.description(X, given.features, given.feature_names, n_rows)
    clusters = subject.clusters(n_clusters)
    names = subject.region_names(clusters, X, units, given.features, given.feature_names)
    hits = np.bincount(units[placed], minlength=grid.n_units)
    oddness = _oddness(subject, rows, placed)

    row_clusters = np.where(units >= 0, clusters[units], -1)
    profiled = profiled_columns(subject, about, row_clusters, len(names), limits.MOST_COLUMNS)
    if subject.texts(X) is not None or given.snippets is not None:
        profiled = profiled if about.by_means else np.arange(0)  # terms are no columns
    frame = _other_columns(subject, X, given, n_rows, about, profiled)
    kept = limits.rows_kept(n_rows, len(profiled) + frame.width, oddness)
    shown = _columns(subject, X, given, about, profiled, frame, kept, n_rows)
    if not include_texts:
        shown = [column for column in shown if not columns.has_prose(column)]
    shown = _weighted(subject, X, given, about, profiled, shown)
    row_names = subject.row_names(X) if given.row_names is None else given.row_names
    texts = _texts(subject, X, given, about, kept) if include_texts else None
    offsets = np.where(units[kept, None] >= 0, positions[kept] - grid.positions(units[kept]), 0)
    medians = [
        groups.of_column(
            to_dense(about.matrix[:, [at]]).ravel(), row_clusters, len(names), "median"
        )
        for at in profiled
    ]
    content = {
        "grid": {
            "rows": grid.rows,
            "cols": grid.cols,
            "isHex": grid.hexagonal,
            "corners": _shapes.corners(grid).tolist(),
            "hits": hits.astype(np.uint32),
            "uMatrix": som.u_matrix().astype(np.float32),
        },
        "levels": zoom_levels(grid, hits, clusters, names, *_tally_by_unit(about, units, hits)),
        "colors": _for_dots(Regions.of_clusters(grid, clusters).colors()),
        "palette": _for_dots(_colors.PALETTE),
        "medians": [[None if np.isnan(m) else m for m in own.tolist()] for own in medians],
        "nRows": n_rows,
        "numbers": kept.astype(np.uint32) if len(kept) < n_rows else None,
        "firstNumber": subject.first_row_number,
        "units": units[kept].astype(np.int32),
        "offsets": np.rint(_STEPS * offsets).astype(np.int8),
        "steps": _STEPS,
        "oddness": oddness[kept].astype(np.float32),
        "names": None if row_names is None else _strings("row_names", row_names, n_rows, kept),
        "texts": texts,
        "columns": shown,
    }
    return content | {"contents": _contents(content, len(kept), len(placed))}


def _for_dots(colors: Array) -> list[str]:
    """The palette's yellow suits a cell, but is too light for a dot."""
    return ["#d9b800" if color == "#f0e442" else color for color in _colors.to_hex(colors)]


def _oddness(subject: Subject, rows: Data, placed: Indices) -> Array:
    """Minus a detector's score, so that the odder row has the larger number."""
    detector, som = subject.estimator, subject.som
    if not isinstance(detector, SOMOutlierDetector):
        shared = {name: getattr(som, name) for name in ("metric", "backend", "n_threads")}
        detector = SOMOutlierDetector(_DETECTOR_SHAPE, epochs=6, random_state=0, **shared)
        rows = check_matrix(rows)
        detector.fit(rows[placed[:: (len(placed) // _DETECTOR_ROWS + 1) | 1]])
    return np.asarray(-detector.score_samples(rows))


def _tally_by_unit(about: Description, units: Indices, hits: Array) -> tuple[Any, Array | None]:
    some = np.flatnonzero(units >= 0)
    some = some[:: (len(some) // _NAMING_ROWS + 1) | 1]
    sample = about if len(some) == len(units) else about._replace(matrix=about.matrix[some])
    places = np.cumsum(hits > 0) - 1
    return sample.tally(places[units[some]], int(np.count_nonzero(hits))), about.names


def _other_columns(
    subject: Subject, X: Data, given: Given, n_rows: int, about: Description, profiled: Indices
) -> Any:
    """A polars frame of those that are not among the features."""
    frame = subject.other_columns(X) if given.columns is None else from_frame(given.columns).frame
    if frame.width and len(frame) != n_rows:
        raise ValueError(f"columns has {len(frame)} rows, but X has {n_rows}.")
    taken = {_inputs.column_name(about.names, at) for at in profiled}
    wanted = [at for at, name in enumerate(frame.columns) if name not in taken]
    return frame[:, wanted[: limits.MOST_COLUMNS]]


def _columns(
    subject: Subject,
    X: Data,
    given: Given,
    about: Description,
    profiled: Indices,
    frame: Any,
    kept: Indices,
    n_rows: int,
) -> list[columns.Column]:
    """The profiled features come first."""
    is_large = len(kept) * (len(profiled) + frame.width) > limits.MANY_CELLS
    values = to_dense(about.matrix[:, profiled][kept]) if len(profiled) else np.zeros((0, 0))
    # Beside a float64 column, a float32 one was widened, which added digits that it never had.
    types, result = subject.other_columns(X).schema, []
    for at, own in zip(profiled, values.T, strict=True):
        name = _inputs.column_name(about.names, at)
        was_narrow = given.features is None and types.get(name) == polars.Float32
        result.append(columns.of_numbers(name, own.astype("f4") if was_narrow else own, is_large))
    categories = subject.category_features()
    for series in frame:
        own = as_text(series) if series.name in categories else series
        if (column := columns.of_series(own.gather(kept), is_large)) is not None:
            result.append(column)
    labels = subject.labels(X, given.labels)
    is_a_column = isinstance(given.labels, str) or (
        given.labels is None and subject.has_label_column(X)
    )
    if labels is not None and not is_a_column:
        classes, codes = _inputs.encode(labels, n_rows)
        result.append(columns.of_categories("Labels", classes, codes[kept]))
    names = naming.without_repeats(column["name"] for column in result)
    return [column | {"name": name} for column, name in zip(result, names, strict=True)]


def _weighted(
    subject: Subject,
    X: Data,
    given: Given,
    about: Description,
    profiled: Indices,
    shown: list[columns.Column],
) -> list[columns.Column]:
    """Each column's part in a distance. Unless all parts are known and shown, none has any."""
    weights = subject.feature_weights(X) if given.features is None else None
    categories = subject.category_features()
    features = dict(enumerate(profiled)) | {
        place: categories[column["name"]].start
        for place, column in enumerate(shown)
        if column["kind"] == "category" and column["name"] in categories
    }
    if weights is None or len(features) != subject.n_numbers(about) + len(categories):
        return [column | {"weight": 0} for column in shown]
    return [
        column | {"weight": float(weights[features[place]]) if place in features else 0}
        for place, column in enumerate(shown)
    ]


def _strings(name: str, values: Data, n_rows: int, kept: Indices) -> Strings:
    values = _inputs.one_each(name, values, n_rows)[kept]
    return Strings(["" if value is None else str(value) for value in values.tolist()])


def _texts(
    subject: Subject, X: Data, given: Given, about: Description, kept: Indices
) -> dict[str, Any] | None:
    """Sparse rows without documents are read as their terms, the heaviest first."""
    documents = subject.texts(X) if given.snippets is None else given.snippets
    if documents is not None:
        texts = _strings("snippets", documents, about.matrix.shape[0], kept).values
    elif not about.by_means and about.names is not None:
        matrix, words = sparse.csr_array(about.matrix[kept]), about.names.astype(str).astype(object)
        most = min(_MOST_TERMS_OF_A_ROW, max(limits.MOST_CHARACTERS // (8 * len(kept)), 10))
        texts = []
        for own in map(slice, matrix.indptr[:-1], matrix.indptr[1:], strict=True):
            values = matrix.data[own]
            heaviest = np.argsort(-values, kind="stable")[
                : min(most, np.count_nonzero(values == values))
            ]
            texts.append(" ".join(words[matrix.indices[own][heaviest]]))
    else:
        return None
    longest = limits.longest_text(np.array([len(text) for text in texts]))
    if longest is not None:
        texts = [text if len(text) <= longest else text[:longest] + "…" for text in texts]
    return {"values": Strings(texts), "cutAt": longest, "areTerms": documents is None}


def _contents(content: dict[str, Any], n_kept: int, n_placed: int) -> str:
    n_rows, texts = content["nRows"], content["texts"]
    parts = ["the position"] + ["the name"] * (content["names"] is not None)
    if texts is not None:
        what = "the main features" if texts["areTerms"] else "the whole text"
        parts.append(what if texts["cutAt"] is None else f"the first {texts['cutAt']:,} characters")
    if content["columns"]:
        parts.append(f"the columns {listed([column['name'] for column in content['columns']])}")
    rows = f"each of the {n_rows:,}" if n_kept == n_rows else f"{n_kept:,} of the {n_rows:,}"
    blank = f" Blank rows have no dot: {n_rows - n_placed:,}." * (n_placed < n_rows)
    return f"For {rows} rows, the page holds {', '.join(parts)}. It also names the regions.{blank}"
