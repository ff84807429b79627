"""Whether the p-values and standard errors of importance hold, over simulated tables."""

import numpy as np
import rfcv
from harness import Table

N_TABLES, N_ROWS, N_NOISE = 150, 300, 4


def simulated(kind, seed):
    """A strong feature, a weak one and the noise, with the target and any groups."""
    rng = np.random.default_rng(seed)
    X, error, groups = rng.normal(size=(N_ROWS, 2 + N_NOISE)), rng.normal(size=N_ROWS), None
    X[:, -1] = X[:, -1] > 0
    if kind == "groups of 6 rows":
        # One noise column and most of the error are constant within a group.
        groups = np.arange(N_ROWS) // 6
        X[:, 2] = rng.normal(size=N_ROWS)[groups]
        error = (error + 1.5 * rng.normal(size=N_ROWS)[groups]) / 1.8
    y = 2 * X[:, 0] + 0.6 * X[:, 1] + error
    return X, y > 0 if kind == "two classes" else y, groups


def significance():
    columns = "noise", "weak effect", "strong effect"
    p_values = Table("Features with p < 0.05, by `importance_test`", "target", *columns)
    whiskers = Table("Features over two standard errors above 0", "target, method", *columns)
    for kind in "a number", "two classes", "groups of 6 rows":
        is_two = kind == "two classes"
        forest = rfcv.RandomForestClassifier() if is_two else rfcv.RandomForestRegressor()
        tests, folds = [], []
        for seed in range(N_TABLES):
            X, y, groups = simulated(kind, seed)
            tests.append(rfcv.importance_test(forest, X, y, groups=groups, n_shuffles=40))
            result = rfcv.cross_validate(forest, X, y, groups=groups, importance=True)
            folds.append(result.importance)
        p_values.row(kind, *shares([each["p_value"] < 0.05 for each in tests]))
        for method, frames in [("out of bag", tests), ("5 folds", folds)]:
            is_clear = [each["mean"] > 2 * each["std_error"] for each in frames]
            whiskers.row(f"{kind}, {method}", *shares(is_clear))
    p_values.show()
    whiskers.show()


def shares(is_found):
    strong, weak, *noise = np.mean(is_found, axis=0)
    return (f"{share:.1%}" for share in (np.mean(noise), weak, strong))
