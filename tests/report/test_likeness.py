"""What the views of a tree lead with."""

from html import unescape

import numpy as np
import pytest
import samples
from playwright.sync_api import expect

import bordercase as bc
from bordercase.base.formatting import percent
from bordercase.report.terminal import for_terminal

pytestmark = pytest.mark.usefixtures("short_search")
PROBA = samples.model(600)[0]
WORDS = ["purrs and naps", "barks at strangers", "steals hens", "hoots by night"]
TEXTS = [f"{WORDS[own]} {n}" for n, own in enumerate(PROBA.argmax(axis=1))]


def views(result):
    body = unescape(result.to_html()).split('class="bc-sheet"')[1]
    return body, " ".join(for_terminal(result).split())


def results_for(rows):
    tree = bc.build_tree(rows)
    return tree, tree.evaluate(rows), tree.explain(rows)


def test_views_lead_with_likeness_beside_chance_and_fidelity_comes_later(visit):
    tree, evaluation, explained = results_for(bc.Predictions(PROBA, items=TEXTS))
    for result, own in ((tree, tree.quality), (evaluation, evaluation), (explained, tree.quality)):
        shares = own.agreement_by_likeness, own.random.agreement_by_likeness, own.guessing
        expect(visit(result).locator(".bc-tile b")).to_have_text([*map(percent, shares)])
        for view in views(result):
            assert view.index("guessing") < view.index(" agree")
            assert "hardly better" not in view
            assert "cannot show" not in view


def test_a_page_says_whether_its_figures_are_rounded():
    results = results_for(bc.Predictions(PROBA, items=TEXTS))
    assert ["is rounded" in views(result)[0] for result in results] == [True, False, True]


def test_a_model_that_ignores_the_items_is_said_to_be_no_better_than_guessing():
    for result in results_for(bc.Predictions(PROBA[::-1], items=TEXTS)):
        assert all("hardly better than guessing" in view for view in views(result))


def test_with_only_scores_views_say_what_the_cases_cannot_show():
    tree, evaluation, explained = results_for(bc.Predictions(PROBA))
    without_texts = bc.build_tree(bc.Predictions(PROBA, items=TEXTS)).explain(PROBA)
    for result in (tree, evaluation, explained, explained[0], without_texts):
        for view in views(result):
            assert "cannot show what in a row the model reacts to" in view
            assert "guessing" not in view


def test_the_owners_page_shows_training_rows_and_calls_them_so(visit):
    rows = bc.Predictions(PROBA, items=TEXTS)
    explained = bc.build_tree(rows[:300]).explain(rows[300:], rows=rows[:300])
    page = visit(explained)
    expect(page.locator(".bc-warning")).to_contain_text("shareable or not")
    for position in (explained.display_order(1)[0], explained.top.margin.argmax()):
        one = explained[position]
        page.get_by_label("Search the rows").fill(f"row {one.id}")
        support = page.locator(".bc-role-2").first
        expect(support).to_contain_text(one.support.item.text)
        expect(support).to_contain_text(f"training row {one.support_id}")
    expect(visit(one).locator(".bc-tree .bc-tag")).to_have_count(0)


def test_pairs_are_chosen_to_look_alike_among_those_that_are_scored_alike():
    texts = ["the red apple", "a heavy lorry", "a heavy lorry too", "the red apple too"]
    rows = bc.Predictions(np.array([0.49, 0.45, 0.51, 0.55]), items=texts)
    pairs = bc.build_tree(rows).boundary(0, 1, rows=rows)
    assert {(pair.a.id, pair.b.id) for pair in pairs} == {(0, 3), (1, 2)}
