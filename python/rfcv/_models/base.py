"""What every model does: fit, score, save, export and show itself."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv import _checks, _core
from rfcv._dask import Cluster
from rfcv._data.containers import ColumnLike, Table, column_names, select
from rfcv._data.labels import encode
from rfcv._data.roles import ColumnChoice, Data, Needs, Selection
from rfcv._data.schema import Schema, describe_features
from rfcv._data.targets import Outputs, Task, task_of_outputs
from rfcv._diagnostics.intake import resolve
from rfcv._display import Html, Text
from rfcv._fit import FitSpec, ModelKind, Problem, fit_model
from rfcv._fitted import (
    Fitted,
    OutOfBag,
    UnavailableError,
    prediction_column,
    prediction_expression,
)
from rfcv._io.file import save_model, write_atomically
from rfcv._models.protocol import (
    PREDICTING,
    Estimator,
    not_fitted,
    overrides,
    parameter_defaults,
    refuse_to_bypass,
)
from rfcv._models.views import facts_of
from rfcv._models.warm_start import WarmStart, seed_of
from rfcv._porting import refuse_replaced
from rfcv._runtime import Progress, RandomState, progress_bar, thread_count
from rfcv._scoring.metrics import Scoring
from rfcv._scoring.predictions import Predicted, Threshold, call_predict
from rfcv._scoring.several import scorer_for
from rfcv._splitting.plan import needs_of_cv
from rfcv._types import Floats

if TYPE_CHECKING:
    import onnx


class Model(Estimator):
    """A tree or a forest, of either task. `estimators.py` gives each its parameters."""

    _task: ClassVar[Task]
    _model: ClassVar[ModelKind]
    _score_name: ClassVar[str]
    _fixed_params: ClassVar[dict[str, Any]] = {}
    """The settings that make this kind of model what it is, and so are not its parameters."""
    _library_class: ClassVar[type[Model]]
    """The class of rfcv's that this one is, or that a user's subclass extends."""

    features: Selection
    categorical_features: Selection
    random_state: RandomState
    n_jobs: int | None

    _fitted: Fitted | None = None

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            refuse_replaced(self, name)
            # A property that raised brings Python here too, and this raises its own error again.
            return object.__getattribute__(self, name)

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
        """Grow the model. If this fails or is interrupted, the model stays as it was.

        Parameters
        ----------
        X : DataFrame, LazyFrame, 2-D array, sparse matrix or list of rows
            The features, and perhaps `y`, `sample_weight` and `groups`, which are left out of them.
        y : column name, polars expression, Series or 1-D array
            The target. Several are a list of names, a frame or a 2-D array: all numbers, or for a
            classifier all yes or no.
        sample_weight : as `y`, optional
            Each row's weight in impurities and leaves. A row of weight 0 is as if absent.
        groups : as `y`, optional
            What each row belongs to, such as a patient. A forest draws whole groups, so that
            its out-of-bag error is the error on new ones; a tree keeps them whole in ``cp_cv``.
        progress : bool or "auto", default="auto"
            "auto" shows a bar after two seconds, in a terminal or a notebook.
        client : dask.distributed.Client, optional
            A cluster to grow the trees on. The model is the same, bit for bit.

        Returns
        -------
        self
        """
        data = resolve(
            X, y, self._task, needs_of(self, X), sample_weight=sample_weight, groups=groups
        )
        problem, n_threads, earlier = Problem(data), thread_count(self.n_jobs), self._fitted
        spec = spec_of(
            self, data, lambda columns: problem.encoded(columns, n_threads).schema, earlier
        )
        # Encoding comes first, so that its warnings are raised here and not on a Dask worker.
        problem.encoded(spec.columns, n_threads, [spec.params])
        start = WarmStart(earlier, problem, spec, n_threads) if spec.warm_start else None
        grown = start.grown if start else []
        n_steps = spec.n_steps - sum(each.n_trees for each in grown)
        finish: Callable[[Progress], Fitted]
        step = "step" if spec.model == "auto" else "tree"
        with progress_bar(progress, n_steps, "Fitting", step) as report:
            if client is None:
                finish = fit_model(problem, spec, n_threads, report, grown).fitted
            else:
                finish = Cluster(client).fit(problem, spec, n_threads, report, grown)
        self._fitted = start.completed(finish(progress)) if start else finish(progress)
        return self

    def _require_fitted(self) -> Fitted:
        """What the model has learned. Call this once per method: another thread may be fitting."""
        if self._fitted is None:
            raise not_fitted(self)
        return self._fitted

    def _outputs(self, fitted: Fitted, X: Table) -> Floats:
        return fitted.predict(X, type(self).__name__, thread_count(self.n_jobs))

    def _leaves(self, X: Table) -> NDArray[np.int64]:
        fitted = self._require_fitted()
        source = fitted.source(X, type(self).__name__)
        return fitted.forest.apply(source, thread_count(self.n_jobs))

    def _threshold(self, fitted: Fitted) -> Threshold | None:
        return None

    def _library_params(self) -> dict[str, Any]:
        """The parameters of rfcv's class, even those that a subclass's constructor leaves out."""
        return {name: getattr(self, name) for name in parameter_defaults(self._library_class)}

    def predict_expr(self) -> pl.Expr:
        """Return `predict` as a polars expression named ``prediction``.

        It works in eager, lazy and streaming queries, and keeps the model as it is now.

        Examples
        --------
        >>> import rfcv
        >>> tosses = rfcv.datasets.coin_toss()
        >>> tree = rfcv.DecisionTreeClassifier(max_depth=1).fit(tosses, "response")
        >>> tosses.lazy().with_columns(guess=tree.predict_expr()).collect().columns
        ['inst', 'volt', 'water', 'response', 'guess']
        """
        refuse_to_bypass(self, "predict_expr")
        fitted = self._require_fitted()
        threshold, n_threads = self._threshold(fitted), thread_count(self.n_jobs)
        return prediction_expression(
            fitted.schema,
            lambda batch: prediction_column(
                fitted.predict(batch, "the model", n_threads), fitted.outputs, threshold
            ),
            prediction_column(np.zeros((0, fitted.forest.n_outputs)), fitted.outputs, None).dtype,
            "prediction",
        )

    def evaluate(
        self,
        X: Table,
        y: ColumnLike,
        *,
        scoring: Scoring = None,
        pos_label: object = None,
        sample_weight: ColumnLike | None = None,
    ) -> dict[str, float | None]:
        """Score the model on some rows.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`. A class that the model never saw has probability 0.
        scoring : str, list of str, or dict of name to `Metric`, optional
            The default is accuracy, roc_auc and brier, or rmse, mae and r2.
        pos_label : optional
            The class that metrics such as recall are about. Labels such as 0 and 1 need none.

        Returns
        -------
        dict
            Each metric's value, or None where it is undefined on these rows. With several targets
            it is their mean, and each one's is given too, as ``rmse[price]``.
        """
        if overrides(self) & PREDICTING:
            data, predicted = self._call_overrides(X, y, sample_weight)
            return scorer_for(data, scoring, pos_label).score_rows(predicted, data).values
        fitted = self._require_fitted()
        data = resolve_test_rows(X, y, sample_weight, fitted.outputs, fitted.schema)
        scorer = scorer_for(data, scoring, pos_label)
        outputs = self._outputs(fitted, data.table_for(fitted.schema))
        predicted = fitted.predictor_of(data, getattr(self, "threshold", None))(outputs)
        return scorer.score_rows(predicted, data).values

    def _call_overrides(
        self, X: Table, y: ColumnLike, sample_weight: ColumnLike | None
    ) -> tuple[Data, Predicted]:
        """Predicts through a subclass's own methods. They get X less the columns with a role."""
        model: Any = self
        outputs: Outputs = None if self._fitted is None else self._fitted.several
        if self._task == "classification" and outputs is None:
            outputs = encode(model.classes_, "classes_", keep_spelling=True).labels
        data = resolve_test_rows(X, y, sample_weight, outputs)
        X, features = data.table, set(getattr(self, "feature_names_in_", ()))
        if (names := column_names(X)) is not None:
            X = select(X, [name for name in names if name in features or name not in data.roles])
        return data, call_predict(self, X, data)

    def score(self, X: Table, y: ColumnLike, sample_weight: ColumnLike | None = None) -> float:
        """Return a classifier's accuracy or a regressor's R², which is NaN for a constant `y`."""
        name = self._score_name
        score = self.evaluate(X, y, scoring=name, sample_weight=sample_weight)[name]
        return np.nan if score is None else score

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file that `rfcv.load` reads without running any code from it.

        An earlier file at `path` is replaced at once, or left as it was if saving fails. The
        new file keeps its permissions, and its owner and group where the system allows.

        The file leaves out each row's out-of-bag prediction and ``estimators_samples_``, which
        pickle keeps. A selector is saved as the columns that it chose, and a NumPy generator as
        None. A ``cp_cv`` that holds arrays or another library's splitter must be set again before
        another fit.

        Examples
        --------
        >>> import tempfile
        >>> import rfcv
        >>> tree = rfcv.DecisionTreeRegressor().fit([[1], [2]], [10.0, 30.0])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     tree.save(f"{folder}/tree.rfcv")
        ...     rfcv.load(f"{folder}/tree.rfcv").predict([[2]])
        array([30.])
        """
        fitted, name = self._require_fitted(), self._library_class.__name__
        oob = None if fitted.oob is None else OutOfBag(fitted, self._threshold(fitted))._summary()
        save_model(path, name, self._library_params(), fitted, oob, thread_count(self.n_jobs))

    def to_onnx(self, path: str | os.PathLike[str] | None = None) -> onnx.ModelProto:
        """Return the model as an ONNX graph, which predicts in any language. It needs ``onnx``.

        A model fitted on a frame has an input for each feature, with one value for each row:
        strings for text, with "<null>" for a missing one, and doubles for the rest, with NaN. A
        date or time is the number that polars' ``to_physical`` gives. A model fitted on an array
        has the one input ``X``. The outputs are ``prediction`` and, to classify, ``proba``.

        Parameters
        ----------
        path : str or path, optional
            A file to write it to as well, in the way that `save` does.

        Raises
        ------
        ValueError
            If the graph could not be exact, as with integers past 2**53, or is over 2 GB.

        Examples
        --------
        >>> import rfcv
        >>> tosses = rfcv.datasets.coin_toss()
        >>> tree = rfcv.DecisionTreeClassifier(max_depth=2).fit(tosses, "response")
        >>> [each.name for each in tree.to_onnx().graph.input]
        ['inst', 'volt', 'water']
        """
        from rfcv._io.onnx import to_onnx

        refuse_to_bypass(self, "to_onnx")
        fitted = self._require_fitted()
        exported = to_onnx(fitted, type(self).__name__, self._threshold(fitted))
        if path is not None:
            write_atomically(path, exported.SerializeToString())
        return exported

    @property
    def n_features_in_(self) -> int:
        """The number of features; for a model fitted on an array, that array's width."""
        return self._require_fitted().schema.n_inputs

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The features' names. Only a model fitted on a frame has them."""
        names = self._require_fitted().schema.names
        if names is None:
            raise UnavailableError("feature_names_in_ needs a model that was fitted on a frame")
        return np.array(names, object)

    @feature_names_in_.setter
    def feature_names_in_(self, names: Iterable[str] | None) -> None:
        # shap assigns None before it passes arrays, which a model takes by position in any case.
        if names is not None and tuple(names) != self._require_fitted().schema.names:
            raise ValueError("a model's features cannot be renamed; rename the columns of X")

    @property
    def left_out_(self) -> dict[str, str]:
        """The columns that are no features, each with the reason.

        Those that ``features=`` did not pick are not listed.
        """
        return dict(self._require_fitted().schema.left_out)

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the fall in impurity, for each of `n_features_in_`.

        On an array it follows the array's columns, with 0 for those that are no features.
        It favours columns with many values, even useless ones; permutation importance does not.
        """
        fitted, n_threads = self._require_fitted(), thread_count(self.n_jobs)
        shares = _core.impurity_importance(fitted.forest, fitted.criterion, n_threads)
        if fitted.schema.positions is None:
            return shares
        by_column = np.zeros(fitted.schema.n_inputs)
        by_column[list(fitted.schema.positions)] = shares
        return by_column

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted is not None

    def __str__(self) -> str:
        if (fitted := self._fitted) is None:
            return repr(self)
        features = describe_features(len(fitted.schema.dtypes), fitted.schema.left_out)
        return "\n".join([repr(self), *Text.paragraph(features)])

    def _repr_html_(self) -> str | None:
        fitted = self._fitted
        if fitted is None:
            return None
        return Html.report(
            Html.heading(type(self).__name__),
            Html.facts(facts_of(fitted, self._changed_params(), lambda: self._threshold(fitted))),
            self._preview(),
        )

    def _preview(self) -> list[str]:
        """The HTML that a notebook shows below the model's facts."""
        return []


def needs_of(model: Model, X: Table) -> Needs:
    """The columns of `X` that fitting `model` will read."""
    choices = (ColumnChoice(model.features, model.categorical_features),)
    if (cp_cv := getattr(model, "cp_cv", None)) is None:
        return Needs(choices)
    return replace(needs_of_cv(cp_cv, X, "cp_cv"), choices=choices)


def spec_of(
    model: Model,
    data: Data,
    schema_of: Callable[[ColumnChoice], Schema],
    earlier: Fitted | None = None,
) -> FitSpec:
    """The fit that `model` describes.

    Unless `random_state` is a number, each call draws a seed. A warm start keeps the `earlier` one.
    """
    params = model._library_params() | model._fixed_params
    is_warm = params.get("warm_start") and not _checks.is_integer(model.random_state)
    if is_warm and earlier is not None:
        params["random_state"] = seed_of(earlier)
    return FitSpec.of(model._task, model._model, params, data.target.outputs, schema_of)


def resolve_test_rows(
    X: Table,
    y: ColumnLike,
    weights: ColumnLike | None,
    outputs: Outputs,
    schema: Schema | None = None,
    groups: ColumnLike | None = None,
) -> Data:
    """New rows to score a fitted model on. Without its `schema`, any column may be a feature."""
    task = task_of_outputs(outputs)
    needs = Needs(choices=(None,)) if schema is None else Needs(others=(schema.names,))
    return resolve(
        X, y, task, needs, sample_weight=weights, groups=groups, is_new=True, outputs=outputs
    )


def task_of(model: Model) -> Task:
    return model._task


def fitted_of(model: Model) -> Fitted:
    return model._require_fitted()


def with_fitted[M: "Model"](model: M, fitted: Fitted) -> M:
    """Gives an unfitted `model` all that another fit has learned, and returns it."""
    model._fitted = fitted
    return model
