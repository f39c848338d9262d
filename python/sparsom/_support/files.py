"""Writing a file all at once or not at all."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, cast

type PathLike = str | os.PathLike[str]

_DESCRIPTOR_FOLDERS = ("/dev/fd", "/proc/self/fd", "/proc/thread-self/fd")
_MOST_LINKS = 40  # as on Linux
_SPOOLED_IN_MEMORY = 2**26


def descriptor_of(path: PathLike) -> int | None:
    """The descriptor that ``path`` stands for, as ``-``, ``/dev/stdout`` and ``/dev/fd/3`` do."""
    if path == "-":
        return 1
    folders = {os.path.realpath(folder) for folder in _DESCRIPTOR_FOLDERS}
    step = Path(path)
    # One link at a time, because the last one leads on to the file behind the descriptor.
    for _ in range(_MOST_LINKS):
        if step.name.isdecimal() and os.path.realpath(step.parent) in folders:
            return int(step.name)
        if not step.is_symlink():
            break
        step = step.parent / step.readlink()
    return None


def replacing(path: PathLike) -> AbstractContextManager[BinaryIO]:
    """A file whose content reaches ``path`` only once the block has succeeded.

    It replaces an ordinary file. A descriptor, a device or a pipe is written to as it is.
    """
    descriptor = descriptor_of(path)
    if descriptor is not None or (Path(path).exists() and not Path(path).is_file()):
        return _sending(path, descriptor)
    return _renaming(path)


@contextmanager
def _sending(path: PathLike, descriptor: int | None) -> Iterator[BinaryIO]:
    # An archive's writer seeks back, which would garble a stream that appends.
    with SpooledTemporaryFile(_SPOOLED_IN_MEMORY) as draft:
        yield cast(BinaryIO, draft)
        draft.seek(0)
        for printed in filter(None, (sys.stdout, sys.stderr)):
            printed.flush()
        try:
            # Opening a descriptor by its name would empty the file behind it.
            target = path if descriptor is None else descriptor
            with open(target, "wb", closefd=descriptor is None) as stream:
                shutil.copyfileobj(draft, stream)
        except OSError as error:
            error.filename = os.fspath(path)
            raise


@contextmanager
def _renaming(path: PathLike) -> Iterator[BinaryIO]:
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: its folder does not exist.")
    draft = target.with_name(f".sparsom-{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
