"""Which columns a call picks as features, and which as its target, weights, groups and folds."""

import pickle
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv._checks import is_integer
from rfcv._data.containers import (
    ColumnLike,
    Table,
    as_table,
    check_aligned,
    column_names,
    count_rows,
    is_pandas,
    listed,
    polars_errors,
    require_columns,
    select,
    take,
)
from rfcv._data.conversion import Vector, as_frame, as_vector, output_names
from rfcv._data.labels import Coded
from rfcv._data.schema import Schema
from rfcv._data.targets import Target, Weights
from rfcv._types import Codes

type Selection = str | int | pl.Expr | Iterable[str | int | bool | pl.Expr] | None
"""Names or polars selectors; for an array, positions. A Boolean mask serves for either."""


@dataclass(frozen=True, eq=False)
class Data:
    """A table whose roles are resolved and checked. Its features are not yet read."""

    table: Table
    """X as it was given, roles included. A LazyFrame has been collected."""
    roles: Mapping[str, Role]
    target: Target
    weights: Weights
    """A row in which every cell is missing has weight 0."""
    groups: Coded | None
    is_weighted: bool
    """Whether the caller gave weights."""
    is_new: bool
    """Whether these rows are for scoring a model that was fitted in another call."""
    is_target_found: bool
    """Whether `y` led to columns of the table. If not, a copy may be among the features."""
    schemas: Mapping[bytes, Schema] = field(default_factory=dict)
    """The schema of the whole table for each `ColumnChoice.key`. Every fold uses the same one."""

    @property
    def n_rows(self) -> int:
        return len(self.target.values)

    @property
    def group_codes(self) -> NDArray[np.uint32] | None:
        return None if self.groups is None else self.groups.codes

    @property
    def X(self) -> Table:
        """X in the container given, less the columns with a role."""
        if not self.roles:
            return self.table
        names = column_names(self.table) or []
        return select(self.table, [name for name in names if name not in self.roles])

    def table_for(self, schema: Schema) -> Table:
        """The table for a fitted model to read. One that reads by position must not see roles."""
        return self.X if schema.names is None else self.table

    def truth(self, rows: Codes | None = None) -> tuple[NDArray[Any], Weights]:
        """The targets and weights of some rows, or of all."""
        values, weights = self.target.values, self.weights
        if rows is None:
            return values, weights
        return values.take(rows, axis=0), None if weights is None else weights.take(rows)

    def take(self, rows: NDArray[Any]) -> Data:
        """The given rows. Classes and groups keep their codes."""
        return replace(
            self,
            table=take(self.table, rows),
            target=self.target.take(rows),
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else self.groups.take(rows),
        )


class Exclusion(Enum):
    """How firmly a column with a role is kept from being a feature."""

    ALWAYS = auto()
    UNLESS_NAMED = auto()
    """The column is a feature only if `features=` names it."""
    UNDECIDED = auto()
    """The call is refused unless the caller names it in `features=` or leaves it out."""


class Role(NamedTuple):
    """Why a column is kept out of the features, and how firmly."""

    reason: str
    exclusion: Exclusion = Exclusion.UNLESS_NAMED


@dataclass(frozen=True, eq=False)
class Needs:
    """What a call's estimators and splitters will ask of X, besides target, weights and groups."""

    choices: tuple[ColumnChoice | None, ...] = ()
    """Each model's columns. None is another library's estimator, which gets all without a role."""
    roles: Mapping[str, Role] = field(default_factory=dict)
    others: tuple[Selection, ...] = ()
    """Further columns that are read. None stands for all."""
    by_position: tuple[str, ...] = ()
    """The arguments that refer to rows by their position."""
    splits_by_time: bool = False

    @classmethod
    def of_all(cls, parts: Iterable[Needs]) -> Needs:
        parts = list(parts)
        choices = {choice and choice.key(): choice for part in parts for choice in part.choices}
        return cls(
            tuple(choices.values()),
            {name: role for part in parts for name, role in part.roles.items()},
            tuple({id(each): each for part in parts for each in part.others}.values()),
            tuple(name for part in parts for name in part.by_position),
            any(part.splits_by_time for part in parts),
        )

    def selections(self) -> list[Selection]:
        """The columns that a LazyFrame has to collect, besides those with a role."""
        features = [choice and choice.features for choice in self.choices]
        marked = [choice.categorical for choice in self.choices if choice is not None]
        return [*features, *(each for each in marked if each is not None), *self.others]


class ColumnChoice(NamedTuple):
    """A model's choice of columns."""

    features: Selection
    categorical: Selection

    def key(self) -> bytes:
        """A key that is equal for equal choices. It is a pickle, since `==` fails on selectors."""
        return pickle.dumps(tuple(self))

    def is_same(self, other: ColumnChoice) -> bool:
        return self is other or self.key() == other.key()


def choose(selection: Selection, X: Table, names: Sequence[str], parameter: str) -> list[int]:
    """The positions in `names` of the selected columns, each once and in the order selected."""
    items = as_list(selection, parameter)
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


