"""Slow, plain versions of the tree walk and the split search, to check the fast ones against."""

import itertools

import numpy as np
import polars as pl


def columns_of(frame):
    """Floats with NaN for missing, or objects with None."""
    return {
        column.name: column.to_numpy()
        if column.dtype == pl.String
        else column.cast(pl.Float64).to_numpy()
        for column in frame
    }


def goes_left(node, values):
    if node["left_levels"] is None:
        return np.where(np.isnan(values), node["missing_left"], values <= node["threshold"])
    levels = set(node["left_levels"])
    return np.array([node["missing_left"] if v is None else v in levels for v in values], bool)


def walk(tree, columns, rows):
    """Yield each row of `tree.nodes()` with those of `rows` that reach it."""
    reach = {0: rows}
    for node in tree.nodes().iter_rows(named=True):
        here = reach.pop(node["node"])
        if node["left"] is not None:
            left = goes_left(node, columns[node["feature"]][here])
            reach[node["left"]], reach[node["right"]] = here[left], here[~left]
        yield node, here


def leaves_and_values(tree, frame):
    """Each row's leaf, and that leaf's value as (rows, outputs)."""
    leaves = np.full(len(frame), -1)
    for node, rows in walk(tree, columns_of(frame), np.arange(len(frame))):
        if node["left"] is None:
            leaves[rows] = node["node"]
    values = np.array(tree.nodes()["value"].to_list(), float)
    return leaves, values.reshape(len(values), -1)[leaves]


def row_sums(y, weights, criterion):
    """What each row adds to a node's sums. The first sum counts rows."""
    if criterion == "squared_error":
        residuals = y - np.average(y, weights=weights)
        parts = weights[:, None] * residuals[:, None] ** np.arange(3)
    else:
        parts = weights[:, None] * (y[:, None] == np.unique(y))
    return np.column_stack([np.ones(len(y)), parts])


def cost(sums, criterion):
    """Weight times impurity, from sums along the last axis."""
    sums = sums[..., 1:]
    if criterion == "squared_error":
        return sums[..., 2] - sums[..., 1] ** 2 / sums[..., 0]
    weight = sums.sum(axis=-1)
    shares = sums / weight[..., None]
    if criterion == "gini":
        return weight * (1 - (shares**2).sum(axis=-1))
    return -weight * (shares * np.log2(np.where(shares > 0, shares, 1))).sum(axis=-1)


def left_sums(values, sums):
    """The left child's sums under every way to split on one column."""
    if values.dtype == object:
        by_level = np.array([sums[values == level].sum(axis=0) for level in set(values)])
        return np.array(list(itertools.product([0, 1], repeat=len(by_level)))) @ by_level
    missing = np.isnan(values)
    order = np.argsort(values)[: (~missing).sum()]
    is_last_of_value = np.append(values[order][1:] != values[order][:-1], True)[: len(order)]
    present = sums[order].cumsum(axis=0)[is_last_of_value]
    return np.concatenate([present, present + sums[missing].sum(axis=0)])


def least_cost(values, sums, criterion, min_rows=1, min_weight=0.0):
    """The cost of the best allowed split on one column, or infinity if there is none."""
    left = left_sums(values, sums)
    sides = np.stack([left, sums.sum(axis=0) - left])
    weights = sides[..., 1] if criterion == "squared_error" else sides[..., 1:].sum(axis=-1)
    allowed = ((sides[..., 0] >= min_rows) & (weights >= min_weight)).all(axis=0)
    return cost(sides[:, allowed], criterion).sum(axis=0).min(initial=np.inf)
