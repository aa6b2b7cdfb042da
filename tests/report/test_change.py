import numpy as np
import pytest
import samples
from matplotlib.figure import Figure
from playwright.sync_api import expect

import bordercase as bc

HOSTILE = "<img src=x onerror=alert(1)> | [a](http://b) @team $\\nope{$"


def compared(items, classes=samples.CLASSES):
    proba, truth, _ = samples.model(600)
    labels, ids = np.array(classes)[truth], [f"row{n}" for n in range(600)]
    old = bc.Predictions(proba, classes, labels=labels, items=items, ids=ids)
    new = bc.Predictions(np.log(proba) + np.array([0, -5, 1, 0]), classes, ids=ids)[5:]
    spoilt = np.where(truth == 1, classes[2], labels)
    new_train = bc.Predictions(proba, classes, labels=spoilt, ids=ids)
    trees = (
        bc.build_tree(old[part], method="plain", max_cases=12)
        for part in (slice(None), slice(9, None))
    )
    return bc.compare(old, new, old_train=old, new_train=new_train), bc.compare_trees(*trees)


@pytest.mark.parametrize(
    "items", [samples.images(600), ["words"] * 600, samples.people(600)[1], None]
)
def test_both_pages_open_with_their_answer_and_fit_a_phone(visit, items):
    for result in compared(items):
        page = visit(result, viewport={"width": 360, "height": 700})
        expect(page.locator("h1")).to_have_text(result.sentence)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert result.plot(Figure()).patches


def test_the_worst_region_is_open_and_the_others_open_without_script(visit):
    result, _ = compared(samples.images(600))
    page = visit(result, java_script_enabled=False)
    first, last = page.locator(".bc-region").first, page.locator(".bc-region").last
    expect(first.locator("img:visible")).to_have_count(len(result.regions[0].witnesses) + 6)
    expect(first).to_contain_text("evidence, not proof")
    expect(last.locator(".bc-card").first).to_be_hidden()
    last.locator("summary").press("Enter")
    expect(last.locator(".bc-card").first).to_be_visible()


def test_a_comparison_of_trees_marks_each_pair(visit):
    _, result = compared(samples.images(600))
    statuses = [status for move in result.boundaries for status, _ in move.pairs]
    assert {"added", "dropped"} <= set(statuses)
    expect(visit(result).locator(".bc-pair .bc-mark")).to_have_text(statuses, ignore_case=True)


def test_users_text_stays_text_and_markdown_holds_no_item_or_id(visit):
    for result in compared(["private words"] * 600, ["cat", HOSTILE, "fox", "owl"]):
        page, markdown = visit(result), result.to_markdown()
        assert HOSTILE in page.locator(".bc-sheet").inner_text()
        assert page.locator("img").count() == 0
        assert "onerror" in markdown
        assert not [
            part for part in ("<img", "[a]", "@team", "> |", "private", "row0") if part in markdown
        ]
