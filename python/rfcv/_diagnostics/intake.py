"""The one pass that a call makes over its table, from arguments to checked data and features."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv import _core
from rfcv._data.containers import (
    ColumnLike,
    Table,
    advice_for,
    as_table,
    check_aligned,
    column_names,
    count_rows,
    is_pandas,
    is_sparse,
    listed,
    refuse_lazy,
    select,
    take,
)
from rfcv._data.conversion import (
    Vector,
    as_floats,
    as_frame,
    as_matrix,
    from_records,
    holds_text,
    is_continuous,
    is_missing_in,
    position_names,
    refuse_missing,
)
from rfcv._data.dtypes import kind_of, name_of
from rfcv._data.labels import Coded, Labels, encode
from rfcv._data.roles import (
    ColumnChoice,
    Data,
    Exclusion,
    Needs,
    Role,
    choose,
    collect,
    columns_read,
    get_column,
    is_by_name,
    named_in,
    needs_every_column,
)
from rfcv._data.schema import Schema, infer
from rfcv._data.several import Several, each_target
from rfcv._data.targets import (
    Outputs,
    Target,
    Task,
    Weights,
    check_weights,
    class_target,
    regression_target,
    warn_of_column_vector,
)
from rfcv._diagnostics.leaks import copies_of_target
from rfcv._diagnostics.misread import check_classes, inspect_text, refuse_misread_numbers
from rfcv._diagnostics.new_rows import check_labels
from rfcv._runtime import DataWarning, warn

# What pandas and polars call a Series that was given no name.
_DEFAULT_NAMES = ("", "0")


def resolve(
    X: Table,
    y: ColumnLike | None,
    task: Task | None,
    needs: Needs,
    *,
    sample_weight: ColumnLike | None = None,
    groups: ColumnLike | None = None,
    is_new: bool = False,
    outputs: Outputs = None,
) -> Data:
    """Finds and checks the columns that have a role.

    With `task=None`, the task is regression if the target has fractions, and otherwise
    classification. `is_new` means that the rows will score a fitted model. The classes of its
    `outputs` keep their codes, and labels that it never saw get the next ones.
    """
    if y is None:
        raise ValueError("this call requires y to be passed, but the target y is None")
    warn_of_column_vector(y)
    listed_targets = each_target(X, y, task != "regression" and not isinstance(outputs, Several))
    if listed_targets:
        check_aligned(X, y, "y")
    if len(listed_targets) <= 1 and isinstance(outputs, Several):
        outputs.order_of(["y"])
    if len(listed_targets) > 1 and is_new and not isinstance(outputs, Several):
        raise ValueError(f"y has {len(listed_targets):,} targets, but the model has one")
    # Each target goes by its own role from here on.
    ys = {f"y[{index}]": spec for index, (_, spec) in enumerate(listed_targets)}
    ys = ys if len(ys) > 1 else {"y": ys.get("y[0]", y)}
    given = {**ys, "sample_weight": sample_weight, "groups": groups}
    specs = {role: spec for role, spec in given.items() if spec is not None}
    first = next(iter(ys))
    # Another library's estimator may want the dicts themselves.
    if None not in needs.choices or is_by_name(ys[first]):
        X = from_records(X)
    read = {role: columns_read(X, spec, role) for role, spec in specs.items()}
    X = _collect_needed(X, specs, read, needs) if isinstance(X, pl.LazyFrame) else as_table(X)
    n_rows, advice = _checked_row_count(X), advice_for(X)
    if isinstance(sample_weight, int | float):
        specs["sample_weight"] = np.full(n_rows, sample_weight)
    vectors = {role: get_column(X, spec, role) for role, spec in specs.items()}
    what = {role: _describe(role, spec, read[role]) for role, spec in specs.items()}

    for role in [*ys] * (task == "regression") + ["sample_weight"] * (sample_weight is not None):
        refuse_misread_numbers(vectors[role], what[role], "".join(read[role]), advice)
    empty = _empty_rows(X, vectors[first], read[first])
    weights = _weights(vectors.get("sample_weight"), what.get("sample_weight", ""), empty, n_rows)
    if task is None:
        task = (
            "regression" if any(is_continuous(vectors[role]) for role in ys) else "classification"
        )
    classes = outputs if isinstance(outputs, Labels) else None
    targets = {role: _read_target(vectors[role], what[role], task, weights, classes) for role in ys}
    target = targets[first]
    if len(ys) > 1:
        names, known = (
            [name for name, _ in listed_targets],
            outputs if isinstance(outputs, Several) else None,
        )
        target = Target.of_several(
            names, list(targets.values()), [what[role] for role in ys], known
        )
    elif target.classes is not None and classes is None:
        check_classes(target, weights, what["y"], advice)
    elif target.classes is not None and classes is not None:
        check_labels(classes, target.classes, target.class_counts(weights), what["y"])

    roles = dict(needs.roles)
    if groups is not None and not needs.splits_by_time:
        roles |= dict.fromkeys(read["groups"], Role("the groups"))
    if sample_weight is not None:
        roles |= _weight_roles(X, sample_weight, read["sample_weight"], vectors["sample_weight"])
    for role, spec in ys.items():
        if is_new:
            roles |= dict.fromkeys(read[role], Role("the target"))
        else:
            roles |= _target_roles(X, spec, read[role], vectors[role], targets[role], weights)
    coded = None if groups is None else _encode_groups(vectors["groups"], what["groups"], weights)
    is_found = all(any(name in roles for name in read[role]) for role in ys)
    return Data(X, roles, target, weights, coded, sample_weight is not None, is_new, is_found)


def _read_target(
    vector: Vector, what: str, task: Task, weights: Weights, classes: Labels | None
) -> Target:
    if task == "regression":
        return regression_target(vector, what, weights)
    return class_target(vector, what, weights, classes)


def infer_schemas(data: Data, needs: Needs, n_threads: int) -> Data:
    """Infers each model's schema on the whole table, so that no fold infers a different one."""
    if None in needs.choices:
        _excluded(data.roles, list(data.roles), set(), has_features=False)
    choices = filter(None, needs.choices)
    return replace(
        data, schemas={each.key(): _infer_features(data, each, n_threads)[0] for each in choices}
    )


