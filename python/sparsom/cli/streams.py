"""Standard streams that a command can print to, however the shell left them."""

import io
import os
import sys
from contextlib import AbstractContextManager, nullcontext, redirect_stdout

from sparsom._support.files import descriptor_of


def prepare_streams() -> None:
    """After this, a message fails neither on a closed stream nor on a letter of another locale."""
    # A closed stream's number would go to the next file that is opened. Its stand-in is read-only,
    # so that a result sent there with -o is an error, and is not lost in silence.
    while (spare := os.open(os.devnull, os.O_RDONLY)) <= 2:
        pass
    os.close(spare)
    for name in "stdout", "stderr":
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: SIM115
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def messages_apart_from(output: str | None) -> AbstractContextManager[object]:
    """While the result goes to standard output, what a command prints goes to standard error."""
    descriptor = None if output is None else descriptor_of(output)
    if descriptor is None:
        return nullcontext()
    try:
        is_shared = os.path.sameopenfile(descriptor, 1)
    except OSError, OverflowError:
        raise ValueError(f"cannot write {output}: that descriptor is not open.") from None
    return redirect_stdout(sys.stderr) if is_shared else nullcontext()
