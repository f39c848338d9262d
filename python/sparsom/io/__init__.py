"""Reading data files, and exchanging maps with other programs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sparsom.io.dataset import Dataset
from sparsom.io.reading import read
from sparsom.io.recipe import read_for
from sparsom.io.scanning import scan

if TYPE_CHECKING:
    from sparsom.model.exchange import export_map, import_map

__all__ = ["Dataset", "export_map", "import_map", "read", "read_for", "scan"]


def __getattr__(name: str) -> Any:
    """These two take and give a ``Model``, which is built on this package."""
    if name in ("export_map", "import_map"):
        return getattr(import_module("sparsom.model.exchange"), name)
    raise AttributeError(f"module 'sparsom.io' has no attribute {name!r}")
