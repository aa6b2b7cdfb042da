"""Every job over rows, on made-up outputs of every shape, beside its peer or one NumPy pass."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from cleanlab.filter import find_label_issues
from cleanlab.outlier import OutOfDistribution
from scipy.special import softmax

import bordercase as bc
from benchmarks.made_up import logits_and_labels, made_up
from benchmarks.quality import Line
from benchmarks.sets import Sets
from benchmarks.speed import best_times

SHAPES = (
    (100, 10),
    (1_000_000, 2),
    (1_000_000, 10),
    (10_000_000, 10),
    (200_000, 150),
    (50_000, 1000),
)
Calls = dict[str, tuple[Callable[[], object], Callable[[], object] | None]]


def sweep(_: Sets) -> Iterator[Line]:
    """Each cell is our time, and the other's time over ours."""
    table: dict[str, Line] = {}
    for rows, classes in SHAPES:
        with TemporaryDirectory() as folder:
            for job, calls in _jobs(rows, classes, Path(folder)).items():
                ours, *other = best_times(*filter(None, calls), turns=2)
                cell = f"{1000 * ours:,.{int(ours < 0.01)}f} ms"
                cell += "".join(f" ({seconds / ours:.2g}x)" for seconds in other)
                table.setdefault(job, {"job (beside)": job})[f"{rows:,} x {classes:,}"] = cell
    shapes = [f"{rows:,} x {classes:,}" for rows, classes in SHAPES]
    for line in table.values():
        yield {name: line.get(name, "") for name in ("job (beside)", *shapes)}


def _jobs(count: int, classes: int, folder: Path) -> Calls:
    logits, labels = logits_and_labels(count, classes, 1)
    ids = pl.select(pl.format("row-{}", pl.int_range(count).shuffle(0))).to_series()
    rows = bc.Predictions(logits, labels=labels, ids=ids, kind="logits")
    proba, known = rows.proba, {"labels": labels, "ids": ids}
    noise = np.random.default_rng(0).standard_normal(logits.shape, np.float32)
    other = bc.Predictions(logits + noise / 2, kind="logits", **known)
    train, holdout = (made_up(max(10_000, 40 * classes), classes, seed) for seed in (2, 3))
    tree = bc.build_tree(train, holdout=holdout if classes > 2 else None)
    tree.save(path := folder / "model.cases")

    def one_pass() -> object:
        return proba.argmax(axis=1)

    def entropy() -> object:
        method = {"method": "gen", "adjust_pred_probs": False, "M": min(100, classes)}
        return OutOfDistribution(params=method).score(pred_probs=proba)

    results = {
        "explain": (partial(tree.explain, rows), "NumPy", one_pass),
        "evaluate": (partial(tree.evaluate, rows), "NumPy", one_pass),
        "boundary": (partial(tree.boundary, 0, 1, rows=rows), "NumPy", one_pass),
        "novelty": (partial(tree.novelty, rows), "cleanlab", entropy),
        "audit": (
            partial(bc.audit_labels, rows),
            "cleanlab",
            partial(find_label_issues, labels, proba, n_jobs=1),
        ),
        "compare": (
            partial(bc.compare, rows, other),
            "NumPy",
            lambda: one_pass() != other.proba.argmax(axis=1),
        ),
    }
    if classes == 2:
        del results["novelty"]  # it would need features
    jobs: Calls = {
        "from logits (SciPy)": (partial(bc.Predictions, logits), partial(softmax, logits, axis=1)),
        "from probabilities (NumPy)": (partial(bc.Predictions, proba), one_pass),
        "with labels and text ids (NumPy)": (partial(bc.Predictions, proba, **known), one_pass),
    }
    for name, (job, peer, beside) in results.items():
        jobs[f"{name} ({peer})"] = (lambda job=job: job().sentence, beside)
    for name, (job, *_) in results.items():
        jobs[f"{name} and its page"] = (lambda job=job: job().to_html(), None)
    return jobs | {"load a tree and write its page": (lambda: bc.load_tree(path).to_html(), None)}
