"""Permutation importance on given rows, of single features and of groups of them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from rfcv import _core
from rfcv._data.containers import Table, column_names, listed
from rfcv._data.roles import Data, Selection, as_list, choose
from rfcv._data.schema import Schema
from rfcv._fitted import Fitted, importance_frame
from rfcv._runtime import Progress, progress_bar
from rfcv._scoring.scorer import Scorer
from rfcv._types import Floats

type FeatureGroups = Mapping[str, Selection]
"""A name for each group of features that are shuffled together."""

MAX_PREDICTIONS = 2**23
"""Features are shuffled in batches whose predictions are about this many numbers."""

DEFAULT_REPEATS = 5


@dataclass(frozen=True)
class Shuffling:
    """How to measure importance. `scorer` has one metric."""

    scorer: Scorer
    feature_groups: FeatureGroups | None
    n_repeats: int
    seed: int
    with_errors: bool


class UndefinedScoreError(ValueError):
    """The metric has no value on these rows."""


def permutation_importance(
    fitted: Fitted,
    source: _core.Source,
    data: Data,
    threshold: object,
    shuffling: Shuffling,
    n_threads: int,
    progress: Progress = False,
) -> pl.DataFrame:
    """A row for each group, and then for each feature that is in none."""
    scorer, name, schema = shuffling.scorer, shuffling.scorer.ranking, fitted.schema
    groups = _positions_of(shuffling.feature_groups, schema, data.table_for(schema))
    predicted = fitted.predictor_of(data, threshold)

    def signed_score(outputs: Floats, is_required: bool) -> float:
        """The score of the model's outputs, signed so that greater is better."""
        scores = scorer.score_rows(predicted(outputs), data)
        if (value := scores.values[name]) is None and is_required:
            raise UndefinedScoreError(
                f"{name} is undefined on these rows, as {scores.reasons[name]}; "
                "give more rows or another scoring"
            )
        return math.nan if value is None else scorer.direction(name) * value

    names = [*schema.feature_names, *groups]
    with progress_bar(progress, shuffling.n_repeats * len(names), "Shuffling", "shuffle") as report:
        figures = _core.permutation_importance(
            fitted.forest,
            source,
            data.weights,
            list(groups.values()),
            shuffling.n_repeats,
            shuffling.seed,
            shuffling.with_errors,
            signed_score,
            MAX_PREDICTIONS,
            n_threads,
            report,
        )
    n_features, grouped = len(schema.dtypes), set().union(*groups.values())
    alone = [feature for feature in range(n_features) if feature not in grouped]
    shown = [*range(n_features, len(names)), *alone]
    return importance_frame([names[index] for index in shown], figures[:, shown])


def _positions_of(groups: FeatureGroups | None, schema: Schema, X: Table) -> dict[str, list[int]]:
    """The features in each group. Any other columns of `X` that it has are passed over."""
    if groups is None:
        return {}
    if not isinstance(groups, Mapping) or not all(isinstance(name, str) for name in groups):
        raise TypeError(
            "feature groups must be a dict of a name to the features that it stands for, such as "
            f"{{'size': ['width', 'height']}}, not {groups!r}"
        )
    position = {name: index for index, name in enumerate(schema.feature_names)}
    columns = column_names(X) or []
    known = {*position, *columns}

    def members(item: object, what: str) -> list[int]:
        if isinstance(item, pl.Expr) or (isinstance(item, str) and item in known):
            names = (
                [item]
                if isinstance(item, str)
                else [columns[i] for i in choose(item, X, columns, what)]
            )
            return [position[name] for name in names if name in position]
        return [schema.index_of(item, f"in {what}, feature")]  # type: ignore[arg-type]

    found = {}
    for name, selection in groups.items():
        what = f"the group {name!r}"
        found[name] = sorted({i for item in as_list(selection, what) for i in members(item, what)})
        if not found[name]:
            raise ValueError(f"{what} has none of the model's features")
    grouped = set().union(*found.values())
    if taken := [name for name in found if name in position and position[name] not in grouped]:
        raise ValueError(f"the group {listed(taken)} has the name of another feature; rename it")
    return found
