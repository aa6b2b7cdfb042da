"""Pages, figures and terminal views lead with what decides, and with the changed input."""

import pandas as pd
import pytest
from applicants import (
    CLASSES,
    Counting,
    applicants,
    critic,
    lender,
    pictures,
    reviews,
    tree_for,
    viewer,
)
from matplotlib.figure import Figure

import bordercase as bc
from bordercase.report.terminal import for_terminal

pytestmark = pytest.mark.usefixtures("short_search")

PHONE = {"width": 360, "height": 700}
ROW = pd.DataFrame({"income": [20_000], "debt": 10.0, "age": 30, "job": "pilot", "sex": "f"})


def drawn(result):
    return " ".join(text.get_text() for text in result.plot(Figure()).texts)


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_fields_have_bars_and_their_new_values(visit):
    tree = tree_for(lender, applicants(300), classes=CLASSES, show=True)
    one = tree.explain(ROW, model=lender)[0]
    page = visit(one, viewport=PHONE)
    assert page.inner_text("h1") == one.sentence
    assert page.locator(".bc-weights tbody th").first.inner_text() == "income"
    widths = [bar.bounding_box()["width"] for bar in page.locator(".bc-weight > span").all()]
    assert len(widths) == 3
    assert max(widths) == widths[0] > 20
    assert page.locator(".bc-edits dd").first.inner_text() == "20000 → 40001"
    assert page.locator(".bc-way .bc-answer").first.inner_text().startswith("approved (")
    assert "not that the change is possible or fair" in page.inner_text("body")
    assert page.locator(".bc-trio").count() == page.locator(".bc-warning").count() == 1
    assert fits(page)
    assert "income: 20000 → 40001" in drawn(one)
    assert "With income changed from 20000 to 40001" in for_terminal(one)
    stuck = tree.explain(ROW, model=lender, fixed=["income", "debt"])[0]
    assert "No change was found" in visit(stuck).inner_text(".bc-changes")
    assert "No change was found" in drawn(stuck)


def test_changes_come_with_what_they_had_to_respect(visit):
    tree = tree_for(lender, applicants(300), classes=CLASSES, show=True)
    one = tree.explain(ROW, model=lender, fixed=["job", "debt"], only_up="income")[0]
    rules = "Not allowed to change: job and debt. Allowed only to rise: income."
    assert rules in visit(one).inner_text(".bc-changes")
    assert rules in " ".join(for_terminal(one).split())
    assert "llowed" not in for_terminal(tree.explain(ROW, model=lender)[0])


def test_words_are_marked_and_users_text_stays_text(visit):
    tree = tree_for(critic, reviews(100), classes=["<b>bad</b>", "$good$"])
    text = "<img src=x onerror=alert(1)> An awful\x1b[2J film & good music"
    one = tree.explain([text], model=critic)[0]
    page = visit(one, viewport=PHONE)
    assert page.locator("mark.bc-for").all_inner_texts() == ["awful"]
    assert page.locator("mark.bc-against").all_inner_texts() == ["good"]
    assert page.inner_text(".bc-decides .bc-text") == text.replace("\x1b", "\\x1b")
    assert page.locator(".bc-way del").first.inner_text() == "awful"
    assert fits(page)
    assert "awful" in drawn(one).split("What would change it")[1]
    assert "\x1b[2J" not in for_terminal(one)


def test_a_long_text_is_shown_around_its_marks(visit):
    tree = tree_for(critic, reviews(100))
    text = " ".join([*["so"] * 3000, "awful", *["on"] * 3000])
    shown = visit(tree.explain([text], model=critic)[0]).inner_text(".bc-decides .bc-text")
    assert "so so awful on on" in shown
    assert len(shown) < 300


def test_patches_are_outlined_where_they_lie(visit):
    images = pictures(60)
    rows = bc.Predictions.from_model(
        viewer, images, labels=pd.Series([None] * 60, index=[f"ann{n}@a.b" for n in range(60)])
    )
    one = bc.build_tree(rows).explain(pictures(1, seed=1), model=viewer)[0]
    page = visit(one)
    for side in (".bc-decides", ".bc-way"):
        picture, outline = (
            page.locator(f"{side} {s}").bounding_box() for s in ("img", ".bc-outlined > span")
        )
        expected = picture | {"width": picture["width"] / 7, "height": picture["height"] / 7}
        assert outline == pytest.approx(expected, abs=1)
    sources = [page.get_attribute(f"{side} img", "src") for side in (".bc-decides", ".bc-way")]
    assert sources[0] != sources[1]
    assert len(one.plot(Figure()).images) == 2
    assert "@a.b" in one.sentence
    assert "@a.b" not in page.content() + drawn(one)


def test_the_page_of_many_rows_asks_about_a_sample_and_still_finds_every_row(visit):
    tree, model = tree_for(lender, applicants(300), show=True), Counting(lender)
    explained = tree.explain(applicants(3000, seed=1), model=model)
    page = visit(explained, viewport=PHONE)
    assert model.rows < 3000 + 200 * 400
    assert "asked about 200 of 3,000 rows" in page.inner_text("h1")
    assert page.locator(".bc-overview tbody th").all_inner_texts() == ["income", "debt"]
    assert page.locator(".bc-account").count() == 20
    page.fill("input[type=search]", "2999")
    assert page.locator(".bc-entry .bc-id").first.inner_text() == "2999"
    assert fits(page)
    assert "the strongest reason in" in for_terminal(explained)
    assert "0 rows" in visit(explained[:0]).inner_text("h1")


def test_a_boundary_says_what_separates_each_pair(visit):
    tree = tree_for(lender, applicants(300), classes=CLASSES, show=True)
    boundary = tree.boundary(*CLASSES, model=lender, max_pairs=2)
    page = visit(boundary)
    assert page.locator(".bc-account > h2").all_inner_texts() == boundary.sentences
    assert page.locator(".bc-pair").count() == 2
    assert drawn(boundary).count("What decides") == 2
    assert "what separates the two" in for_terminal(boundary)


BROKEN_WORDS = """() => {
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
    for (let text; (text = texts.nextNode()); )
        for (const word of text.data.matchAll(/\\w+/g)) {
            const range = new Range();
            range.setStart(text, word.index);
            range.setEnd(text, word.index + word[0].length);
            if (range.getClientRects().length > 1) broken.push(word[0]);
        }
    return broken;
}"""


def test_no_name_breaks_within_a_word_on_a_phone(visit):
    table = applicants(100).assign(years_of_education=lambda table: table["age"] // 5)
    for model, inputs, shown in ((lender, table, True), (viewer, pictures(30), None)):
        tree = tree_for(model, inputs, classes=["automobile", "ambulance"], show=shown)
        explained = tree.explain(inputs[:2], model=model)
        for result in (tree, explained, explained[0]):
            page = visit(result, viewport=PHONE)
            assert page.evaluate(BROKEN_WORDS) == []
            assert fits(page)


@pytest.mark.parametrize("width", [360, 800, 1280])
def test_the_classes_above_the_bars_stay_whole(visit, width):
    tree = tree_for(lender, applicants(300), classes=["creditworthy", "unacceptable"], show=True)
    page = visit(tree.explain(ROW, model=lender)[0], viewport={"width": width, "height": 700})
    heights = [name.bounding_box()["height"] for name in page.locator(".bc-sides > *").all()]
    assert len(heights) == 2
    assert max(heights) < 26  # one line
