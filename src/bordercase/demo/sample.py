"""The sample of Fashion-MNIST that ships with the package.

Fashion-MNIST is by Han Xiao, Kashif Rasul and Roland Vollgraf at Zalando Research, under the MIT
licence in FASHION_MNIST_LICENSE. scripts/cut_demo_sample.py cuts the sample.
"""

from pathlib import Path

import numpy as np

from bordercase.base.arrays import Array

IMAGES = Path(__file__).with_name("fashion_mnist_sample.npz")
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


def write_sample(images: Array, labels: Array) -> None:
    np.savez_compressed(IMAGES, images=images, labels=labels)
