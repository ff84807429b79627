"""The target, weights, groups and folds of a job, told apart from its features."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv import _core
from rfcv._data._containers import (
    ColumnLike,
    Table,
    as_table,
    column_names,
    count_rows,
    is_pandas,
    listed,
    polars_errors,
    require_columns,
    select,
    take,
)
from rfcv._data._features import as_frame
from rfcv._data._labels import Coded, Labels, encode, refuse_padded_twins
from rfcv._data._schema import Schema, infer
from rfcv._data._selection import Selection, columns_to_collect
from rfcv._data._targets import (
    Target,
    Task,
    check_weights,
    class_target,
    regression_target,
    warn_of_column_vector,
)
from rfcv._data._vectors import Vector, as_vector, is_continuous, refuse_missing
from rfcv._warnings import warn


@dataclass(frozen=True, eq=False)
class Data:
    """A table whose roles are resolved and checked. Its features are not yet read."""

    table: Table
    """X as it was given, roles included. A LazyFrame has been collected."""
    roles: frozenset[str]
    """The columns that are never features."""
    target: Target
    weights: NDArray[np.float64] | None
    groups: Coded | None
    target_has_name: bool = True
    """If not, the column that it came from may still be among the features."""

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

    def features(
        self, features: Selection = None, categorical_features: Selection = None
    ) -> tuple[Schema, _core.Source]:
        """The columns to train on."""
        schema, source = infer(self.table, self.roles, features, categorical_features)
        if not self.target_has_name and schema.names is not None and len(schema.names) > 1:
            from rfcv._diagnostics._leaks import copies_of_target

            columns = select(self.table, schema.feature_names)
            if found := copies_of_target(columns, self.target, self.weights):
                warn(
                    f"y is a copy of {listed(found)}, perhaps on a log scale, so the model will "
                    "learn from the answer. Give y as a column's name or an expression, or drop "
                    f"{listed(found)} from X"
                )
        return schema, source

    def source(self, schema: Schema, model: str = "the model") -> _core.Source:
        """The columns that a fitted model predicts from."""
        return schema.source(self.X if schema.names is None else self.table, model)

    def take(self, rows: NDArray[Any]) -> Data:
        """Those rows. Classes and groups keep their codes."""
        return replace(
            self,
            table=take(self.table, rows),
            target=self.target.take(rows),
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else self.groups.take(rows),
        )


def resolve(
    X: Table,
    y: ColumnLike | None,
    task: Task | None,
    *,
    sample_weight: ColumnLike | None = None,
    groups: ColumnLike | None = None,
    roles: Sequence[str] = (),
    uses: Iterable[Selection] = (None,),
    classes: Labels | None = None,
) -> Data:
    """Finds and checks the columns that have a role.

    With `task=None`, a target of numbers that are not all whole is regressed, and any other
    classified. `roles` names more columns that are no features, such as that of the folds.
    `uses` lists the `features=` choices and other columns that will be asked for, so that a
    LazyFrame collects no more; None among them stands for all. `classes` are a fitted model's:
    their codes stay, and labels that it never saw get the next ones.
    """
    if y is None:
        raise ValueError("this call requires y to be passed, but the target y is None")
    warn_of_column_vector(y)
    given = {"y": y, "sample_weight": sample_weight, "groups": groups}
    specs = {role: spec for role, spec in given.items() if spec is not None}
    names = column_names(X)
    if roles:
        require_columns(roles, _need_names(names, "cv"), "cv")
    read = {role: _columns_read(spec, X, names, role) for role, spec in specs.items()}
    taken = frozenset(roles).union(*read.values())
    what = {role: _describe(role, spec, read[role]) for role, spec in specs.items()}
    if isinstance(X, pl.LazyFrame):
        X, specs = _collect(X, names or [], specs, taken, uses)
    X = as_table(X)
    n_rows = _check_height(X)
    if isinstance(sample_weight, int | float):
        specs["sample_weight"] = np.full(n_rows, sample_weight)
    vectors = {role: get_column(X, spec, role) for role, spec in specs.items()}

    weights = None
    if sample_weight is not None:
        weights = check_weights(vectors["sample_weight"], what["sample_weight"])
    if task is None:
        task = "regression" if is_continuous(vectors["y"]) else "classification"
    if task == "regression":
        target = regression_target(vectors["y"], what["y"], weights)
    else:
        target = class_target(vectors["y"], what["y"], weights, classes)
    coded = None if groups is None else _encode_groups(vectors["groups"], what["groups"], weights)
    has_name = bool(read["y"]) or bool(getattr(y, "name", None))
    return Data(X, taken, target, weights, coded, has_name)


def get_column(X: Table, spec: ColumnLike, role: str) -> Vector:
    """The values that a name, an expression or an array stands for: one for each row of `X`."""
    if isinstance(spec, str):
        _need_names(column_names(X), role)
        return as_vector(as_table(select(X, [spec], role)), role)
    if isinstance(spec, pl.Expr):
        names = _need_names(column_names(X), role)
        if is_pandas(X, "DataFrame"):
            names = _plain_roots(spec) or names
            X = as_frame(select(X, names, role), names)
        with polars_errors(role):
            frame = X.lazy().select(spec).collect()
        _require_one_column(frame.width, role)
        spec = frame.to_series()
    vector, n_rows = as_vector(spec, role), count_rows(X)
    if len(vector) != n_rows:
        _refuse_names(spec, column_names(X) or [], role)
        raise ValueError(
            f"X and {role} have inconsistent numbers of samples: X has {n_rows:,} rows, "
            f"but {role} has {len(vector):,} values"
        )
    return vector


def _refuse_names(spec: object, names: list[str], role: str) -> None:
    if (
        isinstance(spec, list | tuple)
        and spec
        and all(isinstance(item, str) and item in names for item in spec)
    ):
        together = f", or pl.struct({listed(spec)}) to combine them" * (role == "groups")
        raise ValueError(f"{role} is a list of column names; give one name{together}")


def columns_read(X: Table, spec: ColumnLike, role: str) -> list[str]:
    """The columns of `X` that a name, an expression or a named Series stands for."""
    return _columns_read(spec, X, column_names(X), role)


def needs_every_column(spec: object) -> bool:
    """Whether `spec` picks columns by place or type, and so might pick others among fewer."""
    return isinstance(spec, pl.Expr) and not _plain_roots(spec)


def _need_names(names: list[str] | None, role: str) -> list[str]:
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


def _columns_read(spec: Any, X: Table, names: list[str] | None, role: str) -> list[str]:
    """The columns of `X` that a role is made from, or bears the name of."""
    if isinstance(spec, str):
        require_columns([spec], _need_names(names, role), role)
        return [spec]
    if isinstance(spec, pl.Expr):
        return _expression_reads(spec, X, _need_names(names, role), role)
    if names is None:
        return []
    if isinstance(spec, pl.DataFrame) or is_pandas(spec, "DataFrame"):
        labels = list(spec.columns)
    else:
        labels = [getattr(spec, "name", None)]
    # Unrelated Series share the empty name, and in pandas numbers, so those alone prove nothing.
    return [
        str(label)
        for label in labels
        if label is not None
        and str(label) in names
        and ((isinstance(label, str) and label) or _is_column(X, label, spec))
    ]


def _is_column(X: Table, label: object, values: Any) -> bool:
    if isinstance(X, pl.LazyFrame) or label not in X.columns:
        return False
    own, given = X[label], values if len(values.shape) == 1 else values[label]
    return type(own) is type(given) and bool(own.equals(given))


def _expression_reads(expression: pl.Expr, X: Table, names: list[str], role: str) -> list[str]:
    roots = _plain_roots(expression)
    require_columns(roots, names, role)
    if is_pandas(X, "DataFrame"):
        if roots:
            return roots
        X = as_frame(X, names)
    # Only a query plan shows what selectors and positions stand for.
    with polars_errors(role):
        query = pl.LazyFrame(schema=X.collect_schema()).select(expression)
        _require_one_column(len(query.collect_schema()), role)
        plan = query.explain(optimized=False)
    return [name for name in names if name in roots or f'col("{name}")' in plan]


def _describe(role: str, spec: object, read: Sequence[str]) -> str:
    """What messages call a role."""
    if len(read) != 1:
        return role
    return f"{role} ({'column' if isinstance(spec, str) else 'from column'} {read[0]!r})"


def _collect(
    X: pl.LazyFrame,
    names: list[str],
    specs: Mapping[str, Any],
    taken: frozenset[str],
    uses: Iterable[Selection],
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Runs the query once, roles included: a second run might give rows in another order."""
    wanted = columns_to_collect(list(uses), X, names, taken)
    prefix = "_" * max(map(len, names), default=0)
    computed = {prefix + role: role for role, spec in specs.items() if isinstance(spec, pl.Expr)}
    with polars_errors("X"):
        query = X.with_columns(specs[role].alias(name) for name, role in computed.items())
        added = range(len(names), len(names) + len(computed))
        frame = query.select(pl.nth([*wanted, *added])).collect()
    values = {role: frame.get_column(name) for name, role in computed.items()}
    return select(frame, frame.columns[: len(wanted)]), {**specs, **values}


def _check_height(X: Table) -> int:
    n_rows = count_rows(X)
    if n_rows == 0:
        raise ValueError("X has no rows: 0 sample(s) while a minimum of 1 is required")
    if n_rows > _core.MAX_ROWS:
        raise ValueError(f"X has {n_rows:,} rows, and the limit is {_core.MAX_ROWS:,}; sample it")
    return n_rows


def _encode_groups(vector: Vector, what: str, weights: NDArray[np.float64] | None) -> Coded:
    groups = encode(vector, what, allow_missing=True)
    refuse_padded_twins(groups.labels, what)
    if groups.n_missing:
        is_missing = groups.codes == len(groups.labels)
        refuse_missing(
            int((is_missing if weights is None else is_missing[weights > 0]).sum()), what
        )
    return groups
