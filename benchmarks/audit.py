"""The label audit beside cleanlab: on published label errors, on planted ones, and for speed."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from sklearn.metrics import average_precision_score, f1_score

import bordercase as bc
from benchmarks.quality import Line
from benchmarks.sets import Sets
from benchmarks.speed import best_times, many_rows
from bordercase.base.threads import thread_count

RANKINGS = ("self_confidence", "normalized_margin", "confidence_weighted_entropy")
PLANTED = (("none", 0), ("uniform", 0.05), ("look-alike", 0.05), ("uniform", 0.2))
TIMED_CLASSES = 10


def audit(sets: Sets) -> Iterator[Line]:
    """Each cell with two figures is ours, then cleanlab's. Its ranking is its best of three."""
    folder = next(iter(sets.files.values())).absolute().parent
    yield from _published(folder.with_name("published"))
    for name, test in _tests(sets):
        for kind, share in PLANTED:
            if kind != "look-alike" or len(test.classes) > 2:
                rows, wrong = _planted(test, kind, share)
                errors = f"{share:.0%} {kind}" if share else kind
                yield {"set": name, "errors": errors} | _compared(rows, wrong)
    for name, test in _tests(sets):
        if len(test.classes) == TIMED_CLASSES:
            yield {"set": name} | _timed(test)
            break


def _timed(test: bc.Predictions) -> Line:
    """From arrays to flags, and on to all rows in order, with the same cores for both."""
    many = many_rows(test, len(test.classes))
    # The labels are drawn from the scores, since `many_rows` keeps none.
    drawn = np.random.default_rng(1).random((len(many), 1)) * many.proba.sum(axis=1, keepdims=True)
    truth = (many.proba.cumsum(axis=1)[:, :-1] < drawn).sum(axis=1)
    rows, wrong = _planted(bc.Predictions(many.proba, labels=truth), "uniform", 0.05)
    proba, labels = rows.proba, np.array(rows.label_codes)

    def ours() -> bc.Audit:
        return bc.audit_labels(bc.Predictions(proba, labels=labels))

    def theirs() -> np.ndarray:
        return find_label_issues(labels, proba, n_jobs=thread_count())

    times = best_times(
        lambda: ours().suspect,
        theirs,
        lambda: ours().to_polars(),
        lambda: (theirs(), get_label_quality_scores(labels, proba).argsort()),
        turns=3,
    )
    seconds = "flags {:.2f} / {:.2f}, ranked {:.2f} / {:.2f}".format(*times)
    return {"errors": f"5% uniform, {len(rows):,} rows"} | _compared(rows, wrong, seconds)


def _tests(sets: Sets) -> Iterator[tuple[str, bc.Predictions]]:
    """The test sets in which every label is a class."""
    for name in sets.names:
        test = sets.read(f"{name}_test")
        if test.label_codes is not None and test.label_codes.min() >= 0:
            yield name, test


def _published(folder: Path) -> Iterator[Line]:
    """NAME_wrong.npy lists all wrong rows; NAME_confirmed.npy those of cleanlab's flags."""
    for kind in ("wrong", "confirmed"):
        for path in sorted(folder.glob(f"*_{kind}.npy")):
            name = path.stem.removesuffix(f"_{kind}")
            rows = bc.read_predictions(folder / f"{name}.npz")
            wrong = np.isin(np.arange(len(rows)), np.load(path))
            errors = "people's votes" if kind == "wrong" else kind
            yield {"set": f"published/{name}", "errors": errors} | _compared(rows, wrong)


def _planted(test: bc.Predictions, kind: str, share: float) -> tuple[bc.Predictions, np.ndarray]:
    """A class's look-alike is the other class that its rows score highest for."""
    rng, codes, width = np.random.default_rng(0), test.label_codes, len(test.classes)
    wrong = rng.permutation(len(test)) < round(share * len(test))
    if kind == "look-alike":
        scores = np.array([test.proba[codes == c].sum(axis=0) for c in range(width)])
        np.fill_diagonal(scores, -1)
        others = scores.argmax(axis=1)[codes]
    else:
        others = (codes + rng.integers(1, width, len(test))) % width
    labels = np.where(wrong, others, codes)
    return bc.Predictions(test.proba, labels=labels, features=test.features), wrong


def _compared(rows: bc.Predictions, wrong: np.ndarray, seconds: str = "") -> Line:
    ours, labels, proba = bc.audit_labels(rows), np.array(rows.label_codes), rows.proba
    flags = find_label_issues(labels, proba, n_jobs=1)
    line: Line = {
        "wrong": int(wrong.sum()),
        "expected": round(ours.expected_errors),
        "flags": f"{ours.suspects} / {flags.sum()}",
    }
    if not wrong.any():
        return line | {"average precision": "", "F1": "", "seconds": seconds}
    best = max(
        average_precision_score(wrong, -get_label_quality_scores(labels, proba, method=method))
        for method in RANKINGS
    )
    precision = average_precision_score(wrong, ours.error_probability)
    return line | {
        "average precision": f"{precision:.4f} / {best:.4f}",
        "F1": f"{f1_score(wrong, ours.suspect):.3f} / {f1_score(wrong, flags):.3f}",
        "seconds": seconds,
    }
