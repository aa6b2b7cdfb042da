import re
from dataclasses import replace

import numpy as np
import pytest
import samples
from playwright.sync_api import expect

import bordercase as bc

HOSTILE = """<img src=x onerror=alert(1)>"'</style></script><b>&amp;{{7*7}}"""
ITEMS = {
    "images": samples.images(300),
    "texts": [f"{n} שלום עולם 你好 " + "word " * (n % 7 * 30) for n in range(300)],
    "fields": samples.people(300)[1],
    "scores": None,
}
PHONE = {"width": 390, "height": 500}
with_and_without_script = pytest.mark.parametrize("script", [True, False])


@pytest.fixture(scope="module")
def results():
    """For each kind of item, a result of each kind."""
    made = {}
    for kind, items in ITEMS.items():
        rows = samples.rows(300, items=items)
        tree = bc.build_tree(rows, method="stitch", max_cases=30)
        explained = tree.explain(rows)
        made[kind] = {
            "tree": tree,
            "batch": explained,
            "one": max(explained, key=lambda each: len(each.path)),
            "boundary": tree.boundary("cat", "dog", rows=rows),
            "evaluation": tree.evaluate(rows),
        }
    return made


@with_and_without_script
def test_the_keyboard_opens_and_closes_a_boundary(visit, results, script):
    tree = results["images"]["tree"]
    boundary, page = tree.boundary("cat", "dog"), visit(tree, java_script_enabled=script)
    panel = page.get_by_role("dialog")
    expect(panel).to_have_count(0)
    page.keyboard.press("Tab")  # the grid
    page.keyboard.press("Tab")  # its first cell
    page.keyboard.press("Enter")
    expect(panel).to_contain_text(boundary.sentence)
    expect(panel.locator("img")).to_have_count(2 * len(boundary))
    above, below = (image.bounding_box() for image in panel.locator("img").all()[:2])
    assert above["x"] == below["x"]
    assert above["y"] < below["y"]
    page.keyboard.press("Escape")
    expect(panel).to_have_count(0)


@with_and_without_script
def test_the_tree_folds_and_marks_the_cases_whose_label_differs(visit, results, script):
    tree = results["images"]["tree"]
    page = visit(tree, java_script_enabled=script)
    expect(page.locator(".bc-tree .bc-node:visible")).to_have_count(len(tree))
    assert page.locator(".bc-tree .bc-flag").count() == tree.mistakes > 0
    page.locator(".bc-branch > summary").first.press("Enter")
    expect(page.locator(".bc-tree .bc-node:visible")).to_have_count(1)


def test_the_drawing_nests_each_case_under_its_parent(visit, results):
    tree = results["scores"]["tree"]
    parents = visit(tree).evaluate(
        """Object.fromEntries([...document.querySelectorAll("[data-case]")].map((item) =>
            [item.dataset.case, Number(item.parentElement.closest("li")?.dataset.case ?? -1)]))"""
    )
    assert [parents[str(case)] for case in range(len(tree))] == tree.parents.tolist()


def assert_lit(page, path):
    lit = page.locator(".bc-tree .bc-lit > .bc-node:visible")
    expect(lit).to_have_count(len(path))
    for step, (node, case) in enumerate(zip(lit.all(), path, strict=True), 1):
        expect(node).to_contain_text(f"Step {step}")
        expect(node).to_contain_text(str(case))


@with_and_without_script
def test_an_explanation_shows_three_rows_abreast_and_its_path(visit, results, script):
    one = results["images"]["one"]
    page = visit(one, java_script_enabled=script)
    cards = page.locator(".bc-card").all()
    for card, row in zip(cards, (one.row, one.support, one.rival), strict=True):
        expect(card).to_contain_text(row.id)
    assert len({card.bounding_box()["y"] for card in cards}) == 1
    assert_lit(page, one.path)


