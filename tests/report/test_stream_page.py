import re
from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pytest
from playwright.sync_api import expect
from streams import halves, untidy

import bordercase as bc
from bordercase.report.decision_maps import GREY, map_pictures

HOSTILE = "<img src=x onerror=alert(1)>$\\x$"


@pytest.fixture(scope="module")
def monitor():
    X, y = halves(3000, swap=2500)
    monitor = bc.stream.Monitor()
    monitor.run(X.rename({"a": HOSTILE}), np.where(y == "left", HOSTILE, y))
    return monitor


@pytest.mark.parametrize("width", [320, 700, 1280])
def test_each_mark_opens_its_own_updates_and_back_returns_to_the_chart(visit, width):
    X, y = halves(6000)
    run = bc.stream.Monitor().run(X, (y == "left") ^ (np.arange(6000) // 400 % 2 == 1))
    page, opened = visit(run, viewport={"width": width, "height": 800}), []
    marks = page.locator(".bc-pin:visible").all()
    boxes = [mark.bounding_box() for mark in marks]
    assert all(left["x"] + left["width"] <= right["x"] for left, right in pairwise(boxes))
    for mark in marks:
        mark.click()
        page.wait_for_url(f"**/*{mark.get_attribute('href')}")
        entries = page.locator(".bc-update[open]")
        expect(entries).to_have_count(int(mark.inner_text()))
        expect(entries.first.locator(".bc-patch").first).to_be_visible()
        opened += entries.evaluate_all("entries => entries.map(each => +each.id.split('-').pop())")
        page.go_back()
        expect(mark).to_be_in_viewport(ratio=0.99)  # the old place is restored a little later
    assert sorted(opened) == [update.number for update in run.updates]
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_the_page_shows_the_whole_model_and_folds_the_warm_up(visit, monitor):
    page = visit(monitor.report(), viewport={"width": 390, "height": 800})
    assert page.locator(".bc-model tbody tr").count() == len(monitor.reference)
    entry = page.locator(".bc-update", has_text="Update 1,")
    assert not entry.is_visible()
    page.locator(".bc-pin:visible").first.click()
    expect(entry.locator(".bc-maps img:visible")).to_have_count(3)
    assert HOSTILE in entry.inner_text()
    assert not re.search("feature box|blur|recency|proved", page.inner_text("body"))
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_the_third_picture_is_the_region_that_changed(monitor):
    update = monitor.updates[-1]
    changed = np.array(map_pictures(update.models.map).panels[2].image) != GREY
    assert changed.mean() == pytest.approx(update.models.uniform.value, abs=0.04)
    assert changed[: len(changed) // 2].sum() > 0.85 * changed.sum()


def test_every_result_has_a_view_and_its_figure(visit, monitor):
    mixed, waiting = bc.stream.Monitor(), bc.stream.Monitor(require_approval=True)
    mixed.run(*untidy())
    drawn = [
        bc.stream.Monitor().report(),
        waiting.run(*untidy()),
        bc.stream.CaseLearner().run(*untidy()),
    ]
    whole = bc.stream.Monitor(serve="whole")
    whole.run(*halves(300))
    for each in (monitor, mixed, whole):
        drawn += [each.report(), each.updates[-1], each.difference()]
    for result in drawn:
        axes = result.plot()
        axes.figure.canvas.draw()
        assert axes.has_data()
        plt.close(axes.figure)
    results = [*drawn, monitor.explain_one([0.1, 0.2])]
    page = visit('<meta charset="utf-8">' + "".join(result._repr_html_() for result in results))
    assert page.locator("h1").all_inner_texts() == [result.sentence for result in results]
    assert "Waiting for approval" in page.inner_text("body")


def test_the_warning_that_a_page_contains_rows_comes_first(monitor):
    results = monitor.report(), monitor.updates[-1], monitor.difference()
    for result in (*results, monitor.explain_one([0.1, 0.2])):
        page = result.to_html()
        assert page.index("This page contains rows") < page.index("<h1")
