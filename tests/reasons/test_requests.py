"""A service asks about one row at a time, with the same tree and model."""

import gc
import weakref

import numpy as np
import pandas as pd
import pytest
from applicants import Counting, applicants, from_logits, lender, lender_logits, tree_for
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier

import bordercase as bc

NEW = applicants(40, seed=1)


def test_a_later_request_takes_few_batches(loan_tree):
    sizes = []

    def model(table):
        sizes.append(len(table))
        return lender(table)

    row = NEW[:1].assign(income=30_000, debt=0.0, job="clerk")
    first = loan_tree.explain(row, model=model).changed_inputs
    sizes.clear()
    assert loan_tree.explain(row, model=model).changed_inputs.equals(first)
    assert len(sizes) <= 5


@pytest.mark.parametrize("max_calls", [100, 1500, 10_000])
def test_a_number_ends_at_the_same_value_alone_and_among_many_where_the_model_is_bumpy(max_calls):
    def model(table):
        return from_logits(lender_logits(table) + 1.5 * np.sin(table["income"] / 97))

    tree = tree_for(model, applicants(300), show=True)
    together = tree.explain(NEW, model=model, max_calls=max_calls)
    together.to_polars()
    for at in range(10):
        alone = tree.explain(NEW[at : at + 1], model=model, max_calls=max_calls)[0]
        assert alone.alternatives == together[at].alternatives


def test_each_request_gets_its_own_types_and_constraints(loan_tree):
    row = NEW[:1].assign(income=35_000, debt=0.0, job="clerk")

    def changed(inputs, **options):
        return loan_tree.explain(inputs, model=lender, **options).changed_inputs

    assert changed(row)["income"].item() == 40_001
    assert changed(row.astype({"income": float}))["income"].item() == 40_010  # in coarser steps
    assert changed(row, fixed="income")["job"].item() == "pilot"
    for jobs, job in [
        (["clerk", "nurse", "pilot"], "pilot"),
        (["pilot", "nurse", "clerk"], "clerk"),
    ]:
        ranked = row.astype({"job": pd.CategoricalDtype(jobs, ordered=True)})
        assert changed(ranked, fixed="income", only_up="job")["job"].item() == job


def test_a_later_request_still_goes_by_the_models_own_decisions():
    train = applicants(600)[["income", "debt"]] / [10_000, 10]
    labels = np.random.default_rng(0).random(600) < lender(applicants(600))[:, 1]
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.2713).fit(train, labels)
    tree = tree_for(lambda rows: model.predict_proba(rows), train, show=True)
    sure = train.iloc[np.argsort(model.predict_proba(train)[:, 1])[[40]]]
    for _ in range(2):
        changed = tree.explain(sure, model=model, classes=tree.classes).changed_inputs
        assert model.predict_proba(changed)[0, 1] == pytest.approx(0.2713, abs=0.005)


def test_a_model_that_was_changed_in_place_is_noted(loan_tree):
    model = Counting(lender)
    assert loan_tree.explain(NEW[:1], model=model).notes == []
    model.model = lambda table: lender(table)[:, ::-1]
    assert "Is it the model" in loan_tree.explain(NEW[:1], model=model).notes[0]


def test_each_method_of_one_object_is_checked(loan_tree):
    rng = np.random.default_rng(0)

    class Service:
        def steady(self, table):
            return lender(table)

        def sampled(self, table):
            return rng.dirichlet([1, 1], len(table))

    service = Service()
    loan_tree.explain(NEW[:1], model=service.steady)
    with pytest.raises(bc.InputError, match="answers differently"):
        loan_tree.explain(NEW[:1], model=service.sampled)


def test_a_tree_keeps_no_model_alive_and_nothing_keeps_the_tree():
    model = Counting(lender)
    tree = tree_for(lender, applicants(100), show=True)
    tree.explain(NEW[:1], model=model)[0].summary()
    model, alive = weakref.ref(model), weakref.ref(tree)
    gc.collect()
    assert model() is None
    del tree
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("row", [NEW.iloc[0], NEW.iloc[0].to_dict()])
def test_a_row_that_is_no_table_is_told_how_to_become_one(loan_tree, row):
    with pytest.raises(bc.InputError, match=r"is one row\. Pass a data frame of one row"):
        loan_tree.explain(row, model=lender)


def test_inputs_without_the_model_are_told_to_bring_it(loan_tree):
    with pytest.raises(bc.InputError, match=r"among 'income'.* give explain the model with model="):
        loan_tree.explain(NEW)


@pytest.mark.parametrize("model", [lender, LogisticRegression()])
def test_a_model_in_the_place_of_scores_is_recognised(loan_tree, model):
    with pytest.raises(bc.InputError, match="is a model, and its scores are needed"):
        loan_tree.explain(NEW, model)
    with pytest.raises(bc.InputError, match="is a model, and its scores are needed"):
        bc.compare(model, model)
