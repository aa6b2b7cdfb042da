"""Two made-up models of the same people, for the tests of comparisons."""

import numpy as np
import polars as pl

import bordercase as bc

CLASSES = ["no", "yes"]


def people(rows=6000, seed=0):
    """A table, whether each deserves a yes, and the log-odds of a model that is mostly right."""
    rng = np.random.default_rng(seed)
    table = pl.DataFrame(
        {
            "sex": rng.choice(["female", "male"], rows),
            "town": rng.choice(["Lima", "Oslo", "Pune", "Rome", "Suva"], rows),
            "age": rng.integers(18, 80, rows),
            "income": rng.lognormal(10, 1, rows).round(2),
        }
    )
    odds = 3 * rng.normal(size=rows) - 1
    return table, rng.random(rows) < sigmoid(odds), odds


def sigmoid(odds):
    return 1 / (1 + np.exp(-odds))


def noisy(odds, seed, noise=0.5):
    return odds + np.random.default_rng(seed + 1000).normal(0, noise, np.shape(odds))


def where(table, condition):
    return table.select(condition.fill_null(False)).to_series().to_numpy()


def predictions(odds, deserves=None, **options):
    labels = None if deserves is None else np.where(deserves, "yes", "no")
    return bc.Predictions(sigmoid(odds), CLASSES, labels=labels, **options)


def compared(old, new, deserves, items=None, **options):
    return bc.compare(predictions(old, deserves, items=items), predictions(new), **options)


def as_table(table, odds, deserves):
    """As a file of predictions has them."""
    columns = {"p_yes": sigmoid(odds), "p_no": sigmoid(-odds)}
    labels = np.where(deserves, "yes", "no")
    return table.with_columns(id=pl.int_range(len(table)), label=labels, **columns)


def named(group):
    return {(each.field, each.op, each.value) for each in group.conditions}
