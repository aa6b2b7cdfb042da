"""The case learner beside MOA's SAM-kNN and river's kNN, and what a stable model costs."""

import multiprocessing
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

import bordercase as bc
from benchmarks.one_build import peak_bytes
from benchmarks.quality import Line
from benchmarks.sets import Sets
from benchmarks.speed import best_times

CASES, SINGLE_ROWS, SHUFFLES, DELAY = 1000, 4000, 5, 500


def streams(sets: Sets) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """The tables in the folder `streams` beside the sets."""
    for path in sorted((sets.folder.parent / "streams").glob("*.parquet")):
        table = pl.read_parquet(path)
        yield path.stem, table.drop("label").to_numpy(), table["label"].to_numpy()


def learners(sets: Sets) -> Iterator[Line]:
    for name, X, y in streams(sets):
        yield _learners(name, X, y)


def unseen(_: Sets) -> Iterator[Line]:
    """More of river's generators. No constant was chosen with these in view."""
    from river.datasets import synth

    def in_turn(*parts: Any, rows: int = 5000) -> list[Any]:
        return [row for part in parts for row in part.take(rows)]

    moving = {"n_classes": 4, "n_features": 6, "change_speed": 0.0005, "n_drift_centroids": 30}
    sources = {
        "friedman": [
            (x, y > 14) for x, y in synth.FriedmanDrift("gra", (6000, 12_000), seed=5).take(20_000)
        ],
        "mixed": in_turn(*(synth.Mixed(n % 2, seed=n) for n in range(4))),
        "random tree": in_turn(*(synth.RandomTree(n, n, n_cat_features=0) for n in range(3))),
        "moving RBF": in_turn(synth.RandomRBFDrift(7, 7, **moving), rows=20_000),
        "LED drift": in_turn(synth.LEDDrift(3, 0.1, True, 4), rows=20_000),
    }
    for name, rows in sources.items():
        X = np.array([[*x.values()] for x, _ in rows], float)
        yield _learners(name, X, np.unique([y for _, y in rows], return_inverse=True)[1])


def small_model(sets: Sets) -> Iterator[Line]:
    for name, X, y in streams(sets):
        yield _small_and_whole(name, X, y)


