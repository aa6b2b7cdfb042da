import json
import re

import numpy as np
import pytest
import samples
from playwright.sync_api import expect

import bordercase as bc
from bordercase.report import pages

HOSTILE = """<img src=x onerror=alert(1)>"'</script><!--<script>\x1b"""
ROWS = 140
PEOPLE = samples.people(ROWS)[1]
ITEMS = {
    "images": samples.images(ROWS),
    "texts": [f"{HOSTILE} שלום 🙂 {n} " + "word " * (n % 3 * 40) for n in range(ROWS)],
    "fields": PEOPLE.with_columns(debt=PEOPLE["age"] / 7 + 0.1, note=PEOPLE["job"] + HOSTILE * 2),
    "scores": None,
}
# What a reader sees of an entry, folded or not, and the classes that style it.
CONTENTS = """(entry) => [
    entry.textContent.replace(/\\s+/g, ""),
    [...entry.querySelectorAll("[class], [data-path]")].map((each) =>
        [each.className, each.src, each.alt, each.dataset.path].join()),
]"""


def data_of(page):
    return json.loads(re.search('application/json">(.*?)</script>', page)[1])


def ids_on(page):
    return page.locator(".bc-entry:visible .bc-id")


@pytest.mark.parametrize(("kind", "classes"), [*((kind, 4) for kind in ITEMS), ("scores", 2)])
def test_a_row_that_the_script_draws_is_the_same_as_one_written_out(visit, kind, classes):
    proba, truth, _ = samples.model(ROWS, classes)
    names = [HOSTILE, *samples.CLASSES][:classes]
    options = {"labels": np.array(names)[truth], "threshold": 0.9 if classes == 2 else None}
    rows = bc.Predictions(proba, names, items=ITEMS[kind], **options)
    training = rows[(rows.predicted != "fox").to_numpy()]  # so that some rows have no case
    if kind == "fields":  # some lie far outside the cases
        far = ITEMS[kind].with_columns(
            debt=ITEMS[kind]["debt"] * (1 + np.arange(ROWS) % 5 // 4 * 99)
        )
        rows = bc.Predictions(proba, names, items=far, **options)
    elif kind == "texts":  # some fall back to scores
        gaps = [text if n % 5 else None for n, text in enumerate(ITEMS[kind])]
        rows = bc.Predictions(proba, names, items=gaps, **options)
    explained = bc.build_tree(training, method="plain", max_cases=12).explain(rows)
    later = np.setdiff1d(np.arange(ROWS), explained.display_order(100, each_class=True))
    seen = []
    for result in (explained, explained[later]):
        page = visit(result)
        while (more := page.get_by_role("button", name="Show more rows")).is_visible():
            more.dispatch_event("click")
        entries = page.locator(".bc-entry").evaluate_all(f"(all) => all.map({CONTENTS})")
        seen.append(dict(zip(ids_on(page).all_inner_texts(), entries, strict=True)))
    assert len(seen[0]) == ROWS
    for row_id, written in seen[1].items():
        assert seen[0][row_id] == written


def test_every_row_is_found_by_id_word_or_class_and_the_counts_are_totals(visit):
    names = ["pin_blocked", "pin_lost", "card", "cash"]
    texts = [f"Ticket {n + 490}" + " about my Café" * (n == 777) for n in range(1500)]
    rows = bc.Predictions(samples.model(1500)[0], names, items=texts)
    page = visit(bc.build_tree(rows, method="plain", max_cases=12).explain(rows))
    search, blocked = page.get_by_label("Search the rows"), (rows.predicted == names[0]).sum()
    for query, first in (("500", "500"), ("Row 1499", "1499"), ("CAFÉ my", "777")):
        search.fill(query)
        expect(ids_on(page).first).to_have_text(first)
    search.fill("pin blocked")
    expect(page.get_by_role("status")).to_contain_text(f"{blocked} rows match, of which 20 are")
    search.fill("no such word")
    expect(page.get_by_role("status")).to_have_text("0 rows match.")
    search.fill("")
    page.get_by_label("Show the rows called").select_option(label=f"pin_blocked ({blocked})")
    page.get_by_role("button", name="Show more rows").click()
    expect(page.locator(".bc-role-1 .bc-name b")).to_have_text(["pin_blocked"] * 40)


def test_without_a_script_the_first_rows_are_shown_and_can_be_filtered(visit, tree, new):
    page = visit(tree.explain(new), java_script_enabled=False)
    shown = page.locator(".bc-entry:visible .bc-role-1 .bc-name b")
    expect(shown).to_have_count(100)
    expect(page.get_by_role("status")).to_contain_text("only the first 100 rows")
    expect(page.get_by_label("Search the rows")).to_be_hidden()
    owls, total = shown.all_inner_texts().count("owl"), (new.predicted == "owl").sum()
    page.get_by_label("Show the rows called").select_option(label=f"owl ({total})")
    expect(shown).to_have_text(["owl"] * owls)


def test_beyond_its_size_a_page_keeps_every_class_and_says_how_to_get_a_row(visit):
    scores = np.array([[0.6, 0.4, 0]] * 900 + [[0, 0, 1]] * 100)
    rows = bc.Predictions(scores, items=["长" * 3000] * 1000)
    html = bc.build_tree(rows, method="plain").explain(rows).to_html()
    assert 4_500_000 < len(html.encode()) < 5_000_000
    page, held = visit(html), len(data_of(html)["rows"])
    expect(page.locator("option")).to_have_text(
        ["any class (1,000)", f"0 ({held - 100} of 900)", "1 (0)", "2 (100)"]
    )
    expect(page.locator("[data-left-out]")).to_contain_text(f"holds {held} of the 1,000 rows")
    expect(page.locator("[data-left-out]")).to_contain_text("--id ID")
    page.get_by_label("Search the rows").fill("899")
    expect(page.get_by_role("status")).to_contain_text("were not searched")


@pytest.mark.parametrize("limit", [40_000, 5_000_000])
def test_rows_beyond_memory_give_the_same_page(tree, new, tmp_path, monkeypatch, limit):
    monkeypatch.setattr(pages, "PAGE_DATA_BYTES", limit)
    samples.score_table(new).write_parquet(path := tmp_path / "rows.parquet", row_group_size=300)
    parts, whole = (
        data_of(tree.explain(rows).to_html())
        for rows in (bc.open_predictions(path), bc.read_predictions(path))
    )
    assert parts == whole
    assert (len(whole["rows"]) == len(new)) == (limit == 5_000_000)


def test_no_rows_make_a_page_too(visit, tree, new):
    expect(visit(tree.explain(new)[:0]).get_by_role("status")).to_have_text("0 rows.")
