"""Outputs of a made-up model of any size, with groups of look-alike classes, as on ImageNet."""

import numpy as np

import bordercase as bc

GROUP = 8  # classes that look alike
BLOCK = 2000  # rows made at a time


def logits_and_labels(rows: int, classes: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """At 1,000 classes the model is right on about 78% of rows, and about as sure as that."""
    model, rng = np.random.default_rng(classes), np.random.default_rng([classes, seed])
    groups = model.integers(max(1, classes // GROUP), size=classes)
    ease = model.uniform(0.75, 1.25, classes)
    labels = rng.integers(classes, size=rows)
    logits = rng.standard_normal((rows, classes), np.float32)
    for start in range(0, rows, BLOCK):
        block, own = logits[start : start + BLOCK], labels[start : start + BLOCK]
        clarity = rng.gamma(9, 1 / 9, len(own)) * ease[own]
        alike = groups[own, None] == groups
        block *= np.where(alike, 2.2, 1.3)
        block += alike * (5.5 * clarity[:, None])
        block[np.arange(len(own)), own] += 5.6 * clarity
        block *= 1.15
    return logits, labels


def features_of(logits: np.ndarray, dimensions: int, dtype: str, seed: int) -> np.ndarray:
    """An embedding that the logits can be read from, with noise, after a ReLU."""
    classes = logits.shape[1]
    weights = np.random.default_rng(dimensions).standard_normal((classes, dimensions), np.float32)
    features = (logits - logits.mean(axis=1, keepdims=True)) @ weights
    noise = np.random.default_rng(seed).standard_normal(features.shape, np.float32)
    return np.maximum(features / features.std() + noise / 2, 0).astype(dtype)


def made_up(
    rows: int, classes: int, seed: int = 0, dimensions: int = 0, dtype: str = "float32"
) -> bc.Predictions:
    logits, labels = logits_and_labels(rows, classes, seed)
    features = features_of(logits, dimensions, dtype, seed) if dimensions else None
    return bc.Predictions(logits, labels=labels, features=features, kind="logits")
