"""Extra trees with their defaults, beside the peers'."""

from functools import partial

import peers
from harness import N_THREADS, Table, duration, race, times

MAX_TRAINING_ROWS = 50_000


def extra_trees(workloads):
    table = Table(
        "Extra trees: fit, 100 full trees (time, then held-out accuracy or R²)",
        *["workload", "rows × columns", *peers.LIBRARIES],
        *["against the faster", "against scikit-learn"],
    )
    for workload in workloads:
        train, test = workload.split()
        train = train.rows(slice(MAX_TRAINING_ROWS))
        kind = "ExtraTreesClassifier" if train.classify else "ExtraTreesRegressor"
        models = {
            name: getattr(library, kind)(n_jobs=N_THREADS, random_state=0)
            for name, library in peers.LIBRARIES.items()
        }
        fits = race({name: partial(m.fit, train.array, train.y) for name, m in models.items()})
        seconds = {name: fit.seconds for name, fit in fits.items()}
        scores = {name: peers.score(test, m.predict(test.array)) for name, m in models.items()}
        table.row(
            workload.name,
            "{:,} × {:,}".format(*train.array.shape),
            *[f"{duration(seconds[name])} ({scores[name]})" for name in models],
            table.ratio(min(seconds["intelex"], seconds["scikit-learn"]), seconds["rfcv"]),
            times(seconds["scikit-learn"] / seconds["rfcv"]),
        )
    table.show()
