"""With awkward names and many of them, no text is cut off, overlaps, or is read as markup."""

import functools
import io
import itertools

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest
import rfcv
from drawn import assert_legible, legend, rendered, rows, title

# Typesetting this would raise.
BAD_MATH = "_$\\x$"


def names(count):
    return [f"{BAD_MATH} <script> a name\nthat goes on and on and on {i}" for i in range(count)]


RNG = np.random.default_rng(0)
CODES = np.arange(520) % 26
NUMBER, LEVEL = names(2)
TABLE = pl.DataFrame(
    {
        NUMBER: CODES + RNG.normal(size=520) / 3,
        LEVEL: RNG.choice(names(12), 520),
        "fold": RNG.choice(names(7), 520),
        "y": np.array(names(26))[CODES],
    }
)
FOREST = rfcv.RandomForestClassifier(5, min_samples_leaf=3)


@functools.cache
def result():
    return rfcv.cross_validate(FOREST, TABLE, "y", cv="fold")


@functools.cache
def forest():
    return rfcv.RandomForestClassifier(5).fit(TABLE, "y")


def dependence(feature, ax, classes=None, **options):
    found = forest().partial_dependence(TABLE, feature, **options)
    return rfcv.plot.partial_dependence(found, str(feature), classes=classes, ax=ax)


def shap(n_rows, ax, output=None):
    values = forest().shap_values(TABLE[:n_rows])
    return rfcv.plot.shap(values, TABLE[:n_rows], output=output, ax=ax)


def search(grid, ax):
    return rfcv.GridSearchCV(FOREST, grid, cv="oob").fit(TABLE, "y").plot(ax=ax)


def comparison(ax):
    return rfcv.compare(dict.fromkeys(names(2), FOREST), TABLE, "y", cv=2).plot(ax=ax)


SCORES, [CLASS], FEATURES = RNG.uniform(size=73), names(1), [[NUMBER], [LEVEL]]
PLOTS = {
    "importance": lambda ax: rfcv.plot.importance(SCORES, names(73), top=None, ax=ax),
    "beeswarm": lambda ax: shap(60, ax, CLASS),
    "waterfall": lambda ax: shap(1, ax),
    "shap bars": lambda ax: shap(60, ax),
    "folds": lambda ax: result().plot(ax=ax),
    "confusion": lambda ax: result().plot("confusion", ax=ax),
    "roc": lambda ax: result().plot("roc", ax=ax),
    "calibration": lambda ax: result().plot("calibration", pos_label=CLASS, ax=ax),
    "lines": lambda ax: dependence(NUMBER, ax),
    "levels": lambda ax: dependence(LEVEL, ax),
    "curves": lambda ax: dependence(NUMBER, ax, [CLASS], individual=True),
    "map": lambda ax: dependence([NUMBER, LEVEL], ax, [CLASS]),
    "comparison": comparison,
    "search lines": lambda ax: search({"features": FEATURES, "max_depth": range(1, 12)}, ax),
    "search rows": lambda ax: search(
        {"features": FEATURES, "max_depth": [2, None], "min_samples_split": [2, 9]}, ax
    ),
    "precision": lambda ax: result().plot("precision_recall", ax=ax),
}


def assert_fits(figure, monkeypatch, smallest=6):
    boxes = rendered(figure, monkeypatch)
    assert_legible(figure, boxes, smallest)
    assert any("$" in text.get_text() for text in boxes)
    for ax in filter(plt.Axes.get_legend, figure.axes):
        assert ax.bbox.padded(1).count_contains(ax.get_legend().get_window_extent().corners()) == 4


@pytest.mark.parametrize("name", PLOTS)
def test_plots_stay_legible(name, monkeypatch):
    assert_fits(PLOTS[name](None), monkeypatch)


@pytest.mark.parametrize("four", list(itertools.batched(PLOTS, 4, strict=True)), ids=", ".join)
def test_four_plots_fit_a_seven_inch_figure(four, monkeypatch):
    figure, axes = plt.subplots(2, 2, figsize=(7, 6), layout="constrained")
    for name, ax in zip(four, axes.flat, strict=True):
        PLOTS[name](ax)
    # A legend shrinks if a neighbour's long names narrow its panel.
    assert_fits(figure, monkeypatch, smallest=4.5)


def test_every_feature_and_class_is_named():
    assert len(set(rows(PLOTS["importance"](None)))) == 73
    assert len(set(rows(PLOTS["confusion"](None)))) == 26
    *worst, rest = legend(PLOTS["roc"](None))
    assert [label[:5] for label in worst] == [BAD_MATH] * 6
    assert rest == "20 more"


def test_labels_thin_out_on_small_axes(monkeypatch):
    figure, ax = plt.subplots(figsize=(7, 3), layout="constrained")
    rfcv.plot.importance(np.arange(73.0), top=None, ax=ax)
    assert_legible(figure, rendered(figure, monkeypatch))


def chain():
    tree = rfcv.DecisionTreeClassifier().fit(np.arange(2000.0)[:, None], np.arange(2000) % 2)
    figure = tree.plot(max_depth=None)
    assert title(figure) == "Tree, to depth 12 of 1,999"
    return figure


TREES = {
    "numbers": lambda: rfcv.DecisionTreeClassifier().fit(TABLE, "y").plot(4),
    "levels": lambda: rfcv.DecisionTreeRegressor().fit(TABLE, NUMBER).plot(2),
    "chain": chain,
}


@pytest.mark.parametrize("name", TREES)
def test_a_trees_texts_stay_in_boxes_that_do_not_meet(name, monkeypatch):
    figure = TREES[name]()
    boxes, [ax] = rendered(figure, monkeypatch), figure.axes
    assert_legible(figure, boxes)
    frames = [patch.get_window_extent() for patch in ax.patches]
    for text, frame in zip(ax.texts, frames, strict=True):
        assert frame.count_contains(boxes[text].corners()) == 4
        assert frame.count_overlaps(frames) == 1


def test_names_are_text_in_svg():
    svg = io.StringIO()
    with plt.rc_context({"svg.fonttype": "none"}):
        rfcv.plot.importance([1, 2], ["<script>", "$x$"]).savefig(svg, format="svg")
    assert ">&lt;script&gt;<" in svg.getvalue()
    assert ">$x$<" in svg.getvalue()
