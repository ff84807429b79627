"""Every fit reaches the core by one route, on which similar candidates share their trees."""

import pytest
import rfcv
from rfcv import DecisionTreeRegressor, GridSearchCV, RandomForestRegressor, _core, cross_validate
from sklearn.pipeline import make_pipeline


class Doubled(RandomForestRegressor):
    def predict(self, X):
        return 2 * super().predict(X)


FITS = {
    "tree": lambda *data: DecisionTreeRegressor().fit(*data),
    "forest": lambda *data: RandomForestRegressor().fit(*data),
    "search": lambda *data: GridSearchCV(DecisionTreeRegressor(), {"max_depth": [1]}).fit(*data),
    "folds": lambda *data: cross_validate(RandomForestRegressor(), *data),
    "cp folds": lambda *data: cross_validate(DecisionTreeRegressor(cp="best"), *data),
    "subclass": lambda *data: cross_validate(Doubled(), *data),
    "pipeline": lambda *data: cross_validate(make_pipeline(RandomForestRegressor()), *data),
    "comparison": lambda *data: rfcv.compare({"tree": DecisionTreeRegressor()}, *data),
    "curve": lambda *data: rfcv.learning_curve(DecisionTreeRegressor(), *data),
    "bootstrap": lambda *data: rfcv.bootstrap_error(DecisionTreeRegressor(), *data),
}


@pytest.mark.parametrize("fit", FITS)
def test_no_growth_sees_every_kind_of_fit(houses, no_growth, fit):
    with pytest.raises(pytest.fail.Exception, match="trees were grown"):
        FITS[fit](houses, "price")


@pytest.fixture
def core_fits(monkeypatch):
    """Each call of `_core.fit`, as its number of splits and its candidates' families."""
    calls, fit = [], _core.fit

    def record(dataset, splits, candidates, *args, **kwargs):
        calls.append((len(splits), _core.growth_families(candidates)))
        return fit(dataset, splits, candidates, *args, **kwargs)

    monkeypatch.setattr(_core, "fit", record)
    return calls


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (RandomForestRegressor(), {"n_estimators": [2, 3, 5]}),
        (RandomForestRegressor(3), {"max_depth": [1, 3, None]}),
        (RandomForestRegressor(3), {"min_samples_split": [2, 10, 30]}),
        (RandomForestRegressor(3), {"ccp_alpha": [0.0, 0.01, 0.1]}),
        (DecisionTreeRegressor(), {"cp": [None, 0.0, 0.05]}),
        (RandomForestRegressor(), [{"n_estimators": [2, 3]}, {"max_depth": [2]}]),
    ],
    ids=str,
)
def test_candidates_that_differ_in_size_share_one_growth(houses, core_fits, model, grid):
    GridSearchCV(model, grid, cv=4).fit(houses, "price")
    # One call scores all the candidates on all the folds, and another fits the winner.
    assert core_fits == [(4, [[0, 1, 2]]), (1, [[0]])]


def test_candidates_that_split_differently_grow_apart(houses, core_fits):
    grid = {"max_depth": [2, None], "max_features": [1, 2]}
    GridSearchCV(RandomForestRegressor(3), grid, cv=4).fit(houses, "price")
    # The job lists each family's members together.
    assert core_fits[0] == (4, [[0, 1], [2, 3]])
