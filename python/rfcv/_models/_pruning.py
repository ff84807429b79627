"""rpart's cost-complexity pruning: the cp table, its cross-validation, and `prune`."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from rfcv import _checks, _core
from rfcv._data import Labels, Needs, Table
from rfcv._models._base import Model
from rfcv._models._fitted import Fitted, Training
from rfcv._running import Progress, progress_bar, thread_count
from rfcv._splitting import needs_of_cv, plan_for
from rfcv._types import Floats

CP_COLUMNS = ("cp", "n_splits", "rel_error", "xerror", "xstd")

# How many standard errors above the least cross-validated error each rule allows.
_RULES = {"best": 0.0, "one_se": 1.0}
_DEFAULT_FOLDS = 10


class Pruning(Model):
    """Pruning a single tree by `cp`."""

    cp: float | Literal["best", "one_se"] | None
    cp_cv: Any

    def _settings(self, classes: Labels | None) -> dict[str, Any]:
        if isinstance(self.cp, str):
            _checks.choice("cp", self.cp, list(_RULES))
            # The largest tree that a rule can pick.
            return super()._settings(classes) | {"cp": 0.0}
        return super()._settings(classes) | {"cp": _checks.optional(_checks.number)("cp", self.cp)}

    def _cp_folds(self) -> Any:
        """The `cv` that fitting runs, or None."""
        return _DEFAULT_FOLDS if self.cp_cv is None and isinstance(self.cp, str) else self.cp_cv

    def _needs(self, X: Table) -> Needs:
        own = super()._needs(X)
        if self.cp_cv is None:
            return own
        return replace(needs_of_cv(self.cp_cv, X, "cp_cv"), choices=own.choices)

    def _complete(
        self, fitted: Fitted, training: Training, params: _core.Params, progress: Progress
    ) -> Fitted:
        fitted = replace(fitted, cp=params.cp)
        if self._cp_folds() is not None:
            errors = self._cross_validate(fitted.forest, training, params, progress)
            table = np.column_stack([_subtrees(fitted), errors.mean, errors.std])
            fitted = replace(fitted, cp_table=table)
            if isinstance(self.cp, str):
                cp = float(table[errors.choose(_RULES[self.cp]), 0])
                fitted = replace(fitted, forest=_core.prune(fitted.forest, cp), cp=cp)
        return super()._complete(fitted, training, params, progress)

    def _cross_validate(
        self, forest: _core.Forest, training: Training, params: _core.Params, progress: Progress
    ) -> _core.CpErrors:
        rows = training.rows
        data = training.data if rows is None else training.data.take(rows)
        plan = plan_for(data, self._cp_folds(), params.seed, "cp_cv")
        splits = (
            (s.train, s.test) if rows is None else (rows[s.train], rows[s.test]) for s in plan
        )
        with progress_bar(progress, len(plan), "Validating cp") as report:
            n_threads = thread_count(self.n_jobs)
            return _core.CpErrors(training.dataset, rows, params, forest, splits, n_threads, report)

    @property
    def cp_(self) -> float | None:
        """The `cp` that the tree was pruned at, which "best" and "one_se" choose; or None."""
        return self._state.cp

    @property
    def cp_table_(self) -> pl.DataFrame:
        """The subtrees that pruning gives, from the root alone upwards, as rpart's ``printcp``.

        ``cp`` is the least value that gives the subtree, and ``n_splits`` its size. ``rel_error``
        is its training error as a share of the root's: misclassified weight, or the sum of
        squares. ``xerror`` is its cross-validated error in the same unit, and ``xstd`` the
        standard error of that; both are null without ``cp_cv``.

        The table ends at a numeric `cp`. Under "best" or "one_se" it lists every candidate.
        """
        fitted = self._state
        table = fitted.cp_table
        if table is None:
            table = np.pad(_subtrees(fitted), [(0, 0), (0, 2)], constant_values=np.nan)
        frame = pl.DataFrame(table, CP_COLUMNS, orient="row").fill_nan(None)
        return frame.cast({"n_splits": pl.Int64})

    def prune(self, cp: float) -> Self:
        """Return a copy without the splits that save at most `cp` of the root's error each.

        It is the tree that fitting with this `cp` gives. Its `cp_table_` is the top of this one's.

        Parameters
        ----------
        cp : float
            Such as a value from `cp_table_`. Pruning cannot bring back splits, so a value below
            `cp_` gives the same tree; it is an error if the table lists a larger one for it.

        Examples
        --------
        >>> import rfcv
        >>> tree = rfcv.DecisionTreeClassifier().fit(rfcv.datasets.coin_toss(), "response")
        >>> tree.prune(0.1).get_n_leaves()
        2
        """
        fitted, cp = self._state, _checks.number("cp", cp)
        if not 0 <= cp < np.inf:
            raise ValueError(f"cp must be finite and at least 0, not {cp}")
        table, pruned_at = fitted.cp_table, fitted.cp or 0.0
        if table is not None:
            table = table[: 1 + np.count_nonzero(table[:-1, 0] > cp)].copy()
            if table[-1, 1] >= fitted.forest.n_leaves:
                raise ValueError(
                    f"this tree is already pruned at cp={pruned_at:.6g}, and has lost the splits "
                    f"that cp={cp:.6g} keeps; fit again with that cp"
                )
            table[-1, 0] = max(cp, pruned_at)
        pruned = copy.copy(self)
        pruned.cp = cp = max(cp, pruned_at)
        pruned._fitted = replace(
            fitted, forest=_core.prune(fitted.forest, cp), cp=cp, cp_table=table
        )
        return pruned


def _subtrees(fitted: Fitted) -> Floats:
    return _core.cp_table(fitted.forest, fitted.cp or 0.0)
