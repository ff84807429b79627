"""A fitted model for people to read: a tree as a frame and as text, and a notebook's summary."""

import contextlib
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import polars as pl

from rfcv import _core
from rfcv._data.dtypes import is_printable
from rfcv._data.labels import Labels
from rfcv._data.schema import Schema, spell_left_out
from rfcv._display import counted, number_format, one_line, settings
from rfcv._fitted import Fitted, OutOfBag, UnavailableError
from rfcv._scoring.predictions import Threshold, predicted_codes
from rfcv._types import Codes, Floats

# Nodes below this depth state their depth and indent no further. Otherwise the text of a very
# deep tree would grow as the square of its depth.
_INDENTS = 32
_NAMES_SHOWN = 15
_LEVELS_SHOWN = 8
_SIDES = pl.Schema({"node": pl.Int64(), "condition": pl.String(), "levels": pl.List(pl.String)})


def node_frame(fitted: Fitted, max_depth: int | None = None) -> pl.DataFrame:
    """The nodes down to `max_depth`. `is_cut` marks those whose children are left out."""
    table = _core.Nodes(fitted.forest, fitted.criterion, max_depth)
    names = pl.Series(fitted.schema.feature_names)
    value = (
        pl.Series(table.value[:, 0])
        if fitted.outputs is None
        else pl.Series(table.value).arr.to_list()
    )
    is_split = pl.col("right") >= 0
    nodes = pl.DataFrame(
        {
            "node": np.arange(len(value), dtype=np.int64),
            "parent": pl.Series(table.parent).replace(-1, None),
            "right": table.right,
            "depth": table.depth,
            "feature": names.gather(pl.Series(table.feature).replace(-1, None)),
            "threshold": pl.Series(table.threshold, nan_to_null=True),
            "missing_left": table.missing_left,
            "unseen_left": table.unseen_left,
            "n_samples": table.n_samples,
            "weight": table.weight,
            "impurity": table.impurity,
            "value": value,
            "is_cut": table.is_cut,
        }
    ).join(_sides(fitted, table), on="node", how="left", maintain_order="left")

    by_levels = pl.when(is_split, pl.col("threshold").is_null())
    levels = pl.col("levels").fill_null(pl.lit([], _SIDES["levels"]))
    return nodes.select(
        "node",
        "parent",
        pl.when(is_split).then(pl.col("node") + 1).alias("left"),
        pl.when(is_split).then("right"),
        "depth",
        "feature",
        "threshold",
        by_levels.then(levels.shift(-1)).alias("left_levels"),
        by_levels.then(levels.gather(pl.col("right").clip(0))).alias("right_levels"),
        pl.when(is_split).then("missing_left"),
        by_levels.then("unseen_left"),
        "n_samples",
        "weight",
        "impurity",
        "value",
        _condition().alias("condition"),
        "is_cut",
    )


def _condition() -> pl.Expr:
    """Each node's full condition: the feature, the text from `_sides`, and missing values."""

    def of_parent(column: str) -> pl.Expr:
        return pl.col(column).gather(pl.col("parent"))

    present = pl.col("condition")
    is_left = pl.col("node") == pl.col("parent") + 1
    sibling = pl.when(is_left).then(of_parent("right")).otherwise(pl.col("parent") + 1)
    takes_missing = of_parent("missing_left") == is_left
    weight, other_weight = pl.col("weight"), pl.col("weight").gather(sibling)
    is_heavier = (weight > other_weight) | (~is_left & (weight == other_weight))
    return of_parent("feature") + (
        pl.when(takes_missing, present.is_null())
        .then(pl.lit(" is missing"))
        .when(present.is_null() | (~takes_missing & present.gather(sibling).is_null()))
        .then(pl.lit(" is not missing"))
        .when(takes_missing & ~is_heavier)
        .then(present + " or missing")
        .otherwise(present)
    )


def _sides(fitted: Fitted, table: _core.Nodes) -> pl.DataFrame:
    """The condition that leads to each child, without its feature, such as " <= 2.5"."""
    schema = fitted.schema
    children: list[int] = []
    conditions: list[str] = []
    for feature, (split_nodes, thresholds) in table.exact_thresholds.items():
        children += [*np.add(split_nodes, 1).tolist(), *table.right[split_nodes].tolist()]
        if schema.dtypes[feature] == "Boolean":
            conditions += [" is false"] * len(split_nodes) + [" is true"] * len(split_nodes)
        else:
            texts = _spell_thresholds(schema, feature, thresholds, table.all_thresholds[feature])
            conditions += [*map(" <= {}".format, texts), *map(" > {}".format, texts)]
    lowest = np.flatnonzero(table.threshold == -np.inf)
    children += [*(lowest + 1).tolist(), *table.right[lowest].tolist()]
    conditions += [" <= -inf"] * len(lowest) + [" > -inf"] * len(lowest)
    sides = pl.DataFrame({"node": children, "condition": conditions, "levels": None}, _SIDES)
    if not table.levels:
        return sides

    parts = []
    for feature, (nodes, indices) in table.levels.items():
        texts = _core.feature_levels(fitted.forest, feature)
        if not schema.is_temporal(feature) or is_printable(
            schema.dtypes[feature], list(map(int, texts))
        ):
            texts = schema.spell_levels(feature, texts)
        levels = pl.Series(texts, dtype=pl.String).gather(indices)
        parts.append(pl.DataFrame({"node": nodes, "levels": levels}))
    n_more = pl.col("levels").list.len().cast(pl.Int64) - _LEVELS_SHOWN
    listing = pl.concat_str(
        pl.lit(' in {"'),
        pl.col("levels").list.head(_LEVELS_SHOWN).list.join('", "'),
        pl.lit('"'),
        pl.when(n_more > 0).then(pl.format(" and {} more", n_more)),
        pl.lit("}"),
        ignore_nulls=True,
    )
    by_node = pl.concat(parts).group_by("node").agg("levels")
    return pl.concat([sides, by_node.select("node", listing.alias("condition"), "levels")])


