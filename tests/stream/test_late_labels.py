import numpy as np
import pytest
from streams import halves

import bordercase as bc
from bordercase.stream import CaseLearner, Monitor, load_monitor

X, Y = halves(1500, swap=900)
XS = X.to_dicts()
DELAY = 200


def with_late_labels(monitor, xs, ys, asked=lambda x: x):
    """What was served. The last labels come at the end."""
    served = []
    for row in range(len(xs) + DELAY):
        if row < len(xs):
            served.append(monitor.predict_one(xs[row]))
        if row >= DELAY:
            monitor.learn_one(asked(xs[row - DELAY]), ys[row - DELAY])
    return np.array(served)


@pytest.mark.parametrize("serve", ["small", "whole"])
@pytest.mark.parametrize("by", ["values", "id"])
def test_a_label_is_scored_against_what_was_served_and_a_delay_simulates_that(serve, by):
    monitor, xs = Monitor(serve=serve), [x | {"id": n} for n, x in enumerate(XS)]
    served = with_late_labels(
        monitor, *((XS, Y) if by == "values" else (xs, Y, lambda x: {"id": x["id"]}))
    )
    report, run = monitor.report(), Monitor(serve=serve).run(X, Y, delay=DELAY)
    assert report.served_error == np.mean(served != Y) > Monitor().run(X, Y).served_error + 0.1
    assert (report.rows, report.labelled, report.late.waiting) == (1500, 1500, 0)
    assert run.served.tolist() == served.tolist()
    assert run.candidate_error == report.candidate_error == np.mean(run.candidate != Y)
    assert (
        run.repeat_error
        == report.repeat_error
        == 1 - np.sum(Y[DELAY + 1 :] == Y[: -DELAY - 1]) / 1500
    )


def test_the_candidate_is_judged_as_it_was_when_the_row_came():
    learner, answers = CaseLearner(), []
    for row in range(600):
        answers.append(learner.predict_one(XS[row]))
        if row >= DELAY:
            learner.learn_one(XS[row - DELAY], Y[row - DELAY])
    assert Monitor().run(X[:600], Y[:600], delay=DELAY).candidate.tolist() == answers


def test_equal_rows_get_their_labels_in_order():
    xs = [{"a": round(x["a"] * 3), "b": round(x["b"])} for x in XS]
    served = with_late_labels(monitor := Monitor(), xs, Y)
    assert monitor.report().served_error == pytest.approx(np.mean(served != Y), abs=0.001)


def test_an_equal_row_that_never_got_its_label_does_not_take_a_prompt_one():
    monitor, wrong = Monitor(), []
    for row in range(600):
        answer, label = monitor.predict_one({"a": row % 2}), row % 2
        if row % 3:
            monitor.learn_one({"a": row % 2}, label)
            wrong.append(answer != label)
    assert monitor.report().served_error == np.mean(wrong)


def test_labels_may_come_in_any_order_and_in_bulk():
    monitor, order = Monitor(), np.random.default_rng(0).permutation(500)
    monitor.run(X[:500], Y[:500])
    served = monitor.run(X[500:1000].with_row_index("id"), None).served
    late = monitor.run({"id": order}, Y[500:1000][order])
    assert (late.rows, monitor.rows) == (0, 1000)
    assert late.served_error == np.mean(served != Y[500:1000])
    for case in monitor.candidate.cases_by_class():
        assert case.fields == XS[case.row]


def test_a_row_that_comes_again_with_its_label_is_scored_but_a_table_has_no_such_rows():
    monitor = Monitor()
    monitor.run(X[:50], None)
    assert monitor.run(X[:50], Y[:50]).served_error < 1
    assert monitor.run(X[:50], Y[:50], resent=True).served_error == 1
    assert monitor.report().late.waiting == 0


def test_waiting_rows_are_bounded_counted_and_saved(tmp_path):
    monitor = Monitor(max_waiting=100)
    for n, x in enumerate(XS[:250]):
        monitor.predict_one(x | {"id": n})
    monitor.save(tmp_path / "state")
    monitor = load_monitor(tmp_path / "state")
    for n in (0, 200):
        monitor.learn_one({"id": n}, Y[n])
    summary = monitor.report().summary()
    assert [summary[name] for name in ("waiting", "expired", "unmatched")] == [99, 150, 1]
    assert "150 rows waited too long" in summary["notes"][0]
    assert [case.fields for case in monitor.candidate.cases_by_class()] == [XS[200]]


def test_a_label_whose_row_was_given_up_is_learnt_but_not_scored(tmp_path):
    monitor, served = Monitor(max_waiting=100), []
    for x in XS[:300]:
        served.append(monitor.predict_one(x))
    monitor.save(tmp_path / "state")
    monitor = load_monitor(tmp_path / "state")
    for x, label in zip(XS[:300], Y, strict=False):
        monitor.learn_one(x, label)
    report = monitor.report()
    assert (report.rows, report.labelled, report.late.expired) == (300, 100, 200)
    assert report.served_error == np.mean(served[200:] != Y[200:300]) == 1
    assert min(case.row for case in monitor.candidate.cases_by_class()) < 200
    monitor.learn_one(XS[300], Y[300])
    assert monitor.report().labelled == 101


@pytest.mark.parametrize("delay", [-1, 1.5, 101])
def test_a_delay_that_rows_cannot_wait_for_is_refused(delay):
    with pytest.raises(bc.InputError, match="delay"):
        Monitor(max_waiting=100).run(X, Y, delay=delay)


def test_a_repeated_id_with_other_values_is_another_row_of_a_table():
    rows = [{"id": "ann", "amount": amount} for amount in (1, 2, 3)]
    assert Monitor().run(rows, [None, "a", "b"]).rows == 3


@pytest.mark.parametrize("together", [False, True])
def test_a_line_with_an_id_and_no_label_yet_leaves_its_row_waiting(together):
    rows, ids = [x | {"id": n} for n, x in enumerate(XS[:50])], [{"id": n} for n in range(50)]
    monitor = Monitor()
    for lines in [rows + ids] if together else [rows, ids]:
        monitor.run(lines, None)
    monitor.learn_one({"id": 7}, None)
    late = monitor.run(ids, Y[:50])
    assert (monitor.rows, late.labelled, late.late.waiting) == (50, 50, 0)
    assert all(case.fields == XS[case.row] for case in monitor.candidate.cases_by_class())
    assert "in 50 late labels" in late.sentence
