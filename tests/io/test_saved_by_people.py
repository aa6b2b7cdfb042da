"""Files as people and spreadsheets save them give the clean file's rows, or name the cause."""

import gzip
import re
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest

import bordercase as bc
from bordercase.base.limits import MAX_CLASSES

CLEAN = (
    "id,label,unit_price,p_café,p_big_dog\n"
    "007,café,1.5,0.75,0.25\n"
    "7,big_dog,1200.5,0.25,0.75\n"
    "x,NA,3,0.5,0.5\n"
    "y,café,4,0.25,0.75\n"
)
HEADER, BODY = CLEAN.split("\n", 1)
SEMICOLONS = CLEAN.replace(",", ";")


def read(tmp_path, text, name="rows.csv", **options):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return bc.read_predictions(tmp_path / name, **options)


def contents(rows):
    fields = rows.items.fields.to_series().cast(pl.Float64).to_list()
    return rows.classes, rows.proba.tolist(), list(rows.ids), list(rows.labels), fields


VARIANTS = {
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal comma": SEMICOLONS.replace(".", ","),
    "quoted decimal comma": re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "thousands": SEMICOLONS.replace(".", ",").replace("1200", "1.200"),
    "byte-order mark": "\ufeff" + CLEAN,
    "carriage returns": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n  \n,,,,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "capitals": f"{HEADER.upper()}\n{BODY}",
    "words": f"{HEADER.replace('_', ' ').title()}\n{BODY}",
    "index": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "percent signs": re.sub(r",0\.(\d+)", lambda m: f",{m[1]:0<2}%", CLEAN),
    "percentages": re.sub(r",0\.(\d+)", lambda m: f",{m[1]:0<2}", CLEAN),
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "no prefix": CLEAN.replace("p_", ""),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_gives_the_rows_of_the_clean_file(tmp_path, variant):
    rows = read(tmp_path, VARIANTS[variant], show="unit_price")
    assert contents(rows) == contents(read(tmp_path, CLEAN, show="unit_price"))


def test_every_format_of_table_gives_the_rows_of_the_clean_file(tmp_path):
    clean = contents(read(tmp_path, CLEAN, show="unit_price"))
    table = pl.read_csv(CLEAN.encode(), schema_overrides={"id": pl.String})
    (tmp_path / "parts").mkdir()
    table[:1].write_parquet(tmp_path / "parts/9.parquet")
    table[1:].write_parquet(tmp_path / "parts/10.parquet")
    (tmp_path / "a.tsv.gz").write_bytes(gzip.compress(VARIANTS["tabs"].encode()))
    table.write_ndjson(tmp_path / "a.jsonl")
    pd.DataFrame(table.to_dict(as_series=False)).to_excel(tmp_path / "a.xlsx")
    for name in ("parts", "a.tsv.gz", "a.jsonl", "a.xlsx"):
        assert contents(bc.read_predictions(tmp_path / name, show="unit_price")) == clean


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(tmp_path, encoding):
    assert read(tmp_path, CLEAN.encode(encoding), encoding=encoding).classes[0] == "café"
    for wrong in (None, "hex"):
        with pytest.raises(bc.InputError, match="--encoding"):
            read(tmp_path, CLEAN.encode(encoding), encoding=wrong)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Scores\n" + CLEAN, "line 1, 'Scores', is a title"),
        ("Scores,,,,\n" + CLEAN, "line 1: 'Scores' looks like a title"),
        ("Scores\n" + SEMICOLONS, "'Scores'.*If line 1 is a title"),
        (f"{HEADER}\n,,EUR,%,%\n{BODY}", "line 2, column p_café: .*units"),
        (CLEAN + "Total,,,1.75,2.25\n", "line 6: 'Total' looks like a totals row"),
        (CLEAN + "Mean,,,0.44,0.56\n", "line 6: 'Mean' looks like a totals row"),
        ("logit_a,logit_b\n1,2\n-3,1\n2,2\n4,1\n4,6\n", "line 6: this looks like a totals row"),
        ("0.25,0.75\n0.5,0.5\n", "line 1: it holds scores"),
        ("p_a,p_b,label\n1,0,a\n1,0\n", "line 3: it has 2 cells"),
        ('logit_a\n"1,234"\n', "line 2, column logit_a: .*thousands"),
        ("p_a,p_b\n0.9,0.8\n", "multi-label"),
        ("label,logit_a,logit_b\na|b,1,2\n", "line 2: .*Multi-label"),
        ("p_price\n120.5\n", "regression"),
        ("label,p_y\n" + "".join(f"{n}.5,-{n}.1\n" for n in range(9)), "Regression"),
        ("p_a,p_b\n0.5,0.4\n0.25,0.75\n", "line 2: the scores add up to 0.9"),
    ],
)
def test_what_cannot_be_read_safely_is_named(tmp_path, text, cause):
    with pytest.raises(bc.InputError, match=f"rows.csv.*{cause}"):
        read(tmp_path, text)


