"""TimeSeriesSplit never trains on the future, whatever the order of the rows."""

import os
import subprocess
import sys
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
import rfcv
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn import model_selection as sk

times = st.lists(st.integers(0, 40), min_size=3, max_size=80).map(np.array)
sizes = st.none() | st.integers(1, 12)


def outcome(splitter, X):
    try:
        return [(train.tolist(), test.tolist()) for train, test in splitter.split(X)]
    except ValueError:
        return None


def days(first, last):
    return pl.DataFrame({"day": pl.date_range(first, last, eager=True).shuffle(0)})


def spans(splitter, frame):
    column = frame.to_series()
    return [
        tuple(end for rows in split for end in (column[rows].min(), column[rows].max()))
        for split in splitter.split(frame)
    ]


@given(st.integers(1, 60), st.integers(2, 6), st.integers(0, 5), sizes, sizes, st.booleans())
def test_distinct_times_split_as_in_scikit_learn(n, k, gap, test_size, most, as_column):
    settings = {"gap": gap, "test_size": test_size, "max_train_size": most}
    ours = rfcv.TimeSeriesSplit(k, time=np.arange(n) / 2 if as_column else None, **settings)
    assert outcome(ours, np.zeros(n)) == outcome(sk.TimeSeriesSplit(k, **settings), np.zeros(n))


@given(times, st.integers(2, 6))
def test_enough_distinct_times_always_give_every_period_rows(time, k):
    assume(len(set(time)) > k)
    splits = list(rfcv.TimeSeriesSplit(k, time=time).split(time))
    assert len(splits) == k
    for train, test in splits:
        assert min(len(train), len(test)) > 0
        assert np.array_equal(train, np.flatnonzero(time < time[test].min()))
    held_out = np.concatenate([splits[0][0], *(test for _, test in splits)])
    assert sorted(held_out) == list(range(len(time)))


@given(times, st.integers(2, 3), st.integers(0, 4), sizes, sizes, st.booleans())
def test_sizes_hold_and_equal_times_stay_together(time, k, gap, test_size, most, as_durations):
    def size(count):
        return timedelta(days=count) if as_durations and count is not None else count

    column = time.astype("datetime64[D]")
    splitter = rfcv.TimeSeriesSplit(
        k, time=column, gap=size(gap), test_size=size(test_size), max_train_size=size(most)
    )
    splits = outcome(splitter, time)
    assume(splits)
    for train, test in splits:
        last, first = time[train].max(), time[test].min()
        assert last < first
        assert train == np.flatnonzero((time >= time[train].min()) & (time <= last)).tolist()
        assert test == np.flatnonzero((time >= first) & (time <= time[test].max())).tolist()
        if as_durations:
            assert first - last > gap
            assert np.ptp(time[train]) < (most or np.inf)
            assert np.ptp(time[test]) < (test_size or np.inf)
        else:
            assert ((time > last) & (time < first)).sum() >= gap
            assert len(train) <= (most or np.inf)
            assert len(test) >= (test_size or 1)


@pytest.mark.parametrize(
    "week",
    ["1w", "7d", "168h", timedelta(7), np.timedelta64(7, "D"), pd.Timedelta(days=7)],
    ids=str,
)
@pytest.mark.parametrize("dtype", [pl.Date, pl.Datetime("ns"), pl.Datetime("ms", "Asia/Tokyo")])
def test_durations_in_any_spelling_count_back_from_the_last_time(week, dtype):
    frame = days(date(2024, 1, 1), date(2024, 1, 31)).cast(dtype)
    splitter = rfcv.TimeSeriesSplit(2, time="day", test_size=week, gap="2d", max_train_size=week)
    found = [[end.day for end in span] for span in spans(splitter, frame)]
    assert found == [[9, 15, 18, 24], [16, 22, 25, 31]]


