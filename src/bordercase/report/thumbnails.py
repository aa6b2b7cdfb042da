"""Pictures at the size that a page shows them."""

import base64
import io
from functools import lru_cache
from typing import NamedTuple

from bordercase.io.images import Picture

# Up to this side a picture is shown as its own square pixels, and never smoothed or compressed.
TINY = 64
JPEG_QUALITY = 82


class Thumbnail(NamedTuple):
    uri: str
    crisp: bool


@lru_cache(maxsize=512)
def thumbnail(picture: Picture, side: int) -> Thumbnail:
    crisp = max(picture.width, picture.height) <= TINY
    kind, data = "png", picture.png
    if not crisp:
        image = picture.image()
        image.thumbnail((side, side))
        kind = "jpeg" if image.mode in ("L", "RGB") else "png"
        image.save(buffer := io.BytesIO(), kind, quality=JPEG_QUALITY)
        data = buffer.getvalue()
    return Thumbnail(data_uri(kind, data), crisp)


def data_uri(kind: str, image: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"
