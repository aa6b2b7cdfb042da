import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import stories

import bordercase as bc


@pytest.fixture
def diff(run):
    """Beside new.csv: bad.csv, in which no row is called dog, and bare.csv, without labels."""
    table = pl.read_csv("new.csv")
    table.with_columns(p_dog=0.0, p_fox=pl.col("p_fox") + pl.col("p_dog"))[::-1].write_csv(
        "bad.csv"
    )
    table.drop("label").write_csv("bare.csv")
    return lambda line, status=0: run(f"diff {line}", status)


def test_diff_gives_what_python_does(diff):
    assert diff("new.csv bad.csv --json") == bc.compare("new.csv", "bad.csv").summary()
    text = diff("new.csv bad.csv --old-train new.csv --new-train bad.csv")
    assert text.startswith("Worse: ")
    assert "0 added, 0 removed, 0 relabelled" in text


def test_a_column_may_have_a_comma_in_its_name(diff, run):
    towns = pl.when(pl.int_range(pl.len()) % 2 == 0).then(pl.lit("Lima")).otherwise(pl.lit("Oslo"))
    pl.read_csv("new.csv").with_columns(towns.alias("town, now"), a=1, b=2).write_csv("towns.csv")
    words = ["diff", "towns.csv", "bad.csv", "--by", "town, now", "--show", "a, b", "--json"]
    named = {group["conditions"][0]["field"] for group in run(words)["groups"] if group["named"]}
    assert named == {"town, now"}


def test_a_tripped_gate_exits_with_1_and_still_writes_its_files(diff, tmp_path):
    outputs = "-o out.csv --report out.html --markdown out.md"
    assert "verdict is worse" in diff(f"new.csv bad.csv --fail-on worse {outputs}", 1)
    assert len(list(tmp_path.glob("out.*"))) == 3
    assert "rows changed" in diff("new.csv bad.csv --max-changed 0.1", 1)
    assert diff("bad.csv new.csv --fail-on worse --max-changed 0.5").startswith("Better")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("bare.csv bare.csv --fail-on worse", "needs labels"),
        ("bare.csv bare.csv --fail-on worse", "--label-column"),
        ("new.csv bad.csv --fail-on better", "must be 'worse'"),
        ("new.csv bad.csv --max-changed 5", "from 0 to 1"),
        ("model.cases model.cases --fail-on worse", "not trees"),
        ("model.cases new.csv", "not a tree file"),
    ],
)
def test_a_gate_that_cannot_judge_exits_with_2(diff, tmp_path, line, cause):
    assert cause in diff(f"{line} -o out.csv", 2)
    assert not (tmp_path / "out.csv").exists()


def test_files_of_predicted_classes_will_do(diff, tmp_path):
    (tmp_path / "a.csv").write_text("id,label,Predicted\n1,x,x\n2,y,y\n")
    np.savez("b.npz", predicted=["x", "x"], ids=[2, 1])
    np.save("c.npy", ["y", "y"])
    assert [diff(f"a.csv {other} --json")["broken"] for other in ("b.npz", "c.npy")] == [1, 1]


def test_a_gate_trips_when_only_the_cutoff_moved(run):
    risk = np.linspace(0.005, 0.995, 100)
    table = pl.DataFrame({"id": range(100), "label": (risk > 0.3).astype(int), "p_1": risk})
    for name, cutoff in {"before.csv": 0.3, "after.csv": 0.6}.items():
        table.with_columns(predicted=(risk > cutoff).astype(int)).write_csv(name)
    assert run("diff before.csv after.csv --json")["changed"] == 30
    assert "verdict is worse" in run("diff before.csv after.csv --fail-on worse", 1)


def test_a_tree_is_updated_and_compared_from_the_command_line(run, diff):
    run("build new.csv -o old.tree --max-cases 12")
    run("build bad.csv -o new.tree --previous old.tree")
    summary = diff("old.tree new.tree --json")
    assert summary["kept"] > 3
    assert summary["kept"] + summary["added"] == 12
    assert "newly disclosed" in diff("old.tree new.tree --markdown out.md --report out.html")