def _spell_thresholds(
    schema: Schema, feature: int, values: Sequence[int | float], in_tree: Floats
) -> list[str]:
    """Thresholds as text.

    The format depends on all of the feature's thresholds `in_tree`, so it is the same however many
    levels of the tree are shown.
    """
    dtype = schema.dtypes[feature]
    if schema.is_temporal(feature) and is_printable(dtype, [in_tree.min(), in_tree.max()]):
        return schema.spell_times(feature, values)
    if not dtype.startswith(("Float", "Decimal")):
        return list(map(str, values))
    # Midpoints of short decimals are shown whole, less the noise in their last bits.
    are_short = all(f"{value:.12g}" == f"{value:.15g}" for value in np.unique(in_tree))
    digits = 12 if are_short else _digits_for(in_tree)
    return [f"{value:.{digits}g}" for value in values]


def _digits_for(values: Floats) -> int:
    """How many significant digits to show: six, or more if the values are large or close."""
    largest = np.abs(values).max()
    if largest == 0:
        return 6
    spread = np.ptp(values / largest) or 1.0
    return min(int(max(6 - np.log10(spread), 1 + np.log10(largest), 6)), 15)


def tree_text(fitted: Fitted, max_depth: int, threshold: Threshold | None) -> str:
    """A line for each node down to `max_depth`."""
    nodes = node_frame(fitted, max_depth)
    depth = pl.col("depth")
    if fitted.classes is None:
        says = spell_means(node_means(nodes), np.array(_core.range_of_means(fitted.forest))) + " ("
    else:
        says = _spell_classes(nodes, fitted.classes, threshold)
    nodes = nodes.with_columns(prediction=says)
    indents = pl.Series(["", *("|   " * above + "|--- " for above in range(_INDENTS))])
    lines = pl.concat_str(
        indents.gather(nodes["depth"].clip(0, _INDENTS)),
        pl.when(depth > _INDENTS).then(pl.format("[depth {}] ", depth)),
        pl.col("condition").fill_null("root"),
        pl.lit(": "),
        pl.col("prediction"),
        pl.col("n_samples"),
        pl.when(pl.col("n_samples") == 1).then(pl.lit(" row)")).otherwise(pl.lit(" rows)")),
        pl.when("is_cut").then(pl.lit(" ...")),
        ignore_nulls=True,
    )
    one_line_each = lines.str.replace_many(["\n", "\r"], [r"\n", r"\r"])
    return "\n".join(nodes.select(one_line_each).to_series())


def node_means(nodes: pl.DataFrame) -> Floats:
    """The nodes' values, with a column for each target."""
    values = nodes["value"]
    return (
        (values.explode() if values.dtype == pl.List else values).to_numpy().reshape(len(nodes), -1)
    )


def spell_means(means: Floats, among: Floats) -> pl.Series:
    """`node_means`, with digits enough for the range of the means that they are `among`."""
    texts = np.char.mod(f"%.{_digits_for(among)}g", means)
    return pl.Series(list(map(", ".join, texts.tolist())))


def predicted_classes(
    nodes: pl.DataFrame, classes: Labels, threshold: Threshold | None
) -> tuple[Codes, Floats]:
    """Each node's class, and that class's share of the node."""
    shares = nodes["value"].list.to_array(len(classes)).to_numpy()
    codes = predicted_codes(shares, threshold)
    return codes, shares[np.arange(len(codes)), codes]


def _spell_classes(nodes: pl.DataFrame, classes: Labels, threshold: Threshold | None) -> pl.Series:
    codes, shares = predicted_classes(nodes, classes, threshold)
    percents = np.char.mod(" (%.1f%% of ", 100 * shares)
    return pl.Series(classes.names).gather(codes) + pl.Series(percents)


def facts_of(
    fitted: Fitted, params: Mapping[str, str], threshold: Callable[[], Threshold | None]
) -> dict[str, str]:
    """What a notebook shows of a model: its features, its size, and how it does out of bag."""
    forest, names = fitted.forest, fitted.schema.feature_names
    size = f"{forest.n_leaves:,} {'leaf' if forest.n_leaves == 1 else 'leaves'}"
    facts = {
        "parameters": settings(params) or "defaults",
        counted(forest.n_trees, "tree"): f"{size}, depth {forest.depth():,}",
        counted(len(names), "feature"): _first_of(names),
    }
    if fitted.schema.left_out:
        facts["left out"] = spell_left_out(fitted.schema.left_out)
    if (classes := fitted.classes) is not None:
        facts[f"{len(classes):,} class{'es' * (len(classes) > 1)}"] = _first_of(classes.names)
    if (several := fitted.several) is not None:
        facts[counted(len(several), "target")] = _first_of(several.names)
    if fitted.oob is not None:
        # A loaded model has no figures for a threshold that was set later.
        with contextlib.suppress(UnavailableError):
            scores = OutOfBag(fitted, threshold()).metrics
            spelled = (
                f"{name} {number_format([v])(v)}" for name, v in scores.items() if "[" not in name
            )
            facts["out-of-bag"] = ", ".join(spelled)
    return facts


def _first_of(names: Sequence[str]) -> str:
    shown = ", ".join(one_line(name, 40) for name in names[:_NAMES_SHOWN])
    return shown + f" and {len(names) - _NAMES_SHOWN:,} more" * (len(names) > _NAMES_SHOWN)
