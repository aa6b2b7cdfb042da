"""Reading a million rows, beside Polars' own reader on the same file."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import bordercase as bc
from benchmarks.quality import Line
from benchmarks.sets import Sets
from benchmarks.speed import best_times
from bordercase.data.table_file import read_table

ROWS, CLASSES = 1_000_000, 10
SCORES = [f"p_class{n}" for n in range(CLASSES)]


def reading(_: Sets) -> Iterator[Line]:
    """`table` is the reader alone. `predictions` also checks the ids, labels and scores."""
    table = _table()
    formats = {
        "a.csv": (table.write_csv, pl.read_csv),
        "quoted.csv": (partial(table.write_csv, quote_style="non_numeric"), pl.read_csv),
        "a.parquet": (table.write_parquet, pl.read_parquet),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, (write, polars) in formats.items():
            write(path := Path(folder, name))
            readers = polars, partial(read_table, numeric=lambda _: SCORES), bc.read_predictions
            peer, *ours = best_times(*(partial(read, path) for read in readers), turns=7)
            times = (f"{seconds:.3f} ({seconds / peer:.2f}x)" for seconds in ours)
            line = {
                "file": name,
                "MB": round(path.stat().st_size / 1e6),
                "Polars, s": f"{peer:.3f}",
            }
            yield line | dict(zip(("table, s", "predictions, s"), times, strict=True))


def _table() -> pl.DataFrame:
    rng = np.random.default_rng(0)
    proba = rng.dirichlet(np.full(CLASSES, 0.3), ROWS).astype(np.float32)
    return pl.select(
        pl.format("row-{}", pl.int_range(ROWS)).alias("id"),
        pl.format("class{}", pl.Series(proba.argmax(axis=1))).alias("label"),
        *pl.DataFrame(proba, SCORES),
    )