def test_the_page_and_the_markdown_say_that_a_better_model_failed_a_gate(diff, tmp_path):
    line = "bad.csv new.csv --fail-on worse --max-changed 0.01 --report out.html --markdown out.md"
    diff(line, 1)
    assert (tmp_path / "out.md").read_text().startswith("### The new model may not ship")
    for name in ("out.html", "out.md"):
        text = (tmp_path / name).read_text()
        assert text.index("Passed:") < text.index("Failed:") < text.index("Better: ")
    gates = diff("bad.csv new.csv --max-changed 0.9 --json")["gates"]
    assert [(each["gate"], each["tripped"]) for each in gates] == [("max_changed", False)]


def test_groups_units_and_costs_need_no_other_option(run):
    table, deserves, odds = stories.people(2000)
    table = table.with_columns(customer=pl.format("secret-{}", pl.int_range(pl.len()) // 2))
    harmed = odds - 9 * stories.where(table, pl.col("town") == "Lima")
    stories.as_table(table, odds, deserves).write_csv("a.csv")
    stories.as_table(table, harmed, deserves).rename({"id": "row_id"}).reverse().write_csv("b.csv")
    options = (
        "--by town,sex --unit customer --costs yes=2.5,no=1 --old-train a.csv --new-train b.csv"
    )
    summary = run(f"diff a.csv b.csv {options} --json")
    named = {"by": ["town", "sex"], "unit": "customer", "costs": {"yes": 2.5}}
    assert (
        summary
        == bc.compare("a.csv", "b.csv", **named, old_train="a.csv", new_train="b.csv").summary()
    )
    text = run(
        f"diff a.csv b.csv {options} --show customer,age --report out.html --markdown out.md"
    )
    assert "town is Lima" in text
    assert "secret" not in text + Path("out.html").read_text() + Path("out.md").read_text()
    assert "takes CLASS=COST" in run("diff a.csv b.csv --costs yes", 2)


def test_the_example_of_a_ci_job_fails_and_leaves_its_summary(run):
    job = (Path(__file__).parents[2] / "examples" / "github_actions_gate.yml").read_text("utf-8")
    table, deserves, odds = stories.people(2000)
    harmed = odds - 9 * stories.where(table, pl.col("town") == "Lima")
    for name, own in {"old": odds, "new": harmed}.items():
        for file in (f"{name}.parquet", f"{name}_train.parquet"):
            stories.as_table(table, own, deserves).write_parquet(file)
    command = re.search(r"bordercase (diff .*?)\n\n", job, re.DOTALL)[1]
    run(re.sub(r"--show \S+", "--show sex,town,age", command), 1)
    assert "town is Lima" in Path("summary.md").read_text("utf-8")


def test_a_tripped_gate_says_who_is_harmed(diff):
    said = diff("new.csv bad.csv --fail-on worse --markdown out.md", 1)
    reason = "The verdict is worse: the new model is clearly worse for the class “dog”"
    assert f"Failed: {reason}" in said
    assert f"- **Failed:** {reason}" in Path("out.md").read_text("utf-8")


def test_only_a_harm_leads_to_advice_on_its_causes(diff):
    assert "--old-train" in diff("new.csv bad.csv")
    assert "--old-train" not in diff("bad.csv new.csv --markdown out.md")
    assert "--old-train" not in Path("out.md").read_text("utf-8")


def test_an_unknown_field_is_answered_with_the_columns(diff):
    pl.read_csv("new.csv").with_columns(town=pl.lit("Lima")).write_csv("towns.csv")
    said = diff("towns.csv bad.csv --show all", 2)
    assert re.search("Choose among .*'town'", said)
    assert "p_dog" not in said
