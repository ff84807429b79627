"""What a notebook shows, and when matplotlib is imported."""

import os
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
import rfcv

NAME = '<script>alert("$x$")</script>&'
RNG = np.random.default_rng(0)
TABLE = pl.DataFrame(
    {NAME: RNG.normal(size=60), "y": [NAME, "other"] * 30, "fold": [NAME, "b", "c"] * 20}
)
TREE = rfcv.DecisionTreeClassifier(features=[NAME])
TAGS = {"div", "table", "tr", "th", "td", "span", "pre"}


def cells(shown):
    page = ElementTree.fromstring(shown._repr_html_())
    return [["".join(cell.itertext()) for cell in row] for row in page.iter("tr")]


@pytest.mark.parametrize(
    "make",
    [
        lambda: rfcv.cross_validate(TREE, TABLE, "y", cv="fold"),
        lambda: rfcv.compare({NAME: TREE, "other": TREE}, TABLE, "y"),
        lambda: rfcv.GridSearchCV(TREE, {"features": [[NAME], ["fold"]]}).fit(TABLE, "y"),
        lambda: rfcv.DecisionTreeClassifier().fit(TABLE, "y"),
        lambda: rfcv.RandomForestRegressor(5, features=[NAME]).fit(TABLE, np.arange(60)),
    ],
)
def test_names_stay_text_and_colours_are_the_themes(make):
    page = ElementTree.fromstring(make()._repr_html_())
    assert {element.tag for element in page.iter()} <= TAGS
    assert NAME in "".join(page.itertext())
    assert not any("$x$" in text for text in page.itertext()), "MathJax would typeset it"
    rules = {rule for element in page.iter() for rule in element.get("style", "").split(";")}
    colours = {rule for rule in rules if rule.startswith(("color", "background"))}
    assert colours == {"color:inherit", "background:none"}


def test_a_result_shows_its_figures_and_notes():
    result = rfcv.cross_validate(TREE, TABLE, "y", scoring="brier")
    header, brier, *_ = cells(result)
    assert brier[header.index("held-out")] == f"{result.summary['mean'][0]:.3f}"
    assert "out-of-bag" not in header
    assert result.notes[0] in "".join(ElementTree.fromstring(result._repr_html_()).itertext())


def test_a_search_shows_its_winner_whatever_its_rank():
    grid = {"max_depth": range(1, 16)}
    search = rfcv.GridSearchCV(TREE, grid, select="one_se").fit(TABLE, "y")
    _, *rows = cells(search)
    [chosen] = [row for row in rows if "chosen" in row[0]]
    assert chosen[1:3] == [str(search.best_params_["max_depth"]), f"{search.best_score_:.3f}"]
    assert len(rows) <= 11


def test_a_forest_shows_what_it_learned_also_once_loaded(tmp_path):
    forest = rfcv.RandomForestClassifier(20).fit(TABLE, "y")
    facts = dict(cells(forest))
    assert facts["parameters"] == "n_estimators=20"
    assert f"accuracy {forest.oob_score_:.3f}" in facts["out-of-bag"]
    forest.save(tmp_path / "model")
    loaded = rfcv.load(tmp_path / "model")
    assert dict(cells(loaded)) == facts
    assert "out-of-bag" not in dict(cells(loaded.set_params(threshold={"other": 0.1})))


def test_unfitted_models_show_as_text():
    assert TREE._repr_html_() is None
    assert rfcv.GridSearchCV(TREE, {})._repr_html_() is None


SESSION = """
import sys, rfcv
tree = rfcv.DecisionTreeRegressor().fit([[1], [2]], [1.0, 2.0])
tree._repr_html_()
assert "matplotlib" not in sys.modules

sys.modules["matplotlib"] = None
result = rfcv.cross_validate(rfcv.DecisionTreeClassifier(), [[1], [2]] * 5, [0, 1] * 5)
for call in [tree.plot, lambda: rfcv.plot.importance([1]), lambda: result.plot("confusion")]:
    try:
        call()
    except ImportError as error:
        print(error)
del sys.modules["matplotlib"]

from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from matplotlib.figure import Figure
shell = InteractiveShell.instance(user_ns={"tree": tree})
shell.enable_gui = lambda gui: None
shell.enable_matplotlib("inline")
shown = []
shell.display_formatter.formatters["image/png"].for_type(Figure, shown.append)
for cell in ["tree.plot()", "figure = tree.plot()", "figure", "tree.plot(); tree.plot()"]:
    with capture_output():
        shell.run_cell(cell)
    print(len(shown))
    shown.clear()
"""


def test_matplotlib_is_optional_and_each_figure_shows_once(tmp_path):
    env = os.environ | {"IPYTHONDIR": str(tmp_path)}
    session = subprocess.run(
        [sys.executable, "-c", SESSION], env=env, capture_output=True, text=True
    )
    assert session.returncode == 0, session.stderr
    lines = session.stdout.splitlines()
    assert all("pip install matplotlib" in line for line in lines[:3])
    assert lines[3:] == ["1", "1", "1", "2"]
