"""A model's own decisions are its classes, whatever its scores say."""

import folders
import numpy as np
import polars as pl
import pytest

import bordercase as bc

RISK = np.linspace(0.0025, 0.9975, 200)
LABELS = np.where(RISK > 0.3, "bad", "ok")


def table(cutoff=None):
    rows = pl.DataFrame({"id": range(200), "label": LABELS, "p_bad": RISK, "p_ok": 1 - RISK})
    return rows.with_columns(predicted=np.where(cutoff < RISK, "bad", "ok")) if cutoff else rows


@pytest.fixture(params=["memory", "parts"])
def opened(request, tmp_path, monkeypatch):
    if request.param == "memory":
        return bc.Predictions
    monkeypatch.setattr("bordercase.sources.opening.WHOLE_CELLS", 0)
    names = (tmp_path / str(n) for n in range(9))
    return lambda rows: bc.open_predictions(folders.cut(rows, next(names), ends=(70,)))


@pytest.mark.parametrize("columns", [["p_bad", "p_ok"], ["p_ok", "p_bad"]])
def test_a_moved_cutoff_is_a_change_though_no_score_moved(opened, columns):
    new = table(0.6).select("id", "predicted", *columns)
    result = bc.compare(opened(table(0.3)), opened(new))
    assert result.to_polars()["id"].to_list() == list(range(60, 120))
    assert (result.broken, result.verdict, result.probability_shift) == (60, "worse", 0)
    assert result.summary()["overruled"] == {"old": 40, "new": 20}
    assert "In 40 rows the old model's own decision" in result.to_markdown()
    assert "In 20 rows the new model's own decision" in result.to_markdown()


@pytest.mark.parametrize(
    ("old", "new", "bare", "verdict"), [(0.3, None, "new", "worse"), (None, 0.3, "old", "better")]
)
def test_a_side_without_decisions_goes_by_its_scores_and_is_named(opened, old, new, bare, verdict):
    result = bc.compare(opened(table(old)), opened(table(new)))
    assert (result.changed, result.verdict) == (40, verdict)
    assert result.summary()["overruled"][bare] is None
    assert f"The {bare} side has no decisions" in " ".join(result.notes)


def test_decisions_match_the_same_classes_given_without_scores():
    result = bc.compare(bc.Predictions(table(0.3)), LABELS)
    assert result.changed == 0
    assert "has no decisions" not in " ".join(result.notes)


@pytest.mark.parametrize("order", [[2, 1, 0], [1, 2, 0], [0, 2, 1]])
def test_decisions_survive_another_order_of_the_classes(order):
    rng, classes = np.random.default_rng(0), np.array(["a", "b", "c"])
    scores, decisions = rng.multinomial(4, [1 / 3] * 3, 300) / 4, rng.choice(classes, 300)
    old = bc.Predictions(scores, classes, predicted=decisions)
    new = bc.Predictions(scores[:, order], classes[order], predicted=decisions)
    assert bc.compare(old, new).changed == 0


def test_causes_are_found_among_training_rows_with_decisions(opened):
    spoilt = table(0.6).with_columns(label=pl.col("predicted")).select(table(0.6).columns[::-1])
    old, new = opened(table(0.3)), opened(table(0.6))
    result = bc.compare(old, new, old_train=old, new_train=opened(spoilt))
    assert result.summary()["training"]["relabelled"] == list(range(60, 120))
    [region] = result.regions
    assert len(region.causes) == 50
    assert {(c.old.predicted, c.new.predicted) for c in region.causes} == {("bad", "ok")}
