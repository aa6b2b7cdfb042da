import numpy as np
import pandas as pd
import polars as pl
import pytest
from doors import named, read, three_classes

import bordercase as bc

pytestmark = pytest.mark.usefixtures("short_search")

LOGITS, LABELS = three_classes()
ALLOWED = np.arange(300) % 3 == 0
TABLE = named(LOGITS, "logit_a", "logit_b", "logit_c").with_columns(
    id=np.arange(300) + 1000, label=LABELS
)


def only_allowed(tree):
    return len(tree) > 3 and ALLOWED[tree.cases.ids.cast(int).to_numpy() - 1000].all()


@pytest.mark.parametrize("mask", [ALLOWED, ALLOWED.astype(int)], ids=["booleans", "numbers"])
def test_a_table_means_the_same_through_every_door(door, mask):
    rows = read(door(TABLE.with_columns(shareable=mask)))
    assert (rows.classes, rows.kind) == (("a", "b", "c"), "logits")
    assert rows.ids.cast(int).to_list() == TABLE["id"].to_list()
    assert rows.labels.to_list() == LABELS.to_list()
    assert rows.shareable.tolist() == ALLOWED.tolist()


def test_no_forbidden_row_of_a_frame_becomes_a_case():
    table = TABLE.with_columns(shareable=ALLOWED.astype(float))
    bare = table.drop("label").rename(lambda name: name.removeprefix("logit_"))
    indexed = table.to_pandas().set_index(["id", "shareable"]).reset_index("id")
    for frame in (table, bare.to_pandas(), indexed, table.to_dict(as_series=False)):
        assert only_allowed(bc.build_tree(frame))


def test_a_name_that_nearly_says_shareable_stops_a_build_and_no_other_job(door, tree):
    rows = door(TABLE.with_columns(is_sharable=ALLOWED))
    with pytest.raises(bc.InputError, match=r"'is_sharable'.*--shareable is_sharable.*--ignore"):
        bc.build_tree(rows)
    assert bc.audit_labels(rows).suspects == 0


def test_such_a_column_can_be_used_or_ignored(tmp_path):
    TABLE.with_columns(sharable=ALLOWED).write_csv(path := tmp_path / "rows.csv")
    assert only_allowed(bc.build_tree(bc.read_predictions(path, shareable="sharable")))
    assert only_allowed(bc.build_tree(path, shareable=ALLOWED))
    assert not only_allowed(bc.build_tree(bc.read_predictions(path, ignore="sharable")))


def test_so_does_an_array_of_such_a_name(tmp_path):
    np.savez(tmp_path / "rows.npz", scores=LOGITS, Shareable_Mask=ALLOWED)
    with pytest.raises(bc.InputError, match="'Shareable_Mask'"):
        bc.build_tree(tmp_path / "rows.npz")


def test_so_does_such_a_column_among_a_models_inputs():
    inputs = TABLE.with_columns(shareable=ALLOWED)
    rows = bc.Predictions.from_model(lambda batch: batch[:, :3].to_numpy(), inputs, ids=TABLE["id"])
    with pytest.raises(bc.InputError, match="'shareable' suggests"):
        bc.build_tree(rows[:200])
    assert only_allowed(bc.build_tree(rows, shareable=inputs["shareable"]))


def stops_a_build(rows):
    return bool(bc.Predictions(rows).schema.roles.unused_masks)


def test_which_names_and_values_suggest_a_mask():
    near = ["sharable", "isShareable", "not shareable", "shareble", "sharealbe", "can_share"]
    near += ["do-not-share", "isShared", "share_ok", "unshareable", "sahreable", "Share Y/N"]
    far = ["shares", "shareholder", "searchable", "comparable", "shape"]
    assert [n for n in near + far if stops_a_build(TABLE.with_columns(**{n: ALLOWED}))] == near
    amounts = {name: np.linspace(0, 1, 300) for name in ("market_share", "share_label")}
    assert not stops_a_build(TABLE.with_columns(**amounts, share=np.arange(300)))
    assert stops_a_build(TABLE.with_columns(meta=pl.struct(shareable=pl.Series(ALLOWED))))


def test_gaps_among_its_values_do_not_hide_a_mask():
    for shared in (["yes", "no", "NA"] * 100, [None] * 200 + ["yes"] * 100):
        assert stops_a_build(TABLE.with_columns(shared=pl.Series(shared)))


def test_wherever_in_python_such_a_column_stands():
    beside = pd.DataFrame({"age": np.arange(300.0), "shareable": ALLOWED})
    indexed = beside.set_index("shareable", append=True)

    def model(batch):
        return LOGITS

    for rows in (
        bc.Predictions(LOGITS, items=beside),
        bc.Predictions(LOGITS, features=beside),
        bc.Predictions(indexed["age"] / 300),
        bc.Predictions.from_model(model, indexed, batch_size=300),
        bc.Predictions.from_model(model, beside.to_dict("list"), batch_size=300),
        bc.Predictions.from_model(model, beside.to_dict("records"), batch_size=300),
    ):
        with pytest.raises(bc.InputError, match="'shareable' suggests"):
            bc.build_tree(rows)


def test_another_mask_does_not_excuse_it(tmp_path):
    TABLE.with_columns(ok=True, sharable=ALLOWED).write_csv(path := tmp_path / "rows.csv")
    with pytest.raises(bc.InputError, match="'sharable'"):
        bc.build_tree(bc.read_predictions(path, shareable="ok"))


def test_a_frames_class_may_have_the_name_of_a_role():
    proba = np.random.default_rng(0).dirichlet([1, 1, 1, 1], 50)
    rows = bc.Predictions(pd.DataFrame(proba, columns=["text", "image", "target", "label"]))
    assert (rows.classes, rows.labels) == (("text", "image", "target", "label"), None)


def test_a_column_that_holds_no_classes_is_not_disclosed_as_the_label(door):
    secrets = pl.format("private {}", pl.int_range(pl.len()))
    assert read(door(TABLE.drop("label").with_columns(target=secrets))).labels is None


def test_so_may_that_of_a_frame_of_hard_decisions():
    one_hot = pd.get_dummies(pd.Series(["x", "y", "id", "y"]), dtype=int)
    assert bc.Predictions(one_hot).predicted.to_list() == ["x", "y", "id", "y"]


def test_a_field_that_is_shown_is_not_taken_for_the_label_too(tmp_path):
    TABLE.rename({"label": "target"}).write_csv(tmp_path / "rows.csv")
    assert bc.read_predictions(tmp_path / "rows.csv", show="target").labels is None