def made_up_drifts(_: Sets) -> Iterator[Line]:
    """No constant was chosen with these in view, but some were with streams like them."""
    rng, rows = np.random.default_rng(11), np.arange(30_000)
    X, time_passed = rng.random((len(rows), 10)), rows / len(rows)
    centres, cluster = rng.normal(0, 2, (25, 5)), rng.integers(25, size=len(rows))
    plane = rng.normal(size=6) + np.outer(time_passed, rng.normal(0, 2, 6))
    later = rng.random(len(rows)) < 3 * time_passed - 1
    drifts = {
        "a threshold creeps": (X[:, :3], X[:, 0] > 0.35 + 0.3 * time_passed),
        "a plane turns": (X[:, :6], ((X[:, :6] - 0.5) * plane).sum(axis=1) > 0),
        "a disc grows": (X[:, :2], np.hypot(*(X[:, :2] - 0.5).T) < 0.2 + 0.2 * time_passed),
        "two rules blend": (X[:, :3], np.where(later, X[:, 1] > X[:, 2], X[:, 0] > 0.4)),
        "two rules take turns": (X[:, :2], (X[:, 0] > 0.5) ^ (rows // 3000 % 2 * X[:, 1] > 0.4)),
        "one feature of ten, in turn": (X, X[rows, rows // 6000] > 0.5),
        "25 clusters wander": (centres[cluster] + 2 * X[:, :5] + 2 * time_passed[:, None], cluster),
        "no drift": (X[:, :4], X[:, 0] + X[:, 1] > 1),
    }
    for name, (features, labels) in drifts.items():
        noisy = np.where(rng.random(len(rows)) < 0.1, rng.permutation(labels), labels)
        yield _small_and_whole(name, features, noisy)


def intricate_rules(_: Sets) -> Iterator[Line]:
    """Rules that a few rows cannot express. Constants were chosen with streams like these."""
    rng, rows = np.random.default_rng(12), np.arange(20_000)
    category, tables = rng.integers(300, size=len(rows)), rng.integers(3, size=(2, 300))
    names = {"category": [f"c{n}" for n in category]}
    yield _small_and_whole("300 categories", names, tables[0, category])
    yield _small_and_whole("the same, relabelled halfway", names, tables[rows // 10_000, category])
    X, cluster = rng.normal(size=(6000, 400)), rng.integers(10, size=6000)
    yield _small_and_whole("one feature of 400", X, X[:, 0] > 0)
    yield _small_and_whole(
        "a little in each of 400", X + rng.normal(0, 0.2, (10, 400))[cluster], cluster
    )


def stability(sets: Sets) -> Iterator[Line]:
    for name, X, y in streams(sets):
        run, late = bc.stream.Monitor().run(X, y), []
        for seed in range(SHUFFLES):
            order = np.random.default_rng(seed).permutation(len(y))
            late.append(
                sum(u.row > 3000 for u in bc.stream.Monitor().run(X[order], y[order]).updates)
            )
        later = (bc.stream.Monitor().run(X[n:], y[n:]) for n in range(50, 550, 50))
        costs = [100 * (each.served_error - each.candidate_error) for each in later]
        cost = f"{np.mean(costs):.1f} ({min(costs):.1f} to {max(costs):.1f})"
        yield {
            "stream": name,
            "candidate": f"{run.candidate_error:.2%}",
            "served": f"{run.served_error:.2%}",
            "updates": len(run.updates),
            "as often by the clock": f"{_by_the_clock(X, y, len(run.updates)):.2%}",
            "repeat": f"{run.repeat_error:.2%}",
            "cost from 10 later starts": cost,
            "shuffled: updates after row 3,000": ", ".join(map(str, late)),
        }


def late_labels(sets: Sets) -> Iterator[Line]:
    for name, X, y in streams(sets):
        run = bc.stream.Monitor().run(X, y, delay=DELAY)
        errors = {n: getattr(run, f"{n}_error") for n in ("served", "candidate", "repeat")}
        yield {
            "stream": name,
            **{n: f"{e:.2%}" for n, e in errors.items()},
            "updates": len(run.updates),
        }


def rare_class(_: Sets) -> Iterator[Line]:
    """A class of 0.2% that lies apart from two others, and first appears after 10,000 rows."""
    rng, rows = np.random.default_rng(0), np.arange(300_000)
    common, rare = (
        rng.integers(2, size=len(rows)),
        (rng.random(len(rows)) < 0.002) & (rows > 10_000),
    )
    X = rng.normal(size=(len(rows), 4)) + np.outer(common, [8, 0, 0, 0])
    X[rare, 1:] += 8
    for noise in (0, 0.05):
        y = np.where(rare, 2, common ^ (rng.random(len(rows)) < noise))
        line: Line = {"noise": f"{noise:.0%}", "rows of the class": int(rare.sum())}
        for serve in ("whole", "small"):
            run = bc.stream.Monitor(serve=serve).run(X, y)
            line[f"caught, {serve}"] = int((run.served[rare] == 2).sum())
        yield line | {"by the candidate": int((run.candidate[rare] == 2).sum())}


def single_rows(sets: Sets) -> Iterator[Line]:
    from river import neighbors

    def row_by_row(make: Any, rows: list[Any]) -> None:
        model = make()
        for x, y in rows:
            model.predict_one(x)
            model.learn_one(x, y)

    def exact() -> Any:
        return neighbors.KNNClassifier(engine=neighbors.LazySearch(window_size=CASES))

    for name, X, y in streams(sets):
        rows = [
            (dict(enumerate(x)), label)
            for x, label in zip(X[:SINGLE_ROWS].tolist(), y.tolist(), strict=False)
        ]
        makers = bc.stream.CaseLearner, bc.stream.Monitor, exact
        learner, monitor, river = best_times(
            *(partial(row_by_row, make, rows) for make in makers), turns=2
        )
        yield {
            "stream": name,
            "learner, rows/s": f"{len(rows) / learner:,.0f}",
            "monitor": f"{len(rows) / monitor:,.0f}",
            "river": f"{len(rows) / river:,.0f}",
            "learner / river": f"{river / learner:.1f}x",
        }


def memory(_: Sets) -> Iterator[Line]:
    """In a process of its own, since the peak of an earlier section would hide any growth."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        yield from pool.apply(_peaks)


def _peaks() -> list[Line]:
    """A stream that drifts every 2,000 rows, with an id and a text that never repeat."""
    monitor, rng, size = bc.stream.Monitor(), np.random.default_rng(0), 50_000
    lines: list[Line] = []
    for part in range(1, 101):
        rows, X = np.arange(monitor.rows, monitor.rows + size), rng.random((size, 4))
        columns = dict(enumerate(X.T)) | {"id": rows, "note": rows.astype(str).tolist()}
        monitor.run(columns, (X[:, 0] > 0.5) ^ (X[:, 1] > rows // 2000 % 4 / 4))
        if part in (10, 20, 50, 100):
            line = {"rows": f"{monitor.rows:,}", "updates": len(monitor.state.history)}
            lines.append(line | {"peak MB": f"{peak_bytes() / 2**20:.0f}"})
    return lines


def _learners(name: str, X: np.ndarray, y: np.ndarray) -> Line:
    run = bc.stream.CaseLearner().run(X, y)
    published = bc.stream.CaseLearner(5000, "iblstreams").run(X, y)
    makers = bc.stream.CaseLearner, bc.stream.Monitor
    learner, monitor = best_times(*(lambda make=make: make().run(X, y) for make in makers), turns=5)
    error, seconds = _sam(X, y)
    return {
        "stream": name,
        "repeat": f"{run.repeat_error:.2%}",
        "ours": f"{run.candidate_error:.2%}",
        "SAM-kNN": f"{error:.2%}",
        "iblstreams (5,000)": f"{published.candidate_error:.2%}",
        "rows/s": f"{len(y) / learner:,.0f}",
        "against SAM-kNN": f"{seconds / learner:.0f}x",
        "monitor against SAM-kNN": f"{seconds / monitor:.1f}x",
    }


def _small_and_whole(name: str, X: Any, y: np.ndarray) -> Line:
    runs = {serve: bc.stream.Monitor(serve=serve).run(X, y) for serve in ("small", "whole")}
    line: Line = {"stream": name}
    for serve, run in runs.items():
        edits = np.median([update.added + update.removed for update in run.updates])
        line[f"error, {serve}"] = f"{run.served_error:.2%}"
        line[f"updates, {serve}"] = len(run.updates)
        line[f"median edits, {serve}"] = f"{edits:,.0f}"
    return line | {"cases, small": runs["small"].served_cases}


def _sam(X: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Its error and its seconds, in MOA's own loop."""
    from capymoa.classifier import SAMkNN
    from capymoa.evaluation import prequential_evaluation
    from capymoa.stream import ARFFStream

    header = [f"@attribute x{n} numeric" for n in range(X.shape[1])]
    header += [f"@attribute label {{{','.join(map(str, np.unique(y)))}}}", "@data"]
    with TemporaryDirectory() as folder:
        path = Path(folder) / "stream.arff"
        body = pl.DataFrame(X).with_columns(label=y).write_csv(include_header=False)
        path.write_text("\n".join(["@relation stream", *header, body]))
        stream = ARFFStream(str(path))
        model, start = SAMkNN(schema=stream.get_schema(), limit=CASES), time.perf_counter()
        result = prequential_evaluation(stream, model, window_size=len(y), optimise=True)
        return 1 - result.accuracy() / 100, time.perf_counter() - start


def _by_the_clock(X: np.ndarray, y: np.ndarray, updates: int) -> float:
    """The first of the evenly spaced updates comes after 100 rows, so that it starts as well."""
    learner, wrong = bc.stream.CaseLearner(), 0
    for rows in np.split(
        np.arange(len(y)), np.linspace(100, len(y), updates, endpoint=False, dtype=int)
    ):
        wrong += (np.array(learner.predict(X[rows])) != y[rows]).sum()
        learner.run(X[rows], y[rows])
    return wrong / len(y)
