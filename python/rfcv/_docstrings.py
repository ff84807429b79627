"""Docstrings that share descriptions of parameters."""

import inspect
import re
from collections.abc import Callable, Mapping

_PLACEHOLDER = re.compile(r"\{\w+\}")


def filled_from[T](parts: Mapping[str, str]) -> Callable[[T], T]:
    """A decorator that replaces each line ``{part}`` of a docstring."""

    def fill(documented: T) -> T:
        # `python -OO` strips docstrings.
        lines = inspect.cleandoc(documented.__doc__ or "").splitlines()
        documented.__doc__ = "\n".join(
            inspect.cleandoc(parts[line[1:-1]]) if _PLACEHOLDER.fullmatch(line) else line
            for line in lines
        )
        return documented

    return fill
