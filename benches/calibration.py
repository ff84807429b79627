"""What `calibrate=True` gains in held-out Brier score, and what it costs in time."""

import statistics
from functools import partial

import numpy as np
import polars as pl
import rfcv
from accuracy_tables import MAX_TRAINING_ROWS, TABLES
from harness import N_THREADS, Table, race

CLASS_WEIGHTS = [None, "balanced"]


def fit(X, y, **settings):
    forest = rfcv.RandomForestClassifier(features=X.columns, n_jobs=N_THREADS, **settings)
    return forest.fit(X, y)


def brier(forest, X, y):
    truth = y.to_numpy()[:, None] == forest.classes_
    return np.sum((forest.predict_proba(X) - truth) ** 2) / len(y)


def ratios(X, y, class_weight, seed):
    """The calibrated forest's Brier score and fit time, each over the plain forest's."""
    rows = np.random.default_rng(seed).permutation(len(y))
    test, train = rows[: len(y) // 3], rows[len(y) // 3 :][:MAX_TRAINING_ROWS]
    grow = partial(fit, X[train], y[train], class_weight=class_weight, random_state=seed)
    fits = {calibrate: partial(grow, calibrate=calibrate) for calibrate in (False, True)}
    plain, calibrated = race(fits, budget=0.2).values()
    scores = [brier(each.result, X[test], y[test]) for each in (calibrated, plain)]
    return scores[0] / scores[1], calibrated.seconds / plain.seconds


def calibration(n_seeds):
    table = Table(
        f"The change that calibrate=True makes to a default forest ({n_seeds} seeds)",
        *["table", "Brier score", "fit time", "Brier score, balanced", "fit time, balanced"],
    )
    changes = []
    for name, load in TABLES.items():
        X, y = load()
        if y.dtype != pl.String:
            continue
        found = [[ratios(X, y, each, seed) for each in CLASS_WEIGHTS] for seed in range(n_seeds)]
        changes.append(np.mean(found, axis=0).ravel())
        table.row(name, *(f"{ratio - 1:+.1%}" for ratio in changes[-1]))
    means = map(statistics.geometric_mean, np.transpose(changes))
    table.row("geometric mean", *(f"{ratio - 1:+.1%}" for ratio in means))
    table.show()
