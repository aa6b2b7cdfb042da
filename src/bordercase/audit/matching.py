"""The lines of a file of decisions, matched to the audited rows and classes, or refused."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from bordercase.audit.decisions_file import (
    DROP,
    KEEP,
    RELABEL,
    SKIP,
    DecisionsFile,
    class_codes,
    loose_ids,
)
from bordercase.audit.label_errors import AuditedRows, probability_of
from bordercase.base.errors import RowError
from bordercase.base.formatting import listed
from bordercase.rows.predictions import Chunk
from bordercase.schema.classes import OUTSIDE, Name, label_key
from bordercase.schema.values import ids_as_text
from bordercase.sources.per_row import Arrays, PerRow

PADDED_NUMBER = re.compile(r"0\d+")


class NamedRow(NamedTuple):
    """An audited row that a line of the decisions may mean."""

    position: int
    id: str
    label: str
    code: int
    probability: float  # that its label is wrong; 0 if it was not audited
    suspect: bool


class Decision(NamedTuple):
    row: NamedRow
    choice: str
    new_code: int  # the row's own, unless it is relabelled


def matched_decisions(
    audited: PerRow, cutoff: float, files: Sequence[DecisionsFile]
) -> tuple[Decision, ...]:
    """In the order of the rows. A later file overrules an earlier one, but not by skipping."""
    named, decided = _rows_named(audited, cutoff, files), dict[int, Decision]()
    for file in files:
        with file.naming_lines():
            for position, decision in _decisions_of(file, named, audited.source.classes).items():
                if decision.choice != SKIP or position not in decided:
                    decided[position] = decision
    return tuple(decided[position] for position in sorted(decided))


def _rows_named(
    audited: PerRow, cutoff: float, files: Sequence[DecisionsFile]
) -> dict[str, list[NamedRow]]:
    """The rows whose id is loosely one of the files', by that loose id. It takes one pass."""
    wanted = loose_ids(pl.Series([each for file in files for each in file.ids], dtype=pl.String))

    def step(chunk: Chunk, arrays: Arrays) -> list[tuple[str, NamedRow]]:
        own, rows, keys = AuditedRows(chunk, cutoff, *arrays), chunk.rows, loose_ids(chunk.rows.ids)
        at = keys.is_in(wanted.implode()).arg_true().to_numpy().astype(np.int64)
        texts = (
            ids_as_text(each.gather(at)).fill_null("") for each in (rows.ids, rows.label_column)
        )
        numbers = rows.code_column[at], probability_of(np.fmax(own.odds[at], 0)), own.suspect[at]
        columns = (chunk.start + at).tolist(), *texts, *(each.tolist() for each in numbers)
        return list(zip(keys.gather(at), map(NamedRow, *columns), strict=True))

    named = defaultdict(list)
    for part in audited.each(step, "Matching the decisions", ("text", "image")):
        for key, row in part:
            named[key].append(row)
    return named


def _decisions_of(
    file: DecisionsFile, named: dict[str, list[NamedRow]], classes: Sequence[Name]
) -> dict[int, Decision]:
    """By the rows' positions. Any line that is in doubt is an error."""
    choices, keys = file.choices(), loose_ids(pl.Series(file.ids, dtype=pl.String))
    labels, new_labels = file.cells("label"), file.cells("new_label")
    for line, suggested in enumerate(file.cells("suggested")):
        if choices[line] == RELABEL and not new_labels[line].strip():
            new_labels[line] = suggested
    codes, new_codes = class_codes(labels, classes), class_codes(new_labels, classes)
    has_zeros = any(map(PADDED_NUMBER.fullmatch, file.ids))
    decided, lines = dict[int, Decision](), dict[int, int]()
    for line, key in enumerate(keys):
        label = _Cell(labels[line], codes[line])
        new_label = _Cell(new_labels[line], new_codes[line])
        if not (choices[line] or new_label.text.strip()):
            continue
        row = _row_meant(line, file.ids[line], named.get(key, []), label, new_label, has_zeros)
        decision = _decision(line, row, choices[line], new_label, classes)
        earlier = decided.setdefault(row.position, decision)
        if earlier.choice == SKIP:
            decided[row.position], lines[row.position] = decision, line
        elif decision.choice != SKIP and decision != earlier:
            other = file.table.place_of(lines[row.position])
            raise RowError(line, f"the row {row.id!r} has another decision in {other}. Delete one.")
        lines.setdefault(row.position, line)
    return decided


class _Cell(NamedTuple):
    """A label in the file, and its class."""

    text: str
    code: int

    def is_label_of(self, row: NamedRow) -> bool:
        if row.code >= 0:
            return self.code == row.code
        own, other = (label_key(text.lstrip("' ").strip()) for text in (self.text, row.label))
        return own == other


def _row_meant(
    line: int, cell: str, rows: list[NamedRow], label: _Cell, new_label: _Cell, has_zeros: bool
) -> NamedRow:
    """A row fits if it has the line's label, or has been given its new label since."""
    if not rows:
        raise RowError(
            line,
            f"no row has the id {cell[:60]!r}. Are these decisions for other rows? If a "
            "spreadsheet turned ids into dates or rounded numbers, import that column as text.",
        )
    fitting = [
        row
        for row in rows
        if not label.text.strip() or label.is_label_of(row) or new_label.code == row.code >= 0
    ]
    if not fitting:
        raise RowError(
            line,
            f"the row {rows[0].id!r} is labelled {rows[0].label!r}, not {label.text[:60]!r}. "
            "Are these decisions for other rows?",
        )
    # 7 is not 007 only if the file shows that it has kept its zeros.
    if len(fitting) > 1 and (has_zeros or not cell.isdecimal()):
        spellings = cell, cell.removeprefix("'")
        fitting = next(
            filter(None, ([r for r in fitting if r.id == s] for s in spellings)), fitting
        )
    if len(fitting) > 1:
        raise RowError(
            line,
            f"the id {cell!r} could be any of {listed(row.id for row in fitting)}, since "
            "spreadsheets drop zeros. Write it in full, after an apostrophe.",
        )
    return fitting[0]


def _decision(
    line: int, row: NamedRow, choice: str, new_label: _Cell, classes: Sequence[Name]
) -> Decision:
    """Without a choice, the new label says what was meant. With one, it must not contradict it."""
    is_blank = not new_label.text.strip()
    if choice == DROP or (choice != RELABEL and (is_blank or new_label.is_label_of(row))):
        return Decision(row, choice or KEEP, row.code)
    if new_label.code == OUTSIDE:
        problem = "it is empty" if is_blank else f"{new_label.text[:60]!r} is no class"
        raise RowError(line, f"{problem}. The classes are {listed(classes, 30)}.", "new_label")
    if choice in (KEEP, SKIP):
        raise RowError(
            line,
            f"the decision is {choice}, but new_label is {new_label.text!r} where the label is "
            f"{row.label!r}. Write relabel, or empty new_label.",
        )
    return Decision(row, KEEP if new_label.code == row.code else RELABEL, new_label.code)
