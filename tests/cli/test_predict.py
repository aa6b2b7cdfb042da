import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from onnx_models import INPUTS, LABELS, PEOPLE, TRUTH, converted, of_colours, of_people
from PIL import Image
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import bordercase as bc

pytestmark = pytest.mark.usefixtures("short_search")

MODEL = LogisticRegression().fit(INPUTS, LABELS)
IDS = [f"{n:03}" for n in range(90)]
COLOURS = ["red", "green", "blue"]


@pytest.fixture(autouse=True)
def files(run):
    Path("m.onnx").write_bytes(converted(MODEL, INPUTS))
    Path("colours.onnx").write_bytes(of_colours(2))
    table = pl.DataFrame(INPUTS).with_columns(id=pl.Series(IDS), label=LABELS, text=pl.lit("@a"))
    table.with_columns(shareable=np.arange(90) < 60).write_csv("in.csv")
    for colour in COLOURS:
        Path("photos", colour).mkdir(parents=True)
        Image.new("RGB", (30, 20), colour).save(f"photos/{colour}/1.png")


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.npz"])
def test_the_file_keeps_what_is_known_of_the_rows_and_the_other_commands_take_it(run, name):
    assert run(f"predict m.onnx in.csv -o {name} --json")["rows"] == 90
    rows = bc.read_predictions(name)
    assert rows.proba == pytest.approx(MODEL.predict_proba(INPUTS), abs=1e-5)
    assert (rows.ids.to_list(), rows.labels.to_list()) == (IDS, list(LABELS))
    assert (rows.row(0).item.text, rows.shareable.sum()) == ("@a", 60)
    assert b"column_0" not in Path(name).read_bytes()
    run(f"build {name} -o t.cases")
    for command in ("explain t.cases", "evaluate t.cases", "audit", f"diff {name}"):
        assert run(f"{command} {name} --json")["rows"] == 90


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.npz"])
def test_the_other_commands_see_the_models_own_decisions(run, name):
    rare = (TRUTH == 0) & (np.arange(90) % 2 == 0)
    model = SVC(probability=True, class_weight="balanced", random_state=0).fit(INPUTS, rare * 1)
    Path("svc.onnx").write_bytes(converted(model, INPUTS, zipmap=False))
    run(f"predict svc.onnx in.csv -o {name} --classes ham,=spam")
    rows = bc.read_predictions(name)
    assert rows.predicted.to_list() == [["ham", "=spam"][n] for n in model.predict(INPUTS)]
    assert rows.overruled


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.npz"])
@pytest.mark.parametrize("source", ["near.csv", "near.npz"])
def test_a_column_that_nearly_says_shareable_is_kept_for_build_to_refuse(run, source, name):
    allowed = np.arange(90) < 60
    pl.DataFrame(INPUTS).with_columns(is_sharable=allowed).write_csv("near.csv")
    np.savez("near.npz", inputs=INPUTS, is_sharable=allowed)
    run(f"predict m.onnx {source} -o {name}")
    assert "'is_sharable'" in run(f"build {name} -o t.cases", status=2)
    assert list(bc.read_predictions(name, shareable="is_sharable").shareable) == list(allowed)


@pytest.mark.parametrize("names", [["x", "y", "z"], ["y", "target", "chargeable"]])
def test_features_are_not_taken_for_labels_or_masks_by_their_names(run, names):
    pl.DataFrame(INPUTS, names).write_csv("named.csv")
    run("predict m.onnx named.csv -o out.csv")
    rows = bc.read_predictions("out.csv")
    assert rows.proba == pytest.approx(MODEL.predict_proba(INPUTS), abs=1e-5)
    assert rows.labels is None


@pytest.mark.parametrize("name", ["out.csv", "out.npz"])
def test_numbered_classes_can_still_be_named_later(run, name):
    run(f"predict colours.onnx photos -o {name}")
    assert bc.read_predictions(name, classes=COLOURS).predicted.to_list() == sorted(COLOURS)
    tree = bc.build_tree(bc.Predictions(np.eye(3), COLOURS))
    assert tree.explain(bc.read_predictions(name, like=tree.cases))[0].predicted == "blue"


