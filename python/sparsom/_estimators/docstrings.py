"""Lets an estimator's ``help`` show the parameters that another one describes."""

import inspect
import re
from collections.abc import Callable

#: The section ends at its first empty line.
_PARAMETERS = re.compile(r"(?<=Parameters\n-{10}\n)(?:.+\n)+")
#: A line with the name, and the indented lines under it.
_ENTRY = re.compile(r"^(\w+) : .+\n(?: .+\n)*", re.MULTILINE)


def documents_parameters_of[Class: type](other: type) -> Callable[[Class], Class]:
    """Fill a class's Parameters section from that of ``other``, in the order of its signature."""

    def fill(cls: Class) -> Class:
        if cls.__doc__ and other.__doc__:  # python -OO drops them
            entries = _entries(other.__doc__) | _entries(cls.__doc__)
            section = "".join(entries.get(name, "") for name in inspect.signature(cls).parameters)
            before, after = _PARAMETERS.split(cls.__doc__)
            cls.__doc__ = before + section + after
        return cls

    return fill


def _entries(docstring: str) -> dict[str, str]:
    [section] = _PARAMETERS.findall(docstring)
    return {entry[1]: entry[0] for entry in _ENTRY.finditer(section)}
