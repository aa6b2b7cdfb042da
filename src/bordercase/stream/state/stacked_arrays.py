"""Named arrays as the members of an archive.

A state may have a dozen arrays for each of thousands of updates, and each member takes time. So the
arrays `updates/0/seen`, `updates/1/seen` and so on are stored end to end as `updates/seen.npy`,
with their shapes in `updates/seen.shapes.npy`.
"""

import io
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from bordercase.base.arrays import Array

SHAPES = ".shapes.npy"


def as_members(arrays: Mapping[str, Array]) -> dict[str, bytes]:
    """The numbered arrays of one name must come in their order, and be of one type."""
    members, stacks = {}, defaultdict(list)
    for path, array in arrays.items():
        folder, *number, name = path.split("/")
        if number:
            stacks[f"{folder}/{name}"].append(array)
        else:
            members[f"{path}.npy"] = _npy_bytes(array)
    for path, stack in stacks.items():
        joined = np.frombuffer(b"".join(array.tobytes() for array in stack), stack[0].dtype)
        members[f"{path}.npy"] = _npy_bytes(joined)
        members[path + SHAPES] = _npy_bytes(np.array([array.shape for array in stack]))
    return members


def as_arrays(members: Mapping[str, bytes]) -> dict[str, Array]:
    """Raises ValueError if the shapes do not fit."""
    arrays = {}
    for member, data in members.items():
        if member.endswith(SHAPES) or not member.endswith(".npy"):
            continue
        path, array = member.removesuffix(".npy"), _loaded(data)
        if path + SHAPES not in members:
            arrays[path] = array
            continue
        (folder, name), shapes = path.split("/"), _loaded(members[path + SHAPES])
        pieces = np.split(array, shapes.prod(axis=1).cumsum()[:-1])
        for n, (piece, shape) in enumerate(zip(pieces, shapes, strict=True)):
            arrays[f"{folder}/{n}/{name}"] = piece.reshape(shape)
    return arrays


def _npy_bytes(array: Array) -> bytes:
    np.save(buffer := io.BytesIO(), array, allow_pickle=False)
    return buffer.getvalue()


def _loaded(data: bytes) -> Array:
    return np.asarray(np.load(io.BytesIO(data), allow_pickle=False))
