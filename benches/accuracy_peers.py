"""Each library's default model, from a polars frame to held-out predictions."""

import time
from dataclasses import dataclass

import numpy as np
import polars as pl
import polars.selectors as cs
import rfcv
from harness import N_THREADS

# scikit-learn's boosting refuses a category with more levels.
MOST_NATIVE_LEVELS = 255


@dataclass(frozen=True)
class Problem:
    """A table with a third of its rows held out. `y` holds class codes or numbers."""

    X: pl.DataFrame
    y: np.ndarray
    classifies: bool
    train: np.ndarray
    test: np.ndarray

    @classmethod
    def of(cls, X, y, max_training_rows=None, seed=0):
        classifies = y.dtype == pl.String
        y = (y.rank("dense") - 1 if classifies else y).to_numpy()
        rows = np.random.default_rng(seed).permutation(len(y))
        test, train = rows[: len(y) // 3], rows[len(y) // 3 :][:max_training_rows]
        return cls(X, y, classifies, train, test)

    def run(self, classifier, regressor, X, **settings):
        """The held-out predictions of the model for this task, and the seconds of its fit."""
        model = (classifier if self.classifies else regressor)(**settings)
        by_position = X if isinstance(X, pl.DataFrame) else X.iloc
        train, test = by_position[self.train], by_position[self.test]
        start = time.perf_counter()
        model.fit(train, self.y[self.train])
        seconds = time.perf_counter() - start
        return (model.predict_proba if self.classifies else model.predict)(test), seconds

    def for_peers(self):
        """The features in pandas, with text as categories and dates as numbers."""
        X = self.X.with_columns(
            cs.string().fill_null("missing"), (cs.temporal() | cs.boolean()).to_physical() * 1.0
        )
        X.columns = [f"x{index}" for index in range(X.width)]
        return X.to_pandas().astype(dict.fromkeys(X.select(cs.string()).columns, "category"))


def own(classifier, regressor):
    def run(problem):
        # Naming the features keeps all of them, as the other libraries do.
        X = problem.X
        return problem.run(classifier, regressor, X, features=X.columns, n_jobs=N_THREADS)

    return run


def catboost(problem):
    from catboost import CatBoostClassifier, CatBoostRegressor

    X = problem.for_peers()
    return problem.run(
        CatBoostClassifier,
        CatBoostRegressor,
        X,
        cat_features=list(X.select_dtypes("category")),
        thread_count=N_THREADS,
        verbose=False,
        allow_writing_files=False,
    )


def lightgbm(problem):
    from lightgbm import LGBMClassifier, LGBMRegressor

    X = problem.for_peers()
    return problem.run(LGBMClassifier, LGBMRegressor, X, n_jobs=N_THREADS, verbose=-1)


def xgboost(problem):
    from xgboost import XGBClassifier, XGBRegressor

    X = problem.for_peers()
    return problem.run(XGBClassifier, XGBRegressor, X, n_jobs=N_THREADS, enable_categorical=True)


def scikit_learn(problem):
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    X = problem.for_peers()
    for name in X.select_dtypes("category"):
        if len(X[name].cat.categories) > MOST_NATIVE_LEVELS:
            X[name] = X[name].cat.codes
    return problem.run(
        HistGradientBoostingClassifier, HistGradientBoostingRegressor, X, random_state=0
    )


MODELS = {
    "auto forest": own(rfcv.AutoForestClassifier, rfcv.AutoForestRegressor),
    "plain forest": own(rfcv.RandomForestClassifier, rfcv.RandomForestRegressor),
    "CatBoost": catboost,
    "LightGBM": lightgbm,
    "XGBoost": xgboost,
    "scikit-learn": scikit_learn,
}
