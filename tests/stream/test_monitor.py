import json
import os
import pickle
import subprocess
import sys
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from streams import halves, row_by_row, untidy

import bordercase as bc
from bordercase.stream import CaseLearner, Monitor
from bordercase.stream.monitor.sequential_test import ALL_ROWS, NO_ALARM, WARM_UP, new_test, observe

X, Y = halves(5000, swap=4000)


@pytest.fixture(scope="module")
def drifted():
    monitor = Monitor(CaseLearner(400), serve="whole")
    run = monitor.run(X, Y)
    return monitor, run, next(update for update in run.updates if update.row > 4000)


@pytest.mark.parametrize("serve", ["small", "whole"])
def test_run_and_single_rows_serve_and_update_alike(serve):
    xs, ys = untidy()
    run = Monitor(CaseLearner(120), serve=serve).run(xs, ys)
    served, updates = row_by_row(Monitor(CaseLearner(120), serve=serve), xs, ys)
    assert served == run.served.tolist()
    assert len(updates) > 1
    assert [update.summary() for update in updates] == [u.summary() for u in run.updates]
    assert run.candidate.tolist() == CaseLearner(120).run(xs, ys).candidate.tolist()


def test_between_updates_one_frozen_model_serves(drifted):
    _, run, _ = drifted
    for before, after in pairwise(run.updates):
        rows = slice(before.row + 1, after.row + 1)
        assert before.models.new is after.models.old
        assert run.served[rows].tolist() == before.models.new.predict(X[rows])


def test_the_errors_are_those_of_the_table(drifted):
    monitor, run, _ = drifted
    assert run.served_error == np.mean(run.served != Y)
    assert run.candidate_error == np.mean(run.candidate != Y)
    assert run.repeat_error == np.mean(np.r_[True, Y[1:] != Y[:-1]])
    assert np.nanmean(run.curve.served) == pytest.approx(run.served_error, abs=0.002)
    assert monitor.report().summary() == json.loads(json.dumps(run.summary()))


def test_an_update_follows_drift_soon_and_says_where_it_was(drifted):
    _, run, update = drifted
    assert 3990 <= update.since <= update.row < 4150
    lead = run.to_polars()[update.since : update.row + 1]
    assert update.old_errors == (lead["served"] != lead["label"]).sum()
    assert update.new_errors == (lead["candidate"] != lead["label"]).sum() < update.old_errors
    assert {(region.old, region.new) for region in update.regions} == {
        ("left", "right"),
        ("right", "left"),
    }
    assert sum(region.rows for region in update.regions) == update.differing
    assert update.regions[0].fields[0].field == "b"
    assert update.models.uniform.value == pytest.approx(update.difference, abs=0.07)
    assert all(edit.case.fields["b"] > 0.45 for edit in update.edits[:10])
    assert f"{update.old_errors} wrong" in str(update)


@pytest.mark.parametrize("serve", ["small", "whole"])
def test_witnesses_can_be_checked_against_both_models(serve):
    run = Monitor(serve=serve).run(*(stream := halves(4000, swap=3000, noise=0.1)))
    assert any(update.broken for update in run.updates)
    for update in run.updates:
        assert update.fixed
        for row in (*update.fixed, *update.broken):
            assert (row.fields, row.label) == (
                stream[0].row(row.row, named=True),
                stream[1][row.row],
            )
            assert update.models.old.predict_one(row.fields) == row.old
            assert update.models.new.predict_one(row.fields) == row.new
            assert (row.new if row in update.fixed else row.old) == row.label


def test_the_edits_are_the_symmetric_difference_with_the_learners_reasons(drifted):
    monitor, run, _ = drifted
    log = monitor.candidate.edits()
    for update in run.updates[1:]:
        old, new = (set(side.to_polars()["row"]) for side in (update.models.old, update.models.new))
        table = update.to_polars()
        assert set(table.filter(change="added")["row"]) == new - old
        assert set(table.filter(change="removed")["row"]) == old - new
        assert update.models.syntactic == update.added + update.removed == len(table)
        assert len(
            table.join(
                log, left_on=["row", "change", "reason"], right_on=["case", "change", "reason"]
            )
        ) == len(table)
        assert table["influence"].is_sorted(descending=True)
        assert {setting.name for setting in update.settings} >= {"weight of a", "sharpness"}


@pytest.mark.parametrize("by_class", [False, True])
@pytest.mark.parametrize("disagreement", [0.02, 0.5])
def test_equal_models_raise_an_alarm_no_more_often_than_patience_says(disagreement, by_class):
    rng, patience, alarms = np.random.default_rng(0), 500, 0
    test, chances = (
        new_test(patience, 10, WARM_UP, by_class),
        [disagreement / 2] * 2 + [1 - disagreement],
    )
    labels = rng.choice(3, 60_000, p=[0.8, 0.19, 0.01]).tolist()
    for row, outcome in enumerate(rng.choice(3, 60_000, p=chances).tolist()):
        served, candidate = ((labels[row] + (outcome == side)) % 3 for side in (0, 1))
        if (alarm := observe(test, row, labels[row], served, candidate)) != NO_ALARM:
            alarms += 1
            (test.bets if alarm == ALL_ROWS else test.class_wealth[alarm]).fill(0)
    assert 30 < alarms <= 1.1 * 60_000 / patience


