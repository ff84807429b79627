"""Forests of counts, with constraints and of several targets, beside the peers that have them."""

from functools import partial

import numpy as np
import peers
from harness import Table, duration, race

MAX_ROWS = 20_000
N_TARGETS = 3


def _counts(train):
    return None if train.classify else (train.array, train.y, {"criterion": "poisson"})


def _constrained(train):
    """The third of the columns that follow the target most closely keep to their directions."""
    if train.classify and train.y.max() > 1:
        return None
    X, y = train.array, train.y
    correlations = np.nan_to_num(np.corrcoef(X.T, y)[-1, :-1])
    is_strong = abs(correlations) >= np.quantile(abs(correlations), 2 / 3)
    return X, y, {"monotonic_cst": (np.sign(correlations) * is_strong).astype(int)}


def _several(train):
    """The columns with the most values become further targets, cut at the median to classify."""
    order = np.argsort([-len(np.unique(column)) for column in train.array.T], kind="stable")
    taken = order[: N_TARGETS - 1]
    Y = np.column_stack([train.y, train.array[:, taken]])
    Y = np.median(Y, axis=0) < Y if train.classify else Y / Y.std(axis=0)
    return np.delete(train.array, taken, axis=1), Y * 1, {}


KINDS = {"Poisson": _counts, "`monotonic_cst`": _constrained, f"{N_TARGETS} targets": _several}


def forest_family(workloads):
    workloads = [workload.split()[0].rows(slice(MAX_ROWS)) for workload in workloads]
    for kind, case_of in KINDS.items():
        table = Table(f"{kind}: fit, against the faster peer", "workload", "rfcv", "peer", "ratio")
        for train in workloads:
            if case := case_of(train):
                X, y, settings = case
                models = {name: peers.forest(name, train, **settings) for name in peers.LIBRARIES}
                fits = race({name: partial(model.fit, X, y) for name, model in models.items()})
                own, peer = fits.pop("rfcv").seconds, min(fit.seconds for fit in fits.values())
                table.row(train.name, duration(own), duration(peer), table.ratio(peer, own))
        table.show()
