"""The forests that choose their own settings, and their account of the candidates tried."""

from collections import defaultdict
from dataclasses import KW_ONLY

import polars as pl

from rfcv._data.roles import Selection
from rfcv._display import Html, Text, counted
from rfcv._fitted import Fitted
from rfcv._models.base import Model
from rfcv._models.estimators import estimator
from rfcv._models.parameters import ClassThreshold
from rfcv._models.tasks import Classifier, Regressor
from rfcv._runtime import RandomState

_COLUMNS = {
    "kind": pl.String,
    "max_features": pl.Int64,
    "max_depth": pl.Int64,
    "min_samples_leaf": pl.Int64,
    "learning_rate": pl.Float64,
    "relative_error": pl.Float64,
    "weight": pl.Float64,
    "n_trees": pl.Int64,
}


class AutoForest(Model):
    """What the two auto forests share."""

    _model = "auto"
    _takes_several_targets = False

    @property
    def candidates_(self) -> pl.DataFrame:
        """A row for each way of growing trees that was tried.

        ``kind``, ``max_features``, ``max_depth``, ``min_samples_leaf`` and ``learning_rate`` say
        what it is. ``relative_error`` is its out-of-bag squared error or Brier score, as a
        multiple of the best candidate's. ``weight`` is its share of the model, which holds
        ``n_trees`` of its trees; both are 0 if it was not kept.
        """
        return pl.DataFrame(list(self._require_fitted().trials), _COLUMNS, orient="row")

    def __str__(self) -> str:
        if (fitted := self._fitted) is None:
            return repr(self)
        return "\n".join([super().__str__(), *Text.paragraph(_describe_blend(fitted))])

    def _preview(self) -> list[str]:
        return Html.paragraph(_describe_blend(self._require_fitted()))


@estimator
class AutoForestClassifier(Classifier, AutoForest):
    """A classifier that chooses how to grow its trees, and gives calibrated probabilities.

    It tries random forests, extra trees and boosted trees, and blends those that lower the
    out-of-bag Brier score. Weights and groups given to `fit` reach every choice. It has no
    out-of-bag score, since that chose it: `rfcv.cross_validate` gives an honest one.

    Parameters
    ----------
    {threshold}
    {columns_and_running}

    Examples
    --------
    >>> import rfcv
    >>> tosses = rfcv.datasets.coin_toss()
    >>> model = rfcv.AutoForestClassifier().fit(tosses, "response")
    >>> model.predict_proba(tosses).shape
    (1000, 2)
    >>> round(model.candidates_["weight"].sum(), 6)
    1.0
    """

    _: KW_ONLY
    threshold: ClassThreshold = None
    features: Selection = None
    categorical_features: Selection = None
    random_state: RandomState = 0
    n_jobs: int | None = None


@estimator
class AutoForestRegressor(Regressor, AutoForest):
    """A regressor that chooses how to grow its trees.

    It tries random forests, extra trees and boosted trees, and blends those that lower the
    out-of-bag squared error. Weights and groups given to `fit` reach every choice. It has no
    out-of-bag score, since that chose it: `rfcv.cross_validate` gives an honest one.

    Parameters
    ----------
    {columns_and_running}

    Examples
    --------
    >>> import rfcv
    >>> tosses = rfcv.datasets.coin_toss()
    >>> rfcv.AutoForestRegressor().fit(tosses, "inst").predict(tosses).shape
    (1000,)
    """

    _: KW_ONLY
    features: Selection = None
    categorical_features: Selection = None
    random_state: RandomState = 0
    n_jobs: int | None = None


def _describe_blend(fitted: Fitted) -> str:
    if len(fitted.trials) == 1:
        return (
            "This is a plain random forest, since the data gave too little to choose by. Look for "
            "an outlier, a heavy weight, a large group, or a target that hardly varies."
        )
    shares: dict[str, float] = defaultdict(float)
    for trial in fitted.trials:
        shares[trial.kind] += trial.weight
    kinds = sorted(filter(shares.get, shares), key=lambda kind: -shares[kind])
    parts = ", ".join(f"{shares[kind]:.0%} {kind}" for kind in kinds)
    n_kept = sum(trial.weight > 0 for trial in fitted.trials)
    return (
        f"Kept {n_kept} of {counted(len(fitted.trials), 'candidate')}, "
        f"in {counted(fitted.forest.n_trees, 'tree')}: {parts}."
    )
