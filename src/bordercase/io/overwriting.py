"""No output may take the place of an input, under any of its names."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bordercase.base.errors import InputError
from bordercase.io.folder import is_part, part_files


def check_apart(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    folders = [path for path in inputs if os.path.isdir(path) and part_files(path)]  # noqa: PTH112
    taken = [*inputs, *(part for folder in folders for part in part_files(folder))]
    for path in outputs:
        if any(_same(path, other) for other in taken):
            raise InputError(f"{path} is already an input or an output. Choose another name.")
        for folder in folders:
            if is_part(path.resolve(), folder.resolve()):
                raise InputError(
                    f"{path} would become a part of the input {folder}. Put it elsewhere."
                )
        taken.append(path)


def check_spares_images(outputs: Sequence[Path], images: Any) -> None:
    if images is None or images.dtype != object:
        return
    for path in filter(Path.exists, outputs):
        # Asking the disk about every image is slow. Only an image can be one under another name.
        names = "" if _is_image(path) else (path.name, path.resolve().name)
        files = {each for each in images if isinstance(each, str) and each.endswith(names)}
        if any(_same(path, Path(file)) for file in files):
            raise InputError(f"{path} is an image of the input's rows. Choose another name.")


def _is_image(path: Path) -> bool:
    from PIL import Image

    from bordercase.io.images import FILE_FORMATS

    try:
        Image.open(path, formats=FILE_FORMATS).close()
    except Image.DecompressionBombError:
        return True
    except (OSError, ValueError):
        return False
    return True


def _same(path: Path, other: Path) -> bool:
    try:
        return path.samefile(other)
    except (OSError, ValueError):
        return "\0" not in str(other) and os.path.realpath(path) == os.path.realpath(other)
