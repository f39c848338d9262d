"""Imports of optional packages."""

from importlib import import_module
from typing import Any


def require(module: str, extra: str) -> Any:
    """The module, or an error that names the extra which brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"This needs {error.name}, which comes with sparsom's '{extra}' extra. "
            f'In the sparsom folder, run: pip install ".[{extra}]"'
        ) from error
