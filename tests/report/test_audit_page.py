import csv
import io

import numpy as np
import pytest
import samples
from matplotlib.figure import Figure

import bordercase as bc
from bordercase.io.write import table_writer

HOSTILE = ["=1+1", "</script><img src=x onerror=alert(1)>", "a,\"b\"\n'c'", "-5"]


def audit(count=400, classes=samples.CLASSES, **options):
    proba, truth, _ = samples.model(count)
    labels = np.where(np.arange(count) % 8, truth, (truth + 1) % 4)
    labels = [classes[code] for code in labels]
    return bc.audit_labels(bc.Predictions(proba, classes, labels=labels, **options))


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_text("Download decisions").click()
    return list(csv.DictReader(io.StringIO(download.value.path().read_bytes().decode())))


def test_decisions_are_made_by_keyboard_and_downloaded(visit):
    found = audit(items=samples.images(400))
    page = visit(found)
    page.get_by_text("Review by keyboard").press("Enter")
    for key in ("k", "k", "ArrowLeft", "r", "S", "ArrowRight", "Control+k"):
        page.keyboard.press(key)
    assert page.get_by_role("status").inner_text().startswith("3 of ")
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
    page.locator("input").press_sequentially("krs")
    page.get_by_text("Review by keyboard").last.click()
    page.keyboard.type("kx")
    assert (page.evaluate("keys"), page.locator("input").input_value()) == ("krsx", "krs")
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
