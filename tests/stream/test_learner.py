import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from streams import halves, late_error, row_by_row, untidy

import bordercase as bc
from bordercase.stream import CaseLearner, Snapshot
from bordercase.stream.learner.encoding import SPARE_CATEGORIES

POLICIES = ["adaptive", "iblstreams"]


@pytest.mark.parametrize("policy", POLICIES)
def test_run_and_single_rows_give_the_same_predictions_and_cases(policy):
    xs, ys = untidy()
    whole, single, parts = (CaseLearner(120, policy) for _ in range(3))
    expected = whole.run(xs, ys).candidate.tolist()
    assert row_by_row(single, xs, ys)[0] == expected
    table = pl.DataFrame(xs, infer_schema_length=None)
    table = table.select(reversed(table.columns))
    runs = [parts.run(table[at : at + 70], ys[at : at + 70]) for at in range(0, len(ys), 70)]
    assert np.concatenate([run.candidate for run in runs]).tolist() == expected
    assert whole.edits().equals(single.edits())
    assert whole.settings == single.settings == parts.settings


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(1, 300), st.integers(1, 4), st.sampled_from([2, 5, 1000]), st.integers(0, 99))
def test_the_voters_are_those_of_a_slow_twin(cases, width, levels, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(levels, size=(cases + 40, width)).astype(float)
    X[rng.random(X.shape) < 0.1] = np.nan
    learner = CaseLearner(cases)
    learner.run(X, rng.integers(3, size=len(X)))
    query, slots, rule = rng.integers(levels, size=width), learner.slots, learner.arrays.voting[0]
    keys = np.full(len(slots), rule["blur"])
    for name, place in learner.encoder.positions.items():
        centre, spread, weight = list(learner.arrays.features[place])[:3]
        held, spread = learner.values[slots, place], spread or 1e-12
        gaps = np.square((held - query[name]) / spread)
        keys += weight * np.minimum(
            25, np.where(np.isnan(held), 1 + ((query[name] - centre) / spread) ** 2, gaps)
        )
    ages = 10 + learner.rows - learner.arrays.rows[slots]
    assert learner.arrays.age_factors[slots] == pytest.approx(
        ages ** rule["recency"], rel=0.07 * (1 + rule["recency"])
    )
    keys *= learner.arrays.age_factors[slots]
    votes = np.sort(keys)[: rule["voters"]] ** -rule["sharpness"]
    vote = learner.explain_one(query)
    by_row = dict(zip(learner.arrays.rows[slots], keys, strict=True))
    assert [by_row[case.row] for case in vote.cases] == pytest.approx(
        np.sort(keys)[: len(votes)], rel=1e-4
    )
    assert [share for _, share in vote.voters] == pytest.approx(votes / votes.sum(), abs=1e-4)
    assert vote.predicted == learner.predict_one(query)
    assert vote.shares[vote.predicted] == pytest.approx(
        max(learner.predict_proba_one(query).values())
    )


def test_of_many_equal_cases_the_first_wins():
    snapshot = Snapshot.of(
        np.r_[np.ones((5, 1)), np.zeros((600, 1))], ["far"] * 5 + ["first"] + ["rest"] * 599
    )
    assert snapshot.predict_one([0]) == "first"


@pytest.mark.parametrize("policy", POLICIES)
def test_the_cases_are_real_rows_and_the_edits_account_for_them(policy):
    X, y = halves(swap=1500)
    learner = CaseLearner(200, policy)
    learner.run(X, y)
    cases, edits = learner.to_polars(), learner.edits()
    assert len(cases) == len(learner) <= 200
    assert cases.select("a", "b").equals(X[cases["row"]])
    assert cases["label"].to_list() == y[cases["row"]].tolist()
    added, removed = (edits.filter(change=change) for change in ("added", "removed"))
    assert added["case"].to_list() == list(range(3000))
    assert set(added["case"]) - set(removed["case"]) == set(cases["row"])
    assert set(added["reason"]) == {"new class", "mistake", "contested", "recent"}
    assert set(removed["reason"]) >= {"inconsistent", "redundant", "old"}
    contradicted = removed.filter(
        pl.col("row") > 1500,
        reason="inconsistent",
    ).filter(pl.col("case") < 1500)
    assert (X["b"][contradicted["case"]] > 0.5).mean() > 0.8


def test_the_published_policy_answers_a_sharp_rise_by_dropping_the_oldest():
    X, y = halves()
    y[1500:] = np.where(y[1500:] == "left", "right", "left")
    learner = CaseLearner(5000, "iblstreams")
    assert late_error(learner.run(X, y)) < 0.08
    dropped = learner.edits().filter(reason="drift")
    assert 1500 < dropped["row"][0] < 1560
    assert dropped["case"].is_sorted()


def test_it_recovers_from_drift_and_keeps_boundaries_in_few_cases():
    X, y = halves(6000, swap=3000)
    assert late_error(CaseLearner(300).run(X, y), 2000) < 0.035


def test_the_scale_of_a_feature_does_not_matter_and_useless_ones_lose_their_weight():
    X, y = halves()
    noise = np.random.default_rng(1).normal(size=(len(y), 8))
    wide = np.column_stack([X["a"] * 1e-12, 1.7e9 + X["b"], noise * 1e9, np.ones(len(y))])
    wide[40, 0] = 1e30
    learner = CaseLearner()
    assert late_error(learner.run(wide, y)) < 0.03
    assert learner.settings["weight of x0"] > 0.8


def test_categories_gaps_and_late_classes_are_learnt_and_an_id_is_only_a_name():
    xs, ys = untidy(1500)
    learner = CaseLearner()
    assert late_error(learner.run(xs, ys)) < 0.07
    vote = learner.explain_one({"size": 2e6, "colour": "red", "unheard of": 1})
    assert vote.predicted == "late"
    assert all(case.id == f"r{case.row}" for case in vote.cases)
    assert "weight of id" not in learner.settings
    assert learner.predict_one({"colour": "green"}) in ("red", "blue", "late")


def test_numbers_can_be_declared_categories():
    codes = np.random.default_rng(0).integers(40, size=400)
    learner = CaseLearner(categorical=["zip"])
    assert late_error(learner.run({"zip": codes}, codes % 2), 100) < 0.02
    assert "scale of zip" not in learner.settings


def test_labels_come_back_as_given_and_follow_a_pandas_index():
    X = pd.DataFrame({"a": [0.0, 1, 10, 11]}, index=list("wxyz"))
    learner = CaseLearner()
    assert learner.predict_one([0]) is None
    learner.run(X, pd.Series([7, 7, 1, 1], index=list("zyxw")))
    learner.learn_one({"a": 0.5}, 1.0)
    assert learner.predict(X) == [1, 1, 7, 7]
    assert list(learner.predict_proba_one(X.iloc[0])) == [1, 7]


def test_a_snapshot_stays_as_it_was():
    X, y = halves(swap=1000)
    learner = CaseLearner(100)
    learner.run(X[:1000], y[:1000])
    snapshot, before = learner.snapshot(), learner.predict(X)
    learner.run(X[1000:].with_columns(c=pl.lit("new")), y[1000:])
    assert snapshot.predict(X) == before != learner.predict(X)


def test_texts_that_no_case_holds_are_forgotten():
    learner, rows = CaseLearner(50), SPARE_CATEGORIES + 1000
    learner.run({"note": [f"note {n}" for n in range(rows)]}, np.arange(rows) % 2)
    assert len(learner.encoder.categories) == 50
    cases = learner.to_polars()
    assert cases["note"].to_list() == [f"note {row}" for row in cases["row"]]


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([{"a": 1}, {"a": "x", "new": 2}], ["p", "q"], "Row 1, column a: 'x' is not a number"),
        ({"a": np.array([0, np.inf])}, ["p", "q"], "Row 1, column a: inf is too large"),
        ([{"a": [1, 2]}], ["p"], "several values"),
        ([{"a": 1}], ["p", "q"], "2 labels for 1 rows"),
        (np.zeros((2, 3)), ["p", "q"], "3 values without names"),
        (np.zeros(2), ["p", "q"], "2-D array"),
        ({"a": np.zeros(10_001)}, np.linspace(0, 1, 10_001), "measurements or ids"),
        ([dict.fromkeys(map(str, range(5000)), 1)], ["p"], "4,096"),
    ],
)
def test_bad_rows_are_refused_whole(X, y, message):
    learner = CaseLearner()
    learner.learn_one({"a": 0}, "first")
    with pytest.raises(bc.InputError, match=message):
        learner.run(X, y)
    assert (learner.rows, learner.encoder.names) == (1, ["a"])
    assert learner.predict_proba_one({"a": 0}) == {"first": 1}


