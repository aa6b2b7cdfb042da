import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
import samples

import bordercase as bc
from bordercase.change.field_table import FieldTable
from bordercase.change.slices import find_slices
from bordercase.tree.fields import Category, as_number, detect_field
from bordercase.tree.time_fields import written_time

RNG = np.random.default_rng(0)
DAYS = RNG.integers(1500, size=600)
SCORES = 1 / (1 + np.exp((750 - DAYS) / 150 + RNG.normal(size=600)))
DATES = [dt.date(2020, 1, 1) + dt.timedelta(int(days)) for days in DAYS]
NOON = dt.datetime(2024, 2, 29, 12, 30, tzinfo=dt.UTC).timestamp()


def build(values, **options):
    return bc.build_tree(bc.Predictions(SCORES, items={"when": values}), method="plain", **options)


@pytest.mark.parametrize(
    ("text", "kind", "seconds"),
    [
        ("1970-01-02", "date", 86_400),
        ("1969-12", "date", -31 * 86_400),
        ("2024-02-29 12:30", "date", NOON),
        (" 2024-02-29T12:30:00.250Z", "date", NOON + 0.25),
        ("2024-02-29 18:00:00+05:30", "date", NOON),
        ("2024-02-29T04:30:00.000000-0800", "date", NOON),
        ("2023-02-29", "date", None),
        ("01/02/2024", "date", None),
        ("20240229", "date", None),
        ("09:30:01.5", "duration", 34_201.5),
        ("-1 day, 23:00:00", "duration", -3600),
        ("-2 days +12:00:00", "duration", -129_600),
        ("3 days", "duration", 259_200),
        ("P1DT2H0M4.5S", "duration", 93_604.5),
        ("-PT90S", "duration", -90),
        ("P1M", "duration", None),
        ("P", "duration", None),
        ("", "duration", None),
    ],
)
def test_times_are_read_as_seconds(text, kind, seconds):
    assert as_number(pl.Series([text]), kind).item() == seconds
    if seconds is not None:
        assert as_number(pl.Series([written_time(seconds, kind)]), kind).item() == seconds


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (DATES, "date"),
        (pl.Series(DATES).cast(pl.Datetime("ns")).dt.replace_time_zone("Asia/Tokyo"), "date"),
        (pd.Series(pd.to_datetime(DATES)).where(DAYS % 9 > 0), "date"),
        (np.array(DATES, "datetime64[D]"), "date"),
        ([date.isoformat() if date.day > 2 else "NA" for date in DATES], "date"),
        (pd.Series(pd.to_timedelta(DAYS - 100, unit="h")), "duration"),
        (pl.Series(DAYS * 10**8).cast(pl.Duration("us")), "duration"),
        (pl.Series(DAYS * 10**10).cast(pl.Time), "duration"),
    ],
)
def test_every_type_of_time_is_a_number_that_grows_with_it(values, kind):
    tree = build(values)
    assert tree.summary()["time_fields"] == {"when": kind}
    assert tree.notes == []
    fields = bc.Predictions(SCORES, items={"when": values}).items.fields
    seconds = as_number(fields["when"], kind).to_numpy()
    known = ~np.isnan(seconds)
    assert known.mean() > 0.8
    assert np.corrcoef(seconds[known], DAYS[known])[0, 1] == pytest.approx(1)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_dates_in_files_are_compared_by_distance_and_shown_as_dates(tmp_path, suffix):
    table, path = pl.DataFrame({"score": SCORES, "when": DATES}), tmp_path / f"rows.{suffix}"
    getattr(table, "write_" + suffix.replace("jsonl", "ndjson"))(path)
    bc.build_tree(bc.read_predictions(path, show="when")).save(tmp_path / "model.cases")
    tree = bc.load_tree(tmp_path / "model.cases")
    shown = [dt.date.fromisoformat(each.support.item.fields["when"]) for each in tree.explain(path)]
    gaps = [abs((case - row).days) for case, row in zip(shown, DATES, strict=True)]
    assert np.median(gaps) < 70  # as categories, the dates are over 100 days apart


def test_outside_field_space_a_near_date_differs_less_than_a_far_one():
    tree = build(DATES, space="scores")

    def size(date):
        return tree.explain(bc.Predictions([0.5], items={"when": [date]}))[0].fields[0].size

    assert size("2022-01-20") < size("2039-01-01") < 2


def test_a_comparison_names_the_date_from_which_rows_changed():
    table = pl.DataFrame({"when": [str(date) for date in DATES]})
    (found,) = find_slices(FieldTable(table), DAYS > 1100, np.ones(600, np.float32))
    word, date = found.condition.split()
    assert word == "after"
    assert abs((dt.date.fromisoformat(date) - dt.date(2020, 1, 1)).days - 1100) < 40


def test_a_date_that_cannot_be_read_is_refused_by_name():
    with pytest.raises(bc.InputError, match=r"dates in the field 'when'.*'01/02/2024'.*2024-12-31"):
        build(DATES).explain(bc.Predictions([0.5], items={"when": ["01/02/2024"]}))


def test_a_few_dates_among_other_texts_make_no_dates():
    values = ["2024-01-01", "2024-01-02", "2024-01-03", "soon"]
    assert type(detect_field(pl.Series("x", values))) is Category


@pytest.mark.parametrize("space", ["fields", "scores"])
@pytest.mark.parametrize(
    "values", [[f"${days}.00" for days in DAYS], [f"{date:%d/%m/%Y}" for date in DATES]]
)
def test_a_field_whose_texts_nearly_all_differ_is_named(tmp_path, values, space):
    items = samples.people(600)[1].with_columns(odd=pl.Series(values))
    built = bc.build_tree(bc.Predictions(SCORES, items=items), method="plain", space=space)
    built.save(tmp_path / "model.cases")
    tree = bc.load_tree(tmp_path / "model.cases")
    (note,) = tree.summary()["notes"]
    assert "“odd” holds texts that nearly all differ" in note
    assert "holds texts that nearly all differ" in tree.to_html()
    assert "time_fields" not in tree.summary()
