"""The parts of a table's row: its shown fields, whose values are borrowed from the cases."""

from dataclasses import replace
from typing import Any

import numpy as np

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError
from bordercase.models.inputs import row_count
from bordercase.reasons.columns import columns_of, with_cells, with_columns
from bordercase.reasons.field_codes import GAP, FieldCodes
from bordercase.reasons.parts import Choices, Donors, Edits, ItemParts, Limits
from bordercase.rows.items import Item
from bordercase.rows.predictions import Predictions
from bordercase.schema.classes import Name, plain
from bordercase.schema.values import as_series


class FieldParts(ItemParts):
    """`keys` say where the inputs have each field."""

    noun, plural = "field", "fields"
    max_calls = 10_000
    sampled_rows = 200

    def __init__(self, fields: list[FieldCodes], keys: list[Any], limits: Limits) -> None:
        self.fields, self.keys = fields, keys
        self.shared_names = [field.name for field in fields]
        self.may_rise, self.may_fall = (
            np.array([field.name not in (*limits.fixed, *against) for field in fields])
            for against in (limits.only_down, limits.only_up)
        )
        for field in fields:
            if field.name in (*limits.only_up, *limits.only_down) and not field.ordered:
                raise InputError(
                    f"The field {field.name!r} has no direction: its values are neither numbers, "
                    "times nor ordered categories. Name it in fixed= (--fixed), or leave it free."
                )

    def apart(self, batch: Any, rows: Predictions) -> Array:
        """A number counts by its span, up to 1, and any other field by whether it differs."""
        total = np.zeros((len(rows), len(self.fields[0].lent)), np.float32)
        for field, own in zip(self.fields, self._read(batch).T[:, :, None], strict=True):
            with np.errstate(invalid="ignore"):  # two gaps
                gaps = np.fmin(np.abs(own - field.lent) / field.span, 1)
            total += gaps * (own != field.lent) / len(self.fields)
        return total

    def choices(self, batch: Any, donors: Donors) -> Choices:
        codes = self._read(batch)
        steps = np.broadcast_to([field.step for field in self.fields], codes.shape)
        own = np.where(np.isfinite(codes) & ~np.isnan(steps), codes, np.nan)
        sizes = np.where(np.isnan(own), 1, [1 / field.span for field in self.fields])
        lent = np.stack([field.lent[donors.cases] for field in self.fields], axis=1)
        lent[lent == codes[:, :, None]] = np.nan
        allowed = self._within_limits(codes, lent)
        ends = _ends(lent if donors.only else np.stack([f.lent for f in self.fields])[None], own)
        moves = np.concatenate([self._within_limits(codes, ends), allowed], axis=2)
        moves = _distinct(np.where(moves == GAP, np.nan, moves))
        return Choices(lent, allowed, moves, own, steps, sizes, np.zeros(own.shape))

    def write(self, batch: Any, edits: Edits) -> Any:
        changed = {}
        for part, own, column in self._edited_columns(batch, edits):
            codes, positions = np.unique(own.values, return_inverse=True)
            values = self.fields[part].written(codes)
            changed[self.keys[part]] = with_cells(column, own.rows, values, positions)
        return with_columns(batch, changed)

    def described(self, batch: Any, edits: Edits) -> list[dict[str, Any]]:
        found = {}
        for part, own, column in self._edited_columns(batch, edits):
            field, before = self.fields[part], _plain_cells(column)
            for row, value in zip(own.rows.tolist(), field.written(own.values), strict=True):
                found[row, part] = {"part": field.name, "from": before[row], "to": plain(value)}
        return [found[key] for key in zip(edits.rows.tolist(), edits.parts.tolist(), strict=True)]

    def item(self, batch: Any, into: Item) -> Item:
        columns = zip(self.fields, columns_of(batch, self.keys), strict=True)
        return replace(into, fields={field.name: _plain_cells(each)[0] for field, each in columns})

    def extent(self, batch: Any) -> tuple[int, int]:
        return len(self.fields), 8 * int(
            np.prod(getattr(batch, "shape", (0, len(self.fields)))[1:])
        )

    def _edited_columns(self, batch: Any, edits: Edits) -> list[tuple[int, Edits, Any]]:
        edited = dict(edits.by_part())
        columns = columns_of(batch, [self.keys[part] for part in edited])
        return list(zip(edited, edited.values(), columns, strict=True))

    def _read(self, batch: Any) -> Array:
        columns = zip(self.fields, columns_of(batch, self.keys), strict=True)
        return np.stack([field.read(column) for field, column in columns], axis=1)

    def _within_limits(self, own: Array, lent: Array) -> Array:
        """A gap lies in no direction, so it neither comes nor goes in a field that has a limit."""
        own, may_rise, may_fall = own[:, :, None], self.may_rise[:, None], self.may_fall[:, None]
        known = np.isfinite(own) & np.isfinite(lent)
        in_direction = known & np.where(lent > own, may_rise, may_fall)
        return np.where((may_rise & may_fall) | in_direction, lent, np.nan)


def _plain_cells(column: Any) -> list[Name | None]:
    return as_series(column, row_count(column), "a field").to_list()


def _distinct(moves: Array) -> Array:
    """Each of a part's values once, where it first comes, and moved to the front."""
    order = np.argsort(moves, axis=2, kind="stable")
    repeated = np.zeros(moves.shape, bool)
    ascending = np.take_along_axis(moves, order, axis=2)
    np.put_along_axis(repeated, order[:, :, 1:], ascending[:, :, 1:] == ascending[:, :, :-1], 2)
    gaps = repeated | np.isnan(moves)
    packed = np.take_along_axis(
        np.where(gaps, np.nan, moves), gaps.argsort(axis=2, kind="stable"), 2
    )
    return packed[:, :, : max(1, int((~gaps).sum(axis=2).max()))]


def _ends(values: Array, own: Array) -> Array:
    """For each number, the least and the greatest of the values, where those lie beyond its own."""
    values = np.where(values == GAP, np.nan, values)
    least, greatest = np.fmin.reduce(values, axis=2), np.fmax.reduce(values, axis=2)
    ends = np.where(least < own, least, np.nan), np.where(greatest > own, greatest, np.nan)
    return np.stack(ends, axis=2)
