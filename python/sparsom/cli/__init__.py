"""The ``sparsom`` command. NumPy and the rest are loaded only once the arguments are good."""

import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from sparsom.cli.arguments import as_flags, build_parser
from sparsom.cli.streams import messages_apart_from, prepare_streams


def _print_message(kind: str, message: object) -> None:
    print(f"sparsom: {kind}: {' '.join(str(message).split())}", file=sys.stderr)


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    _print_message("warning", as_flags(str(message)))


def main(arguments: Sequence[str] | None = None) -> int:
    prepare_streams()
    options = build_parser().parse_args(arguments)
    try:
        from sparsom.cli import commands, loading

        output = getattr(options, "output", None)
        with messages_apart_from(output), loading.cluster(options), warnings.catch_warnings():
            warnings.showwarning = _show_warning
            failed = getattr(commands, f"run_{options.command}")(options)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as head, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        _print_message("error", "interrupted")
        return 130
    except (ValueError, OSError, MemoryError, ImportError) as error:
        if isinstance(error, OSError) and error.filename:
            _print_message("error", f"{error.filename}: {error.strerror}")
        else:
            _print_message("error", as_flags(str(error)))
        return 1
    return 1 if failed else 0
