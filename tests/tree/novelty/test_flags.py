"""Rows of unseen classes are caught, and grouped."""

import json

import numpy as np
import polars as pl
import pytest
import samples
import unseen

import bordercase as bc
from bordercase.cli import main
from bordercase.kernels.tree_arrays import FINAL
from bordercase.rows import predictions
from bordercase.tree.novelty import kmeans
from bordercase.tree.novelty.groups import find_novel_groups, grouping_for
from bordercase.tree.novelty.views import MIDDLE_WEIGHT, STRETCH


@pytest.fixture(scope="module", params=[False, True], ids=["scores", "features"])
def made(request):
    def rows(count, seed, strangers=()):
        return unseen.rows(count, seed, strangers, with_features=request.param)

    return unseen.build(rows(15_000, 1), rows(3000, 2)), rows


def test_unseen_classes_are_caught_that_the_top_probability_misses(made):
    tree, rows = made
    new = rows(2000, 3, [240, 120])
    top = new.proba.max(axis=1)
    assert (top[2000:] < np.quantile(top[:2000], 0.01)).mean() < 0.5
    assert tree.novelty(new).novel[2000:].mean() > 0.9


def test_each_unseen_class_is_a_group_beside_its_nearest_cases(made):
    tree, rows = made
    flags = tree.novelty(rows(2000, 3, [240, 120]))
    first, second, *rest = flags.groups
    assert np.isin(np.arange(2000, 2240), first.positions).mean() > 0.9
    assert np.isin(np.arange(2240, 2360), second.positions).mean() > 0.9
    assert [group.cases[0].predicted for group in (first, second)] == ["cat", "owl"]
    assert [group.beyond_chance for group in flags.groups] == [True, True] + [False] * len(rest)
    assert f"{len(first)} {flags.likeness}: perhaps a new class" in flags.sentence
    table = flags.to_polars()
    assert table.columns[:3] == ["id", "p_value", "novel"]
    assert table.filter(pl.col("group") == 2)["id"].to_list() == sorted(second.positions)
    assert (table["novel"] == (table["p_value"] <= 0.01)).all()


def test_false_alarms_alone_are_not_called_a_new_class(made):
    tree, rows = made
    flags = tree.novelty(rows(30_000, 4))
    assert flags.groups
    assert not any(group.beyond_chance for group in flags.groups)
    assert flags.sentence.startswith("No clear sign of a new class")
    assert "about 300" in flags.sentence


def test_groups_that_false_alarms_cannot_explain_together_are_beyond_chance(made):
    tree, rows = made
    flags = tree.novelty(rows(2000, 3, [240, 120]))
    grouping = grouping_for(tree.detector, flags.rows.schema)
    first, second, *_ = find_novel_groups(tree, grouping, flags.rows, flags.flagged, by_chance=300)
    assert len(first) < 300 < len(first) + len(second)
    assert (first.beyond_chance, second.beyond_chance) == (True, False)


@pytest.mark.parametrize("spoil", [np.fliplr, lambda features: features + 5])
def test_when_nearly_all_rows_are_flagged_the_input_does_not_match(spoil):
    train, holdout, new = (unseen.rows(1000, seed, with_features=True) for seed in range(3))
    tree = unseen.build(train, holdout)
    flags = tree.novelty(new.replace(features=spoil(new.features)))
    assert flags.summary()["mismatch"]
    assert flags.sentence.startswith("The input does not match the tree")
    assert "in the same order" in flags.notes[0]
    assert "perhaps a new class" not in flags.to_html()
    assert not tree.novelty(new).mismatch


def test_features_that_shift_as_a_whole_are_told_though_few_rows_are_flagged():
    train, holdout, new = (unseen.rows(1000, seed, with_features=True) for seed in range(3))
    tree, classes = unseen.build(train, holdout), new.proba.argmax(axis=1)
    offset = tree.novelty(new.replace(features=new.features + 1.5))
    assert offset.novel.mean() < 0.9
    assert offset.sentence.startswith("The input does not match the tree: most of the 1,000 rows")
    assert "perhaps a new class" not in offset.to_html()

    middles = np.array([new.features[classes == each].mean(axis=0) for each in range(6)])
    smoothed = tree.novelty(new.replace(features=middles[classes] + new.features / 5))
    assert "more ordinary than 90%" in smoothed.notes[0]
    assert not tree.novelty(new).notes


