"""Harm to a group trips the gate, and the group is named."""

import json
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from stories import as_table, compared, named, noisy, people, predictions, where

import bordercase as bc
from bordercase.change.groups.slice_counts import SliceCounts

TABLE, DESERVES, ODDS = people()
LIMA = where(TABLE, pl.col("town") == "Lima") & where(TABLE, pl.col("age") > 55)


def test_a_group_that_is_harmed_behind_a_better_whole_is_named():
    result = compared(noisy(ODDS, 0, 2.5), ODDS - 6 * LIMA, DESERVES, TABLE)
    assert result.verdict == "mixed"
    assert result.failures("worse")[0].startswith(
        "The verdict is mixed: the new model is clearly worse for “yes” rows where town is Lima"
    )
    group = json.loads(json.dumps(result.summary(), allow_nan=False))["groups"][0]
    town, age = group["conditions"]
    assert town == {"field": "town", "op": "==", "value": "Lima"}
    assert (age["field"], age["op"], abs(age["value"] - 55) <= 3) == ("age", ">", True)
    rows = where(TABLE, (pl.col("town") == "Lima") & (pl.col("age") > age["value"])) & DESERVES
    was, now = noisy(ODDS, 0, 2.5)[rows] > 0, (ODDS - 6 * LIMA)[rows] > 0
    counts = {"rows": rows.sum(), "broken": (was & ~now).sum(), "fixed": (now & ~was).sum()}
    assert group.items() >= {**counts, "label": "yes", "verdict": "worse"}.items()
    assert group["broken_ids"] == np.flatnonzero(rows)[was & ~now].tolist()
    assert "town is Lima" in result.sentence


@pytest.mark.parametrize("form", ["classes", "two scores", "two logits"])
@pytest.mark.parametrize("asked", ["by", "show"])
@pytest.mark.parametrize("others", [2000, 50_000])
def test_denying_women_is_no_churn_though_as_many_men_are_fixed(form, asked, others):
    sex = np.repeat(["female", "male", "female", "male"], [500, 500, others, others])
    labels = np.repeat([1, 0], [1000, 2 * others])
    old, new = labels * (sex == "female"), labels * (sex == "male")
    scores = {"classes": [0, 1], "two scores": [0.1, 0.9], "two logits": [-2.0, 3.0]}[form]
    old, new = (pl.DataFrame({"score": np.array(scores)[each]}) for each in (old, new))
    old, new = (e.rename({"score": "predicted"}) if form == "classes" else e for e in (old, new))
    result = bc.compare(old.with_columns(sex=sex, label=labels), new, **{asked: "sex"})
    assert (result.verdict, named(result.groups[0])) == ("worse", {("sex", "==", "female")})
    assert (result.groups[0].broken, result.copies) == (500, 0)


@pytest.mark.parametrize(
    ("values", "harmed", "expected"),
    [
        (lambda n: np.where(n % 9 == 4, np.nan, n % 97), lambda n: n % 9 == 4, ("==", None)),
        (lambda n: n % 12, lambda n: n % 12 == 7, ("==", 7)),
        (lambda n: n % 7 == 0, lambda n: n % 7 == 0, ("==", True)),
        (lambda n: [f"v{m}" for m in n % 40], lambda n: n % 40 == 33, ("==", "v33")),
        (lambda n: np.where(n % 5, "home", n.astype(str)), lambda n: n % 5 == 0, ("!=", "home")),
        (lambda n: np.where(n, (n % 60).astype(str), "#DIV/0!"), lambda n: n % 60 > 49, (">", 49)),
        (lambda n: np.where(n % 50, (n % 60).astype(str), "NA"), lambda n: n % 60 < 9, ("<=", 8)),
        (
            lambda n: np.datetime64("2024-01-01") + n % 20,
            lambda n: n % 20 > 16,
            (">", "2024-01-17"),
        ),
    ],
)
def test_fields_of_every_type_make_groups(values, harmed, expected):
    number = np.arange(len(TABLE))
    items = {"it": values(number), **TABLE.to_dict()}
    result = compared(ODDS, np.where(harmed(number), -ODDS, ODDS), DESERVES, items)
    assert named(result.groups[0]) == {("it", *expected)}


def test_a_pair_is_found_though_neither_of_its_conditions_is_worse():
    a, b = where(TABLE, pl.col("sex") == "male"), where(TABLE, pl.col("town") == "Oslo")
    right, share = np.where(DESERVES, 1, -1) * (1 + abs(ODDS)), np.arange(len(a)) % 4 == 0
    old = np.where((~a & b) | (a & ~b & share), -right, right)
    new = np.where((a & b) | (~a & ~b & share), -right, right)
    result = compared(old, new, DESERVES, TABLE)
    assert named(result.groups[0]) == {("sex", "==", "male"), ("town", "==", "Oslo")}


def test_two_harmed_groups_are_each_named_once():
    harmed = where(TABLE, pl.col("town").is_in(["Pune", "Rome"]))
    result = compared(ODDS, np.where(harmed, -ODDS, noisy(ODDS, 0)), DESERVES, TABLE)
    assert sorted(group.where for group in result.groups) == ["town is Pune", "town is Rome"]


