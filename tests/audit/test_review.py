"""Decisions are read back, also after a spreadsheet has saved them."""

import json

import folders
import numpy as np
import polars as pl
import pytest
import samples

import bordercase as bc
from bordercase.cli import main

HEADER = "id,label,suggested,decision,new_label\n"


def rows(count=400, classes=samples.CLASSES, **options):
    """Every eighth label is wrong. The first six labels are the classes 1, 1, 2, 3, 0, 1."""
    truth = np.arange(count) % 4
    signal = np.random.default_rng(0).normal(size=(count, 4)) + 3.5 * np.eye(4)[truth]
    labels = [classes[code] for code in truth + (np.arange(count) % 8 == 0)]
    return bc.Predictions(samples.softmax(3 * signal), classes, labels=labels, **options)


@pytest.fixture
def saved(tmp_path):
    def save(text, name="decisions.csv"):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return save


def changes(table):
    changed = table.filter((pl.col("label") != pl.col("new_label")) | ~pl.col("keep"))
    return changed.select("id", "new_label", "keep").rows()


def test_each_decision_is_applied_and_other_rows_stay(saved):
    a, b, c, d = samples.CLASSES
    lines = (
        f"0,{b},{a},relabel,{a}\n1,{b},{a},relabel,{d}\n2,{c},{a},drop,{c}\n3,{d},{a},keep,{d}\n"
    )
    table = bc.audit_labels(rows()).apply(saved(f"{HEADER}{lines}4,{a},{b},skip,{a}\n"))
    assert table.columns == ["id", "label", "new_label", "keep"]
    assert table["id"].to_list() == list(range(400))
    assert changes(table) == [(0, a, True), (1, d, True), (2, c, False)]
    assert bc.audit_labels(rows()).apply(table).equals(table)


@pytest.mark.parametrize(
    ("classes", "label", "cell", "meant"),
    [
        (["007", "01", "x", "y"], "1", "7", "007"),
        (["=1+1", "-a", "@b", "c"], " '-a", "'=1+1", "=1+1"),
        (["1.10", "1.1", "2", "3"], "1.1", "'1.10", "1.10"),
        ([5, 6, 7, 8], "6.0", "5,0", 5),
        (["Ankle boot", "true", "c", "d"], "TRUE", " ankle Boot ", "Ankle boot"),
    ],
)
def test_ids_and_classes_survive_a_spreadsheet(saved, classes, label, cell, meant):
    ids = ["007", "=A1", *(f"r{n}" for n in range(398))]
    text = (
        f"\ufeffID;Label;Decision;New label\r\n7;{label};Relabel;{cell}\r\n'=A1;{label};DROP;\r\n"
    )
    table = bc.audit_labels(rows(classes=classes, ids=ids)).apply(saved(text))
    assert changes(table) == [("007", meant, True), ("=A1", classes[1], False)]


def test_ids_that_differ_only_in_zeros_are_told_apart_or_refused(saved):
    audit = bc.audit_labels(rows(ids=["007", "7", "07", *(f"r{n}" for n in range(397))]))
    b, c = samples.CLASSES[1:3]
    for lines, dropped in [
        (f"7,{c},,drop,", ["07"]),
        (f"'7,{b},,drop,", ["7"]),
        (f"7,{b},,drop,\n007,{b},,keep,", ["7"]),
    ]:
        assert [each[0] for each in changes(audit.apply(saved(HEADER + lines)))] == dropped
    with pytest.raises(bc.InputError, match="could be any of '007', '7'"):
        audit.apply(saved(f"{HEADER}7,{b},,drop,"))


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("999,b,a,keep,b", "line 2: no row has the id '999'"),
        ("0,c,a,keep,c", "line 2: the row '0' is labelled 'b', not 'c'"),
        ("0,b,a,relabel,emu", "line 2, column new_label: 'emu' is no class"),
        ("0,b,,relabel,", "new_label: it is empty"),
        ("0,b,a,maybe,b", "column decision: 'maybe' is none of"),
        ("0,b,a,keep,c", "the decision is keep, but new_label is 'c'"),
        ("0,b,a,keep,b\n0,b,a,keep,b\n0,b,a,drop,b", "line 4: .* another decision in line 2"),
    ],
)
def test_a_line_in_doubt_is_refused_by_its_number(saved, lines, cause):
    with pytest.raises(bc.InputError, match=f"decisions.csv, .*{cause}"):
        bc.audit_labels(rows(classes=list("abcd"))).apply(saved(HEADER + lines))


