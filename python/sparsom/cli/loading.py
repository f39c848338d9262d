"""Opens a command's data: in memory, on disk or on a cluster."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sparsom._support.extras import require
from sparsom._support.machine import available_memory
from sparsom.io import Dataset, read, scan
from sparsom.io.reading import detect_format, naming
from sparsom.io.scanning import SCANNABLE


def data_format(options: Namespace) -> str:
    path = Path(options.data[0])
    path.stat()
    with naming(path):
        return getattr(options, "format", None) or detect_format(path)


def open_data(options: Namespace, reading: dict[str, Any], needs_memory: bool) -> Dataset:
    """``needs_memory`` is for work that cannot be done block by block."""
    asked = len(options.data) > 1 or "on_disk" in options or "scheduler" in options
    if asked and needs_memory:
        raise ValueError(
            "reports, scaling and rank networks need one file that fits in memory, and no cluster."
        )
    large = Path(options.data[0]).stat().st_size > available_memory() / 4
    if not (asked or (large and not needs_memory and data_format(options) in SCANNABLE)):
        return read(options.data[0], **reading)
    data = scan(options.data, **reading)
    if "scheduler" in options:
        from sparsom._data.dask_source import DaskSource

        data.X = DaskSource.of_files(data.X)
    return data


@contextmanager
def cluster(options: Namespace) -> Iterator[None]:
    if "scheduler" not in options:
        yield
        return
    with require("distributed", "dask").Client(options.scheduler, timeout=10):
        yield
