"""`monotonic_cst`, from names or a list to a sign for each feature."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rfcv._data.containers import is_pandas, listed
from rfcv._data.schema import Schema

type MonotonicCst = Mapping[Any, int] | Sequence[int] | np.ndarray[Any, Any] | None


def as_dict_if_labelled(given: Any) -> Any:
    """A pandas Series that is indexed by name means what a dict does."""
    is_labelled = is_pandas(given, "Series") and given.index.dtype.kind not in "iu"
    return given.to_dict() if is_labelled else given


def signs_of(given: Any, schema: Schema) -> list[int]:
    """1, -1 or 0 for each feature, or an empty list if all are free."""
    names, given = schema.feature_names, as_dict_if_labelled(given)
    if isinstance(given, Mapping):
        signs = [0] * len(names)
        for feature, sign in given.items():
            signs[schema.index_of(feature, "monotonic_cst")] = sign
    elif np.ndim(given) != 1:
        raise TypeError(
            f"monotonic_cst must be a dict of feature to 1 or -1, or a list, not {given!r}"
        )
    elif len(given) != schema.n_inputs:
        raise ValueError(
            f"monotonic_cst has {len(given):,} entries for {schema.n_inputs:,} features; give one "
            f"for each, or a dict such as {{{names[0]!r}: 1}}"
        )
    else:
        entries = list(given)
        signs = [entries[index] for index in schema.positions or range(len(entries))]
    if wrong := [sign for sign in signs if np.ndim(sign) or sign not in (-1, 0, 1)]:
        raise ValueError(f"monotonic_cst takes 1 (rising), -1 (falling) or 0, not {wrong[0]!r}")
    if levels := [name for i, name in enumerate(names) if signs[i] and schema.is_categorical(i)]:
        raise ValueError(
            f"monotonic_cst constrains {listed(levels)}, whose values are categories and have no "
            "order; give them as numbers, as .to_physical() does for an Enum"
        )
    return list(map(int, signs)) if any(signs) else []
