from itertools import pairwise

import numpy as np
import pytest
from streams import halves

from bordercase.stream import CaseLearner, Monitor, load_monitor
from bordercase.stream.monitor import patch_search
from bordercase.stream.monitor.patch_search import PatchProblem, Prices, search_patch

X, Y = halves(6000, swap=4000, noise=0.05)


@pytest.fixture(scope="module")
def run():
    return Monitor().run(X, Y)


def test_a_few_real_rows_serve_nearly_as_well_as_the_whole_candidate(run):
    assert run.served_error < Monitor(serve="whole").run(X, Y).served_error + 0.01
    assert run.summary()["served_cases"] == len(run.reference) <= 25
    assert np.median([update.added + update.removed for update in run.updates]) <= 12
    for case in run.reference.cases_by_class():
        assert (case.fields, case.label) == (X.row(case.row, named=True), Y[case.row])


def test_the_nearest_case_by_the_shown_weights_gives_the_answer(run):
    cases, settings = run.reference.to_polars(), run.reference.settings
    distances = sum(
        settings[f"weight of {name}"]
        * ((X[name].to_numpy()[:500, None] - cases[name].to_numpy()) / settings[f"scale of {name}"])
        ** 2
        for name in "ab"
    )
    assert run.reference.predict(X[:500]) == cases["label"][distances.argmin(axis=1)].to_list()


def test_an_update_is_exactly_its_edits(run):
    for update in run.updates:
        old, new = (set(side.to_polars()["row"]) for side in (update.models.old, update.models.new))
        table = update.to_polars()
        assert set(table.filter(change="added")["row"]) == new - old
        assert set(table.filter(change="removed")["row"]) == old - new
        assert (update.added, update.removed) == (len(new - old), len(old - new))
        reweighed = bool(old) and update.models.old.settings != update.models.new.settings
        assert reweighed == (update.reweighing is not None) == ("reweighed" in update.sentence)


def test_its_claims_are_those_of_the_model_that_is_then_served(run):
    for update, later in pairwise(run.updates):
        served, lead = slice(update.row + 1, later.row + 1), slice(update.since, update.row + 1)
        assert run.served[served].tolist() == update.models.new.predict(X[served])
        old, new = run.served[lead] != Y[lead], update.models.new.predict(X[lead]) != Y[lead]
        assert (update.labelled, update.old_errors, update.new_errors) == (
            len(old),
            sum(old),
            sum(new),
        )
        assert sorted(row.row - update.since for row in update.fixed) == [
            *np.flatnonzero(old & ~new)
        ]
        assert sorted(row.row - update.since for row in update.broken) == [
            *np.flatnonzero(new & ~old)
        ]


def test_fixed_and_broken_add_up_by_edit_by_region_and_by_class(run):
    for update in run.updates:
        assert update.old_errors - update.n_fixed + update.n_broken == update.new_errors
        edits = [*update.edits, *filter(None, [update.reweighing])]
        for name, total in {"fixed": update.n_fixed, "broken": update.n_broken}.items():
            assert sum(len(getattr(edit, name)) for edit in edits) == total
            for parts in (update.regions, update.by_class):
                assert sum(getattr(part, name) or 0 for part in parts) == total
        for edit in update.edits:
            model = update.models.new if edit.change == "added" else update.models.old
            for row in (*edit.fixed, *edit.broken):
                assert model.explain_one(row.fields).cases[0].row == edit.case.row


def test_early_updates_are_a_warm_up_and_a_new_class_is_news():
    X, y = halves(2000)
    y = np.where((np.arange(2000) > 1200) & (X["b"].to_numpy() > 0.8), "boot", y)
    updates = Monitor().run(X, y).updates
    assert updates[0].warm_up
    assert updates[0].sentence.startswith("Warm-up: ")
    [news] = [update for update in updates if not update.warm_up]
    assert news.row > 1200
    assert news.sentence.startswith(f"A new class, “boot”, appeared: {news.added} case")


