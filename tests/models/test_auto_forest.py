import pickle

import numpy as np
import polars as pl
import pytest
import rfcv
from hypothesis import given, settings
from hypothesis import strategies as st
from rfcv import AutoForestClassifier, AutoForestRegressor, _core
from sklearn.datasets import make_friedman1
from sklearn.utils.estimator_checks import check_estimator

# Above this many rows, the candidates race on a subsample.
MOST_ROWS_WITHOUT_A_RACE = 8000


def table(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    a, b, shop = rng.normal(size=n_rows), rng.normal(size=n_rows), rng.integers(8, size=n_rows)
    amount = a + np.sin(2 * b) + shop % 3 + rng.normal(0, 0.3, n_rows)
    X = pl.DataFrame(
        {
            "a": a,
            "b": np.where(rng.random(n_rows) < 0.1, np.nan, b),
            "shop": [f"s{code}" for code in shop],
        }
    )
    return X, amount


def target(amount, n_classes):
    return amount if n_classes is None else np.digitize(amount, [1, 2][: n_classes - 1])


def auto(n_classes, **settings):
    return (AutoForestRegressor if n_classes is None else AutoForestClassifier)(**settings)


def outputs(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


@pytest.fixture(scope="module", params=[None, 2, 3])
def fitted(request):
    X, amount = table(300)
    y = target(amount, request.param)
    return auto(request.param).fit(X, y), X, y


@pytest.mark.parametrize("n_rows", [600, MOST_ROWS_WITHOUT_A_RACE + 1])
@pytest.mark.parametrize("classifies", [False, True])
def test_it_beats_a_plain_forest(n_rows, classifies):
    X, y = make_friedman1(n_rows + 2000, 6, noise=1, random_state=0)
    y, metric = (y > 14, "brier") if classifies else (y + 1000, "mse")
    plain = rfcv.RandomForestClassifier() if classifies else rfcv.RandomForestRegressor()
    ours, theirs = (
        model.fit(X[:n_rows], y[:n_rows]).evaluate(X[n_rows:], y[n_rows:], scoring=metric)[metric]
        for model in (auto(2 if classifies else None), plain)
    )
    assert ours < 0.9 * theirs


@pytest.mark.parametrize("n_classes", [None, 2])
@pytest.mark.parametrize("copies", [1, 8])
def test_noise_and_grouped_near_copies_score_as_the_baseline(n_classes, copies):
    groups, metric = np.arange(640) // copies, "mse" if n_classes is None else "brier"
    ratios = []
    for rng in map(np.random.default_rng, range(4)):
        X = rng.normal(size=(640, 4))[groups] + rng.normal(0, 0.01, (640, 4))
        y = target(rng.normal(1, 1, 640), n_classes)[groups]
        result = rfcv.cross_validate(
            auto(n_classes), X, y, cv=3, groups=groups if copies > 1 else None, scoring=metric
        )
        [figures] = result.summary.to_dicts()
        assert figures["oob"] is None
        ratios.append(figures["mean"] / figures["baseline"])
    assert np.mean(ratios) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("n_rows", [200, MOST_ROWS_WITHOUT_A_RACE, MOST_ROWS_WITHOUT_A_RACE + 1])
def test_the_same_bits_on_any_number_of_threads(n_rows):
    X, amount = table(n_rows)
    one, many = (auto(2, n_jobs=n).fit(X, amount > 1) for n in (1, 5))
    assert np.array_equal(outputs(one, X), outputs(many, X))
    assert one.candidates_.equals(many.candidates_)


@pytest.mark.parametrize("n_classes", [None, 3])
def test_a_folds_model_is_the_model_of_its_rows(n_classes):
    X, amount = table(200)
    y, rng = target(amount, n_classes), np.random.default_rng(0)
    roles = {"sample_weight": rng.integers(4, size=200) * 0.7, "groups": rng.integers(40, size=200)}
    train, test = np.flatnonzero(roles["groups"] > 9), np.flatnonzero(roles["groups"] <= 9)
    result = rfcv.cross_validate(
        auto(n_classes), X, y, cv=[(train, test)], keep_models=True, **roles
    )
    kept = train[roles["sample_weight"][train] > 0]
    alone = auto(n_classes).fit(X[kept], y[kept], **{k: v[kept] for k, v in roles.items()})
    assert np.array_equal(outputs(result.models[0], X), outputs(alone, X))
    rows = result.predictions["row"].to_numpy()
    assert np.array_equal(result.predictions["prediction"], alone.predict(X[rows]))


def test_a_large_table_of_few_groups_is_not_calibrated_to_one_of_them():
    rng = np.random.default_rng(0)
    groups, x = np.arange(9000) % 10, rng.normal(size=9000)
    y = x + np.linspace(-3, 3, 10)[groups] > 0
    for seed in range(3):
        model = AutoForestClassifier(random_state=seed).fit(x[:, None], y, groups=groups)
        assert model.predict_proba(x[:, None])[:, 1].mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("cause", ["outlier", "heavy weight", "four groups", "one large group"])
def test_a_few_rows_or_groups_cannot_flatten_the_model(cause):
    rng = np.random.default_rng(0)
    X, rows = rng.normal(size=(500, 2)), np.arange(500)
    y = signal = 3 * X[:, 0] + X[:, 1]
    roles = {}
    if cause == "outlier":
        y = np.where(rows == 7, 1e4, y)
    elif cause == "heavy weight":
        roles["sample_weight"] = np.where(rows == 7, 1e5, 1)
    else:
        roles["groups"] = rows % 4 if cause == "four groups" else rows == 0
    model = AutoForestRegressor().fit(X, y, **roles)
    assert np.median(np.abs(model.predict(X) - signal)) < 0.5 * np.median(np.abs(signal))
    assert "plain random forest" in str(model)


def test_features_without_values_give_the_mean():
    X = np.full((50, 1), np.nan)
    assert AutoForestRegressor().fit(X, np.arange(50.0)).predict(X) == pytest.approx(24.5, abs=1)


@pytest.mark.parametrize(
    "model", [AutoForestClassifier(), rfcv.RandomForestClassifier(calibrate=True)]
)
def test_many_classes_of_one_row_do_not_hide_the_others(model):
    x = np.random.default_rng(0).uniform(0, 4, (70, 1))
    y = np.where(np.arange(70) < 40, x[:, 0].astype(int), np.arange(70))
    x[40:] += 4
    proba = model.fit(x, y.astype(str)).predict_proba([[0.5], [1.5], [2.5], [3.5]])
    assert proba[range(4), np.searchsorted(model.classes_, list("0123"))].min() > 0.8


def test_weights_decide_between_rows_that_disagree():
    x = np.tile(np.linspace(-1, 1, 200), 2)[:, None]
    sign = np.repeat([1.0, -1.0], 200)
    model = AutoForestRegressor().fit(x, sign * x[:, 0], np.where(sign > 0, 19, 1))
    assert model.predict([[-0.5], [0.5]]) == pytest.approx([-0.45, 0.45], abs=0.1)


@pytest.mark.parametrize("scale", [2.0**-500, 2.0**300])
def test_the_targets_unit_does_not_matter(scale):
    X, y = table(200)
    model = AutoForestRegressor().fit(X, y * scale)
    assert np.corrcoef(model.predict(X) / scale, y)[0, 1] > 0.9


@settings(max_examples=60)
@given(st.data(), st.integers(1, 12), st.booleans(), st.booleans(), st.booleans())
def test_any_tiny_table_gives_a_valid_model(data, n_rows, classifies, has_weights, has_groups):
    def column(*values):
        return np.array(
            data.draw(st.lists(st.sampled_from(values), min_size=n_rows, max_size=n_rows))
        )

    X, y = np.column_stack([column(0.0, 1.0, 5.0, np.nan), column(1.0, 2.0)]), column(0, 1, 2)
    weights = column(1e-200, 1.0, 3.0, 1e90) if has_weights else None
    model = auto(3 if classifies else None).fit(
        X, y, weights, groups=column(0, 1, 2) if has_groups else None
    )
    found = outputs(pickle.loads(pickle.dumps(model)), X)
    assert np.isfinite(found).all()
    assert not classifies or np.allclose(found.sum(axis=1), 1)
    assert model.candidates_["weight"].sum() == pytest.approx(1)


def test_more_classes_than_are_boosted():
    x = np.random.default_rng(0).uniform(0, 33, (660, 1))
    model = AutoForestClassifier().fit(x, x[:, 0].astype(int))
    assert model.candidates_["learning_rate"].null_count() == len(model.candidates_)
    assert model.score(np.arange(33)[:, None] + 0.5, np.arange(33)) == 1


def test_rows_that_repeat_are_not_out_of_bag_for_their_own_copies():
    X, y = np.random.default_rng(0).normal(size=(2, 150, 3))
    errors = rfcv.bootstrap_error(AutoForestRegressor(), X, y[:, 0], n_resamples=4)
    assert errors["loo_bootstrap"].item() < 1.15 * y[:, 0].var()


def test_the_candidates_account_for_the_model(fitted):
    model, _, _ = fitted
    candidates = model.candidates_
    kept = candidates.filter(pl.col("weight") > 0)
    assert candidates["relative_error"].min() == 1
    assert kept["weight"].sum() == pytest.approx(1)
    assert kept["n_trees"].sum() == candidates["n_trees"].sum()
    said = f"Kept {len(kept)} of {len(candidates)} candidates, in {kept['n_trees'].sum():,} trees"
    assert said in str(model)
    assert said in model._repr_html_()
    assert not hasattr(model, "oob_score_")


def test_it_is_saved_whole(fitted, tmp_path):
    model, X, _ = fitted
    model.save(tmp_path / "auto.rfcv")
    loaded = rfcv.load(tmp_path / "auto.rfcv")
    assert type(loaded) is type(model)
    assert np.array_equal(outputs(loaded, X), outputs(model, X))
    assert np.array_equal(loaded.feature_importances_, model.feature_importances_)
    assert loaded.candidates_.equals(model.candidates_)


def test_one_row_a_batch_and_an_expression_agree(fitted):
    model, X, _ = fitted
    assert np.array_equal(outputs(model, X[:1]), outputs(model, X)[:1])
    assert np.array_equal(X.select(model.predict_expr()).to_series(), model.predict(X))


def test_shap_values_add_up_to_the_votes(fitted):
    model, X, _ = fitted
    votes = model.expected_value_ + model.shap_values(X[:40]).sum(axis=1)
    if votes.ndim == 1:
        assert votes == pytest.approx(model.predict(X[:40]))
    else:
        assert np.mean(votes.argmax(axis=1) == model.predict(X[:40])) > 0.9


def test_partial_dependence_is_the_mean_prediction(fitted):
    model, X, _ = fitted
    found = model.partial_dependence(X, "a", values=[-1.0, 1.0]).drop("value").to_numpy()
    expected = [outputs(model, X.with_columns(a=value)).mean(axis=0) for value in (-1.0, 1.0)]
    assert found.ravel() == pytest.approx(np.ravel(expected))


def test_importances_find_the_features_that_matter():
    X, y = table(900)
    X = X.with_columns(noise=np.random.default_rng(5).normal(size=900))
    model = AutoForestRegressor().fit(X[:600], y[:600])
    assert model.feature_importances_.argmin() == 3
    assert model.permutation_importance(X[600:], y[600:])["mean"].arg_min() == 3


def test_a_threshold_applies_to_the_calibrated_probability():
    X, amount = table(200)
    model = AutoForestClassifier(threshold={True: 0.2}).fit(X, amount > 1)
    assert np.array_equal(model.predict(X), model.predict_proba(X)[:, 1] >= 0.2)


def test_progress_is_reported_and_can_stop_a_fit():
    X, y = make_friedman1(50_000, random_state=0)
    source = _core.Source.from_array(X, _core.Layout(["number"] * 10, [False] * 10))
    dataset, reports = _core.Dataset(source, y, None, None, None, 1), []

    def report(done):
        reports.append(done)
        if done:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        _core.fit_auto(dataset, (None, np.zeros(0, np.uint32)), 0, 2, report, False)
    assert 0 < reports[-1] <= _core.AUTO_STEPS


def test_it_cannot_be_tuned_out_of_bag():
    search = rfcv.GridSearchCV(AutoForestRegressor(), {"random_state": [0, 1]}, cv="oob")
    with pytest.raises(ValueError, match="give cv as a number of folds"):
        search.fit(*table(50))


def test_a_forest_that_loses_to_its_baseline_is_pointed_here():
    X, y = np.random.default_rng(0).normal(size=(2, 200, 3))
    notes = rfcv.cross_validate(rfcv.RandomForestRegressor(20), X, y[:, 0]).notes
    assert any("AutoForestRegressor" in note for note in notes)


@pytest.mark.filterwarnings("ignore:.*does not inherit from")
@pytest.mark.parametrize("n_classes", [None, 2])
def test_check_estimator(n_classes):
    excuses = {
        f"check_sample_weight_equivalence_on_{kind}_data": "repeated rows change the draw"
        for kind in ("dense", "sparse")
    }
    results = check_estimator(
        auto(n_classes), expected_failed_checks=excuses, on_fail=None, on_skip=None
    )
    assert len(results) > 50
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