def test_a_table_without_decisions_is_refused_and_an_empty_review_changes_nothing(saved):
    audit = bc.audit_labels(rows())
    with pytest.raises(bc.InputError, match="need the column id, and decision or new_label"):
        audit.apply(audit.to_polars())
    assert changes(audit.apply(saved(HEADER))) == []


def test_a_later_file_overrules_but_not_by_skipping(saved):
    first, second = (
        saved("id,decision\n0,drop\n1,drop\n"),
        {"id": [0, 1], "decision": ["keep", "skip"]},
    )
    assert [each[0] for each in changes(bc.audit_labels(rows()).apply([first, second]))] == [1]


def test_decisions_still_fit_once_the_labels_are_corrected(saved):
    path = saved(f"{HEADER}0,b,a,relabel,a\n")
    given = rows(classes=list("abcd"))
    mended = given.with_labels(bc.audit_labels(given).apply(path)["new_label"])
    assert changes(bc.audit_labels(mended).apply(path)) == []


def test_a_review_goes_on_page_by_page_until_every_suspect_is_decided():
    given, decided = rows(9000), []
    audit = whole = bc.audit_labels(given)
    assert whole.suspects > 1000
    skipped = whole.queue(1)[0].row.id
    decided.append({"id": [skipped], "decision": ["skip"]})
    for _ in range(2):
        audit = bc.audit_labels(given, decided)
        page = audit.queue(500)
        assert skipped not in [entry.row.id for entry in page]
        ids, classes = [each.row.id for each in page], [each.suggested for each in page]
        decided.append({"id": ids, "new_label": classes})
    last = bc.audit_labels(given, decided).queue(500)
    assert len(last) == whole.suspects - 1000
    assert last[-1].row.id == skipped
    decided.append({"id": [e.row.id for e in last], "new_label": [e.suggested for e in last]})
    audit = bc.audit_labels(given, decided)
    assert audit.undecided_suspects == 0
    assert audit.remaining_errors < 0.05 * whole.expected_errors


def test_reviewed_rows_correct_the_estimate():
    whole = bc.audit_labels(given := rows(4000))
    worst = whole.to_polars().head(100)
    confirmed = bc.audit_labels(given, worst.select("id", new_label="suggested"))
    refuted = bc.audit_labels(given, worst.select("id", new_label="label"))
    assert confirmed.remaining_errors == pytest.approx(whole.expected_errors - 100, rel=0.02)
    assert confirmed.expected_errors == pytest.approx(whole.expected_errors, rel=0.02)
    assert refuted.expected_errors < 0.1 * whole.expected_errors
    assert refuted.sentence.startswith("100 rows decided: 0 relabelled, 0 dropped and 100 kept.")


def test_the_command_applies_a_review_to_a_folder_and_spares_its_file(saved, tmp_path, capsys):
    a, b = samples.CLASSES[:2]
    folder = folders.cut(samples.score_table(rows()), tmp_path / "rows", (150, 300))
    path = saved(f"{HEADER}0,{b},{a},relabel,{a}\n392,{b},{a},relabel,{a}\n200,{b},{a},drop,{b}\n")
    arguments = ["audit", str(folder), "--decisions", str(path), "--json", "-o"]
    with pytest.raises(SystemExit, match="0"):
        main([*arguments, str(tmp_path / "corrected.csv")])
    assert json.loads(capsys.readouterr().out)["decisions"]["relabel"] == 2
    table = pl.read_csv(tmp_path / "corrected.csv")
    assert changes(table) == [(0, a, True), (200, b, False), (392, a, True)]
    with pytest.raises(SystemExit, match="2"):
        main([*arguments, str(path)])
    with pytest.raises(bc.InputError, match="already an input"):
        bc.audit_labels(folder, path).write_table(path)
    assert path.read_text("utf-8").startswith(HEADER)
