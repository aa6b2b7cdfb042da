"""The values of a table's categories that each class's cases should have among them."""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.top_two import top_two
from bordercase.rows.predictions import Chunk, Predictions
from bordercase.sources.protocol import RowSource
from bordercase.sources.sampling import lowest_keys, random_keys
from bordercase.tree.fields import Category
from bordercase.tree.fit.pool import RIGHT, standing_of
from bordercase.tree.space import Space

# A value is common if this share of the rows have it. It is a little below the 5% that are
# promised, since shares are taken from a sample.
COMMON = 0.045
# The size of that sample. It is large, so that it finds a common value in a class where it is rare.
VALUE_ROWS = 100_000
# For each value and class, so many rows that have it are made sure to be among the candidates.
HOLDERS = 8
# What a value adds to the loss while no case of a class has it. Less trades coverage for fidelity.
VALUE_WEIGHT = 0.5


class CommonValues(NamedTuple):
    fields: tuple[tuple[Category, Ints], ...]  # each category with the codes of its common values
    shares: Array  # of the rows, for each of those values
    holders: Ints  # positions of rows that have them

    def held_by(self, rows: Predictions) -> Array:
        """Rows x values: whether the row has the value."""
        table = rows.items.fields
        held = [
            field.codes(table[field.name])[:, None] == codes
            for field, codes in self.fields
            if table is not None
        ]
        return np.hstack([np.empty((len(rows), 0), bool), *held])

    def costs(self, rows: Predictions) -> Floats:
        """Rows x values. Where the budget cannot hold every value, the commoner ones come first."""
        return np.asarray(~self.held_by(rows) * VALUE_WEIGHT * (1 + self.shares), np.float32)


def common_values(source: RowSource, space: Space, seed: int) -> CommonValues:
    categories = [each for each in space.fields if isinstance(each, Category)]
    if not (categories and source.schema.fields):
        return CommonValues((), np.empty(0), np.empty(0, int))

    def draw(chunk: Chunk) -> tuple[Ints, Array]:
        predicted = top_two(chunk.rows.decided).predicted
        strata = predicted * 3 + standing_of(chunk.rows, predicted)
        return strata, random_keys(seed, chunk.start, len(strata))

    count = len(source.classes)
    quotas = np.tile([1, 0.1, 0.5], count) * VALUE_ROWS / count
    sample = lowest_keys(source, draw, np.ceil(quotas).astype(int))
    rows, fields, shares = source.take(sample.positions), [], []
    assert rows.items.fields is not None
    for field in categories:
        codes = field.codes(rows.items.fields[field.name])
        share = np.bincount(codes, sample.weights, field.width)[:-1] / len(source)
        fields.append((field, np.flatnonzero(share >= COMMON)))
        shares.append(share[share >= COMMON])
    values = CommonValues(tuple(fields), np.concatenate(shares), np.empty(0, int))

    held, holders = values.held_by(rows), [values.holders]
    for stratum in np.unique(sample.strata[sample.strata % 3 == RIGHT]):
        own = np.flatnonzero(sample.strata == stratum)
        first = held[own] & (held[own].cumsum(axis=0) <= HOLDERS)
        holders.append(sample.positions[own[first.any(axis=1)]])
    return values._replace(holders=np.concatenate(holders))
