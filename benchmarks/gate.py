"""The gate of `diff`: the harm it catches, its false alarms, and its speed beside sliceline."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

import bordercase as bc
from benchmarks.quality import Line
from benchmarks.retraining import Retraining
from benchmarks.sets import Sets
from benchmarks.speed import best_times

PAIRS, WEAK_MODELS = 50, 5
MADE_UP_ROWS = 20_000
# Rows, fields, the values of a category, and whether sliceline ends within a minute.
SHAPES = (
    (100, 20, 10, True),
    (2000, 20, 10, True),
    (20_000, 20, 10, True),
    (100_000, 20, 10, True),
    (20_000, 10, 1000, True),
    (20_000, 200, 10, False),
    (100_000, 10, 50_000, False),
    (1_000_000, 20, 10, False),
    (5_000_000, 10, 10, False),
)


def _tables(sets: Sets) -> Iterator[tuple[str, Retraining]]:
    for name in sets.names:
        if sets.files[f"{name}_train"].suffix == ".parquet":
            train, test = sets.read(f"{name}_train"), sets.read(f"{name}_test")
            if len(train.classes) == 2 and train.schema.fields:
                yield name, Retraining(train, test)


def _trips(old: bc.Predictions, new: bc.Predictions) -> bool:
    return bool(bc.compare(old, new).failures("worse"))


def harm(sets: Sets) -> Iterator[Line]:
    for name, table in _tables(sets):
        weak = [table.rows(table.weak(seed)) for seed in range(WEAK_MODELS)]
        for conditions, groups in enumerate((table.groups, table.paired_groups), 1):
            counts = np.zeros(4, int)
            for seed, group in enumerate(groups):
                result = bc.compare(weak[seed % WEAK_MODELS], table.rows(table.spoilt(seed, group)))
                first = {each.field for found in result.groups[:1] for each in found.conditions}
                named = bool(first & set(group.meta.root_names()))
                counts += 1, result.whole.verdict == "better", bool(result.failures("worse")), named
            headings = "groups", "the whole is better", "caught", "the first group has its field"
            yield {
                "set": name,
                "conditions": conditions,
                **dict(zip(headings, counts, strict=True)),
            }


def false_alarms(sets: Sets) -> Iterator[Line]:
    for name, table in _tables(sets):
        seeds = [table.rows(table.seeded(seed)) for seed in range(PAIRS + 1)]
        repeated = np.repeat(np.arange(len(table.test)), 5)
        pairs = {
            "two seeds": pairwise(seeds),
            "two seeds, each row 5 times": pairwise(
                rows[repeated].with_schema(has_ids=False) for rows in seeds
            ),
            "two halves of the training rows": (
                map(table.rows, table.halves(n)) for n in range(PAIRS)
            ),
        }
        for models, each in pairs.items():
            yield {
                "set": name,
                "models": models,
                "trips": f"{sum(_trips(*pair) for pair in each)} of {PAIRS}",
            }
    for models, (shares, threshold, count) in {
        "1% of positive rows": ([0.99, 0.01], None, 200),
        "1% of positive rows, threshold 0.05": ([0.99, 0.01], 0.05, 200),
        "200 classes": ([1 / 200] * 200, None, 50),
    }.items():
        trips = sum(_trips(*_twins(shares, threshold, seed)) for seed in range(count))
        yield {"set": "made up", "models": models, "trips": f"{trips} of {count}"}


def _twins(shares: list[float], threshold: float | None, seed: int) -> list[bc.Predictions]:
    """Two models that differ only by noise, with five fields."""
    rng, shape = np.random.default_rng(seed), (MADE_UP_ROWS, len(shares))
    labels = rng.choice(len(shares), MADE_UP_ROWS, p=shares)
    logits = np.log(shares) + 2.5 * rng.standard_normal(shape, np.float32)
    logits[np.arange(MADE_UP_ROWS), labels] += 2.5**2
    known = {"labels": labels, "items": _fields(rng, MADE_UP_ROWS, 5), "threshold": threshold}
    return [
        bc.Predictions(logits + rng.standard_normal(shape, np.float32), **known) for _ in range(2)
    ]


def _fields(rng: np.random.Generator, rows: int, count: int, values: int = 10) -> pl.DataFrame:
    """Numbers and categories of so many values, in turns."""
    words = pl.Series([f"value {n}" for n in range(values)])
    return pl.DataFrame(
        {
            f"f{n}": words.gather(rng.integers(values, size=rows))
            if n % 2
            else rng.normal(size=rows)
            for n in range(count)
        }
    )


def search_speed(sets: Sets) -> Iterator[Line]:
    """All of `compare`, beside sliceline's search of the new model's errors in binned fields.

    For the last column, the same rows are the training sets too, and the new lacks a tenth.
    """
    for name, table in _tables(sets):
        old, new = map(table.rows, (table.weak(0), table.spoilt(0, table.groups[-1])))
        yield _timed(name, old, new, with_peer=True)
    for rows, count, values, with_peer in SHAPES:
        name = f"made up, {values:,} values a category"
        yield _timed(name, *made_up_harm(rows, count, values), with_peer)


def made_up_harm(rows: int, count: int, values: int) -> list[bc.Predictions]:
    rng = np.random.default_rng(0)
    fields, odds = _fields(rng, rows, count, values), 3 * rng.normal(size=rows)
    labels = (rng.logistic(size=rows) < odds).astype(int)
    harmed = ((fields["f0"] > 1) & (fields["f1"] == "value 3")).to_numpy()
    return [
        bc.Predictions(
            odds + rng.normal(0, 0.5, rows) - shift * harmed, labels=labels, items=fields
        )
        for shift in (0, 4)
    ]


def _timed(name: str, old: bc.Predictions, new: bc.Predictions, with_peer: bool) -> Line:
    fields = old.items.fields
    numbered = [each.with_schema(has_ids=True) for each in (old, new)]
    training = {"old_train": numbered[0], "new_train": numbered[1][len(new) // 10 :]}
    ours, with_training, *theirs = best_times(
        partial(bc.compare, old, new),
        partial(bc.compare, old, new, **training),
        *([_sliceline(fields, new)] if with_peer else []),
        turns=2,
    )
    return {
        "set": name,
        "rows x fields": f"{len(fields):,} x {fields.width}",
        "compare": f"{1000 * ours:,.0f} ms",
        "sliceline": f"{1000 * theirs[0]:,.0f} ms" if theirs else "",
        "ratio": f"{theirs[0] / ours:.1f}x" if theirs else "",
        "with training sets": f"{1000 * with_training:,.0f} ms",
    }


def _sliceline(fields: pl.DataFrame, new: bc.Predictions) -> Callable[[], object]:
    from sliceline.slicefinder import Slicefinder

    numbers = pl.selectors.numeric()
    bands = (numbers.rank("min").cast(int) - 1) * 10 // len(fields)
    binned = fields.with_columns(bands).select(pl.all().rank("dense").fill_null(0)).to_numpy()
    errors = (new.decided.argmax(axis=1) != new.label_codes).astype(float)
    return partial(Slicefinder(alpha=0.95, k=8, max_l=2, verbose=False).fit, binned, errors)
