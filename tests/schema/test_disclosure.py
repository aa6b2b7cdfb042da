import numpy as np
import pandas as pd
import polars as pl
import pytest
from doors import named, read, three_classes

import bordercase as bc
from bordercase.schema.column_names import nearly_shareable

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


def test_which_names_nearly_say_shareable():
    near = ["sharable", "isShareable", "not shareable", "shareble", "sharealbe", "can_share"]
    near += ["do-not-share", "ok_to_share", "share_ok", "unshareable", "sahreable"]
    far = ["market_share", "shares", "shareholder", "searchable", "comparable", "shape", "label"]
    assert [name for name in near + far if nearly_shareable(name)] == near


def test_a_frames_class_may_have_the_name_of_a_role():
    proba = np.random.default_rng(0).dirichlet([1, 1, 1, 1], 50)
    rows = bc.Predictions(pd.DataFrame(proba, columns=["text", "image", "target", "label"]))
    assert (rows.classes, rows.labels) == (("text", "image", "target", "label"), None)


def test_a_column_that_holds_no_classes_is_not_disclosed_as_the_label(door):
    secrets = pl.format("private {}", pl.int_range(pl.len()))
    assert read(door(TABLE.drop("label").with_columns(target=secrets))).labels is None
