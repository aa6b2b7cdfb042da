"""Writing CSV, so that a spreadsheet runs no cell as a formula."""

import io
from collections.abc import Iterable
from itertools import chain
from typing import BinaryIO

import polars as pl

# What a spreadsheet would run as a formula. A plain number such as -1 is harmless.
FORMULA = r"^(\s*[=+\-@]|[\t\r])"
PLAIN_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
# The last column of a file whose apostrophes are escapes. In any other they are part of the cell.
ESCAPED = "bordercase_escaped"


def write_csv(parts: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    """Lists are joined as `a > b > c`, and lists of records are JSON.

    Formulas are made text by a leading apostrophe.
    """
    records = pl.selectors.list(pl.selectors.struct()).as_expr()
    as_json = "[" + records.list.eval(pl.element().struct.json_encode()).list.join(",") + "]"
    lists = pl.selectors.list().cast(pl.List(pl.String)).list.join(" > ")
    texts = pl.selectors.string().as_expr()
    harmless = _with_apostrophe(texts, where=_is_formula(texts))
    for number, part in enumerate(parts):
        # Through Python's file: given the file itself, some versions of Polars miss a full disk.
        flat = part.with_columns(as_json.name.keep()).with_columns(lists).with_columns(harmless)
        flat.write_csv(text := io.BytesIO(), include_header=not number)
        file.write(text.getbuffer())


def escaped(table: pl.DataFrame) -> pl.DataFrame:
    """A table that a spreadsheet shows as text, and that still reads back from CSV as it was."""
    names, texts = pl.DataFrame({"name": table.columns}), pl.selectors.string().as_expr()
    formulas = chain(names.select(_is_formula(texts)), table.select(_is_formula(texts)))
    if not any(column.any() for column in formulas):
        return table
    escape = _with_apostrophe(texts, where=_is_formula(texts) | texts.str.starts_with("'"))
    table = table.with_columns(escape)
    table.columns = names.select(escape).to_series().to_list()
    return table.with_columns(pl.lit(True).alias(ESCAPED))


def unescaped(table: pl.DataFrame) -> pl.DataFrame:
    if ESCAPED not in table.columns:
        return table
    cells = table.drop(ESCAPED).with_columns(pl.selectors.string().as_expr().str.strip_prefix("'"))
    return cells.rename(lambda name: name.removeprefix("'"))


def _is_formula(texts: pl.Expr) -> pl.Expr:
    return texts.str.contains(FORMULA) & ~texts.str.contains(PLAIN_NUMBER)


def _with_apostrophe(texts: pl.Expr, where: pl.Expr) -> pl.Expr:
    return pl.when(where).then("'" + texts).otherwise(texts).name.keep()