@pytest.mark.parametrize(("seed", "shift"), [(0, 30), (0, 3), (10, 3)])
def test_a_loss_that_all_rows_share_blames_the_class_and_no_group_of_it(seed, shift):
    table, deserves, odds = people(seed=seed)
    result = compared(odds, odds - shift, deserves, table)
    assert (result.verdict, result.harms[0].name) == ("worse", "the class “yes”")
    assert not [group for group in result.groups if group.label]


def test_the_repair_of_a_group_is_better():
    assert compared(ODDS - 9 * LIMA, ODDS, DESERVES, TABLE).verdict == "better"


def test_a_clear_but_slight_loss_is_no_harm():
    table, deserves, odds = people(60_000)
    slight = where(table, pl.col("town") == "Lima") & (np.arange(len(odds)) % 40 == 0)
    assert not compared(odds, np.where(slight, -odds, odds), deserves, table).groups


def test_the_search_seldom_finds_harm_between_equally_good_models():
    found = [
        compared(noisy(ODDS, n, 1), noisy(ODDS, n + 50, 1), DESERVES, TABLE) for n in range(40)
    ]
    assert not any(result.groups for result in found)


def test_a_sampled_search_reports_exact_counts(monkeypatch):
    harmed = where(TABLE, pl.col("town") == "Suva")
    sides = noisy(ODDS, 0), np.where(harmed, -ODDS, ODDS), DESERVES, TABLE
    expected = compared(*sides).summary()["groups"]
    monkeypatch.setattr("bordercase.change.groups.finding.CHANGED_CELLS", 4000)
    monkeypatch.setattr("bordercase.change.groups.finding.OTHER_CELLS", 4000)
    [group] = compared(*sides).summary()["groups"]
    assert [group | {"p_value": 0}] == [each | {"p_value": 0} for each in expected]


def test_named_groups_give_their_rates_without_labels():
    new = ODDS - 2 * where(TABLE, pl.col("sex") == "female")
    result = compared(ODDS, new, None, TABLE, by=["Sex", "age"])
    women, men, *ages = result.summary()["groups"]
    own = where(TABLE, pl.col("sex") == "female")
    assert women["old_rates"]["yes"] == pytest.approx(np.mean(ODDS[own] > 0))
    assert women["new_rates"]["no"] == pytest.approx(np.mean(new[own] < 0))
    assert (women["verdict"], women["broken"], men["changed"]) == ("unlabelled", None, 0)
    assert (len(ages), sum(each["rows"] for each in ages)) == (5, len(TABLE))


def test_a_named_group_is_worse_if_one_of_its_labels_is():
    few = np.arange(len(TABLE)) % 60 == 0
    table = TABLE.with_columns(club=np.where(few, "in", "out"))
    groups = compared(ODDS, ODDS - 20 * few, DESERVES, table, by="club").groups
    assert {group.verdict for group in groups if group.where == "club is in"} == {"worse"}
    assert [group.verdict for group in groups if group.where == "club is out"] == [
        "no clear change"
    ]


@pytest.mark.parametrize("door", ["frame", "csv", "parquet"])
def test_by_and_unit_need_not_be_shown_fields(tmp_path, door):
    table = TABLE.with_columns(customer=pl.format("secret-{}", pl.int_range(pl.len()) // 2))
    sides = [as_table(table, ODDS, DESERVES), as_table(table, ODDS - 6 * LIMA, DESERVES)]
    sides = [sides[0].drop("age", "income"), sides[1].select("id", "p_yes", "p_no").reverse()]
    for n, side in enumerate(sides if door != "frame" else ()):
        getattr(side, f"write_{door}")(path := tmp_path / f"{n}.{door}")
        sides[n] = path
    result = bc.compare(*sides, by="town", unit="customer")
    assert (result.groups[0].where, len(result.named_groups)) == ("town is Lima", 5)
    assert "secret" not in result.to_html() + result.to_markdown() + json.dumps(result.summary())


@pytest.mark.parametrize("option", ["by", "show"])
@pytest.mark.parametrize("values", [np.float32([0.1, 0.7]), np.array([1e-7, 1e22]), [False, True]])
def test_a_field_of_two_values_names_its_groups_whatever_their_type(option, values):
    table = pl.DataFrame({"plan": np.array(values)[LIMA.astype(int)]})
    old, new = (as_table(table, odds, DESERVES) for odds in (ODDS, ODDS - 6 * LIMA))
    group = bc.compare(old, new, **{option: "plan"}).groups[0]
    assert (group.verdict, group.conditions[0].value) == ("worse", values[1])


def test_fields_whose_names_differ_only_in_case_are_all_searched():
    table = TABLE.select(Town="sex", town="town", age="age")
    result = compared(ODDS, ODDS - 6 * LIMA, DESERVES, table)
    assert ("town", "==", "Lima") in named(result.groups[0])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"by": "twon"}, "no column 'twon' for by"),
        ({"unit": "who"}, "no column 'who' for unit"),
        ({"by": "who", "unit": "who"}, "cannot be in by"),
        ({"unit": "town"}, "only 5 values"),
        ({"by": "name"}, "over 1,000 values"),
        ({"unit": ["town"]}, "name of one column"),
    ],
)
def test_columns_that_cannot_serve_are_refused(options, cause):
    with pytest.raises(bc.InputError, match=cause):
        compared(
            ODDS, -ODDS, DESERVES, TABLE.with_columns(name=pl.format("n{}", "income")), **options
        )


