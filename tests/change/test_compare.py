import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
import samples
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

import bordercase as bc
from bordercase.change import significance


def story(*groups):
    """Two models' classes and the labels, from groups of (rows, old, new, label)."""
    old, new, labels = (
        np.repeat([g[n] for g in groups], [g[0] for g in groups]) for n in (1, 2, 3)
    )
    return {"old": old, "new": new, "labels": labels}


SAME = (5000, "a", "a", "a")
HARM, GOOD = (60, "a", "b", "a"), (200, "b", "c", "c")


@pytest.mark.parametrize(
    ("groups", "verdict"),
    [
        ([], "no clear change"),
        ([(30, "a", "b", "a"), (22, "a", "b", "b")], "no clear change"),
        ([HARM], "worse"),
        ([HARM, (60, "b", "c", "c")], "worse"),
        ([HARM, GOOD], "mixed"),
        ([GOOD], "better"),
        ([HARM, (55, "b", "a", "a")], "no clear change"),
        ([HARM, (200, "b", "a", "a")], "mixed"),
        ([(4, old, new, old) for old in "abc" for new in "abc"], "worse"),
    ],
)
def test_the_verdict_follows_the_whole_and_the_regions(groups, verdict):
    result = bc.compare(**story(SAME, *groups))
    assert result.verdict == verdict
    assert result.sentence.lower().startswith(verdict)
    assert bool(result.failures("worse")) == (verdict in ("worse", "mixed"))


def test_a_loss_within_the_tolerance_is_no_alarm():
    rows = story((100_000, "a", "a", "a"), HARM)
    assert bc.compare(**rows).verdict == "no clear change"
    assert bc.compare(**rows, tolerance=0).verdict == "worse"


def test_regions_come_worst_first_with_their_counts_tests_and_witnesses():
    result = bc.compare(**story(SAME, GOOD, HARM, (5, "a", "b", "b"), (2, "a", "b", "c")))
    summary = json.loads(json.dumps(result.summary(), allow_nan=False))
    worst, best = summary["regions"]
    assert [worst[key] for key in ("region", "old", "new", "rows", "fixed", "broken")] == [
        1,
        "a",
        "b",
        67,
        5,
        60,
    ]
    assert worst["p_value"] == pytest.approx(binomtest(5, 65).pvalue)
    assert best["p_value"] == pytest.approx(2 * binomtest(0, 200).pvalue)
    assert [each["outcome"] for each in worst["witnesses"]] == ["broken"] * 3 + ["fixed"] * 3
    assert (summary["changed"], summary["fixed"], summary["broken"]) == (267, 205, 60)
    assert summary["accuracy_change"] == pytest.approx(145 / 5267)
    assert summary["probability_shift"] is None
    table = result.to_polars()
    assert table.columns == ["id", "old", "new", "label", "region"]
    assert (len(table), table.row(0)) == (267, (5200, "a", "b", "a", 1))


@pytest.mark.parametrize("shares", [[0.25] * 4, [0.75, 0.25], [0.7, 0.2, 0.1]])
def test_equally_good_models_seldom_raise_an_alarm(shares):
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(300):
        labels = rng.choice(len(shares), 2000, p=shares)
        logits = 2 * np.eye(len(shares))[labels] + rng.normal(size=(2000, len(shares)))
        old, new = logits + rng.normal(0, 0.5, (2, *logits.shape))
        alarms += bc.compare(old, new, labels=labels).verdict != "no clear change"
    assert alarms / 300 < 0.02


def test_the_intervals_cover_the_truth():
    draws = np.random.default_rng(0).multinomial(400, [0.03, 0.01, 0.96], 2000).tolist()
    gains = [
        significance.accuracy_change_interval(fixed, broken, 400) for fixed, broken, _ in draws
    ]
    shares = [significance.wilson_interval(fixed + broken, 400) for fixed, broken, _ in draws]
    assert 0.94 < np.mean([low <= 0.02 <= high for _, low, high in gains]) < 0.98
    assert 0.94 < np.mean([low <= 0.04 <= high for _, low, high in shares]) < 0.98


@pytest.fixture(scope="module")
def retrained(new):
    logits = np.log(new.proba) + np.random.default_rng(0).normal(size=new.proba.shape)
    return bc.Predictions(logits, new.classes, ids=new.ids, labels=new.labels)


def test_the_figures_are_those_of_a_direct_count(new, retrained):
    result, (before, after) = (
        bc.compare(new, retrained),
        (r.proba.argmax(1) for r in (new, retrained)),
    )
    assert result.changed == (before != after).sum()
    assert result.accuracies == tuple(np.mean(each == new.label_codes) for each in (before, after))
    assert result.probability_shift == pytest.approx(
        np.abs(new.proba - retrained.proba).sum(1).mean() / 2
    )


@given(seed=st.integers(0, 99))
def test_the_order_of_rows_and_classes_changes_nothing(new, retrained, seed):
    rng = np.random.default_rng(seed)
    rows, order = retrained[rng.permutation(len(new))], rng.permutation(4)
    shuffled = bc.Predictions(rows.proba[:, order], np.array(new.classes)[order], ids=rows.ids)
    expected = bc.compare(new, retrained)
    assert bc.compare(new, shuffled).summary()["regions"] == expected.summary()["regions"]


