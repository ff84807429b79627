"""What one cross-validation found, as frames, a report and plots."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
import polars as pl

from rfcv import _checks
from rfcv._data.containers import Table, column_names, listed, select
from rfcv._data.conversion import as_frame
from rfcv._data.roles import Data, Selection, choose
from rfcv._data.schema import describe_features
from rfcv._display import Form, Html, Text, number_format
from rfcv._fitted import proba_columns
from rfcv._scoring.metrics import estimate_mean
from rfcv._scoring.predictions import (
    Confusion,
    confusion_table,
    evident_positive,
    positive_code,
    threshold_table,
)
from rfcv._scoring.quantiles import QuantileScorer
from rfcv._scoring.scorer import Scorer
from rfcv._splitting.plan import Plan
from rfcv._validation.grid import point_columns
from rfcv._validation.held_out import HeldOutRows
from rfcv._validation.importance import over_folds
from rfcv._validation.job import (
    HEADINGS,
    FoldResult,
    PerFold,
    ScoreKind,
    differences,
    mean,
    per_fold,
)
from rfcv._validation.report import MetricSummary, describe_plan, figure_cells, spell_times
from rfcv.plot import _predictions as prediction_plots
from rfcv.plot import _scores as score_plots
from rfcv.plot._inputs import chosen_metrics

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


type _PlotKind = Literal[
    "folds", "confusion", "roc", "precision_recall", "calibration", "residuals"
]

_MOST_NAMED_FOLDS = 30
_MOST_FOLDS_PRINTED = 20
_MOST_PARTS_SHOWN = 15
_OWN_COLUMNS = ("row", "repeat", "fold", "group", "truth", "prediction")


class CVResult:
    """What `cross_validate` found. Print it for a report.

    Attributes
    ----------
    notes : list of str
        What could mislead here. Ordinary data has none.
    left_out : dict
        The columns that are no features, each with the reason.
    models : list or None
        The fitted model of each row of `folds`, if ``keep_models`` was on.
    """

    def __init__(
        self,
        name: str,
        data: Data,
        plan: Plan,
        scorer: Scorer,
        results: Sequence[FoldResult],
        held_out: HeldOutRows,
        notes: list[str],
        kept: Sequence[str],
        features_used: tuple[int | None, dict[str, str]],
        quantiles: QuantileScorer | None,
    ) -> None:
        self._quantiles = quantiles
        self._further_metrics = scorer.parts + ([] if quantiles is None else quantiles.names)
        # With many targets, reports and plots show only the means.
        self._hidden_metrics = set(scorer.parts if len(scorer.parts) > _MOST_PARTS_SHOWN else ())
        self._n_features, self.left_out = features_used
        self._kept = None
        if kept:
            columns = select(data.table, kept)
            self._kept = columns if isinstance(columns, pl.DataFrame) else as_frame(columns, kept)
        self._name, self._plan, self._scorer, self._results = name, plan, scorer, results
        self._held_out, self.notes = held_out, notes
        self.models = [result.fitted.estimator for result in results if result.fitted] or None

    def _per_fold(self, kind: ScoreKind, metric: str) -> PerFold:
        return per_fold(self._results, kind, metric)

    @cached_property
    def folds(self) -> pl.DataFrame:
        """A row per fold.

        It has ``repeat``, ``fold``, ``n_train``, ``n_test``, and for each metric ``test_<m>``,
        ``train_<m>`` and, for forests, ``oob_<m>``. For a search, ``params`` is a struct of the
        parameters that won in that fold. Splits by a column of times add ``train_start``,
        ``train_end``, ``test_start`` and ``test_end``, each the time of a row.
        """
        plan, results = self._plan, self._results
        has_oob = any(result.oob or result.repeats_rows for result in results)
        kinds: list[ScoreKind] = ["test", "train", "oob"] if has_oob else ["test", "train"]
        columns = {
            "repeat": pl.Series(plan.repeats),
            "fold": plan.fold_labels(),
            "n_train": pl.Series(plan.n_train),
            "n_test": pl.Series(plan.n_test),
            **{times.name: times for times in plan.periods()},
        } | {
            f"{kind}_{metric}": pl.Series(self._per_fold(kind, metric), dtype=pl.Float64)
            for metric in self._scorer.names
            for kind in kinds
        }
        for metric in self._further_metrics:
            columns[f"test_{metric}"] = pl.Series(self._per_fold("test", metric), dtype=pl.Float64)
        if chosen := [result.chosen for result in results if result.chosen]:
            columns["params"] = pl.DataFrame(point_columns(chosen)).to_struct()
        return pl.DataFrame(columns)

    @cached_property
    def _summaries(self) -> list[MetricSummary]:
        held_out, scorer = self._held_out, self._scorer
        values, _, labels = held_out.predicted
        pooled = scorer.score(
            held_out.target.values, values, held_out.weights, labels=labels
        ).values
        if self._quantiles is not None and held_out.quantiles is not None:
            pooled |= self._quantiles.score(
                held_out.target.values, held_out.quantiles, held_out.weights
            )

        def figures(metric: str) -> MetricSummary:
            test, train = self._per_fold("test", metric), self._per_fold("train", metric)
            is_score = scorer.greater_is_better.get(
                metric, scorer.greater_is_better.get(metric.partition("[")[0])
            )
            better, worse = (train, test) if is_score else (test, train)
            return MetricSummary(
                metric,
                *estimate_mean(test, self._plan.test_ratio)[:4],
                pooled=pooled[metric],
                oob=mean(self._per_fold("oob", metric)),
                train=mean(train),
                gap=mean(differences(better, worse)),
                baseline=mean(self._per_fold("baseline", metric)),
            )

        return list(map(figures, scorer.names + self._further_metrics))

    @cached_property
    def summary(self) -> pl.DataFrame:
        """A row per ``metric``.

        ``mean`` and ``std`` are over the folds in which the metric is defined. ``ci_low`` and
        ``ci_high`` are Nadeau and Bengio's 95% interval, null for one split and for time splits.
        ``pooled`` scores all held-out predictions at once. ``oob``, ``train``, ``gap`` (positive
        when training looks better) and ``baseline`` (by default, always predicting the training
        prior or mean) are means over folds.
        """
        schema = dict.fromkeys(MetricSummary._fields, pl.Float64) | {"metric": pl.String}
        return pl.DataFrame(list(map(tuple, self._summaries)), schema, orient="row")

    @cached_property
    def predictions(self) -> pl.DataFrame:
        """A row for each time that a row was held out, sorted by repeat and then by row.

        It has ``row``, ``repeat``, ``fold``, ``group`` (if given), the columns of ``keep``,
        ``truth``, ``prediction``, and for classifiers ``proba_<class>``, or any ``quantiles``,
        such as ``q0.05``. Rows of weight 0 are never held out.
        """
        held_out, plan = self._held_out, self._plan
        splits = np.arange(len(plan)).repeat(plan.n_test)
        rows, repeats = held_out.rows.astype(np.int64), plan.repeats[splits]
        order = np.argsort(repeats << 32 | rows, kind="stable")
        columns: dict[str, Any] = {
            "row": rows[order],
            "repeat": repeats[order],
            "fold": plan.fold_labels().gather(splits[order]),
        }
        if held_out.groups is not None:
            columns["group"] = held_out.groups.series(order)
        if self._kept is not None:
            columns |= self._kept[rows[order]].to_dict()
        if (several := held_out.target.several) is not None:
            predicted = held_out.predicted.take(order)
            assert predicted.values is not None
            columns |= several.frame(held_out.target.values[order], "truth_").to_dict()
            columns |= several.frame(predicted.of_several(), "prediction_").to_dict()
            if several.answers is not None:
                columns |= proba_columns(predicted.values, several).to_dict()
            return pl.DataFrame(columns)
        columns["truth"] = held_out.target.series(order)
        classes, (values, _, labels) = held_out.target.classes, held_out.predicted.take(order)
        if classes is None:
            assert values is not None
            columns["prediction"] = values[:, 0]
            if self._quantiles is not None and held_out.quantiles is not None:
                columns |= dict(
                    zip(self._quantiles.columns, held_out.quantiles[order].T, strict=True)
                )
            return pl.DataFrame(columns)
        columns["prediction"] = classes.series(labels)
        frame = pl.DataFrame(columns)
        return frame if values is None else frame.hstack(proba_columns(values, classes))

    @cached_property
    def confusion_matrix(self) -> pl.DataFrame | None:
        """``truth``, ``prediction`` and ``count`` over all held-out rows; None for a regressor.

        With ``sample_weight``, a count is a sum of weights.
        """
        held_out = self._held_out
        classes, truth = held_out.target.classes, held_out.target.values
        if classes is None:
            return None
        return confusion_table(
            truth, held_out.predicted.codes(), held_out.weights, classes.series()
        )

    @cached_property
    def importance(self) -> pl.DataFrame:
        """How much worse the held-out score is when each ``feature`` is shuffled.

        ``mean`` and ``std`` are over the folds in which the metric is defined. ``std_error`` has
        Nadeau and Bengio's correction, and is null for one split and for time splits.
        """
        return over_folds([result.importance for result in self._results], self._plan.test_ratio)

    def thresholds(self, pos_label: object = None) -> pl.DataFrame:
        """What predicting one class from each probability up would give on the held-out rows.

        A threshold picked from this table has seen those rows, so its figures are optimistic.
        To judge the choice, put ``threshold`` in a `GridSearchCV` and cross-validate that.

        Parameters
        ----------
        pos_label : optional
            The class. The default is that of `cross_validate`, or else ``True`` or ``1``.

        Returns
        -------
        polars.DataFrame
            ``threshold``, ``tp``, ``fp``, ``fn``, ``tn``, ``precision``, ``recall``, ``f1``.
        """
        held_out, positive = self._held_out, self._scorer.positive
        if held_out.target.several is not None:
            raise ValueError("thresholds is about one target; read proba_<target> in predictions")
        classes = held_out.target.classes
        if classes is None or held_out.predicted.values is None:
            raise ValueError(
                f"thresholds needs a classifier's probabilities; {self._name} has none"
            )
        if pos_label is not None or positive is None:
            positive = positive_code(pos_label, classes.values, "thresholds")
        truth, proba = held_out.target.values, held_out.predicted.values
        return threshold_table(truth, proba, held_out.weights, positive)

    def plot(
        self,
        kind: _PlotKind = "folds",
        *,
        metric: str | None = None,
        pos_label: object = None,
        ax: Axes | None = None,
    ) -> Figure:
        """Plot the scores or the held-out predictions, and return the matplotlib Figure.

        Parameters
        ----------
        kind : str, default="folds"
            "folds" draws each fold's held-out, out-of-bag, training and baseline score. The
            others pool all held-out rows: "confusion", "roc", "precision_recall" and
            "calibration" for a classifier, and "residuals" for a regressor.
        metric : str, optional
            For "folds". The default is a panel for each metric or, on `ax`, the first.
        pos_label : optional
            For the three curves: the class to draw against the rest. The default is that of
            `cross_validate`, or ``True`` or ``1``, or else a curve for every class.
        ax : matplotlib Axes, optional
            Where to draw. The default is a new figure.
        """
        _checks.choice("kind", kind, get_args(_PlotKind.__value__))
        if metric is not None and kind != "folds":
            raise ValueError(f"metric is for kind='folds', not {kind!r}; leave it out")
        if pos_label is not None and kind in ("folds", "confusion", "residuals"):
            raise ValueError(f"kind={kind!r} is not about one class; leave pos_label out")
        if kind == "folds":
            return self._plot_folds(metric, ax)

        held_out, name = self._held_out, self._name
        if held_out.target.several is not None:
            raise ValueError(f"kind={kind!r} draws one target; draw several from predictions")
        truth, classes, outputs = (
            held_out.target.values,
            held_out.target.classes,
            held_out.predicted,
        )
        if classes is None:
            if kind != "residuals":
                raise ValueError(f"kind={kind!r} is for classifiers; for {name}, try 'residuals'")
            assert outputs.values is not None
            return prediction_plots.residuals(truth, outputs.values[:, 0], ax)
        if kind == "residuals":
            raise ValueError(f"kind='residuals' is for regressors; for {name}, try 'confusion'")
        if kind == "confusion":
            table = Confusion.of(truth, outputs.codes(), held_out.weights, len(classes))
            return prediction_plots.confusion(table, classes.names, ax)
        if outputs.values is None:
            raise ValueError(
                f"kind={kind!r} needs probabilities, and {name} has none; try 'confusion'"
            )

        positive = self._scorer.positive
        if pos_label is not None:
            positive = positive_code(pos_label, classes.values, kind)
        elif positive is None:
            positive = evident_positive(classes.values)
        shown = {code: each for code, each in enumerate(classes.names) if positive in (None, code)}
        return prediction_plots.probabilities(
            kind, truth, outputs.values, held_out.weights, shown, ax
        )

    def _plot_folds(self, metric: str | None, ax: Axes | None) -> Figure:
        plan = self._plan
        scores = {
            name: {heading: self._per_fold(kind, name) for kind, heading in HEADINGS.items()}
            for name in chosen_metrics(metric, self._scorer.names + self._further_metrics)
            if name == metric or name not in self._hidden_metrics
        }
        if len(plan) > _MOST_NAMED_FOLDS:
            return score_plots.folds(scores, None, "row of .folds", ax)
        axis, *names = self._fold_names(len(plan))
        return score_plots.folds(scores, names, axis, ax)

    def __repr__(self) -> str:
        return self._report(Text)

    def _repr_html_(self) -> str:
        return self._report(Html)

    def _report(self, form: Form) -> str:
        return form.report(
            form.heading(f"{self._name}: {describe_plan(self._plan)}")
            + form.paragraph(self._features_line),
            form.table(self._summary_cells())
            + form.paragraph("Each target's scores are in .summary") * bool(self._hidden_metrics),
            self._fold_lines(form),
            form.notes_section(self.notes),
        )

    @property
    def _features_line(self) -> str:
        return describe_features(self._n_features, self.left_out)

    def _summary_cells(self) -> list[list[str]]:
        has_undefined = any(result.test and result.test.reasons for result in self._results)
        shown = (each for each in self._summaries if each.metric not in self._hidden_metrics)
        printed = {figures.metric: figures.printed() for figures in shown}
        return figure_cells(printed, pooled=has_undefined or self._plan.is_leave_one_out)

    def _fold_names(self, count: int) -> list[str]:
        """A heading, and the names of the first folds."""
        labels = map(str, self._plan.fold_labels()[:count])
        if self._plan.n_repeats == 1:
            return ["fold", *labels]
        return ["repeat/fold", *map("{}/{}".format, self._plan.repeats, labels, strict=False)]

    def _fold_lines(self, form: Form) -> list[str]:
        """The table of folds: every score of the first metric, and the others' held-out scores."""
        plan, (first, *others) = self._plan, self._scorer.names
        if len(plan) == 1 or plan.is_leave_one_out:
            return []
        shown = len(plan) if len(plan) <= _MOST_FOLDS_PRINTED else _MOST_FOLDS_PRINTED // 2
        columns = [
            ["", *self._fold_names(shown)],
            ["", "rows", *(f"{count:,}" for count in plan.n_test[:shown])],
        ]
        if periods := plan.periods():
            columns += [
                [heading, end, *spell_times(times[:shown])]
                for heading, end, times in [
                    ("held out", "from", periods[2]),
                    ("", "to", periods[3]),
                ]
            ]
        for metric in [
            first,
            *others,
            *(name for name in self._further_metrics if name == "coverage"),
        ]:
            kinds: list[ScoreKind] = list(HEADINGS) if metric == first else ["test"]
            values = {kind: self._per_fold(kind, metric)[:shown] for kind in kinds}
            spell = number_format(value for each in values.values() for value in each)
            for kind, each in values.items():
                columns.append([metric * (kind == "test"), HEADINGS[kind], *map(spell, each)])
        if self._results[0].chosen:
            winners = (result.chosen or {} for result in self._results[:shown])
            texts = (", ".join(f"{k}={v!r}" for k, v in winner.items()) for winner in winners)
            columns.append(["", "params", *texts])
        lines = form.table(list(zip(*columns, strict=True)), n_header_rows=2)
        return lines + form.paragraph(f"and {len(plan) - shown:,} more in .folds") * (
            shown < len(plan)
        )


def names_to_keep(keep: Selection, X: Table) -> list[str]:
    """The columns that `keep` asks to have in `CVResult.predictions`."""
    if keep is None:
        return []
    names = column_names(X)
    if names is None:
        raise TypeError("keep names columns, but X is no frame; match predictions by their 'row'")
    return [names[index] for index in choose(keep, X, names, "keep")]


def check_kept(kept: Sequence[str], data: Data, quantiles: QuantileScorer | None) -> None:
    """Refuses to keep a column whose name `CVResult.predictions` has for one of its own."""
    targets = data.target.several.names if data.target.several else ()
    own = {*_OWN_COLUMNS, *(quantiles.columns if quantiles else ())}
    own.update(prefix + name for name in targets for prefix in ("truth_", "prediction_"))
    if taken := [name for name in kept if name in own or name.startswith("proba_")]:
        raise ValueError(f"keep has {listed(taken)}, a name that predictions uses; rename it")
