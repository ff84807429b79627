"""What to write in place of each of scikit-learn's names and arguments that rfcv lacks."""

import functools
import sys
from collections.abc import Callable


def _each(names: str, advice: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), advice)


IMPORTS = {
    "RandomizedSearchCV": "write GridSearchCV(estimator, distributions, n_candidates=n_iter)",
    **_each("HalvingGridSearchCV HalvingRandomSearchCV validation_curve", "use GridSearchCV"),
    "RepeatedKFold": "write KFold(n_splits, n_repeats=...)",
    "RepeatedStratifiedKFold": "write StratifiedKFold(n_splits, n_repeats=...)",
    **_each(
        "ShuffleSplit StratifiedShuffleSplit GroupShuffleSplit",
        "use Holdout, which takes n_repeats and stratify, and keeps groups whole",
    ),
    "PredefinedSplit": "give the column or array of folds as cv",
    "ExtraTreeClassifier": 'write DecisionTreeClassifier(splitter="random", max_features="sqrt")',
    "ExtraTreeRegressor": 'write DecisionTreeRegressor(splitter="random")',
    **_each(
        "MultiOutputClassifier MultiOutputRegressor",
        "give all the targets to one model's fit, as y",
    ),
    "CalibratedClassifierCV": "set a forest's calibrate=True, or import it from scikit-learn",
    "make_scorer": "write scoring={'name': rfcv.Metric(fn, greater_is_better=...)}",
    "export_text": "call the tree's method export_text()",
    **_each("plot_tree export_graphviz", "call the tree's method plot()"),
    "permutation_importance": "call the model's method permutation_importance(X, y)",
    "partial_dependence": "call the model's method partial_dependence(X, feature)",
    "PartialDependenceDisplay": "write rfcv.plot.partial_dependence(model.partial_dependence(...))",
    **_each(
        "Pipeline make_pipeline clone", "import it from scikit-learn, where rfcv's models work"
    ),
}
ARGUMENTS = {
    "verbose": "pass progress=True to fit, or to the validation function",
    "n_iter": "write n_candidates",
    "param_distributions": "write param_grid, which takes distributions too",
    "refit": "leave it out: the winner is always refitted, and the first metric picks it",
    "error_score": "leave it out: a fit that fails raises",
    "pre_dispatch": "leave it out: threads share one copy of the data",
    "return_train_score": "leave it out: cross_validate always gives train_<metric> in folds",
    "shuffle": "leave it out: rows are drawn at random, and a splitter as cv can keep their order",
    "return_estimator": "write keep_models=True, and read the result's models",
    "return_indices": "read row and fold in the result's predictions",
    **_each("params fit_params", "pass sample_weight and groups by those names"),
}
ATTRIBUTES = {
    "tree_": "call nodes(), which gives the tree as a frame",
    "cv_results_": "results_ holds its scores",
    "cost_complexity_pruning_path": "read cp_table_, and prune with cp",
    "n_outputs_": "read the shape of what predict returns",
    "n_classes_": "write len(model.classes_)",
}
CRITERIA = {
    "friedman_mse": "write 'squared_error', which ranks splits the same way",
    "absolute_error": "write 'squared_error'; for medians, set a forest's store_quantiles=True "
    "and call predict_quantiles(X, 0.5)",
}


def naming_replacements[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Makes `function` say what to write in place of an argument that only scikit-learn takes."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        for name in sorted(kwargs.keys() & ARGUMENTS.keys()):
            owner = function.__qualname__.removesuffix(".__init__")
            raise TypeError(f"{owner} takes no {name}; {ARGUMENTS[name]}")
        return function(*args, **kwargs)

    return call


def refuse_import(name: str) -> None:
    """Says what to write, if the package's `__getattr__` is asked for one of `IMPORTS`."""
    if name in IMPORTS:
        # An import would replace an AttributeError's text, and `hasattr` passes on anything else.
        is_import = sys._getframe(2).f_code.co_name == "_handle_fromlist"
        raise (ImportError if is_import else AttributeError)(f"rfcv has no {name}; {IMPORTS[name]}")


def refuse_replaced(instance: object, name: str) -> None:
    """Says what to write, if `name` is an attribute that only scikit-learn's estimators have."""
    if name in ATTRIBUTES:
        raise AttributeError(f"{type(instance).__name__} has no {name}; {ATTRIBUTES[name]}")