@pytest.mark.parametrize("viewport", [{"width": 1280, "height": 720}, PHONE])
@pytest.mark.usefixtures("short_search")
def test_a_path_is_shown_in_a_scrolled_tree_and_leads_back(visit, viewport):
    rows = bc.Predictions(samples.model(300, 35)[0], items=["some words"] * 300)
    batch = bc.build_tree(rows, max_cases=160).explain(rows)
    page = visit(batch, viewport=viewport)
    for position in (batch.display_order(1)[0], 7):  # one that is written out, one that is drawn
        page.get_by_role("button", name="Open all").click()
        # A tall tree is laid out only in a frame after it has come into view.
        box = page.locator(".bc-tree").element_handle()
        box.scroll_into_view_if_needed()
        page.wait_for_function("(box) => (box.scrollTop = 5000, box.scrollTop)", arg=box)
        page.get_by_label("Search the rows").fill(f"row {position}")
        page.get_by_text("Its path, as a check").first.click()
        button = page.get_by_role("button", name="Show it in the tree")
        button.click()
        assert_lit(page, batch[position].path)
        expect(page.locator(".bc-tree .bc-lit > .bc-node").first).to_be_in_viewport(ratio=1)
        page.get_by_role("button", name=f"Back to row {batch[position].id}").click()
        expect(button).to_be_in_viewport()
        expect(button).to_be_focused()


@with_and_without_script
def test_an_open_panel_keeps_the_focus_and_its_close_button(visit, results, script):
    page = visit(results["fields"]["tree"], java_script_enabled=script, viewport=PHONE)
    opener, panel = page.locator("button.bc-edges").first, page.get_by_role("dialog")
    opener.click()
    for key in ["Tab"] * 5 + ["Shift+Tab"] * 7:
        page.keyboard.press(key)
        assert page.locator(":focus:not(dialog, dialog *)").count() == 0
    panel.locator(".bc-bars").last.scroll_into_view_if_needed()
    expect(panel.locator("p").first).not_to_be_in_viewport()
    expect(panel.get_by_role("button", name="Close")).to_be_in_viewport(ratio=1)
    panel.get_by_role("button", name="Close").click()
    expect(panel).to_have_count(0)
    expect(opener).to_be_focused()


@pytest.mark.parametrize("kind", ITEMS)
def test_the_deepest_cards_are_whole_at_any_width(visit, kind):
    shares = 0.5 + 0.45 * (-0.8) ** np.arange(25)
    items = None if kind == "scores" else ITEMS[kind][:25]
    rows = bc.Predictions(shares, ids=np.arange(25), items=items)
    tree = bc.build_tree(rows[:2], method="plain")
    page = visit(replace(tree, cases=rows, parents=np.arange(25) - 1))
    for width in (390, 980, 1280):
        page.set_viewport_size({"width": width, "height": 700})
        expect(page.locator("html")).to_have_js_property("clientWidth", width)
        boxes = page.locator(".bc-tree .bc-node").evaluate_all(
            "(all) => all.map((node) => node.getBoundingClientRect())"
        )
        assert max(box["right"] for box in boxes) < width - 14
        assert min(box["width"] for box in boxes) > 120
    expect(page.locator(".bc-tree .bc-node").last).to_contain_text("under case 23")


def test_the_list_of_many_classes_can_be_searched(visit):
    names = [f"card_{n}" for n in range(39)] + ["pin_blocked"]
    scores = 0.4 * np.eye(40) + 0.3 * np.roll(np.eye(40), 1, axis=1) + 0.3 / 40
    page = visit(bc.build_tree(bc.Predictions(scores, names), method="plain"))
    page.get_by_label("Search the 40 classes").fill("PIN block")
    expect(page.locator(".bc-neighbours dt:visible")).to_have_text(["pin_blocked"])
    page.get_by_role("button", name="pin_blocked and card_0").click()
    expect(page.get_by_role("dialog")).to_contain_text("pin_blocked")


def test_names_with_a_common_prefix_are_shown_whole(visit):
    names = [f"customer_support_request_about_{name}" for name in samples.CLASSES]
    rows = bc.Predictions(samples.model(300)[0], names)
    tree = bc.build_tree(rows, method="plain", max_cases=12)
    cut = """(all) => all.filter((name) => name.scrollWidth > name.clientWidth + 1
        || name.scrollHeight > name.clientHeight + 1).length"""
    for result in (tree, tree.explain(rows), tree.boundary(*names[:2])):
        assert visit(result, viewport=PHONE).locator("bdi:visible").evaluate_all(cut) == 0


def test_the_warning_comes_first_and_words_are_explained_before_they_are_used(visit, results):
    meanings = {
        "case": "are called cases",
        "tree": "(linked in a|called its) tree",
        "support": "support\\s+(of the cases|nearest example)",
        "rival": "rival\\s+(of the cases|nearest example)",
        "path": "path\\s+a check|check: its path|are its path",
        "contested": "contested(: |\\s+a row for)",
        "edge": "never said",
    }
    for name in ("tree", "batch", "one"):
        page = visit(results["images"][name], viewport=PHONE)
        text = page.locator(".bc-sheet").inner_text().lower().split("\n", 1)[1]
        assert text.strip().startswith("this page contains rows")
        for word, meaning in meanings.items():
            used, explained = re.search(rf"\b{word}s?\b", text), re.search(meaning, text)
            assert not used or (explained and explained.start() <= used.start()), (name, word)


