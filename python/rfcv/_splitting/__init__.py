"""Splitters, and the one place where a `cv` argument becomes rows."""

from rfcv._splitting._assign import assign_folds
from rfcv._splitting._folds import (
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    StratifiedGroupKFold,
    StratifiedKFold,
)
from rfcv._splitting._holdout import Holdout, train_test_split
from rfcv._splitting._plan import Plan, Split
from rfcv._splitting._resolve import needs_of_cv, plan_for, plan_splits
from rfcv._splitting._time import TimeSeriesSplit

__all__ = [
    "GroupKFold",
    "Holdout",
    "KFold",
    "LeaveOneGroupOut",
    "LeaveOneOut",
    "Plan",
    "Split",
    "StratifiedGroupKFold",
    "StratifiedKFold",
    "TimeSeriesSplit",
    "assign_folds",
    "needs_of_cv",
    "plan_for",
    "plan_splits",
    "train_test_split",
]
