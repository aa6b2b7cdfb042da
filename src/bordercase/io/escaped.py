"""A CSV file that a spreadsheet shows as text, and that still reads back as it was.

An apostrophe goes before each formula. A last column says so, because in any other file an
apostrophe is part of its cell.
"""

import polars as pl

from bordercase.io.table_writing import FORMULA, NUMBER

MARKER = "bordercase_escaped"


def escaped(table: pl.DataFrame) -> pl.DataFrame:
    texts = [pl.Series(table.columns), *table.select(pl.selectors.string())]
    if not any(_formulas(column).any() for column in texts):
        return table
    names, *columns = (
        ("'" + column).zip_with(_formulas(column) | column.str.starts_with("'"), column)
        for column in texts
    )
    table = table.with_columns(
        new.alias(old.name) for new, old in zip(columns, texts[1:], strict=True)
    )
    table.columns = names.to_list()
    return table.with_columns(pl.lit(True).alias(MARKER))


def unescaped(table: pl.DataFrame) -> pl.DataFrame:
    if MARKER not in table.columns:
        return table
    cells = table.drop(MARKER).with_columns(pl.selectors.string().as_expr().str.strip_prefix("'"))
    return cells.rename(lambda name: name.removeprefix("'"))


def _formulas(column: pl.Series) -> pl.Series:
    return column.str.contains(FORMULA) & ~column.str.contains(NUMBER)