def read_features(data: Data, choice: ColumnChoice, n_threads: int) -> tuple[Schema, _core.Source]:
    """Reads the columns to train on, with the schema from `infer_schemas` if there is one."""
    if data.schemas and (schema := data.schemas.get(choice.key())) is not None:
        return schema, schema.source(data.table)
    schema, source = _infer_features(data, choice, n_threads)
    if not data.is_target_found and schema.names is not None and len(schema.names) > 1:
        features = select(data.table, schema.feature_names)
        copies = (copies_of_target(features, each, data.weights) for each in data.target.each())
        if found := [name for names in copies for name in names]:
            warn(
                f"y is a copy of {listed(found)}, perhaps on another scale, so the model will "
                "learn from the answer. Give y as a column's name or an expression, or drop "
                f"{listed(found)} from X",
                DataWarning,
            )
    return schema, source


def _collect_needed(
    X: pl.LazyFrame, specs: dict[str, Any], read: dict[str, list[str]], needs: Needs
) -> pl.DataFrame:
    by_value = [role for role, spec in specs.items() if not (is_by_name(spec) or np.isscalar(spec))]
    for role in (*by_value, *needs.by_position):
        refuse_lazy(X, f"{role} is matched to the rows of X", f"give {role} as a column's name")
    uses = needs.selections() + [None] * any(map(needs_every_column, specs.values()))
    return collect(X, set(needs.roles).union(*read.values()), uses)


def _checked_row_count(X: Table) -> int:
    n_rows = count_rows(X)
    if n_rows == 0:
        raise ValueError("X has no rows: 0 sample(s) while a minimum of 1 is required")
    if n_rows > _core.MAX_ROWS:
        raise ValueError(f"X has {n_rows:,} rows, and the limit is {_core.MAX_ROWS:,}; sample it")
    return n_rows


