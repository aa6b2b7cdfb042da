import csv
import io
import re

import numpy as np
import pytest
import samples
from matplotlib.figure import Figure
from playwright.sync_api import expect

import bordercase as bc
from bordercase.io.write import table_writer

HOSTILE = ["=1+1", "</script><img src=x onerror=alert(1)>", "a,\"b\"\n'c'", "-5"]


def audit(count=400, classes=samples.CLASSES, **options):
    proba, truth, _ = samples.model(count)
    labels = np.where(np.arange(count) % 8, truth, (truth + 1) % 4)
    labels = [classes[code] for code in labels]
    return bc.audit_labels(bc.Predictions(proba, classes, labels=labels, **options))


@pytest.fixture
def visit(visit, tab):
    """The tab is shared, and must not keep decisions for the next test."""
    yield visit
    if (page := tab(True)[0]).url.startswith("file:"):
        page.evaluate("localStorage.clear()")


def download(page):
    with page.expect_download() as saving:
        page.get_by_text("Download decisions").click()
    return saving.value.path().read_bytes()


def downloaded(page):
    return list(csv.DictReader(io.StringIO(download(page).decode())))


def load(page, content):
    file = {"name": "decisions.csv", "mimeType": "text/csv", "buffer": content}
    page.locator("[type=file]").set_input_files(file)
    page.wait_for_function("() => !document.querySelector('[type=file]').value")


def expect_reviewed(page, count):
    """What the last page stored may reach this one only after it has loaded."""
    expect(page.get_by_role("status")).to_have_text(re.compile(f"^{count} of "))


def test_any_class_a_drop_and_a_cleared_decision_are_kept_and_applied(visit, tmp_path):
    found = audit()
    page, worst = visit(found), found.queue(4)
    entries = page.locator(".bc-entry")
    other = next(c for c in samples.CLASSES if c not in (worst[0].label, worst[0].suggested))
    entries.nth(0).locator("select").select_option(other)
    page.keyboard.type("dk")
    entries.nth(2).get_by_text("Clear").click()
    page = visit(found)
    expect_reviewed(page, 2)
    assert page.locator("select").first.input_value() == other
    (path := tmp_path / "decisions.csv").write_bytes(download(page))
    table = found.apply(path)
    assert table.filter(~table["keep"])["id"].to_list() == [worst[1].row.id]
    assert table.filter(table["label"] != table["new_label"]).rows() == [
        (worst[0].row.id, worst[0].label, other, True)
    ]
    expect_reviewed(visit(audit(800)), 0)


def test_a_key_after_a_click_decides_the_next_row_and_never_one_out_of_view(visit):
    page = visit(audit())
    page.locator("[data-choice=keep]").first.click()
    page.keyboard.press("r")
    page.evaluate("scrollBy(0, 2000)")
    page.keyboard.press("d")
    assert [line["decision"] for line in downloaded(page)] == ["keep", "relabel"]


def test_a_download_is_loaded_again_even_from_a_spreadsheet(visit):
    found = audit(classes=HOSTILE, ids=[f"{n:05}" for n in range(400)])
    page = visit(found)
    page.get_by_text("Review by keyboard").click()
    page.keyboard.type("krdsrrrrrr")
    content, resaved = download(page), io.StringIO()
    lines = [
        [cell.lstrip("0") or "0" for cell in line]
        for line in csv.reader(io.StringIO(content.decode()))
    ]
    csv.writer(resaved, delimiter=";").writerows(lines)
    page.evaluate("localStorage.clear()")
    page = visit(found)
    load(page, content.replace(b"skip", b"later"))
    expect_reviewed(page, 0)
    assert "“later” is no decision" in page.get_by_role("alert").inner_text()
    load(page, resaved.getvalue().encode("utf-8-sig"))
    assert download(page) == content


def test_the_next_page_goes_on_and_its_download_has_the_earlier_decisions(visit):
    found = audit()
    worst = found.to_polars().head(6)
    page = visit(bc.audit_labels(found.rows, worst.head(5).select("id", new_label="suggested")))
    page.locator("[data-choice=keep]").first.click()
    expect(page.get_by_role("status")).to_have_text(
        f"1 of {found.suspects - 5} reviewed, and 5 on other pages"
    )
    assert sorted(int(line["id"]) for line in downloaded(page)) == sorted(worst["id"])


