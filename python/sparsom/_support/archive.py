"""Reading an ``.npz`` archive so that no damage goes unnoticed."""

import math
from typing import BinaryIO
from zipfile import ZipFile

from numpy.lib import format as npy

from sparsom._support.machine import require_memory
from sparsom._types import Array


def read_archive(file: BinaryIO) -> dict[str, Array]:
    """Every array. NumPy would stop short of an entry's checksum if its header were damaged."""
    arrays = {}
    with ZipFile(file) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
        require_memory(size, "Reading this file", "If it should be smaller, it is damaged.")
        for entry in archive.infolist():
            with archive.open(entry) as content:
                is_first_version = npy.read_magic(content) == (1, 0)
                header = (
                    npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
                )
                shape, _, dtype = header(content)
                if content.tell() + math.prod(shape) * dtype.itemsize != entry.file_size:
                    raise ValueError(f"the size of its entry {entry.filename} is wrong")
                content.seek(0)
                # This reads up to the entry's last byte, where zipfile checks the sum.
                arrays[entry.filename.removesuffix(".npy")] = npy.read_array(content)
    return arrays
