"""What the writer and the reader of SOM_PAK and ESOM files agree on."""

from collections.abc import Collection, Iterable
from pathlib import Path

from sparsom._support.files import PathLike
from sparsom._types import Array

#: ``center`` and ``scale`` by column, with ``trained = (given - center) / scale``.
type Scaling = tuple[Array, Array]
#: What a format has no field for goes into lines "sparsom KEY VALUE", behind its comment sign.
NOTE = "sparsom"


def suffix_of(path: PathLike, known: Collection[str], action: str) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in known:
        raise ValueError(f"Cannot {action} {path}: its suffix must be one of {', '.join(known)}.")
    return suffix


def as_words(names: Iterable[str]) -> list[str]:
    return ["_".join(name.split()) or "_" for name in names]


def placeholders(width: int) -> list[str]:
    """What a ``.wts`` header calls columns that have no names."""
    return [f"C{number}" for number in range(1, width + 1)]
