"""Held-out error and fit time of the auto forests, beside other libraries' default models."""

import statistics
from typing import NamedTuple

import numpy as np
from accuracy_peers import MODELS, Problem
from accuracy_tables import LARGE_TABLES, MAX_TRAINING_ROWS, TABLES, TUNED_ON
from harness import Table, duration
from sklearn.metrics import log_loss, roc_auc_score

AUTO, PLAIN, REFERENCE = "auto forest", "plain forest", "CatBoost"


class Figures(NamedTuple):
    squared_error: float
    seconds: float
    log_loss: float | None = None
    auc: float | None = None


def measure(model, problem):
    predicted, seconds = model(problem)
    y = problem.y[problem.test]
    if not problem.classifies:
        return Figures(np.mean((predicted - y) ** 2), seconds)
    predicted = predicted / predicted.sum(axis=1, keepdims=True, dtype=np.float64)
    truth = np.eye(predicted.shape[1])[y]
    brier = np.sum((predicted - truth) ** 2) / len(y)
    return Figures(brier, seconds, log_loss(truth, predicted), roc_auc_score(truth, predicted))


def ratio(results, model, figure, reference=REFERENCE):
    """The geometric mean, over the tables that have the figure, of its ratio to the reference's."""
    pairs = [(getattr(each[model], figure), getattr(each[reference], figure)) for each in results]
    return statistics.geometric_mean(own / theirs for own, theirs in pairs if own is not None)


def compare(title, tables, max_training_rows):
    results = {}
    by_table = Table(
        f"{title}: squared error, as a multiple of CatBoost's",
        *["table", "rows", *(name for name in MODELS if name != REFERENCE)],
        *["auto forest's time", "CatBoost's time"],
    )
    for name, load in tables.items():
        problem = Problem.of(*load(), max_training_rows)
        if not results:
            # The first call of each library imports it and starts its threads.
            for model in MODELS.values():
                model(Problem.of(*TABLES["penguins"]()))
        found = results[name] = {model: measure(run, problem) for model, run in MODELS.items()}
        errors = [ratio([found], model, "squared_error") for model in MODELS if model != REFERENCE]
        by_table.row(
            name + "*" * (name in TUNED_ON),
            f"{len(problem.train):,}",
            *(f"{error:.3f}" for error in errors),
            *(duration(found[model].seconds) for model in (AUTO, REFERENCE)),
        )
    by_table.show()
    summarise(title, results)


def summarise(title, results):
    table = Table(
        f"{title}: geometric means, as multiples of CatBoost's",
        *["model", "squared error", "on tables marked *", "on the others", "log loss"],
        *["mean AUC, not a ratio", "fit time"],
    )
    every = list(results.values())
    tuned = [found for name, found in results.items() if name in TUNED_ON]
    others = [found for name, found in results.items() if name not in TUNED_ON]
    for model in MODELS:
        errors = [ratio(some, model, "squared_error") for some in (every, tuned, others)]
        auc = statistics.mean(found[model].auc for found in every if found[model].auc is not None)
        figures = [*errors, ratio(every, model, "log_loss"), auc, ratio(every, model, "seconds")]
        table.row(model, *(f"{figure:.3f}" for figure in figures))
    table.show()
    against_plain = {
        name: ratio([found], AUTO, "squared_error", PLAIN) for name, found in results.items()
    }
    worst = max(against_plain, key=against_plain.get)
    print(f"\nAuto over plain error: at most {against_plain[worst]:.3f}, on {worst}.")


def small_tables():
    compare("Thirty small tables", TABLES, MAX_TRAINING_ROWS)


def large_tables():
    compare("Six large tables", LARGE_TABLES, None)