def test_named_inputs_come_from_csv_and_a_tree_says_which_fields_to_keep(run):
    model, file = of_people()
    Path("people.onnx").write_bytes(file)
    PEOPLE.assign(name="Ann").to_csv("people.csv")
    bc.build_tree(bc.Predictions.from_model(model, PEOPLE, show=["town"])).save("t.cases")
    run("predict people.onnx people.csv -o out.csv --tree t.cases")
    written = ["town", "predicted", "p_+", "p_b", "p_c", "bordercase_escaped"]
    assert pl.read_csv("out.csv").columns == written
    assert bc.read_predictions("out.csv").proba == pytest.approx(
        model.predict_proba(PEOPLE), abs=1e-5
    )
    assert run("explain t.cases out.csv --json")["fidelity"] > 0.9


def test_decimal_commas_and_booleans_are_numbers(run):
    Path("typed.csv").write_text("a;b;c\n0,5;True;2\n-1,25;false;0\n")
    run("predict m.onnx typed.csv -o out.csv")
    expected = MODEL.predict_proba([[0.5, 1, 2], [-1.25, 0, 0]])
    assert bc.read_predictions("out.csv").proba == pytest.approx(expected, abs=1e-5)


def test_a_point_that_may_mark_thousands_is_refused_beside_decimal_commas(run):
    Path("typed.csv").write_text("a;b;c\n0,5;900;2\n1,5;47.855;0\n")
    refusal = run("predict m.onnx typed.csv -o o.csv", status=2)
    assert "line 3, column b: '47.855' could be" in refusal
    for clear in ("0.5;900;2\n1.5;47.855;0", "0,5;0.25;2\n1,5;47.855;0"):
        Path("typed.csv").write_text(f"a;b;c\n{clear}\n")
        assert run("predict m.onnx typed.csv -o o.csv --json")["rows"] == 2


def test_a_model_of_texts_takes_the_text_column(run):
    texts = np.array(["red apple", "blue sea"])
    model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts, ["fruit", "water"])
    Path("texts.onnx").write_bytes(converted(model, texts, **{"countvectorizer__locale": "C"}))
    pl.DataFrame({"stars": [1, 2], "Review": texts}).write_csv("texts.csv")
    run("predict texts.onnx texts.csv -o out.csv --text-column review")
    row = bc.read_predictions("out.csv").row(1)
    assert (row.predicted, row.item.text) == ("water", "blue sea")


def test_arrays_go_in_as_they_are_and_images_stay_in_an_npz_file(run):
    np.save("in.npy", INPUTS)
    run("predict m.onnx in.npy -o out.csv")
    assert bc.read_predictions("out.csv").proba == pytest.approx(
        MODEL.predict_proba(INPUTS), abs=1e-5
    )
    np.savez("in.npz", images=np.full((3, 4, 6, 3), 51, np.uint8), ids=[7, 8, 9])
    assert "only an .npz" in run("predict colours.onnx in.npz -o out.csv")
    run("predict colours.onnx in.npz -o out.npz --features pooled --white 1")
    rows = bc.read_predictions("out.npz")
    assert (rows.row(2).id, rows.row(2).item.image.width) == (9, 6)
    assert rows.features == pytest.approx(0.2)


def test_a_folder_of_images_gives_ids_labels_and_paths_that_hold_from_the_output(run):
    Path("out").mkdir()
    story = run("predict colours.onnx photos -o out/p.csv --classes red,green,blue")
    assert "--white 1 --mean 0 --std 1" in story
    rows = bc.read_predictions("out/p.csv")
    assert [(r.id, r.label, r.predicted) for r in map(rows.row, range(3))] == [
        (f"{colour}/1.png", colour, colour) for colour in sorted(COLOURS)
    ]
    assert rows.row(0).item.image.width == 30


