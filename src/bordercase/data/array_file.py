"""NumPy files as named arrays. Nothing is ever unpickled."""

import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from tokenize import TokenError

import numpy as np

from bordercase.data.arrays import Array
from bordercase.data.errors import InputError


def read_arrays(path: Path, wanted: Callable[[list[str]], list[str]]) -> dict[str, Array]:
    """The arrays that `wanted` picks from the names in the file. A bare .npy is `scores`."""
    name = "scores"
    try:
        with path.open("rb") as file:
            if path.suffix.lower() == ".npy":
                wanted([name])
                return {name: np.lib.format.read_array(file, allow_pickle=False)}
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = {}
                for name in wanted(archive.files):
                    arrays[name] = np.asarray(archive[name])
                return arrays
    except InputError:
        raise
    except (ValueError, EOFError, MemoryError, TokenError, zipfile.BadZipFile, zlib.error) as error:
        if "allow_pickle" in str(error):
            raise InputError(
                f"The array {name!r} holds Python objects, which are never unpickled. "
                "Save it as numbers or text, for example with .astype(str)."
            ) from None
        raise InputError(f"It is damaged, or not a NumPy file: {error}.") from None
