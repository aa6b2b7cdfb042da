"""A table's odd values are flagged and named, whatever the number of classes."""

import json

import numpy as np
import polars as pl
import pytest
import samples
import unseen

import bordercase as bc
from bordercase.cli import main


def people(count, seed):
    proba, table = samples.people(count, seed)
    rng = np.random.default_rng(seed + 100)
    return proba, table.with_columns(
        income=rng.lognormal(10, 0.4, count).round(),
        email=pl.format("{}-{}@example.org", pl.int_range(count), pl.lit(seed)),
        seen=pl.date(2020 + seed, 1, 1) + pl.duration(days=pl.int_range(count) % 300),
    )


def rows_of(proba, table):
    return bc.Predictions(proba, items=table)


def spoilt(table, field, value):
    """The first 50 rows get this value."""
    return table.with_columns(
        pl.when(pl.int_range(pl.len()) < 50).then(value).otherwise(field).alias(field)
    )


@pytest.fixture(scope="module")
def calibrated():
    return unseen.build(rows_of(*people(3000, 1)), rows_of(*people(2000, 2)))


def test_ordinary_rows_keep_the_promise_though_their_ids_and_dates_are_new(calibrated):
    flags = calibrated.novelty(rows_of(*people(5000, 3)))
    assert flags.novel.mean() < 0.017
    assert (flags.uses, flags.beyond_chance) == ("fields", False)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("age", pl.col("age") * 10),
        ("income", pl.col("income") * 10),
        ("age", pl.lit(None)),
        ("job", pl.lit("<diver>")),
    ],
)
def test_an_odd_value_is_flagged_and_its_field_is_named(calibrated, field, value):
    proba, table = people(1000, 3)
    flags = calibrated.novelty(rows_of(proba, spoilt(table, field, value)))
    assert (flags.to_polars()["field"][:50] == field).sum() >= 47
    assert flags.summary()["fields"][0]["field"] == field
    assert f"a value of “{field}”" in flags.sentence
    assert "<diver>" not in flags.to_html()


def test_a_table_with_too_few_distinct_rows_for_a_centre_still_flags_a_new_category():
    train, holdout, new = (people(1000, seed) for seed in range(3))
    tree = unseen.build(
        *(rows_of(proba, table.select("job", "pet")) for proba, table in (train, holdout))
    )
    table = spoilt(new[1], "job", pl.lit("diver")).with_columns(pl.col("pet").fill_null("NaN"))
    assert tree.novelty(rows_of(new[0], table)).flagged.tolist() == list(range(50))


def test_one_row_names_its_field(calibrated):
    proba, table = people(1, 3)
    flags = calibrated.novelty(rows_of(proba, table.with_columns(age=400)))
    assert "It has a value of “age”" in flags.sentence
    assert flags.odd_values(flags.fields[0], 3) == [(0, 400)]


def test_a_whole_column_in_another_unit_is_a_mismatch_that_names_it(calibrated):
    proba, table = people(200, 3)
    flags = calibrated.novelty(rows_of(proba, table.with_columns(pl.col("age") * 12)))
    assert flags.sentence.startswith("The input does not match the tree")
    assert "“age”" in flags.sentence


def test_two_classes_cannot_do_without_their_fields(calibrated):
    proba, table = people(100, 3)
    with pytest.raises(bc.InputError, match="these lack 'age'"):
        calibrated.novelty(rows_of(proba, table.drop("age")))
    with pytest.raises(bc.InputError, match="these lack 'age', 'job'"):
        calibrated.novelty(proba)


@pytest.mark.parametrize("named", [False, True])
def test_raw_columns_as_features_need_no_standardising(named):
    def rows(seed, times=1):
        proba, table = people(2000, seed)
        columns = spoilt(table.select("income", "age"), "age", pl.col("age") * times)
        return bc.Predictions(proba, features=columns if named else columns.to_numpy())

    flags = unseen.build(rows(1), rows(2)).novelty(rows(3, times=10))
    assert (flags.to_polars()["field"][:50] == ("age" if named else "feature 1")).all()
    assert flags.novel[50:].mean() < 0.02


def test_the_commands_read_a_table_of_two_classes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["train", "holdout", "new"]):
        proba, table = samples.people(1000, seed)
        table = spoilt(table, "town", pl.lit("Pune")) if name == "new" else table
        table.with_columns(p_no=1 - proba, p_yes=proba).write_csv(f"{name}.csv")
    for line in (
        "build train.csv --holdout holdout.csv --show age,job,town --method stitch -o a.cases",
        "novelty a.cases new.csv",
        "novelty a.cases new.csv --json",
    ):
        with pytest.raises(SystemExit) as stopped:
            main(line.split())
        assert not stopped.value.code
        printed = capsys.readouterr().out
        assert line != "novelty a.cases new.csv" or "Pune" in printed
    assert json.loads(printed)["fields"] == [{"field": "town", "rows": 50}]
