"""The formats that are read, and which of them a file or a folder has."""

import os
import re
from collections.abc import Callable, Iterator
from importlib import import_module
from itertools import islice
from pathlib import Path

from sparsom.io.dataset import Dataset, Options, Table, opened
from sparsom.io.signatures import binary_format, refuse_suffix
from sparsom.io.sniffing import text_format

#: For each format: its reader, and its suffixes.
FORMATS = {
    "libsvm": ("libsvm.read_libsvm", ".svm .libsvm .svmlight"),
    "mtx": ("matrices.read_matrix_market", ".mtx .mm"),
    "npy": ("matrices.read_npy", ".npy"),
    "npz": ("matrices.read_npz", ".npz"),
    "h5ad": ("cells.annotated.read_h5ad", ".h5ad"),
    "zarr": ("cells.annotated.read_zarr", ".zarr"),
    "10x": ("cells.tenx.read_10x", ""),
    "fcs": ("cells.cytometry.read_fcs", ".fcs"),
    "csv": ("sheets.delimited.read_delimited", ".csv .tsv .tab"),
    "excel": ("sheets.excel.read_excel", ".xlsx .xlsm .xlsb .xls .ods"),
    "parquet": ("frames.readers.read_parquet", ".parquet .pq"),
    "feather": ("frames.readers.read_feather", ".feather .arrow .ipc"),
    "jsonl": ("frames.readers.read_json_lines", ".jsonl .ndjson .json"),
    "lrn": ("sheets.som_data.read_lrn", ".lrn"),
    "sompak": ("sheets.som_data.read_som_pak", ""),
    "text": ("text.documents.read_documents", ""),
}
TEXT_SUFFIXES = (".txt", ".text", ".md", ".rst", ".eml")
COMPRESSED = (".gz", ".bz2", ".xz", ".zst")

#: This many bytes of a file, or files of a folder, show what it is.
_START_BYTES = 1 << 16
_FIRST_FILES = 200
_BY_SUFFIX = {end: format for format, (_, ends) in FORMATS.items() for end in ends.split()}


def reader_of(format: str) -> Callable[[Path, Options], Table | Dataset]:
    module, name = FORMATS[format][0].rsplit(".", 1)
    reader: Callable[[Path, Options], Table | Dataset] = getattr(
        import_module(f"sparsom.io.{module}"), name
    )
    return reader


def detect_format(path: Path) -> str:
    """The suffix decides, or else the content. A format that is not read is an error."""
    if path.is_dir():
        return _folder_format(path)
    suffix = suffix_of(path)
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    refuse_suffix(suffix)
    with opened(path) as file:
        start = file.read(_START_BYTES)
    return binary_format(path, start) or text_format(start, is_whole=len(start) < _START_BYTES)


def suffix_of(path: Path) -> str:
    """In lower case, and without that of the compression."""
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSED else path).suffix.lower()


def files_of(folder: Path, format: str) -> list[Path]:
    """The folder's files of one format, with "part.2" before "part.10"."""

    def by_number(file: Path) -> list[str | int]:
        pieces = re.split(r"(\d+)", file.as_posix())
        return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)]

    files = (file for file in _parts(folder) if _part_format(file) == format)
    return sorted(files, key=by_number)


def visible_files(
    folder: str | Path, with_broken_links: bool = False, prefix: str = ""
) -> Iterator[str]:
    """The names of the files in all subfolders, in order, without hidden ones."""
    for entry in sorted(os.scandir(folder), key=lambda entry: os.path.normcase(entry.name)):
        if entry.name.startswith("."):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from visible_files(entry.path, with_broken_links, f"{prefix}{entry.name}/")
        elif entry.is_file() or (with_broken_links and not os.path.exists(entry)):
            yield prefix + entry.name


def _parts(folder: Path) -> Iterator[Path]:
    """Spark and Dask start the names of their own bookkeeping with an underscore."""
    for name in visible_files(folder, with_broken_links=True):  # a lost part must be an error
        if not any(part[0] == "_" and "=" not in part for part in name.split("/")):
            yield folder / name


def _part_format(file: Path) -> str | None:
    if file.suffix or not file.is_file():
        return _BY_SUFFIX.get(suffix_of(file))
    with open(file, "rb") as content:  # Hive gives its parts no suffix
        return "parquet" if content.read(5) == b"PAR1\x15" else None


def _folder_format(folder: Path) -> str:
    from sparsom.io.cells.tenx import companions, matrices_in  # which builds on this module

    if any((folder / name).exists() for name in ("zarr.json", ".zgroup", ".zarray")):
        return "zarr"
    files = list(islice(_parts(folder), _FIRST_FILES))
    if matrices_in(folder) or any(map(companions, files)):
        return "10x"
    formats = [_part_format(file) for file in files]
    # The majority decides, as there may be a README among parts, or a table among documents.
    documents = sum(
        format is None and file.suffix.lower() in ("", *TEXT_SUFFIXES)
        for file, format in zip(files, formats, strict=True)
    )
    format = max(("parquet", "fcs"), key=formats.count)
    return format if formats.count(format) >= max(documents, 1) else "text"
