"""The first sheet of an Excel workbook."""

import re
import zipfile
import zlib
from pathlib import Path

import polars as pl

from bordercase.data.errors import InputError
from bordercase.data.files.table import EMPTY, Origin, TableFile, check_header, column_names
from bordercase.data.limits import check_unpacked

# What a cell of a sheet's rectangle takes in memory, even if it is empty.
CELL_BYTES = 32


def read_sheet(path: Path) -> TableFile:
    import fastexcel

    try:
        _check_size(path)
        book = fastexcel.read_excel(path)
        sheets = (book.load_sheet(name, n_rows=0) for name in book.sheet_names)
        name = next(
            (each.name for each in sheets if each.visible == "visible" and each.width), None
        )
        if name is None:
            raise InputError(EMPTY)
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
    return TableFile(cells[1:].rename(names), (Origin(unit, rows[1:]),), f"{unit} {rows[0]}")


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
