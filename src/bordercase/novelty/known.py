"""What a tree passes on of itself, since this package cannot import it."""

from typing import NamedTuple, Protocol

from bordercase.data.arrays import Floats, Ints
from bordercase.data.items import Items
from bordercase.data.predictions import Predictions
from bordercase.neighbors.flat import FlatTree, Found
from bordercase.neighbors.search import search
from bordercase.neighbors.top_two import top_two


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
