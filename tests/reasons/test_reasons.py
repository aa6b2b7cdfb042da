"""Reasons are the model's own: Shapley values against the other class's cases."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from applicants import CLASSES, Counting, applicants, from_logits, lender, tree_for

import bordercase as bc
from bordercase.base.progress import watched_by

NEW = applicants(40, seed=1)


def cases_of(tree, name):
    return tree.cases.items.fields.filter(tree.cases.predicted == name)


def weights(one):
    return {each["part"]: each["weight"] for each in one.reasons}


def over_cases(terms):
    """The mean of cases x fields, in which a case that stands apart counts less."""
    apart = np.linalg.norm(terms - np.median(terms, axis=0), axis=1)
    usual = max(np.median(apart), apart.max() / 10)
    return np.average(terms, axis=0, weights=1 / (1 + (2 * apart / usual) ** 2))


def test_a_linear_model_gets_its_exact_terms_and_ignored_fields_get_zero(loan_tree):
    for one, (_, row) in zip(loan_tree.explain(NEW, model=lender), NEW.iterrows(), strict=True):
        others, sign = cases_of(loan_tree, one.runner_up), 1 if one.predicted == "approved" else -1
        terms = [
            (row["income"] - others["income"]) / 10_000,
            (others["debt"] - row["debt"]) / 10,
            int(row["job"] == "pilot") - (others["job"] == "pilot").cast(int),
        ]
        found = weights(one)
        assert (found["age"], found["sex"], one.against) == (0, 0, one.runner_up)
        assert [found["income"], found["debt"], found["job"]] == pytest.approx(
            sign * over_cases(np.column_stack(terms)), abs=1e-4
        )
        assert list(found.values()) == sorted(found.values(), reverse=True)


def test_one_extreme_case_does_not_set_the_first_reason():
    def model(table):
        return from_logits(table["years"] - 5 + 40 * table["lottery"])

    table = pd.DataFrame({"years": [0, 6, 7, 8, 9, 2], "lottery": [0] * 5 + [1]})
    rows = bc.Predictions.from_model(model, table, show=True)
    # Every row is a case, under the only one of the first class.
    tree = replace(bc.build_tree(rows), cases=rows, parents=np.array([-1, 0, 0, 0, 0, 0]))
    first, second = tree.explain(table[:1], model=model)[0].reasons
    assert (first["part"], second["part"]) == ("years", "lottery")
    assert second["weight"] > 0


def test_two_fields_that_act_together_share_the_credit():
    def logits(income, debt):
        return (income - 50_000) / 20_000 * (20 - debt) / 10

    def model(table):
        return from_logits(logits(table["income"], table["debt"]))

    tree = tree_for(model, applicants(300), show=True)
    one, row = tree.explain(NEW, model=model)[3], NEW.iloc[3]
    income, debt = cases_of(tree, one.runner_up).select("income", "debt").to_numpy().T
    first = logits(row["income"], row["debt"]) - logits(income, row["debt"])
    second = logits(row["income"], debt) - logits(income, debt)
    gap = logits(row["income"], row["debt"]) - logits(income, debt)
    expected = over_cases(np.column_stack([(first + second) / 2, gap - (first + second) / 2]))
    sign = 1 if one.predicted == 1 else -1
    assert weights(one)["income"] == pytest.approx(sign * expected[0], abs=1e-4)


def test_a_model_of_zeros_and_ones_has_finite_reasons():
    def model(table):
        return np.eye(2)[((table["income"] > 50_000) & (table["job"] != "clerk")).to_numpy(int)]

    tree = tree_for(model, applicants(300), show=True)
    one = tree.explain(NEW.assign(income=80_000, job="clerk"), model=model)[0]
    assert one.reasons[0]["part"] == "job"
    assert 1 < one.reasons[0]["weight"] < 10
    assert weights(one)["debt"] == 0


def test_a_fixed_field_is_still_a_reason(loan_tree):
    free, fixed = (loan_tree.explain(NEW, model=lender, fixed=f)[0] for f in (None, "income"))
    assert fixed.reasons == free.reasons


def test_hidden_inputs_stay_as_they_are_and_the_sentence_says_when_they_decide():
    tree = tree_for(lender, applicants(600), classes=CLASSES, show=["debt", "age", "sex"])
    poor, seen = NEW.assign(income=10_000, job="clerk"), []

    def model(table):
        seen.append(table)
        return lender(table)

    one = tree.explain(poor, model=model)[0]
    assert set(weights(one)) == {"debt", "age", "sex"}
    assert "mainly because of inputs that the cases do not show" in one.sentence
    assert (one.changes, one.becomes, one.alternatives) == (None, None, [])
    assert "No change was found" in one.sentence
    assert (pd.concat(seen)[["income", "job"]] == [10_000, "clerk"]).all(axis=None)


def test_the_sentence_leads_with_the_reason_and_the_change(loan_tree):
    row = pd.DataFrame({"income": [20_000], "debt": 10.0, "age": 30, "job": "pilot", "sex": "f"})
    assert loan_tree.explain(row, model=lender)[0].sentence == (
        "The model calls row 0 “refused” (88%), mainly because of income (20000). "
        "With income changed from 20000 to 40001, the model would say “approved”."
    )


def test_a_row_has_the_same_answer_alone_and_among_others(loan_tree):
    together = loan_tree.explain(NEW, model=lender).to_polars()
    for at in (0, 17):
        alone = loan_tree.explain(NEW.iloc[[at]], model=lender).to_polars()
        assert alone["reasons", "alternatives"].equals(together["reasons", "alternatives"][at])


def test_only_rows_that_are_used_are_asked_about(loan_tree):
    model, many = Counting(lender), applicants(50_000)
    explained = loan_tree.explain(many, model=model)
    repr(explained), explained[123], explained[::2], next(iter(explained)).predicted
    assert model.rows < len(many) + 100
    model.rows = 0
    assert explained.by_id(49_999).reasons == explained[-1].reasons
    assert model.rows < 1000
    assert explained.summary()["asked"] == 200
    assert model.rows < 200 * 1000


@pytest.mark.parametrize("most", [100, 400])
def test_the_limit_on_calls_holds_and_the_strongest_of_many_fields_is_still_found(most):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 60))).add_prefix("x")
    model = Counting(lambda rows: from_logits(3 * rows["x41"] + rows.sum(axis=1) / 1000))
    tree = tree_for(model, table, show=True)
    explained = tree.explain(table[:1].assign(x41=-2.0), model=model, max_calls=most)
    model.rows = 0
    one = explained[0]
    assert (one.reasons[0]["part"], [each["part"] for each in one.changes]) == ("x41", ["x41"])
    assert model.rows <= most
    assert (f"limit of {most} calls" in one.sentence) == (len(one.reasons) < 60)


def test_the_table_the_summary_and_the_files_hold_the_same(loan_tree, tmp_path):
    explained = loan_tree.explain(NEW, model=lender, fixed=["income", "job"])
    table = explained.to_polars()
    assert table[:, : -len(["against", "reasons", "changes", "becomes", "alternatives"])].equals(
        explained.by_cases.to_polars()
    )
    assert 0 < table["changes"].null_count() == table["becomes"].null_count() < len(NEW)
    for line, one in zip(table.iter_rows(named=True), explained, strict=True):
        summary = json.loads(json.dumps(one.summary(), allow_nan=False))
        assert line["reasons"] == summary["reasons"] == one.reasons
        assert line["becomes"] == summary["becomes"]
        assert [float(c["to"]) for c in line["changes"] or ()] == [
            c["to"] for c in one.changes or ()
        ]
    explained.write_table(tmp_path / "all.csv")
    explained.write_table(tmp_path / "all.parquet")
    assert pl.read_parquet(tmp_path / "all.parquet").equals(table)
    written = pl.read_csv(tmp_path / "all.csv")["changes"]
    assert [each and json.loads(each) for each in written] == table["changes"].to_list()
    assert explained.to_pandas()["reasons"][0] == explained[0].reasons
    assert explained[:0].to_polars().schema == table.schema
    assert explained[:0].summary()["asked"] == 0


def test_a_saved_tree_needs_nothing_of_its_training_rows(loan_tree, tmp_path):
    loan_tree.save(path := tmp_path / "loans.cases")
    assert (
        bc.load_tree(path)
        .explain(NEW, model=lender)
        .to_polars()["alternatives"]
        .equals(loan_tree.explain(NEW, model=lender).to_polars()["alternatives"])
    )


def test_progress_only_rises_and_ends_whole(loan_tree):
    explained, shares = loan_tree.explain(NEW, model=lender), []
    with watched_by(lambda doing, share: shares.append(share) if "Asking" in doing else None):
        explained.to_polars()
    assert len(shares) > 5
    assert shares == sorted(shares)
    assert shares[-1] == 1