@given(samples.awkward_scores())
def test_a_model_does_not_differ_from_itself_even_where_it_ties(scores):
    names = list("abcde")[: scores.shape[1]]
    result = bc.compare(bc.Predictions(scores, names), bc.Predictions(scores[:, ::-1], names[::-1]))
    assert (result.changed, len(result.to_polars()), result.verdict) == (0, 0, "unlabelled")


def test_chunks_change_nothing(new, retrained, monkeypatch):
    whole = bc.compare(new, retrained).summary()
    monkeypatch.setattr("bordercase.rows.predictions.CHUNK_CELLS", 300)
    assert bc.compare(new, retrained).summary() == whole


def test_a_gate_refuses_a_file_that_lost_most_of_its_rows(new):
    with pytest.raises(bc.InputError, match="only 3 of the old side's 1,000"):
        bc.compare(new, new[:3]).failures("worse")


def test_one_sided_rows_and_classes_are_named():
    old = bc.Predictions(np.eye(3), ["a", "b", "gone"], ids=[1, 2, 3])
    new = bc.Predictions(
        np.eye(3), ["b", "fresh", "a"], ids=["2", "3", "4"], labels=["b", "fresh", None]
    )
    summary = bc.compare(old, new).summary()
    assert (summary["only_old_ids"], summary["only_new_ids"], summary["rows"]) == ([1], ["4"], 2)
    assert (summary["added_classes"], summary["dropped_classes"]) == (["fresh"], ["gone"])
    assert (summary["fixed"], summary["paired_by"]) == (1, "id")


def test_without_labels_the_largest_region_comes_first_and_no_gate_on_worse_passes():
    rows = story(SAME, HARM, GOOD) | {"labels": None}
    result = bc.compare(**rows)
    assert [(region.rows, region.verdict) for region in result.regions] == [
        (200, "unlabelled"),
        (60, "unlabelled"),
    ]
    assert "paired by position" in result.notes[0]
    assert (len(result.failures(max_changed=0.04)), len(result.failures(max_changed=0.05))) == (
        1,
        0,
    )
    for unlabelled in (result, bc.compare(**rows | {"labels": np.zeros(5260)})):
        with pytest.raises(bc.InputError, match="needs labels"):
            unlabelled.failures("worse")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ([0, 1, 2], [0.0, 2.0, 2.0]),
        (pd.Series(["x", "y", "z"]), pl.Series(["x", "z", "z"])),
        ([0, 1, 2], np.eye(3)[[0, 2, 2]]),
        (["x", "y", "z"], bc.Predictions(np.eye(3)[[2, 0, 0]], ["z", "y", "x"])),
        (bc.Predictions(np.eye(3), list("zyx")), np.eye(3)[[0, 2, 2]]),
        (bc.Predictions([0.1, 0.4, 0.9], threshold=0.3), [0.1, 0.4, 0.9]),
        (
            pl.DataFrame({"p_spam": [0.1, 0.4, 0.9]}),
            pl.DataFrame({"spam": [0.1, 0.6, 0.9], "ham": [0.9, 0.4, 0.1]}),
        ),
    ],
)
def test_classes_and_scores_of_any_form_can_be_compared(old, new):
    assert bc.compare(old, new).to_polars()["id"].to_list() == [1]


def rows_with(**options):
    return bc.Predictions(np.eye(2), **options)


@pytest.mark.parametrize(
    ("old", "new", "options", "cause"),
    [
        (np.eye(2), np.eye(2)[:1], {}, "without ids"),
        (rows_with(ids=["a", "b"]), rows_with(ids=["c", "d"]), {}, "No row is on both sides"),
        (
            rows_with(labels=[0, 1]),
            rows_with(labels=[0, 0]),
            {},
            "row 1 is 1 in the old rows and 0",
        ),
        (rows_with(labels=["p", 1]), rows_with(labels=["q", 1]), {}, "contradict"),
        (rows_with(classes=["a", "b"]), rows_with(classes=["c", "d"]), {}, "no class in common"),
        (["a", "b"], np.eye(2), {}, "Name the classes"),
        (np.eye(3), np.eye(3)[:, :2] - 1, {}, "Name the classes"),
        (pd.Series([0, 1]), pd.Series([0, 1], index=[1, 0]), {}, "different indexes"),
        (rows_with(items=["a", "b"]), rows_with(items=["b", "a"]), {}, "texts differ"),
        (["a", "b"] * 30, ["a"] * 60, {"labels": ["a", "B"] * 30}, "labelled 'b'.*no class: 'B'"),
        (np.eye(2), np.eye(2), {"old_train": np.eye(2), "new_train": np.eye(2)}, "labels or ids"),
        (["a", None], ["a", "b"], {}, "predicted class is missing"),
        (np.eye(2), np.eye(2), {"tolerance": 5}, "share from 0 to 1"),
        (np.eye(2), np.eye(2), {"old_train": np.eye(2)}, "both training sets"),
        (
            np.eye(2),
            np.eye(2),
            {"old_train": np.eye(2), "new_train": np.eye(2)[:1]},
            "training rows.*ids",
        ),
    ],
)
def test_sides_that_do_not_fit_are_refused(old, new, options, cause):
    with pytest.raises(bc.InputError, match=cause):
        bc.compare(old, new, **options)
