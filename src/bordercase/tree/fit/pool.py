"""The rows that were drawn as possible cases, and which rows may be."""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Ints
from bordercase.rows.predictions import Predictions
from bordercase.schema.classes import MISSING

# A row's standing: the model gets it right (or it has no label), wrong, or it may not be shared.
RIGHT, WRONG, WITHHELD = range(3)


class Pool(NamedTuple):
    rows: Predictions
    positions: Ints  # among all the training rows
    classes: Ints
    weights: Array  # how many rows each stands for


def standing_of(rows: Predictions, predicted: Ints) -> Ints:
    standing = np.zeros(len(rows), np.int32)
    if (codes := rows.label_codes) is not None:
        standing += (codes != predicted) & (codes != MISSING)
    if rows.shareable is not None:
        standing[~rows.shareable] = WITHHELD
    return standing
