from pathlib import Path

import numpy as np
import polars as pl
import pytest
import rfcv


@pytest.fixture(scope="session")
def tosses():
    """One draw of the coin toss made in R, with the ten folds that rpart was run on."""
    return pl.read_csv(Path(__file__).parents[1] / "data" / "coin_toss.csv")


@pytest.fixture(scope="session")
def plants():
    """An ordinary table: three classes, a text column and some missing values."""
    rng = np.random.default_rng(0)
    kind = rng.integers(3, size=240)
    return pl.DataFrame(
        {
            "height": kind + rng.normal(scale=0.6, size=240),
            "width": np.where(rng.random(240) < 0.1, np.nan, rng.normal(kind % 2, 0.7)),
            "soil": np.array(["clay", "loam", "peat", "sand"])[kind + rng.integers(2, size=240)],
            "kind": np.array(["fern", "moss", "reed"])[kind],
        }
    )


@pytest.fixture(scope="session")
def houses():
    rng = np.random.default_rng(1)
    area, age, noise = rng.normal(size=(3, 200))
    return pl.DataFrame({"area": area, "age": age, "price": 3 * area - age + noise / 2})


@pytest.fixture(scope="session")
def subjects():
    """Five near-copies of each subject, whose label is random."""
    rng = np.random.default_rng(2)
    subject = np.repeat(np.arange(160), 5)
    X = rng.normal(size=(160, 4))[subject] + rng.normal(scale=0.01, size=(800, 4))
    return pl.DataFrame(X, schema=list("abcd")).with_columns(
        subject=pl.Series([f"s{number}" for number in subject]),
        ill=rng.permutation(np.arange(160) % 2 == 0)[subject],
    )


@pytest.fixture
def no_growth(monkeypatch):
    """Fails the test if any tree is grown: every fit in this process uses one of these two."""

    def refuse(*args, **kwargs):
        pytest.fail("trees were grown")

    monkeypatch.setattr(rfcv._core, "fit", refuse)
    monkeypatch.setattr(rfcv._core, "grow_trees", refuse)
