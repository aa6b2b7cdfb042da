"""What a tree passes on of itself, since this package cannot import it."""

from typing import NamedTuple, Protocol

from bordercase.base.arrays import Floats, Ints
from bordercase.kernels.search import search
from bordercase.kernels.top_two import top_two
from bordercase.kernels.tree_arrays import FlatTree, Found
from bordercase.rows.items import Items
from bordercase.rows.predictions import Predictions


class Space(Protocol):
    @property
    def name(self) -> str: ...

    def points(self, rows: Predictions) -> Floats: ...


class Known(NamedTuple):
    cases: Predictions
    flat: FlatTree
    space: Space
    training_rows: int

    def lean(self, rows: Predictions) -> Predictions:
        """The rows without items that no distance reads, so that taking some copies no image."""
        fields = rows.items.fields if self.space.name == "fields" else None
        return rows.replace(items=Items(fields=fields))

    def search(self, rows: Predictions) -> tuple[Floats, Found]:
        points = self.space.points(rows)
        return points, search(self.flat, points, top_two(rows.decided))


class Strangeness(NamedTuple):
    """What a method makes of some rows."""

    scores: Floats  # the higher, the stranger
    pools: Ints  # a row is compared with the holdout rows of its pool
    distances: int  # how many were computed
