"""Which columns `features=` and `categorical_features=` pick."""

from __future__ import annotations

import pickle
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from rfcv._checks import is_integer
from rfcv._data._containers import Table, listed, polars_errors, require_columns
from rfcv._data._features import as_frame

Selection: TypeAlias = str | int | pl.Expr | Iterable[str | int | bool | pl.Expr] | None
"""Names or polars selectors; for an array, positions. A Boolean mask serves for either."""


class ColumnChoice(NamedTuple):
    """A model's choice of columns."""

    features: Selection
    categorical: Selection

    def key(self) -> bytes:
        """Equal for choices that can share one encoding. Selectors cannot be compared."""
        return pickle.dumps(tuple(self))


def named_in(selection: Selection, names: Sequence[str]) -> set[str]:
    """The columns that a valid selection lists one by one, and not by a selector or a mask."""
    items = _items(selection, "")
    by_position = {names[item] for item in items if is_integer(item)}
    return by_position.union(item for item in items if isinstance(item, str))


def choose(selection: Selection, X: Table, names: Sequence[str], parameter: str) -> list[int]:
    """Positions among `names`, the columns of `X`, each once and in the order asked for."""
    items = _items(selection, parameter)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != len(names):
            raise ValueError(
                f"{parameter} is a mask of {len(items)} values, but X has {len(names)} columns"
            )
        return np.flatnonzero(items).tolist()
    require_columns([item for item in items if isinstance(item, str)], X, names, parameter)
    position = {name: index for index, name in enumerate(names)}
    chosen: list[int] = []
    for item in items:
        if isinstance(item, str):
            chosen.append(position[item])
        elif isinstance(item, pl.Expr):
            chosen.extend(position[name] for name in _expand(item, X, names, parameter))
        elif not isinstance(item, int | np.integer):
            raise TypeError(f"{parameter} takes names, positions or selectors, not {item!r}")
        elif -len(names) <= item < len(names):
            chosen.append(int(item) % len(names))
        else:
            raise ValueError(f"{parameter} has position {item}, but X has {len(names)} columns")
    return list(dict.fromkeys(chosen))


def columns_to_collect(
    uses: Sequence[Selection], X: pl.LazyFrame, names: Sequence[str], roles: Collection[str]
) -> list[int]:
    """The positions that `uses` and `roles` need: all, if fewer would change what a use picks."""
    every = list(range(len(names)))
    if any(use is None for use in uses):
        return every
    chosen = [choose(use, X, names, "features") for use in uses]
    wanted = sorted({index for index in every if names[index] in roles}.union(*chosen))
    narrow, kept = X.select(pl.nth(wanted)), [names[index] for index in wanted]
    try:
        again = [[wanted[i] for i in choose(use, narrow, kept, "features")] for use in uses]
    except ValueError:
        return every
    return wanted if again == chosen else every


def _items(selection: Selection, parameter: str) -> list[Any]:
    if selection is None:
        return []
    if isinstance(selection, str | pl.Expr) or not isinstance(selection, Iterable):
        return [selection]
    if isinstance(selection, set | frozenset):
        # A set of strings comes in another order in each process.
        return sorted(selection, key=str)
    if iter(selection) is selection:
        raise TypeError(f"{parameter} is an iterator, which one fit would use up; pass a list")
    return list(selection)


def _expand(selector: pl.Expr, X: Table, names: Sequence[str], parameter: str) -> list[str]:
    with polars_errors(parameter):
        frame = X if isinstance(X, pl.DataFrame | pl.LazyFrame) else as_frame(X, names)
        found = frame.lazy().select(selector).collect_schema().names()
    if not selector.meta.is_column_selection():
        raise ValueError(
            f"{parameter} picks columns and cannot compute {listed(found)}; "
            "add them with .with_columns() first"
        )
    return found
