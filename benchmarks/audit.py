"""The label audit beside cleanlab: on learnt errors, on unseen ones, and for speed."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import gettempdir
from typing import NamedTuple

import numpy as np
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from sklearn.metrics import average_precision_score, f1_score

import bordercase as bc
from benchmarks.made_up import logits_and_labels
from benchmarks.noisy_labels import Setting, settings
from benchmarks.quality import Line
from benchmarks.sets import Sets
from benchmarks.speed import best_times

RANKINGS = ("self_confidence", "normalized_margin", "confidence_weighted_entropy")
PLANTED = (("none", 0), ("uniform", 0.05), ("look-alike", 0.05), ("uniform", 0.2))
# The audit's constants were chosen with lower seeds than these.
SEEDS = {"adult": 3, "mnist": 2, "banking77": 2, "weather": 3, "electricity": 3, "outdoor": 2}
CACHE = Path(gettempdir(), "bordercase-noisy-labels")
SHAPES = (
    (100, 2),
    (100, 10),
    (1_000, 2),
    (1_000, 10),
    (10_000, 2),
    (10_000, 10),
    (10_000, 77),
    (20_000, 150),
    (100_000, 10),
    (200_000, 150),
    (10_000, 1_000),
    (1_000_000, 10),
    (10_000_000, 10),
)


class Outcome(NamedTuple):
    setting: Setting
    f1: float
    their_f1: float
    expected: float  # errors, over the true number
    in_range: bool
    flags: float  # a share of the rows
    their_flags: float


def learnt_errors(sets: Sets) -> Iterator[Line]:
    """Each cell with two figures is ours, then cleanlab's. The last line has all sets."""
    data, outcomes = sets.folder.absolute().parent, []
    for name, seed in SEEDS.items():
        own = list(map(outcome, settings(data, [name], seed, CACHE)))
        outcomes += own
        yield {"set": name} | mean_outcomes(own)
    yield {"set": "all"} | mean_outcomes(outcomes)


def outcome(setting: Setting) -> Outcome:
    ours = bc.audit_labels(bc.Predictions(setting.proba, labels=setting.labels))
    theirs, wrong = find_label_issues(setting.labels, setting.proba, n_jobs=1), setting.wrong
    f1, their_f1 = (f1_score(wrong, flags, zero_division=0) for flags in (ours.suspect, theirs))
    fewest, most = ours.error_range
    counts = ours.expected_errors / max(1, wrong.sum()), fewest <= wrong.sum() <= most
    return Outcome(setting, f1, their_f1, *counts, ours.suspect.mean(), theirs.mean())


def mean_outcomes(outcomes: list[Outcome]) -> Line:
    def both(figures: list[tuple[float, float]], form: str) -> str:
        return " / ".join(format(mean, form) for mean in np.mean(figures, axis=0))

    def named(each: Outcome) -> str:
        return " ".join(each.setting[len({o.setting.name for o in outcomes}) == 1 : 3])

    noisy = [each for each in outcomes if each.setting.wrong.any()]
    clean = [each for each in outcomes if not each.setting.wrong.any()]
    worst = min(noisy, key=lambda each: each.f1 - each.their_f1)
    furthest = max(noisy, key=lambda each: abs(each.expected - 1))
    return {
        "mean F1": both([(each.f1, each.their_f1) for each in noisy], ".2f"),
        "F1 as high": f"{sum(each.f1 >= each.their_f1 for each in noisy)} of {len(noisy)}",
        "worst against cleanlab": f"{named(worst)}: {worst.f1:.2f} / {worst.their_f1:.2f}",
        "count within 25%": sum(abs(each.expected - 1) <= 0.25 for each in noisy),
        "worst count": f"{named(furthest)}: {furthest.expected - 1:+.0%}",
        "in range": sum(each.in_range for each in noisy),
        "clean rows flagged": both([(each.flags, each.their_flags) for each in clean], ".1%"),
    }


def unseen_errors(sets: Sets) -> Iterator[Line]:
    """Each cell with two figures is ours, then cleanlab's. Its ranking is its best of three."""
    yield from _published(sets.folder.absolute().with_name("published"))
    for name, test in _tests(sets):
        for kind, share in PLANTED:
            if kind != "look-alike" or len(test.classes) > 2:
                rows, wrong = _planted(test, kind, share)
                errors = f"{share:.0%} {kind}" if share else kind
                yield {"set": name, "errors": errors} | _compared(rows, wrong)


def speed(_: Sets) -> Iterator[Line]:
    """To the flags, on made-up outputs with 5% of wrong labels."""
    for shape in SHAPES:
        yield _timed(*shape)


def _timed(count: int, classes: int) -> Line:
    logits, truth = logits_and_labels(count, classes, 1)
    rows, _ = _planted(bc.Predictions(logits, labels=truth, kind="logits"), "uniform", 0.05)
    proba, labels = rows.proba, np.array(rows.label_codes)
    ours, with_arrays, theirs = best_times(
        lambda: bc.audit_labels(rows).suspect,
        lambda: bc.audit_labels(bc.Predictions(proba, labels=labels)).suspect,
        lambda: find_label_issues(labels, proba, n_jobs=1),
        turns=5 if count < 10**6 else 2,
    )
    return {
        "rows x classes": f"{count:,} x {classes:,}",
        "cleanlab": f"{1000 * theirs:,.1f} ms",
        "audit_labels": f"{1000 * ours:,.1f} ms ({theirs / ours:.1f}x)",
        "with Predictions": f"{1000 * with_arrays:,.1f} ms ({theirs / with_arrays:.1f}x)",
    }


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


def _compared(rows: bc.Predictions, wrong: np.ndarray) -> Line:
    ours, labels, proba = bc.audit_labels(rows), np.array(rows.label_codes), rows.proba
    flags = find_label_issues(labels, proba, n_jobs=1)
    line: Line = {
        "wrong": int(wrong.sum()),
        "expected": round(ours.expected_errors),
        "range": "{} to {}".format(*ours.error_range),
        "flags": f"{ours.suspects} / {flags.sum()}",
    }
    if not wrong.any():
        return line | {"average precision": "", "F1": ""}
    best = max(
        average_precision_score(wrong, -get_label_quality_scores(labels, proba, method=method))
        for method in RANKINGS
    )
    precision = average_precision_score(wrong, ours.error_probability)
    return line | {
        "average precision": f"{precision:.4f} / {best:.4f}",
        "F1": f"{f1_score(wrong, ours.suspect):.3f} / {f1_score(wrong, flags):.3f}",
    }
