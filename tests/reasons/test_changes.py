"""A change really turns the model's answer, with as few and as small edits as will do."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from applicants import CLASSES, applicants, from_logits, lender, lender_logits, tree_for
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier

import bordercase as bc

NEW = applicants(40, seed=1)
NUMBERS = ["income", "debt", "age"]


def applied(row, changes):
    return row.assign(**{each["part"]: each["to"] for each in changes})


def approves(table):
    return lender_logits(table) > 0


def test_every_alternative_flips_and_has_parts_of_its_own(loan_tree):
    explained = loan_tree.explain(NEW, model=lender)
    for at, one in enumerate(explained):
        row, ways = NEW.iloc[[at]], one.alternatives
        parts = [each["part"] for way in ways for each in way["changes"]]
        assert ways[0]["changes"] == one.changes
        assert len(parts) == len(set(parts))
        assert not {"age", "sex"} & set(parts)
        for way in ways:
            assert all(row[each["part"]].item() == each["from"] for each in way["changes"])
            [shares] = lender(applied(row, way["changes"]))
            assert way["becomes"] == CLASSES[shares.argmax()] != one.predicted
            assert way["probability"] == pytest.approx(shares.max(), abs=1e-6)
    assert {len(one.alternatives) for one in explained} == {1, 2, 3}


def test_a_number_keeps_its_type_and_moves_only_as_far_as_it_must(loan_tree):
    for at, one in enumerate(loan_tree.explain(NEW, model=lender)):
        for way in one.alternatives:
            changed = applied(NEW.iloc[[at]], way["changes"])
            for each in (each for each in way["changes"] if each["part"] != "job"):
                name, sign = each["part"], np.sign(each["to"] - each["from"])
                assert type(each["to"]) is {"income": int, "debt": float}[name]
                assert each["to"] == round(each["to"], 2)
                step = sign * {"income": 1, "debt": 0.01}[name]
                assert approves(changed.assign(**{name: each["to"] - step})) != approves(changed)
                ends = [*loan_tree.cases.items.fields[name], each["from"]]
                assert min(ends) <= each["to"] <= max(ends)


def test_changed_inputs_are_the_inputs_with_their_first_changes(loan_tree):
    given = NEW.set_axis([f"p{n}" for n in range(len(NEW))]).astype({"job": "category"})
    before = given.copy()
    changed = loan_tree.explain(given, model=lender).changed_inputs
    explained = loan_tree.explain(given, model=lender)
    rows = [applied(given.iloc[[at]], one.changes) for at, one in enumerate(explained)]
    pd.testing.assert_frame_equal(changed, pd.concat(rows).astype(given.dtypes))
    pd.testing.assert_frame_equal(explained.changed_inputs, changed)
    pd.testing.assert_frame_equal(explained.by_id("p7").changed_inputs, changed.loc[["p7"]])
    pd.testing.assert_frame_equal(explained[[5, 2]].changed_inputs, changed.iloc[[5, 2]])
    pd.testing.assert_frame_equal(given, before)
    assert (approves(changed) != approves(given)).all()


def test_no_fewer_fields_would_do_on_a_model_that_gives_no_hints():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.choice(["no", "yes"], (400, 7)), columns=list("abcdefg"))

    def rule(rows):
        yes = rows == "yes"
        return (yes[["a", "b", "c", "d"]].all(axis=1) | yes[["d", "e", "f"]].all(axis=1)).to_numpy(
            int
        )

    def model(rows):
        return np.eye(2)[rule(rows)]

    def fewest(row):
        flipped = {name: {"no": "yes", "yes": "no"}[row[name].item()] for name in row}
        for count in range(1, 5):
            tried = [
                row.assign(**{n: flipped[n] for n in some}) for some in combinations(row, count)
            ]
            if (rule(pd.concat(tried)) != rule(row)).any():
                return count

    rows = pd.concat([table[:8], pd.DataFrame("no", [8], table.columns)])
    explained = tree_for(model, table, show=True).explain(rows, model=model)
    assert [len(one.changes) for one in explained] == [fewest(rows[n : n + 1]) for n in range(9)]


def test_fixed_fields_stay_and_others_keep_their_direction(loan_tree):
    options = {"fixed": ["Job"], "only_up": "income", "only_down": ["debt"]}
    explained = loan_tree.explain(NEW, model=lender, **options)
    changed = explained.changed_inputs
    assert (changed["job"] == NEW["job"]).all()
    assert (changed["income"] >= NEW["income"]).all()
    assert (changed["debt"] <= NEW["debt"]).all()
    assert approves(changed).all()
    stuck = [one for one in explained if one.predicted == "approved"]
    assert {one.changes for one in stuck} == {None}
    assert stuck[0].sentence.endswith("otherwise, with job fixed and in the directions allowed.")


def test_ordered_categories_have_a_direction(loan_tree):
    ranks = pd.CategoricalDtype(["nurse", "pilot", "clerk"], ordered=True)
    rows = NEW[:2].assign(income=35_000, debt=0.0, job=["nurse", "clerk"]).astype({"job": ranks})
    explained = loan_tree.explain(rows, model=lender, fixed=NUMBERS, only_up="job")
    assert [one.changes for one in explained] == [
        [{"part": "job", "from": "nurse", "to": "pilot"}],
        None,
    ]


def test_to_names_the_class_that_is_wanted():
    def grades(table):
        return -(((table["income"].to_numpy()[:, None] - [2e4, 4e4, 6e4, 8e4]) / 1e4) ** 2)

    tree = tree_for(grades, applicants(400), classes=list("DCBA"), show=True)
    rows = NEW[:2].assign(income=[15_000, 60_000])
    low, there = tree.explain(rows, model=grades, to="B")
    assert (low.changes[0]["to"], low.becomes, low.against) == (50_001, "B", "B")
    assert (there.changes, there.becomes) == ([], "B")
    assert "“B” already" in there.sentence
    assert tree.explain(rows, model=grades)[0].becomes == "C"


def test_the_owners_threshold_decides():
    tree = tree_for(lender, applicants(600), show=True, threshold=0.8)
    changed = tree.explain(NEW, model=lender, fixed=["debt", "job"], to=1).changed_inputs
    shares = lender(changed[(changed != NEW).any(axis=1)])[:, 1]
    assert shares == pytest.approx(0.8, abs=1e-4)
    assert shares.min() >= 0.8


@pytest.mark.parametrize(("threshold", "told"), list(product([0.2713, 0.8317], [True, False])))
def test_the_models_own_decision_decides_even_if_the_tree_does_not_know_it(threshold, told):
    train = applicants(600)[NUMBERS] / [10_000, 10, 10]
    labels = np.random.default_rng(0).random(600) < lender(applicants(600))[:, 1]
    model = FixedThresholdClassifier(LogisticRegression(), threshold=threshold).fit(train, labels)
    tree = tree_for(model if told else lambda rows: model.predict_proba(rows), train, show=True)
    sure = train.iloc[np.argsort(model.predict_proba(train)[:, 1])[[40]]]
    changed = tree.explain(sure, model=model, classes=tree.classes).changed_inputs
    assert (model.predict(sure), model.predict(changed)) == (False, True)
    assert model.predict_proba(changed)[0, 1] == pytest.approx(threshold, abs=0.005)


def test_a_class_without_a_case_is_not_promised():
    def model(table):
        return np.column_stack([lender(table) * 0.9, np.full(len(table), 0.1)])

    explained = tree_for(model, applicants(300), show=True).explain(NEW[:3], model=model, to=2)
    assert [one.becomes for one in explained] == [None] * 3
    assert "makes the model say “2”" in explained[0].sentence


def test_a_gap_is_filled_in_but_not_made():
    def model(table):
        return from_logits((table["debt"].fillna(100) < 20) * 4 - 2)

    table = applicants(300)
    table.loc[::3, "debt"] = np.nan
    tree = tree_for(model, table, show=True)
    gap, low = tree.explain(NEW[:2].assign(debt=[np.nan, 3]), model=model)
    assert gap.changes[0]["from"] is None
    assert gap.changes[0]["to"] in tree.cases.items.fields["debt"]
    assert low.changes == [{"part": "debt", "from": 3.0, "to": 20.0}]


def test_options_that_cannot_be_meant_are_refused(loan_tree):
    for options, message in [
        ({"fixed": ["salary"]}, "fixed names 'salary', but the parts are 'income'"),
        ({"only_up": "job"}, "'job' has no direction"),
        ({"only_down": "salary"}, "Only a field can have a direction"),
        ({"to": "maybe"}, "no class 'maybe'"),
        ({"max_calls": 5}, "at least 100"),
        ({"cv": 3}, "one fitted model"),
    ]:
        with pytest.raises(bc.InputError, match=message):
            loan_tree.explain(NEW, model=lender, **options)
    with pytest.raises(bc.InputError, match="'fixed' can only be used with model="):
        loan_tree.explain(lender(NEW), fixed=["age"])
    with pytest.raises(bc.InputError, match="pass its inputs"):
        loan_tree.explain(bc.Predictions(lender(NEW)), model=lender)
    with pytest.raises(bc.InputError, match="nothing to borrow"):
        tree_for(lender, applicants(100)).explain(NEW, model=lender)


def test_a_lone_logit_that_could_be_a_probability_is_read_as_the_cases_are():
    tree = tree_for(lender_logits, applicants(200), show=True)
    row = NEW[:1].assign(income=43_000, debt=0.0, job="clerk")  # a logit of 0.3
    one = tree.explain(row, model=lender_logits, fixed=["debt", "job"])[0]
    assert (one.predicted, one.changes) == (1, [{"part": "income", "from": 43_000, "to": 40_000}])


def test_a_tiny_number_moves_in_tiny_steps():
    def model(table):
        return from_logits((table["dose"] - 5.0005e-8) * 1e8)

    table = pd.DataFrame({"dose": np.random.default_rng(0).random(100) * 1e-7})
    changed = tree_for(model, table, show=True).explain(table[:1], model=model).changed_inputs
    assert changed["dose"][0] == pytest.approx(5e-8, abs=1e-15)


@pytest.mark.parametrize("max_calls", [200, 10_000])
def test_a_number_moves_back_to_the_last_step_in_few_rounds_or_few_calls(loan_tree, max_calls):
    sizes = []

    def model(table):
        sizes.append(len(table))
        return lender(table)

    row = applicants(1).assign(income=20_000, debt=0.0, job="clerk")
    explained = loan_tree.explain(row, model=model, fixed=["job"], max_calls=max_calls)
    sizes.clear()
    assert explained.changed_inputs["income"].tolist() == [40_001]
    assert sum(sizes) <= max_calls
    assert len(sizes) <= 10 or max_calls == 200
