"""How alike rows look: each becomes a point of length 1, and near points look alike.

The points come from the rows' features, or are computed from their images or texts without a model.
"""

from bordercase.base.arrays import Floats
from bordercase.kernels.distance import at_unit_length
from bordercase.rows.image_descriptor import describe_images
from bordercase.rows.predictions import Predictions
from bordercase.rows.text_descriptor import describe_texts
from bordercase.schema.schema import Schema


def likeness_kinds(schema: Schema) -> tuple[str, ...]:
    """Which of "features", "images" and "texts" the rows have. The best comes first."""
    items = (kind for kind in ("images", "texts") if kind in schema.item_kinds)
    return ("features", *items) if schema.feature_count else tuple(items)


def embed(rows: Predictions, kind: str) -> Floats:
    """A point for each row. It is all zeros where the row lacks its item, or it cannot be read."""
    items = rows.items
    if kind == "features" and rows.features is not None:
        return at_unit_length(rows.features)
    if kind == "images" and items.images is not None:
        return describe_images(items.images, items.brightness)
    if kind == "texts" and items.texts is not None:
        return describe_texts(items.texts)
    raise LookupError(f"The rows have no {kind}.")
