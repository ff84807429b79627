"""A grid search that is itself a model."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import polars as pl

from rfcv._data.containers import ColumnLike, Table
from rfcv._data.schema import describe_features
from rfcv._data.targets import task_of_outputs
from rfcv._display import Html, Text, counted, number_format
from rfcv._fit import Problem
from rfcv._models.base import Model, resolve_test_rows
from rfcv._models.protocol import Estimator, not_fitted, refuse_to_bypass
from rfcv._porting import naming_replacements, refuse_replaced
from rfcv._runtime import Progress, RandomState
from rfcv._scoring.metrics import Scoring
from rfcv._scoring.several import scorer_for
from rfcv._validation.adapters import ForeignLearner, as_learner
from rfcv._validation.cross_validation import with_shared_docs
from rfcv._validation.grid import ParamGrid
from rfcv._validation.learners import resolve_for
from rfcv._validation.scheduler import RunOptions
from rfcv._validation.tuning import SearchLearner, SearchResult
from rfcv.plot import _scores as score_plots

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


_CANDIDATES_SHOWN = 10
_FOREIGN_METHODS = ("predict_proba", "predict_log_proba", "decision_function", "apply")


@with_shared_docs
class GridSearchCV(Estimator):
    """Try every combination of some parameters, then act as the winner fitted on all rows.

    Nested cross-validation is ``cross_validate(GridSearchCV(...), X, y)``. Candidates of rfcv's
    models that differ only in ``n_estimators``, ``max_depth``, ``min_samples_split`` or pruning
    are scored by cutting one growth short, with the same result as separate fits.

    Once fitted, it has the winner's methods and fitted attributes, such as ``predict_proba``,
    ``predict_expr`` and ``oob_``. Unlike scikit-learn's, it keeps a metric's natural sign, its
    ``score`` is always accuracy or R², and a fit that fails raises.

    Parameters
    ----------
    {estimator}
    param_grid : dict of parameter name to list of values, or a list of such dicts
        The candidates. With `n_candidates`, a parameter may also have one of SciPy's distributions.
    cv : "oob", or anything that `cross_validate` takes, default=5
        "oob" scores a forest on the rows that its trees did not draw, with no folds.
    scoring : str, list of str, or dict of name to `Metric`, optional
        The first metric picks the winner. The default is brier or rmse, not accuracy or R² as in
        scikit-learn; for a classifier without probabilities it is accuracy.
    select : {"best", "one_se"}, default="best"
        "one_se" takes the fewest leaves within one standard error of the best score.
    n_candidates : int, optional
        Try only this many points of the grid, drawn at random.
    pos_label : optional
        The class that metrics such as recall are about. Labels such as 0 and 1 need none.
    random_state : int, NumPy generator or None, default=0
        The seed of the folds and of the sample of candidates.
    n_jobs : int, optional
        Threads for rfcv's models. The default is the estimator's, or else every usable core.

    Examples
    --------
    >>> import rfcv
    >>> tosses = rfcv.datasets.coin_toss()
    >>> search = rfcv.GridSearchCV(rfcv.DecisionTreeClassifier(), {"max_depth": [2, 20]})
    >>> search.fit(tosses, "response").best_params_
    {'max_depth': 2}
    >>> search.results_.columns
    ['max_depth', 'mean', 'std', 'rank']
    """

    _result: SearchResult | None = None

    @naming_replacements
    def __init__(
        self,
        estimator: Any,
        param_grid: ParamGrid,
        *,
        cv: Any = 5,
        scoring: Scoring = None,
        select: Literal["best", "one_se"] = "best",
        n_candidates: int | None = None,
        pos_label: object = None,
        random_state: RandomState = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.cv = cv
        self.scoring = scoring
        self.select = select
        self.n_candidates = n_candidates
        self.pos_label = pos_label
        self.random_state = random_state
        self.n_jobs = n_jobs

    @with_shared_docs
    def fit(
        self,
        X: Table,
        y: ColumnLike,
        sample_weight: ColumnLike | None = None,
        *,
        groups: ColumnLike | None = None,
        progress: Progress = "auto",
        client: Any = None,
    ) -> Self:
        """Score the candidates and fit the winner. If this fails, the search stays as it was.

        Parameters
        ----------
        {data}
        {roles}
        {progress}

        Returns
        -------
        self
        """
        tuner = self._as_learner()
        running = RunOptions.of([tuner], None, progress, "Searching", client)
        data = resolve_for([tuner], X, y, None, groups, sample_weight, running.n_threads)
        self._result = tuner.search(Problem(data), self.cv, running)
        return self

    def _as_learner(self) -> SearchLearner:
        return SearchLearner(self)

    def _require_result(self) -> SearchResult:
        if self._result is None:
            raise not_fitted(self)
        return self._result

    @property
    def best_estimator_(self) -> Any:
        """The winner, fitted on all rows."""
        return self._require_result().winner.estimator

    @property
    def best_params_(self) -> dict[str, Any]:
        """The winner's point of the grid."""
        return dict(self._require_result().params)

    @property
    def best_index_(self) -> int:
        """The winner's row in `results_`."""
        return self._require_result().best_index

    @property
    def best_score_(self) -> float:
        """The winner's mean score.

        It is optimistic, because the winner was picked for it. For an honest figure,
        cross-validate the search itself.
        """
        return self._require_result().score

    @property
    def left_out_(self) -> dict[str, str]:
        """The columns that are none of the winner's features, each with the reason."""
        return dict(self._require_result().left_out)

    def __str__(self) -> str:
        if (found := self._result) is None:
            return repr(self)
        return "\n".join(
            [repr(self), *Text.paragraph(describe_features(found.n_features, found.left_out))]
        )

    @property
    def results_(self) -> pl.DataFrame:
        """A row per candidate, in the grid's order: its parameters, ``mean``, ``std``, ``rank``.

        Each further metric adds ``mean_<metric>``. A parameter of mixed types is given as text.
        """
        return self._require_result().table()

    def predict(self, X: Table) -> Any:
        """Return the winner's predictions."""
        return self._call("predict", X)

    def evaluate(
        self,
        X: Table,
        y: ColumnLike,
        *,
        scoring: Scoring = None,
        pos_label: object = None,
        sample_weight: ColumnLike | None = None,
    ) -> dict[str, float | None]:
        """Score the winner on some rows, as the ``evaluate`` of rfcv's models does."""
        found = self._require_result()
        data = resolve_test_rows(X, y, sample_weight, found.outputs)
        scorer = scorer_for(data, scoring, self.pos_label if pos_label is None else pos_label)
        n_threads = RunOptions.of([found.winner], self.n_jobs, False, "").n_threads
        predicted = as_learner(self).predict(data, n_threads)
        return scorer.score_rows(predicted, data).values

    def score(self, X: Table, y: ColumnLike, sample_weight: ColumnLike | None = None) -> float:
        """Return the winner's accuracy or R², whichever metric it was picked by."""
        metric = (
            "r2" if task_of_outputs(self._require_result().outputs) == "regression" else "accuracy"
        )
        score = self.evaluate(X, y, scoring=metric, sample_weight=sample_weight)[metric]
        return np.nan if score is None else score

    def plot(self, *, ax: Axes | None = None) -> Figure:
        """Plot the candidates' scores with the winner ringed, and return the matplotlib Figure.

        One or two parameters give lines, and more give the 15 best candidates. To draw a winning
        tree, use ``best_estimator_.plot()``.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. The default is a new figure.
        """
        found = self._require_result()
        return score_plots.candidates(
            found.table(), found.best_index, found.metric, found.greater_is_better, ax
        )

    def _repr_html_(self) -> str | None:
        found = self._result
        if found is None:
            return None
        results = found.table()
        order = np.argsort(results["rank"].to_numpy(), kind="stable")
        rows = order[(np.arange(len(order)) < _CANDIDATES_SHOWN) | (order == found.best_index)]
        shown = results[rows]
        marks = [" (chosen)" * (row == found.best_index) for row in rows.tolist()]
        columns = [["rank", *map("{}{}".format, shown["rank"], marks, strict=True)]]
        for position, column in enumerate(shown):
            if position < results.columns.index("mean"):
                columns.append([column.name, *map(str, column.to_list())])
            elif column.name != "rank":
                spell = number_format(shown["mean"] if column.name == "std" else column)
                columns.append([column.name, *map(spell, column)])
        tried, n_more = counted(len(results), "candidate"), len(results) - len(rows)
        return Html.report(
            Html.heading(f"{self._as_learner().name}: {tried}, best {found.metric} first"),
            Html.paragraph(describe_features(found.n_features, found.left_out)),
            Html.table(list(zip(*columns, strict=True)))
            + Html.paragraph(f"and {n_more:,} more in .results_") * (n_more > 0),
            Html.paragraph(
                "The winner's score is optimistic. For an honest one, cross-validate the search."
            ),
        )

    def _call(self, method: str, /, *args: Any, **kwargs: Any) -> Any:
        winner = self._require_result().winner
        refuse_to_bypass(self, method)
        if isinstance(winner, ForeignLearner) and method in ("predict", *_FOREIGN_METHODS):
            X, *rest = args or [kwargs.pop("X")]
            args = (winner.features(X), *rest)
        return getattr(winner.estimator, method)(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        result = vars(self).get("_result")
        if result is None or name not in dir(result.winner.estimator):
            refuse_replaced(self, name)
        if not name.startswith("_") and "estimator" in vars(self):
            if name.endswith("_"):
                return getattr(self._require_result().winner.estimator, name)
            model = self.estimator if self._result is None else self._result.winner.estimator
            is_offered = isinstance(model, Model | GridSearchCV) or name in _FOREIGN_METHODS
            if is_offered and name not in vars(model) and callable(getattr(model, name, None)):
                return functools.wraps(getattr(model, name))(functools.partial(self._call, name))
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __sklearn_is_fitted__(self) -> bool:
        return self._result is not None

    @property
    def _estimator_type(self) -> str:
        return "classifier" if as_learner(self.estimator).task == "classification" else "regressor"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = self.estimator.__sklearn_tags__().input_tags
        return tags
