"""The same jobs on a cluster of two processes on this machine."""

import json
import os
import signal
import socket
import sys

import folders
import polars as pl
import pytest
import samples
from folders import assert_same

import bordercase as bc
from bordercase.cli import main
from bordercase.sources import cluster

dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")
LOCAL = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
LOCAL |= {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}


@pytest.fixture(scope="module")
def address():
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOCAL) as local:
        yield local.scheduler_address


def frame_of(table, partitions=3):
    return dd.from_pandas(table.to_pandas(), npartitions=partitions)


def whole(table, path, **options):
    table.write_parquet(path)
    return bc.read_predictions(path, **options)


@pytest.mark.usefixtures("short_search")
def test_every_job_takes_a_frame(address, tmp_path):
    tables = folders.table(), folders.table(1), folders.table(noise=3).reverse()
    train, held, new = (whole(each, tmp_path / "a.parquet") for each in tables)
    frames = [frame_of(each, n) for each, n in zip(tables, (3, 1, 2), strict=True)]
    with distributed.Client(address):
        tree = bc.build_tree(frames[0], holdout=frames[1], max_cases=8)
        assert tree.to_bytes() == bc.build_tree(train, holdout=held, max_cases=8).to_bytes()
        for job in (tree.explain, tree.novelty, bc.audit_labels):
            assert_same(job(frames[2]), job(new))
        assert_same(bc.compare(frames[0], frames[2]), bc.compare(train, new))


