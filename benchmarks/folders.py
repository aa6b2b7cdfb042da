"""Time and peak memory of each command, on folders of Parquet parts that it makes for itself.

Usage: python -m benchmarks.folders [ROWS ...] [--integer-ids] [--one-file] [--only WORD ...]

It needs about 250 bytes a row in the temporary folder.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.made_up import logits_and_labels
from bordercase.io.write import table_writer, write_files

ROWS, CLASSES, PART_ROWS = (5_000_000, 50_000_000), 10, 500_000
WARM_UP_ROWS = 2_000_000
COMMANDS = {
    "build": "build old -o model.cases --holdout holdout.parquet --report page.html",
    "explain": "explain model.cases new -o out.parquet --report page.html",
    "evaluate": "evaluate model.cases new",
    "novelty": "novelty model.cases new -o out.parquet --report page.html",
    "audit": "audit new -o out.parquet --report page.html",
    "audit, to CSV": "audit new -o out.csv --json",
    "diff": "diff old new -o out.parquet --report page.html",
    "diff, shuffled": "diff old shuffled -o out.parquet --report page.html",
}


def part(start: int, rows: int, text_ids: bool, noise: float = 0) -> pl.DataFrame:
    """3% of the labels are drawn anew. `noise` makes a second model of the first."""
    logits, labels = logits_and_labels(rows, CLASSES, start)
    rng = np.random.default_rng(start)
    labels = np.where(rng.random(rows) < 0.03, rng.integers(CLASSES, size=rows), labels)
    logits += noise * rng.standard_normal(logits.shape, np.float32)
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    names, ids = [f"class {c}" for c in range(CLASSES)], pl.int_range(start, start + rows)
    return pl.DataFrame(odds / odds.sum(axis=1, keepdims=True), [f"p_{n}" for n in names]).select(
        pl.all(),
        id=pl.format("customer-{}", ids.cast(pl.String).str.zfill(11)) if text_ids else ids,
        label=pl.Series(names).gather(labels),
    )


def make(folder: Path, rows: int, text_ids: bool, one_file: bool) -> None:
    """`shuffled` has the rows of `new`, shuffled within each part, and the parts in reverse."""
    starts = range(0, rows, PART_ROWS)
    for name, noise in (("old", 0), ("new", 0.5), ("shuffled", 0.5)):
        (folder / name).mkdir()
        order = reversed(starts) if name == "shuffled" else starts
        parts = (part(start, min(PART_ROWS, rows - start), text_ids, noise) for start in order)
        if name == "shuffled":
            parts = (each.sample(fraction=1, shuffle=True, seed=0) for each in parts)
        for number, tables in enumerate([parts] if one_file else zip(parts)):
            path = folder / name / f"part-{number}.parquet"
            write_files({path: table_writer(tables, path)})
    part(rows, 20_000, text_ids).write_parquet(folder / "holdout.parquet")


def measured(command: str, folder: Path) -> tuple[float, float]:
    """Its seconds, and its peak memory in GB."""
    started = time.perf_counter()
    arguments = [sys.executable, "-m", "bordercase", *command.split()]
    process = subprocess.Popen(arguments, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9


def folders(
    _: object = None,
    sizes: Sequence[int] = ROWS,
    text_ids: bool = True,
    one_file: bool = False,
    only: Sequence[str] = (),
) -> Iterator[dict[str, str]]:
    """A first, small size is not shown: it leaves nothing to compile."""
    names = [n for n in COMMANDS if not only or n == "build" or any(word in n for word in only)]
    figures, spawning = {}, multiprocessing.get_context("spawn")
    for rows in (WARM_UP_ROWS, *sizes):
        # Each step has a new process, since a child's peak memory starts from its parent's.
        with tempfile.TemporaryDirectory() as name, spawning.Pool(1, maxtasksperchild=1) as pool:
            pool.apply(make, (folder := Path(name), rows, text_ids, one_file))
            figures[rows] = {n: pool.apply(measured, (COMMANDS[n], folder)) for n in names}
    for name in names:
        cells = {f"{n:,} rows": "{:.1f} s, {:.2f} GB".format(*figures[n][name]) for n in sizes}
        growth = figures[sizes[-1]][name][0] / figures[sizes[0]][name][0]
        yield {"command": name, **cells, "growth": f"{growth:.1f}x"}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=ROWS, metavar="ROWS")
    parser.add_argument("--integer-ids", dest="text_ids", action="store_false")
    parser.add_argument("--one-file", action="store_true")
    parser.add_argument("--only", nargs="+", default=(), metavar="WORD")
    for line in folders(**vars(parser.parse_args())):
        print("|", " | ".join(line.values()), "|", flush=True)
