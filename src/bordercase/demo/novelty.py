"""The demo's step on novelty: a model that never saw a bag meets some."""

import numpy as np

import bordercase as bc
from bordercase.base.formatting import percent
from bordercase.demo.model import scored, trained
from bordercase.demo.step import Setting, Step

UNSEEN = "bag"
# Of the known rows, the first are for training, the next are held out, and the rest are new.
TRAINING_ROWS, HOLDOUT_ROWS = 3000, 1400
UNSEEN_ROWS = 150
# Two a class are enough to show beside the flagged rows, and quicker to choose than the usual five.
CASES = 18


def novelty(setting: Setting) -> Step:
    images, labels = setting.images, setting.labels
    known, unseen = np.flatnonzero(labels != UNSEEN), np.flatnonzero(labels == UNSEEN)
    train, holdout, ordinary = np.split(known, [TRAINING_ROWS, TRAINING_ROWS + HOLDOUT_ROWS])
    rows = scored(trained(images[train], labels[train]), images, labels)
    tree = bc.build_tree(rows[train], holdout=rows[holdout], max_cases=CASES)
    new = np.union1d(ordinary, unseen[:UNSEEN_ROWS])
    # Rows that arrive have no labels yet. Here they serve only to mark the answer.
    flags = tree.novelty(rows[new].with_labels(None))
    is_unseen = labels[new] == UNSEEN
    return Step(
        f"A second network was trained without any {UNSEEN}, and {UNSEEN_ROWS} were mixed into "
        f"{len(ordinary):,} other images. From its scores alone, "
        f"{percent(flags.novel[is_unseen].mean())} of them are flagged, and "
        f"{percent(flags.novel[~is_unseen].mean(), 1)} of the others.",
        {"novelty.html": flags},
    )
