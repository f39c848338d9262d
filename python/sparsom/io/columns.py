"""Finding columns by name."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from sparsom._types import Array
from sparsom.io.dataset import Options

#: Names that say "label", and names that only suggest it.
SURE_LABEL_NAMES = ("label", "labels", "class", "target")
LABEL_NAMES = (*SURE_LABEL_NAMES, "category", "species", "cell_type", "celltype")
ID_NAMES = ("id", "", "unnamed:_0", "index_level_0", "name", "row", "sample_id", "barcode")
_ID_ENDING = re.compile(r"(?i:[\s_.-]id)$|[a-z]I[Dd]$")


@lru_cache(1 << 16)
def plain(name: str) -> str:
    """A name without its letter case and spacing."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name).casefold()).strip("_")


def looks_like_id(name: str) -> bool:
    return name.endswith(("d", "D")) and bool(_ID_ENDING.search(name))


def placeholder(at: int) -> str:
    """The name of a column that has none."""
    return f"column {at + 1}"


def literal(name: str) -> str:
    """polars takes ``*`` and ``^...$`` for patterns. A final space prevents that."""
    return f"{name} " if name == "*" or (name[:1], name[-1:]) == ("^", "$") else name


def stays_text(names: Sequence[str], options: Options) -> set[str]:
    """The columns whose cells must keep their spelling, so that the id 007 does not become 7."""
    asked = (options.id_column, options.text, *(options.levels or ()), *options.category)
    wanted = {plain(name) for name in asked if name is not None}.union(ID_NAMES)
    features = set(options.feature_columns)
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
    # In a table without a header, a number counts the columns.
    found = by_plain.get(plain(wanted), by_plain.get(plain(f"column {wanted}")))
    if required and found is None:
        raise ValueError(f"it has no column {wanted!r}, only {listed(names)}.")
    return found


def find_group(
    names: Sequence[str], wanted: str, required: bool, aliases: Mapping[str, str] | None = None
) -> list[str]:
    """The columns that a name, a pattern such as ``bill_*``, or a list ``a,b`` of either means."""
    known = {**(aliases or {}), **dict(zip(names, names, strict=True))}
    if (one := find_column(list(known), wanted, (), False)) is not None:
        return [known[one]]
    if "," in wanted:
        parts = (part.strip() for part in wanted.split(","))
        return [name for part in parts for name in find_group(names, part, required, aliases)]
    pattern = wanted.casefold()
    found = [column for name, column in known.items() if fnmatchcase(name.casefold(), pattern)]
    if required and not found:
        raise ValueError(f"it has no column {wanted!r}, only {listed(names)}.")
    return list(dict.fromkeys(found))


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
