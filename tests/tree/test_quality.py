import json

import naive
import numpy as np
import pytest
import samples
from sklearn.metrics import f1_score

import bordercase as bc
from bordercase.rows.predictions import Chunk
from bordercase.tree.evaluation import evaluate, held_back, make_baselines


def test_the_measures_are_those_of_the_manual(train, new):
    tree = bc.build_tree(train, method="plain", max_cases=12)
    expected, answers = naive.measures(tree, new)
    summary = tree.evaluate(new).summary()
    assert summary["fidelity"] < 1
    assert {name: summary[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert summary["fidelity_f1"] == pytest.approx(
        f1_score(*zip(*answers, strict=True), average="macro")
    )


def test_baselines_are_made_from_one_half_and_measured_on_the_other(tree, new):
    measured_on = held_back(Chunk(0, new), 0)
    baselines = make_baselines(new, tree.space, len(tree), 0)
    others = {row.tobytes() for row in new.proba[~measured_on]}
    for baseline in baselines.values():
        assert {point[:4].tobytes() for point in baseline.points} <= others
        assert (baseline.classes[1:] != baseline.classes[baseline.parents[1:]]).all()
    table = tree.evaluate(new).to_polars()
    assert table["name", "cases", "rows"].rows() == [
        ("tree", 20, 1000),
        ("most_confident", 4, 500),
        ("random", 20, 500),
    ]


def test_baselines_are_measured_on_a_sample_of_many_rows(tree, new, monkeypatch):
    on_half = tree.evaluate(new)
    monkeypatch.setattr("bordercase.tree.evaluation.BASELINE_ROWS", 200)
    sampled = tree.evaluate(new)
    assert sampled.tree == on_half.tree
    assert 160 < sampled.random.rows < 240
    assert sampled.random.near == pytest.approx(on_half.random.near, abs=0.05)


@pytest.mark.parametrize("baseline_rows", [200, 10_000])
def test_chunks_change_nothing(tree, new, monkeypatch, baseline_rows):
    monkeypatch.setattr("bordercase.tree.evaluation.BASELINE_ROWS", baseline_rows)
    chunked = evaluate(tree.flat, tree.space, samples.Rechunked(new, 77), new.kind, 0)
    assert chunked.summary() == tree.evaluate(new).summary()


def test_one_row_gives_nulls_and_no_nan(tree):
    summary = tree.evaluate([[1, 0, 0, 0]]).summary()
    assert (summary["fidelity"], summary["near"], summary["model_error"]) == (1, None, None)
    assert json.loads(json.dumps(summary, allow_nan=False))["baselines"]["random"]["rows"] == 0


def test_errors_count_only_the_labels_that_are_classes(tree):
    rows = bc.Predictions(np.eye(4), tree.classes, labels=["cat", "cat", None, "hen"])
    measured = tree.evaluate(rows)
    assert (measured.labelled, measured.model_error) == (2, 0.5)