@pytest.mark.parametrize("noise", [0.0, 0.1])
def test_a_rare_class_gets_served_and_stays_through_a_drift(noise):
    X, y = halves(40_000, swap=30_000, noise=noise)
    rare = np.random.default_rng(1).random(len(y)) < 0.002
    rows = np.where(rare[:, None], 2 + X.to_numpy() / 10, X.to_numpy())
    run = Monitor().run(rows, np.where(rare, "rare", y))
    assert np.mean(run.served[rare][-50:] == "rare") > 0.95
    assert np.mean(run.served[~rare] == "rare") < 0.001


def test_a_class_inside_another_is_fenced_in():
    X, _ = halves(5000)
    inside = ((X.to_numpy() - 0.5) ** 2).sum(axis=1) < 0.04
    assert np.mean(Monitor().run(X, inside).served[3000:] != inside[3000:]) < 0.05


def test_noise_is_not_chased():
    rng = np.random.default_rng(0)
    centres, clusters = rng.random((12, 2)), rng.integers(12, size=30_000)
    labels = np.where(rng.random(30_000) < 0.5, rng.integers(12, size=30_000), clusters)
    run = Monitor().run(centres[clusters] + rng.normal(0, 0.02, (30_000, 2)), labels)
    assert sum(update.row > 5000 for update in run.updates) <= 3


