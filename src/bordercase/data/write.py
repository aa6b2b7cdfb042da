"""Output files: whole or not at all."""

import os
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from stat import S_ISREG
from typing import TYPE_CHECKING, BinaryIO, TypeAlias

from bordercase.data.errors import InputError

if TYPE_CHECKING:
    import polars as pl

PathLike: TypeAlias = str | os.PathLike[str]
Writer: TypeAlias = Callable[[BinaryIO], object]

TABLE_SUFFIXES = (".csv", ".parquet")
# What a spreadsheet would run as a formula. A plain number such as -1 is harmless.
FORMULA = r"^(\s*[=+\-@]|[\t\r])"
NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def write_files(writers: Mapping[Path, Writer]) -> None:
    """Write each file beside its place, and move them all there once all are complete."""
    drafts = {}
    try:
        for path, write in writers.items():
            with _naming(path):
                check_destination(path)
                # Through a link, the file that it points to is replaced, not the link.
                drafts[path] = path.resolve().with_name(f".{secrets.token_hex(8)}.part")
                with drafts[path].open("xb") as file:
                    if path.exists():
                        drafts[path].chmod(path.stat().st_mode & 0o777)
                    write(file)
                    file.flush()
                    os.fsync(file.fileno())
        for path, draft in drafts.items():
            with _naming(path):
                draft.replace(path.resolve())
    finally:
        for draft in drafts.values():
            if draft.exists():
                draft.unlink()


def check_destination(path: Path) -> None:
    with _naming(path), suppress(FileNotFoundError):
        if not S_ISREG(path.stat().st_mode):
            raise InputError(f"{path} cannot be written: it is a folder or a device, not a file.")
    if not path.parent.is_dir():
        raise InputError(f"{path} cannot be written: there is no folder {path.parent}.")


def check_table_name(path: Path) -> None:
    if path.suffix.lower() not in TABLE_SUFFIXES:
        raise InputError(f"{path}: a table's name must end in {' or '.join(TABLE_SUFFIXES)}.")


def text_writer(text: str) -> Writer:
    return lambda file: file.write(text.encode())


def table_writer(table: "pl.DataFrame", path: Path) -> Writer:
    """Writes `table` as CSV or Parquet, by the suffix of `path`."""
    check_table_name(path)
    return table.write_parquet if path.suffix.lower() == ".parquet" else _flat(table).write_csv


def _flat(table: "pl.DataFrame") -> "pl.DataFrame":
    """Lists joined as `a > b > c`, and formulas made text by a leading apostrophe."""
    import polars as pl

    lists = pl.selectors.list().cast(pl.List(pl.String)).list.join(" > ")
    table = table.with_columns(lists)
    text = pl.selectors.string().as_expr()
    risky = text.str.contains(FORMULA) & ~text.str.contains(NUMBER)
    table = table.with_columns(pl.when(risky).then("'" + text).otherwise(text).name.keep())
    return table


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}.") from error
