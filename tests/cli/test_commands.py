import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import samples

import bordercase as bc
from bordercase.demo.tour import CREDIT


def test_build_writes_the_tree_that_python_builds(run):
    summary = run("build new.csv -o a.cases --max-cases 9 --method stitch --seed 3 --json")
    assert (summary["cases"], summary["rows"], summary["classes"]) == (9, 1000, samples.CLASSES)
    assert summary == bc.build_tree("new.csv", max_cases=9, method="stitch", seed=3).summary()
    assert run("show a.cases --json") == summary


def test_build_heeds_the_shareable_and_cost_columns(run):
    table = pl.read_csv("new.csv")[:300].with_row_index("n")
    table = table.with_columns(ok=pl.when(pl.col("n") < 150).then(True), price=pl.col("n") % 3 * 9)
    table.write_csv("terms.csv")
    table.rename({"ok": "Shareable"}).write_parquet("terms.parquet")
    for line in ("terms.csv --shareable ok", "terms.parquet"):
        summary = run(f"build {line} --cost price -o a.cases --json")
        numbers = np.array([int(case["id"][3:]) for case in summary["contents"]])
        assert numbers.max() < 150
        assert (numbers % 3 == 0).mean() > 0.6


def test_a_recipient_need_not_repeat_the_column_options(run):
    positive, people = samples.people(200)
    table = people.with_columns(key=pl.int_range(200) + 500, risk=positive, truth=positive > 0.4)
    table.write_csv("train.csv")
    table.drop("truth").write_csv("later.csv")
    run(
        "build train.csv -o a.cases --scores risk --threshold 0.3 "
        "--id-column key --label-column truth --show age,job --show pet"
    )
    run("explain a.cases later.csv -o out.parquet")
    out = pl.read_parquet("out.parquet")
    assert out["id"][0] == "500"
    assert out["predicted"].to_list() == ["true" if p >= 0.3 else "false" for p in positive]


def test_show_lists_every_case_with_the_root_first(run, tree):
    text = run("show model.cases -o cases.csv --report tree.html")
    assert "20 of 3,000 rows" in text
    assert all(case in text for case in tree.cases.ids)
    table = pl.read_csv("cases.csv")
    assert table.columns == ["id", "parent_id", "class", "label"]
    assert table["parent_id"].is_null().to_list() == [True] + [False] * 19


def test_show_gives_a_boundary_of_cases_or_of_rows(run, tree):
    assert (
        run("show model.cases --boundary cat dog --json") == tree.boundary("cat", "dog").summary()
    )
    text = run("show model.cases --boundary cat dog --rows new.csv --max-pairs 3")
    assert text.count("r2-") == 6


def test_explain_writes_its_table_and_explains_one_row(run, tree, new):
    assert run("explain model.cases new.csv --json") == tree.explain(new).summary()
    assert "-o FILE writes all 1,000 rows" in run("explain model.cases new.csv -o out.csv")
    one = tree.explain(new)[7]
    assert pl.read_csv("out.csv")["path"][7] == " > ".join(one.path)
    assert one.sentence in run("explain model.cases new.csv --id r2-00007")


def test_evaluate_gives_a_line_for_the_tree_and_each_baseline(run, tree, new):
    assert run("evaluate model.cases new.csv --json") == tree.evaluate(new).summary()
    assert "Random rows" in run("evaluate model.cases new.csv -o out.csv")
    assert pl.read_csv("out.csv")["name"].to_list() == ["tree", "most_confident", "random"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("build gone.csv -o out.cases", "gone.csv cannot be read"),
        ("build new.csv -o out.cases --max-cases 3", "predicts 4 classes"),
        ("build new.csv -o out.cases --shareable ok", "no column 'ok'"),
        ("build new.csv -o out.cases --report nowhere/a.html", "no folder nowhere"),
        ("build new.csv -o new.csv", "already an input"),
        ("build nan.npy -o model.cases", "nan.npy, row 1, column 0: the score is NaN"),
        ("explain model.cases three.npy -o out.csv", "has 4 classes"),
        ("explain model.cases new.csv -o out.txt", "must end in .csv or .parquet"),
        ("explain model.cases new.csv -o out.csv --id nobody", "No row has the id 'nobody'"),
        ("explain model.cases photos.csv -o out.csv --report out.html", "gone.png' of row 0"),
        ("evaluate new.csv new.csv", "not a tree file"),
        ("show model.cases --boundary cat hen", "no class 'hen'"),
        ("show model.cases --rows new.csv", "--boundary"),
        ("demo -o new.csv", "cannot be made"),
    ],
)
def test_bad_input_gives_one_line_and_changes_no_file(run, tmp_path, line, cause):
    np.save("nan.npy", [[1, 0], [np.nan, 1]])
    np.save("three.npy", np.eye(3))
    (tmp_path / "photos.csv").write_text("image,cat,dog,fox,owl\ngone.png,1,0,0,0\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    [message] = run(line, status=2).splitlines()
    assert cause in message
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_terminal_obeys_nothing_in_users_text(run):
    hostile = ["\x1b[2J[bold]a[/bold]", "\x1b]0;b\x07\u202e:smile:"]
    scores = {"scores": np.eye(2), "classes": hostile, "ids": hostile, "texts": hostile}
    np.savez("odd.npz", **scores, labels=hostile[::-1])
    lines = ["build odd.npz -o a.cases", "show a.cases", "explain a.cases odd.npz"]
    lines += [
        ["explain", "a.cases", "odd.npz", "--id", hostile[0]],
        ["show", "a.cases", "--boundary", *hostile],
    ]
    texts = [run(line) for line in lines] + [run("explain model.cases odd.npz", status=2)]
    assert not set("".join(texts)) & set("\x1b\x07\u202e")
    assert all(r"\x1b[2J[bold]a[/bold]" in text and ":smile:" in text for text in texts[1:])


def test_the_demo_leaves_a_tree_pages_and_rows_to_try(run, tmp_path):
    Path("tour").mkdir()  # with the pages of an earlier run, which the demo replaces
    Path("tour/index.html").write_text(CREDIT)
    Path("tour/tree.html").write_text("earlier")
    story = run("demo -o tour")
    assert str(tmp_path / "tour" / "index.html") in story
    index = (tmp_path / "tour" / "index.html").read_text("utf-8")
    pages = [page.name for page in (tmp_path / "tour").glob("*.html") if page.name != "index.html"]
    assert {"tree.html", "explanation.html", "boundary.html"} <= set(pages)
    assert all(f'href="{page}"' in index for page in pages)
    assert all('href="index.html"' in Path("tour", page).read_text("utf-8") for page in pages)
    run("show tour/model.cases --report own.html")
    assert "index.html" not in Path("own.html").read_text("utf-8")
    assert CREDIT in index
    assert Path("tour/tree.html").read_text("utf-8") != "earlier"
    assert (tmp_path / "tour" / "tree.html").stat().st_size < 500_000
    assert "calls row 5000" in run(story.split("Or try: bordercase ")[1])
    assert run("evaluate tour/model.cases tour/new.npz --json")["fidelity"] > 0.99


def test_help_loads_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "bordercase", "--help"],
        capture_output=True,
        text=True,
    )
    assert "explain" in done.stdout
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "numba", "polars", "rich", "sklearn", "matplotlib"}