def test_a_patch_on_trial_is_saved_and_then_judged_on_rows_that_it_had_not_seen(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.random((16_000, 2))
    y = (X[:, 0] > np.linspace(0.3, 0.7, len(X))) ^ (rng.random(len(X)) < 0.2)
    whole, broken = Monitor().run(X, y), Monitor()
    tried = next(update for update in whole.updates if update.tried)
    assert max(tried.models.new.to_polars()["row"]) < tried.since
    broken.run(X[: tried.row], y[: tried.row])
    broken.save(tmp_path / "state")
    rest = load_monitor(tmp_path / "state").run(X[tried.row :], y[tried.row :])
    assert rest.served.tolist() == whole.served[tried.row :].tolist()


def test_a_trained_learner_is_served_by_a_small_model_from_the_first_row():
    X, y = halves(3000)
    learner = CaseLearner()
    learner.run(X[:2000], y[:2000])
    reference = Monitor(learner).reference
    assert len(reference) <= 20
    assert np.mean(reference.predict(X[2000:]) != y[2000:]) < 0.03


def test_the_first_lines_say_when_repeating_the_last_label_does_better():
    labels = np.arange(3000) // 25 % 7
    run = Monitor().run(np.random.default_rng(0).random((3000, 2)), labels)
    assert "worse than simply repeating the last label" in run.sentence
    assert "last label" in run.notes[0] or "Serve the candidate" in run.notes[0]


def test_the_search_ends_where_no_single_edit_pays(run):
    rng, prices = np.random.default_rng(0), Prices(1.0, 0.4, 1e9, 100)
    rows, settings = rng.random((200, 2)), run.reference.settings
    labels = np.int32(rows[:, 0] > rows[:, 1] ** 2)
    ones = np.ones(200, np.float32)
    problem = PatchProblem(rows[:40], labels[:40], np.arange(35), ones[:40] * 0, rows, labels, ones)
    units = np.array([settings[f"weight of {n}"] / settings[f"scale of {n}"] ** 2 for n in "ab"])
    distances = (rows[:, None] - rows[:40]) ** 2 @ units

    def slow_score(chosen):
        same = labels[:, None] == labels[:40]
        friend, enemy = (np.where(s & chosen, distances, 1e6).min(axis=1) for s in (same, ~same))
        margins = np.clip(patch_search.STEEPNESS * (enemy - friend) / (enemy + friend), -1, 1)
        edits = np.sum(chosen != (np.arange(40) >= 35))
        return margins.sum() / 2 - prices.case * chosen.sum() - prices.edit * edits

    score, fates = search_patch(problem, run.reference.arrays, prices)
    chosen = fates <= patch_search.ADDED
    assert score == pytest.approx(slow_score(chosen), abs=0.01)
    for option in np.flatnonzero(fates <= patch_search.ON_OFFER):
        assert slow_score(chosen ^ (np.arange(40) == option)) < score + 0.01


def test_a_text_that_never_repeats_does_not_blunt_the_patches():
    rows, X = np.arange(20_000), np.random.default_rng(0).random((20_000, 4))
    columns = dict(enumerate(X.T)) | {"note": rows.astype(str).tolist()}
    y = (X[:, 0] > 0.5) ^ (X[:, 1] > rows // 2000 % 4 / 4)
    small, whole = (Monitor(serve=serve).run(columns, y) for serve in ("small", "whole"))
    assert small.served_error < whole.served_error + 0.01


def test_it_keeps_up_with_a_rule_that_takes_hundreds_of_cases():
    rng, rows = np.random.default_rng(1), np.arange(12_000)
    category, tables = rng.integers(300, size=len(rows)), rng.integers(3, size=(2, 300))
    X, y = {"category": [f"c{n}" for n in category]}, tables[rows // 6000, category]
    small, whole = (Monitor(serve=serve).run(X, y) for serve in ("small", "whole"))
    assert small.served_error < whole.served_error + 0.05
    assert small.reference.small
    assert not small.notes


def faint_features(rows=4000):
    """Each says a little, so that only a vote of many rows finds the class."""
    rng = np.random.default_rng(0)
    y = rng.integers(10, size=rows)
    return rng.normal(size=(rows, 200)) + rng.normal(0, 0.28, (10, 200))[y], y


def test_a_copy_takes_over_for_good_where_patches_fail():
    X, y = faint_features()
    small, whole = (Monitor(serve=serve).run(X, y) for serve in ("small", "whole"))
    [switch] = [each for each in small.updates if "a copy of the whole" in each.sentence]
    assert not switch.warm_up
    assert not small.reference.small
    assert not small.notes
    assert (small.served != y)[2500:].mean() < (whole.served != y)[2500:].mean() + 0.03
    old, new = (set(side.to_polars()["row"]) for side in (switch.models.old, switch.models.new))
    assert {e.case.row for e in switch.edits if e.change == "added"} == new - old
    assert {e.case.row for e in switch.edits if e.change == "removed"} == old - new
    assert "a copy of the whole" in small._repr_html_()


@pytest.mark.parametrize("options", [{"explained": 1}, {"require_approval": True}, {"delay": 50}])
def test_the_copy_takes_over_alike_in_chunks_and_across_saved_states(options, tmp_path):
    X, y = faint_features(3000)
    y[2400:] = (y[2400:] + 1) % 10
    rules = {name: value for name, value in options.items() if name != "delay"}
    size, reports = 50 if "require_approval" in options else 333, []
    for saved in (False, True):
        monitor, step = Monitor(**rules), size if saved or "require_approval" in options else len(y)
        for at in range(0, len(y), step):
            monitor.run(X[at : at + step], y[at : at + step], delay=options.get("delay", 0))
            if saved:
                monitor.save(tmp_path / "state")
                monitor = load_monitor(tmp_path / "state")
            if monitor.pending:
                monitor.approve()
        assert not monitor.reference.small
        assert sum("a copy of the whole" in each.sentence for each in monitor.updates[:-1]) == 1
        reports.append(monitor.report().summary())
    assert reports[0] == reports[1]


def test_a_small_model_that_lags_only_by_constant_drift_stays_and_says_so():
    rng, rows = np.random.default_rng(0), np.arange(6000)
    y = rng.integers(4, size=len(rows))
    run = Monitor().run((y + rows / 100 + rng.random(len(rows)) / 2)[:, None], y)
    assert run.reference.small
    assert "far behind the candidate" in run.notes[0]


@pytest.mark.parametrize("classes", [3, 20, 100])
def test_random_labels_get_no_more_updates_than_promised_however_many_classes(classes):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100_000, 2)), rng.integers(classes, size=100_000)
    run = Monitor(CaseLearner(200), patience=20_000).run(X, y)
    assert sum(update.row > 2500 for update in run.updates) <= 5
