"""Whether the p-values of importance hold, over simulated tables."""

import numpy as np
import rfcv
from harness import Table

N_TABLES, N_SHUFFLES, N_TREES = 150, 40, 50
KINDS = {
    "a number": (300, rfcv.RandomForestRegressor),
    "two classes": (300, rfcv.RandomForestClassifier),
    "a rare class, and correlated noise": (1000, rfcv.RandomForestClassifier),
    "groups of 10, and noise that is constant in each": (300, rfcv.RandomForestRegressor),
}


def simulated(kind, n_rows, seed):
    """A strong feature, a weak one and four of noise, with the target and any groups."""
    rng = np.random.default_rng(seed)
    X, error, groups = rng.normal(size=(n_rows, 6)), rng.normal(size=n_rows), None
    if "correlated" in kind:
        X[:, 3:] = X[:, [2]] + X[:, 3:] / 10
    elif "groups" in kind:
        groups = np.arange(n_rows) // 10
        X[:, 2:] = X[groups, 2:]
        error = (error + 1.5 * rng.normal(size=n_rows)[groups]) / 1.8
    else:
        X[:, -1] = X[:, -1] > 0
    y = 2 * X[:, 0] + 0.6 * X[:, 1] + error
    if "class" in kind:
        y = y > np.quantile(y, 0.95 if "rare" in kind else 0.5)
    return X, y, groups


def significance():
    table = Table(
        "Significance of importance", "target", "rows", "noise", "weak effect", "strong effect"
    )
    for kind, (n_rows, forest) in KINDS.items():
        p_values = [
            rfcv.importance_test(forest(N_TREES), X, y, groups=groups, n_shuffles=N_SHUFFLES)[
                "p_value"
            ]
            for X, y, groups in (simulated(kind, n_rows, seed) for seed in range(N_TABLES))
        ]
        strong, weak, *noise = np.mean(np.array(p_values) < 0.05, axis=0)
        table.row(
            kind, f"{n_rows:,}", *(f"{share:.1%}" for share in (np.mean(noise), weak, strong))
        )
    table.show()
