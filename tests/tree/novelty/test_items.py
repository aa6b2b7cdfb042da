"""Images and texts give away new rows that the model scores like known ones."""

import numpy as np
import pytest
import samples
import unseen

import bordercase as bc

WORDS = [[f"{a}{b}{c}x" * 2 for b in "aeiou" for c in "lmn"] for a in "bcdfg"]


def images(kinds, rng):
    patterns = np.random.default_rng(0).integers(200, size=(5, 8, 8))
    return list((patterns[kinds] + rng.integers(50, size=(len(kinds), 8, 8))).astype(np.uint8))


def texts(kinds, rng):
    return [" ".join(rng.choice(WORDS[kind], 6)) for kind in kinds]


def rows(make, count, seed, classes=4, strangers=0, missing=0):
    """The first rows are of an unseen kind, and the last lack their item."""
    proba = samples.model(count, classes, seed)[0]
    kinds = np.where(np.arange(count) < strangers, 4, proba.argmax(axis=1))
    items = make(kinds, np.random.default_rng(seed))
    if missing:
        return bc.Predictions(proba, items=items[:-missing] + [None] * missing)
    return bc.Predictions(proba, items=np.array(items))


@pytest.fixture(scope="module", params=[images, texts])
def made(request):
    make = request.param
    return unseen.build(rows(make, 600, 1), rows(make, 1000, 2)), make


def test_rows_that_only_look_new_are_caught(made, tmp_path):
    tree, make = made
    new = rows(make, 1100, 3, strangers=100)
    flags = tree.novelty(new)
    assert flags.summary()["judged_by"] == [make.__name__, "scores"]
    assert flags.novel[:100].mean() > 0.95
    assert flags.novel[100:].mean() < 0.025
    tree.save(tmp_path / "model.cases")
    assert (bc.load_tree(tmp_path / "model.cases").novelty(new).p_values == flags.p_values).all()


def test_later_rows_without_items_are_judged_by_their_scores_and_the_result_says_so(made):
    tree, make = made
    new = rows(make, 1000, 3, missing=600)
    some, none = tree.novelty(new), tree.novelty(new.proba)
    assert (some.p_values[400:] == none.p_values[400:]).all()
    assert none.novel.mean() < 0.025
    assert (none.uses, none.rows_without_items, some.rows_without_items) == ("scores", 1000, 600)
    assert f"600 rows came without {make.__name__}" in some.notes[0]


def test_a_holdout_without_items_leaves_the_scores():
    tree = unseen.build(rows(texts, 600, 1), rows(texts, 1000, 2).proba)
    assert tree.novelty(rows(texts, 10, 3)).judged_by == ("scores",)


def test_two_classes_are_judged_by_their_texts_alone():
    tree = unseen.build(rows(texts, 400, 1, classes=2), rows(texts, 1000, 2, classes=2, missing=50))
    flags = tree.novelty(rows(texts, 500, 3, classes=2, strangers=100, missing=5))
    assert flags.novel[:100].all()
    assert (flags.p_values[-5:] == 1).all()
    assert "perhaps a new class" in flags.sentence
    with pytest.raises(bc.InputError, match="by their texts, and these rows have none"):
        tree.novelty(flags.rows.proba)


@pytest.mark.parametrize("share", [0.008, 0.2])
def test_the_promise_holds_where_rows_without_items_are_scored_oddly(share):
    def with_blanks(count, seed):
        blanks, proba = round(share * count), unseen.proba(count, seed)
        proba[-blanks:] = np.random.default_rng(seed).dirichlet(np.full(6, 30), blanks)
        words = texts(proba.argmax(axis=1) % 5, np.random.default_rng(seed))
        return bc.Predictions(proba, items=words[:-blanks] + [""] * blanks), blanks

    tree = unseen.build(with_blanks(600, 1)[0], with_blanks(5000, 2)[0])
    new, blanks = with_blanks(10_000, 3)
    assert tree.novelty(new).novel[-blanks:].sum() <= 0.02 * blanks + 5