@pytest.mark.parametrize("options", [{"max_cases": 0}, {"max_cases": 10**7}, {"policy": "sam"}])
def test_bad_options_are_named(options):
    with pytest.raises(bc.InputError, match=next(iter(options))):
        CaseLearner(**options)


@pytest.mark.parametrize(("sentinel", "share"), [(-9999, 0.02), (1e9, 0.3)])
def test_a_stand_in_for_unknown_does_not_flatten_its_feature(sentinel, share):
    X, y = halves()
    X, unknown = X.to_numpy().copy(), np.random.default_rng(1).random(len(y)) < share
    X[unknown, 0] = sentinel
    assert (CaseLearner().run(X, y).candidate != y)[~unknown][-1000:].mean() < 0.03


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["-", "-", 0.5], "Row 2, column a: 0.5 is a number, and the only value before it was '-'"),
        (["1,515.91"], "looks like a number"),
        (["1\N{NARROW NO-BREAK SPACE}515,91"], "looks like a number"),
        (["1\N{NO-BREAK SPACE}515"], "looks like a number"),
        (['{"b": 1}'], "several values"),
    ],
)
def test_numbers_do_not_pass_for_categories_unless_declared(cells, message):
    with pytest.raises(bc.InputError, match=message):
        CaseLearner().run({"a": cells}, cells)
    with pytest.raises(bc.InputError, match=message.removeprefix("Row 2, ")):
        row_by_row(CaseLearner(), [{"a": cell} for cell in cells], cells)
    assert CaseLearner(categorical=["a"]).run({"a": cells}, cells).features == {"a": "category"}


