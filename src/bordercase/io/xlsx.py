"""The one table of an Excel workbook."""

import re
import zipfile
import zlib
from pathlib import Path

import polars as pl

from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.base.limits import check_unpacked
from bordercase.io.table import EMPTY, Origin, Table, check_header, column_names

# What a cell of a sheet's rectangle takes in memory, even if it is empty.
CELL_BYTES = 32


def read_sheet(path: Path) -> Table:
    import fastexcel

    try:
        _check_size(path)
        book = fastexcel.read_excel(path)
        name = _table_among(
            {name: book.load_sheet(name, n_rows=0).width for name in book.sheet_names}
        )
        texts, numbers = (
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
            for dtype in ("string", "float")
        )
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        problem = str(error).splitlines()[0]
        raise InputError(f"It is damaged, or not an xlsx file: {problem}.") from None
    cells = pl.DataFrame([_exact(*both) for both in zip(texts, numbers, strict=True)])
    filled = cells.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
    if not filled.any():
        raise InputError(EMPTY)
    rows, cells = filled.arg_true().to_numpy() + 1, cells.filter(filled)
    unit = f"sheet {name!r}, row"
    check_header(cells.row(0), f"{unit} {rows[0]}")
    names = dict(zip(cells.columns, column_names(cells.row(0)), strict=True))
    return Table(cells[1:].rename(names), (Origin(unit, rows[1:]),), f"{unit} {rows[0]}")


def _table_among(widths: dict[str, int]) -> str:
    """A sheet of one column beside a wider one holds notes. Any other might hold rows."""
    if not any(widths.values()):
        raise InputError(EMPTY)
    tables = [name for name, width in widths.items() if width >= min(2, max(widths.values()))]
    if len(tables) > 1:
        raise InputError(
            f"There is a table on each of the sheets {listed(tables)}. Put all the rows on one "
            "sheet and delete the others, hidden ones too, or save that sheet as CSV."
        )
    return tables[0]


def _exact(text: pl.Series, number: pl.Series) -> pl.Series:
    """As text, fastexcel rounds numbers to 9 decimals. Those cells get all their digits back."""
    rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
    return number.cast(pl.String).zip_with(rounded, text)


def _check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        packed = path.stat().st_size
        check_unpacked(sum(member.file_size for member in archive.infolist()), packed)
        for name in archive.namelist():
            with archive.open(name) as member:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', member.read(4096))
            if corner:
                columns = sum((c - 64) * 26**n for n, c in enumerate(reversed(corner[1])))
                check_unpacked(columns * int(corner[2]) * CELL_BYTES, packed)
