"""The demo's step on change: a second model, trained on labels that were spoilt on purpose."""

import numpy as np

import bordercase as bc
from bordercase.demo.model import scored, trained
from bordercase.demo.step import Setting, Step

SPOILT, WAS, BECOMES = 250, "sneaker", "sandal"


def retraining(setting: Setting) -> Step:
    size = len(setting.train)
    images, labels = setting.images[:size], setting.labels[:size].copy()
    own = np.flatnonzero(labels == WAS)
    labels[own[np.argsort(images[own].mean(axis=(1, 2)), kind="stable")[:SPOILT]]] = BECOMES
    rows = scored(trained(images, labels), setting.images, np.append(labels, setting.labels[size:]))
    train, new = rows[:size], rows[size:]
    updated = bc.build_tree(train, previous=setting.tree)
    return Step(
        f"To stage a bad update, the {SPOILT} faintest {WAS}s of the training rows were "
        f"deliberately relabelled “{BECOMES}”, and a second model was trained on them.",
        {
            "diff.html": bc.compare(setting.new, new, old_train=setting.train, new_train=train),
            "tree_diff.html": bc.compare_trees(setting.tree, updated),
        },
    )
