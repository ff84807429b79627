"""Docstrings that share descriptions of parameters."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping
from typing import TypeVar

_T = TypeVar("_T")
_PLACEHOLDER = re.compile(r"\{\w+\}")


def filled_from(parts: Mapping[str, str]) -> Callable[[_T], _T]:
    """A decorator that replaces each line ``{part}`` of a docstring."""

    def fill(documented: _T) -> _T:
        # `python -OO` strips docstrings.
        lines = inspect.cleandoc(documented.__doc__ or "").splitlines()
        documented.__doc__ = "\n".join(
            inspect.cleandoc(parts[line[1:-1]]) if _PLACEHOLDER.fullmatch(line) else line
            for line in lines
        )
        return documented

    return fill
