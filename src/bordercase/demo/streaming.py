"""The demo's stream: garments known by two measurements, with two changes staged on the way."""

import numpy as np

import bordercase as bc
from bordercase.base.arrays import Array
from bordercase.demo.steps import Step

FROM_THE_START, LATE = ("trouser", "sneaker", "T-shirt"), "boot"


def streaming(images: Array, labels: Array) -> Step:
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
