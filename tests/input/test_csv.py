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
    return DecisionTreeRegressor(max_depth=4).fit(frame, "price").predict(frame)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("\ufeff" + csv(), {}),
        (csv().replace("\n", "\r\n"), {}),
        (csv(missing="NaN"), {}),
        (csv(missing="NA"), {"null_values": "NA"}),
        (csv(";", ","), {"separator": ";", "decimal_comma": True}),
    ],
    ids=["byte-order mark", "CRLF", "NaN", "NA", "continental"],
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
        (csv().replace(",a,", ", a ,", 1), {}, "'town' holds both.*strip_chars"),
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
        (csv() + ",,\n,,\n", {}, "'price'.*missing.*2 rows.*drop_nulls"),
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
        assert_array_equal(DecisionTreeRegressor().fit(frame, rows).predict(frame), rows)


@pytest.mark.parametrize(
    ("role", "cell", "cause"),
    [("y", "a ", "padding"), ("y", "NA", "null_values"), ("groups", " b", "padding")],
)
def test_misread_classes_and_groups_are_refused_unless_they_are_meant(role, cell, cause):
    frame = pl.read_csv(("x,kind,other\n" + "1,a,0\n2,b,1\n" * 5 + f"3,{cell},0\n").encode())
    roles = {"y": "other", role: "kind"}
    with pytest.raises(ValueError, match=f"{role} .column 'kind'.*{cause}"):
        DecisionTreeClassifier().fit(frame, **roles)
    DecisionTreeClassifier().fit(frame.cast({"kind": pl.Categorical}), **roles)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "classes",
    [["EU", "APAC"] * 20 + ["NA"], ["Europe", "Asia", "NA"] * 5, ["a", " ", "\t", ""]],
    ids=["among codes", "as common as the others", "blanks"],
)
def test_classes_that_only_look_misread_are_kept(classes):
    frame = pl.DataFrame({"x": range(len(classes)), "kind": classes})
    assert DecisionTreeClassifier().fit(frame, "kind").predict(frame).tolist() == classes


def test_one_padded_twin_among_many_names_is_no_reason_to_refuse():
    names = [f"n{number}x" for number in range(500)] + ["n0x "]
    frame = pl.DataFrame({"name": names, "y": range(501)})
    assert DecisionTreeRegressor().fit(frame, "y").get_n_leaves() == 501
