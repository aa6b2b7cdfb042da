import json

import numpy as np
import polars as pl
import pytest
import samples
from hypothesis import given
from samples import CLASSES
from sklearn.datasets import load_digits
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import cross_val_predict
from sklearn.tree import DecisionTreeClassifier

import bordercase as bc
from bordercase.audit.neighbour_votes import _fill_nearest
from bordercase.cli import main
from bordercase.rows import predictions

NAMES = np.array(CLASSES)


def planted(count=4000, share=0.1, classes=4, paired=False, apart=3.2):
    """A calibrated model's probabilities, labels with errors, where those are, and the truth."""
    rng = np.random.default_rng(0)
    truth, signal = rng.integers(classes, size=count), rng.normal(size=(count, classes))
    signal[np.arange(count), truth] += apart
    wrong = rng.random(count) < share
    shift = 1 if paired else rng.integers(1, classes, count)
    return samples.softmax(apart * signal), (truth + wrong * shift) % classes, wrong, truth


def audit(proba, labels, **options):
    return bc.audit_labels(bc.Predictions(proba, labels=labels, **options))


def powered(proba, power):
    return proba**power / (proba**power).sum(axis=1, keepdims=True)


SCORES = {
    "calibrated": lambda proba: proba,
    "timid": lambda proba: powered(proba, 0.3),
    "nearly flat": lambda proba: powered(proba, 0.002),
    "overconfident": lambda proba: powered(proba, 3),
    "rounded": lambda proba: proba.round(2),
    "reweighted": lambda proba: powered(proba * [20, 1, 1, 1], 1),
}


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("kind", SCORES)
def test_planted_errors_are_found_counted_and_mended(kind, paired):
    proba, labels, wrong, truth = planted(paired=paired)
    found = audit(SCORES[kind](proba), labels)
    assert f1_score(wrong, found.suspect) > 0.88
    assert found.expected_errors == pytest.approx(wrong.sum(), rel=0.15)
    mended = found.to_polars().sort("id")["suggested"].to_numpy()
    assert (mended != truth).sum() < wrong.sum() / 4


@pytest.mark.parametrize("kind", SCORES)
def test_the_mistakes_of_the_model_are_not_blamed_on_clean_labels(kind):
    proba, labels, _, _ = planted(share=0, apart=2)
    assert (proba.argmax(axis=1) != labels).sum() > 600
    assert audit(SCORES[kind](proba), labels).suspects <= 10


@pytest.mark.parametrize(("classes", "count", "apart"), [(2, 4000, 3), (300, 1500, 5)])
def test_few_classes_and_many(classes, count, apart):
    proba, labels, wrong, _ = planted(count, classes=classes, apart=apart)
    found = audit(proba, labels)
    assert f1_score(wrong, found.suspect) > 0.85
    assert found.expected_errors == pytest.approx(wrong.sum(), rel=0.2)


@pytest.mark.parametrize("rates", [(0.05, 0.05), (0.2, 0.2), (0.03, 0.2), (0.1, 0.02, 0.2, 0.1)])
def test_noise_that_the_model_has_learnt_is_found(rates):
    width, rates = len(rates), np.array(rates)
    proba, _, _, truth = planted(8000, classes=width, apart=2.5)
    rng = np.random.default_rng(1)
    wrong = rng.random(8000) < rates[truth]
    labels = (truth + wrong * rng.integers(1, width, 8000)) % width
    transition = np.where(np.eye(width), 1 - rates, rates / (width - 1)).T
    found = audit(proba @ transition, labels)
    assert f1_score(wrong, found.suspect) > 0.78
    assert found.expected_errors == pytest.approx(wrong.sum(), rel=0.2)
    assert found.error_range[0] <= wrong.sum() <= found.error_range[1]
    # Two classes that overlap for good would give the same scores and labels.
    assert found.conclusive == (width > 2)


def test_thousands_of_classes_with_a_model_that_is_right_but_not_sure():
    rng = np.random.default_rng(0)
    truth, wrong = rng.integers(4000, size=2000), rng.random(2000) < 0.05
    proba = np.full((2000, 4000), 0.12 / 3999, np.float32)
    proba[np.arange(2000), truth] = 0.88
    found = audit(proba, (truth + wrong * rng.integers(1, 4000, 2000)) % 4000)
    assert (found.suspect == wrong).all()


@pytest.mark.parametrize(("classes", "apart"), [(2, 1.0), (3, 0.8), (10, 1.0)])
def test_clean_labels_of_a_hard_problem_are_not_suspected(classes, apart):
    proba, labels, _, _ = planted(15_000, 0, classes, apart=apart)
    found = audit(proba, labels)
    assert (found.suspects, found.error_range[0]) == (0, 0)


