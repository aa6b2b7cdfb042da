"""One round of simulated annealing."""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array
from bordercase.kernels.compile import kernel
from bordercase.kernels.tree_arrays import NONE
from bordercase.tree.fit.candidates import Candidates
from bordercase.tree.fit.case_loss import EdgeLoss, case_term, change_in_cases
from bordercase.tree.fit.draft import ROW, Draft, end_move, is_sound
from bordercase.tree.fit.ledger import Ledger, enter_changes, open_ledger, probe_loss
from bordercase.tree.fit.moves import chance, propose
from bordercase.tree.fit.trial import try_move

# Making a move takes about as long as this many distances.
MOVE_WORK = 150
# How fast a case's rent follows the demand for slots, in heats per move.
RENT_STEP = 0.002


class Round(NamedTuple):
    work: int  # in distances, and not in seconds, so that a busy machine gives the same tree
    heat: float
    anchors: int  # the first slots, one for each class, which always hold a typical row
    spare: int  # slots to keep empty
    edges: EdgeLoss
    pinned: int = 0  # the first slots: a root and all its children, which stay as they are


@kernel
def anneal(
    draft: Draft, candidates: Candidates, ledger: Ledger, plan: Round, rent: float, dice: Array
) -> tuple[float, float]:
    """Try moves until the work is spent. Returns the loss, and the rent to go on with.

    Each case pays a rent, which rises until the least useful ones leave `plan.spare` slots free.
    That moves a case in two likely steps, out and in, where a single jump would seldom succeed.
    """
    open_ledger(ledger, draft)
    work, vacant = plan.work, 0
    for slot in range(len(draft.classes)):
        vacant += draft.now[ROW, slot] == NONE
    while work > 0:
        work -= MOVE_WORK
        rent = max(0.0, rent + plan.heat * (RENT_STEP if vacant < plan.spare else -RENT_STEP))
        propose(draft, candidates, ledger, plan.anchors, dice)
        changes = NONE
        if draft.edited[0] and is_sound(draft, plan.pinned):
            allowed = -plan.heat * np.log(1 - chance(dice))
            allowed -= change_in_cases(draft, candidates, plan.edges, rent)
            changes, spent = try_move(ledger, draft, allowed)
            work -= spent
        if changes != NONE:
            enter_changes(ledger, draft, changes)
            for at in range(1, draft.edited[0] + 1):
                vacant += draft.now[ROW, draft.edited[at]] == NONE
                vacant -= draft.kept[ROW, draft.edited[at]] == NONE
        end_move(draft, candidates, changes != NONE)
    loss = probe_loss(ledger)
    for slot in range(len(draft.classes)):
        loss += case_term(draft.now, candidates, slot, plan.edges, 0.0)
    return loss, rent
