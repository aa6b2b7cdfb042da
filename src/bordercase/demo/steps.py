"""The demo's steps. Each runs one job, and gives its pages."""

from collections.abc import Mapping
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

import bordercase as bc
from bordercase.base.arrays import Array
from bordercase.base.formatting import percent
from bordercase.demo.sample import pixels, predict, train_network
from bordercase.reasons.explainer import ALTERNATIVES
from bordercase.report.pages import indexed_page
from bordercase.result import Result
from bordercase.rows.predictions import Predictions
from bordercase.tree.tree import Tree

INDEX = "index.html"

# The pair whose boundary is shown: easy for anyone to judge by eye.
PAIR = ("sneaker", "boot")
PAIRS = 6
# The rows among which one is looked for that each alternative carries across that boundary.
TRIED_ROWS = 16

SPOILT, WAS, BECOMES = 250, "sneaker", "sandal"

UNSEEN = "bag"
# Of the known rows, the first are for training, the next are held out, and the rest are new.
KNOWN_ROWS, HOLDOUT_ROWS = 3000, 1400
UNSEEN_ROWS = 150
# Two a class are enough to show beside the flagged rows, and quicker to choose than the usual five.
CASES = 18

PLANTED_SHARE = 0.05
# The classes of the stream.
FROM_THE_START, LATE = ("trouser", "sneaker", "T-shirt"), "boot"


class FirstModel(NamedTuple):
    """The network that the steps start from: its images, its predictions and its tree."""

    network: Any
    images: Array  # the whole sample, the training rows first
    labels: Array
    train: Predictions
    new: Predictions
    tree: Tree


class Page(NamedTuple):
    title: str
    sentence: str
    html: str


class Step:
    """What a step leaves. It is only text, so another process can send it.

    Args:
        about: What was done, and anything that was staged for it.
        results: By the file name of their pages. The first is the step's answer.
    """

    def __init__(self, about: str, results: Mapping[str, Result]) -> None:
        self.about = about
        self.pages = {
            name: Page(result.title, result.sentence, indexed_page(result, INDEX))
            for name, result in results.items()
        }


def explaining(first: FirstModel) -> Step:
    """The tree, and predictions explained with it and checked on the network."""
    tree, train, new, size = first.tree, first.train, first.new, len(first.train)
    evaluation, images = tree.evaluate(new), first.images[size:]
    explained: Any = tree.explain(
        pixels(images), model=first.network, ids=new.ids, labels=new.labels, items=images
    )
    plain_ones = (
        one
        for one in explained
        if (one.runner_up, one.predicted) == PAIR and not (one.contested or one.caveats)
    )
    telling = (
        one
        for one in islice(plain_ones, TRIED_ROWS)
        if [way["becomes"] for way in one.alternatives] == [one.runner_up] * ALTERNATIVES
    )
    return Step(
        f"A small neural network was trained on {len(train):,} Fashion-MNIST images, and is right "
        f"on {percent(1 - evaluation.model_error)} of {len(new):,} others. A tree of {len(tree)} "
        f"training images agrees with it on {percent(evaluation.fidelity, 1)} of those.",
        {
            "explanation.html": next(telling, explained[0]),
            "tree.html": tree,
            "explanations.html": explained,
            "boundary.html": tree.boundary(*PAIR, rows=train, model=first.network, max_pairs=PAIRS),
            "evaluation.html": evaluation,
        },
    )


def retraining(first: FirstModel) -> Step:
    """A second model, trained on labels that were spoilt on purpose."""
    size = len(first.train)
    images, labels = first.images[:size], first.labels[:size].copy()
    own = np.flatnonzero(labels == WAS)
    labels[own[np.argsort(images[own].mean(axis=(1, 2)), kind="stable")[:SPOILT]]] = BECOMES
    rows = predict(
        train_network(images, labels), first.images, np.append(labels, first.labels[size:])
    )
    train, new = rows[:size], rows[size:]
    updated = bc.build_tree(train, previous=first.tree)
    return Step(
        f"To stage a bad update, the {SPOILT} faintest {WAS}s of the training rows were "
        f"deliberately relabelled “{BECOMES}”, and a second model was trained on them.",
        {
            "diff.html": bc.compare(first.new, new, old_train=first.train, new_train=train),
            "tree_diff.html": bc.compare_trees(first.tree, updated),
        },
    )


def novelty(images: Array, labels: Array) -> Step:
    """A model that never saw a bag meets some."""
    known, unseen = np.flatnonzero(labels != UNSEEN), np.flatnonzero(labels == UNSEEN)
    train, holdout, ordinary = np.split(known, [KNOWN_ROWS, KNOWN_ROWS + HOLDOUT_ROWS])
    rows = predict(train_network(images[train], labels[train]), images, labels)
    tree = bc.build_tree(rows[train], holdout=rows[holdout], max_cases=CASES)
    new = np.union1d(ordinary, unseen[:UNSEEN_ROWS])
    # Rows that arrive have no labels yet. Here they serve only to mark the answer.
    flags = tree.novelty(rows[new].with_labels(None))
    is_unseen = labels[new] == UNSEEN
    return Step(
        f"A second network was trained without any {UNSEEN}, and {UNSEEN_ROWS} were mixed into "
        f"{len(ordinary):,} other images. By their looks and its scores, "
        f"{percent(flags.novel[is_unseen].mean())} of them are flagged, and "
        f"{percent(flags.novel[~is_unseen].mean(), 1)} of the others.",
        {"novelty.html": flags},
    )


def audit(first: FirstModel) -> Step:
    """Wrong labels are planted among the new rows, and then looked for."""
    new, rng = first.new, np.random.default_rng(0)
    classes, codes = np.array(new.classes), np.array(new.label_codes)
    planted = rng.choice(len(new), round(PLANTED_SHARE * len(new)), replace=False)
    codes[planted] = (codes[planted] + rng.integers(1, len(classes), len(planted))) % len(classes)
    audited = bc.audit_labels(
        bc.Predictions(new.proba, classes, labels=classes[codes], ids=new.ids, items=new.items)
    )
    return Step(
        f"For the audit, {len(planted):,} wrong labels were planted at random among the "
        f"{len(new):,} images that the network never saw. {audited.suspect[planted].sum():,} of "
        "them are among its suspects.",
        {"audit.html": audited},
    )


def streaming(images: Array, labels: Array) -> Step:
    """Garments known by two measurements, with two changes staged on the way."""
    place = np.linspace(0, 1, len(labels))
    chosen = np.isin(labels, FROM_THE_START) | ((labels == LATE) & (place > 1 / 3))
    renamed = np.where((labels == "sneaker") & (place > 2 / 3), "trainer", labels)
    ink = images[chosen].astype(float)
    features = {"width": _extent(ink.sum(axis=1)), "height": _extent(ink.sum(axis=2))}
    run = bc.stream.Monitor(min_gap=100).run(features, renamed[chosen])
    return Step(
        f"For the stream, {run.rows:,} garments arrive one by one, known only by their width and "
        "height. Staged: boots appear after a third, and sneakers become trainers after two.",
        {"stream.html": run},
    )


def _extent(profiles: Array) -> Array:
    """The standard deviation of the ink along one axis, in pixels."""
    shares, pixels = profiles / profiles.sum(axis=1, keepdims=True), np.arange(profiles.shape[1])
    return np.asarray(np.sqrt(shares @ pixels**2 - (shares @ pixels) ** 2))
