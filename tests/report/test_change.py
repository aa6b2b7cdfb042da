from itertools import permutations

import numpy as np
import polars as pl
import pytest
import samples
import stories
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
    last.locator("summary").first.press("Enter")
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


def harmed(**options):
    table, deserves, odds = stories.people(3000)
    number = pl.int_range(pl.len())
    club = pl.when(number < 4).then(pl.lit("Tiny")).when(number % 6 == 0).then(pl.lit(HOSTILE))
    table = table.with_columns(club=club.otherwise(pl.lit("Big")))
    new = odds - 9 * stories.where(table, pl.col("club") == HOSTILE)
    return stories.compared(odds, new, deserves, table, by="club", **options)


def test_the_page_opens_with_the_gates_and_names_the_group_on_the_narrowest_phone(visit):
    result = harmed(fail_on="worse", max_changed=0.5)
    page = visit(result, viewport={"width": 320, "height": 700})
    expect(page.locator(".bc-decision")).to_contain_text("may not ship: it failed 1 of 2 gates")
    expect(page.locator(".bc-decision")).to_be_in_viewport()
    first, group = page.locator(".bc-harm").first, result.groups[0]
    expect(first).to_contain_text(f"{HOSTILE}: {group.broken} broken, {group.fixed} fixed")
    expect(first.locator(".bc-ids p bdi")).to_have_count(group.broken)
    assert "--old-train" in page.locator(".bc-sheet").inner_text()
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    spilling = "cells => cells.filter(cell => cell.scrollWidth > cell.clientWidth + 1).length"
    assert page.locator("td, tbody th").evaluate_all(spilling) == 0
    assert result.plot(Figure()).patches


def test_the_markdown_names_the_group_but_no_value_of_a_few_rows():
    result = harmed()
    markdown = result.to_markdown()
    assert ("onerror" in markdown, "<img" in markdown, "club is Big" in markdown) == (
        True,
        False,
        True,
    )
    assert ("Tiny" in markdown, "Tiny" in result.to_html()) == (False, True)


def test_small_changes_that_add_up_are_said_to_and_the_smallest_do_not_lead():
    moves = [(1, "a", "d", "a"), (9000, "d", "d", "d")]
    moves += [
        (n, a, b, label) for a, b in permutations("abc", 2) for n, label in ((19, a), (11, b))
    ]
    moves += [(3000, name, name, name) for name in "abc"] + [(30, "d", "a", "b")]
    old, new, labels = (np.repeat([m[n] for m in moves], [m[0] for m in moves]) for n in (1, 2, 3))
    result = bc.compare(old, new, labels=labels)
    assert {region.verdict for region in result.regions} == {"no clear change"}
    assert result.leading_regions[-1].rows == 1
    for text in (result.to_html(), result.to_markdown()):
        assert "they add up: together they break 115 rows and fix 66" in text