def test_a_field_with_a_typeset_minus_sign_is_a_number(tmp_path):
    rows = read(tmp_path, CLEAN.replace("1.5", "\N{MINUS SIGN}1.5"), show="unit_price")
    assert contents(rows)[-1][0] == -1.5


def test_a_long_whole_id_among_fractions_keeps_its_digits(tmp_path):
    lines = "".join(f'{{"id": {n}, "p_a": 0.5}}\n' for n in (2**53 + 1, 1.5))
    assert list(read(tmp_path, lines, "a.jsonl").ids) == [str(2**53 + 1), "1.5"]


def test_a_last_row_that_is_only_called_total_is_a_row(tmp_path):
    assert len(read(tmp_path, CLEAN + "total,café,1,0.9,0.1\n")) == 5


def test_numbered_classes_take_labels_with_zero_decimals(tmp_path):
    rows = read(tmp_path, ",0,1,2,label\n0,0.3,0.3,0.3,1.0\n1,0.1,0.1,0.8,2.0\n")
    assert (rows.classes, list(rows.labels)) == (("0", "1", "2"), ["1", "2"])
    assert read(tmp_path, "label,p_yes\n0.0,0.2\n1.0,0.9\n").classes == ("0", "1")


@pytest.mark.parametrize("rows", [3, 300])
def test_extra_columns_from_0_to_1_are_no_classes_but_a_rare_class_is(tmp_path, rows):
    rng = np.random.default_rng(0)
    table = pl.DataFrame(rng.dirichlet([1, 1, 1], rows).round(2), list("abc"))
    table = table.with_columns(rare=0.0, correct=pl.int_range(rows) % 20 // 2 == 0)
    table = table.cast({"correct": pl.Int8})
    if rows > 3:
        table = table.with_columns(confidence=pl.max_horizontal("a", "b", "c"))
    assert read(tmp_path, table.write_csv()).classes == ("a", "b", "c", "rare")


def test_a_header_in_capitals_fits_a_tree_and_another_file(tmp_path):
    clean = read(tmp_path, CLEAN, show="unit_price")
    tree = bc.build_tree(clean)
    unlabelled = VARIANTS["capitals"].replace("LABEL", "NOTE")
    rows = read(tmp_path, unlabelled, like=tree.cases)
    assert tree.explain(rows).to_polars().equals(tree.explain(clean).to_polars())
    for pair in [(clean, read(tmp_path, unlabelled)), (read(tmp_path, unlabelled), clean)]:
        assert bc.compare(*pair).summary()["changed"] == 0


def test_ids_keep_their_accents_and_pair_with_the_other_spelling(tmp_path):
    old = read(tmp_path, "id,p_a,p_b\ncaf\u00e9,1,0\nx,1,0\n")
    new = read(tmp_path, "id,p_a,p_b\nx,1,0\ncafe\u0301,0,1\n")
    assert bc.compare(old, new).to_polars()["id"].to_list() == ["cafe\u0301"]


def test_too_many_classes_are_refused():
    with pytest.raises(bc.InputError, match="classes, and the limit"):
        bc.Predictions(np.zeros((1, MAX_CLASSES + 1)))


def test_the_order_of_the_columns_does_not_change_the_tree(tmp_path):
    table = pl.DataFrame(np.random.default_rng(0).dirichlet([1, 1, 1], 150), list("abc"))
    trees = [bc.build_tree(read(tmp_path, table[list(o)].write_csv())) for o in ("abc", "cab")]
    assert trees[0].to_polars().equals(trees[1].to_polars())


def test_a_lead_too_small_for_32_bits_still_decides(tmp_path):
    rows = read(tmp_path, "p_a,p_b\n0.4999999999,0.5000000001\n0.5,0.5\n")
    assert rows.decided.argmax(axis=1).tolist() == [1, 0]


@pytest.mark.parametrize(
    "text",
    [
        "id,a;b|c,p_a,p_b\n1,x,0.25,0.75\n",
        "id;it's, in EUR;p_a;p_b\n1;'2,5';0,25;0,75\n",
        'id,"a;\nb",c;d,p_a,p_b\n\n1,"x;y",5" disk,0.25,0.75\n',
        "x^2,id,p_a,p_b\nx^,1,0.25,0.75\n",
    ],
)
def test_odd_names_do_not_mislead_the_reader(tmp_path, text):
    rows = read(tmp_path, text)
    assert (rows.ids.to_list(), rows.proba.tolist()) == (["1"], [[0.25, 0.75]])


@pytest.mark.parametrize("rows", ["1,0\n1,0,a,b\n", "1,0,a,\n1,0\n"])
def test_a_short_row_and_a_long_one_do_not_cancel_out(tmp_path, rows):
    with pytest.raises(bc.InputError, match="line 3: it has"):
        read(tmp_path, "p_a,p_b,label\n1,0,a\n" + rows)


@pytest.mark.parametrize(
    "text",
    ["p_change\n-2.5\n1.5\n", "score_y\n-250\n3\n", "label,score_y\n4,3.5\n-2,-1.5\n7,6\n"],
)
def test_a_regression_with_negative_outputs_is_not_taken_for_logits(tmp_path, text):
    with pytest.raises(bc.InputError, match="looks like a regression"):
        read(tmp_path, text)
    assert read(tmp_path, text, kind="logits").kind == "logits"


def test_rows_on_a_second_sheet_are_not_dropped_and_notes_are_no_rows(tmp_path):
    table = pd.DataFrame({"p_a": [1, 0], "p_b": [0, 1]})
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Notes": ["by Ann"]}).to_excel(book, sheet_name="about", index=False)
        table.to_excel(book, sheet_name="one", index=False)
    assert len(bc.read_predictions(tmp_path / "a.xlsx")) == 2
    with pd.ExcelWriter(tmp_path / "a.xlsx", mode="a") as book:
        table.to_excel(book, sheet_name="two", index=False)
    with pytest.raises(bc.InputError, match=r"sheets 'one'.*'two'"):
        bc.read_predictions(tmp_path / "a.xlsx")


def test_many_rows_are_checked_as_few_are():
    ids = pl.Series([f"row-{n}" for n in range(150_000)])
    classes = [f"c{n}" for n in range(2000)]  # enough for their short hashes to clash
    scores = pl.DataFrame(np.full((len(ids), 2), 0.5))
    assert bc.Predictions(scores, ids=ids.reverse()).schema.has_ids
    for repeated in (
        ids.clone().scatter(149_999, "row-149998"),
        ids.clone().scatter(149_999, "row-7"),
    ):
        with pytest.raises(bc.InputError, match="Row 149999: duplicate id"):
            bc.Predictions(scores, ids=repeated)
    scores[149_999, 0] = 0.2
    with pytest.raises(bc.InputError, match="Row 149999: the scores add up to"):
        bc.Predictions(scores, ids=ids)
    rows = bc.Predictions(np.eye(2000, dtype=np.float32), classes, labels=[None, *classes[1:]])
    assert rows.code_column.tolist() == [-1, *range(1, 2000)]
