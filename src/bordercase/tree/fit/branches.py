"""`fit` for the scores of many classes: a trunk that sends each row to its class, then branches.

Rows of one family never reach the branches of another, so each family's are searched for apart,
among a few dozen scores and with many more probes than one search could give each class.
"""

from collections.abc import Callable

import numpy as np

from bordercase.base.arrays import Ints
from bordercase.base.progress import advancing
from bordercase.kernels.tree_arrays import NONE
from bordercase.sources.protocol import RowSource
from bordercase.tree.fit.candidates import Candidates, draw_candidates
from bordercase.tree.fit.chains import effort_for, improved
from bordercase.tree.fit.draft import ROW
from bordercase.tree.fit.families import COLUMNS, Family, families_of
from bordercase.tree.fit.graft import Graft, graft_of
from bordercase.tree.fit.probes import draw_probes
from bordercase.tree.fit.trunk import choose_anchors
from bordercase.tree.shape import Shape
from bordercase.tree.space import Space

# Up to this many families each get the work of a whole search; then it falls with the square root.
FULL_FAMILIES = 4
SPACE = Space("scores", 1 + COLUMNS)


def fit_by_families(source: RowSource, budget: int, seed: int, earlier: Shape) -> Shape:
    """The root is of the first family."""
    families = families_of(source, seed, earlier.positions)
    sizes = np.array([len(family.classes) for family in families])
    drawn = [
        _candidates(family, int(budget * size // sizes.sum()), seed, earlier)
        for family, size in zip(families, sizes, strict=True)
    ]
    tops = np.concatenate([family.rows.decided.max(axis=1) for family in families])
    trunk = choose_anchors([candidates for candidates, _ in drawn], tops)
    rows = np.array([len(positions) for _, positions in drawn])
    further = _dealt(budget - sizes.sum(), sizes, np.where(sizes > 1, rows - sizes, 0))

    rng, advance = np.random.default_rng(seed), advancing("Choosing cases", len(families))
    share, updating = min(1, FULL_FAMILIES / len(families)) ** 0.5, len(earlier.positions) > 0
    parts = []
    for number, family in enumerate(families):
        graft = graft_of(*drawn[number], trunk[number], further[number], earlier, number == 0)
        slots = graft.slots
        if further[number]:
            slots = _searched(family, graft, share, updating, rng, advance)
        else:
            advance(1)
        parts.append(_cases(family, graft, slots))
    return _joined(np.concatenate(parts, axis=1))


def _candidates(family: Family, budget: int, seed: int, earlier: Shape) -> tuple[Candidates, Ints]:
    """The scores that were left out count as one coordinate, in which no probe has anything."""
    disclosed = np.flatnonzero(np.isin(family.positions, earlier.positions))
    candidates, rows = draw_candidates(family.rows, SPACE, budget, seed, disclosed)
    candidates.points[:, 0] = family.outside[rows]
    return candidates, family.positions[rows]


def _dealt(slots: int, sizes: Ints, most: Ints) -> Ints:
    """Slots for each family by its size, but no more than its `most`."""
    shares, classes = np.zeros_like(sizes), sizes.sum()
    for at in np.argsort(most / sizes, kind="stable"):
        shares[at] = min(most[at], int(slots) * int(sizes[at]) // int(classes))
        slots, classes = slots - shares[at], classes - sizes[at]
    return shares


def _searched(
    family: Family,
    graft: Graft,
    share: float,
    updating: bool,
    rng: np.random.Generator,
    advance: Callable[[float], None],
) -> Ints:
    effort = effort_for(graft.candidates, graft.slots.shape[1], updating)
    effort = effort._replace(work=effort.work * share, pinned=graft.pinned)
    has_case = np.append(False, graft.candidates.typical[1:] > 0)
    probes = draw_probes(family.rows, SPACE, has_case, effort.probes, rng, partial=True)
    return improved(graft.slots, graft.candidates, probes, effort, rng, advance)


def _cases(family: Family, graft: Graft, slots: Ints) -> Ints:
    """A line each for the cases' classes, positions, and parents' positions (NONE: the root)."""
    rows, parents = slots[:, (slots[ROW] != NONE) & (graft.positions[slots[ROW]] != NONE)]
    above = np.where(parents == NONE, NONE, graft.positions[slots[ROW, parents]])
    return np.stack(
        [family.classes[graft.candidates.classes[rows] - 1], graft.positions[rows], above]
    )


def _joined(cases: Ints) -> Shape:
    """The root stays first. The others go by class, since ties go to the earlier case and class."""
    _, positions, above = cases[:, np.append(0, 1 + np.argsort(cases[0, 1:], kind="stable"))]
    place = {position: at for at, position in enumerate(positions.tolist())} | {NONE: 0}
    return Shape(positions, np.array([NONE, *(place[each] for each in above[1:].tolist())]))
