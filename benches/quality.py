"""Held-out quality on raw frames, beside scikit-learn's on integer codes."""

import statistics

import peers
import rfcv
from harness import Table

MAX_ROWS = 16_000


def _skill(model, X, y, classify, seed):
    """R², or Brier skill, over five folds that depend only on the seed."""
    scoring = "brier" if classify else "mse"
    result = rfcv.cross_validate(model, X, y, scoring=scoring, random_state=seed)
    return 1 - result.summary["mean"][0] / result.summary["baseline"][0]


def quality(workloads, n_seeds):
    table = Table(
        f"Held-out R² or Brier skill (5 folds, {n_seeds} seeds, at most {MAX_ROWS:,} rows)",
        *["workload", "rfcv", "scikit-learn", "difference"],
    )
    differences = []
    for workload in workloads:
        rows = workload.rows(slice(MAX_ROWS))
        own, peer = (
            statistics.mean(
                _skill(peers.forest(name, rows, random_state=seed), X, rows.y, rows.classify, seed)
                for seed in range(n_seeds)
            )
            for name, X in [("rfcv", rows.frame), ("scikit-learn", rows.array)]
        )
        differences.append(own - peer)
        table.row(workload.name, f"{own:.4f}", f"{peer:.4f}", f"{own - peer:+.4f}")
    table.row("mean", "", "", f"{statistics.mean(differences):+.4f}")
    table.show()