@pytest.mark.parametrize(
    "limit", [{"min_samples_leaf": 3}, {"min_samples_leaf": 10}, {"max_depth": 8}]
)
def test_the_mistakes_of_a_decision_tree_are_a_range_and_not_called_wrong(limit):
    pixels, labels = load_digits(return_X_y=True)
    tree = DecisionTreeClassifier(**limit, random_state=0)
    found = audit(cross_val_predict(tree, pixels, labels, method="predict_proba"), labels)
    assert found.sentence.startswith("Between 0 and ")
    assert "probably" not in found.sentence + found.queue(1)[0].claim
    assert found.suspects == 0
    assert len(found.queue(500)) > 100
    kept = pl.DataFrame({"id": [found.queue(1)[0].row.id], "decision": "keep"})
    assert "suspect" not in bc.audit_labels(found.rows, kept).sentence


def test_a_few_votes_still_make_suspects():
    proba, labels, wrong, _ = planted()
    rng, proba = np.random.default_rng(0), powered(proba.astype(float), 1)
    assert f1_score(wrong, audit(rng.multinomial(5, proba) / 5, labels).suspect) > 0.85


@pytest.mark.parametrize("rate", [0.1, 0.2])
def test_flips_are_counted_with_a_weak_model_of_two_classes(rate):
    """It is right on 80% of the true classes, and has learnt the flips."""
    rng = np.random.default_rng(0)
    truly = rng.beta(0.6, 0.6, 15_000)
    wrong = rng.random(15_000) < rate
    found = audit(rate + (1 - 2 * rate) * truly, (rng.random(15_000) < truly) ^ wrong)
    assert found.expected_errors == pytest.approx(wrong.sum(), rel=0.25)
    assert f1_score(wrong, found.suspect) > 0.4


def test_flips_at_random_are_ranked_as_well_as_by_the_true_probabilities():
    proba, labels, wrong, _ = planted(classes=60, apart=3)
    best = average_precision_score(wrong, -proba[np.arange(len(labels)), labels])
    assert average_precision_score(wrong, audit(proba, labels).error_probability) > best - 0.005


def test_frauds_that_the_model_cannot_see_are_listed_but_not_suspected():
    rng = np.random.default_rng(0)
    fraud = rng.random(30_000) < 0.01
    seen = fraud & (rng.random(30_000) > 0.3)
    found = audit(np.where(seen, 0.97, 0.003) * rng.uniform(0.9, 1, 30_000), fraud.astype(int))
    assert (found.suspects, found.error_range[0]) == (0, 0)
    assert found.error_range[1] == pytest.approx((fraud & ~seen).sum(), rel=0.3)
    assert all(fraud[entry.row.id] for entry in found.queue(50))


def test_scores_that_are_the_same_for_all_rows_make_no_suspects():
    assert audit(np.full(300, 0.3), np.arange(300) % 3 == 0).suspects == 0


def test_scores_look_memorised_only_against_the_rarer_classes():
    labels = np.arange(50_000) % 1000 == 0
    assert not audit(np.where(labels, 0.4, 0.001), labels).summary()["memorised"]
    assert not audit(np.where(labels, 0.9, 0.001), labels).summary()["memorised"]
    labels = np.arange(50_000) % 100 == 0
    assert audit(np.where(labels, 0.9, 0.001), labels).summary()["memorised"]


def test_one_plain_error_among_few_rows_is_found():
    proba = np.tile([[0.99, 0.01], [0.01, 0.99]], (6, 1))
    found = audit(proba, [1, 1] + [0, 1] * 5)
    assert found.suspect.tolist() == [True] + [False] * 11


def test_the_table_is_worst_first_and_the_pairs_name_the_confusion():
    proba, _, wrong, truth = planted()
    labels = NAMES[np.where(wrong & (truth == 2), 1, truth)]
    found = audit(proba, labels, classes=CLASSES, ids=[f"r{n}" for n in range(len(proba))])
    table = found.to_polars()
    assert table.columns == ["id", "label", "suggested", "error_probability", "suspect"]
    assert table["error_probability"].is_sorted(descending=True)
    assert table["suspect"].equals(table["label"] != table["suggested"])
    assert table["label"][0] == labels[int(table["id"][0][1:])] == "dog"
    assert found.pairs[0][:2] == ("dog", "fox")
    assert "“dog” should be “fox”" in found.sentence


def test_features_sharpen_a_weak_model_and_useless_ones_do_no_harm():
    proba, labels, wrong, truth = planted(2000, apart=1.5)
    noise = np.random.default_rng(1).normal(size=(2000, 4))
    alone, helped, idle = (
        average_precision_score(wrong, audit(proba, labels, features=each).error_probability)
        for each in (None, noise + 4 * np.eye(4)[truth], noise)
    )
    assert helped > alone + 0.2
    assert idle == pytest.approx(alone, abs=0.02)


def test_the_neighbour_kernel_matches_a_sort():
    similarity = np.random.default_rng(0).integers(-5, 5, (30, 30)).astype(np.float32)
    nearest = np.empty((30, 7), np.int64)
    _fill_nearest(similarity, np.arange(30), nearest)
    np.fill_diagonal(similarity, -np.inf)
    assert (nearest == np.argsort(-similarity, axis=1, kind="stable")[:, :7]).all()


