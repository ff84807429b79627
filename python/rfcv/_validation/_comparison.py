"""What a comparison of models found."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from rfcv._diagnostics._copies import Copies
from rfcv._display import Form, _html, _text
from rfcv._scoring import Scorer, estimate_mean
from rfcv._splitting import Plan
from rfcv._validation._notes import note_on_test_rows
from rfcv._validation._result import CVResult, Figures, describe, figure_cells
from rfcv._validation._scores import differences, direction, ranks
from rfcv.plot import _scores as score_plots
from rfcv.plot._inputs import chosen_metrics

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

HoldoutScores = dict[str, dict[str, float | None]]


class _Pair(NamedTuple):
    model: str
    other: str
    metric: str
    difference: float | None
    ci_low: float | None
    ci_high: float | None
    p_value: float | None


class Comparison:
    """What `compare` found. Print it for a report.

    Attributes
    ----------
    results : dict of name to `CVResult`
        Each model's own cross-validation.
    """

    def __init__(
        self,
        results: dict[str, CVResult],
        plan: Plan,
        scorer: Scorer,
        ranking: str,
        holdout: HoldoutScores,
        copies: Copies | None,
    ) -> None:
        self.results, self._copies = results, copies
        self._plan, self._scorer, self._ranking, self._holdout = plan, scorer, ranking, holdout
        scores = [result._per_fold("test", ranking) for result in results.values()]
        self._ranks = dict(zip(results, ranks(scores, direction(scorer, ranking)), strict=True))

    @cached_property
    def summary(self) -> pl.DataFrame:
        """`CVResult.summary` for each ``model``, with ``rank`` and ``holdout``.

        A model has one ``rank``, by the first metric given, or else by brier or rmse; ties share
        it. ``holdout`` is null unless there was a ``test`` set.
        """
        rows = [
            (name, *figures, self._ranks[name], self._holdout.get(name, {}).get(figures.metric))
            for name, result in self.results.items()
            for figures in result._figures
        ]
        schema = dict.fromkeys(["model", *Figures._fields, "rank", "holdout"], pl.Float64)
        types = {"model": pl.String, "metric": pl.String, "rank": pl.Int64}
        return pl.DataFrame(rows, schema | types, orient="row")

    @cached_property
    def pairs(self) -> pl.DataFrame:
        """A row for each ``metric`` and each two models.

        ``difference`` is the mean over folds of ``model`` less ``other``. ``ci_low``, ``ci_high``
        and ``p_value`` are from Nadeau and Bengio's corrected t-test, with no allowance for the
        number of pairs. They are null for one split and for time splits.
        """
        rows = [
            tuple(self._pair(model, other, metric))
            for model, other in itertools.combinations(self.results, 2)
            for metric in self._scorer.names
        ]
        types = dict.fromkeys(_Pair._fields[:3], pl.String)
        return pl.DataFrame(rows, dict.fromkeys(_Pair._fields, pl.Float64) | types, orient="row")

    def _pair(self, model: str, other: str, metric: str) -> _Pair:
        left, right = (self.results[name]._per_fold("test", metric) for name in (model, other))
        mean, _, *test = estimate_mean(differences(left, right), self._plan.test_ratio)
        return _Pair(model, other, metric, mean, *test)

    @property
    def notes(self) -> list[str]:
        """The models' notes. One that not all of them have starts with their names."""
        notes = self._of_models(lambda result: result.notes)
        if self._copies:
            notes.append(note_on_test_rows(self._copies))
        return notes

    def _of_models(self, lines_of: Callable[[CVResult], list[str]]) -> list[str]:
        """Each distinct line once, after the names of its models unless all of them have it."""
        holders: dict[str, list[str]] = {}
        for name, result in self.results.items():
            for line in lines_of(result):
                holders.setdefault(line, []).append(name)
        return [
            line if len(names) == len(self.results) else f"{', '.join(names)}: {line}"
            for line, names in holders.items()
        ]

    def plot(self, metric: str | None = None, *, ax: Axes | None = None) -> Figure:
        """Plot each model's training score against its held-out one, and return the Figure.

        The gap between the two is the overfitting. The best model is at the top.

        Parameters
        ----------
        metric : str, optional
            The default is the one that the models are ranked by.
        ax : matplotlib Axes, optional
            Where to draw. The default is a new figure.
        """
        [metric] = chosen_metrics(metric or self._ranking, self._scorer.names)
        return score_plots.models(self.summary, metric, self._scorer.greater_is_better[metric], ax)

    def __repr__(self) -> str:
        return self._report(_text)

    def _repr_html_(self) -> str:
        return self._report(_html)

    def _report(self, form: Form) -> str:
        models = sorted(self.results, key=self._ranks.__getitem__)
        heading = f"{_text.counted(len(models), 'model')}, best {self._ranking} first"
        features = self._of_models(lambda result: [result._features_line])
        return form.report(
            form.heading(f"{heading}: {describe(self._plan)}"),
            *(form.table(self._cells(models, place)) for place in range(len(self._scorer.names))),
            self._pair_lines(models, form),
            [line for text in features for line in form.paragraph(text)],
            form.notes_section(self.notes),
        )

    def _cells(self, models: Sequence[str], place: int) -> list[list[str]]:
        metric = self._scorer.names[place]
        printed = {
            name: self.results[name]._figures[place].printed()
            | {"test set": self._holdout.get(name, {}).get(metric)}
            for name in models
        }
        return figure_cells(printed, self._plan.is_leave_one_out, metric, alike=True)

    def _pair_lines(self, models: Sequence[str], form: Form) -> list[str]:
        best, *others = models
        pairs = [self._pair(name, best, self._ranking) for name in others]
        if not pairs or self._plan.test_ratio is None:
            return []
        spell = _text.number_format(value for pair in pairs for value in pair[3:6])
        cells = [[self._ranking, "difference", "95% from", "to", "p"]]
        for name, _, _, *figures, p_value in pairs:
            p = _text.MISSING if p_value is None else f"{p_value:.3f}"
            cells.append([name, *map(spell, figures), p])
        return [*form.paragraph(f"Against {best}, fold by fold"), *form.table(cells)]
