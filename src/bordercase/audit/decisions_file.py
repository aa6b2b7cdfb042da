"""A table of a review's decisions, as the page writes it and as a spreadsheet saves it again."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from bordercase.base.errors import InputError, RowError, naming_file
from bordercase.base.formatting import listed
from bordercase.base.spelling import respelt, without_zero_decimals
from bordercase.io.read import read_table
from bordercase.io.table import Table, title_hint
from bordercase.schema.classes import OUTSIDE, Name, positions_of
from bordercase.schema.column_names import find_columns
from bordercase.schema.frames import as_frame, frame_table
from bordercase.schema.values import NO, ids_as_text

KEEP, RELABEL, DROP, SKIP = CHOICES = ("keep", "relabel", "drop", "skip")
COLUMNS = ("id", "label", "suggested", "decision", "new_label", "keep")


@dataclass(frozen=True, eq=False)
class DecisionsFile:
    name: str
    path: Path | None
    table: Table
    columns: dict[str, str | None]  # the table's name for each of COLUMNS

    @staticmethod
    def read(source: Any, encoding: str | None) -> "DecisionsFile":
        """From a path or a data frame."""
        path = Path(source) if isinstance(source, str | os.PathLike) else None
        if not path and (frame := as_frame(source)) is None:
            raise InputError("decisions must be the path of a table, or a data frame.")
        with naming_file(name := str(path or "The decisions")):
            table = read_table(path, encoding) if path else frame_table(frame)
            columns = find_columns(COLUMNS, table.table.columns)
            if not columns["id"] or not (columns["decision"] or columns["new_label"]):
                raise InputError(
                    "Decisions need the column id, and decision or new_label. The columns are "
                    f"{listed(table.table.columns)}.{title_hint(table)}"
                )
        return DecisionsFile(name, path, table, columns)

    @contextmanager
    def naming_lines(self) -> Iterator[None]:
        with naming_file(self.name), self.table.naming_rows():
            yield

    def cells(self, column: str) -> list[str]:
        """As text. A cell or a column that is missing is empty."""
        if (name := self.columns[column]) is None:
            return [""] * len(self.table.table)
        if self.table.table[name].dtype.is_nested():
            raise InputError(f"The column {name!r} must have one value a row.")
        return ids_as_text(self.table.table[name]).fill_null("").to_list()

    @cached_property
    def ids(self) -> list[str]:
        return self.cells("id")

    def choices(self) -> list[str]:
        """One of CHOICES for each line, or nothing where its decision is blank."""
        choices = [cell.strip().lower() for cell in self.cells("decision")]
        for line, (choice, keep) in enumerate(zip(choices, self.cells("keep"), strict=True)):
            if choice and choice not in CHOICES:
                raise RowError(line, f"{choice[:60]!r} is none of {listed(CHOICES)}.", "decision")
            if not choice and keep.strip() and keep.strip().lower() in NO:
                choices[line] = DROP
        return choices


def read_decisions(decisions: Any, encoding: str | None) -> list[DecisionsFile]:
    """A path, a data frame, or a list of those."""
    several = isinstance(decisions, list | tuple)
    return [DecisionsFile.read(each, encoding) for each in (decisions if several else [decisions])]


def class_codes(cells: Sequence[str], classes: Sequence[Name]) -> list[int]:
    """Each cell's class, or OUTSIDE.

    A cell may have an apostrophe against formulas, padding, another case, or 7 for 007.
    """
    distinct = list(dict.fromkeys(cells))
    bare = [cell.lstrip(" ").removeprefix("'") for cell in distinct]
    loose = [respelt([without_zero_decimals(cell.strip())], classes)[0] for cell in bare]
    found = zip(*(positions_of(each, classes) for each in (distinct, bare, loose)), strict=True)
    codes = (next((code for code in each if code != OUTSIDE), OUTSIDE) for each in found)
    code_of = dict(zip(distinct, codes, strict=True))
    return [code_of[cell] for cell in cells]


def loose_ids(ids: pl.Series) -> pl.Series:
    """Without what a spreadsheet adds or takes: an apostrophe, padding, zeros around a number."""
    text = ids_as_text(ids)
    if ids.dtype.is_integer():
        return text
    bare = text.str.strip_chars_start("' ").str.strip_chars().str.replace_all("\r\n?", "\n")
    return bare.str.replace(r"^(?:\+|(-))?0*(\d+)(?:[.,]0*)?$", "${1}${2}")
