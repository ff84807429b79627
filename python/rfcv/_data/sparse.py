"""SciPy's sparse matrices and arrays, read through their own methods, since SciPy is optional."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rfcv import _core

type Sparse = Any
"""A SciPy matrix or array in CSR format, whose rows list each column at most once, in order."""

_HASHED_COLUMNS = 8


def as_csr(X: Any) -> Sparse:
    """Converts from any format, and adds up cells that repeat. `X` itself is never changed."""
    if X.format in ("csr", "csc"):
        _check_indices(X)
    X = X.tocsr()
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _check_indices(X: Any) -> None:
    """SciPy's own conversions trust the indices, and crash if those are wrong."""
    starts, indices, end = X.indptr, X.indices, X.shape[X.format == "csr"]
    is_valid = (
        len(starts) == X.shape[X.format == "csc"] + 1
        and starts[0] == 0
        and starts[-1] <= min(len(indices), len(X.data))
        and (starts[1:] >= starts[:-1]).all()
    )
    if not is_valid or (len(indices) > 0 and not 0 <= indices.min() <= indices.max() < end):
        raise ValueError("the indices of the sparse matrix X are out of range; build it again")


def source_of(X: Sparse, layout: _core.Layout) -> _core.Source:
    """Reads the matrix in place, unless its values or indices are of an unusual type."""
    values, n_stored = X.data, X.indptr[-1]
    is_kept = values.dtype.str[1:] in ("f4", "f8", "i8", "u8")
    dtype = values.dtype.newbyteorder("=") if is_kept else np.dtype(np.float64)
    source = _core.Source.from_csr(
        np.asarray(X.indptr, np.uintp),
        np.require(X.indices[:n_stored], np.int32, ["C", "A"]),
        np.require(values[:n_stored], dtype, ["C", "A"]),
        layout,
    )
    if source is None:
        raise TypeError(
            "X is sparse, but the model has features that are not numbers; pass a frame"
        )
    return source


def column_of(X: Sparse, index: int) -> NDArray[Any]:
    return np.asarray(X[:, [index]].toarray()).ravel()


def hashed_columns(X: Sparse) -> NDArray[np.float64]:
    """A few dense columns in which two rows are equal only if they are in `X`.

    Each is a random weighted sum of its own share of the columns.
    """
    if X.shape[1] <= _HASHED_COLUMNS:
        return np.asarray(X.toarray(), np.float64)
    # The same draws serve any matrix of this width, so that the rows of two can be compared.
    factors = np.random.default_rng(0).uniform(1, 2, X.shape[1])
    values = np.nan_to_num(np.arcsinh(X.data, dtype=np.float64), nan=1e3, posinf=2e3, neginf=-2e3)
    n_stored, n_cells = X.indptr[-1], X.shape[0] * _HASHED_COLUMNS
    starts = np.repeat(np.arange(0, n_cells, _HASHED_COLUMNS), np.diff(X.indptr))
    columns = X.indices[:n_stored]
    terms = values[:n_stored] * factors[columns]
    sums = np.bincount(starts + columns % _HASHED_COLUMNS, terms, n_cells)
    return sums.astype(np.float64).reshape(-1, _HASHED_COLUMNS)
