"""A CSV file as people save it gives the clean file's model, or an error that names the cause."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from rfcv import DecisionTreeClassifier, DecisionTreeRegressor


def csv(separator=",", point=".", missing="", pad="", n_rows=40):
    rows = [
        (missing if row == 3 else f"{row * 1.25}", "ab"[row % 2], f"{row % 7 * 0.5}")
        for row in range(n_rows)
    ]
    lines = [f"{pad}{area}{separator}{town}{separator}{price}" for area, town, price in rows]
    header = separator.join(["area", "town", "price"])
    return "\n".join([header, *(line.replace(".", point) for line in lines), ""])


def predictions(text, **options):
    frame = pl.read_csv(text.encode(), **options)
    return DecisionTreeRegressor(max_depth=4).fit(frame, "price").predict(frame[:40])


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("\ufeff" + csv(), {}),
        (csv().replace("\n", "\r\n"), {}),
        (csv(missing="NaN"), {}),
        (csv(missing="NA"), {"null_values": "NA"}),
        (csv(";", ","), {"separator": ";", "decimal_comma": True}),
        (csv().replace(",a,", ", a ,", 1), {}),
        (csv() + ",,\n\n, ,\n", {}),
    ],
    ids=["byte-order mark", "CRLF", "NaN", "NA", "continental", "padding", "blank lines"],
)
def test_a_file_read_rightly_gives_the_clean_result(text, options):
    assert_array_equal(predictions(text, **options), predictions(csv()))


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (csv(missing="NA"), {}, r"'area'.*null_values=\[\"NA\"\].*categorical_features"),
        (csv(missing="NA", n_rows=8), {}, r"'area'.*null_values"),
        (csv(missing="not measured"), {}, r"'area'.*null_values=\[\"not measured\"\]"),
        (csv(pad=" "), {}, r"'area'.*strip_chars.*categorical_features"),
        (csv(pad="$", missing="1"), {}, r"'area'.*symbols"),
        (
            csv().replace(",a,", " m²,a,").replace(",b,", " m²,b,").replace("\n m²", "\n"),
            {},
            "'area'.*symbols",
        ),
        (csv().replace("price", "PRICE"), {}, "Did you mean 'PRICE'"),
        (csv(";"), {}, "no column 'price'.*separator=';'"),
        (csv("\t"), {}, r"no column 'price'.*separator='\\t'"),
        (csv(";", ","), {"separator": ";"}, "'price'.*decimal_comma=True"),
        (csv().replace(",price", ", price"), {}, "Did you mean ' price'"),
        (csv().replace("\n", "\r"), {}, r"no column 'price'.*eol_char='\\r'"),
        ("Homes sold,,\n" + csv(), {}, "no column 'price'.*skip_rows"),
    ],
    ids=range(13),
)
def test_a_misread_file_is_refused_with_its_cause(text, options, cause):
    with pytest.raises(ValueError, match=cause):
        predictions(text, **options)


def test_numbers_as_text_are_categories_when_the_user_says_so():
    codes, y = pl.DataFrame({"code": [str(code) for code in range(50)]}), np.arange(50)
    with pytest.raises(ValueError, match=r"categorical_features=\['code'\]"):
        DecisionTreeRegressor().fit(codes, y)
    assert_array_equal(
        DecisionTreeRegressor(categorical_features=["code"]).fit(codes, y).predict(codes), y
    )
    for frame in (codes.cast(pl.Categorical), codes.select(pl.all().str.zfill(3)), codes[:20]):
        rows = y[: len(frame)]
        tree = DecisionTreeRegressor().fit(pl.concat([frame, frame]), np.tile(rows, 2))
        assert_array_equal(tree.predict(frame), rows)


@pytest.mark.parametrize("mark", ["NA", "?", "N/A", "nan", '""', " null"])
def test_a_rare_class_that_marks_a_missing_value_is_refused_unless_it_is_meant(mark):
    text = "x,kind\n" + "1,yes\n2,no\n" * 5 + f"3,{mark}\n"
    frame = pl.read_csv(text.encode())
    with pytest.raises(ValueError, match=r"y .column 'kind'.*null_values.*pl.Categorical"):
        DecisionTreeClassifier().fit(frame, "kind")
    with pytest.raises(ValueError, match=r"y .column 'kind'.*na_values.*category"):
        DecisionTreeClassifier().fit(frame.to_pandas(), "kind")
    assert (
        len(DecisionTreeClassifier().fit(frame.cast({"kind": pl.Categorical}), "kind").classes_)
        == 3
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "classes",
    [["EU", "APAC"] * 20 + ["NA"], ["Europe", "Asia", "NA"] * 5],
    ids=["among codes", "as common as the others"],
)
def test_classes_that_only_look_misread_are_kept(classes):
    frame = pl.DataFrame({"x": range(len(classes)), "kind": classes})
    assert DecisionTreeClassifier().fit(frame, "kind").predict(frame).tolist() == classes
