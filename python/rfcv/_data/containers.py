"""Operations on any container of rows, and advice that is worded for the container's library."""

import difflib
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

# pandas is optional, so its frames cannot be named in a type.
type Table = Any
"""A polars or pandas frame, a LazyFrame, a dense or sparse matrix, or a list of rows."""

type ColumnLike = str | pl.Expr | pl.Series | ArrayLike
"""A column's name, an expression, or the values themselves."""


class Advice(NamedTuple):
    """Remedies for error messages, each a clause in the terms of one library."""

    mark_missing: str
    """A template to be formatted with a list of cells."""
    decimal_comma: str
    to_number: str
    to_time: str
    to_text: str
    """A template to be formatted with the name of the column."""
    to_category: str


_POLARS = Advice(
    mark_missing="read the file with null_values={}",
    decimal_comma="read the file with decimal_comma=True",
    to_number="convert it with .str.strip_chars().cast(pl.Float64)",
    to_time="convert it with .str.to_date(format) or .str.to_datetime(format)",
    to_text="read the file with schema_overrides={{{!r}: pl.String}}",
    to_category="cast it to pl.Categorical",
)
_PANDAS = Advice(
    mark_missing="read the file with na_values={}",
    decimal_comma='read the file with decimal=","',
    to_number="convert it with pd.to_numeric",
    to_time="convert it with pd.to_datetime and its format=",
    to_text="read the file with dtype={{{!r}: str}}",
    to_category='convert it with .astype("category")',
)
_NEITHER = Advice(
    mark_missing="put None in place of {}",
    decimal_comma="replace the decimal commas by points",
    to_number="convert it to floats",
    to_time="convert it to dates or datetimes",
    to_text="pass {!r} as the text that it was in training",
    to_category="pass it as a polars Series of type pl.Categorical",
)


def advice_for(X: Table) -> Advice:
    if isinstance(X, pl.DataFrame | pl.LazyFrame | pl.Series):
        return _POLARS
    return _PANDAS if is_pandas(X, "DataFrame", "Series") else _NEITHER


def is_pandas(value: object, *classes: str) -> bool:
    """Whether `value` is of one of pandas' named classes, without importing pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, tuple(getattr(pandas, c) for c in classes))


def is_sparse(X: object) -> bool:
    """Whether `X` is one of SciPy's sparse matrices or arrays, without importing SciPy."""
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(X))


def as_table(X: Table) -> Table:
    """Returns `X` as a container whose rows can be counted and taken. A LazyFrame is collected."""
    if isinstance(X, pl.LazyFrame):
        with polars_errors("X"):
            return X.collect()
    if isinstance(X, list | tuple) or len(getattr(X, "shape", ())) > 0:
        return X
    if isinstance(X, range) or (hasattr(X, "__array__") and np.asarray(X).ndim):
        return np.asarray(X)
    raise TypeError(
        f"X must be a polars or pandas frame, a 2-D array or a list of rows, not {type(X).__name__}"
        + "; make a frame of it with pl.DataFrame(X)" * isinstance(X, dict)
    )


def count_rows(X: Table) -> int:
    if isinstance(X, pl.LazyFrame):
        with polars_errors("X"):
            return int(X.select(pl.len()).collect().item())
    X = as_table(X)
    return len(X) if isinstance(X, list | tuple) else int(X.shape[0])


def column_names(X: Table) -> list[str] | None:
    """A frame's column names, or None for a container that has none."""
    if isinstance(X, pl.DataFrame):
        return X.columns
    if isinstance(X, pl.LazyFrame):
        with polars_errors("X"):
            return X.collect_schema().names()
    if not is_pandas(X, "DataFrame"):
        return None
    names = list(map(str, X.columns.tolist()))
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(f"X has more than one column called {listed(repeated)}; rename them")
    return names


