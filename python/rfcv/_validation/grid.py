"""The points of a grid or of distributions, and their columns in a frame."""

import math
import random
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
import polars as pl

from rfcv import _checks


@runtime_checkable
class Distribution(Protocol):
    """Such as SciPy's ``randint(1, 20)``."""

    def rvs(self, *, random_state: Any) -> Any: ...


type _Axes = Mapping[str, Sequence[Any] | np.ndarray[Any, Any] | pl.Series | Distribution]
type ParamGrid = _Axes | Sequence[_Axes]
type Point = dict[str, Any]
_MAX_CANDIDATES = 100_000


def grid_points(param_grid: ParamGrid, n_candidates: int | None, seed: int) -> list[Point]:
    """Every point in scikit-learn's order, or a sample of `n_candidates` of them."""
    grids = _checked_grids(param_grid)
    count = None if n_candidates is None else _checks.cap("n_candidates", n_candidates)
    if drawn := [name for grid in grids for name in grid if isinstance(grid[name], Distribution)]:
        if count is None:
            raise ValueError(
                f"param_grid[{drawn[0]!r}] is a distribution, so say how many candidates to draw, "
                "as n_candidates"
            )
        rng = np.random.default_rng(seed)
        return [_draw(grids, rng) for _ in range(_checked_count(count))]
    total = sum(map(_size, grids))
    count = _checked_count(min(total, count or total))
    numbers = range(total) if count == total else _sample(total, count, seed)
    return [_point(grids, number) for number in numbers]


def _checked_count(count: int) -> int:
    if count > _MAX_CANDIDATES:
        raise ValueError(
            f"the search has {count:,} candidates and the limit is {_MAX_CANDIDATES:,}; "
            "shrink param_grid, or sample it with a smaller n_candidates"
        )
    return count


def _draw(grids: list[dict[str, Any]], rng: np.random.Generator) -> Point:
    """Draws one of the grids, and then each of its parameters apart."""

    def value(axis: Any) -> Any:
        if not isinstance(axis, Distribution):
            return axis[rng.integers(len(axis))]
        drawn = axis.rvs(random_state=rng)
        return drawn.item() if isinstance(drawn, np.generic) else drawn

    return {name: value(axis) for name, axis in grids[rng.integers(len(grids))].items()}


def _checked_grids(param_grid: Any) -> list[dict[str, Any]]:
    grids = param_grid if isinstance(param_grid, list | tuple) else [param_grid]
    if not all(isinstance(grid, Mapping) for grid in grids):
        raise TypeError(
            f"param_grid must be a dict of parameter name to values, or a list of such dicts, "
            f"not {param_grid!r}"
        )
    if not any(grids):
        raise ValueError("param_grid is empty; give values to try, such as {'max_depth': [2, 8]}")
    return [{name: _axis(name, grid[name]) for name in sorted(grid, key=str)} for grid in grids]


def _axis(name: object, values: Any) -> Sequence[Any] | Distribution:
    if not isinstance(name, str):
        raise TypeError(f"the keys of param_grid must be parameter names, not {name!r}")
    if isinstance(values, Distribution):
        return values
    if isinstance(values, np.ndarray | pl.Series):
        values = np.asarray(values).tolist()
    if isinstance(values, str) or not isinstance(values, Sequence):
        raise TypeError(
            f"param_grid[{name!r}] must be a list of values to try, or a distribution, "
            f"not {values!r}"
        )
    if not values:
        raise ValueError(f"param_grid[{name!r}] is empty; give it values to try, or leave it out")
    return values


def _size(grid: Mapping[str, Sequence[Any]]) -> int:
    return math.prod(map(len, grid.values()))


def _sample(total: int, count: int, seed: int) -> list[int]:
    # Of the standard generator's methods, only random() is the same in every Python version.
    rng, chosen = random.Random(seed), set[int]()
    n_words = total.bit_length() // 32 + 2
    while len(chosen) < count:
        chosen.add(sum(int(rng.random() * 2**32) << 32 * i for i in range(n_words)) % total)
    return sorted(chosen)


def _point(grids: list[dict[str, Sequence[Any]]], number: int) -> Point:
    """The point with that index, counting through the grids with the last parameter fastest."""
    for grid in grids:
        if number < _size(grid):
            break
        number -= _size(grid)
    point = {}
    for name, values in reversed(grid.items()):
        number, index = divmod(number, len(values))
        point[name] = values[index]
    return dict(reversed(point.items()))


def point_columns(points: Sequence[Point]) -> list[pl.Series]:
    """A column per parameter. One whose values are not all of one plain type holds their text."""
    names = dict.fromkeys(name for point in points for name in point)
    return [_column(name, [point.get(name) for point in points]) for name in names]


def _column(name: str, values: list[Any]) -> pl.Series:
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    given = [value for value in values if value is not None]
    kinds = set(map(type, given))
    # As a count and as a share, 1 and 1.0 are different settings.
    if kinds == {int, float} and not any(type(value) is int and value == 1 for value in given):
        return pl.Series(name, values, pl.Float64, strict=False)
    if len(kinds) <= 1 and kinds <= {bool, int, float, str}:
        return pl.Series(name, values)
    return pl.Series(name, [None if value is None else str(value) for value in values], pl.String)