@pytest.mark.parametrize("ages", ["1000y", "200000d", "9" * 30 + "d", timedelta.max], ids=str)
def test_a_duration_past_the_range_of_the_column_does_not_wrap_around(ages):
    frame = days(date(2024, 1, 1), date(2024, 1, 31)).cast(pl.Datetime("ns"))
    unlimited = spans(rfcv.TimeSeriesSplit(time="day"), frame)
    assert spans(rfcv.TimeSeriesSplit(time="day", max_train_size=ages), frame) == unlimited
    with pytest.raises(ValueError, match="lower gap"):
        spans(rfcv.TimeSeriesSplit(time="day", gap=ages), frame)


def test_a_period_may_start_in_an_hour_that_the_clocks_skip_or_repeat():
    for last in (datetime(2024, 4, 1, 2), datetime(2024, 10, 28, 2)):
        hours = pl.datetime_range(
            last - timedelta(9), last, "1h", time_zone="Europe/Paris", eager=True
        )
        splits = rfcv.TimeSeriesSplit(2, time=hours, test_size="1d").split(hours)
        assert all(23 <= len(test) <= 25 for _, test in splits)


def test_zoned_times_need_no_time_zone_database_in_python():
    script = """if True:
        import sys

        sys.modules["tzdata"] = None
        import polars as pl, rfcv

        hours = (pl.int_range(2400, eager=True) * 3_600_000).cast(pl.Datetime("ms", "Asia/Tokyo"))
        frame = pl.DataFrame({"time": hours, "y": range(2400)})
        cv = rfcv.TimeSeriesSplit(2, time="time", test_size="2d", gap="1h", max_train_size="1mo")
        result = rfcv.cross_validate(rfcv.DecisionTreeRegressor(), frame, "y", cv=cv)
        assert result.folds["n_test"].to_list() == [48, 48], result
        str(result)
    """
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONTZPATH": ""}, check=True
    )


def test_months_are_calendar_months():
    frame = days(date(2023, 1, 1), date(2023, 4, 30))
    found = spans(rfcv.TimeSeriesSplit(3, time="day", test_size="1mo"), frame)
    assert [(first, last) for _, _, first, last in found] == [
        (date(2023, 2, 1), date(2023, 2, 28)),
        (date(2023, 3, 1), date(2023, 3, 31)),
        (date(2023, 4, 1), date(2023, 4, 30)),
    ]


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"gap": "2d"}, ValueError, "time="),
        ({"gap": -1}, ValueError, "gap must be at least 0"),
        ({"test_size": 0.2}, TypeError, "test_size must be a number of rows"),
        ({"time": "day", "gap": "2 days"}, ValueError, "gap must be"),
        ({"time": "day", "gap": timedelta(-1)}, ValueError, "gap must be"),
        ({"time": "day", "test_size": "0d"}, ValueError, "longer"),
        ({"time": "day", "test_size": "1y"}, ValueError, "no rows to train"),
        ({"time": "day", "test_size": "1h"}, ValueError, "holds no rows"),
        ({"time": "day", "gap": "1y"}, ValueError, "lower gap"),
        ({"time": "number", "gap": "1d"}, TypeError, "Date or Datetime"),
        ({"time": "number", "max_train_size": 1}, ValueError, "rows of one time"),
        ({"time": "number", "n_splits": 5}, ValueError, "more than 5 distinct times"),
        ({"time": "text"}, TypeError, "str.to_datetime"),
        ({"time": "holed"}, ValueError, "missing"),
        ({"time": "absent"}, ValueError, "absent"),
    ],
)
def test_an_impossible_time_split_says_what_to_change(settings, error, message):
    frame = pl.DataFrame(
        {
            "day": [datetime(2024, 1, day) for day in range(1, 11)],
            "number": np.arange(10) // 2,
            "text": [f"{day}/1/2024" for day in range(1, 11)],
            "holed": [None, *range(9)],
        }
    )
    with pytest.raises(error, match=message):
        next(rfcv.TimeSeriesSplit(**{"n_splits": 2, **settings}).split(frame))
