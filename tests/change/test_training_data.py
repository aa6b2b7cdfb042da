"""What changed in the training data, and the causes of a harmed group or class."""

import folders
import numpy as np
import polars as pl
import pytest
from stories import as_table, noisy, people, where

import bordercase as bc

TABLE, DESERVES, ODDS = people(4000)
TRAIN = as_table(*(people(4000, seed=1)[n] for n in (0, 2, 1)))
OTHER_ROWS = as_table(*(people(4000, seed=2)[n] for n in (0, 2, 1))).with_columns(
    pl.col("id") + 9000
)
LIMA, FIELDS = pl.col("town") == "Lima", TABLE.columns


def read(table):
    return bc.Predictions(table.drop(FIELDS), items=table[FIELDS])


def compared(new_train, new=ODDS, old_train=TRAIN):
    sides = as_table(TABLE, ODDS, DESERVES), as_table(TABLE, new, DESERVES)
    return bc.compare(*map(read, sides), old_train=read(old_train), new_train=read(new_train))


@pytest.mark.parametrize("rows", [TRAIN, OTHER_ROWS], ids=["the same rows", "other rows"])
@pytest.mark.parametrize(
    ("change", "field", "kinds", "words"),
    [
        (pl.col("age") / 5, "age", ["rescaled"], "divided by"),
        (pl.col("income") * 100, "income", ["rescaled"], "multiplied by"),
        (pl.col("town").replace("Oslo", "Rome"), "town", ["value gone"], "“Oslo” of town is gone"),
        (pl.col("town").replace("Oslo", "OSL"), "town", ["value gone", "value new"], "“OSL”"),
        (
            pl.when(LIMA).then(None).otherwise("age").alias("age"),
            "age",
            ["missing"],
            "is missing in",
        ),
    ],
)
def test_a_field_that_changed_is_named(rows, change, field, kinds, words):
    result = compared(rows.with_columns(change))
    found = [each for each in result.data_changes.fields if each.change != "rewritten"]
    assert [(each.field, each.change) for each in found] == [(field, kind) for kind in kinds]
    assert words in result.to_markdown()


def test_the_factor_is_exact_in_the_same_rows():
    [change] = compared(TRAIN.with_columns(pl.col("age") / 5)).data_changes.fields
    assert change.text == "age was divided by 5 in all of the rows that both sets have"


@pytest.mark.parametrize("rows", [TRAIN[::2], OTHER_ROWS, pl.concat([TRAIN, OTHER_ROWS])])
def test_more_or_fewer_rows_of_the_same_kind_change_nothing(rows):
    assert compared(rows).data_changes[:2] == ((), ())


@pytest.mark.parametrize(
    ("dropped", "text"),
    [
        (pl.col("age") >= 50, "Rows where age is over 49"),
        (LIMA & (pl.col("sex") == "male"), "Rows where sex is male and town is Lima"),
        (LIMA & (pl.col("label") == "yes"), "Rows labelled “yes” where town is Lima"),
    ],
)
def test_the_group_that_lost_its_rows_is_named(dropped, text):
    [lost] = compared(TRAIN.filter(~dropped)).data_changes.lost
    assert lost.text.startswith(f"{text}: ")
    assert (lost.old_rows, lost.new_rows) == (len(TRAIN.filter(dropped)), 0)


def test_markdown_hides_the_value_of_a_few_lost_rows_unless_it_names_it_as_harmed():
    lost = LIMA & (pl.col("label") == "yes")
    new_train = pl.concat([TRAIN, OTHER_ROWS]).filter(~lost)
    old_train = pl.concat([TRAIN.filter(~lost).head(1000), TRAIN.filter(lost).head(15)])
    for harm, value in (0, "a rare value"), (9, "Lima"):
        new = ODDS - harm * where(TABLE, LIMA)
        markdown = compared(new_train, new, old_train).to_markdown()
        assert f"Rows labelled “yes” where town is {value}: 15 in the old" in markdown


def test_a_harmed_group_and_a_harmed_class_have_causes():
    decoys = pl.col("id") % 9 == 0
    spoilt = TRAIN.with_columns(label=pl.when(LIMA | decoys).then(pl.lit("no")).otherwise("label"))
    summary = compared(spoilt, ODDS - 9 * where(TABLE, LIMA)).summary()
    group, guilty = summary["groups"][0], TRAIN.filter(LIMA, label="yes")["id"]
    assert len(group["causes"]) == 50
    assert set(group["causes"]) <= set(guilty)
    assert (group["training_rows"]["old_rows"], group["training_rows"]["new_rows"]) == (
        len(guilty),
        0,
    )
    assert set(summary["by_class"][1]["causes"]) <= set(summary["training"]["relabelled"]) != set()


def test_everything_is_the_same_beyond_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("bordercase.sources.opening.WHOLE_CELLS", 0)
    monkeypatch.setattr("bordercase.change.paired_fields.BLOCK_ROWS", 900)
    rows = np.r_[np.arange(4000), np.arange(500)]
    table = TABLE.with_columns(customer=pl.int_range(pl.len()) // 3)[rows]
    old = as_table(table, noisy(ODDS, 0)[rows], DESERVES[rows])
    new = as_table(table, (ODDS - 9 * where(TABLE, LIMA))[rows], DESERVES[rows]).reverse()
    tables = old, new, TRAIN, TRAIN.filter(~LIMA).with_columns(pl.col("age") / 5)
    paths = [folders.cut(each, tmp_path / str(n)) for n, each in enumerate(tables)]

    def run(door):
        shown = [[*FIELDS, "customer"], ["town"], FIELDS, FIELDS]
        old, new, *train = (door(path, show=own) for path, own in zip(paths, shown, strict=True))
        return bc.compare(
            old,
            new,
            by="sex",
            unit="customer",
            costs={"yes": 2},
            old_train=train[0],
            new_train=train[1],
        )

    expected = run(bc.read_predictions)
    assert expected.copies
    assert expected.harms[0].causes
    folders.assert_same(run(bc.open_predictions), expected)