def test_a_batch_that_is_mostly_of_a_new_class_is_no_mismatch():
    tree = unseen.build(*(unseen.rows(1000, seed, with_features=True) for seed in range(2)))
    flags = tree.novelty(unseen.rows(100, 3, [400], with_features=True))
    assert "perhaps a new class" in flags.sentence


def test_the_distances_saved_are_those_to_other_rows_than_the_centres(made):
    tree, rows = made
    new = rows(500, 3)
    method, ranked = tree.detector.strangeness, np.argsort(-new.proba, axis=1)
    tried = np.bincount(method.scores.centres.classes)[ranked[:, 0]]
    for view in method.views:
        tried += np.bincount(view.centres.classes)[ranked[:, :2]].sum(axis=1)
    at_least = tried.mean() / 15_000
    assert at_least - 1e-9 <= 1 - tree.novelty(new).distances_saved < 1.2 * at_least


def test_neither_threads_nor_chunks_change_what_is_kept_or_the_answer(made, monkeypatch):
    tree, rows = made
    new = rows(1000, 3, [100])
    expected = tree.novelty(new).to_polars()
    monkeypatch.setattr(predictions, "CHUNK_CELLS", 5000)
    monkeypatch.setenv("BORDERCASE_THREADS", "3")
    again = unseen.build(rows(15_000, 1), rows(3000, 2))
    assert again.summary()["novelty"] == tree.summary()["novelty"]
    assert again.novelty(new).to_polars().equals(expected)


def test_a_class_without_centres_does_not_use_up_the_false_alarms():
    train = unseen.rows(3000, 1)
    tree = unseen.build(train, unseen.rows(3000, 2), shareable=train.proba.argmax(axis=1) != 5)
    new = unseen.rows(3000, 3, [200])
    novel = tree.novelty(new).novel
    assert novel[:3000][new.proba[:3000].argmax(axis=1) == 5].mean() < 0.03
    assert novel[3000:].mean() > 0.9


def test_the_node_method_is_the_distance_from_the_usual_shares_around_the_final_case():
    train, holdout = (samples.rows(1500, seed, features=None) for seed in (1, 2))
    tree = unseen.build(train, holdout)

    def shares(point, case):
        near = [
            c for c, up in enumerate(tree.parents) if case in (c, up) or c == tree.parents[case]
        ]
        odds = np.exp(-np.linalg.norm(tree.cases.proba[near] - point, axis=1))
        return odds / odds.sum()

    trained, held = (tree.explain(each).found.cases[FINAL] for each in (train, holdout))
    expected, nodes = [], tree.detector.nodes
    for point, case in zip(holdout.proba[:60], held[:60], strict=True):
        others = train.proba[kmeans.distinct(train.proba)][
            trained[kmeans.distinct(train.proba)] == case
        ]
        others = others if len(others) >= 20 else tree.cases.proba[[case]]
        usual = np.mean([shares(other, case) for other in others], axis=0)
        stored = nodes.averages.get(case, usual)
        assert np.linalg.norm(stored - usual) < 3 / len(others)  # its noise
        expected.append(np.linalg.norm(shares(point, case) - stored))
    np.testing.assert_allclose(nodes.nonconformity(holdout[:60]).scores, expected, atol=1e-5)
    assert 1 < nodes.pool_count < len(tree)
    assert np.bincount(nodes.pools[held]).min() >= 150


def slow_distance(centres, points, point, own):
    away = np.linalg.norm(points - point, axis=1)
    folds = [away[(centres.classes == own) & (centres.folds == fold)] for fold in range(4)]
    return np.mean([each.min() for each in folds if len(each)])


