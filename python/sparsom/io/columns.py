"""Finding columns by name."""

import re
from collections import Counter
from collections.abc import Sequence

from sparsom._types import Array
from sparsom.io.dataset import Options

LABEL_NAMES = ("label", "labels", "class", "target", "category", "species", "cell_type", "celltype")
ID_NAMES = ("id", "", "unnamed:_0", "index_level_0", "name", "row", "sample_id", "barcode")


def plain(name: str) -> str:
    """A name without its letter case and spacing."""
    return re.sub(r"[\s_-]+", "_", name.casefold()).strip("_")


def looks_like_id(name: str) -> bool:
    return bool(re.search(r"(?i:[\s_.-]id)$|[a-z]I[Dd]$", name))


def stays_text(names: Sequence[str], options: Options) -> set[str]:
    """The columns whose cells must keep their spelling, so that the id 007 does not become 7."""
    asked = (options.id_column, options.text, *(options.levels or ()), *options.category)
    wanted = {plain(name) for name in asked if name is not None}.union(ID_NAMES)
    features = set(() if options.feature_names is None else options.feature_names)
    return {
        name
        for name in names
        if name not in features and (plain(name) in wanted or looks_like_id(name))
    }


def find_column(
    names: Sequence[str], wanted: str | None, usual: Sequence[str], required: bool
) -> str | None:
    """The column called ``wanted``; or if that is None, the first with one of the usual names."""
    if wanted in names:
        return wanted
    by_plain = {plain(name): name for name in reversed(names)}
    if wanted is None:
        return next((by_plain[name] for name in usual if name in by_plain), None)
    if required and plain(wanted) not in by_plain:
        raise ValueError(f"it has no column {wanted!r}, only {listed(names)}.")
    return by_plain.get(plain(wanted))


def positions(names: Sequence[str] | Array, wanted: Sequence[str] | Array) -> list[int]:
    """Where each wanted column is. Case and spacing count only where they tell names apart."""
    if list(names) == list(wanted):
        return list(range(len(names)))
    where: dict[str, int] = {}
    for spellings in (list(map(plain, names)), list(names)):
        counts = Counter(spellings)
        where |= {name: at for at, name in enumerate(spellings) if counts[name] == 1}
    found = [where.get(name, where.get(plain(name), -1)) for name in wanted]
    if -1 in found:
        lacking = [name for name, at in zip(wanted, found, strict=True) if at < 0]
        raise ValueError(f"the model needs {listed(lacking)}, which it lacks or has twice.")
    return found


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - 8:,} more" if len(names) > 8 else ""
    return ", ".join(map(repr, names[:8])) + more
