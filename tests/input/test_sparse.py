"""A sparse matrix gives the same bits as the dense table, at the cost of its stored cells."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import rfcv
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline


def table(seed, n_rows, n_columns, density=0.02):
    """Mostly zeros, beside negative, missing and repeated values. Column 0 is often filled."""
    rng = np.random.default_rng(seed)
    cells = rng.choice([-2, -0.5, 1, 1, 3, np.nan, 0.25], (n_rows, n_columns))
    cells[:, ::3] = rng.exponential(size=cells[:, ::3].shape)
    filled = rng.random(cells.shape) < density / 2
    filled[:, 0] = rng.random(n_rows) < min(0.7, density * n_columns / 2)
    X = np.where(filled, cells, 0)
    signal = np.nan_to_num(X, nan=2) @ rng.normal(size=n_columns) + rng.normal(0, 0.1, n_rows)
    return X, signal


def classes_of(signal, n_classes):
    return signal.argsort().argsort() * n_classes // len(signal)


def saved(model, folder):
    model.save(folder / "model")
    return (folder / "model").read_bytes()


OPTIONS = [
    {},
    {"min_samples_leaf": 3},
    {"max_features": 1.0},
    {"max_features": 1},
    {"max_leaf_nodes": 9},
    {"min_weight_fraction_leaf": 0.02},
    {"min_impurity_decrease": 1e-3},
    {"categorical_features": [1]},
]


# A dense table keeps the dense search if it has under 256 rows or under 64 columns.
@settings(max_examples=120)
@given(
    seed=st.integers(0, 2**31),
    shape=st.sampled_from([(3, 70), (70, 300), (250, 120), (1500, 63)]),
    kind=st.sampled_from(["RandomForest", "ExtraTrees", "DecisionTree"]),
    n_classes=st.sampled_from([0, 2, 5]),
    options=st.sampled_from(OPTIONS),
    weighted=st.booleans(),
)
def test_the_saved_model_is_that_of_the_dense_table(
    tmp_path_factory, seed, shape, kind, n_classes, options, weighted
):
    X, y = table(seed, *shape, density=0.01)
    options = (
        options | {"random_state": seed} | ({} if "Tree" in kind[-4:] else {"n_estimators": 3})
    )
    if n_classes:
        y, options["criterion"] = classes_of(y, n_classes), ["gini", "entropy"][seed % 2]
    weights = np.random.default_rng(seed).uniform(0.5, 2, len(y)) if weighted else None
    estimator = getattr(rfcv, kind + ("Classifier" if n_classes else "Regressor"))
    dense, sparse = (
        estimator(**options).fit(x, y, weights) for x in (X, scipy.sparse.csr_array(X))
    )
    folder = tmp_path_factory.getbasetemp()
    assert saved(sparse, folder) == saved(dense, folder)


def test_a_dense_table_of_mostly_one_value_grows_the_same_trees():
    X, y = table(0, 600, 150)
    X = np.where(X == 0, np.resize([0, 7, np.nan], 150), X)
    # Rows of no weight leave the trees alone, and make this copy too full to be listed.
    filler = np.random.default_rng(0).normal(size=(200, 150))
    weights = np.repeat([1, 0], [600, 200])
    for estimator in rfcv.RandomForestRegressor, rfcv.ExtraTreesRegressor:
        listed = estimator(5, random_state=0).fit(X, y)
        full = estimator(5, random_state=0).fit(np.vstack([X, filler]), np.resize(y, 800), weights)
        np.testing.assert_array_equal(listed.predict(X + 0.1), full.predict(X + 0.1))


@pytest.mark.parametrize("n_rows", [1, 11, 1023, 1025, 2500])
@pytest.mark.parametrize(("n_columns", "density"), [(100, 0.02), (100, 0.4), (2100, 0.003)])
def test_rows_are_predicted_as_they_are_one_by_one(n_rows, n_columns, density):
    X, y = table(1, 400, n_columns, density)
    model = rfcv.RandomForestClassifier(40).fit(X, classes_of(y, 3))
    new = table(2, n_rows, n_columns, density)[0]
    expected = np.vstack([model.predict_proba(new[at : at + 4]) for at in range(0, n_rows, 4)])
    for rows in new, scipy.sparse.csr_matrix(new):
        np.testing.assert_array_equal(model.predict_proba(rows), expected)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "bsr"])
@pytest.mark.parametrize(
    "dtype", [bool, np.uint8, np.int32, np.int64, np.uint64, np.float32, np.longdouble]
)
def test_every_format_and_type(layout, dtype):
    X, y = table(3, 90, 70)
    X = np.ceil(np.abs(np.nan_to_num(X))).astype(dtype)
    sparse = scipy.sparse.csr_array(X).asformat(layout)
    expected = rfcv.RandomForestRegressor(4, random_state=0).fit(X, y).predict(X)
    model = rfcv.RandomForestRegressor(4, random_state=0).fit(sparse, y)
    np.testing.assert_array_equal(model.predict(sparse), expected)


@pytest.mark.parametrize("first", [2**60, 2**64 - 50])
def test_large_integers_stay_apart(first):
    X = np.zeros((40, 70), np.uint64)
    X[:20, 5] = np.uint64(first) + np.arange(20, dtype=np.uint64)
    y, sparse = np.r_[np.arange(20) % 2, np.zeros(20, int)], scipy.sparse.csr_array(X)
    np.testing.assert_array_equal(rfcv.DecisionTreeClassifier().fit(sparse, y).predict(sparse), y)


def test_unsorted_repeated_and_stored_zero_cells_are_read_by_value_and_left_alone():
    values, columns = np.array([1.0, 2, 3, 0, -1, 1]), np.array([2, 0, 2, 1, 0, 0])
    X = scipy.sparse.csr_matrix((values.copy(), columns.copy(), [0, 3, 4, 6]), (3, 100))
    model = rfcv.DecisionTreeRegressor().fit(X, [1.0, 2, 4])
    np.testing.assert_array_equal(X.indices, columns)
    np.testing.assert_array_equal(X.data, values)
    np.testing.assert_array_equal(model.predict(X.toarray()), [1, 3, 3])


def test_bad_matrices_are_refused():
    X, y = scipy.sparse.csr_array(np.eye(4)), [0, 1, 0, 1]
    model = rfcv.DecisionTreeClassifier().fit(X, y)
    with pytest.raises(ValueError, match="X has 3 features"):
        model.predict(X[:, :3])
    with pytest.raises(ValueError, match="Complex"):
        model.predict(X * 1j)
    X.indices[2] = 9
    with pytest.raises(ValueError, match="out of range"):
        model.predict(X)
    words = rfcv.DecisionTreeClassifier().fit(pl.DataFrame({"word": list("abab")}), y)
    with pytest.raises(TypeError, match="not numbers"):
        words.predict(scipy.sparse.csr_array(np.ones((2, 1))))


def test_validation_tuning_and_explanations_equal_the_dense_table():
    X, y = table(4, 200, 80)
    y = classes_of(y, 2)

    def results(X):
        forest = rfcv.RandomForestClassifier(8, oob_importance=True, features=list(range(1, 80)))
        search = rfcv.GridSearchCV(forest, {"max_depth": [2, None]}, cv=3).fit(X, y)
        validated = rfcv.cross_validate(forest, X, y, cv=3)
        forest.fit(X, y)
        frames = [
            validated.folds,
            search.results_,
            forest.oob_.importance,
            forest.permutation_importance(X, y, n_repeats=2),
            forest.partial_dependence(X, 3),
            rfcv.AutoForestClassifier().fit(X, y).evaluate(X, y),
        ]
        return [*map(repr, frames), forest.shap_values(X).tolist(), validated.notes]

    with pl.Config(tbl_rows=-1, tbl_cols=-1):
        assert results(scipy.sparse.csc_array(X)) == results(X)


@pytest.mark.parametrize("estimator", [rfcv.RandomForestRegressor, rfcv.ExtraTreesRegressor])
def test_training_rows_that_repeat_count_as_copies_do(estimator):
    X, y = table(7, 500, 100)
    X, forest = scipy.sparse.csr_array(X), estimator(3)
    train, test = np.sort(np.random.default_rng(0).integers(400, size=600)), np.arange(400, 500)
    found = rfcv.cross_validate(forest, X, y, cv=[(train, test)]).predictions["prediction"]
    np.testing.assert_array_equal(found, forest.fit(X[train], y[train]).predict(X[test]))


def test_notes_find_a_leak_and_copies_of_rows():
    X, y = table(5, 300, 400)
    y = classes_of(y, 2)
    forest = rfcv.RandomForestClassifier(10)
    leaking = scipy.sparse.csr_array(np.column_stack([X, y]))
    assert any("'x400' predicts" in note for note in rfcv.cross_validate(forest, leaking, y).notes)
    X = table(6, 150, 400, density=0.1)[0]
    twice = scipy.sparse.csr_array(np.vstack([X, X]))
    assert any(
        "cop" in note for note in rfcv.cross_validate(forest, twice, np.tile(y[:150], 2)).notes
    )


def test_text_in_a_pipeline():
    documents, y = [f"{word} day {n}" for n in range(20) for word in ("good", "bad")], [1, 0] * 20
    model = make_pipeline(TfidfVectorizer(), rfcv.RandomForestClassifier(20))
    assert rfcv.cross_validate(model, documents, y).summary["mean"][0] == 1


def test_a_table_far_larger_than_memory_if_dense():
    n_rows, n_columns = 100_000, 1_000_000
    y = np.arange(n_rows) % 2
    columns = np.column_stack([y, np.random.default_rng(0).integers(2, n_columns, n_rows)]).ravel()
    X = scipy.sparse.csr_array(
        (np.ones(2 * n_rows), columns, np.arange(0, 2 * n_rows + 1, 2)), (n_rows, n_columns)
    )
    forest = rfcv.RandomForestClassifier(2, max_features=1.0).fit(X, y)
    assert forest.oob_score_ == forest.score(X, y) == 1


def test_scipy_is_not_imported():
    code = "import sys, rfcv; rfcv.DecisionTreeRegressor().fit([[1], [2]], [1, 2]);"
    code += "print('scipy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
