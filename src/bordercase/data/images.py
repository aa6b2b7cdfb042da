"""Any image (an array, a PIL image, a file) as a small PNG of its pixels and nothing else."""

import io
import os
import warnings
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from bordercase.data.arrays import Array
from bordercase.data.errors import InputError

if TYPE_CHECKING:
    from PIL import Image

# The longest side that is kept. Larger shows more detail, and discloses more of it.
THUMBNAIL = 256
MAX_PIXELS = 80_000_000
FILE_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "AVIF")
SUFFIXES = r"(?i)\.(png|jpe?g|jfif|webp|gif|bmp|tiff?|p[pgb]m|avif|hei[cf]|jp2|jxl|dcm|svg)$"
CHANNELS = (1, 3, 4)


@dataclass(frozen=True)
class Picture:
    """An image as PNG bytes, at most 256 pixels a side."""

    png: bytes = field(repr=False)
    width: int
    height: int

    def image(self) -> "Image.Image":
        from PIL import Image

        try:
            return Image.open(io.BytesIO(self.png), formats=["PNG"]).copy()
        except (OSError, ValueError, SyntaxError) as error:
            raise InputError(f"An image in the tree is damaged: {error}.") from None

    def _repr_png_(self) -> bytes:
        return self.png


def picture_of(source: Any, row: object) -> Picture:
    """The picture of one row's image. `row` names it if the image cannot be read."""
    from PIL import Image, UnidentifiedImageError

    if isinstance(source, Picture):
        return source
    is_file = isinstance(source, str | os.PathLike)
    try:
        if is_file:
            with warnings.catch_warnings():
                warnings.simplefilter("error", Image.DecompressionBombWarning)
                with Image.open(source, formats=FILE_FORMATS) as opened:
                    opened.draft(None, (THUMBNAIL, THUMBNAIL))
                    pixels = _upright_pixels(opened)
        else:
            pixels = _upright_pixels(source) if isinstance(source, Image.Image) else source
        image = Image.fromarray(_as_bytes(_channels_last(np.asarray(pixels))))
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        problem = f"it has more than {MAX_PIXELS:,} pixels. Scale it down"
    except UnidentifiedImageError:
        problem = f"it is not an image in any of the formats {', '.join(FILE_FORMATS)}"
    except (OSError, ValueError, TypeError, SyntaxError) as error:
        problem = getattr(error, "strerror", None) or str(error)
    else:
        image.thumbnail((THUMBNAIL, THUMBNAIL), Image.Resampling.LANCZOS)
        image.save(buffer := io.BytesIO(), "PNG")
        return Picture(buffer.getvalue(), *image.size)
    named = f" {os.fspath(source)!r}" if is_file else ""
    raise InputError(f"The image{named} of row {row!r} cannot be read: {problem}.")


def _upright_pixels(image: "Image.Image") -> Array:
    from PIL import Image, ImageOps

    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    image = ImageOps.exif_transpose(image)
    if image.mode not in ("L", "RGB", "F") and not image.mode.startswith("I"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return np.asarray(image)


def _channels_last(pixels: Array) -> Array:
    if pixels.ndim == 3 and pixels.shape[2] not in CHANNELS and pixels.shape[0] in CHANNELS:
        pixels = np.moveaxis(pixels, 0, 2)
    if not pixels.size or not (pixels.ndim == 2 or pixels.shape[2:] in [(1,), (3,), (4,)]):
        raise ValueError(f"its shape {pixels.shape} is not height x width with 1, 3 or 4 channels")
    return pixels[:, :, 0] if pixels.shape[2:] == (1,) else pixels


def _as_bytes(pixels: Array) -> Array:
    """Values in 0..1 or 0..255 keep their brightness; any other range is stretched to fit."""
    if pixels.dtype == np.uint8:
        return pixels
    values = pixels.astype(np.float32)
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0, 0)
    if low >= -0.1 and high <= 1.1:
        low, high = 0, 1
    elif low >= 0 and 64 <= high <= 255:  # below 64 it is a shorter scale, such as 0..16
        low, high = 0, 255
    scaled = (np.nan_to_num(values, nan=low).clip(low, high) - low) / ((high - low) or 1)
    return np.asarray(np.round(scaled * 255), np.uint8)
