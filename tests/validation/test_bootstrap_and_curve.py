import numpy as np
import polars as pl
import pytest
import rfcv
from rfcv import DecisionTreeClassifier, DecisionTreeRegressor, bootstrap_error, learning_curve
from sklearn.linear_model import LinearRegression


class Recorder(LinearRegression):
    """Remembers the first column of each training set."""

    seen = None

    def fit(self, X, y, sample_weight=None):
        Recorder.seen.append(np.asarray(X)[:, 0])
        return super().fit(X, y, sample_weight)


@pytest.fixture
def seen():
    Recorder.seen = []
    return Recorder.seen


def test_bootstrap_error_follows_its_definition(seen):
    rng = np.random.default_rng(0)
    X = np.column_stack([np.arange(40), rng.normal(size=(40, 6))])
    y, w = X[:, 1] + rng.normal(size=40), rng.uniform(1, 3, 40)
    result = bootstrap_error(Recorder(), X, y, n_resamples=5, sample_weight=w)

    losses = np.full((5, 40), np.nan)
    resamples = [rows.astype(int) for rows in seen if len(set(rows)) < 40]
    for loss, rows in zip(losses, resamples, strict=True):
        assert len(rows) == 40
        loss[:] = (LinearRegression().fit(X[rows], y[rows], w[rows]).predict(X) - y) ** 2
        loss[rows] = np.nan
    fitted = LinearRegression().fit(X, y, w).predict(X)
    a = np.average((fitted - y) ** 2, weights=w)
    e = np.ma.average(np.ma.masked_invalid(losses).mean(axis=0), weights=w)
    gamma = np.average((fitted[:, None] - y) ** 2, weights=np.outer(w, w))
    r = (min(e, gamma) - a) / (gamma - a)
    b632 = 0.368 * a + 0.632 * e
    assert result.row(0, named=True) == pytest.approx(
        {
            "apparent": a,
            "loo_bootstrap": e,
            "no_information": gamma,
            "b632": b632,
            "b632plus": b632 + (min(e, gamma) - a) * 0.368 * 0.632 * r / (1 - 0.368 * r),
        }
    )


def test_on_noise_632_is_optimistic_and_632_plus_is_at_chance():
    X, y = np.random.default_rng(0).normal(size=(400, 5)), np.arange(400) % 2
    errors = bootstrap_error(DecisionTreeClassifier(), X, y).row(0, named=True)
    assert errors["apparent"] == 0
    assert errors["b632"] < 0.35
    assert errors["b632plus"] == pytest.approx(0.5, abs=0.04)


def test_the_bootstrap_draws_whole_groups(subjects):
    tree = DecisionTreeClassifier()
    leaky = bootstrap_error(tree, subjects.drop("subject"), "ill", n_resamples=20)
    honest = bootstrap_error(tree, subjects, "ill", groups="subject", n_resamples=20)
    assert leaky["loo_bootstrap"][0] < 0.2
    assert honest["loo_bootstrap"][0] == pytest.approx(0.5, abs=0.08)


def test_the_bootstrap_ignores_rows_of_weight_zero(houses):
    junk = pl.concat([houses, houses[:50].with_columns(price=np.nan)])
    weighted = bootstrap_error(
        DecisionTreeRegressor(),
        junk,
        "price",
        sample_weight=1.0 * (np.arange(250) < 200),
        loss="mae",
    )
    plain = bootstrap_error(DecisionTreeRegressor(), houses, "price", loss="mae")
    assert weighted.row(0) == pytest.approx(plain.row(0))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_resamples": 0}, "n_resamples"),
        ({"loss": "r2"}, "loss"),
        ({"groups": [0] * 200}, "group"),
    ],
)
def test_impossible_bootstraps(houses, no_growth, arguments, message):
    with pytest.raises(ValueError, match=message):
        bootstrap_error(DecisionTreeRegressor(), houses, "price", **arguments)


def test_a_learning_curve_ends_at_the_cross_validated_score(houses):
    model = rfcv.RandomForestRegressor(n_estimators=10)
    curve = learning_curve(model, houses.sort("price"), "price", train_sizes=[16, 0.5, 1.0])
    assert curve.columns == ["n_train", "metric", "mean", "std", "train"]
    r2 = curve.filter(metric="r2")
    assert r2["n_train"].to_list() == [16, 80, 160]
    assert r2["mean"].is_sorted()
    assert r2["mean"][0] > 0.3
    summary = rfcv.cross_validate(model, houses.sort("price"), "price").summary
    assert (
        curve.filter(n_train=160).drop("n_train").equals(summary["metric", "mean", "std", "train"])
    )


def test_small_training_sets_keep_the_class_shares():
    X, y = np.arange(200.0)[:, None], np.arange(200) < 20
    stump = DecisionTreeClassifier(min_samples_split=1000)
    curve = learning_curve(stump, X, y, train_sizes=[10, 20], scoring="accuracy")
    assert curve["train"].to_list() == pytest.approx([0.9, 0.9])


def test_small_training_sets_hold_whole_groups(seen):
    groups = np.arange(200) // 4
    learning_curve(Recorder(), groups[:, None], np.arange(200.0), groups=groups, train_sizes=[0.25])
    assert [set(np.unique(rows, return_counts=True)[1]) for rows in seen] == [{4}] * 5
    assert [len(rows) for rows in seen] == [40] * 5


def test_under_time_splits_small_training_sets_are_the_latest_rows(seen):
    day = np.random.default_rng(0).permutation(90)
    frame, cv = pl.DataFrame({"day": day, "y": day * 2.0}), rfcv.TimeSeriesSplit(2, time="day")
    learning_curve(Recorder(), frame, "y", cv=cv, train_sizes=[10])
    assert [sorted(days) for days in seen] == [list(range(20, 30)), list(range(50, 60))]


@pytest.mark.parametrize("sizes", [[], [0], [1.5], [161], [True], 0.5, ["all"]])
def test_impossible_training_sizes(houses, no_growth, sizes):
    with pytest.raises((ValueError, TypeError), match="train_sizes"):
        learning_curve(DecisionTreeRegressor(), houses, "price", train_sizes=sizes)