def test_a_row_on_its_labels_side_of_the_threshold_is_no_suspect():
    proba, labels, _, _ = planted(classes=2, share=0.2, apart=2)
    between = (proba[:, 1] >= 0.05) & (proba[:, 1] < 0.5) & (labels == 1)
    assert audit(proba[:, 1], labels).suspect[between].sum() > 20
    found = audit(proba[:, 1], labels, threshold=0.05)
    assert not found.suspect[between].any()
    assert found.to_polars()["suspect"].is_sorted(descending=True)


def test_a_rare_class_that_the_model_never_predicts_is_not_wiped_out():
    proba, labels, _, _ = planted(share=0.02)
    labels[:40] = 4
    found = audit(np.c_[proba, np.zeros(len(proba))], labels)
    assert not found.suspect[:40].any()
    assert "never predicts 4" in " ".join(found.notes)


def test_missing_and_unknown_labels_are_counted_apart_and_near_misses_named():
    proba, codes, _, _ = planted(500)
    labels = [None, "Cat", "Cat", "cat ", "emu", "foxx", *NAMES[codes[6:]]]
    found = audit(proba, labels, classes=CLASSES)
    summary, last = found.summary(), found.to_polars().tail(6)
    assert [summary[key] for key in ("audited", "missing_labels", "unknown_labels")] == [494, 1, 5]
    near = {each["label"]: each["near"] for each in summary["unknown"]}
    assert near == {"Cat": "cat", "cat ": "cat", "foxx": "fox", "emu": None}
    assert "“Cat” (nearly “cat”)" in " ".join(found.notes)
    assert last["id"].to_list() == [0, 1, 2, 3, 4, 5]
    assert last["error_probability"].null_count() == 6
    assert not last["suspect"].any()


@pytest.mark.parametrize("order", [[1, 2, 3, 0], [1, 0, 2, 3], [1, 0]])
def test_columns_in_another_order_are_refused(order):
    proba, labels, _, _ = planted(classes=len(order))
    with pytest.raises(bc.InputError, match=r"labelled 0 are mostly scored .*order of the score"):
        audit(proba[:, order], labels)


def test_what_cannot_be_audited_is_refused_with_the_cause():
    proba, labels, _, _ = planted(500)
    for scores, given_labels, cause in [
        (proba, None, "no labels"),
        (proba, [None] * 500, "no labels"),
        (proba, NAMES[labels], "No label is a class"),
        (proba, labels[::-1], "order of the rows"),
        (np.eye(4)[proba.argmax(axis=1)], labels, "Every score is 0 or 1"),
    ]:
        with pytest.raises(bc.InputError, match=cause):
            audit(scores, given_labels)


def test_the_result_depends_on_neither_chunks_nor_threads(monkeypatch):
    proba, labels, _, truth = planted(601, classes=12)
    features = np.random.default_rng(1).normal(size=(601, 12)) + 3 * np.eye(12)[truth]
    whole = audit(proba, labels, features=features).to_polars()
    monkeypatch.setattr(predictions, "CHUNK_CELLS", 24 * 50)
    for threads in "13":
        monkeypatch.setenv("BORDERCASE_THREADS", threads)
        assert audit(proba, labels, features=features).to_polars().equals(whole)


@given(samples.awkward_scores())
def test_awkward_scores_give_probabilities(proba):
    labels = proba.argmax(axis=1)
    if (proba.max(axis=1) < 1).any():
        labels[0] = proba[0].argmin()
    found = audit(proba, labels, features=proba)
    assert ((found.error_probability >= 0) & (found.error_probability <= 1)).all()
    assert (found.alternative != labels).all()
    json.dumps(found.summary(), allow_nan=False)


def test_the_queue_sets_each_suspect_beside_rows_that_are_rightly_labelled():
    proba, labels, wrong, _ = planted()
    entries = audit(proba, labels).queue(50)
    assert len(entries) == 50
    for doubt in entries:
        assert (doubt.like_label.label, doubt.like_suggested.label) == (
            doubt.label,
            doubt.suggested,
        )
        assert not wrong[[doubt.like_label.id, doubt.like_suggested.id]].any()


def test_the_command_writes_the_table_the_page_and_the_summary(tmp_path, capsys):
    proba, labels, _, _ = planted(500)
    rows = bc.Predictions(proba, CLASSES, labels=NAMES[labels])
    source, table, page = (str(tmp_path / name) for name in ("in.csv", "out.csv", "out.html"))
    samples.score_table(rows).write_csv(source)
    printed = []
    for options in (["-o", table, "--report", page], ["--json"]):
        with pytest.raises(SystemExit, match="0"):
            main(["audit", source, *options])
        printed.append(capsys.readouterr().out)
    expected = bc.audit_labels(rows)
    assert printed[0].startswith(expected.sentence)
    assert json.loads(printed[1])["suspects"] == expected.suspects > 0
    assert pl.read_csv(table)["id"].equals(expected.to_polars()["id"])
    assert "The rows to review" in (tmp_path / "out.html").read_text("utf-8")
