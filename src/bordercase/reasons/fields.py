"""The parts of a table's row: its shown fields, whose values are borrowed from the cases."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError
from bordercase.models.inputs import row_count
from bordercase.reasons.columns import columns_of, with_cells, with_columns
from bordercase.reasons.field_codes import MISSING, FieldCodes
from bordercase.reasons.parts import Choices, Constraints, Donors, Edits, ItemParts
from bordercase.rows.items import Item
from bordercase.rows.predictions import Predictions
from bordercase.schema.classes import Name, plain
from bordercase.schema.values import as_series


class FieldParts(ItemParts):
    """`keys` say where the inputs have each field."""

    noun, plural = "field", "fields"
    max_calls = 10_000
    sampled_rows = 200

    def __init__(self, fields: list[FieldCodes], keys: list[Any], constraints: Constraints) -> None:
        self.fields, self.keys = fields, keys
        self.shared_names = [field.name for field in fields]
        self.case_codes = np.stack([field.of_cases for field in fields])
        self.steps, self.spans = np.array([(field.step, field.span) for field in fields]).T
        self.may_rise, self.may_fall = (
            np.array([field.name not in (*constraints.fixed, *against) for field in fields])
            for against in (constraints.only_down, constraints.only_up)
        )
        for field in fields:
            if not field.ordered and field.name in constraints.only_up + constraints.only_down:
                raise InputError(
                    f"The field {field.name!r} has no direction: its values are neither numbers, "
                    "times nor ordered categories. Name it in fixed= (--fixed), or leave it free."
                )

    def distances(self, batch: Any, rows: Predictions) -> Array:
        """A number counts by its span, up to 1, and any other field by whether it differs."""
        total = np.zeros((len(rows), self.case_codes.shape[1]), np.float32)
        with np.errstate(invalid="ignore"):  # two missing values
            for field, own in zip(self.fields, self._read(batch).T[:, :, None], strict=True):
                gaps = np.fmin(np.abs(own - field.of_cases) / field.span, 1)
                total += gaps * (own != field.of_cases)
        return total / len(self.fields)

    def choices(self, batch: Any, donors: Donors) -> Choices:
        codes = self._read(batch)
        steps = np.broadcast_to(self.steps, codes.shape)
        numbers = np.where(np.isfinite(codes) & ~np.isnan(steps), codes, np.nan)
        sizes = np.where(np.isnan(numbers), 1, 1 / self.spans)
        borrowed = self.case_codes[:, donors.cases].swapaxes(0, 1)
        borrowed[borrowed == codes[:, :, None]] = np.nan
        ends = _ends(borrowed if donors.only else self.case_codes[None], numbers)
        moves = self._within_constraints(codes, np.concatenate([ends, borrowed], axis=2))
        allowed, moves = moves[:, :, 2:], _distinct(moves)
        return Choices(borrowed, allowed, moves, numbers, steps, sizes, np.zeros(codes.shape))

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
        cells = math.prod(getattr(batch, "shape", (0, len(self.fields)))[1:])
        return len(self.fields), 8 * cells

    def _edited_columns(self, batch: Any, edits: Edits) -> list[tuple[int, Edits, Any]]:
        edited = dict(edits.by_part())
        columns = columns_of(batch, [self.keys[part] for part in edited])
        return list(zip(edited, edited.values(), columns, strict=True))

    def _read(self, batch: Any) -> Array:
        columns = zip(self.fields, columns_of(batch, self.keys), strict=True)
        return np.stack([field.read(column) for field, column in columns], axis=1)

    def _within_constraints(self, own: Array, values: Array) -> Array:
        """A missing value has no direction, so a constrained field neither gains nor loses one."""
        own, may_rise, may_fall = own[:, :, None], self.may_rise[:, None], self.may_fall[:, None]
        known = np.isfinite(own) & np.isfinite(values)
        in_direction = known & np.where(values > own, may_rise, may_fall)
        return np.where((may_rise & may_fall) | in_direction, values, np.nan)


def _plain_cells(column: Any) -> list[Name | None]:
    return as_series(column, row_count(column), "a field").to_list()


def _distinct(moves: Array) -> Array:
    """With NaN for a missing value, and for one that its part has had before."""
    order, repeated = np.argsort(moves, axis=2, kind="stable"), np.zeros(moves.shape, bool)
    ascending = np.take_along_axis(moves, order, axis=2)
    np.put_along_axis(repeated, order[:, :, 1:], ascending[:, :, 1:] == ascending[:, :, :-1], 2)
    return np.where(repeated | (moves == MISSING), np.nan, moves)


def _ends(values: Array, own: Array) -> Array:
    """For each number, the least and the greatest of the values, where those lie beyond its own."""
    values = np.where(values == MISSING, np.nan, values)
    least, greatest = np.fmin.reduce(values, axis=2), np.fmax.reduce(values, axis=2)
    ends = np.where(least < own, least, np.nan), np.where(greatest > own, greatest, np.nan)
    return np.stack(ends, axis=2)
