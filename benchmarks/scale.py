"""Speed and memory on made-up outputs of every size. No data set is read."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl

import bordercase as bc
from benchmarks.made_up import features_of, logits_and_labels, made_up
from benchmarks.quality import Line
from benchmarks.sets import Sets
from benchmarks.speed import beside_faiss, best_times
from bordercase.tree.fit.builder import fit
from bordercase.tree.space import Space

# For each number of classes, the most rows that are explained at once.
MOST_ROWS = {2: 10_000_000, 10: 10_000_000, 77: 500_000, 150: 200_000, 1000: 20_000}


@cache
def tree_of(classes: int, dimensions: int = 0) -> bc.Tree:
    train = made_up(max(10_000, 50 * classes), classes, dimensions=dimensions)
    return bc.build_tree(train, space="likeness" if dimensions else "scores")


def classes(_: Sets) -> Iterator[Line]:
    """How many times faster than faiss `explain` is, by the number of rows."""
    for count, most in MOST_ROWS.items():
        tree, rows = tree_of(count), made_up(most, count, seed=1)
        line: Line = {"classes": count, "cases": len(tree)}
        for size in (100, 1000, 10_000):
            ours, peer = beside_faiss(tree, rows[:size], turns=3)
            line[f"{size:,} rows"] = f"{peer / ours:.1f}x ({ours * 1e6:,.0f} µs)"
        ours, peer = beside_faiss(tree, rows, turns=3)
        yield line | {"many": f"{peer / ours:.1f}x ({most:,} rows in {ours:.2f} s)"}


def features(_: Sets) -> Iterator[Line]:
    """Likewise by the likeness of features, on 40 million coordinates, by the features' type."""
    for count, dimensions in [(10, 64), (10, 128), (10, 256), (10, 512), (10, 1024), (100, 512)]:
        tree = tree_of(count, dimensions)
        rows = made_up(40_000_000 // dimensions, count, 1, dimensions)
        line: Line = {"classes": count, "dimensions": dimensions, "cases": len(tree)}
        for kind in ("float16", "float32", "float64"):
            ours, peer = beside_faiss(tree, rows.replace(features=rows.features.astype(kind)), 3)
            line[kind] = f"{peer / ours:.1f}x ({len(rows) / ours / 1e6:.1f} M rows/s)"
        yield line


def large(_: Sets) -> Iterator[Line]:
    """Whole builds of 50,000 rows, each in a process of its own, and their trees on new rows."""
    tree_of(150), tree_of(10, 1024)  # so that nothing is left to compile
    for count, dimensions in [(150, 0), (1000, 0), (10, 1024)]:
        logits, labels = logits_and_labels(50_000, count, 0)
        arrays = {"scores": logits, "labels": labels}
        if dimensions:
            arrays["features"] = features_of(logits, dimensions, "float32", 0)
        size, space = sum(a.nbytes for a in arrays.values()), "likeness" if dimensions else "scores"
        line: Line = {"classes": count, "space": space, "input": f"{size / 1e6:.0f} MB"}
        with tempfile.TemporaryDirectory() as folder:
            file, saved = Path(folder, "train.npz"), Path(folder, "a.cases")
            np.savez(file, **arrays)
            for interface in ("python", "command"):
                words = [
                    sys.executable,
                    "-m",
                    "benchmarks.one_build",
                    interface,
                    file,
                    space,
                    saved,
                ]
                printed = subprocess.run(words, capture_output=True, check=True).stdout
                seconds, peak = map(float, printed.split()[-2:])
                line[interface] = f"{seconds:.0f} s, {peak / 1e6:.0f} MB ({peak / size:.1f}x)"
            measured = bc.load_tree(saved).evaluate(made_up(20_000, count, 1, dimensions))
        line |= {"cases": measured.cases, "fidelity": f"{measured.fidelity:.2%}"}
        yield line | {name: f"{getattr(measured, name):.3f}" for name in ("near", "final", "edge")}


def growth(_: Sets) -> Iterator[Line]:
    """Seconds for each job as the rows grow tenfold: 10 classes, with string ids."""
    tree, sets = tree_of(10), [_with_ids(rows) for rows in (60_000, 600_000, 6_000_000)]
    jobs: dict[str, Callable[[bc.Predictions], object]] = {
        "`fit` alone": lambda rows: fit(rows, Space("scores", 10), 50, 0),
        **{f"build, {m}": partial(bc.build_tree, method=m) for m in ("fit", "stitch", "plain")},
        "explain": tree.explain,
        "explain, as a table": lambda rows: tree.explain(rows).to_polars(),
        "evaluate": tree.evaluate,
        "boundary": partial(tree.boundary, 3, 5),
    }
    for name, job in jobs.items():
        times = best_times(*(partial(job, rows) for rows in sets), turns=2)
        yield {"job": name} | {
            f"{len(rows):,} rows": f"{seconds:.3g}"
            for rows, seconds in zip(sets, times, strict=True)
        }


def _with_ids(rows: int) -> bc.Predictions:
    logits, labels = logits_and_labels(rows, 10, 2)
    ids = "row-" + pl.int_range(rows, eager=True).shuffle(0).cast(pl.String)
    return bc.Predictions(logits, labels=labels, ids=ids)
