from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image


def test_every_command_follows_the_threshold(run):
    risk = np.linspace(0.005, 0.995, 100)
    labels = np.where(risk >= 0.3, "bad", "ok")
    table = pl.DataFrame({"id": range(100), "label": labels, "p_bad": risk})
    table.write_csv("old.csv")
    table.with_columns(p_bad=risk / 2).write_csv("halved.csv")

    run("build old.csv -o risk.cases --threshold 0.3")
    assert run("explain risk.cases old.csv -o rows.csv --json")["fidelity"] == 1
    explained = pl.read_csv("rows.csv")
    assert explained["predicted"].to_list() == list(labels)
    assert explained["margin"].arg_min() in (29, 30)
    run("show risk.cases -o cases.csv")
    assert all(case["class"] == case["label"] for case in pl.read_csv("cases.csv").to_dicts())

    run("audit old.csv --threshold 0.3 -o queue.csv")
    assert not pl.read_csv("queue.csv")["suspect"].any()
    run("diff old.csv halved.csv --threshold 0.3 -o changed.csv")
    assert sorted(pl.read_csv("changed.csv")["id"]) == list(range(30, 60))


def test_the_encoding_reaches_every_file_of_a_command(run):
    Path("wide.csv").write_text(Path("new.csv").read_text("utf-8"), "utf-16")
    assert "--encoding" in run("diff wide.csv wide.csv", 2)
    assert run("diff wide.csv wide.csv --encoding utf-16 --json")["changed"] == 0


def test_a_field_to_show_in_a_diff_need_be_in_only_one_file(run):
    Path("a.csv").write_text("id,town,p_a,p_b\n1,Oslo,1,0\n")
    Path("b.csv").write_text("id,p_a,p_b\n1,0,1\n")
    for files in ("a.csv b.csv", "b.csv a.csv"):
        run(f"diff {files} --show town --report page.html")
        assert "Oslo" in Path("page.html").read_text("utf-8")
    assert "no column 'city'" in run("diff a.csv b.csv --show city", 2)


@pytest.mark.parametrize(
    "line",
    [
        "audit parts -o parts/0.parquet",
        "audit parts -o parts/queue.parquet",
        "audit parts -o linked.parquet",
        "audit new.csv -o link.csv",
        "audit new.csv -o hard.csv",
        "audit pictures.csv --report cat.png",
        "audit pictures.csv --report cat.html",
        "build new.csv --previous model.cases -o model.cases",
        "build pictures.csv --holdout new.csv -o new.csv",
        "diff parts parts --old-train new.csv --new-train new.csv --markdown new.csv",
        "demo -o .",
    ],
)
def test_no_output_takes_the_place_of_an_input(run, tmp_path, line):
    Path("parts").mkdir()
    for name in ("parts/0.parquet", "linked.parquet"):
        pl.read_csv("new.csv").write_parquet(name)
    Path("parts/1.parquet").symlink_to("../linked.parquet")
    Path("link.csv").symlink_to("new.csv")
    Path("hard.csv").hardlink_to("new.csv")
    Image.new("L", (2, 2)).save("cat.png")
    Path("cat.html").hardlink_to("cat.png")
    Path("pictures.csv").write_text("image,label,p_a,p_b\ncat.png,a,1,0\n")

    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*.*")}

    before = files()
    assert "input" in (message := run(line, 2)) or "overwrite" in message
    assert files() == before
