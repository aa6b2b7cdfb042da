"""A table of any format: whole, or as consecutive parts."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from bordercase.base.errors import InputError
from bordercase.base.forking import guarded_after_fork
from bordercase.io.csv import Numeric, csv_parts
from bordercase.io.json_lines import json_parts
from bordercase.io.parquet import is_parquet, parquet_parts
from bordercase.io.table import EMPTY, Table, joined
from bordercase.io.text import Block, LastLine, arrived_chunks, blocks_of, file_chunks
from bordercase.io.xlsx import read_sheet

DELIMITED = (".csv", ".tsv")
JSON_LINES = (".jsonl", ".ndjson")
FORMATS = (
    "Its name must end in .csv, .tsv, .jsonl (each also with .gz), .parquet or .xlsx, "
    "or for arrays in .npz or .npy."
)


@guarded_after_fork
def read_table(path: Path, encoding: str | None = None, numeric: Numeric | None = None) -> Table:
    """A file or a folder, whole. Its errors name the line. `errors.naming_file` adds the file."""
    return joined(list(_all_parts(path, encoding, numeric, whole=True)))


def read_parts(
    source: Path | BinaryIO, encoding: str | None = None, is_whole: LastLine | None = None
) -> Iterator[Table]:
    """The rows of a file, a folder or a stream, in bounded memory. No part is empty.

    A stream is CSV, or JSON Lines if it starts with `{`, and its records come as they arrive. All
    rows before a broken line come before its error. `errors.naming_file` adds the source's name.
    """
    parts = _all_parts(source, encoding, None, whole=False, is_whole=is_whole)
    return (part for part in parts if len(part.table))


def _all_parts(
    source: Path | BinaryIO,
    encoding: str | None,
    numeric: Numeric | None,
    whole: bool,
    is_whole: LastLine | None = None,
) -> Iterator[Table]:
    """With the empty parts, which still have columns. `whole` says that memory is no concern."""
    if not isinstance(source, Path):
        yield from _text_parts(arrived_chunks(source), encoding, numeric, None, is_whole)
        return
    source.stat()
    suffix = Path(source.name.lower().removesuffix(".gz")).suffix
    if is_parquet(source):
        yield from parquet_parts(source, whole)
    elif source.suffix.lower() == ".xlsx":
        yield read_sheet(source)
    elif suffix in DELIMITED + JSON_LINES:
        yield from _text_parts(file_chunks(source), encoding, numeric, suffix, is_whole)
    else:
        raise InputError(FORMATS)


def _text_parts(
    chunks: Iterator[bytes],
    encoding: str | None,
    numeric: Numeric | None,
    suffix: str | None,
    is_whole: LastLine | None,
) -> Iterator[Table]:
    """A stream has no suffix."""
    blocks = blocks_of(chunks, encoding, live=suffix is None, is_whole=is_whole)
    first = _first_filled(blocks)
    is_json = suffix in JSON_LINES if suffix else first.text.lstrip().startswith(b"{")
    blocks = chain([first], blocks)
    return json_parts(blocks) if is_json else csv_parts(blocks, numeric)


def _first_filled(blocks: Iterator[Block]) -> Block:
    """The first block, from its first line that is not blank."""
    for block in blocks:
        if filled := block.text.lstrip(b" \t\n,;"):
            start = block.text.rfind(b"\n", 0, len(block.text) - len(filled)) + 1
            return block.split(start)[1]
    raise InputError(EMPTY)
