"""Fitting and prediction beside intelex on tables of many kinds."""

from functools import partial

import peers
import polars as pl
from harness import Table, race, times
from workloads import build, r_table

# Package, table, target, and what is notable.
TABLES = [
    ("ISLR", "Caravan", pl.col("Purchase"), "mostly zeros, rare class"),
    ("openintro", "email", pl.col("spam"), "mostly zeros"),
    ("ISLR", "Default", pl.col("default"), "three columns, rare class"),
    ("AER", "Fertility", pl.col("work").cast(float), "0/1 columns"),
    ("AER", "CPS1988", pl.col("wage").log(), "few distinct values"),
    ("modeldata", "attrition", pl.col("Attrition"), "many factors"),
    ("modeldata", "cells", pl.col("class"), "56 continuous columns"),
    ("modeldata", "hpc_data", pl.col("class"), "four classes"),
    ("modeldata", "Chicago", pl.col("ridership"), "49 columns"),
    ("ISLR", "NCI60", pl.col("labs"), "wide, 14 classes"),
    ("datasets", "mtcars", pl.col("mpg"), "tiny"),
    ("ggplot2movies", "movies", pl.col("rating"), "missing values, an ID column"),
]


def survey():
    table = Table(
        "More tables, against intelex", "table", "rows × columns", "kind", "fit", "predict"
    )
    for package, name, target, kind in TABLES:
        train, test = build(name, *r_table(package, name, target)).split()
        models = [peers.forest(library, train) for library in ("rfcv", "intelex")]
        own, peer = race({m: partial(m.fit, train.array, train.y) for m in models}, 0.4).values()
        fit = table.ratio(peer.seconds, own.seconds)
        own, peer = race({m: partial(m.predict, test.array) for m in models}, 0.1).values()
        shape = "{:,} × {:,}".format(*train.array.shape)
        table.row(f"{package}/{name}", shape, kind, fit, times(peer.seconds / own.seconds))
    table.show()