def with_towns(table):
    """Four rows make a customer, and the towns are spread over the customers."""
    row = pl.col("id").str.strip_prefix("row-").cast(int)
    town = pl.lit(pl.Series(["Lima", "Oslo", None])).gather(row // 4 % 3)
    return table.with_columns(town=town, customer=pl.format("secret-{}", row // 4))


def test_by_and_unit_name_columns_of_either_frame(address):
    old, new = with_towns(folders.table()), with_towns(folders.table(noise=3).reverse())
    tables = old.drop("town"), new.drop("customer")
    options = {"by": ["town", "age"], "unit": "customer"}
    expected = bc.compare(*tables, **options)
    with distributed.Client(address):
        result = bc.compare(*map(frame_of, tables, (3, 2)), **options)
        assert_same(result, expected)
        assert "secret" not in result.to_html() + json.dumps(result.summary())
    towns = {g.where: g.rows for g in result.named_groups if g.conditions[0].field == "town"}
    assert towns == {"town is Lima": 800, "town is Oslo": 800, "town is missing": 800}
    assert result.p_value > bc.compare(*tables).p_value


def test_by_and_unit_may_be_values_in_the_order_of_a_frame():
    tables = folders.table(), folders.table(noise=3).reverse()
    given = with_towns(tables[1])
    options = {"by": {"town": given["town"].to_list()}, "unit": given["customer"]}
    result = bc.compare(*map(frame_of, tables), **options)
    assert_same(result, bc.compare(tables[0], given, by="town", unit="customer"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"by": "twon"}, "no column 'twon' for by"),
        ({"unit": "who"}, "no column 'who' for unit"),
        ({"unit": "age", "by": "age"}, "cannot be in by"),
    ],
)
def test_columns_that_a_frame_cannot_give_for_by_or_unit_are_refused(options, cause):
    with pytest.raises(bc.InputError, match=cause):
        bc.compare(frame_of(folders.table()), frame_of(folders.table(noise=3)), **options)


def test_a_frame_of_bare_scores_without_a_cluster(tree):
    scores = folders.table().select(pl.col("^p_.*$").log().name.map(lambda name: name[2:]))
    indexed = scores.to_pandas().set_axis(range(5, 5 + len(scores))).rename_axis("customer")
    explained = tree.explain(dd.from_pandas(indexed, npartitions=3))
    assert explained.to_polars().equals(tree.explain(indexed).to_polars())


def test_bad_rows_on_a_worker_are_named(address):
    table = folders.table()
    with pytest.raises(bc.InputError, match="partition 1, row 1199: duplicate id 'row-0'"):
        bc.open_predictions(frame_of(pl.concat([table, table[:1]]), 2), scheduler=address)


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stopped:
        main([str(each) for each in arguments])
    return stopped.value.code, *capsys.readouterr()


def test_a_command_with_a_scheduler(address, tmp_path, capsys):
    old = folders.cut(folders.table(), tmp_path / "old")
    new = folders.cut(folders.table(noise=2).reverse(), tmp_path / "new", (900,))
    status, out, _ = run(capsys, "diff", old, new, "--json", "--scheduler", address)
    assert (status, json.loads(out)) == (
        0,
        bc.compare(*map(bc.read_predictions, (old, new))).summary(),
    )


def test_a_worker_that_is_killed_midway_changes_nothing(address, tmp_path, tree):
    folder, died = folders.cut(folders.table(), tmp_path / "rows"), tmp_path / "died"
    parts, own = bc.open_predictions(folder, scheduler=address), os.getpid()

    def fatal(rows):
        if (
            rows.schema.has_ids
            and "row-1500" in rows.ids
            and os.getpid() != own
            and not died.exists()
        ):
            died.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return rows

    assert_same(tree.explain(parts.mapped(fatal)), tree.explain(bc.read_predictions(folder)))
    workers = set(parts.map_chunks(lambda _: os.getpid(), "Asking"))
    assert not workers & {int(died.read_text()), own}


def test_a_scheduler_that_cannot_work_is_named(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 1)
    folder = folders.cut(folders.table(), tmp_path / "rows")

    def error(address, rows=folder):
        status, out, err = run(capsys, "audit", rows, "--scheduler", address)
        assert (status, out) == (2, "")
        return err

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert "No Dask scheduler answers" in error(address)
        assert "only Parquet" in error(address, tmp_path / "rows.csv")
    with distributed.LocalCluster(n_workers=0, **LOCAL) as empty:
        assert "has no workers" in error(empty.scheduler_address)
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert "pip install 'bordercase[dask]'" in error(empty.scheduler_address)
        monkeypatch.undo()


def test_a_frame_whose_rows_change_places_is_refused_until_it_is_persisted():
    table = folders.table().with_columns(shareable=pl.int_range(pl.len()) % 3 == 0)
    restless = frame_of(table).map_partitions(lambda part: part.sample(frac=1))
    with pytest.raises(bc.InputError, match=r"another order.*persist"):
        bc.build_tree(restless, method="plain")
    cases = bc.build_tree(restless.persist(), method="plain").cases
    assert set(cases.ids) <= set(table.filter("shareable")["id"])


def test_every_level_of_a_frames_index_is_read(tmp_path):
    table = folders.table().with_columns(shareable=pl.int_range(pl.len()) % 3 == 0)
    table.to_pandas().set_index(["id", "shareable"]).to_parquet(path := tmp_path / "a.parquet")
    built = (
        bc.build_tree(rows, method="plain")
        for rows in (dd.read_parquet(path), whole(table, tmp_path / "b.parquet"))
    )
    assert len({tree.to_bytes() for tree in built}) == 1


@pytest.mark.parametrize("index", [range(5, 2405), [f"r{n:04}" for n in range(2400)]])
def test_an_unnamed_index_gives_the_ids_as_in_pandas(tree, index):
    scores = folders.table().select(pl.col("^p_.*$")).to_pandas().set_axis(index)
    explained = tree.explain(dd.from_pandas(scores, npartitions=3))
    assert explained.to_polars()["id"].to_list() == list(index)


def test_a_gap_leaves_whole_labels_whole(tmp_path):
    table = folders.table().rename(
        {f"p_{name}": f"p_{n}" for n, name in enumerate(samples.CLASSES)}
    )
    codes = table["label"].replace_strict(samples.CLASSES, range(4)).scatter(800, None)
    folder = folders.cut(table.with_columns(codes), tmp_path / "parts", (700, 1900))
    assert_same(bc.audit_labels(dd.read_parquet(folder)), bc.audit_labels(folder))
