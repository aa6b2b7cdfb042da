"""Each class's one-against-all max-margin plane, and a row's distance to that of its class."""

import warnings
from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array
from bordercase.base.threads import in_parallel
from bordercase.kernels.top_two import top_two
from bordercase.rows.predictions import Predictions
from bordercase.sources.protocol import RowSource
from bordercase.sources.sampling import draw_by_margin
from bordercase.tree.space import Space

# Rows that the planes are fitted on. Those near a boundary, which decide a plane, come first.
ROWS = 4000
# Smaller coordinates are taken as 0, which the solver skips: most of a many-class row.
NEGLIGIBLE = 1e-4


class Planes(NamedTuple):
    normals: Array  # of length 1, one for each class
    offsets: Array

    def distances(self, rows: Predictions, space: Space) -> Array:
        own = top_two(rows.decided).predicted
        along = np.einsum("ij,ij->i", space.points(rows), self.normals[own])
        return np.asarray(np.abs(along + self.offsets[own]))


def fit_planes(source: RowSource, space: Space, seed: int) -> Planes:
    from scipy.sparse import csr_matrix
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    rows, weights = draw_by_margin(source, ROWS, seed)
    points, own = space.points(rows), top_two(rows.decided).predicted
    sparse = csr_matrix(np.where(np.abs(points) < NEGLIGIBLE, 0, points), dtype=np.float64)

    def plane(c: int) -> Array:
        if len(np.unique(own == c)) < 2:
            return np.zeros(space.width + 1)
        svm = LinearSVC(dual=False, tol=1e-3, random_state=0).fit(sparse, own == c, weights)
        return np.asarray(np.append(svm.coef_, svm.intercept_) / (np.linalg.norm(svm.coef_) or 1))

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the planes only order the rows
        planes = np.array(list(in_parallel(plane, range(len(source.classes)))))
    return Planes(planes[:, :-1], planes[:, -1])
