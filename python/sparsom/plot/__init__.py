"""Pictures of a map, which need the ``plot`` extra, and an HTML explorer, which does not."""

from sparsom.plot._explorer import Explorer, explore
from sparsom.plot._pictures import (
    clusters,
    components,
    history,
    hits,
    labels,
    rows,
    terms,
    u_matrix,
    values,
)
from sparsom.plot._profiles import counts, glyphs, profiles

__all__ = [
    "Explorer",
    "clusters",
    "components",
    "counts",
    "explore",
    "glyphs",
    "history",
    "hits",
    "labels",
    "profiles",
    "rows",
    "terms",
    "u_matrix",
    "values",
]