def test_rows_with_other_names_than_before_are_refused():
    named, bare = CaseLearner(), CaseLearner(categorical=["x1"])
    named.learn_one({"a": 1, "b": 2}, "p")
    assert bare.run([[1, 2]], ["p"]).features == {"x0": "number", "x1": "category"}
    for learner, rows in (
        (named, [{"A": 1, "B": 2}]),
        (named, pl.DataFrame({"c": [1]})),
        (bare, [{"x0": 1}]),
    ):
        with pytest.raises(bc.InputError, match="all new"):
            learner.predict(rows)
    assert named.predict_one({"another word": 1}) == "p"


@pytest.mark.parametrize("column", [pl.Series, lambda cells: pd.Series(cells, dtype="Int64")])
def test_whole_numbers_keep_their_digits_beside_a_gap(column):
    codes = [None, *(2**60 + n % 2 for n in range(40))]
    learner = CaseLearner(categorical=["code"])
    learner.run({"code": column(codes), "span": np.arange(41).astype("m8[s]")}, column(codes))
    assert learner.predict([{"code": code} for code in codes[1:3]]) == codes[1:3]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", [np.float32, np.float16, np.int8, np.uint8, np.int64, np.bool_])
def test_narrow_numbers_are_learnt_as_they_are_without_a_warning(kind):
    ends = [np.iinfo(kind).min, np.iinfo(kind).max] if np.dtype(kind).kind in "iu" else [0, 1]
    column, labels = np.array(ends * 3, kind), ["low", "high"] * 3
    single, listed, whole = CaseLearner(), CaseLearner(), CaseLearner()
    row_by_row(single, [{"a": value} for value in column], labels)
    listed.run({"a": list(column)}, labels)
    whole.run({"a": column}, labels)
    for learner in (single, listed, whole):
        assert learner.to_polars()["a"].to_list() == list(map(float, column))


def test_no_share_of_a_vote_exceeds_one():
    X, y = halves(600)
    learner = CaseLearner()
    learner.run(X, y)
    for shares in (learner.predict_proba_one, lambda x: learner.explain_one(x).shares):
        assert max(max(shares(x).values()) for x in X[:150].to_dicts()) == 1


def test_a_masked_value_is_a_gap():
    learner = CaseLearner()
    learner.run(
        {"a": np.ma.array([1.0, 2, 3], mask=[0, 1, 0])}, np.ma.array([1, 1, 9], mask=[0, 0, 1])
    )
    assert learner.to_polars().select("a", "label").rows() == [(1, 1), (None, 1)]
