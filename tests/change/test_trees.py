from dataclasses import replace

import numpy as np
import pytest
import samples
from hypothesis import given
from hypothesis import strategies as st

import bordercase as bc


def retrained(rows, noise=0.4, **options):
    logits = np.log(rows.proba) + noise * np.random.default_rng(5).normal(size=rows.proba.shape)
    return bc.Predictions(
        logits, rows.classes, **{"ids": rows.ids, "labels": rows.labels} | options
    )


def test_an_update_keeps_most_cases_and_stays_as_good(tree, train, new):
    rows, later = retrained(train)[::-1], retrained(new)
    fresh, updated = bc.build_tree(rows), bc.build_tree(rows, previous=tree)
    assert (
        bc.compare_trees(tree, updated).counts["added"]
        <= 9
        < 17
        <= bc.compare_trees(tree, fresh).counts["added"]
    )
    assert (len(updated), updated.mistakes) == (len(tree), 0)
    assert updated.evaluate(later).near < 1.15 * fresh.evaluate(later).near
    assert updated.evaluate(later).fidelity > 0.98


def test_the_same_model_discloses_nothing_new(tree, train):
    assert set(bc.build_tree(train, previous=tree, seed=9).cases.ids) == set(tree.cases.ids)


def test_a_case_that_is_no_longer_shareable_goes(tree, train):
    withdrawn = tree.cases.ids[:5].to_list()
    updated = bc.build_tree(train, previous=tree, shareable=~train.ids.is_in(withdrawn))
    assert set(withdrawn) <= set(bc.compare_trees(tree, updated).summary()["dropped_ids"])


@given(samples.awkward_scores(40), st.integers(0, 99), st.sampled_from(["fit", "plain"]))
def test_any_update_is_a_sound_tree(tmp_path_factory, scores, seed, method):
    rng, ids = np.random.default_rng(seed), np.arange(len(scores))
    old = bc.build_tree(bc.Predictions(scores, ids=ids), method=method)
    changed = np.where(rng.random((len(scores), 1)) < 0.5, scores, rng.permutation(scores))
    budget = scores.shape[1] + seed % 9
    new = bc.build_tree(bc.Predictions(changed, ids=ids), previous=old, max_cases=budget)
    new.save(path := tmp_path_factory.getbasetemp() / "update.cases")
    counts = bc.compare_trees(old, path).counts
    assert counts["kept"] + counts["changed_class"] + counts["added"] == len(new) <= budget
    assert counts["kept"] + counts["changed_class"] + counts["dropped"] == len(old)


@pytest.mark.parametrize(
    "items", [samples.images(400), [f"text {n}" for n in range(400)], {"n": np.arange(400)}, None]
)
@pytest.mark.usefixtures("short_search")
def test_without_ids_a_number_alone_keeps_no_case(items):
    rows = samples.rows(400, ids=None, items=items)
    old = bc.build_tree(rows, space="scores")
    shuffled = rows[np.roll(np.arange(400), 1)].replace(keys=range(400))
    kept = [
        bc.compare_trees(old, bc.build_tree(r, previous=old)).counts["kept"]
        for r in (rows, shuffled)
    ]
    assert kept == [20, 0]


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (bc.Predictions(np.eye(3)[:2], labels=[0, 1]), {}, "from 3 rows.*these 2.*need real ids"),
        (np.eye(3), {"method": "plain"}, "Only method='fit'"),
    ],
)
def test_an_update_that_could_not_keep_anything_is_refused(rows, options, cause):
    old = bc.build_tree(bc.Predictions(np.eye(3), labels=[0, 1, 2]))
    with pytest.raises(bc.InputError, match=cause):
        bc.build_tree(rows, previous=old, **options)


def test_an_update_must_say_again_which_rows_are_shareable(tmp_path):
    bc.build_tree(np.eye(3), shareable=[1, 1, 0]).save(tmp_path / "old.cases")
    old = bc.load_tree(tmp_path / "old.cases")
    with pytest.raises(bc.InputError, match="Say again which are"):
        bc.build_tree(np.eye(3), previous=old)
    updated = bc.build_tree(np.eye(3), previous=old, shareable=[1, 1, 1])
    assert bc.compare_trees(old, updated).counts["kept"] == 2


def test_each_case_and_boundary_is_accounted_for():
    old = bc.build_tree(bc.Predictions(np.eye(3), list("abc"), ids=["same", "turns", "goes"]))
    new = bc.build_tree(bc.Predictions(np.eye(3), list("adb"), ids=["same", "turns", "comes"]))
    result = bc.compare_trees(old, new)
    assert sorted(result.to_polars().drop("label").rows()) == [
        ("comes", "added", None, "b"),
        ("goes", "dropped", "c", None),
        ("same", "kept", "a", "a"),
        ("turns", "changed_class", "b", "d"),
    ]
    assert (result.added_classes, result.dropped_classes) == (["d"], ["c"])
    assert result.boundaries == ()  # the links to the root changed, and they are no boundaries


def tree_of(**shares):
    """A tree in which every row is a case. Each has this probability of the second class."""
    rows = bc.Predictions(np.array([*shares.values()]), ["no", "yes"], ids=[*shares])
    tree = bc.build_tree(rows[:2], method="plain")
    return replace(tree, cases=rows, parents=np.array([-1, 0, *[1, 0] * len(rows)][: len(rows)]))


def test_each_pair_is_marked_as_added_dropped_or_kept():
    old = tree_of(a=0.48, b=0.52, c=0.4, d=0.6)
    [move] = bc.compare_trees(old, tree_of(a=0.48, b=0.52, c=0.4, e=0.6)).summary()["boundaries"]
    assert (move["added"], move["dropped"], move["kept"]) == (1, 1, 1)
    assert [tuple(pair.values()) for pair in move["pairs"]] == [
        ("c", "e", "added"),
        ("c", "d", "dropped"),
        ("a", "b", "kept"),
    ]


def test_neighbours_that_only_change_partners_move_no_boundary():
    old, new = tree_of(a=0.48, b=0.52, c=0.4, d=0.6), tree_of(a=0.4, b=0.52, c=0.48, d=0.6)
    assert bc.compare_trees(old, new).boundaries == ()
    assert bc.compare_trees(old, tree_of(a=0.01, b=0.99, c=0.4, d=0.6)).boundaries
