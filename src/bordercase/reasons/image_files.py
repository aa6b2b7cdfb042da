"""Changed images as files, for a model that opens its images itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bordercase.reasons.columns import columns_of, like_column, with_columns

# The key in a PIL image's `info` that holds the path of the file that it is a changed copy of.
SOURCE = "bordercase_source"


@contextmanager
def as_files(batch: Any, key: Any) -> Iterator[Any]:
    """The batch with the path of a temporary PNG file for each image that came from a file."""
    [column] = columns_of(batch, [key])
    with TemporaryDirectory(prefix="bordercase-") as folder:
        paths = []
        for row, image in enumerate(column):
            image.save(path := Path(folder) / f"{row}.png", compress_level=0)
            paths.append(str(path) if isinstance(image.info[SOURCE], str) else path)
        yield with_columns(batch, {key: like_column(paths, column)})
