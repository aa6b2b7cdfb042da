"""The `plain` builder (Mathy et al. 2015): rows are offered in random order."""

from bordercase.kernels.compile import kernel
from bordercase.sources.protocol import RowSource
from bordercase.sources.sampling import random_keys
from bordercase.tree.growth import Growing, Segment, grow, offer, queue_by
from bordercase.tree.shape import Shape
from bordercase.tree.space import Space


def plain(source: RowSource, space: Space, budget: int, seed: int) -> Shape:
    queue = queue_by(lambda chunk: random_keys(seed, chunk.start, len(chunk.rows)), source)
    return grow(source, space, queue, budget, _offer_each)


@kernel
def _offer_each(tree: Growing, segment: Segment) -> None:
    for i in range(len(segment.points)):
        offer(tree, segment, i)
