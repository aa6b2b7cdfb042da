"""A made-up model, with rows of the classes that it knows and of two that it has never seen."""

import numpy as np
import samples

import bordercase as bc

CLASSES = ["cat", "dog", "fox", "owl", "bee", "elk"]
WIDTH = 12
_MIDDLES = np.linalg.qr(np.random.default_rng(7).normal(size=(WIDTH, WIDTH)))[0][: len(CLASSES)]
# The model is as sure of these as of known rows, but ranks the other classes unusually.
_STRANGERS = np.array([[1.2, 0.6, -0.9, 0, 0.5, -0.8], [-0.8, -0.9, 0.6, 1.2, -0.7, 0.5]])


def outputs(count, seed, stranger=None, sureness=1.5):
    """Logits and features."""
    rng = np.random.default_rng(seed)
    known = np.eye(len(CLASSES))[rng.integers(len(CLASSES), size=count)]
    middles = known if stranger is None else _STRANGERS[stranger]
    features = 9 * middles @ _MIDDLES + rng.normal(size=(count, WIDTH))
    return (sureness * features @ _MIDDLES.T).astype(np.float32), features


def proba(count, seed, **options):
    return samples.softmax(outputs(count, seed, **options)[0].astype(float))


def rows(count, seed, strangers=(), with_features=False, **options):
    """`count` known rows, and after them as many of each unseen class as `strangers` says."""
    parts = [outputs(count, seed), *(outputs(n, seed + 50, k) for k, n in enumerate(strangers))]
    logits, features = map(np.concatenate, zip(*parts, strict=True))
    return bc.Predictions(logits, CLASSES, features=features if with_features else None, **options)


def build(train, holdout, **options):
    """With the quickest builder: which rows are cases matters little here."""
    return bc.build_tree(train, holdout=holdout, **{"method": "plain", "max_cases": 40} | options)
