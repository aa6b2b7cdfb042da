"""Repeated rows count once in every test, and rows that only look equal do not."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import samples
from sklearn.ensemble import HistGradientBoostingClassifier
from stories import compared, noisy, people, predictions, sigmoid, where

import bordercase as bc

ROWS = 1500
TABLE, DESERVES, ODDS = people(ROWS)
FIVE_TIMES = np.random.default_rng(0).permutation(np.repeat(np.arange(ROWS), 5))
ITEMS = {
    "fields": {"items": TABLE},
    "texts": {"items": [f"text {n}" for n in range(ROWS)]},
    "images": {"items": samples.images(ROWS)},
    "features": {"features": np.random.default_rng(0).normal(size=(ROWS, 6))},
}


def statistics(result):
    parts = [*result.by_class, *sorted(result.regions, key=lambda region: region.name)]
    return [result.p_value, *(each.p_value for each in parts), *result.accuracy_change]


def test_equal_scores_make_copies():
    old, new = predictions(noisy(ODDS, 0), DESERVES), predictions(noisy(ODDS, 1, 1.5))
    once, repeated = bc.compare(old, new), bc.compare(old[FIVE_TIMES], new[FIVE_TIMES])
    assert statistics(repeated) == pytest.approx(statistics(once))
    assert (repeated.broken, repeated.copies) == (5 * once.broken, 4 * once.changed)


@pytest.mark.parametrize("kind", ITEMS)
def test_equal_items_make_copies_where_the_scores_say_nothing(kind):
    old, new = (np.where(noisy(ODDS, n, 1 + n) > 0, 2.0, -2.0) for n in range(2))
    old, new = predictions(old, DESERVES, **ITEMS[kind]), predictions(new)
    once, repeated = bc.compare(old, new), bc.compare(old[FIVE_TIMES], new[FIVE_TIMES])
    assert statistics(repeated) == pytest.approx(statistics(once))


def test_equally_good_models_seldom_trip_when_each_row_is_there_five_times():
    def trips(seed):
        old, new = (noisy(ODDS, seed + n, 1)[FIVE_TIMES] for n in (0, 500))
        return bool(compared(old, new, DESERVES[FIVE_TIMES]).failures("worse"))

    assert sum(map(trips, range(100))) <= 2


@pytest.mark.parametrize("coarse", ["leaves", "hundredths", "fields", "placeholder"])
def test_rows_that_are_equal_only_coarsely_are_no_copies(coarse):
    leaves, items = (ODDS * 5).round() / 5 + 0.01, None
    if coarse == "hundredths":
        proba = (1 / (1 + np.exp(-ODDS))).round(2)
        result = bc.compare(proba, (proba / 2).round(2), labels=DESERVES.astype(int))
    else:
        items = {"fields": TABLE["sex", "age"], "placeholder": ["no text"] * ROWS}.get(coarse)
        result = compared(leaves, leaves - 2, DESERVES, items)
    assert (result.copies, result.verdict) == (0, "worse")


@pytest.mark.parametrize("show", [True, None])
@pytest.mark.parametrize("seed", range(4))
def test_rows_in_one_pure_leaf_of_small_models_are_no_copies(seed, show):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"age": rng.integers(18, 80, 3000), "income": rng.normal(55, 25, 3000)})
    repaid = table["income"] + rng.normal(0, 8, 3000) > 45
    old, new = (
        HistGradientBoostingClassifier(max_iter=20, max_depth=3).fit(table[:1500], labels[:1500])
        for labels in (repaid, repaid & (table["age"] < 70))
    )
    scored = bc.Predictions.from_model(old, table[1500:], labels=repaid[1500:], show=show)
    result = bc.compare(scored, bc.Predictions.from_model(new, table[1500:]))
    assert (result.copies, result.verdict) == (0, "worse")


def test_rows_with_other_fields_are_no_copies_where_both_models_have_the_same_pure_leaves():
    leaves = (ODDS * 10).round() / 10 + 0.01
    result = compared(leaves, leaves - 2, leaves > 0.5, TABLE)
    assert (result.copies, result.verdict) == (0, "worse")


@pytest.mark.parametrize("odd", ["a field differs", "the old scores are coarse"])
def test_copies_that_look_like_leaves_are_known_by_their_repeated_mistakes(odd):
    rng = np.random.default_rng(0)
    rows = np.repeat(np.arange(ROWS), rng.integers(1, 12, ROWS))
    old, new, items = noisy(ODDS, 0, 1), noisy(ODDS, 500, 1), None
    if odd == "a field differs":
        items = TABLE[rows].with_columns(time=rng.random(len(rows)))
    else:
        old = np.floor(old) + 0.5123
    result = compared(old[rows], new[rows], DESERVES[rows], items)
    assert result.changed - result.copies == compared(old, new, DESERVES).changed


def test_one_row_that_is_there_many_times_is_one_broken_row():
    row = np.flatnonzero(DESERVES & (ODDS > 0))[0]
    rows = np.r_[np.arange(ROWS), np.full(200, row)]
    new = np.where(np.arange(ROWS) == row, -1.2345, ODDS)
    result = compared(ODDS[rows], new[rows], DESERVES[rows], TABLE[rows])
    assert (result.broken, result.verdict) == (201, "no clear change")


def test_a_unit_counts_once_for_the_whole_for_classes_and_for_groups():
    def verdict(customers, **options):
        table = TABLE.with_columns(customer=customers)
        return compared(
            ODDS, np.where(lima, -ODDS, ODDS), DESERVES, table, by="town", **options
        ).verdict

    lima, number = where(TABLE, pl.col("town") == "Lima"), np.arange(ROWS)
    three = np.where(lima, -1 - number % 3, number)
    assert (verdict(three), verdict(three, unit="customer")) == ("worse", "no clear change")
    assert verdict(number // 5, unit="customer") == "worse"
    assert verdict(pl.Series(np.where(lima, np.nan, number)), unit="customer") == "worse"


@pytest.mark.parametrize("digits", [2, 1, None])
def test_a_repeated_table_is_noticed_though_its_scores_and_its_fields_are_coarse(digits):
    def compare(rows):
        sides = (sigmoid(noisy(ODDS, n, 1 + n))[rows] for n in range(2))
        old, new = (
            pl.DataFrame({"score": p.round(digits)} if digits else {"predicted": (p > 0.5) * 1})
            for p in sides
        )
        old = old.with_columns(TABLE[rows], label=DESERVES[rows] * 1)
        return bc.compare(old, new, show=["sex", "town"])

    once, repeated = compare(np.arange(ROWS)), compare(FIVE_TIMES)
    assert (once.copies, repeated.copies) == (0, 4 * once.changed)
    assert statistics(repeated) == pytest.approx(statistics(once))


def test_coarse_scores_and_coarse_fields_together_tell_copies():
    rows = np.repeat(np.arange(ROWS), np.random.default_rng(0).integers(1, 9, ROWS))
    old, new = (sigmoid(noisy(ODDS, n, 1)).round(2) for n in range(2))
    known = {"labels": DESERVES[rows] * 1, "items": TABLE["sex", "age"][rows]}
    result = bc.compare(bc.Predictions(old[rows], **known), new[rows])
    assert result.changed - result.copies == bc.compare(old, new).changed


@pytest.mark.parametrize("form", [list, np.array, pl.Series, pd.Series])
def test_by_and_unit_may_be_given_as_values(form):
    lima, number = where(TABLE, pl.col("town") == "Lima"), np.arange(ROWS)
    sides = ODDS, np.where(lima, -ODDS, ODDS), DESERVES, TABLE["sex", "age"]
    by = {"town": form(TABLE["town"].to_list())}
    assert compared(*sides, by=by).groups[0].where == "town is Lima"
    assert compared(*sides, by=TABLE["town"]).groups[0].where == "town is Lima"
    three = form(np.where(lima, -1 - number % 3, number).tolist())
    assert compared(*sides, by=by, unit=three).verdict == "no clear change"
    with pytest.raises(bc.InputError, match="1,500"):
        compared(*sides, unit=three[1:].to_numpy() if form is pd.Series else three[1:])
