"""A baseline of the user's own, such as last month's value, in place of a constant."""

import numpy as np

from rfcv._data.containers import ColumnLike, Table
from rfcv._data.conversion import is_missing_in
from rfcv._data.roles import Data, Needs, columns_read, get_column, is_by_name, needs_every_column
from rfcv._data.targets import class_target, regression_target
from rfcv._scoring.predictions import Predicted
from rfcv._splitting.plan import Plan


def needs_of_baseline(baseline: ColumnLike | None, X: Table) -> Needs:
    """The columns that it reads stay features: what is known to a rule is known to a model."""
    if baseline is None:
        return Needs()
    if not is_by_name(baseline):
        return Needs(by_position=("baseline",))
    read = columns_read(X, baseline, "baseline")
    return Needs(others=(None if needs_every_column(baseline) else read,))


def read_baseline(baseline: ColumnLike, data: Data, plan: Plan) -> Predicted:
    """The baseline's prediction for each row. Only the rows that are held out need have one."""
    if data.target.several is not None:
        raise ValueError("baseline is one column, so it cannot predict several targets")
    vector, is_held_out = get_column(data.table, baseline, "baseline"), np.zeros(data.n_rows)
    for split in plan:
        is_held_out[split.test] = 1
    if n_missing := int(is_held_out[is_missing_in(vector)].sum()):
        raise ValueError(
            f"baseline is missing in {n_missing:,} of the held-out rows; fill those in, as with "
            ".fill_null(), or drop them"
        )
    if (classes := data.target.classes) is None:
        return Predicted(regression_target(vector, "baseline", is_held_out).values[:, np.newaxis])
    labels = class_target(vector, "baseline", is_held_out, classes)
    if labels.classes is not None and len(labels.classes) > len(classes):
        raise ValueError(f"baseline has {labels.classes.names[-1]!r}, which is not a class of y")
    return Predicted(None, labels=labels.values)