def test_the_captions_of_images_are_shown_on_a_phone(visit, results):
    for name in ("batch", "one"):
        trio = visit(results["images"][name], viewport=PHONE).locator(".bc-trio").first
        expect(trio.locator(".bc-role span:visible")).to_have_count(3)
        assert len({image.bounding_box()["y"] for image in trio.locator("img").all()}) == 1


@pytest.mark.parametrize("kind", ITEMS)
def test_every_page_opens_with_its_answer_and_fits_a_phone(visit, results, kind):
    for result in results[kind].values():
        page = visit(result, viewport={"width": 360, "height": 700})
        assert result.sentence.startswith(page.locator("h1").inner_text())
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")


def test_long_texts_are_folded_and_run_in_their_own_direction(visit):
    rows = bc.Predictions(np.eye(2), items=["שלום " * 200 + "סוף", "short"])
    card = visit(bc.build_tree(rows).explain(rows)[0]).locator(".bc-card").first
    assert "סוף" not in card.inner_text()
    card.get_by_text("Show all").click()
    assert "סוף" in card.inner_text()
    expect(card.locator("p.bc-text")).to_have_css("direction", "rtl")


def test_tiny_images_stay_crisp_and_large_ones_are_smoothed(visit):
    rows = bc.Predictions(np.eye(2), items=[samples.images(1)[0], samples.images(1, side=900)[0]])
    tiny, _, large = visit(bc.build_tree(rows).explain(rows)[0]).locator(".bc-card img").all()
    expect(tiny).to_have_css("image-rendering", "pixelated")
    expect(large).to_have_css("image-rendering", "auto")
    expect(large).to_have_js_property("naturalWidth", 256)


def test_dark_screens_get_dark_pages_and_print_gets_all_on_white(visit, results):
    tree = results["texts"]["tree"]
    page = visit(tree, color_scheme="dark")
    expect(page.locator(".bc")).to_have_css("background-color", "rgb(19, 23, 29)")
    page.get_by_role("button", name="Close all").click()
    page.emulate_media(media="print")
    expect(page.locator(".bc")).to_have_css("background-color", "rgb(255, 255, 255)")
    expect(page.locator(".bc-panel:visible")).to_have_count(len(tree.boundaries()))
    nodes = page.locator(".bc-tree .bc-node")
    assert nodes.evaluate_all("(all) => all.map((node) => node.checkVisibility())") == [True] * len(
        tree
    )


@pytest.mark.parametrize("items", [[HOSTILE, HOSTILE * 9], {HOSTILE: [HOSTILE, HOSTILE * 9]}])
def test_users_text_stays_text(visit, items):
    names = [HOSTILE, HOSTILE + "2"]
    rows = bc.Predictions(np.eye(2), names, ids=names, labels=names[::-1], items=items)
    tree = bc.build_tree(rows)
    for result in (tree, tree.explain(rows), tree.explain(rows)[0], tree.boundary(*names)):
        page = visit(result)
        assert HOSTILE in page.locator(".bc-sheet").inner_text()
        scripts = 3 if result.view == "explanations" else 1
        assert (page.locator("img").count(), page.locator("script").count()) == (0, scripts)


def test_notebook_views_leave_their_host_and_each_other_alone(visit, results):
    host = """<!doctype html><meta charset=utf-8><div id=host>
        <h1>a</h1><p>b</p><ul><li>c</ul><table><td>d</table><button>e</button></div>"""
    styles = """[document.body, ...document.querySelectorAll("#host *")].map((element) => {
        const style = getComputedStyle(element);
        const names = ["font", "color", "background", "margin", "padding", "border", "boxSizing"];
        return names.map((name) => style[name]);
    })"""
    batch = results["scores"]["batch"]
    alone = visit(host).evaluate(styles)
    page = visit(host + batch._repr_html_() + batch._repr_html_())
    assert page.evaluate(styles) == alone
    page.get_by_label("Search the rows").first.fill("r0-00007")
    first, second = (
        view.locator(".bc-entry:visible").count() for view in page.locator(".bc").all()
    )
    assert (first, second) == (1, 20)
