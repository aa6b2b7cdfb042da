"""What a table's columns hold. It is decided once, from the first rows, and serves every part."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from bordercase.base.errors import InputError, PlaceError
from bordercase.base.formatting import listed
from bordercase.base.limits import MAX_CLASSES, check_width
from bordercase.io.csv import PROBE_ROWS
from bordercase.io.odd_rows import title_hint
from bordercase.io.table import ONLY_HEADER, Table
from bordercase.io.table_file import read_table
from bordercase.schema.options import NoColumnError
from bordercase.schema.roles import IN_TABLES, Request, Roles, assign_roles
from bordercase.schema.score_columns import NoScoresError, find_score_columns

# Numbers as locales write them: the mark between thousands, and the decimal mark.
NUMBER_STYLES = ((",", r"\."), (r"[. \u00a0\u202f]", ","), (r"[ \u00a0\u202f']", r"\."))


@dataclass(frozen=True)
class Plan:
    roles: Roles
    scores: tuple[str, ...]  # empty where a column of predicted classes stands in

    def cells(self, part: Table) -> dict[str, Any]:
        """The columns that have a role, as the clean file would have them."""
        columns, cells = self.roles.columns, {}
        verbatim = (columns.get("id"), columns.get("image"))
        for name in filter(None, [*self.roles.taken, self.roles.predicted]):
            cells[name] = part.trimmed(name) if name in verbatim else part.as_words(name)
        for name in filter(None, [*self.roles.layout.show, columns.get("cost")]):
            if name not in verbatim and part.header_place:
                cells[name] = _plain_numbers(cells[name], part.decimal_comma)
        return cells


def read_planned(path: Path, request: Request) -> tuple[Table, Plan]:
    """A text file is planned as soon as its first rows are in, to parse its scores as numbers."""
    plans: list[Plan] = []

    def numeric(head: Table) -> list[str]:
        plans.append(plan_table(head, request))
        return [name for name in plans[0].scores if name not in plans[0].roles.taken]

    file = read_table(path, request.encoding, numeric)
    if file.table.is_empty():
        raise InputError(ONLY_HEADER)
    return file, plans[0] if plans else plan_table(file.head(PROBE_ROWS), request)


def plan_table(head: Table, request: Request) -> Plan:
    try:
        roles = _roles(head.table, request)
        scores = roles.layout.scores or _found_scores(head, roles, request)
    except (NoColumnError, NoScoresError) as error:
        raise InputError(f"{error}{title_hint(head)}") from None
    check_width(len(scores), MAX_CLASSES, "classes")
    if len(set(scores)) < len(scores):
        raise InputError(f"Duplicate class names among {listed(scores)}.")
    return Plan(roles, scores)


def _roles(table: pl.DataFrame, request: Request) -> Roles:
    roles = assign_roles(table.columns, IN_TABLES, request)
    types = {role: table[name].dtype for role, name in roles.columns.items()}
    if "features" in types and not types["features"].is_nested():
        del roles.columns["features"]  # only a column of lists is an embedding
    if types.get("image", pl.String) not in (pl.String, pl.Null):
        raise InputError(f"The column {roles.columns['image']!r} must hold images' paths.")
    return roles


def _found_scores(head: Table, roles: Roles, request: Request) -> tuple[str, ...]:
    free = [name for name in head.table.columns if name not in roles.taken]
    try:
        found = find_score_columns(head, free, request.like.classes if request.like else ())
    except NoScoresError:
        if roles.predicted:
            return ()
        raise
    header = pl.Series(found).cast(pl.Float64, strict=False).to_numpy()
    if head.header_place and abs(header.sum() - 1) < 0.02 and (header != header.round()).any():
        raise PlaceError(head.header_place, "it holds scores, not names. Put a header above it.")
    return tuple(found)


def _plain_numbers(column: pl.Series, decimal_comma: bool) -> pl.Series:
    """1.234,5 as 1234.5, if the whole column is written in one such style and has decimals."""
    column = column.str.replace(r"^\u2212(\d[\d.,]*)$", "-$1")  # a typeset minus sign
    for thousands, point in NUMBER_STYLES:
        number = rf"^[+-]?(\d+|[1-9]\d{{0,2}}({thousands}\d{{3}})+)({point}\d+)?$"
        if all(rows.str.contains(number).all() for rows in (column.head(10), column)):
            if column.str.contains(point).any():
                return column.str.replace_all(thousands, "").str.replace(point, ".")
            if not decimal_comma and column.str.contains(",").any():
                break  # 1,234 could be either, and stays text
    return column
