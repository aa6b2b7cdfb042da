"""What a tree's file and pages give away of rows that are no cases, and of the cases' ids."""

import zipfile

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import samples

import bordercase as bc

pytestmark = pytest.mark.usefixtures("short_search")


@pytest.mark.parametrize(("rows", "classes", "most"), [(100, 25, 25), (150, 4, 15), (900, 4, 20)])
def test_the_default_budget_is_at_most_a_tenth_of_the_rows(rows, classes, most):
    proba = samples.model(rows, classes)[0]
    tree = bc.build_tree(proba)
    assert most - 2 <= len(tree) <= most
    assert set(tree.flat.classes) == set(proba.argmax(axis=1))


def test_one_row_seldom_moves_a_stored_figure():
    rows = samples.rows(1000)
    tree = bc.build_tree(rows)
    whole = tree.evaluate(rows).tree
    without = [tree.evaluate(rows[np.arange(1000) != n]).tree for n in range(0, 1000, 25)]
    for name in ("contested", "near", "final", "typical", "fidelity", "model_error", "tree_error"):
        coarse = [getattr(each.rounded(), name) for each in without]
        assert len(set(coarse)) <= 2
        assert getattr(tree.quality, name) == getattr(whole.rounded(), name)
    assert len({each.typical for each in without}) > 10
    assert whole.fidelity - 0.01 <= tree.quality.fidelity <= whole.fidelity
    assert whole.near <= tree.quality.near <= whole.near + 0.1


def test_a_figure_of_a_few_rows_is_not_stored():
    proba = np.eye(3)[np.arange(300) % 3] * 0.97 + 0.01
    proba[7] = 0.5, 0.4, 0.1
    tree = bc.build_tree(proba, shareable=np.arange(300) != 7)
    assert tree.evaluate(proba).near > 0
    assert (tree.quality.near, tree.quality.final) == (None, None)


def test_one_huge_value_does_not_show_in_a_fields_scale():
    scores, table = samples.people(1000)
    rich = table.with_columns(table["age"].scatter(5, 10**9))
    scales = [
        bc.build_tree(bc.Predictions(scores, items=t)).summary()["scales"] for t in (table, rich)
    ]
    assert [(each["age"]["centre"], each["age"]["scale"]) for each in scales] == [(48, 16)] * 2


def with_addresses(count=400):
    index = pd.Index([f"person{n}@example.org" for n in range(count)], name="email")
    return pd.DataFrame(samples.model(count)[0], index, samples.CLASSES)


def handed_over(tree, path):
    tree.save(path)
    explained = tree.explain(samples.model(5, seed=1)[0])
    smaller = bc.build_tree(tree.cases, max_cases=4)
    results = (
        tree,
        explained,
        explained[0],
        tree.boundary("cat", "dog"),
        bc.compare_trees(tree, smaller),
    )
    with zipfile.ZipFile(path) as archive:
        manifest = archive.read("tree.json").decode()
    return " ".join([manifest, str(tree.summary()), *(each.to_html() for each in results)])


SOURCES = {
    "pandas": lambda frame: frame,
    "dask": lambda frame: dd.from_pandas(frame, npartitions=2),
    "model": lambda frame: bc.Predictions.from_model(lambda batch: batch, frame),
}


@pytest.mark.parametrize("source", SOURCES)
def test_a_text_index_stays_with_the_owner(source, tmp_path):
    tree = bc.build_tree(SOURCES[source](with_addresses()))
    assert "example.org" not in handed_over(tree, tmp_path / "t.cases")
    assert tree.explain(with_addresses())[0].support_id.endswith("@example.org")
    loaded = bc.load_tree(tmp_path / "t.cases")
    assert tree.to_polars()["stored_id"].to_list() == loaded.cases.ids.to_list()
    assert loaded.to_bytes() == tree.to_bytes()

    again = bc.build_tree(
        with_addresses().sample(frac=0.98, random_state=0), previous=loaded, seed=1
    )
    kept = np.isin(again.cases.ids, tree.cases.ids).sum()
    assert kept >= 0.7 * len(tree)
    assert bc.compare_trees(loaded, again).counts["kept"] == kept
    assert bc.compare_trees(again, loaded).counts["kept"] == kept


def test_ids_that_were_passed_as_ids_and_numbers_are_stored_as_given(tmp_path):
    frame = with_addresses()
    for rows in (bc.Predictions(frame, ids=frame.index), frame.rename_axis("id").reset_index()):
        assert bc.build_tree(rows).summary()["contents"][0]["id"].endswith("@example.org")
    assert bc.build_tree(frame.set_axis(range(1000, 1400))).summary()["contents"][0]["id"] >= 1000


def test_the_paths_that_predict_writes_as_ids_stay_with_the_owner(tmp_path):
    table = samples.score_table(samples.rows(400))
    table = table.with_columns(id=pl.format("ward/patient{}.png", pl.int_range(400)))
    table.write_csv(path := tmp_path / "rows.csv")
    assert "patient" not in handed_over(bc.build_tree(path), tmp_path / "t.cases")
    assert "patient" not in str(bc.build_tree(table).summary())
    asked = bc.build_tree(bc.read_predictions(path, id_column="id"))
    assert asked.summary()["contents"][0]["id"].startswith("ward/patient")
