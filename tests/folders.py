"""Tables of predictions, cut into folders of Parquet parts."""

from itertools import pairwise

import numpy as np
import polars as pl
import samples
from polars.testing import assert_frame_equal

ROWS = 2400


def table(seed=0, noise=0.0, rows=ROWS, ids="text"):
    """One label in 20 is drawn anew. `noise` makes a second model of the same rows."""
    proba, truth, features = samples.model(rows, seed=seed)
    rng = np.random.default_rng(seed)
    labels = np.where(rng.random(rows) < 0.05, rng.integers(4, size=rows), truth)
    proba = samples.softmax(np.log(proba) + noise * rng.normal(size=proba.shape))
    numbers = pl.int_range(rows) + 10 * rows * seed
    return pl.DataFrame(proba, [f"p_{name}" for name in samples.CLASSES]).with_columns(
        **{"id": pl.format("row-{}", numbers) if ids == "text" else numbers} if ids else {},
        label=pl.Series(samples.CLASSES).gather(labels),
        age=pl.Series(features[:, -1].round(1)),
    )


def cut(table, folder, ends=(1, 1, 700, 1900)):
    folder.mkdir()
    for number, (start, end) in enumerate(pairwise([0, *ends, len(table)])):
        table[start:end].write_parquet(folder / f"part-{number}.parquet", row_group_size=300)
    return folder


def assert_same(result, expected):
    assert result.summary() == expected.summary()
    assert_frame_equal(result.to_polars(), expected.to_polars(), check_exact=True)
    assert result.to_html() == expected.to_html()
