"""The description of a fit, and the one function that carries it out.

`Model.fit`, validation, searches and Dask all call `fit_all`. They differ only in the rows, and in
what they want back.
"""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from rfcv import _checks, _core
from rfcv._data.labels import Labels
from rfcv._data.monotonic import signs_of
from rfcv._data.roles import ColumnChoice, Data
from rfcv._data.schema import Schema
from rfcv._data.several import Several
from rfcv._data.targets import Outputs, Task
from rfcv._diagnostics.intake import read_features
from rfcv._fitted import Fitted, OutOfBagRows, RowData, Trial
from rfcv._porting import CRITERIA
from rfcv._runtime import Progress, progress_bar, resolve_seed
from rfcv._scoring.predictions import Predicted, Threshold, resolve_threshold, with_all_classes
from rfcv._splitting.plan import plan_for
from rfcv._types import Codes, Floats, Report

type ModelKind = Literal["tree", "forest", "auto"]

type InnerCV = Callable[[Any], Any]
"""Adapts an estimator's own `cv` or `cp_cv` to the training rows of an outer split."""

NO_ROWS: Codes = np.zeros(0, np.uint32)

_CP_RULES = ("best", "one_se")
_DEFAULT_CP_FOLDS = 10
_FOR_ONE_TARGET = {
    "threshold": "which names a class of one; compare predict_proba with each one's own",
    "class_weight": "since a row has a class in each; use sample_weight",
    "store_quantiles": "since quantiles are of one number; fit a forest for each",
}


def fit_all(
    problem: Problem,
    specs: Sequence[FitSpec],
    splits: Sequence[FitRows],
    wanted: Wanted,
    n_threads: int,
    report: Report = None,
    grown: Sequence[_core.Forest] = (),
) -> list[list[Fit]]:
    """Fits every spec on every split in one parallel job. The specs must use the same columns.

    The fits are returned by split and then by spec. A single fit may resume from trees that were
    `grown` elsewhere. An auto forest is fitted alone. `report` counts `FitSpec.n_steps`.
    """
    encoded = problem.encoded(specs[0].columns, n_threads, [spec.params for spec in specs])
    if specs[0].model == "auto":
        [spec], [rows] = specs, splits
        outcome, forest, trials = _core.fit_auto(
            encoded.dataset, rows[:2], spec.params.seed, n_threads, report, wanted.train
        )
        fit = Fit(problem.data, encoded, spec, rows, outcome, n_threads)
        fit.model = replace(fit.bare_model(forest), trials=tuple(map(Trial._make, trials)))
        return [[fit]]
    outcomes = _core.fit(
        encoded.dataset,
        [(rows.train, rows.test) for rows in splits],
        [spec.params for spec in specs],
        n_threads,
        report,
        train=wanted.train,
        oob=wanted.oob or (wanted.model and any(spec.keeps_oob for spec in specs)),
        keep=wanted.model or any(spec.cp_rule for spec in specs),
        grown=grown,
    )
    return [
        [
            Fit(problem.data, encoded, spec, rows, outcome, n_threads)
            for spec, outcome in zip(specs, row, strict=True)
        ]
        for rows, row in zip(splits, outcomes, strict=True)
    ]


def fit_model(
    problem: Problem,
    spec: FitSpec,
    n_threads: int,
    report: Report,
    grown: Sequence[_core.Forest] = (),
) -> Fit:
    """One spec on all rows."""
    [[fit]] = fit_all(problem, [spec], [FitRows()], Wanted(model=True), n_threads, report, grown)
    return fit


