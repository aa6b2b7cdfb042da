"""Small streams whose right answers are known."""

import numpy as np
import polars as pl


def halves(rows=3000, swap=None, noise=0.0, seed=0):
    """The label is the side of a = 0.5; from row `swap` on, the other side where b > 0.5."""
    rng = np.random.default_rng(seed)
    X = pl.DataFrame({"a": rng.random(rows), "b": rng.random(rows)})
    right = X["a"].to_numpy() > 0.5
    if swap is not None:
        right ^= (np.arange(rows) >= swap) & (X["b"].to_numpy() > 0.5)
    return X, np.where(right ^ (rng.random(rows) < noise), "right", "left")


def untidy(rows=900, seed=0):
    """Categories, gaps, a feature and a class that come late, and a feature that goes."""
    rng = np.random.default_rng(seed)
    xs, ys = [], []
    for row in range(rows):
        x = {"size": rng.normal() * 1e6, "colour": str(rng.choice(["red", "blue"]))}
        label = "late" if row > 500 and x["size"] > 1e6 else x["colour"]
        x |= {"early": rng.random()} if row < 300 else {"after": int(rng.integers(5))}
        if rng.random() < 0.1:
            x["size"] = None if row % 2 else float("nan")
        xs.append(x | {"id": f"r{row}"})
        ys.append(None if row % 17 == 3 else label)
    return xs, ys


def row_by_row(model, xs, ys):
    """The predictions, and whatever `learn_one` returned."""
    predicted, returned = [], []
    for x, y in zip(xs, ys, strict=True):
        predicted.append(model.predict_one(x))
        returned.append(model.learn_one(x, y))
    return predicted, [each for each in returned if each is not None]


def late_error(run, rows=500):
    return run.to_polars().tail(rows).select(pl.col("label") != pl.col("candidate")).mean().item()
