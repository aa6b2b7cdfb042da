"""Rows without ids are paired by position, unless something shows that they are in two orders."""

import numpy as np

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.change.opening import usual_id
from bordercase.rows.pandas_index import check_same_index
from bordercase.rows.predictions import Chunk
from bordercase.schema.values import ids_as_text
from bordercase.sources.protocol import ALL_BUT_IDS, RowSource


def check_one_order(old: RowSource, new: RowSource) -> None:
    # Rows that were read before they came here may have ids that were not taken as such.
    first, second = usual_id(old.schema), usual_id(new.schema)
    if first and second and first != second:
        sums = _key_sums(old)[first], _key_sums(new)[second]
        if _reordered(*sums):
            unread = listed(name for name in (first, second) if name != "id")
            raise InputError(
                f"The rows are in two orders, and {unread} was not read as their ids. Pass the "
                "files themselves, or read them with id_column=."
            )
    if set(old.schema.roles.row_keys) & set(new.schema.roles.row_keys):
        _check_shared_keys(_key_sums(old), _key_sums(new))
    if old[:0].index is not None and new[:0].index is not None:
        check_same_index(old[:].index, new[:].index)


def _check_shared_keys(old: dict[str, Array], new: dict[str, Array]) -> None:
    for name in old:
        if name in new and _reordered(old[name], new[name]):
            raise InputError(
                f"The rows have no ids, and both sides have the same values of {name!r} in another "
                f"order. If it tells the rows apart, pair them by it with --id-column {name} "
                f"(id_column=). If the rows are in one order, leave it out with --ignore {name}."
            )


def _reordered(old: Array, new: Array) -> bool:
    return bool(old[0] == new[0] and old[1] != new[1])


def _key_sums(side: RowSource) -> dict[str, Array]:
    """For each row key, a sum of its hashes that ignores their order, and one that does not."""
    has_ids = side.schema.has_ids

    def step(chunk: Chunk) -> Array:
        weights = 2 * np.arange(chunk.place.start, chunk.place.stop, dtype=np.uint64) + 1
        rows = chunk.rows
        keys = ids_as_text(rows.ids).hash().to_numpy()[:, None] if has_ids else rows.row_keys
        return np.asarray(np.stack([weights**0, weights]) @ keys)

    sums = np.sum(list(side.map_chunks(step, "Comparing the order", ALL_BUT_IDS)), axis=0)
    return dict(zip(["id"] if has_ids else side.schema.roles.row_keys, sums.T, strict=True))
