"""The search for a tree: all at once, or family by family where the classes are many."""

import numpy as np

from bordercase.base.progress import advancing
from bordercase.kernels.tree_arrays import NONE
from bordercase.sources.protocol import RowSource
from bordercase.tree.fit.branches import fit_by_families
from bordercase.tree.fit.candidates import draw_candidates
from bordercase.tree.fit.chains import effort_for, improved, shape_of
from bordercase.tree.fit.probes import draw_probes
from bordercase.tree.fit.start import first_slots
from bordercase.tree.shape import NO_SHAPE, Shape
from bordercase.tree.space import Space

# With more classes than this, one search has too few probes a class to see what a case breaks.
MANY_CLASSES = 100


def fit(
    source: RowSource, space: Space, budget: int, seed: int, earlier: Shape = NO_SHAPE
) -> Shape:
    """`earlier` has the rows that are disclosed already, which are kept wherever they can be."""
    if space.name == "scores" and len(source.classes) > MANY_CLASSES:
        return fit_by_families(source, budget, seed, earlier)
    candidates, positions = draw_candidates(source, space, budget, seed, earlier.positions)
    has_case = candidates.typical > 0
    anchors = candidates.starts[:-1][has_case]
    if len(anchors) == 1:  # an edge joins two classes, so one class has only a root
        return Shape(positions[anchors], np.array([NONE]))
    budget, rng = min(budget, len(positions)), np.random.default_rng(seed)
    effort = effort_for(candidates, budget, len(earlier.positions) > 0)
    probes = draw_probes(source, space, has_case, effort.probes, rng)
    slots = first_slots(candidates, positions, probes, budget, earlier)
    advance = advancing("Choosing cases", 1)
    return shape_of(improved(slots, candidates, probes, effort, rng, advance), positions)
