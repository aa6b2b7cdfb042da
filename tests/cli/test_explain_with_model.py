"""`explain --model` and `show --model` ask an ONNX model, and take the inputs of `predict`."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from applicants import critic, reviews
from onnx_models import INPUTS, LABELS, PEOPLE, converted, of_colours, of_people, skl2onnx
from PIL import Image
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

pytestmark = pytest.mark.usefixtures("short_search")

MODEL = LogisticRegression().fit(INPUTS, LABELS)


@pytest.fixture
def numbers(run):
    """A model with one input for three columns, its inputs, and a tree that shows two of them."""
    Path("m.onnx").write_bytes(converted(MODEL, INPUTS))
    table = pl.DataFrame(INPUTS, ["a", "b", "c"]).with_columns(id=pl.format("r{}", pl.row_index()))
    table.write_csv("in.csv")
    run("predict m.onnx in.csv -o scores.csv --show a,b")
    run("build scores.csv --show a,b -o t.cases")


def test_the_table_has_changes_that_flip_the_model(run, numbers):
    printed = run("explain t.cases in.csv --model m.onnx --only-up a -o out.csv --report out.html")
    assert "The model was asked about 90 rows" in printed
    assert "What would change it" in Path("out.html").read_text("utf-8")
    table = pl.read_csv("out.csv").with_row_index().drop_nulls("changes")
    assert len(table) > 45
    for at, changes, becomes in table["index", "changes", "becomes"].rows():
        row = INPUTS[at].copy()
        for change in json.loads(changes):
            assert change["part"] == "b" or change["to"] > change["from"]
            row["ab".index(change["part"])] = change["to"]
        assert MODEL.predict(row[None])[0] == becomes.lstrip("'") != MODEL.predict(INPUTS[[at]])[0]


def test_one_row_and_a_boundary(run, numbers):
    one = run("explain t.cases in.csv --model m.onnx --id r3 --to b --fixed a --json")
    assert (one["id"], [each["part"] for each in one["changes"]], one["becomes"]) == (
        "r3",
        ["b"],
        "b",
    )
    assert "what would change it" in run("explain t.cases in.csv --model m.onnx --id r3")
    assert "--like" in run("show t.cases --boundary + b --model m.onnx", status=2)
    pairs = run("show t.cases --boundary + b --model m.onnx --like in.csv --json")["pairs"]
    assert {each["part"] for each in pairs[0]["reasons"]} == {"a", "b"}


def test_decimal_commas_and_capitals_give_the_same_changes(run, numbers):
    Path("plain.csv").write_text("a,b,c\n1.5,0.25,0.5\n")
    Path("german.csv").write_text("A;B;C\n1,5;0,25;0,5\n")
    plain, german = (
        run(f"explain t.cases {name}.csv --model m.onnx --id 0 --json")
        for name in ("plain", "german")
    )
    assert german["changes"] == plain["changes"] is not None


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("explain t.cases scores.csv --fixed a", "--fixed needs --model"),
        ("explain t.cases scores.csv scores.csv", "one file"),
        ("explain t.cases in.csv --model m.onnx --fixed z", "fixed names 'z'"),
        ("explain t.cases in.csv --model m.onnx -o m.onnx", "m.onnx"),
        ("explain t.cases gap.csv --model m.onnx", "gap.csv, line 3, column b"),
        ("show t.cases --model m.onnx", "--boundary"),
    ],
)
def test_bad_input_is_named(run, numbers, line, cause):
    Path("gap.csv").write_text("a,b,c\n1,2,3\n1,,3\n")
    assert cause in run(line, status=2)


def test_a_model_with_an_input_for_each_column_whatever_the_file_calls_them(run):
    model, onnx = of_people()
    Path("m.onnx").write_bytes(onnx)
    PEOPLE.rename(columns={"net pay": "pay"}).to_csv("in.csv", index=False)
    columns = "pay,kids,town"
    run(f"predict m.onnx in.csv -o scores.csv --inputs {columns} --show {columns}")
    run(f"build scores.csv --show {columns} -o t.cases")
    one = run(f"explain t.cases in.csv --model m.onnx --inputs {columns} --id 4 --json")
    changed = PEOPLE[4:5].assign(**{each["part"]: int(each["to"]) for each in one["changes"]})
    assert [each["part"] for each in one["changes"]] == ["kids"]
    assert model.predict(changed)[0] == one["becomes"] != one["predicted"]


def test_texts(run):
    texts = reviews(100)
    model = make_pipeline(CountVectorizer(), LogisticRegression(C=100))
    model.fit(texts, np.array(["bad", "good"])[critic(texts).argmax(axis=1)])
    locale = {"options": {CountVectorizer: {"locale": "C"}}}

    Path("m.onnx").write_bytes(
        skl2onnx.to_onnx(model, np.array(texts[:1]), **locale).SerializeToString()
    )
    pl.DataFrame({"text": [*texts, "The plot was awful, the music good."]}).write_csv("in.csv")
    run("predict m.onnx in.csv -o scores.csv")
    run("build scores.csv -o t.cases")
    assert "Without “awful”" in run("explain t.cases in.csv --model m.onnx --id 100")


def test_image_files(run):
    Path("m.onnx").write_bytes(of_colours(None))
    Path("photos").mkdir()
    for colour in ("red", "lime", "blue"):
        Image.new("RGB", (30, 20), colour).save(f"photos/{colour}.png")
    Image.new("RGB", (60, 40), (140, 120, 0)).save("new.jpg")
    run("predict m.onnx photos -o scores.csv --classes red,green,blue")
    run("build scores.csv -o t.cases")
    one = run("explain t.cases new.jpg --model m.onnx --id new.jpg --json --report a.html")
    assert (one["predicted"], one["becomes"], len(one["reasons"])) == ("red", "green", 49)
    assert len(one["changes"]) < 6
