"""The sample of Fashion-MNIST that ships with the package, and a small network to train on it.

Fashion-MNIST is by Han Xiao, Kashif Rasul and Roland Vollgraf at Zalando Research, under the MIT
licence in FASHION_MNIST_LICENSE. scripts/cut_demo_sample.py cuts the sample.
"""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from bordercase.base.arrays import Array
from bordercase.base.progress import advancing
from bordercase.rows.predictions import Predictions

IMAGES = Path(__file__).with_name("fashion_mnist_sample.npz")
# The sample's first rows are for training; the model never sees the others.
TRAINING_ROWS = 5000
CLASSES = (
    "T-shirt",
    "trouser",
    "pullover",
    "dress",
    "coat",
    "sandal",
    "shirt",
    "sneaker",
    "bag",
    "boot",
)


def read_sample() -> tuple[Array, Array]:
    """The images, and their labels as class names."""
    with np.load(IMAGES) as sample:
        return sample["images"], np.array(CLASSES)[sample["labels"]]


def train_network(images: Array, labels: Array) -> Any:
    advancing("Training a model", 1)(0)
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # it is stopped early on purpose
        return MLPClassifier((64,), max_iter=25, random_state=0).fit(pixels(images), labels)


def predict(model: Any, images: Array, labels: Array) -> Predictions:
    return Predictions.from_model(model, pixels(images), labels=labels, items=images)


def pixels(images: Array) -> Array:
    return images.reshape(len(images), -1) / np.float32(255)
