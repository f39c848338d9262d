"""Reading data files, and exchanging maps with other programs."""

from sparsom.io.dataset import Dataset
from sparsom.io.interchange import export_map, import_map
from sparsom.io.reading import read
from sparsom.io.recipe import read_for
from sparsom.io.scanning import scan

__all__ = ["Dataset", "export_map", "import_map", "read", "read_for", "scan"]