@dataclass(frozen=True, eq=False)
class FitSpec:
    """An estimator's parameters, checked and resolved against one table's classes."""

    model: ModelKind
    columns: ColumnChoice
    params: _core.Params
    """An auto forest chooses its own, and takes only the seed from these."""
    threshold: Threshold | None
    oob_score: bool
    oob_importance: bool
    store_quantiles: bool
    warm_start: bool
    cp_cv: Any
    """The folds that a tree's cp table is cross-validated on, or None."""
    cp_rule: str | None
    """The rule that picks `cp` from those folds' errors: "best", "one_se" or None."""

    @classmethod
    def of(
        cls,
        task: Task,
        model: ModelKind,
        given: dict[str, Any],
        outputs: Outputs,
        schema_of: Callable[[ColumnChoice], Schema],
    ) -> Self:
        """Checks the parameters that Python acts on. The core checks the rest."""
        rest = dict(given)
        del rest["n_jobs"]
        columns = ColumnChoice(rest.pop("features"), rest.pop("categorical_features"))
        rest["seed"] = resolve_seed(rest.pop("random_state"))
        threshold = None
        if isinstance(outputs, Several):
            _check_for_several(model, rest)
            rest = {name: value for name, value in rest.items() if name not in _FOR_ONE_TARGET}
        elif outputs is not None:
            threshold = resolve_threshold(rest.pop("threshold"), outputs.values)
            rest["class_weight"] = _class_weights(rest.get("class_weight"), outputs)
        criterion = rest.get("criterion")
        if task == "regression" and isinstance(criterion, str) and criterion in CRITERIA:
            raise ValueError(f"criterion cannot be {criterion!r}; {CRITERIA[criterion]}")
        if (constraints := rest.pop("monotonic_cst", None)) is not None:
            rest["monotonic_cst"] = signs_of(constraints, schema_of(columns))
        oob_score, oob_importance, store_quantiles, warm_start = (
            _checks.flag(name, rest.pop(name, False))
            for name in ("oob_score", "oob_importance", "store_quantiles", "warm_start")
        )
        cp_cv, rule = cp_folds(rest.get("cp"), rest.pop("cp_cv", None)), None
        if isinstance(rest.get("cp"), str):
            # A rule picks among the subtrees of the largest tree, which is that of cp=0.
            rule, rest["cp"] = _checks.choice("cp", rest["cp"], _CP_RULES), 0.0
        elif rest.get("cp") is not None:
            rest["cp"] = _checks.number("cp", rest["cp"])
        params = _core.Params(task=task, model="tree" if model == "tree" else "forest", **rest)
        return cls(
            model,
            columns,
            params,
            threshold,
            oob_score,
            oob_importance,
            store_quantiles,
            warm_start,
            cp_cv,
            rule,
        )

    @property
    def n_steps(self) -> int:
        """The fit's share of a progress bar. A step is a tree, if their number is known."""
        return _core.AUTO_STEPS if self.model == "auto" else self.params.n_trees

    @property
    def is_one_growth(self) -> bool:
        """Whether the fit only grows trees, so that it can be batched, or divided among workers."""
        return self.model != "auto" and self.cp_cv is None

    @property
    def keeps_oob(self) -> bool:
        return self.oob_score or self.oob_importance


def cp_folds(cp: object, cp_cv: Any) -> Any:
    """The folds that a tree with these parameters cross-validates its cp table on, or None."""
    return _DEFAULT_CP_FOLDS if cp_cv is None and isinstance(cp, str) else cp_cv


def _check_for_several(model: ModelKind, given: dict[str, Any]) -> None:
    """The core refuses the rest of what has no meaning for several targets."""
    if model == "auto":
        raise ValueError("an auto forest chooses its blend for one target; fit one for each")
    for name, why in _FOR_ONE_TARGET.items():
        if given.get(name):
            raise ValueError(f"a model of several targets cannot take {name}, {why}")


def _class_weights(class_weight: Any, labels: Labels) -> list[float] | str | None:
    """A weight for each of `labels`, "balanced" or None."""
    if class_weight is None:
        return None
    if isinstance(class_weight, str):
        _checks.choice("class_weight", class_weight, ("balanced", "balanced_subsample"))
        return "balanced"
    if not isinstance(class_weight, Mapping):
        raise TypeError(
            f'class_weight must be a dict of class to weight, "balanced" or None, '
            f"not {class_weight!r}"
        )
    by_code, unknown_label = {}, None
    for label, weight in class_weight.items():
        checked = _checks.number(f"class_weight[{label!r}]", weight)
        try:
            by_code[labels.code_of(label, "class_weight")] = checked
        except ValueError as error:
            unknown_label = error
    # An unknown label may be a class that these rows lack. It is taken for a misspelling only if
    # some class is left without a weight.
    if unknown_label is not None and len(by_code) < len(labels):
        raise unknown_label
    return [by_code.get(code, 1.0) for code in range(len(labels))]


class FitRows(NamedTuple):
    """The training and test rows of one fit. If `train` is None, it trains on all rows."""

    train: Codes | None = None
    test: Codes = NO_ROWS
    inner_cv: InnerCV = lambda cv: cv

    def training_data(self, data: Data) -> Data:
        return data if self.train is None else data.take(self.train)


class Wanted(NamedTuple):
    """What a fit gives besides its predictions for the test rows."""

    train: bool = False
    oob: bool = False
    model: bool = False
    """Whether to keep the trees. If not, each is scored and dropped, which saves memory."""


class _Encoded(NamedTuple):
    """One choice of columns, encoded for training."""

    schema: Schema
    dataset: _core.Dataset
    is_spaced: bool
    """Whether the ranks are of the kind that is quick to make, and suits only some models."""


