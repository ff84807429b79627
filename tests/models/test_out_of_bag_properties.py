"""Every out-of-bag figure equals a plain recomputation, on tables of many tiles and blocks."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import rfcv
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

WEIGHTS = {
    "none": lambda rng, n: None,
    "uneven": lambda rng, n: rng.uniform(0.1, 3, n),
    "some zero": lambda rng, n: rng.integers(0, 3, n) * 1.1,
    "decaying": lambda rng, n: np.exp(-np.linspace(0, 600, n)),
}


@dataclass(frozen=True)
class Case:
    forest: object
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None

    @property
    def classifies(self):
        return self.y.dtype.kind == "i"

    def take(self, rows):
        arrays = {name: getattr(self, name) for name in ["X", "y", "weights", "groups"]}
        return replace(self, **{name: a[rows] for name, a in arrays.items() if a is not None})


@st.composite
def cases(draw):
    seed, n = draw(st.integers(0, 2**16)), draw(st.sampled_from([1025, 2500, 9000]))
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    y = X[:, 0] + rng.normal(size=n)
    params = draw(
        st.fixed_dictionaries(
            {
                "max_samples": st.sampled_from([None, 0.05, 0.5]),
                "min_samples_leaf": st.sampled_from([1, 30]),
                "n_jobs": st.sampled_from([1, 2]),
            }
        )
    )
    params |= {"n_estimators": 5, "random_state": seed}
    if cuts := draw(st.sampled_from([[], [1.5], [-1, 1.5]])):
        y = np.digitize(y, cuts)
        class_weight = draw(st.sampled_from([None, "balanced", {0: 0.05, 1: 1}]))
        forest = rfcv.RandomForestClassifier(class_weight=class_weight, **params)
    else:
        forest = rfcv.RandomForestRegressor(**params)
    n_groups = draw(st.sampled_from([None, 9, 200]))
    groups = n_groups and np.arange(n) * n_groups // n
    return Case(forest, X, y, WEIGHTS[draw(st.sampled_from(list(WEIGHTS)))](rng, n), groups)


@dataclass
class Figures:
    outputs: np.ndarray
    n_trees: np.ndarray
    curve: list
    metrics: dict
    n_never_left_out: int


def recompute(forest, case):
    """The figures, from the trees of `forest` and the rows that each of them drew."""
    y, n = case.y, len(case.y)
    weights = np.ones(n) if case.weights is None else case.weights
    units = np.arange(n) if case.groups is None else case.groups
    sums, n_trees, curve = 0, np.zeros(n, int), []
    for tree, drawn in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        left_out = ~np.isin(units, units[drawn]) & (weights > 0)
        votes = tree.predict_proba(case.X) if case.classifies else tree.predict(case.X)[:, None]
        sums, n_trees = sums + votes * left_out[:, None], n_trees + left_out
        seen = n_trees > 0
        outputs = sums / np.where(seen, n_trees, np.nan)[:, None]
        losses = sums.argmax(axis=1) != y if case.classifies else (outputs[:, 0] - y) ** 2
        curve.append(np.average(losses[seen], weights=weights[seen]) if seen.any() else np.nan)
    scores = score(case, y[seen], outputs[seen], weights[seen])
    return Figures(outputs, n_trees, curve, scores, int(np.sum(~seen & (weights > 0))))


def score(case, y, outputs, weights):
    weighted = {"sample_weight": weights / weights.max()}
    if not case.classifies:
        return {
            "rmse": metrics.root_mean_squared_error(y, outputs[:, 0], **weighted),
            "mae": metrics.mean_absolute_error(y, outputs[:, 0], **weighted),
            "r2": metrics.r2_score(y, outputs[:, 0], **weighted),
        }
    is_class = y[:, None] == np.arange(outputs.shape[1])
    ranked = [1] if outputs.shape[1] == 2 else range(outputs.shape[1])
    areas = [metrics.roc_auc_score(is_class[:, k], outputs[:, k], **weighted) for k in ranked]
    squares = ((outputs - is_class) ** 2).sum(axis=1) / (2 if outputs.shape[1] == 2 else 1)
    return {
        "accuracy": metrics.accuracy_score(y, outputs.argmax(axis=1), **weighted),
        "roc_auc": np.mean(areas),
        "brier": np.average(squares, weights=weights),
    }


def shows_its_groups(case):
    """Whether a drawn group surely has a drawn row. Class weights may thin a small one to none."""
    if case.groups is None or not getattr(case.forest, "class_weight", None):
        return True
    return case.weights is None and np.bincount(case.groups).min() > 100


@settings(max_examples=60)
@given(cases().filter(shows_its_groups))
def test_a_forests_figures_equal_a_recomputation(case):
    forest = case.forest.fit(case.X, case.y, case.weights, groups=case.groups)
    expected, found = recompute(forest, case), forest.oob_
    outputs = forest.oob_decision_function_ if case.classifies else forest.oob_prediction_[:, None]
    np.testing.assert_allclose(outputs, expected.outputs, rtol=1e-12, atol=1e-14)
    np.testing.assert_array_equal(found.predictions["n_trees"], expected.n_trees)
    predicted = outputs.argmax(axis=1) if case.classifies else outputs[:, 0]
    np.testing.assert_array_equal(
        found.predictions["prediction"], np.where(expected.n_trees > 0, predicted, np.nan)
    )
    np.testing.assert_allclose(found.curve["error"], expected.curve, rtol=1e-11)
    assert found.metrics == pytest.approx(expected.metrics, rel=1e-9)
    assert found.n_never_left_out == expected.n_never_left_out


@settings(max_examples=25)
@given(cases().filter(shows_its_groups), st.booleans())
def test_the_figures_of_each_fold_equal_a_recomputation(case, keep_models):
    rows = np.arange(len(case.y))
    folds = [np.split(rows, [len(rows) * 7 // 8]), np.split(rows, [len(rows) // 8])[::-1]]
    if case.groups is not None:
        folds = [
            (train[~np.isin(case.groups[train], case.groups[test])], test) for train, test in folds
        ]
    roles = {"sample_weight": case.weights, "groups": case.groups}
    result = rfcv.cross_validate(
        case.forest, case.X, case.y, cv=folds, keep_models=keep_models, **roles
    )
    expected = []
    for train, _ in folds:
        part = case.take(train)
        forest = case.forest.fit(part.X, part.y, part.weights, groups=part.groups)
        expected.append(recompute(forest, part).metrics)
    for metric, oob in result.summary.select("metric", "oob").rows():
        by_fold = [scores[metric] for scores in expected]
        assert result.folds[f"oob_{metric}"].to_list() == pytest.approx(by_fold, rel=1e-9)
        assert oob == pytest.approx(np.mean(by_fold), rel=1e-9)


def test_the_curve_keeps_errors_that_are_tiny_beside_the_range_of_the_target():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(3000, 1))
    forest = rfcv.RandomForestRegressor(20).fit(X, 1e12 * X[:, 0] + rng.normal(size=3000))
    assert forest.oob_.curve["error"][-1] == pytest.approx(forest.oob_.metrics["rmse"] ** 2)
