"""Reading packed files so that no damage goes unnoticed, and memory does not run out."""

import io
import math
from typing import IO, BinaryIO
from zipfile import ZipFile

from numpy.lib import format as npy

from sparsom._support.machine import available_memory, require_memory
from sparsom._types import Array

_PIECE = 1 << 24


def read_unpacked(file: IO[bytes], name: str) -> bytes:
    """All of a stream whose size is not known before its end."""
    content, room = io.BytesIO(), None
    while piece := file.read(_PIECE):
        if content.write(piece) == _PIECE:
            # Whoever reads the content needs at least as much again.
            room = available_memory() // 2 if room is None else room
            if content.tell() > room:
                raise MemoryError(
                    f"The content of {name} is over {room / 1e9:,.2f} GB, which is half of the "
                    "free memory. Split it into smaller files."
                )
    return content.getvalue()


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
