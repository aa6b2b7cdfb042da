"""What is decided once for a whole folder, and the errors that name a part."""

import folders
import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import bordercase as bc
from bordercase.base.progress import watched_by
from bordercase.sources.sorting import KEY, in_key_order

SCORES = pl.col("^p_.*$")


def changed(table, row, **cells):
    at = pl.int_range(pl.len()) == row
    return table.with_columns(
        pl.when(at).then(pl.lit(value)).otherwise(name).alias(name) for name, value in cells.items()
    )


def binary(table):
    late = pl.int_range(pl.len()) > 2300
    return table.select(
        p_YES="p_cat", label=pl.when(late).then(pl.lit("no")).otherwise(pl.lit("yes"))
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda table: changed(
            table.with_columns(SCORES + 1), 2399, p_dog=-0.5
        ),  # logits by one row
        lambda table: table.with_columns(SCORES * 100),
        lambda table: table.rename({"p_owl": "p_OWL"}).sort("label"),
        binary,
    ],
)
def test_kind_and_classes_are_those_of_the_whole(tmp_path, change):
    folder = folders.cut(change(folders.table()), tmp_path / "rows")
    parts, whole = bc.open_predictions(folder), bc.read_predictions(folder)
    for rows in (slice(5), slice(1000, 1002)):
        some = parts[rows]
        assert (some.kind, some.classes) == (whole.kind, whole.classes)
        np.testing.assert_array_equal(some.proba, whole.proba[rows])
        np.testing.assert_array_equal(some.label_codes, whole.label_codes[rows])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"p_dog": None}, "part-4.parquet, row 300, column p_dog: the cell is empty"),
        ({"p_dog": float("nan")}, "part-4.parquet, row 300, column p_dog: the score is NaN"),
        ({"p_dog": 7.0}, "part-4.parquet, row 300: the scores add up to"),
        ({"id": None}, "part-4.parquet, row 300: the id is missing"),
        (
            {"id": "row-5"},
            "part-4.parquet, row 300: duplicate id 'row-5', as in part-2.parquet, row 4",
        ),
    ],
)
def test_bad_rows_are_named_by_part_and_row(tmp_path, tree, cells, message):
    folder = folders.cut(changed(folders.table(), 2200, **cells), tmp_path / "rows")
    with pytest.raises(bc.InputError, match=f"^{folder}, {message}"):
        tree.explain(folder)


def test_parts_of_different_types_are_read_in_the_widest(tmp_path):
    table = folders.table(ids="whole")
    folder = folders.cut(table, tmp_path / "rows", (1000,))
    narrow = SCORES.log().cast(pl.Float32), pl.col("id").cast(pl.Int16)
    table[:1000].with_columns(*narrow, label=None).write_parquet(folder / "part-0.parquet")
    parts, whole = bc.open_predictions(folder)[:], bc.read_predictions(folder)
    np.testing.assert_array_equal(parts.proba, whole.proba)
    assert parts.ids.equals(whole.ids, check_dtypes=True)
    assert parts.labels.equals(whole.labels, check_dtypes=True)


def test_a_part_in_percent_among_fractions_is_refused(tmp_path):
    table = folders.table()
    table = pl.concat([table[:1000], table[1000:].with_columns(SCORES * 100)])
    with pytest.raises(bc.InputError, match="add up to 100"):
        bc.audit_labels(folders.cut(table, tmp_path / "rows", (1000,)))


def test_a_folder_that_changes_between_passes_is_refused(tmp_path, tree):
    folder = folders.cut(folders.table(), tmp_path / "rows")
    explained = tree.explain(folder)
    folders.table(1)[:500].write_parquet(folder / "part-4.parquet")
    with pytest.raises(bc.InputError, match="changed since it was opened"):
        explained.to_polars()


def test_a_holdout_among_the_training_parts_is_refused(tmp_path):
    table = folders.table()
    folder = folders.cut(table, tmp_path / "rows")
    for held, message in ((table, "shares 1,400 ids"), (table.drop("id"), "repeats the training")):
        held[1000:].write_parquet(tmp_path / "held.parquet")
        with pytest.raises(bc.InputError, match=message):
            bc.build_tree(folder, holdout=tmp_path / "held.parquet")


def test_each_pass_tells_its_progress(tmp_path):
    folder, seen = folders.cut(folders.table(), tmp_path / "rows"), {}
    with watched_by(lambda doing, share: seen.setdefault(doing, []).append(share)):
        bc.audit_labels(folder).write_table(tmp_path / "a.parquet")
    for doing in ("Reading", "Auditing", "Writing the worst first"):
        assert seen[doing][0] < 1 == seen[doing][-1]


@settings(max_examples=20, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.integers(0, 400), max_size=8), st.sampled_from([1, 5, 2**64 - 1]))
def test_the_sort_loses_no_row_and_parts_no_key(sizes, most):
    rng = np.random.default_rng(0)
    keys = [rng.integers(most, size=size, dtype=np.uint64) for size in sizes]
    frames = [pl.DataFrame({KEY: own}).with_columns(text=pl.col(KEY).cast(str)) for own in keys]
    done = list(in_key_order(frames, "Sorting"))
    rows = [row for frame in done for row in frame.rows()]
    assert rows == sorted(row for frame in frames for row in frame.rows())
    assert sum(frame[KEY].n_unique() for frame in done) == len(set(rows))
