"""Points at unit length, between which only the direction counts."""

import numpy as np

from bordercase.data.arrays import Array, Floats


def at_unit_length(points: Array) -> Floats:
    """A row of zeros stays as it is."""
    wide = points.astype(np.float64, order="C")
    wide /= np.maximum(np.sqrt(np.einsum("ij,ij->i", wide, wide)), 1e-300)[:, None]
    return wide.astype(np.float32)
