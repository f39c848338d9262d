"""Says what became of each column, and how to change that."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from sparsom.io.columns import listed

if TYPE_CHECKING:
    from sparsom.model.model import Model


def summary(model: Model) -> str:
    lines = (f"  {role}: {what}" for role, what in _roles(model))
    return "\n".join([_headline(model), *lines])


def _headline(model: Model) -> str:
    if not model.__sklearn_is_fitted__():
        return f"A model that is not fitted yet, of {model.n_features_in_:,} features."
    network = model._network
    made = (
        "a {} x {} map".format(*network.shape_)
        if hasattr(network, "grid_")
        else f"{network.n_clusters_} classes"
    )
    if hasattr(network, "grid_") and not len(network.history_):
        return f"Imported {made} of {model.n_features_in_:,} features."
    n_rows = getattr(network, "n_rows_seen_", len(network.labels_))
    return f"Made {made} from {n_rows:,} rows and {model.n_features_in_:,} features."


def _roles(model: Model) -> Iterator[tuple[str, str]]:
    recipe, scaling = model.recipe, model.scaling
    text, embedding = recipe.get("text"), recipe.get("embedding")
    numbers, levels = recipe.get("numbers") or [], recipe.get("levels") or {}
    label, row_name = recipe.get("label_column"), recipe.get("id_column")
    if embedding is not None:
        yield "embedding", f"{embedding!r} makes the map (change: --embedding, --ignore)"
    if text is not None:
        use = "makes the map" if embedding is None else "names the regions"
        yield "text", f"{text!r} {use} (change: --text, --ignore, --stop-words)"
    if scaling.depth is not None:
        what = f"brought to {scaling.depth:,.0f} a row, and logged"
        yield "raw counts", f"{what} (change: --no-standardize)"
    if scaling.standardizes:
        what = "given the same spread (change: --no-standardize, --weight, --ignore)"
        yield "numbers", _after(numbers, what)
    elif (cofactor := recipe.get("cofactor")) is not None:
        what = f"as arcsinh(x / {cofactor:g}), after any compensation that the file gives"
        yield "markers", _after(numbers, f"{what} (change: --cofactor, --ignore, --weight)")
    elif numbers or (text is None and embedding is None and not levels and not scaling.depth):
        yield "numbers", _after(numbers, "left unscaled (change: --standardize, --weight)")
    if levels:
        what = "a feature for each value (change: --weight, --ignore, --label)"
        yield "categories", _after(list(levels), what)
    if label is not None:
        as_feature = ", or --category to make it a feature" if numbers or levels else ""
        yield "labels", f"{label!r} (change: --label{as_feature})"
    if row_name is not None:
        yield "row names", f"{row_name or 'the first column'!r} (change: --id)"
    used = {*numbers, *levels, text, embedding, label, row_name}
    if ignored := [
        name for name in recipe.get("column_names") or () if name in recipe.get("ignore", ())
    ]:
        yield "ignored", listed(ignored)
        used.update(ignored)
    if others := [name for name in recipe.get("column_names") or () if name not in used]:
        as_feature = ", --category; for one of numbers, --weight" if numbers or levels else ""
        yield "only kept to show", f"{listed(others)} (change: --text{as_feature})"


def _after(names: Sequence[str], what: str) -> str:
    return f"{listed(names)}, {what}" if names else what