def _describe(role: str, spec: object, read: Sequence[str]) -> str:
    """The name of a role in messages, such as "y (column 'price')"."""
    if len(read) != 1:
        return role
    return f"{role} ({'column' if isinstance(spec, str) else 'from column'} {read[0]!r})"


def _empty_rows(X: Table, y: Vector, read: Sequence[str]) -> NDArray[np.intp]:
    """The rows in which `y` and every column are missing, as blank lines in a file give."""
    if is_pandas(X, "DataFrame") and read:
        is_missing = X.iloc[:, (column_names(X) or []).index(read[0])].isna().to_numpy()
    else:
        column = X.get_column(read[0]) if read else y
        is_complete = isinstance(column, pl.Series) and not column.has_nulls()
        is_missing = np.zeros(0, np.bool_) if is_complete else is_missing_in(column)
    rows = np.flatnonzero(is_missing)
    if len(rows) == 0 or len(rows) == len(y) or is_sparse(X):
        return rows[:0]
    part, names = take(X, rows), column_names(X)
    # Another library's estimator may take documents, which have no such rows.
    with contextlib.suppress(TypeError, ValueError):
        if is_pandas(part, "DataFrame"):
            part = as_frame(part, names or [])
        columns = as_matrix(part).T if names is None else part.get_columns()
        return np.asarray(rows[np.all(list(map(_is_blank, columns)), axis=0)])
    return rows[:0]


def _is_blank(column: Vector) -> NDArray[np.bool_]:
    if isinstance(column, pl.Series) and holds_text(column):
        return (column.cast(pl.String).str.strip_chars().fill_null("") == "").to_numpy()
    return is_missing_in(column)


def _weights(given: Vector | None, what: str, empty: np.ndarray, n_rows: int) -> Weights:
    """The checked weights, with 0 for the `empty` rows."""
    if len(empty):
        numbers = np.ones(n_rows) if given is None else as_floats(given)
        if numbers is not None:
            given = numbers.copy()
            given[empty] = 0
    return None if given is None else check_weights(given, what)


def _encode_groups(vector: Vector, what: str, weights: Weights) -> Coded:
    groups = encode(vector, what, allow_missing=True)
    if groups.n_missing:
        counted = groups.codes if weights is None else groups.codes[weights > 0]
        refuse_missing(int((counted == len(groups.labels)).sum()), what)
    return groups


def _weight_roles(X: Table, spec: Any, read: Sequence[str], vector: Vector) -> dict[str, Role]:
    """Excludes a column that equals the weights. One that they are computed from stays."""

    def is_weight(name: str) -> bool:
        own, given = as_floats(get_column(X, name, "sample_weight")), as_floats(vector)
        return own is not None and given is not None and np.array_equal(own, given, equal_nan=True)

    return {name: Role("the weights") for name in read if isinstance(spec, str) or is_weight(name)}


def _target_roles(
    X: Table, y: Any, read: Sequence[str], vector: Vector, target: Target, weights: Weights
) -> dict[str, Role]:
    """The roles of the columns that `y` reads or is named after.

    If `y` is a function of one column, row by row, then that column is the target.
    """
    if len(read) != 1:
        return dict.fromkeys(read, Role("y is computed from it"))
    [name] = read
    if isinstance(y, str) or (isinstance(y, pl.Expr) and y.meta.is_column()):
        is_target = True
    elif isinstance(y, pl.Expr):
        is_target = _is_row_by_row(y, X if needs_every_column(y) else select(X, read), vector)
    else:
        is_target = _is_function_of(get_column(X, name, "y"), target, weights)
    if is_target:
        return {name: Role("the target", Exclusion.ALWAYS)}
    if name in _DEFAULT_NAMES and not isinstance(y, pl.Expr):
        return {}
    return {name: Role("y is made from it", Exclusion.UNDECIDED)}