def looks(kind, kinds):
    """Items of ten kinds, of which those of one kind look alike."""
    rng = np.random.default_rng(0)
    if kind == "features":
        return {"features": 5 * np.eye(10)[kinds] + rng.normal(size=(len(kinds), 10))}
    if kind == "images":
        patterns = rng.integers(200, size=(10, 8, 8))[kinds]
        return {"items": (patterns + rng.integers(30, size=patterns.shape)).astype(np.uint8)}
    topics = ["".join(rng.choice(list("abcdefghij klmnop"), 30)) for _ in range(10)]
    return {"items": [f"{topics[own]} {n}" for n, own in enumerate(kinds)]}


@pytest.mark.parametrize("kind", ["features", "images", "texts"])
def test_rows_without_fields_are_grouped_by_likeness(kind):
    deserves, odds, kinds = DESERVES[:2000], ODDS[:2000], np.arange(2000) % 10
    old = predictions(noisy(odds, 0, 4), deserves, **looks(kind, kinds))
    result = bc.compare(old, predictions(odds - 9 * (kinds == 3)))
    harm = result.harms[0]
    assert (result.verdict, harm.group.found_by, harm.group.conditions) == ("mixed", kind, ())
    assert {kinds[each.id] for own in result.harms for each in own.witnesses} == {3}
    assert not bc.compare(old, predictions(noisy(odds, 1, 4))).groups


@pytest.mark.parametrize("looks_by", ["one feature", "features far from 0", "darkness"])
def test_likeness_groups_see_the_size_of_features_and_the_darkness_of_images(looks_by):
    deserves, odds, kinds = DESERVES[:3000], ODDS[:3000], np.arange(3000) % 30
    rng = np.random.default_rng(0)
    if looks_by == "darkness":
        images = rng.integers(256, size=(3000, 28, 28), dtype=np.uint8) // 2 + 100
        harmed = kinds < 2
        known = {"items": np.where(harmed[:, None, None], images // 4, images)}
    else:
        features = rng.normal(size=(3000, 1 if looks_by == "one feature" else 2))
        harmed, known = features.sum(axis=1) > 1.8, {"features": features + 50}
    old = predictions(noisy(odds, 0, 3), deserves, **known)
    result = bc.compare(old, predictions(np.where(harmed, -odds, odds)))
    assert harmed[result.groups[0].broken_positions].mean() > 0.9


def test_a_field_beside_features_neither_hides_a_group_nor_has_it_listed_twice():
    kinds = np.arange(len(TABLE)) % 10
    sides = noisy(ODDS, 0, 4), np.where(kinds == 3, -ODDS, ODDS)
    for fields, found_by in (TABLE, "features"), ({"kind": kinds}, "fields"):
        old = predictions(sides[0], DESERVES, items=fields, **looks("features", kinds))
        assert [g.found_by for g in bc.compare(old, predictions(sides[1])).groups] == [found_by]


def test_a_run_without_fields_says_that_it_could_not_look_at_groups():
    bare, shown = (compared(ODDS, ODDS + 1, DESERVES, items) for items in (None, TABLE))
    assert "could not look at groups" in bare.to_markdown()
    assert "could not look at groups" not in shown.to_markdown()


@pytest.mark.parametrize("rows", [1, 63, 64, 700])
def test_slices_are_counted_as_numpy_counts_them(rows):
    *masks, some = np.random.default_rng(rows).random((6, rows)) < 0.6
    some[: rows // 3] = False
    slices = SliceCounts.singles(masks).with_pairs(np.arange(5))
    expected = [*masks, *(a & b for a, b in combinations(masks, 2))]
    assert slices.count_among(some).tolist() == [(each & some).sum() for each in expected]
    np.testing.assert_array_equal(slices.members(7, rows), expected[7])


def test_the_markdown_gives_no_cut_that_singles_out_a_few_rows():
    few = np.arange(len(TABLE)) < 19
    salary = np.where(few, 987_000, TABLE["income"].clip(0, 654_000))
    right = np.where(DESERVES, 1, -1) * (1 + abs(ODDS))
    result = compared(right, np.where(few, -right, right), DESERVES, {"salary": salary})
    assert "salary is over 654000" in result.sentence
    assert "salary is in a narrow range" in (markdown := result.to_markdown())
    assert "654" not in markdown
    [reason] = result.failures("worse")
    assert "salary is in a narrow range" in reason
    assert "654" not in reason
