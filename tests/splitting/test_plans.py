"""Every form of `cv` becomes checked splits, or an error that says which part is wrong."""

import tracemalloc

import numpy as np
import polars as pl
import pytest
import rfcv
from hypothesis import given, settings
from hypothesis import strategies as st
from rfcv._splitting.plan import needs_of_cv, plan_splits
from sklearn import model_selection as sk

N = 60
Y = (np.arange(N) % 3 == 0).astype(np.uint32)
GROUPS = (np.arange(N) // 4).astype(np.uint32)
FRAME = pl.DataFrame(
    {"site": [["north", "east", "west"][g % 3] for g in GROUPS], "t": np.arange(N)[::-1] // 2}
)


def plan_of(cv, **arguments):
    return plan_splits(cv, FRAME, Y, 2, **arguments)


def listed(splits):
    return [(split[-2].tolist(), split[-1].tolist()) for split in splits]


@pytest.mark.parametrize(
    ("n_classes", "groups", "kind"),
    [
        (None, None, rfcv.KFold),
        (2, None, rfcv.StratifiedKFold),
        (None, GROUPS, rfcv.GroupKFold),
        (2, GROUPS, rfcv.StratifiedGroupKFold),
    ],
)
def test_a_number_is_shuffled_stratified_for_classes_and_grouped(n_classes, groups, kind):
    plan = plan_splits(4, FRAME, Y if n_classes else Y / 1, n_classes, groups, random_state=7)
    assert listed(plan) == listed(kind(4, random_state=7).split(FRAME, Y, groups))
    assert [(split.repeat, split.fold) for split in plan] == [(0, 0), (0, 1), (0, 2), (0, 3)]
    assert plan.test_ratio == pytest.approx(1 / 3)


def test_rows_sorted_by_the_target_are_as_if_shuffled():
    y = np.arange(1000.0)
    for split in plan_splits(5, y[:, None], y, None):
        assert y[split.test].mean() == pytest.approx(500, abs=60)


@pytest.mark.parametrize("size", [1, 3])
def test_a_class_smaller_than_the_folds_is_spread_as_far_as_it_goes(size):
    y = (np.arange(N) < size).astype(np.uint32)
    counts = [y[split.test].sum() for split in plan_splits(5, FRAME, y, 2)]
    assert sorted(counts) == [0] * (5 - size) + [1] * size


@pytest.mark.parametrize("cv", ["site", pl.col("site"), FRAME["site"], FRAME["site"].to_numpy()])
def test_a_fold_column_keeps_its_labels(cv):
    plan = plan_of(cv, groups=GROUPS)
    assert plan.fold_labels().to_list() == [s.fold for s in plan] == ["east", "north", "west"]
    for split in plan:
        assert split.test.tolist() == (FRAME["site"] == split.fold).arg_true().to_list()


def test_a_fold_column_has_a_role_but_a_splitters_columns_stay_features():
    def columns_of_cv(cv):
        needs = needs_of_cv(cv, FRAME)
        return list(needs.roles), [name for names in needs.others for name in names]

    assert columns_of_cv(pl.Series("fold", Y)) == ([], [])
    assert columns_of_cv("site") == columns_of_cv(FRAME["site"]) == (["site"], [])
    assert columns_of_cv(pl.col("t") % 3) == (["t"], [])
    assert columns_of_cv(rfcv.TimeSeriesSplit(time="t")) == ([], ["t"])
    assert columns_of_cv(rfcv.Holdout(stratify=["site", pl.col("t") > 3])) == ([], ["site", "t"])
    assert columns_of_cv(5) == columns_of_cv(sk.KFold()) == ([], [])


@pytest.mark.parametrize(
    ("cv", "n_repeats", "is_time", "is_leave_one_out", "has_interval"),
    [
        (
            sk.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
            2,
            False,
            False,
            True,
        ),
        (sk.ShuffleSplit(3, test_size=0.5, random_state=0), 3, False, False, True),
        (sk.TimeSeriesSplit(3), 1, True, False, False),
        (sk.LeaveOneOut(), 1, False, True, True),
        (sk.PredefinedSplit(np.repeat([-1, 0], N // 2)), 1, False, False, False),
        (rfcv.KFold(3, n_repeats=2), 2, False, False, True),
        (rfcv.KFold(N), 1, False, True, True),
        (rfcv.TimeSeriesSplit(3), 1, True, False, False),
        (rfcv.Holdout(), 1, False, False, False),
        (rfcv.Holdout(n_repeats=3), 3, False, False, True),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_splitter_and_its_pairs_give_one_plan(
    cv, n_repeats, is_time, is_leave_one_out, has_interval
):
    for plan in (plan_of(cv), plan_of(cv.split(FRAME, Y))):
        assert listed(plan) == listed(plan) == listed(cv.split(FRAME, Y))
        assert plan.n_test.tolist() == [len(split.test) for split in plan]
        assert plan.n_train.tolist() == [len(split.train) for split in plan]
        assert plan.repeats.tolist() == [split.repeat for split in plan]
        found = plan.n_repeats, plan.is_time, plan.is_leave_one_out, plan.test_ratio is not None
        assert found == (n_repeats, is_time, is_leave_one_out, has_interval)


def test_pairs_may_be_masks_and_training_rows_may_repeat_in_any_order():
    early = np.arange(N) < 10
    plan = plan_of([(~early, early), ([5, 3, 3], range(20, 22))])
    assert listed(plan) == [(list(range(10, N)), list(range(10))), ([5, 3, 3], [20, 21])]


@pytest.mark.parametrize(("cv", "n"), [(rfcv.LeaveOneOut(), 100_000), (sk.LeaveOneOut(), 1500)])
def test_leave_one_out_takes_memory_in_proportion_to_the_rows(cv, n):
    y = np.zeros(n)
    tracemalloc.start()
    plan = plan_splits(cv, y[:, None], y, None)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (len(plan), plan[n - 1].test.tolist()) == (n, [n - 1])
    assert peak < 1000 * n


@settings(max_examples=15)
@pytest.mark.parametrize(
    ("cv", "grouped"),
    [
        (3, False),
        (3, True),
        ("site", True),
        (rfcv.KFold(n_repeats=2), False),
        (rfcv.GroupKFold(3), True),
        (rfcv.StratifiedKFold(stratify=["t", "site"]), False),
        (rfcv.LeaveOneGroupOut(), True),
        (rfcv.Holdout(stratify=True), True),
        (rfcv.TimeSeriesSplit(2, time="t", gap=2), False),
        (sk.StratifiedKFold(2, shuffle=True, random_state=0), False),
    ],
    ids=str,
)
@given(st.integers(0, 2**32))
def test_rows_of_weight_zero_are_as_if_absent(cv, grouped, seed):
    weights = np.random.default_rng(seed).choice([0.0, 1.0, 2.5], N) * (GROUPS != 1)
    kept = np.flatnonzero(weights)
    junk = np.where(weights > 0, Y, 2**32 - 1).astype(np.uint32)
    holed = FRAME.select(pl.when(pl.Series(weights > 0)).then(pl.all()))
    plan = plan_splits(cv, holed, junk, 2, GROUPS if grouped else None, weights)
    groups = np.unique(GROUPS[kept], return_inverse=True)[1].astype(np.uint32) if grouped else None
    expected = plan_splits(cv, FRAME[kept], Y[kept], 2, groups)
    assert listed(plan) == listed((kept[s.train], kept[s.test]) for s in expected)


def test_rows_of_weight_zero_are_dropped_from_given_pairs():
    weights = (np.arange(N) != 1).astype(float)
    assert listed(plan_of([([0, 1, 2], [3]), ([3], [1, 2])], weights=weights)) == [
        ([0, 2], [3]),
        ([3], [2]),
    ]
    assert plan_of(sk.PredefinedSplit(Y), weights=weights).n_test.tolist() == [39, 20]


@pytest.mark.parametrize("cv", [rfcv.KFold(), sk.ShuffleSplit(), "t", [([0, 9], [1])]], ids=str)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_a_group_on_both_sides_is_an_error(cv):
    with pytest.raises(ValueError, match="group on both sides"):
        plan_of(cv, groups=GROUPS)


def test_time_splits_may_share_groups_and_say_so():
    assert plan_of(rfcv.TimeSeriesSplit(), groups=Y).shares_groups
    assert not plan_of(rfcv.TimeSeriesSplit(test_size=4), groups=GROUPS).shares_groups


@pytest.mark.parametrize("weights", [None, (np.arange(N) % 7 > 0).astype(float)])
def test_inside_time_splits_a_number_of_folds_is_in_time_order(weights):
    plan = plan_of(rfcv.TimeSeriesSplit(2, time="t"), weights=weights)
    for outer in plan:
        time, y = FRAME["t"].to_numpy()[outer.train], Y[outer.train]
        inner = plan_splits(plan.inner_cv(3, outer.train), y[:, None], y, 2)
        assert inner.is_time
        assert all(time[split.train].max() < time[split.test].min() for split in inner)
    assert plan.inner_cv("oob", plan[0].train) == "oob"
    assert plan_of(5).inner_cv(3, plan[0].train) == 3


@pytest.mark.parametrize(
    ("cv", "error", "message"),
    [
        (1, ValueError, "cv.* at least 2"),
        (N + 1, ValueError, "61 folds from 60 rows"),
        (True, TypeError, "cv must be a number of folds"),
        (0.2, TypeError, "cv must be a number of folds"),
        (rfcv.KFold, TypeError, r"KFold\(\)"),
        ("fold", ValueError, "fold"),
        (pl.col("t") * 0, ValueError, "at least 2 distinct"),
        (pl.col("t").replace(3, None), ValueError, "missing.* in 2 rows"),
        ([], ValueError, "no splits"),
        ([0, 1, 2], TypeError, "split 0 of cv is not a pair"),
        ([([0], [1]), ([0, 1], [1, 2])], ValueError, "split 1 of cv overlap, as at row 1"),
        ([([0], [N])], ValueError, "test rows of split 0 of cv are out of range.*60"),
        ([([-1], [0])], ValueError, "training rows of split 0 of cv are out of range.*-1"),
        ([([0], [1, 1])], ValueError, "repeat a row"),
        ([([0.5], [1])], TypeError, "must be row numbers"),
        ([([], [1])], ValueError, "no training rows"),
        ([([0], [])], ValueError, "no test rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_impossible_cv_fails_at_once(cv, error, message):
    with pytest.raises(error, match=message):
        plan_of(cv)


def test_assigned_folds_give_the_splits_of_their_cv():
    folds = rfcv.assign_folds(FRAME, Y, cv=4, groups=GROUPS)
    assert folds.name == "fold"
    assert listed(plan_of(folds)) == listed(plan_of(4, groups=GROUPS))
    assert rfcv.assign_folds(FRAME, cv=sk.KFold(2)).to_list() == [0] * 30 + [1] * 30
    in_time = rfcv.assign_folds(FRAME, cv=rfcv.TimeSeriesSplit(2, time="t"))
    assert in_time.to_list() == [1] * 20 + [0] * 20 + [None] * 20
    assert rfcv.assign_folds(FRAME, cv=rfcv.Holdout()).null_count() == 45
    with pytest.raises(ValueError, match="2 repeats"):
        rfcv.assign_folds(FRAME, cv=rfcv.KFold(n_repeats=2))