def test_a_stream_that_does_not_change_is_seldom_updated():
    run = Monitor().run(*halves(30_000, noise=0.15))
    assert sum(update.row > 3000 for update in run.updates) <= 2
    assert run.served_error < run.candidate_error + 0.01


@pytest.mark.parametrize("serve", ["small", "whole"])
def test_the_gates_hold_updates_back(serve):
    usual = Monitor(CaseLearner(400), serve=serve).run(X, Y).updates
    spaced = Monitor(CaseLearner(400), serve=serve, min_gap=700).run(X, Y).updates
    assert min(np.diff([u.row for u in spaced])) >= 700 > min(np.diff([u.row for u in usual]))
    large = Monitor(CaseLearner(400), serve=serve, min_difference=0.3).run(X, Y).updates
    assert min(u.difference for u in large) >= 0.3 > min(u.difference for u in usual)
    assert large[-1].row > 4000


def test_approval_serves_the_very_model_that_was_proposed():
    learner = CaseLearner(400)
    learner.run(X[:3000], Y[:3000])
    monitor = Monitor(learner, serve="whole", require_approval=True)
    before = monitor.reference
    assert monitor.run(X[3000:4500], Y[3000:4500]).updates == ()
    proposed = monitor.pending
    assert monitor.reference is before
    assert 4000 < proposed.row < 4200
    update = monitor.approve()
    assert (update.row, monitor.updates, monitor.pending) == (4499, [update], None)
    assert f"proposed after row {proposed.row:,}" in str(update)
    assert monitor.reference is proposed.models.new
    monitor.run(X[4500:], Y[4500:])
    removed = monitor.pending.to_polars().filter(change="removed").sort("row")
    log = learner.edits().filter(pl.col("case").is_in(removed["row"].to_list()), change="removed")
    assert log.sort("case")["reason"].equals(removed["reason"])
    monitor.reject()
    assert monitor.reference is proposed.models.new
    with pytest.raises(bc.InputError, match="No update is pending"):
        monitor.approve()


def test_the_difference_is_there_on_demand():
    monitor = Monitor(CaseLearner(400), serve="whole", min_gap=10**6)
    assert monitor.difference().recent is None
    monitor.run(X, Y)
    found = monitor.difference()
    assert found.added == len(monitor.candidate)
    assert 0.4 < found.uniform.value < 0.6
    assert found.recent.low < found.uniform.value < found.recent.high


def test_what_it_holds_does_not_grow_with_the_stream():
    monitor, sizes = Monitor(CaseLearner(100), explained=3), []
    for part in range(6):
        monitor.run(*halves(5000, swap=2500, seed=part))
        sizes.append(len(pickle.dumps(monitor)))
    assert max(sizes[1:]) < 1.1 * sizes[0]
    assert [bool(update.models) for update in monitor.updates[-4:]] == [False, True, True, True]
    assert "added" in str(monitor.updates[0])


def test_a_learner_taught_behind_the_monitor_is_refused():
    monitor = Monitor()
    monitor.candidate.learn_one([1], "a")
    with pytest.raises(bc.InputError, match="behind"):
        monitor.learn_one([1], "a")


def test_a_stream_runs_without_the_compiler():
    script = (
        "import bordercase as bc; from streams import untidy\n"
        "for policy in ('adaptive', 'iblstreams'):\n"
        "    monitor = bc.stream.Monitor(bc.stream.CaseLearner(55, policy))\n"
        "    print(monitor.run(*untidy(120)).candidate.tolist(), len(monitor.updates))"
    )
    options = {"env": os.environ | {"NUMBA_DISABLE_JIT": "1"}, "cwd": Path(__file__).parents[1]}
    printed = subprocess.check_output([sys.executable, "-c", script], text=True, **options)
    runs = (Monitor(CaseLearner(55, p)).run(*untidy(120)) for p in ("adaptive", "iblstreams"))
    assert printed.splitlines() == [f"{run.candidate.tolist()} {len(run.updates)}" for run in runs]


def test_rows_from_before_a_drift_do_not_make_a_copy_look_harmful():
    run = bc.stream.Monitor(serve="whole").run(*halves(4000, swap=3000))
    update = next(each for each in run.updates if each.row > 3000)
    early_lead = replace(update, labelled=update.recent)
    assert update.row - update.recent < 2500 < 3000 < update.row
    assert not early_lead.notes
    assert sum(each.rows for each in early_lead.by_class) < update.row - 2900


def test_an_updates_summary_names_the_group_that_it_harms():
    """One case can only give every row the commoner label, which is wrong in the south."""
    south = np.random.default_rng(0).random(3000) < 0.3
    X = {"region": np.where(south, "south", "north").tolist()}
    learner = CaseLearner(max_cases=1)
    learner.learn_one({"region": "south"}, "no")
    monitor = Monitor(learner, serve="whole", patience=10**18)
    update = monitor.run(X, np.where(south, "no", "yes")).updates[0]
    [group] = json.loads(json.dumps(update.summary()))["groups"]
    assert group["conditions"] == [{"field": "region", "op": "==", "value": "south"}]
    assert (group["verdict"], group["fixed"], group["new_accuracy"]) == ("worse", 0, 0)
    assert group["broken"] == next(each.rows for each in update.by_class if each.name == "no") > 30
    assert any("south" in note for note in update.notes)
