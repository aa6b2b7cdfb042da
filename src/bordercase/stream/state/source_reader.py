"""A file or a pipe as labelled rows, with the checks that the options fit its columns."""

import json
import logging
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np

from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.io.read import read_parts
from bordercase.io.table import FIRST_ROWS
from bordercase.io.text import Block
from bordercase.schema.stray_rows import RunningTotals
from bordercase.schema.stream_schema import LabelledRows, StreamSchema
from bordercase.stream.learner.case_learner import CaseLearner

log = logging.getLogger("bordercase")


class SourceReader:
    """Reads one source.

    Args:
        growing: Whether a later run goes on from here, so that the last line may be half written.
        confirmed: Whether an earlier run has met all the columns that the options name.
    """

    def __init__(
        self, schema: StreamSchema, learner: CaseLearner, growing: bool, confirmed: bool
    ) -> None:
        self.schema, self.learner = schema, learner
        self.growing, self._confirmed = growing, confirmed
        self.left_out = 0  # lines at the end
        self._named_label, self._piped = schema.label, False

    def read(self, source: Path | BinaryIO, encoding: str | None) -> Iterator[LabelledRows]:
        """The rows before a bad one come before its error."""
        schema, encoder, totals, count = self.schema, self.learner.encoder, RunningTotals(), 0
        self._piped = not isinstance(source, Path)
        for part in read_parts(source, encoding, self._is_whole if self.growing else None):
            schema.add_columns(part)
            if self._piped and not part.header_place:  # JSON Lines, whose keys may yet come
                self._check_keys(count + len(part.table), first=not count)
            elif not count:
                schema.check_complete(needs_label=len(self.learner) == 0)
            for name in schema.categories:
                encoder.declare_category(name)
            rows = schema.read(part, encoder.is_category)
            numbers = {
                column: values
                for column, name in schema.features.items()
                if isinstance(values := rows.columns.get(name), np.ndarray)
            }
            if found := totals.first_in(part, numbers, rows.ids):
                yield rows.slice(0, found[0])
                raise found[1]
            yield rows
            count += rows.size
        if not count:
            raise InputError("There are no rows.")

    @property
    def absent(self) -> list[str]:
        """The columns that the options name, and that no row has had."""
        unlabelled = not (self.schema.label_columns or len(self.learner))
        label = [self._named_label] if self._named_label and unlabelled else []
        return label + ([] if self._confirmed else self.schema.absent)

    def refusal(self, absent: list[str]) -> str:
        return (
            f"No row had the key {listed(absent)}, only {listed(self.schema.columns, 20)}. Check "
            "its spelling. If it comes only later, give it to the first row as null."
        )

    def _check_keys(self, rows: int, first: bool) -> None:
        """A misspelt key is refused before a row with the right one is learnt."""
        absent = self.absent
        overdue = [key for key in absent if key != self._named_label and rows > FIRST_ROWS]
        if wrong := self.schema.misspelt(absent) or overdue:
            raise InputError(self.refusal(wrong))
        if first and absent:
            log.warning(
                "No row has had the key %s so far, only %s. Check the spelling of the options.",
                listed(absent),
                listed(self.schema.columns, 20),
            )

    def _is_whole(self, last: Block) -> bool:
        """A pipe has no next run to leave a line for, and a JSON object shows that it has ended."""
        with suppress(ValueError, RecursionError):
            if self._piped and isinstance(json.loads(last.text), dict):
                return True
        if last.text.strip():
            self.left_out = 1
            log.warning(
                "Line %s has no line break and may be half written, so it is left for the next "
                "run. %s",
                f"{last.line:,}",
                "Send it again with one." if self._piped else "If it is whole, add the line break.",
            )
        return False
