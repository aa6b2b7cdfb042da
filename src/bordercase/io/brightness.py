"""Which pixel values are black and white: decided once, for all the images of a set."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array

# Black and white after the normalisation that most pretrained image models expect.
IMAGENET = (np.array([[0.0], [1.0]]) - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
# How far resampling or noise may take a value beyond black or white.
OVERSHOOT = 0.1


class Brightness(NamedTuple):
    """The values of black and of white: one for each channel, or one for all."""

    black: Array
    white: Array

    @staticmethod
    def of(images: Sequence[Array]) -> "Brightness":
        """For images of height x width x channels. 0..1, 0..255 and -1..1 are kept as they are."""
        alike = len({image.shape[2] for image in images}) == 1
        ends = np.array([_ends(image, image.shape[2] if alike else 1) for image in images])
        lows, highs = np.fmin.reduce(ends[:, 0]), np.fmax.reduce(ends[:, 1])
        lows, highs = np.nan_to_num(lows), np.nan_to_num(highs)
        low, high = lows.min(), highs.max()
        if len(lows) == 3 and low < -OVERSHOOT:
            inward = (np.array([lows, highs]) - IMAGENET) * [[1], [-1]]
            if abs(inward.min()) < 0.005:  # within its bounds, and reaching one of them
                return Brightness(*IMAGENET)
        if low >= -1 - OVERSHOOT and high <= 1 + OVERSHOOT:
            low, high = (0 if low >= -OVERSHOOT else -1), 1
        elif low >= 0 and 64 <= high <= 255:  # below 64 it is a shorter scale, such as 0..16
            low, high = 0, 255
        elif low < 0 and np.ptp(lows) > 0 and np.ptp(highs) > 0 and (highs > lows).all():
            return Brightness(lows, highs)  # each channel was normalised by itself
        return Brightness(np.array([low]), np.array([high]))

    def as_bytes(self, pixels: Array) -> Array:
        black, white = self
        if len(black) != pixels.shape[2]:
            black, white = black.min(), white.max()
        shares = (pixels.astype(np.float32) - black) / np.where(white > black, white - black, 1)
        return np.asarray(np.round(np.nan_to_num(shares).clip(0, 1) * 255), np.uint8)


def _ends(image: Array, channels: int) -> tuple[Array, Array]:
    """Each channel's least and greatest finite value."""
    values = np.moveaxis(image, 2, 0).astype(np.float32, order="C").reshape(channels, -1)
    values[np.isinf(values)] = np.nan
    return np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
