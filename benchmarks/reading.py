"""Reading a million rows, beside Polars' own reader on the same file."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import bordercase as bc
from benchmarks.quality import Line
from benchmarks.sets import Sets
from benchmarks.speed import best_times

ROWS, CLASSES = 1_000_000, 10
SCORES = [f"p_class{n}" for n in range(CLASSES)]


def reading(_: Sets) -> Iterator[Line]:
    texts = _table()
    numbers = texts.with_columns(id=pl.int_range(ROWS))
    shuffled = texts.sample(fraction=1, shuffle=True, seed=0)
    doubles = shuffled.cast({pl.Float32: pl.Float64})
    files: list[tuple[str, str, Callable[[Path], object]]] = [
        ("a.csv", "integer ids", numbers.write_csv),
        ("a.csv", "shuffled text ids", shuffled.write_csv),
        ("a.csv", "the same, quoted", partial(shuffled.write_csv, quote_style="non_numeric")),
        ("a.csv", "the same, empty last cells", shuffled.with_columns(note=None).write_csv),
        ("a.parquet", "integer ids", numbers.write_parquet),
        ("a.parquet", "shuffled text ids", shuffled.write_parquet),
        ("a.parquet", "the same, 64-bit scores", doubles.write_parquet),
    ]
    with tempfile.TemporaryDirectory() as folder:
        for name, about, write in files:
            write(path := Path(folder, name))
            polars = pl.read_csv if path.suffix == ".csv" else pl.read_parquet
            peer, ours = best_times(
                partial(polars, path), partial(bc.read_predictions, path), turns=4
            )
            yield {
                "file": f"{path.suffix}, {about}",
                "MB": round(path.stat().st_size / 1e6),
                "Polars, s": f"{peer:.3f}",
                "read_predictions, s": f"{ours:.3f} ({ours / peer:.2f}x)",
            }


def _table() -> pl.DataFrame:
    rng = np.random.default_rng(0)
    proba = rng.dirichlet(np.full(CLASSES, 0.3), ROWS).astype(np.float32)
    return pl.select(
        pl.format("row-{}", pl.int_range(ROWS)).alias("id"),
        pl.format("class{}", pl.Series(proba.argmax(axis=1))).alias("label"),
        *pl.DataFrame(proba, SCORES),
    )
