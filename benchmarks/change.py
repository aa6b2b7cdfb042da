"""Retrained models against their originals. No peer answers these questions with examples."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

import bordercase as bc
from benchmarks.quality import Line
from benchmarks.sets import Sets
from benchmarks.speed import best_times

DECOYS = 2000
SIZES, MOST_TRAINING_ROWS = (1, 100, 10**4, 10**5, 10**6, 10**7), 10**6


def retrains(sets: Sets) -> Iterator[Line]:
    for name, variant in sets.retrains():
        old, new = sets.read(f"{name}_test"), sets.read(f"{variant}_test")
        result = bc.compare(old, new)
        first, largest = result.regions[0], max(result.regions, key=lambda region: region.rows)
        yield {
            "from": name,
            "to": variant,
            "verdict": result.verdict,
            "the other way": bc.compare(new, old).verdict,
            "changed": result.changed,
            "first harm": result.harms[0].name if result.harms else "",
            "first region": f"{first.name}: {first.broken} broken, {first.fixed} fixed",
            "largest region stands out by": largest.fields[0].text if largest.fields else "",
            "planted rows": _planted(sets, name, variant, result),
        }


def _planted(sets: Sets, name: str, variant: str, result: bc.Comparison) -> str:
    """Where VARIANT_planted.npy lists the test rows that were damaged on purpose."""
    if not (path := sets.folder / f"{variant}_planted.npy").exists():
        return ""
    planted, first = np.load(path), result.regions[0]
    held = np.isin(planted, first.positions).sum()
    old, new = sets.read(f"{name}_train"), sets.read(f"{variant}_train")
    guilty, labels = (old.labels != new.labels).to_numpy(), new.labels.to_numpy().copy()
    others = np.flatnonzero(labels == first.old)
    labels[np.random.default_rng(0).choice(others, DECOYS, replace=False)] = first.new
    hits = []
    for train in (new, bc.Predictions(new.proba, new.classes, labels=labels)):
        sides = result.pairing.old, result.pairing.new
        causes = bc.compare(*sides, old_train=old, new_train=train).regions[0].causes
        hits.append(guilty[[cause.id for cause in causes[:20]]].sum())
    return (
        f"{held / len(planted):.0%} are in the first region, and make up {held / first.rows:.0%}; "
        f"{hits[0]} of its first 20 causes are right, {hits[1]} with {DECOYS:,} decoys"
    )


def stable_trees(sets: Sets) -> Iterator[Line]:
    for name, variant in sets.retrains():
        if f"{variant}_train" in sets.files:
            old, train = bc.build_tree(sets.read(f"{name}_train")), sets.read(f"{variant}_train")
            for how, previous in {"updated": old, "afresh": None}.items():
                tree = bc.build_tree(train, previous=previous)
                measured = tree.evaluate(sets.read(f"{variant}_test"))
                yield {
                    "from": name,
                    "to": variant,
                    "built": how,
                    "new cases": f"{bc.compare_trees(old, tree).counts['added']} of {len(tree)}",
                    "fidelity": f"{measured.fidelity:.2%}",
                    "near": f"{measured.near:.3f}",
                }


def speed(sets: Sets) -> Iterator[Line]:
    """The first retrain's rows, drawn again and again, with text ids.

    The training sets have as many rows. The new one relabels some, and each has some of its own.
    """
    name, variant = next(sets.retrains())
    models = [sets.read(f"{each}_test") for each in (name, variant)]
    for count in SIZES:
        rng = np.random.default_rng(0)
        picks, spare = rng.integers(len(models[0]), size=count), count // 20
        ids = pl.select(pl.format("row-{}", pl.int_range(count))).to_series()
        labels = models[0].labels.gather(picks)
        old, new = (
            bc.Predictions(each.proba[picks], each.classes, ids=ids, labels=labels)
            for each in models
        )
        calls = {
            "in one order": partial(bc.compare, old, new),
            "in two orders": partial(bc.compare, old, new[rng.permutation(count)]),
        }
        if count <= MOST_TRAINING_ROWS:
            relabelled = new.with_labels(labels.clone().scatter(range(0, count, 20), labels[0]))
            training = {"old_train": old[: count - spare], "new_train": relabelled[spare:]}
            calls["with training sets"] = partial(bc.compare, old, new, **training)
        times = best_times(*calls.values(), turns=3 if count < 10**7 else 1)
        line = {"rows x classes": f"{count:,} x {len(old.classes)}"}
        line |= {how: f"{1000 * each:,.1f} ms" for how, each in zip(calls, times, strict=True)}
        line.setdefault("with training sets", "")
        yield line