def named_in(selection: Selection, names: Sequence[str]) -> set[str]:
    """The columns that a valid selection lists one by one, and not by a selector or a mask."""
    items = as_list(selection, "")
    by_position = {names[item] for item in items if is_integer(item)}
    return by_position.union(item for item in items if isinstance(item, str))


def get_column(X: Table, spec: ColumnLike, role: str) -> Vector:
    """The values that a name, an expression or an array stands for: one for each row of `X`."""
    if isinstance(spec, str):
        _require_names(column_names(X), role)
        return as_vector(as_table(select(X, [spec], role)), role)
    if isinstance(spec, pl.Expr):
        names = _require_names(column_names(X), role)
        if is_pandas(X, "DataFrame"):
            names = _plain_roots(spec) or names
            X = as_frame(select(X, names, role), names)
        with polars_errors(role):
            frame = X.select(spec)
        _require_one_column(frame.width, role)
        is_constant = spec.meta.is_literal(allow_aliasing=True) and frame.height == 1
        column = frame.to_series()
        spec = column.new_from_index(0, count_rows(X)) if is_constant else column
    check_aligned(X, spec, role)
    vector, n_rows = as_vector(spec, role), count_rows(X)
    if len(vector) != n_rows:
        items, names = spec if isinstance(spec, list | tuple) else [], column_names(X) or []
        if items and all(isinstance(item, str) and item in names for item in items):
            together = f", or pl.struct({listed(items)}) to combine them" * (role == "groups")
            raise ValueError(f"{role} is a list of column names; give one name{together}")
        raise ValueError(
            f"X and {role} have inconsistent numbers of samples: X has {n_rows:,} rows, "
            f"but {role} has {len(vector):,} values"
        )
    return vector


def columns_read(X: Table, spec: Any, role: str) -> list[str]:
    """The columns of `X` that a name or an expression reads, or that a Series is named after."""
    names = column_names(X)
    if isinstance(spec, str):
        require_columns([spec], X, _require_names(names, role), role)
        return [spec]
    if isinstance(spec, pl.Expr):
        return _expression_reads(spec, X, _require_names(names, role), role)
    if isinstance(spec, pl.DataFrame) or is_pandas(spec, "DataFrame"):
        labels = list(spec.columns)
    else:
        labels = [getattr(spec, "name", None)]
    return [str(label) for label in labels if label is not None and str(label) in (names or ())]


def is_by_name(spec: object) -> bool:
    """Whether a role is taken from the table's own columns, and not given by value."""
    return isinstance(spec, str | pl.Expr)


def needs_every_column(spec: object) -> bool:
    """Whether `spec` has a selector, whose result may change if other columns are dropped."""
    return isinstance(spec, pl.Expr) and not _plain_roots(spec)


def collect(X: pl.LazyFrame, roles: Collection[str], uses: list[Selection]) -> pl.DataFrame:
    """Runs the query once, for the columns that are needed."""
    wanted = _columns_to_collect(uses, X, column_names(X) or [], roles)
    with polars_errors("X"):
        return X.select(pl.nth(wanted)).collect()


def _columns_to_collect(
    uses: Sequence[Selection], X: pl.LazyFrame, names: Sequence[str], roles: Collection[str]
) -> list[int]:
    """The positions of the columns that `uses` and `roles` need.

    If dropping the other columns would change what a selection picks, all are needed.
    """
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


def as_list(selection: Selection, parameter: str) -> list[Any]:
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
    found = output_names(selector, X, names, parameter)
    if not selector.meta.is_column_selection():
        raise ValueError(
            f"{parameter} picks columns and cannot compute {listed(found)}; "
            "add them with .with_columns() first"
        )
    return found


def _require_names(names: list[str] | None, role: str) -> list[str]:
    if names is None:
        raise TypeError(f"{role} refers to a column by name, but X is no frame; pass the values")
    return names


def _require_one_column(width: int, role: str) -> None:
    if width != 1:
        raise ValueError(f"{role} must be one column, but its expression gives {width}")


def _plain_roots(expression: pl.Expr) -> list[str]:
    """The columns that an expression reads, or none if it has a selector to expand first."""
    if expression.meta.has_multiple_outputs():
        return []
    return list(dict.fromkeys(expression.meta.root_names()))


def _expression_reads(expression: pl.Expr, X: Table, names: list[str], role: str) -> list[str]:
    if roots := _plain_roots(expression):
        require_columns(roots, X, names, role)
        return roots
    frame = as_frame(X, names) if is_pandas(X, "DataFrame") else X
    query = pl.LazyFrame(schema=frame.collect_schema())

    def leaves(node: pl.Expr) -> list[str]:
        if node.meta.is_column_selection():
            return query.select(node).collect_schema().names()
        return [name for child in node.meta.pop() for name in leaves(child)]

    with polars_errors(role):
        _require_one_column(len(query.select(expression).collect_schema()), role)
        read = set(leaves(expression))
    return [name for name in names if name in read]
