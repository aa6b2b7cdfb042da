"""Boosted trees trained on a table many times: harmlessly, or with a group's labels spoilt."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import combinations

import numpy as np
import polars as pl

import bordercase as bc

# Of a planted group's positive training labels, the share that is flipped; and the fewest positive
# test rows that such a group has.
FLIPPED, FEWEST_POSITIVES = 0.7, 100
# The share of the training rows that the weak old model learns from.
WEAK_SHARE = 0.04
# The most planted groups of two conditions.
PAIRED = 30


class Retraining:
    """For a table of two classes with shown fields. The rarer class is the positive one."""

    def __init__(self, train: bc.Predictions, test: bc.Predictions) -> None:
        self.train, self.test = train, test
        self.positive = int(np.bincount(train.label_codes).argmin())
        both = pl.concat([train.items.fields, test.items.fields])
        self.categories = [n for n, kind in enumerate(both.dtypes) if kind == pl.String]
        inputs = both.with_columns(pl.col(pl.String).rank("dense")).to_numpy().astype(float)
        self.train_inputs, self.test_inputs = inputs[: len(train)], inputs[len(train) :]

    def scores(self, seed: int, rows: np.ndarray, labels: np.ndarray | None = None) -> np.ndarray:
        """Of the test rows, by a model that learnt from these training rows."""
        import lightgbm

        labels = self.train.label_codes if labels is None else labels
        data = lightgbm.Dataset(
            self.train_inputs[rows], labels[rows], categorical_feature=self.categories
        )
        options = {"objective": "binary", "seed": seed, "verbose": -1, "num_threads": 1}
        options |= {"bagging_fraction": 0.8, "bagging_freq": 1, "feature_fraction": 0.8}
        return lightgbm.train(options, data, 100).predict(self.test_inputs, num_threads=1)

    def rows(self, scores: np.ndarray) -> bc.Predictions:
        test = self.test
        return bc.Predictions(scores, test.classes, labels=test.labels, items=test.items.fields)

    def seeded(self, seed: int) -> np.ndarray:
        return self.scores(seed, np.arange(len(self.train)))

    def halves(self, seed: int) -> list[np.ndarray]:
        order = np.random.default_rng(seed).permutation(len(self.train))
        return [self.scores(seed, half) for half in np.array_split(order, 2)]

    def weak(self, seed: int) -> np.ndarray:
        draws = np.random.default_rng(seed).random(len(self.train))
        return self.scores(seed, np.flatnonzero(draws < WEAK_SHARE))

    def spoilt(self, seed: int, group: pl.Expr) -> np.ndarray:
        labels = self.train.label_codes.copy()
        flipped = np.random.default_rng(seed).random(len(labels)) < FLIPPED
        labels[flipped & _meets(self.train, group)] = 1 - self.positive
        return self.scores(seed, np.arange(len(labels)), labels)

    @cached_property
    def groups(self) -> list[pl.Expr]:
        """Each category and each end of a number with enough positive rows, but under a third."""
        return self._sizeable(self._conditions())

    @cached_property
    def paired_groups(self) -> list[pl.Expr]:
        """Some such groups of two conditions, each much smaller than either condition's."""
        sizes = [_meets(self.test, group).sum() for group in self.groups]
        pairs = self._sizeable(
            a & b
            for (a, m), (b, n) in combinations(zip(self.groups, sizes, strict=True), 2)
            if 2 * _meets(self.test, a & b).sum() < min(m, n)
        )
        return pairs[:: len(pairs) // PAIRED + 1]

    def _sizeable(self, groups: Iterable[pl.Expr]) -> list[pl.Expr]:
        positives = self.test.label_codes == self.positive
        return [
            group
            for group in groups
            if FEWEST_POSITIVES
            <= (positives & _meets(self.test, group)).sum()
            < positives.sum() / 3
        ]

    def _conditions(self) -> Iterator[pl.Expr]:
        for column in self.train.items.fields:
            field = pl.col(column.name)
            if column.dtype == pl.String:
                yield from (field == value for value in column.drop_nulls().unique().sort())
            else:
                yield from (field < column.quantile(0.25), field > column.quantile(0.93))


def _meets(rows: bc.Predictions, group: pl.Expr) -> np.ndarray:
    return rows.items.fields.select(group.fill_null(False)).to_series().to_numpy()
