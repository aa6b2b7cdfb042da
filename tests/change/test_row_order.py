"""Rows without ids are paired by position only if nothing shows them to be in two orders."""

import folders
import numpy as np
import polars as pl
import pytest

import bordercase as bc

ROWS = 300
KEYS = {
    "numbers": np.arange(ROWS) * 7 + 1000,
    "texts": [f"t-{n}" for n in range(ROWS)],
}


@pytest.fixture(params=["frames", "files", "parts"])
def compare(request, tmp_path, monkeypatch):
    """Compares two tables. As parts, they are cut at different rows."""
    monkeypatch.setattr("bordercase.sources.opening.WHOLE_CELLS", 0)

    def opened(table, cut, options):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}"
        if request.param == "parts":
            return bc.open_predictions(folders.cut(table, path, ends=(cut,)), **options)
        if request.param == "frames" and not options:
            return bc.Predictions(table)
        table.write_csv(path.with_suffix(".csv"))
        return bc.read_predictions(path.with_suffix(".csv"), **options)

    return lambda old, new, **given: bc.compare(opened(old, 70, given), opened(new, 201, given))


def table(keys):
    return (
        folders.table(rows=ROWS, ids=None).drop("label", "age").with_columns(ticket=pl.Series(keys))
    )


@pytest.mark.parametrize("keys", KEYS)
def test_the_same_keys_in_another_order_are_refused_with_remedies_that_work(compare, keys):
    old = table(KEYS[keys])
    new = old.sample(fraction=1, shuffle=True, seed=0)
    with pytest.raises(bc.InputError, match=r"'ticket' in another order.*--id-column ticket"):
        compare(old, new)
    assert compare(old, new, id_column="ticket").changed == 0
    assert compare(old, new, ignore=["ticket"]).changed > ROWS / 2


def test_two_swapped_rows_are_noticed(compare):
    old = table(KEYS["texts"])
    with pytest.raises(bc.InputError, match="another order"):
        compare(old, old[[*range(ROWS - 2), ROWS - 1, ROWS - 2]])


def test_the_same_order_or_other_keys_are_paired_by_position(compare):
    old = table(KEYS["numbers"])
    for new in (old, table(KEYS["numbers"][::-1] + 1)):
        summary = compare(old, new).summary()
        assert (summary["changed"], summary["paired_by"]) == (0, "position")


@pytest.mark.parametrize("names", [("id", "row_id"), ("Row ID", "id"), ("uid", "sample_id")])
@pytest.mark.parametrize("door", ["frames", "files"])
def test_ids_under_two_usual_names_pair(tmp_path, names, door):
    rows = table(KEYS["texts"])
    sides = [rows.rename({"ticket": names[0]}), rows.rename({"ticket": names[1]}).reverse()[1:]]
    for n, side in enumerate(sides if door == "files" else ()):
        side.write_csv(path := tmp_path / f"{n}.csv")
        sides[n] = path
    summary = bc.compare(*sides).summary()
    assert (summary["changed"], summary["paired_by"]) == (0, "id")
    assert summary["only_old_ids"] == [f"t-{ROWS - 1}"]


@pytest.mark.parametrize("keys", KEYS)
def test_such_ids_that_were_left_unread_are_not_paired_by_position(compare, keys):
    rows = table(KEYS[keys])
    old, new = rows.rename({"ticket": "id"}), rows.rename({"ticket": "row_id"})
    assert compare(old, new).changed == 0
    with pytest.raises(bc.InputError, match="'row_id' was not read as their ids"):
        compare(old, new.reverse())