class Problem:
    """The data that all fits of one call share. It pickles without its encoding.

    Only the latest choice of columns stays encoded, so memory does not grow with their number.
    """

    def __init__(self, data: Data) -> None:
        self.data = data
        self._lock = threading.Lock()
        self._latest: tuple[ColumnChoice, _Encoded] | None = None

    def encoded(
        self, columns: ColumnChoice, n_threads: int, models: Sequence[_core.Params] = ()
    ) -> _Encoded:
        """The columns in an encoding that suits `models`."""
        are_suited = [params.suits_spaced_ranks for params in models]
        with self._lock:
            if (
                self._latest is None
                or not self._latest[0].is_same(columns)
                or (self._latest[1].is_spaced and not all(are_suited))
            ):
                self._latest = None
                schema, source = read_features(self.data, columns, n_threads)
                spaced = bool(models) and all(are_suited)
                dataset = _core.Dataset(source, *RowData.of(self.data), n_threads, spaced=spaced)
                self._latest = columns, _Encoded(schema, dataset, spaced)
            return self._latest[1]

    def __reduce__(self) -> tuple[Any, ...]:
        # The schema travels too, so that workers neither infer it again nor repeat its warnings.
        schemas = dict(self.data.schemas)
        if self._latest is not None:
            schemas[self._latest[0].key()] = self._latest[1].schema
        return Problem, (replace(self.data, schemas=schemas),)


@dataclass(eq=False)
class Fit:
    """What the core gave for one spec on one split."""

    data: Data
    encoded: _Encoded
    spec: FitSpec
    rows: FitRows
    outcome: _core.Outcome
    n_threads: int
    model: Fitted | None = None
    """The finished model, once it has been made."""

    def predicted(self, outputs: Floats) -> Predicted:
        """The outcome's `outputs`, with probability 0 for the classes that training lacked."""
        classes = self.data.target.classes
        if classes is not None:
            outputs = with_all_classes(outputs, self.outcome.classes, len(classes))
        return Predicted(outputs, self.spec.threshold)

    def final_outcome(self) -> _core.Outcome:
        """The outcome of the finished model. If a cp rule prunes the tree, it predicts again."""
        if self.spec.cp_rule is None:
            return self.outcome
        [[outcome]] = _core.fit(
            self.encoded.dataset,
            [(self.rows.train, self.rows.test)],
            [self.spec.params],
            self.n_threads,
            train=self.outcome.train is not None,
            grown=[self.fitted().forest],
        )
        return outcome

    def fitted(self, progress: Progress = False) -> Fitted:
        """The finished model, with the figures that need the training rows. It is made once."""
        self.model = self.model or self._complete(progress)
        return self.model

    def bare_model(self, forest: _core.Forest) -> Fitted:
        """The trees with their columns and classes, and nothing that was measured on them."""
        classes, codes = self.data.target.classes, forest.classes
        if classes is not None and codes is not None and len(codes) < len(classes):
            classes = classes.take(codes)
        return Fitted(
            forest,
            self.spec.params.criterion,
            self.encoded.schema,
            classes,
            several=self.data.target.several,
        )

    def _complete(self, progress: Progress) -> Fitted:
        spec, growth, oob = self.spec, self.outcome.growth, self.outcome.oob
        assert growth is not None
        forest, importance = growth.forest, None
        if spec.oob_importance:
            with progress_bar(progress, forest.n_trees, "Shuffling") as report:
                importance = growth.importance("permutation", self.n_threads, report)
        fitted = replace(
            self.bare_model(forest),
            oob=OutOfBagRows(oob.curve, oob.values, oob.n_trees)
            if oob and spec.keeps_oob
            else None,
            importance=importance,
            draw=(spec.params, RowData.of(self.data).copy(self.rows.train))
            if spec.model == "forest"
            else None,
            quantiles=growth.quantiles(self.n_threads) if spec.store_quantiles else None,
            cp=spec.params.cp,
        )
        return fitted if spec.cp_cv is None else self._validate_cp(fitted, growth, progress)

    def _validate_cp(self, fitted: Fitted, growth: _core.Growth, progress: Progress) -> Fitted:
        """Cross-validates the tree's cp table, and prunes the tree if a rule says where."""
        spec, rows = self.spec, self.rows.train
        data = self.rows.training_data(self.data)
        plan = plan_for(data, self.rows.inner_cv(spec.cp_cv), spec.params.seed, "cp_cv")
        splits = (
            (s.train, s.test) if rows is None else (rows[s.train], rows[s.test]) for s in plan
        )
        with progress_bar(progress, len(plan), "Validating cp") as report:
            errors = growth.cp_errors(splits, self.n_threads, report)
        table = np.column_stack([fitted.subtrees(), errors])
        if spec.cp_rule is None:
            return replace(fitted, cp_table=table)
        cp = float(table[_core.choose_subtrees(*errors.T.tolist())[spec.cp_rule], 0])
        return replace(fitted, forest=_core.prune(fitted.forest, cp), cp=cp, cp_table=table)
