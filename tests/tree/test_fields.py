import numpy as np
import polars as pl
import pytest
import samples

import bordercase as bc
from bordercase.schema.values import FEW_CELLS
from bordercase.tree.categories import Categories
from bordercase.tree.fields import Category, Number, as_text, field_of


def rows_of(count, seed):
    positive, table = samples.people(count, seed)
    return bc.Predictions(positive, ["no", "yes"], items=table)


@pytest.fixture(scope="module")
def people_tree():
    return bc.build_tree(rows_of(2000, 0))


def test_shown_fields_make_supports_resemble_their_rows(people_tree):
    new = rows_of(500, 1)

    def shared(tree):
        supports = tree.cases.items.fields[tree.explain(new).found.cases[0]]
        return np.mean(
            [new.items.fields[n].eq_missing(supports[n]).mean() for n in ("job", "town", "pet")]
        )

    by_scores = bc.build_tree(rows_of(2000, 0), space="scores")
    assert people_tree.space.name == "fields"
    assert shared(people_tree) > shared(by_scores) + 0.2
    assert people_tree.explain(new).fidelity > 0.97
    assert "resembles" in people_tree.explain(new)[0].sentence
    assert "is scored like" in by_scores.explain(new)[0].sentence


def test_fields_as_text_give_what_typed_fields_do(people_tree):
    positive, table = samples.people(200, 1)
    as_text = table.cast(pl.String).select(reversed(table.columns))
    tables = [
        people_tree.explain(bc.Predictions(positive, items=t)).to_polars() for t in (table, as_text)
    ]
    assert tables[0].equals(tables[1])


def test_a_field_shared_with_the_support_comes_first_and_then_those_that_differ_most():
    table = {"same": ["x"] * 4, "age": [30, 50, 70, 90], "town": ["Oslo", "Lima", "Rome", "Bern"]}
    tree = bc.build_tree(bc.Predictions([0.1, 0.9, 0.2, 0.8], items=table), shareable=[1, 1, 1, 0])
    row = bc.Predictions([0.9], items={"same": ["x"], "age": [50], "town": ["Pisa"]})
    assert [field[:2] for field in tree.explain(row)[0].fields] == [
        ("age", (False, True)),
        ("town", (True, True)),
        ("same", (False, False)),
    ]


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["1", "2.5", "9"], Number),
        (["007", "010", "020"], Category),
        ([0, 1, 0], Category),
        ([None] * 3, Category),
    ],
)
def test_codes_and_flags_are_no_numbers(values, kind):
    assert type(field_of(pl.Series("x", values))) is kind


def test_a_numbers_scale_is_too_coarse_to_give_a_row_away():
    field = field_of(pl.Series("salary", [41_337, 52_901, 48_113]))
    assert (field.centre, field.scale) == (49_152, 4096)


def test_rows_without_the_fields_are_refused(people_tree):
    with pytest.raises(bc.InputError, match="lack 'age', 'job'"):
        people_tree.explain([0.3])


def test_a_text_where_the_tree_has_numbers_is_a_gap_only_if_it_says_so():
    scores, table = samples.people(400)
    tree = bc.build_tree(bc.Predictions(scores, items=table), method="plain")

    def explained(age):
        fields = table[:1].with_columns(age=pl.lit(age, pl.String))
        return tree.explain(bc.Predictions(scores[:1], items=fields)).to_polars()

    assert explained("NA").equals(explained(None))
    with pytest.raises(bc.InputError, match=r"numbers in the field 'age', but a row has '\(31\)'"):
        explained("(31)")


@pytest.mark.parametrize(
    "cell",
    [
        *("Oslo", " Oslo", "Oslo\u00a0", "Oslo\n", "", " ", None, "True", "FALSE", "true"),
        *("7.0", "-7.00", "7.5", "2024-01-02T03:04:05", "2024-01-02 00:00:00.000", "x 00:00:00"),
        *(7.0, 1e22, True),
    ],
)
def test_a_value_is_spelt_alike_alone_and_among_many(cell):
    alone, many = pl.Series([cell]), pl.Series([cell] * (FEW_CELLS + 1))
    assert as_text(alone)[0] == as_text(many)[0]
    assert Categories.of(alone)[1:] == Categories.of(many)[1:]


@pytest.mark.parametrize("times", [1, FEW_CELLS])
@pytest.mark.parametrize("cells", [[-0.0, 0.0], ["-0", "0"]])
def test_zero_is_one_category_with_either_sign(cells, times):
    assert Categories.of(pl.Series(cells * times)).spellings == ["0"]


@pytest.mark.parametrize("times", [1, FEW_CELLS])
def test_values_that_are_spelt_alike_are_one_category(times):
    known = Categories.of(pl.Series(["7.0", "a", None, " 7", "", "a"] * times))
    assert (known.codes.tolist(), known.spellings) == ([0, 1, 2, 0, 2, 1] * times, ["7", "a", None])