def test_images_are_normalised_as_asked_and_numbered_classes_are_the_trees(run):
    Path("photos/list.csv").write_text("image\nred/1.png\nblue/1.png\n")
    options = "--mean 0.5,0,0 --std 0.5 --features pooled"
    for inputs in ("photos/list.csv", "photos/red/1.png photos/blue/1.png"):
        run(f"predict colours.onnx {inputs} -o out.parquet {options}")
        features = bc.read_predictions("out.parquet").features
        assert features == pytest.approx(np.array([[1, 0, 0], [-1, 0, 2]]))
    bc.build_tree(bc.Predictions(np.eye(3), COLOURS)).save("t.cases")
    run("explain t.cases out.parquet -o explained.csv")
    assert pl.read_csv("explained.csv")["predicted"].to_list() == ["red", "blue"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("m.onnx in.csv -o in.csv", "already an input"),
        ("m.onnx in.csv -o out.doc", "must end in"),
        ("m.onnx gone.csv -o out.csv", "gone.csv"),
        ("in.csv in.csv -o out.csv", "cannot be opened as an ONNX model"),
        ("m.onnx new.csv -o out.csv", "takes 3 values a row"),
        ("m.onnx in.csv -o out.csv --inputs column_0,text,id", "line 2, column text: '@a' is not"),
        ("m.onnx in.csv -o out.csv --id-column text", "line 3: duplicate id"),
        ("m.onnx in.csv -o out.csv --tree model.cases", "other classes than the tree"),
        ("m.onnx old.csv -o out.csv --show predicted", "'predicted' cannot be kept"),
        ("m.onnx in.csv new.csv -o out.csv", "all be images"),
        ("m.onnx photos -o out.csv", "takes 3 values a row"),
        ("colours.onnx gone.png -o out.csv", "gone.png"),
        ("colours.onnx photos -o out.csv --std 0", "above 0"),
        ("colours.onnx photos -o out.csv --mean 1,2", "one a channel"),
        ("colours.onnx photos -o out.csv --features pooled", "cannot hold features"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(run, line, cause):
    Path("old.csv").write_text("a,b,c,predicted\n1,2,3,b\n")
    assert cause in run(f"predict {line}", status=2)
    assert not Path("out.csv").exists()


def test_without_the_extra_the_message_says_what_to_install(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "pip install onnxruntime" in run("predict m.onnx in.csv -o out.csv", status=2)


def test_formulas_are_text_in_a_spreadsheet_and_read_back_as_they_were(run):
    ids = ["=1+1", "'=1+1", "'tis", "-1", "@a"]
    table = pl.DataFrame(INPUTS[:5]).with_columns(id=pl.Series(ids), label=pl.lit("+"))
    table.rename({"column_0": "=x"}).write_csv("odd.csv")
    run("predict m.onnx odd.csv -o out.csv --show =x")
    written = pl.read_csv("out.csv")
    assert written["id"].to_list() == ["'=1+1", "''=1+1", "''tis", "-1", "'@a"]
    assert (written.columns[0], written["label"][0]) == ("'=x", "'+")
    rows = bc.read_predictions("out.csv", show="=x")
    assert (rows.ids.to_list(), rows.code_column.tolist()) == (ids, [0] * 5)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("x,1,2,3\ny,2,2,2\nTotal,3,4,5\n", "line 4: 'Total' looks like a totals row"),
        (
            ",kg,kg,m\ny,2,2,2\n",
            "line 2, column a: 'kg' is not a number. If this is a row of units",
        ),
        ("x,1,2,3\ny,2,,2\n", "line 3, column b: the cell is empty"),
    ],
)
def test_a_line_that_cannot_be_scored_is_named(run, rows, cause):
    Path("odd.csv").write_text(f"id,a,b,c\n{rows}")
    assert f"odd.csv, {cause}" in run("predict m.onnx odd.csv -o out.csv", status=2)


def test_a_table_in_another_encoding_needs_it_named(run):
    Path("old.csv").write_text("id,a,b,c\ncafé,1,2,3\n", "cp1252")
    assert "--encoding" in run("predict m.onnx old.csv -o out.csv", status=2)
    run("predict m.onnx old.csv -o out.csv --encoding cp1252")
    assert bc.read_predictions("out.csv").ids.to_list() == ["café"]


@pytest.mark.parametrize("inputs", ["photos", "list.csv"])
def test_no_image_is_overwritten(run, inputs):
    Path("list.csv").write_text("image\nphotos/red/1.png\n")
    Path("out.csv").symlink_to("photos/red/1.png")
    assert "is an image" in run(f"predict colours.onnx {inputs} -o out.csv", status=2)
    assert Path("out.csv").read_bytes().startswith(b"\x89PNG")
