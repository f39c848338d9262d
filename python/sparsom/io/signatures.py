"""Binary formats, known by their first bytes. Those that are not read are named."""

import io
import re
from pathlib import Path
from typing import BinaryIO, NoReturn
from zipfile import ZipFile

from sparsom._support.archive import read_unpacked
from sparsom._support.extras import require
from sparsom._support.machine import require_memory
from sparsom.io.dataset import opened

_READ = {
    "parquet": rb"PAR1\x15",
    "feather": rb"ARROW1\0\0|\xff\xff\xff\xff",
    "npy": rb"\x93NUMPY",
    "fcs": rb"FCS\d\.\d {4}",
}
_COMPRESSION = rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd"

_AS_TEXT = "Save each document as plain text, and give their folder."
_AS_TABLE = "Export the table as CSV or Parquet."
_AS_ARRAY = "Save the matrix as .npy, .npz or CSV."
_UNPACK = "Unpack it, and give the file or the folder inside."
#: For each kind of file that is not read: its suffixes, its first bytes, and what to do.
_NOT_READ = {
    "a PDF document": (".pdf", rb"%PDF-", _AS_TEXT),
    "a Word document": (".doc .docx", None, _AS_TEXT),
    "an office document": (".odt .rtf .ppt .pptx .odp", rb"\{\\rtf", _AS_TEXT),
    "a zip archive": (".zip", None, _UNPACK),
    "a tar archive": (".tar .tgz", rb".{257}ustar(\x0000|  \0)", _UNPACK),
    "a 7z or RAR archive": (".7z .rar", rb"7z\xbc\xaf|Rar!\x1a", _UNPACK),
    "an SQLite database": (".sqlite .sqlite3", rb"SQLite format 3\0", _AS_TABLE),
    "a DuckDB database": (".duckdb", rb".{8}DUCK.\0\0", _AS_TABLE),
    "a Python pickle": (
        ".pkl .pickle .joblib",
        rb"\x80[\x02-\x05]",
        "Loading one can run code. Load it in Python, and pass the data to sparsom.fit.",
    ),
    "an R data file": (
        ".rds .rda .rdata",
        rb"RD[XA][23]\n|X\n\0\0\0[\x02\x03]",
        "In R, write a table as CSV or Parquet, and cells as .h5ad or a 10x folder.",
    ),
    "a MATLAB file": (".mat", rb"MATLAB \d\.\d MAT-file", _AS_ARRAY),
    "a loom file": (".loom", None, "Convert it to .h5ad with anndata."),
    "an HDF5 file that is neither AnnData nor 10x": ("", None, _AS_ARRAY),
    "an SPSS file": (".sav .zsav .por", rb"\$FL[23]@", _AS_TABLE),
    "a Stata file": (".dta", rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\0", _AS_TABLE),
    "a SAS file": (".sas7bdat .xpt", rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}", _AS_TABLE),
    "an Avro or ORC file": (".avro .orc", rb"Obj\x01|ORC[\0-\x08]", _AS_TABLE),
    "a NetCDF file": (".nc", rb"CDF[\x01\x02\x05]", _AS_ARRAY),
    "an image": (
        ".png .jpg .jpeg .gif .tif .tiff .bmp .webp",
        rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF.{4}WEBP",
        "Save its pixels, or an embedding of each image, as the rows of a .npy file.",
    ),
    "a sound or video file": (
        ".wav .mp3 .flac .ogg .mp4",
        rb"RIFF.{4}WAVE|ID3[\x02-\x04]|fLaC[\0\x80]|OggS\0|\0.{3}ftyp",
        "Save features of each recording as the rows of a table.",
    ),
    "a sparsom model": ("", None, "Give the data here, and the model where one is asked for."),
}


def refuse(kind: str) -> NoReturn:
    raise ValueError(f"it is {kind}, which is not read as data. {_NOT_READ[kind][2]}")


def refuse_suffix(suffix: str) -> None:
    for kind, (suffixes, _, _) in _NOT_READ.items():
        if suffix in suffixes.split():
            refuse(kind)


def is_compressed(path: Path) -> bool:
    with open(path, "rb") as file:
        return re.match(_COMPRESSION, file.read(8)) is not None


def read_bytes(path: Path) -> bytes:
    """The whole file, unpacked if it is compressed."""
    if is_compressed(path):
        with opened(path) as file:
            return read_unpacked(file, str(path))
    require_memory(path.stat().st_size, f"Reading {path}", "Split it into smaller files.")
    with opened(path) as file:
        return bytes(file.read())


def seekable(path: Path) -> BinaryIO:
    """The open file for libraries that jump about in it, unpacked in memory if need be."""
    return io.BytesIO(read_bytes(path)) if is_compressed(path) else open(path, "rb")


def binary_format(path: Path, start: bytes) -> str | None:
    """The format, or None for what may be text."""
    for format, signature in _READ.items():
        if re.match(signature, start):
            return format
    for kind, (_, first_bytes, _) in _NOT_READ.items():
        if first_bytes and re.match(first_bytes, start, re.DOTALL):
            refuse(kind)
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _zip_format(path)
    if start.startswith(b"\x89HDF"):
        return _hdf5_format(path)
    if start.startswith(b"\xd0\xcf\x11\xe0"):  # the container of the old Office formats
        if "WordDocument".encode("utf-16-le") in read_bytes(path):
            refuse("a Word document")
        return "excel"
    return None


def _zip_format(path: Path) -> str:
    with seekable(path) as file, ZipFile(file) as archive:
        names = archive.namelist()
        media_type = archive.read("mimetype") if "mimetype" in names else b""
    folders = {name.partition("/")[0] for name in names if "/" in name}
    if names and all(name.endswith(".npy") for name in names):
        return "npz"
    if {"xl/workbook.xml", "xl/workbook.bin"} & set(names) or media_type.endswith(b"spreadsheet"):
        return "excel"
    if "[Content_Types].xml" in names or b"opendocument" in media_type:
        refuse("a Word document" if "word" in folders else "an office document")
    refuse("a zip archive")


def _hdf5_format(path: Path) -> str:
    h5py = require("h5py", "cells")
    with seekable(path) as file, h5py.File(file, "r") as root:
        if "obs" in root and "var" in root:
            return "h5ad"
        if any(isinstance(group, h5py.Group) and "barcodes" in group for group in root.values()):
            return "10x"
        is_loom = "row_attrs" in root
    refuse("a loom file" if is_loom else "an HDF5 file that is neither AnnData nor 10x")
