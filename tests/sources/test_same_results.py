"""Each job gives for a folder what it gives for the same rows in memory."""

import folders
import numpy as np
import polars as pl
import pytest
import samples
from folders import assert_same
from polars.testing import assert_frame_equal

import bordercase as bc
from bordercase.report.terminal import for_terminal

pytestmark = pytest.mark.usefixtures("short_search")


@pytest.fixture
def both(tmp_path):
    """A table as parts and in memory."""

    def opened(table, ends=(1, 1, 700, 1900), **options):
        folder = folders.cut(table, tmp_path / str(len([*tmp_path.iterdir()])), ends)
        parts = bc.open_predictions(folder, **options)
        assert isinstance(parts, bc.Parts)
        return parts, bc.read_predictions(folder, **options)

    return opened


def with_features(table, seed=0):
    return table.with_columns(features=pl.Series(samples.model(len(table), seed=seed)[2]))


@pytest.mark.parametrize("method", ["fit", "stitch", "plain"])
def test_the_tree_is_the_same_and_holds_only_shareable_rows(both, method):
    table = folders.table().with_columns(shareable=pl.int_range(pl.len()) % 3 == 0)
    trees = [bc.build_tree(rows, method=method, max_cases=12) for rows in both(table, show="age")]
    assert trees[0].to_bytes() == trees[1].to_bytes()
    assert set(trees[0].cases.ids) <= set(table.filter("shareable")["id"])


@pytest.mark.parametrize("ids", ["text", "whole", None])
def test_explanations_flags_and_measures(both, ids):
    holdout = both(folders.table(1, ids=ids))
    trees = [
        bc.build_tree(rows, holdout=held, method="plain")
        for rows, held in zip(both(folders.table(ids=ids)), holdout, strict=True)
    ]
    assert trees[0].to_bytes() == trees[1].to_bytes()
    tree, new = trees[0], folders.table(2, noise=3, ids=ids)
    parts, whole = both(new.select(reversed(new.columns)), ends=())
    for job in (tree.explain, tree.novelty):
        assert_same(job(parts), job(whole))
        assert for_terminal(job(parts)) == for_terminal(job(whole))
    assert tree.novelty(parts).groups
    assert_frame_equal(tree.evaluate(parts).to_polars(), tree.evaluate(whole).to_polars())
    assert_same(tree.boundary("cat", "dog", parts), tree.boundary("cat", "dog", whole))
    explained, expected = tree.explain(parts), tree.explain(whole)
    for at in (-1, slice(690, 710, 3), [2000, 5], expected.contested):
        assert_frame_equal(explained[at].to_polars(), expected[at].to_polars())
    assert explained.by_id(whole.id_at(1234)).summary() == expected[1234].summary()
    assert [each.final_id for each in explained] == expected.to_polars()["final_id"].to_list()
    np.testing.assert_array_equal(explained.agrees, expected.agrees)


def test_a_previous_tree_and_terms_given_beside_the_rows(both):
    parts, whole = both(folders.table(ids=None))
    previous, shareable = bc.build_tree(whole, method="plain"), np.arange(len(whole)) % 2 == 0
    for options in ({"previous": previous}, {"shareable": shareable, "method": "plain"}):
        assert (
            bc.build_tree(parts, **options).to_bytes() == bc.build_tree(whole, **options).to_bytes()
        )


@pytest.mark.parametrize("features", [False, True])
def test_the_audit_is_worst_first_across_parts(both, features):
    number = pl.int_range(pl.len())
    label = pl.when(number % 97 == 0).then(pl.lit("Dog ")).when(number % 50 > 0).then("label")
    table = folders.table().with_columns(pl.col("^p_.*$").round(2), label=label)
    audit, expected = map(bc.audit_labels, both(with_features(table) if features else table))
    assert_same(audit, expected)
    assert min(audit.suspects, audit.confusion.missing, audit.confusion.outside) > 20
    np.testing.assert_array_equal(audit.suspect, expected.suspect)
    np.testing.assert_array_equal(audit.error_probability, expected.error_probability)


NEW_SIDES = {
    "in step": lambda new: new,
    "shuffled": lambda new: new.sample(fraction=1, shuffle=True, seed=0),
    "other rows": lambda new: pl.concat([new[:50:-1], folders.table(100, rows=30, ids="whole")]),
    "text ids": lambda new: new.with_columns(pl.col("id").cast(pl.String)).drop("label"),
    "no ids": lambda new: new.drop("id"),
    "features": lambda new: with_features(new).reverse(),
    "classes": lambda new: new.select("id", predicted=pl.col("label").shift(1, fill_value="elk")),
}


@pytest.mark.parametrize("change", NEW_SIDES)
def test_a_comparison_pairs_by_id_however_the_sides_are_cut(both, change):
    old = both(folders.table(ids="whole"), show="age")
    table = NEW_SIDES[change](folders.table(noise=2, ids="whole"))
    new = both(table, ends=(1111,), classes_suffice=True)
    expected = bc.compare(old[1], new[1])
    assert expected.changed > 100
    assert_same(bc.compare(old[0], new[0]), expected)
    assert bc.compare(old[1], new[0]).summary() == expected.summary()


def test_causes_from_training_sets_in_parts(both):
    old, new = both(folders.table()), both(folders.table(noise=2))
    relabelled = folders.table(1, noise=2).with_columns(pl.col("label").replace("cat", "dog"))
    before, after = both(folders.table(1)[40:]), both(relabelled[:-40].reverse())
    results = [bc.compare(old[n], new[n], old_train=before[n], new_train=after[n]) for n in (0, 1)]
    assert results[0].regions[0].causes
    assert_same(*results)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_table_that_is_written_in_parts(both, tmp_path, suffix):
    paths = [tmp_path / f"{name}.{suffix}" for name in ("parts", "whole")]
    for rows, path in zip(both(folders.table()), paths, strict=True):
        bc.audit_labels(rows).write_table(path)
    written, expected = map(getattr(pl, f"read_{suffix}"), paths)
    assert len(written) == folders.ROWS
    assert_frame_equal(written, expected)