def test_on_a_phone_the_count_and_the_download_stay_in_view(visit):
    page = visit(audit(), viewport={"width": 360, "height": 700})
    page.locator("[data-choice=keep]").nth(30).click()
    for part in (page.get_by_role("status"), page.get_by_text("Download decisions")):
        assert 0 <= part.bounding_box()["y"] < 60
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_decisions_are_made_by_keyboard_and_downloaded(visit):
    found = audit(items=samples.images(400))
    page = visit(found)
    page.get_by_text("Review by keyboard").press("Enter")
    for key in ("k", "k", "ArrowLeft", "r", "S", "ArrowRight", "Control+k"):
        page.keyboard.press(key)
    expect_reviewed(page, 3)
    lines, worst = downloaded(page), found.to_polars().head(3)
    assert [line["decision"] for line in lines] == ["keep", "relabel", "skip"]
    assert [int(line["id"]) for line in lines] == worst["id"].to_list()
    new_labels = [worst["label"][0], worst["suggested"][1], worst["label"][2]]
    assert [line["new_label"] for line in lines] == new_labels


def test_users_text_stays_text_and_is_downloaded_as_the_table_is_written(visit, tmp_path):
    ids = [f"@{n}" for n in range(400)]
    found = audit(classes=HOSTILE, ids=ids, items=[HOSTILE[1]] * 400)
    page = visit(found)
    assert page.locator("img").count() == 0
    page.get_by_text("Review by keyboard").click()
    for _ in range(30):
        page.keyboard.press("r")
    table_writer([found.to_polars().head(30)], tmp_path / "a.csv")(written := io.BytesIO())
    expected = csv.DictReader(io.StringIO(written.getvalue().decode()))
    lines = downloaded(page)
    assert {line["label"] for line in lines} == {"'=1+1", *HOSTILE[1:]}
    for line, row in zip(lines, expected, strict=True):
        assert (line["id"], line["new_label"]) == (row["id"], row["suggested"])


def test_in_a_notebook_a_view_takes_only_its_own_keys(visit):
    found = audit()
    listener = "<script>keys = ''; addEventListener('keydown', (e) => (keys += e.key))</script>"
    views = found._repr_html_() + found._repr_html_()
    page = visit(f"<meta charset=utf-8><link rel=icon href=data:,><input>{listener}{views}")
    page.get_by_role("textbox").press_sequentially("krs")
    page.get_by_text("Review by keyboard").last.click()
    page.keyboard.type("kx")
    assert (page.evaluate("keys"), page.get_by_role("textbox").input_value()) == ("krsx", "krs")
    assert [text[0] for text in page.get_by_role("status").all_inner_texts()] == ["0", "1"]


def test_the_page_reads_on_a_phone_without_javascript(visit):
    found = audit(items=samples.people(400)[1])
    page = visit(found, java_script_enabled=False, viewport={"width": 360, "height": 700})
    assert page.locator("h1").inner_text() == found.sentence
    assert page.get_by_text("This page contains rows").is_visible()
    assert page.locator(".bc-entry:visible").count() == found.suspects
    assert page.locator("button:visible").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_page_stays_small_and_says_what_it_leaves_out():
    html = audit(8000, items=["long " * 2000] * 8000).to_html()
    assert len(html.encode()) < 5_000_000
    assert "leaves out" in html


@pytest.mark.parametrize("items", [samples.images(400), ["$a$"] * 400, None])
def test_the_figure_shows_the_worst_row_beside_trusted_ones(items):
    found = audit(items=items)
    axes = found.plot(fig=Figure())
    axes.figure.savefig(io.BytesIO())
    worst, written = found.queue(1)[0], "\n".join(text.get_text() for text in axes.texts)
    for row in (worst.row, worst.like_label, worst.like_suggested):
        assert f"row {row.id}\n" in written + "\n"