def take(X: Table, rows: NDArray[np.integer[Any]]) -> Table:
    """The given rows of a table or a column, in the same kind of container."""
    if isinstance(X, pl.LazyFrame):
        return as_table(X)[rows].lazy()
    if isinstance(X, list | tuple):
        taken = map(X.__getitem__, rows.tolist())
        return tuple(taken) if isinstance(X, tuple) else list(taken)
    if is_pandas(X, "DataFrame", "Series"):
        return X.iloc[rows]
    return X.tocsr()[rows] if is_sparse(X) else as_table(X)[rows]


def select(X: Table, names: Sequence[str], role: str = "the model") -> Table:
    """The named columns of a frame, in that order. A name is never read as a pattern."""
    present = column_names(X) or []
    if isinstance(X, pl.DataFrame):
        if present == names:
            return X.clone()
        try:
            return X[list(names)] if names else pl.DataFrame()
        except pl.exceptions.ColumnNotFoundError:
            pass
    require_columns(names, X, present, role)
    position = {name: index for index, name in enumerate(present)}
    positions = [position[name] for name in names]
    return X.select(pl.nth(positions)) if isinstance(X, pl.LazyFrame) else X.iloc[:, positions]


def require_columns(names: Collection[str], X: Table, present: Sequence[str], role: str) -> None:
    known = set(present)
    if absent := [name for name in names if name not in known]:
        hint = _why_absent(absent[0], sorted(known.difference(names)), is_pandas(X, "DataFrame"))
        raise ValueError(
            f"X has no column {listed(absent)}, which {role} needs; its columns are "
            f"{listed(present)}{hint}"
        ) from None


def _why_absent(name: str, present: Sequence[str], uses_pandas: bool) -> str:
    """Suggests why a column is absent: a misread CSV file, or a misspelled name."""
    separator, line_end, skip = (
        ("sep", "lineterminator", "skiprows")
        if uses_pandas
        else ("separator", "eol_char", "skip_rows")
    )
    reread = ". If it came from a CSV file, read that with "
    for mark, option in [("\r", line_end), *((mark, separator) for mark in ";\t|,")]:
        if any(mark in other and name in other for other in present):
            return f"{reread}{option}={mark!r}"
    by_lower = {other.lower(): other for other in present}
    if close := difflib.get_close_matches(name.lower(), by_lower, n=1):
        return f". Did you mean {by_lower[close[0]]!r}?"
    # CSV readers make up these names when they take a title line for the header.
    if len(present) == 1 or any(each.startswith(("_duplicated_", "Unnamed: ")) for each in present):
        return f"{reread}{skip}= to pass any lines above its header"
    return ""


def refuse_lazy(X: Table, problem: str, other_remedy: str = "") -> None:
    """Raises if `X` is a LazyFrame, whose rows may come in another order each time it is run."""
    if isinstance(X, pl.LazyFrame):
        raise TypeError(
            f"{problem} by position, but X is a LazyFrame, and polars promises no order for the "
            f"rows of a query; call .collect() first{other_remedy and f', or {other_remedy}'}"
        )


def check_aligned(X: Table, values: object, role: str) -> None:
    """Raises if two pandas objects have the same index labels in a different order."""
    if not (is_pandas(X, "DataFrame", "Series") and is_pandas(values, "DataFrame", "Series")):
        return
    own, other = X.index, values.index  # type: ignore[attr-defined]
    if own.equals(other) or len(own) != len(other) or own.nlevels != other.nlevels:
        return
    if own.isin(other).all() and other.isin(own).all():
        raise ValueError(
            f"X and {role} have the same index labels in another order, and rfcv pairs rows by "
            f"position. To pair them by label, pass {role}.loc[X.index]; if they are in the right "
            f"order already, pass {role}.to_numpy()"
        )


def listed(values: Sequence[object], at_most: int = 8) -> str:
    """The first few values, for a message."""
    shown = ", ".join(map(repr, values[:at_most])) or "none"
    return shown if len(values) <= at_most else f"{shown} and {len(values) - at_most:,} more"


@contextmanager
def polars_errors(what: str) -> Iterator[None]:
    """Reports the failure of a user's query as a ValueError."""
    try:
        yield
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"polars could not compute {what}: {error}") from error
