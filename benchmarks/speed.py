"""Times of ours and of a peer, taken in turns and with the same threads. The best time counts."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from timeit import timeit

import faiss
import numpy as np
from imblearn.under_sampling import CondensedNearestNeighbour
from threadpoolctl import threadpool_limits

import bordercase as bc
from benchmarks.quality import Line
from benchmarks.sets import Sets
from bordercase.base.threads import thread_count

# Explained at once: 2 million rows of 10 classes, and fewer of more.
CELLS = 20_000_000
# Coordinates times cases that make a turn long enough to time.
REPEATED_CELLS = 50_000_000


def best_times(*calls: Callable[[], object], turns: int = 9) -> list[float]:
    def seconds(call: Callable[[], object]) -> float:
        time.sleep(0.2)  # until the previous call's threads have stopped spinning
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    return [min(times) for times in zip(*(map(seconds, calls) for _ in range(turns)), strict=True)]


def many_rows(test: bc.Predictions, width: int) -> bc.Predictions:
    """The test rows drawn again and again, each with a little noise in its logits."""
    rng = np.random.default_rng(0)
    picks = rng.integers(len(test), size=min(2_000_000, CELLS // width))
    logits = np.log(test.proba[picks] + np.float32(1e-9))
    logits += np.float32(0.3) * rng.standard_normal(logits.shape, np.float32)
    features = (
        test.features[picks] if test.features is not None and width > len(test.classes) else None
    )
    return bc.Predictions(logits, test.classes, features=features, kind="logits")


def beside_faiss(tree: bc.Tree, rows: bc.Predictions, turns: int = 9) -> list[float]:
    """Seconds to explain the rows, and for faiss to find their two nearest among the same cases.

    It is handed ready points; we are not. Few rows are searched for again and again in a turn.
    """
    faiss.omp_set_num_threads(thread_count())
    points_of = tree.space.likeness_points if tree.space.name == "likeness" else tree.space.points
    points = points_of(rows)
    index = faiss.IndexFlatL2(points.shape[1])
    index.add(points_of(tree.cases))
    repeats = 1 + min(100, REPEATED_CELLS // (points.size * len(tree)))
    calls = partial(tree.explain, rows), partial(index.search, points, 2)
    times = best_times(*(partial(timeit, call, number=repeats) for call in calls), turns=turns)
    return [seconds / repeats for seconds in times]


def explain(sets: Sets) -> Iterator[Line]:
    for name, train, test in sets:
        for space in ["scores"] + ["likeness"] * (train.features is not None):
            tree = bc.build_tree(train, space=space)
            rows = many_rows(test, width := tree.space.feature_count or tree.space.width)
            ours, peer = beside_faiss(tree, rows)
            [thousand] = best_times(partial(_one_by_one, tree, [rows[n] for n in range(1000)]))
            yield {
                "set": name,
                "space": space,
                "rows x width": f"{len(rows):,} x {width}",
                "cases": len(tree),
                "ours, rows/s": f"{len(rows) / ours / 1e6:.1f} M",
                "faiss, rows/s": f"{len(rows) / peer / 1e6:.1f} M",
                "ratio": f"{peer / ours:.1f}x",
                "one row": f"{thousand * 1000:.0f} µs",
            }


def _one_by_one(tree: bc.Tree, rows: list[bc.Predictions]) -> list[object]:
    return [tree.explain(row)[0].final for row in rows]


def build(sets: Sets) -> Iterator[Line]:
    """Against imbalanced-learn's condensed nearest neighbour on the same scores.

    It can be faster on one thread than on all, so the better of the two counts.
    """
    for name, train, _ in sets:
        calls = [partial(bc.build_tree, train, method=m, space="scores") for m in ("fit", "stitch")]
        fit, stitch = best_times(*calls, turns=3)
        peer = min(
            best_times(*(partial(_condense, train, n) for n in {1, thread_count()}), turns=1)
        )
        yield {
            "set": name,
            "imbalanced-learn": f"{peer:.1f} s",
            "fit": f"{fit:.1f} s ({peer / fit:.1f}x)",
            "stitch": f"{stitch:.2f} s ({peer / stitch:.0f}x)",
        }


def _condense(train: bc.Predictions, threads: int) -> None:
    with threadpool_limits(threads):
        condenser = CondensedNearestNeighbour(sampling_strategy="all", random_state=0)
        condenser.fit_resample(train.proba, train.proba.argmax(axis=1))


def commands(sets: Sets) -> Iterator[Line]:
    """Whole processes on the first set, starting with nothing compiled."""
    train, test = (
        str(sets.files[f"{sets.names[0]}_{part}"].absolute()) for part in ("train", "test")
    )
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"NUMBA_CACHE_DIR": str(Path(folder, "compiled"))}
        for title, words, turns in [
            ("build, the first time", ["build", train, "-o", "a.cases"], 1),
            ("build", ["build", train, "-o", "a.cases"], 3),
            ("explain -o", ["explain", "a.cases", test, "-o", "a.csv"], 5),
            ("explain --report", ["explain", "a.cases", test, "--report", "a.html"], 3),
            ("show --report", ["show", "a.cases", "--report", "a.html"], 3),
            ("evaluate", ["evaluate", "a.cases", test], 3),
            ("demo", ["demo"], 2),
            ("--help", ["--help"], 5),
        ]:
            line = [sys.executable, "-m", "bordercase", *words]
            run = partial(
                subprocess.run, line, cwd=folder, env=environment, capture_output=True, check=True
            )
            [seconds] = best_times(run, turns=turns)
            yield {
                f"command, on {sets.names[0]}": f"`bordercase` {title}",
                "time": f"{seconds:.2f} s",
            }
