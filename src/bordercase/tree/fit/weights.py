"""What each measure counts for in `fit`'s loss, in each space. One set serves all data."""

from typing import NamedTuple

USUAL_NEAR = 0.35


class Weights(NamedTuple):
    # A descent that ends in another class. Its share is taken among the contested queries and among
    # the others, and both count this much.
    miss: float = 18.0
    # Contested queries' distances to their support and rival, and to their final case.
    near: float = 5.4
    final: float = 2.5
    # The other queries' distance to their support. In scores they crowd into one corner a class; in
    # features and fields they vary, and need cases of their own.
    typical: float = 0.8
    median_edge: float = 4.8
    # These multiply the candidates' prices and the temperatures, to keep up with the other terms.
    prices: float = 1.0
    heat: float = 1.0
    # Multiplies the work of the search.
    effort: float = 1.0
    # `near` is multiplied by the tree's present distance over USUAL_NEAR, to this power. Then a
    # model whose boundaries are soon covered has more cases left for other aims.
    near_power: float = 0.0

    def at(self, near: float) -> "Weights":
        """For a tree whose contested queries are this far from their supports and rivals."""
        return self._replace(near=self.near * (near / USUAL_NEAR) ** self.near_power)


WEIGHTS = {
    "scores": Weights(),
    "features": Weights(typical=5.0),
    "fields": Weights(miss=36.0, typical=5.0, prices=3.0, heat=2.0),
    # Most edges here only hang a typical case in the tree, so their median says nothing.
    "likeness": Weights(
        miss=48.0, near=36.0, median_edge=0.0, prices=7.0, heat=2.5, effort=1.5, near_power=2.5
    ),
}
