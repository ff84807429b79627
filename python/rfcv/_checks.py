"""Checks of single arguments. Each takes a name and a value, and returns a plain Python value."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rfcv import _core


def is_integer(value: object) -> bool:
    """Whether `value` is a Python or NumPy integer, and not a bool."""
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def integer(name: str, value: Any) -> int:
    if not is_integer(value):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    return int(value)


def count(name: str, value: Any, least: int = 1, most: int | None = None) -> int:
    """An integer from `least` to `most`, which defaults to the limit on the number of rows."""
    most = _core.MAX_ROWS if most is None else most
    if not least <= integer(name, value) <= most:
        bound = f"at least {least}" if value < least else f"at most {most:,}"
        raise ValueError(f"{name} must be {bound}, not {value}")
    return int(value)


def cap(name: str, value: Any) -> int:
    """A positive upper limit. One beyond the limit on the number of rows is lowered to that."""
    return count(name, min(integer(name, value), _core.MAX_ROWS))


def number(name: str, value: Any) -> float:
    if not (isinstance(value, float | np.floating) or is_integer(value)):
        raise TypeError(f"{name} must be a number, not {value!r}")
    return float(value)


def size(name: str, value: Any) -> int | float:
    if is_integer(value):
        return int(value)
    if not isinstance(value, float | np.floating):
        raise TypeError(f"{name} must be a count (int) or a share (float), not {value!r}")
    return float(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def choice(name: str, value: Any, options: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be {' or '.join(map(repr, options))}, not {value!r}")
    return str(value)


def optional(check: Callable[[str, Any], Any]) -> Callable[[str, Any], Any]:
    return lambda name, value: None if value is None else check(name, value)
