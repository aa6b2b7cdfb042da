"""One table, given to bordercase in each of the ways that a table can come."""

import libraries
import numpy as np
import polars as pl
import pytest

import bordercase as bc
from bordercase.sources import opening, stores

DOORS = ["csv", "jsonl", "parquet", "folder", "polars", "pandas", "dask"]


@pytest.fixture(params=DOORS)
def door(request, tmp_path, monkeypatch):
    """A function from a table to what a job takes as its rows."""
    monkeypatch.setattr(opening, "WHOLE_CELLS", 0 if request.param == "folder" else 1 << 24)
    monkeypatch.setattr(stores, "PIECE_CELLS", 2000)

    def given(table, name="rows"):
        if request.param == "polars":
            return table
        if request.param == "pandas":
            return table.to_pandas()
        if request.param == "dask":
            frames = libraries.needed("dask.dataframe")
            return frames.from_pandas(table.to_pandas(), npartitions=3)
        path = tmp_path / f"{name}.{request.param}"
        if request.param == "folder":
            path.mkdir()
            for number, part in enumerate(table.iter_slices(len(table) // 3 + 1)):
                part.write_parquet(path / f"part-{number}.parquet")
        else:
            getattr(table, f"write_{request.param.replace('jsonl', 'ndjson')}")(path)
        return path

    return given


def read(rows) -> bc.Predictions:
    return opening.as_source(rows)[:]


def three_classes(rows=300, seed=0):
    """Logits of a, b and c, and the class that leads."""
    logits = np.random.default_rng(seed).normal(0, 2, (rows, 3)).round(4)
    return logits, pl.Series(np.array(["a", "b", "c"])[logits.argmax(axis=1)])


def one_score(rows=300, seed=0):
    return np.random.default_rng(seed).uniform(0.01, 0.99, rows).round(4)


def named(values, *names):
    return pl.DataFrame(values, list(names), orient="row")