@pytest.mark.parametrize("repeats", [1, 3], ids=["narrow", "wide"])
def test_a_view_s_distance_is_the_mean_over_folds_for_the_nearer_of_two_classes(repeats):
    train, holdout = (unseen.rows(n, n, with_features=True) for n in (10_800, 100))
    train, holdout = (x.replace(features=np.tile(x.features, repeats)) for x in (train, holdout))
    [view] = unseen.build(train, holdout).detector.strangeness.views
    centres, points = view.centres, view.of(holdout).points
    assert 0 < len(set(centres.classes[centres.folds == 1])) < 6  # only some are large enough
    classes = tuple(np.random.default_rng(0).integers(6, size=(2, 100), dtype=np.int32))
    expected = [
        min(slow_distance(centres, STRETCH * centres.averages, point, each) for each in two)
        - MIDDLE_WEIGHT * np.linalg.norm(point - centres.averages.mean(axis=0))
        for point, *two in zip(points, *classes, strict=True)
    ]
    np.testing.assert_allclose(view.distances(points, np.arange(100), classes)[0], expected, 1e-4)


@pytest.mark.parametrize("count", [12, 40], ids=["narrow", "wide"])
def test_the_scores_strangeness_is_the_weighed_sum_of_distance_doubt_and_entropy(count):
    train, holdout = (samples.model(n, count, seed=n)[0] for n in (3000, 100))
    terms = unseen.build(train, holdout).detector.strangeness.scores
    for level in (0, 11):
        precision, expected = terms.precisions[level], []
        proba = precision.rounded(holdout.astype(np.float32))
        for row in proba.astype(float):
            floored, own = np.maximum(row, precision.floor), row.argmax()
            lean = np.log(floored) - np.log(floored).mean()
            centres = terms.centres, terms.centre_points(precision)
            away = slow_distance(*centres, lean / np.linalg.norm(lean), own)
            doubt, entropy = (np.delete(floored, own) ** 0.1).sum(), -row @ np.log(floored)
            expected.append(terms.weights[level] @ [away, doubt, entropy])
        found = terms.strangeness(proba, proba.argmax(axis=1), np.full(100, level, np.int32))
        assert terms.weights[level].all()
        np.testing.assert_allclose(found[0], expected, rtol=1e-4)


def test_the_nearest_centre_is_that_of_a_plain_search():
    rng = np.random.default_rng(0)
    centres, points = (rng.normal(size=(n, 11)).astype(np.float32) for n in (30, 100))
    owners, classes = rng.integers(3, size=30), rng.integers(3, size=100)
    away = np.linalg.norm(points[:, None] - centres, axis=2)
    assert (kmeans.assign_to_any(centres, points).centres == away.argmin(axis=1)).all()
    found = kmeans.CentreIndex.of(centres, owners, 3).assign(points, classes)
    own = np.where(owners == classes[:, None], away, np.inf)
    np.testing.assert_allclose(found.distances, own.min(axis=1), rtol=1e-5)


def test_the_commands_give_what_python_gives(tmp_path, monkeypatch, capsys):
    def run(line):
        with pytest.raises(SystemExit) as stopped:
            main(line.split())
        return stopped.value.code, "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["train", "holdout", "new"]):
        samples.score_table(samples.rows(1000, seed)).write_csv(f"{name}.csv", float_precision=4)
    assert run("build train.csv --holdout holdout.csv -o a.cases --method plain")[0] == 0
    assert "novelty calibration" in run("show a.cases")[1]
    flags = bc.load_tree("a.cases").novelty("new.csv", 0.05, method="node")
    options = "--false-alarms 0.05 --method node"
    _, printed = run(f"novelty a.cases new.csv {options} --json -o a.parquet")
    assert json.loads(printed) == flags.summary()
    assert pl.read_parquet("a.parquet").equals(flags.to_polars())
    assert flags.sentence in run(f"novelty a.cases new.csv {options}")[1]
    assert run("build train.csv --holdout holdout.csv -o holdout.csv")[0] == 2
    assert run("build train.csv --holdout train.csv -o b.cases")[0] == 2
    assert not (tmp_path / "b.cases").exists()
