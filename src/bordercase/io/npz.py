"""NumPy files as named arrays. Nothing is ever unpickled."""

import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import Any

from numpy.lib.format import read_array

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError
from bordercase.base.limits import check_unpacked


@contextmanager
def open_arrays(path: Path) -> Iterator[dict[str, Callable[[], Array]]]:
    """For each array of the file, a function that reads it. A bare .npy is `scores`."""
    try:
        if path.suffix.lower() == ".npy":
            yield {"scores": partial(_read, "scores", partial(path.open, "rb"))}
            return
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
            check_unpacked(unpacked, path.stat().st_size)
            members = {name.removesuffix(".npy"): name for name in archive.namelist()}
            yield {
                key: partial(_read, key, partial(archive.open, at)) for key, at in members.items()
            }
    except InputError:
        raise
    except (ValueError, EOFError, MemoryError, TokenError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"It is damaged, or not a NumPy file: {error}.") from None


def _read(name: str, opener: Callable[[], Any]) -> Array:
    with opener() as file:
        try:
            return read_array(file, allow_pickle=False)
        except ValueError as error:
            if "allow_pickle" not in str(error):
                raise
    raise InputError(
        f"The array {name!r} holds Python objects, which are never unpickled. "
        "Save it as numbers or text, for example with .astype(str)."
    )