def _is_row_by_row(expression: pl.Expr, X: Table, values: Vector) -> bool:
    """Whether reordering the rows only reorders the `values`. A shift, for one, fails this."""
    order = np.r_[1 : len(values) : 2, 0 : len(values) : 2]
    found, expected = get_column(take(X, order), expression, "y"), take(values, order)
    if not expected.dtype.is_float():
        return bool(expected.equals(found))
    # A mean over the rows is rounded differently in another order.
    scale = np.abs(np.nan_to_num(expected.to_numpy(), posinf=0, neginf=0)).max()
    return bool(np.allclose(found, expected, 0, 1e-6 * scale, equal_nan=True))


def _is_function_of(column: Vector, target: Target, weights: Weights) -> bool:
    """Whether the target is a copy, a monotone transform or a relabelling of the column."""
    if isinstance(column, pl.Series) and kind_of(name_of(column.dtype)) is None:
        return True
    y = target.values
    if target.classes is None and (x := as_floats(column)) is not None and np.array_equal(x, y):
        return True
    if weights is not None:
        column, y = take(column, np.flatnonzero(weights)), y[weights > 0]
    coded = encode(column, "y", allow_missing=True)
    by_value = np.zeros(len(coded.labels) + 1, y.dtype)
    by_value[coded.codes] = y
    if not np.array_equal(by_value[coded.codes], y):
        return False
    if coded.labels.is_text or 2 * len(coded.labels) <= len(y):
        return True
    # If the column's values rarely repeat, any target is a function of it, so check the order too.
    steps = np.diff(by_value[:-1].astype(np.float64))
    if target.classes is not None:
        return int(np.count_nonzero(steps)) < len(target.classes)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _infer_features(
    data: Data, choice: ColumnChoice, n_threads: int
) -> tuple[Schema, _core.Source]:
    X, advice = from_records(data.table), advice_for(data.table)
    names = column_names(X)
    if names is None:
        X = as_matrix(X)
        is_plain = choice.features is None and choice.categorical is None
        names = [] if is_plain else position_names(X.shape[1])
    positions: Sequence[int] = range(X.shape[1])
    if choice.features is not None:
        positions = choose(choice.features, X, names, "features")
    marked = choose(choice.categorical, X, names, "categorical_features")
    named, left_out = named_in(choice.features, names), {}
    if data.roles:
        left_out = _excluded(data.roles, [names[index] for index in positions], named, True)
        positions = [index for index in positions if names[index] not in left_out]

    schema, columns = infer(X, positions, marked, left_out)
    source = schema.read(columns, advice)
    if not isinstance(columns, pl.DataFrame) or not (texts := schema.text_features):
        return schema, source
    distinct = dict(zip(texts, source.distinct(texts, n_threads), strict=True))
    declared = {names[index] for index in marked}
    named |= named_in(choice.categorical, names)
    amended = inspect_text(schema, columns, distinct, declared, named, advice)
    if amended is schema:
        return schema, source
    return amended, amended.read(select(columns, amended.feature_names), advice)


def _excluded(
    roles: Mapping[str, Role], chosen: Sequence[str], named: set[str], has_features: bool
) -> dict[str, str]:
    """The `chosen` columns that their roles keep out of the features, each with the reason."""
    left_out = {}
    for name in filter(roles.__contains__, chosen):
        reason, exclusion = roles[name]
        if name in named and exclusion is not Exclusion.ALWAYS:
            continue
        if exclusion is Exclusion.UNDECIDED:
            keep = "list it in features=" if has_features else "pass y as an array with no name"
            raise ValueError(
                f"y is made from the column {name!r}, or named after it, but is not a function of "
                f"it row by row, so {name!r} may be a fair feature or may give y away. If it is "
                f"known when predicting, as today's value is for tomorrow's, {keep}; if not, "
                "drop it from X"
            )
        left_out[name] = reason
    return left_out
