"""Rare classes, thresholds and costs."""

import numpy as np
import pytest
from stories import noisy, predictions, sigmoid

import bordercase as bc

RNG = np.random.default_rng(0)
ODDS = 1.3 * RNG.normal(size=20_000) - 4.5
FRAUD = RNG.random(len(ODDS)) < sigmoid(ODDS)
SILENT = np.minimum(ODDS, -3.5)


@pytest.mark.parametrize("scores", [(0.9, 0.01), (0.95, 0.001)])
def test_missing_every_fraud_among_many_rows_is_worse(scores):
    fraud, rest = np.arange(50_000) < 40, np.random.default_rng(0).random(50_000) / 3
    old, new = (np.where(fraud, score, rest) for score in scores)
    result = bc.compare(old, new, labels=fraud.astype(int))
    expected = {"class": 1, "rows": 40, "old_recall": 1, "new_recall": 0, "verdict": "worse"}
    assert result.summary()["by_class"][1].items() >= expected.items()
    assert result.failures("worse") == [
        "The verdict is worse: the new model is clearly worse for the class “1”."
    ]


def test_a_model_that_never_alerts_is_worse_and_its_repair_better():
    working, silent = (predictions(odds, FRAUD, threshold=0.05) for odds in (ODDS, SILENT))
    result = bc.compare(working, silent)
    assert (result.verdict, bc.compare(silent, working).verdict) == ("worse", "better")
    assert result.accuracy_change.value > 0
    assert result.summary()["costs"] == pytest.approx({"no": 1, "yes": 19})
    assert "one “yes” row counts as 19 others" in result.to_markdown()


def test_a_threshold_keeps_its_class_when_the_columns_are_in_another_order():
    proba = sigmoid(SILENT)
    old = bc.Predictions(np.c_[proba, 1 - proba], ["yes", "no"])
    costs = bc.compare(old, predictions(ODDS, FRAUD, threshold=0.05)).summary()["costs"]
    assert costs == pytest.approx({"no": 1, "yes": 19})


def test_costs_win_over_a_threshold_and_serve_predicted_classes():
    working, silent = (predictions(odds, FRAUD, threshold=0.05) for odds in (ODDS, SILENT))
    assert bc.compare(working, silent, costs={}).verdict == "mixed"
    sides = silent.predicted, working.predicted
    assert bc.compare(*sides, labels=working.labels).verdict == "worse"
    assert bc.compare(*sides, labels=working.labels, costs={"yes": 20}).verdict == "better"


def test_equally_good_models_seldom_trip_at_a_low_threshold():
    def side(seed):
        return predictions(noisy(ODDS, seed, 0.4), FRAUD, threshold=0.05)

    assert sum(bool(bc.compare(side(n), side(n + 99)).failures("worse")) for n in range(50)) <= 1


def test_equally_good_models_of_200_classes_seldom_trip():
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(10):
        labels = rng.integers(200, size=6000)
        old, new = np.where(rng.random((2, 6000)) < 0.7, labels, (labels + 1) % 200)
        alarms += bool(bc.compare(old, new, labels=labels).failures("worse"))
    assert not alarms


@pytest.mark.parametrize(
    ("costs", "cause"),
    [
        ({"fraud": 2}, "no class 'fraud'"),
        ({"yes": 0}, "above 0"),
        ({"yes": float("nan")}, "above 0"),
        ({"yes": "dear"}, "above 0"),
        ({"yes": 1e300}, "times another"),
        ([1, 20], "must give classes"),
    ],
)
def test_costs_that_make_no_sense_are_refused(costs, cause):
    with pytest.raises(bc.InputError, match=cause):
        bc.compare(predictions(ODDS[:9]), predictions(ODDS[:9]), costs=costs)
