import numpy as np
import pytest

import bordercase as bc
from bordercase.tree.fit import annealing
from bordercase.tree.fit.builder import MANY_CLASSES

CLASSES = MANY_CLASSES + 10


def rows_of(count, seed, classes=CLASSES):
    """Each five classes look alike, and some rows are so unclear that no score stands out."""
    rng = np.random.default_rng(seed)
    labels, clarity = rng.integers(classes, size=count), rng.gamma(6, 1 / 6, (count, 1))
    alike, own = (labels[:, None] // n == np.arange(CLASSES) // n for n in (5, 1))
    logits = rng.normal(size=own.shape) * (1 + alike) + clarity * (5 * alike + 5 * own)
    logits[:, classes:] = -20
    return bc.Predictions(logits, labels=labels, ids=np.arange(count))


@pytest.fixture(scope="module", autouse=True)
def _hurried():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"WORK": 2e7, "QUERIES": 12_000, "ROUNDS": 6}.items():
            patch.setattr(annealing, name, value)
        yield


@pytest.fixture(scope="module")
def train():
    return rows_of(5000, 0)


@pytest.fixture(scope="module")
def tree(train):
    return bc.build_tree(train)


def test_the_tree_is_faithful_and_uses_its_budget(tree, tmp_path):
    tree.save(tmp_path / "a.cases")
    measured = bc.load_tree(tmp_path / "a.cases").evaluate(rows_of(3000, 1))
    assert measured.fidelity > 0.99
    assert measured.final < 0.9 * measured.most_confident.final
    assert 4 * CLASSES < len(tree) <= 5 * CLASSES
    assert (tree.mistakes, tree.gaps) == (0, [])


def test_the_threads_and_the_chunks_change_nothing(train, tree, monkeypatch):
    monkeypatch.setenv("BORDERCASE_THREADS", "1")
    monkeypatch.setattr("bordercase.rows.predictions.CHUNK_CELLS", 70_001)
    assert bc.build_tree(train).to_polars().equals(tree.to_polars())


def test_a_class_that_is_never_sure_draws_no_unclear_rows(train):
    def torn(rows):
        proba = rows.proba.copy()
        proba[:, 7:9] = proba[:, 7:9] * 0.2 + proba[:, 7:9].sum(axis=1, keepdims=True) * 0.4
        return proba

    tree = bc.build_tree(torn(train), max_cases=CLASSES)
    assert len(tree) == CLASSES
    assert not {7, 8} & set(tree.flat.classes[tree.parents <= 0])
    assert tree.evaluate(torn(rows_of(3000, 1))).fidelity > 1 - 2.5 / CLASSES


def test_only_shareable_rows_become_cases(train):
    shareable = (np.arange(len(train)) % 3 > 0) & (train.proba.argmax(axis=1) != 0)
    tree = bc.build_tree(train, shareable=shareable, cost=np.arange(len(train)), max_cases=200)
    assert shareable[tree.cases.ids].all()
    assert len(tree) <= 200
    assert list(tree.origin.absent) == ["0"]


def test_an_update_keeps_most_cases(train, tree):
    updated = bc.build_tree(train, previous=tree, seed=1)
    assert len(set(updated.cases.ids) & set(tree.cases.ids)) > 0.7 * len(tree)
    assert updated.evaluate(rows_of(3000, 1)).fidelity > 0.99


@pytest.mark.parametrize(("count", "predicted"), [(1, 1), (50, 1), (50, 2), (400, 17), (90, 90)])
def test_few_rows_or_few_predicted_classes_give_a_sound_tree(count, predicted, tmp_path):
    rows = rows_of(count, 2, predicted)
    bc.build_tree(rows).save(tmp_path / "a.cases")
    assert set(bc.load_tree(tmp_path / "a.cases").flat.classes) == set(rows.proba.argmax(axis=1))
