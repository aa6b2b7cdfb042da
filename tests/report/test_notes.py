"""Every view says when the model's own decisions overrule its scores."""

import html

import numpy as np
import pytest
import samples

import bordercase as bc
from bordercase.report.terminal import for_terminal

NOTE = "own decision is not the class with the largest score"


def decided(seed):
    """The model decides for its second choice in every tenth row."""
    ranked = np.argsort(-samples.model(1000, seed=seed)[0], axis=1)
    decisions = np.where(np.arange(1000) % 10, ranked[:, 0], ranked[:, 1])
    return samples.rows(1000, seed, predicted=np.array(samples.CLASSES)[decisions], features=None)


def results_of(train, holdout, new):
    tree = bc.build_tree(train, holdout=holdout, method="plain", max_cases=12)
    return {
        "tree": tree,
        "explanations": tree.explain(new),
        "explanation": tree.explain(new)[0],
        "boundary": tree.boundary("cat", "dog", rows=new),
        "evaluation": tree.evaluate(new),
        "novelty": tree.novelty(new),
        "audit": bc.audit_labels(new),
        "comparison": bc.compare(samples.rows(1000, 3), new),
    }


@pytest.fixture(scope="module")
def overruled():
    return results_of(*map(decided, (1, 2, 3)))


def views(result):
    return html.unescape(result.to_html()), " ".join(for_terminal(result).split())


def test_every_page_and_terminal_says_once_on_how_many_rows(overruled):
    counts = {"explanation": "In 1 row ", "boundary": "In "}
    for name, result in overruled.items():
        [note] = [note for note in result.notes if NOTE in note]
        assert note.startswith(counts.get(name, "In 100 rows ")), name
        assert [view.count(note) for view in views(result)] == [1, 1], name


def test_rows_without_decisions_get_no_such_note():
    for result in results_of(*(samples.rows(1000, n, features=None) for n in (1, 2, 3))).values():
        assert not any("own decision" in view for view in views(result))


def test_one_explanation_says_why_its_class_has_the_lower_probability(overruled):
    against, ordinary = overruled["explanations"][0], overruled["explanations"][1]
    assert "by its own decision, against its scores" in against.sentence
    assert not any("own decision" in view for view in views(ordinary))


def test_a_threshold_is_given_as_the_reason_only_where_it_is_one():
    tree = bc.build_tree(bc.Predictions([0.28, 0.31], predicted=[0, 1]), method="plain")
    rows = bc.Predictions([0.4, 0.45, 0.9], predicted=[1, 0, 1])
    follows, overrules, _ = (each.sentence for each in tree.explain(rows))
    assert "(60%) at its threshold of 30%" in follows
    assert "(45%) by its own decision, against its threshold of 30%" in overrules
