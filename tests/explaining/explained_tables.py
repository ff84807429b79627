"""What the tests of explanations share."""

import datetime

import numpy as np
import polars as pl
from rfcv import _core


def mixed_table(n=300, seed=0):
    """Numbers, dates, few levels and many, all with missing values; and two possible targets."""
    rng = np.random.default_rng(seed)
    size, day = rng.normal(size=n), rng.integers(0, 400, n)
    colour, town = rng.integers(0, 3, n), rng.zipf(1.2, n) % 150
    amount = size + day / 200 + (colour == 1) + town % 3 + rng.normal(size=n) / 4
    features = {
        "size": size,
        "day": [datetime.date(2020, 1, 1) + datetime.timedelta(int(days)) for days in day],
        "colour": np.array(["red", "green", "blue"])[colour],
        "town": [f"town {number}" for number in town],
    }
    return pl.DataFrame(features).with_columns(
        *(pl.when(pl.Series(rng.random(n) > 0.05)).then(name) for name in features),
        amount=amount,
        grade=np.array(["low", "mid", "high"])[np.digitize(amount + rng.normal(size=n), [1.5, 3])],
    )


def on_every_machine(model, compute):
    """What `compute` gives, which must be the same on any threads and instruction level."""
    expected, levels = compute(), _core.instruction_levels()
    try:
        for n_jobs, level in zip([1, 2, 7], (levels * 3)[:3], strict=True):
            model.set_params(n_jobs=n_jobs)
            _core.use_instruction_level(level)
            np.testing.assert_array_equal(compute(), expected)
    finally:
        _core.use_instruction_level(levels[0])
    return expected
