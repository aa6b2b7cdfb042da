"""The demo's model: a small neural network, trained on the spot."""

import warnings
from typing import Any

import numpy as np

from bordercase.base.arrays import Array
from bordercase.base.progress import advancing
from bordercase.rows.predictions import Predictions

# The sample's first rows are for training; the model never sees the others.
TRAINING_ROWS = 5000


def trained(images: Array, labels: Array) -> Any:
    advancing("Training a model", 1)(0)
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # it is stopped early on purpose
        return MLPClassifier((64,), max_iter=25, random_state=0).fit(pixels(images), labels)


def scored(model: Any, images: Array, labels: Array) -> Predictions:
    return Predictions.from_model(model, pixels(images), labels=labels, items=images)


def pixels(images: Array) -> Array:
    return images.reshape(len(images), -1) / np.float32(255)
