import numpy as np
import pandas as pd
import pytest
import samples
import unseen
from matplotlib.figure import Figure
from playwright.sync_api import expect

import bordercase as bc

HOSTILE = """<img src=x onerror=alert(1)>"'</style></script>{{7*7}}"""
KNOWN, UNSEEN = 1000, 150
ITEMS = {
    "images": samples.images,
    "texts": lambda count: [f"{HOSTILE} {n} " + "word " * (n % 5 * 30) for n in range(count)],
    "fields": lambda count: samples.people(count)[1],
    "scores": lambda count: None,
}


def flags_with(items):
    def rows(seed, unseen=0):
        proba, _, features = samples.model(KNOWN + unseen, seed=seed)
        features[KNOWN:, -3:] += 12
        classes = [HOSTILE, *samples.CLASSES[1:]]
        return bc.Predictions(proba, classes, features=features, items=items(len(proba)))

    tree = bc.build_tree(rows(1), holdout=rows(2), method="plain", max_cases=20)
    return tree, tree.novelty(rows(3, UNSEEN))


@pytest.fixture(scope="module", params=ITEMS)
def made(request):
    return flags_with(ITEMS[request.param])


def test_the_page_shows_the_group_beside_its_cases_and_the_false_alarms(visit, made):
    _, flags = made
    phone = {"viewport": {"width": 360, "height": 740}, "color_scheme": "dark"}
    page, group = visit(flags, java_script_enabled=False, **phone), flags.groups[0]
    expect(page.get_by_role("heading", level=1)).to_have_text(flags.sentence)
    expect(page.get_by_text("This page contains rows")).to_be_visible()
    shown = page.get_by_role("region", name="Group 1")
    expect(shown).to_contain_text(f"These {len(group)} look alike: perhaps a new class.")
    expect(shown).to_contain_text("expect about 12 to be flagged in error")
    expect(shown).to_contain_text(f"row {group.examples(1)[0].id}")
    expect(shown.locator(".bc-known")).to_contain_text(f"case {group.cases[0].id}")
    expect(shown).to_contain_text(HOSTILE)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_likely_group_shows_more_rows_the_smaller_their_items(made):
    _, flags = made
    shown = {("images",): 12, (): 8}.get(flags.rows.schema.item_kinds, 6)
    assert f">{shown} of its {len(flags.groups[0])} rows" in flags.to_html()


def test_the_figure_names_the_group_and_its_nearest_case(made):
    _, flags = made
    axes = flags.plot(fig=Figure((10, 6)))
    written = " ".join(text.get_text() for text in axes.texts)
    assert f"These {len(flags.groups[0])} look alike" in written
    assert f"case {flags.groups[0].cases[0].id}" in written


def test_with_nothing_flagged_no_row_is_shown(made):
    tree, flags = made
    none = tree.novelty(flags.rows[~flags.novel])
    for view in (none.to_html(), none._repr_html_()):
        assert "Nothing is flagged" in view
        assert "contains rows" not in view
    assert none.plot(fig=Figure()).texts[0].get_text() == none.sentence


def test_the_page_stays_small_however_long_the_items():
    _, flags = flags_with(lambda count: np.array(["<" * 20_000], object).repeat(count))
    assert "Group 1" in flags.to_html()
    assert len(flags.to_html().encode()) < 1_500_000


def test_ids_that_nobody_passed_as_ids_are_shown_as_the_file_has_them(tmp_path):
    index = [f"person{n}@example.org" for n in range(KNOWN)]
    train = pd.DataFrame(unseen.proba(KNOWN, 1), index, unseen.CLASSES)
    tree, rows = unseen.build(train, unseen.rows(KNOWN, 2)), unseen.rows(KNOWN, 3, [UNSEEN])
    tree.save(tmp_path / "t.cases")
    flags, received = tree.novelty(rows), bc.load_tree(tmp_path / "t.cases").novelty(rows)
    figure = " ".join(text.get_text() for text in flags.plot(fig=Figure((10, 6))).texts)
    for shown in (flags.to_html(), flags._repr_html_(), figure):
        assert "person" not in shown
        assert received.groups[0].cases[0].id in shown
    assert flags.summary()["groups"][0]["nearest_cases"][0] in index


def test_the_warning_comes_before_the_answer_and_any_row(made):
    page = made[1].to_html()
    assert page.index("This page contains rows") < page.index("<h1")
