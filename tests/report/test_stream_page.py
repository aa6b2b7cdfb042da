import matplotlib.pyplot as plt
import numpy as np
import pytest
from streams import halves, untidy

import bordercase as bc
from bordercase.report.stream_charts import GREY, map_pictures

HOSTILE = "<img src=x onerror=alert(1)>$\\x$"


@pytest.fixture(scope="module")
def monitor():
    X, y = halves(3000, swap=2500)
    monitor = bc.stream.Monitor()
    monitor.run(X.rename({"a": HOSTILE}), np.where(y == "left", HOSTILE, y))
    return monitor


def test_each_mark_on_the_chart_opens_its_update(visit, monitor):
    page = visit(monitor.report(), viewport={"width": 390, "height": 800})
    assert page.locator(".bc-mark").count() == len(monitor.updates)
    entry = page.locator(".bc-update", has_text="Update 1,")
    assert not entry.locator(".bc-maps").is_visible()
    page.locator(".bc-mark").first.dispatch_event("click")
    assert entry.locator(".bc-maps img:visible").count() == 3
    assert HOSTILE in entry.inner_text()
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
    for each in (monitor, mixed):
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
