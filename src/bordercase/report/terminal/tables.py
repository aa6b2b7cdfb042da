"""The tables and lines that the views are made of."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.table import Table
from rich.text import Text

from bordercase.base.formatting import percent, printable
from bordercase.report.wording import against_the_scores, field_text
from bordercase.rows.predictions import Row
from bordercase.schema.classes import Name

# The most lines of a table. The pages and the tables in files have more.
SHOWN = 10


def table_of(headings: Iterable[object], rows: Iterable[Iterable[object]]) -> Table:
    """Every cell becomes `Text`, so that Rich takes none of it for markup."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in headings:
        table.add_column(plain(heading), overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    return table


def plain(value: object) -> Text:
    return Text("" if value is None else printable(str(value)))


def top_scores(row: Row) -> str:
    scores = ", ".join(f"{name} ({percent(share)})" for name, share in row.top(2))
    return "; ".join(filter(None, [scores, against_the_scores(row)]))


def _label(row: Row) -> str:
    return "" if row.label is None else f"{row.label}{' (differs)' * row.mistaken}"


def cell_text(value: Name | None) -> str:
    return "" if value is None else field_text(value)


def _item(row: Row, with_fields: bool) -> str:
    """In words. An image's file is not opened for this."""
    parts = [] if row.text is None else [row.text]
    fields = (row.fields or {}) if with_fields else {}
    return ", ".join(parts + [f"{name}={cell_text(value)}" for name, value in fields.items()])


def row_table(
    headings: list[str], lines: Iterable[tuple[Iterable[object], Row]], with_fields: bool = True
) -> Table:
    """Rows with their class, label, top scores and item, each after some cells of its own."""
    headings = [*headings, "class", "label", "top scores", "item"]
    cells = [
        [*first, row.predicted, _label(row), top_scores(row), _item(row, with_fields)]
        for first, row in lines
    ]
    return filled_table(headings, cells)


def filled_table(headings: list[str], cells: Sequence[Sequence[object]]) -> Table:
    """A table without the columns that are empty."""
    used = [n for n in range(len(headings)) if any(line[n] not in (None, "") for line in cells)]
    return table_of((headings[n] for n in used), ([line[n] for n in used] for line in cells))
