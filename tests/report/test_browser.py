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
        expect(node).to_contain_text(case)


@with_and_without_script
def test_an_explanation_shows_three_rows_abreast_and_its_path(visit, results, script):
    one = results["images"]["one"]
    page = visit(one, java_script_enabled=script)
    cards = page.locator(".bc-card").all()
    for card, row in zip(cards, (one.row, one.support, one.rival), strict=True):
        expect(card).to_contain_text(row.id)
    assert len({card.bounding_box()["y"] for card in cards}) == 1
    assert_lit(page, one.path)


def test_a_path_of_a_batch_can_be_followed_in_the_tree(visit, results):
    batch = results["images"]["batch"]
    page, positions = visit(batch), batch.display_order(100, each_class=True)
    for n in (0, 50):
        entry = page.locator(".bc-entry").nth(n)
        entry.get_by_text("Its path: ").click()
        entry.get_by_role("button", name="Show it in the tree").click()
        assert_lit(page, batch[positions[n]].path)


@with_and_without_script
def test_a_batch_can_be_filtered_by_class(visit, results, script):
    page = visit(results["texts"]["batch"], java_script_enabled=script)
    shown = page.locator(".bc-entry:visible .bc-role-1 .bc-name b")
    owls = shown.all_inner_texts().count("owl")
    page.get_by_label("Show the rows called").select_option(label=f"owl ({owls})")
    expect(shown).to_have_text(["owl"] * owls)
    page.get_by_label("Show the rows called").select_option("all")
    expect(shown).to_have_count(100)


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
        assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)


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
    page.locator("select").first.select_option("0")
    first, second = (
        view.locator(".bc-entry:visible").count() for view in page.locator(".bc").all()
    )
    assert first < second == 100
