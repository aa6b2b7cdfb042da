"""A model that cannot be relied on gets a message that names the cause, and no explanation."""

import numpy as np
import pandas as pd
import pytest
from applicants import applicants, from_logits, lender, lender_logits

import bordercase as bc

CLERKS = applicants(6, seed=1).assign(job="clerk", age=99)


def is_odd(table):
    return ((table["job"] == "pilot") & (table["age"] == 99)).to_numpy()


def test_a_model_that_raises_is_told_by_its_error_and_the_change_that_caused_it(loan_tree):
    def model(table):
        if is_odd(table).any():
            raise KeyError("no pilot is that old")
        return lender(table)

    message = r"row 2 with the changes .*job: clerk → pilot.*KeyError: 'no pilot is that old'"
    with pytest.raises(bc.InputError, match=message) as raised:
        loan_tree.explain(CLERKS, model=model)[2].summary()
    assert isinstance(raised.value.__cause__, KeyError)


def test_a_model_that_gives_nan(loan_tree):
    def model(table):
        return np.where(is_odd(table)[:, None], np.nan, lender(table))

    with pytest.raises(bc.InputError, match=r"row 0 with the changes .*pilot.*the score is NaN"):
        loan_tree.explain(CLERKS, model=model).to_polars()


def test_a_model_that_answers_at_random_is_refused_at_once(loan_tree):
    random = np.random.default_rng(0)

    def model(table):
        return from_logits(lender_logits(table) + random.normal(0, 0.02, len(table)))

    with pytest.raises(bc.InputError, match="answers differently for the same input"):
        loan_tree.explain(CLERKS, model=model)


@pytest.mark.parametrize("rows", [CLERKS, CLERKS[:1]])
def test_a_model_whose_rows_depend_on_their_batch(loan_tree, rows):
    def model(table):
        return from_logits(lender_logits(table) - lender_logits(table).mean())

    with pytest.raises(bc.InputError, match="answers differently for the same input"):
        loan_tree.explain(rows, model=model).to_polars()


def test_inputs_that_were_changed_meanwhile(loan_tree):
    rows = CLERKS.assign(income=10_000)
    explained = loan_tree.explain(rows, model=lender)
    rows["income"] = 99_000
    with pytest.raises(bc.InputError, match="do not change the inputs"):
        explained[0].summary()


def test_a_model_that_overwrites_its_batch_does_no_harm(loan_tree):
    def model(table):
        scores = lender(table)
        if table is not CLERKS:
            table["income"] = 0
        return scores

    tables = (loan_tree.explain(CLERKS, model=each).to_polars() for each in (model, lender))
    assert next(tables).equals(next(tables))


def test_another_model_than_the_trees_is_noted(loan_tree):
    assert loan_tree.explain(CLERKS, model=lender).notes == []
    [note] = loan_tree.explain(CLERKS, model=lambda table: lender(table)[:, ::-1]).notes
    assert "Is it the model that the tree was built for" in note


@pytest.mark.parametrize("form", [lambda table: table, lambda table: table.to_dict("records")])
def test_a_model_that_changes_its_input_in_place_leaves_the_inputs_alone(loan_tree, form):
    def model(batch):
        scores = lender(pd.DataFrame(batch))
        for each in batch if isinstance(batch, list) else [batch]:
            each["income"] *= 0
        return scores

    inputs = form(CLERKS.copy())
    changed = loan_tree.explain(inputs, model=model).changed_inputs
    assert pd.DataFrame(inputs).equals(CLERKS)
    assert (lender(pd.DataFrame(changed)).argmax(1) != lender(CLERKS).argmax(1)).all()
