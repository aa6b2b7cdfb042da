"""The rows that a monitor keeps, in the form that its models take them."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bordercase.base.arrays import Array, Ints, Mask
from bordercase.schema.named_columns import Columns, columns_as_dicts, dicts_as_columns, is_id
from bordercase.stream.learner.encoding import FeatureEncoder


class EncodedRows(NamedTuple):
    """Rows of a `CasePair`."""

    values: Array
    encoder: FeatureEncoder

    def columns(self) -> Columns:
        return self.encoder.decode(self.values)

    def take(self, places: Ints) -> "EncodedRows":
        return EncodedRows(self.values[places], self.encoder)

    def as_dicts(self) -> list[Any]:
        return columns_as_dicts(self.columns(), len(self.values))

    def ids_given(self) -> tuple[Mask, Mask]:
        """Which rows have an id, and which have nothing else."""
        ids = [at for name, at in self.encoder.positions.items() if is_id(name)]
        has_id = np.asarray(~np.isnan(self.values[:, ids]).all(axis=1))
        return has_id, has_id & ((~np.isnan(self.values)).sum(axis=1) == 1) if ids else has_id


class RawRows(NamedTuple):
    """Rows of a `RiverPair`, as the user gave them."""

    values: list[Any]

    def columns(self) -> Columns:
        return dicts_as_columns([{"text": x} if isinstance(x, str) else x for x in self.values])

    def take(self, places: Ints) -> "RawRows":
        return RawRows([self.values[place] for place in places])

    def as_dicts(self) -> list[Any]:
        """Bare texts stay as they are."""
        return self.values

    def ids_given(self) -> tuple[Mask, Mask]:
        has_id = np.array(
            [not isinstance(x, str) and any(map(is_id, x)) for x in self.values], bool
        )
        return has_id, has_id & np.array([len(x) == 1 for x in self.values], bool)


RecentRows: TypeAlias = EncodedRows | RawRows
