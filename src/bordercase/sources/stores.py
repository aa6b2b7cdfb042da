"""Where a large table is kept, and the pieces that it is read in."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from bordercase.base.errors import InputError
from bordercase.io.parquet import ParquetFile, parquet_files
from bordercase.io.table import Table, column_names, joined
from bordercase.schema.frames import frame_table

# The most cells in a piece, and bytes of its files. Larger pieces cost less time and more memory.
PIECE_CELLS, PIECE_BYTES = 1 << 22, 1 << 25


class Store(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def paths(self) -> tuple[Path, ...]: ...

    def pieces(self, columns: Sequence[str] | None) -> list[Any]:
        """Consecutive rows of these columns, or of all. A runner passes each on for `loaded`."""

    def check_unchanged(self) -> None: ...


def loaded(piece: "FileSlices | Table", unread: Collection[str] = ()) -> Table:
    if isinstance(piece, Table):
        return replace(piece, table=piece.table.drop(*unread))
    return piece.load(unread)


def mark_of(piece: "FileSlices | Table") -> bytes:
    """Dask may compute a partition's rows in another order each time. This tells if it has."""
    if not isinstance(piece, Table) or piece.table.is_empty():
        return b""
    return hashlib.sha256(piece.table.hash_rows().to_numpy().tobytes()).digest()


@dataclass(frozen=True)
class FileSlices:
    """A piece of Parquet files: of each, its first row there and the number of rows."""

    slices: list[tuple[ParquetFile, int, int]]
    schema: pl.Schema

    def load(self, unread: Collection[str]) -> Table:
        schema = pl.Schema({n: dtype for n, dtype in self.schema.items() if n not in unread})
        whole = joined([file.read(start, rows, [*schema]) for file, start, rows in self.slices])
        alike = whole.table.schema == schema
        return whole if alike else replace(whole, table=whole.table.cast(schema))


class ParquetStore:
    """Its pieces are alike however the files are cut: they split large ones and join small ones."""

    def __init__(self, path: Path) -> None:
        self.name, self.paths, self.files = str(path), (path.absolute(),), parquet_files(path)
        self.stamps = self._stamps()
        self.rows = sum(file.rows for file in self.files)
        self.bytes = sum(size for size, _ in self.stamps)
        kinds = {str(file.schema): file for file in self.files if file.rows}.values() or self.files
        self.schema = joined([file.read(0, 1) for file in kinds]).table.schema

    def pieces(self, columns: Sequence[str] | None) -> list[Any]:
        schema = pl.Schema({name: self.schema[name] for name in columns or self.schema})
        size = max(1, min(PIECE_CELLS // len(schema), PIECE_BYTES * self.rows // self.bytes))
        pieces, room = [], 0
        for file in self.files:
            start = 0
            while start < file.rows:
                if not room:
                    pieces.append(FileSlices([], schema))
                    room = size
                rows = min(room, file.rows - start)
                pieces[-1].slices.append((file, start, rows))
                start, room = start + rows, room - rows
        return pieces

    def check_unchanged(self) -> None:
        if self._stamps() != self.stamps:
            raise InputError("It has changed since it was opened. Start again once it is complete.")

    def _stamps(self) -> list[tuple[int, int]]:
        stats = (file.path.stat() for file in self.files)
        return [(stat.st_size, stat.st_mtime_ns) for stat in stats]


class FrameStore:
    """A Dask data frame. A piece is a partition. An index is columns, unless it numbers rows."""

    name, paths = "The Dask data frame", ()

    def __init__(self, frame: Any) -> None:
        frame = frame.to_frame() if frame.ndim == 1 else frame
        index = frame._meta.index
        numbering = index.dtype.kind in "iu" and not frame.divisions[0]
        if index.names == [None] and not numbering:
            frame = frame.rename_axis("index")
        levels = [name for name in frame._meta.index.names if name not in (None, *frame.columns)]
        self.frame = frame.map_partitions(_with_levels, levels) if levels else frame
        self.levels = len(levels)  # the first columns
        self.names = column_names(map(str, self.frame.columns))

    def pieces(self, columns: Sequence[str] | None) -> list[Any]:
        import dask

        own = dict(zip(self.names, self.frame.columns, strict=True))
        names = list(columns or self.names)
        partitions = self.frame[[own[name] for name in names]].to_delayed()
        whole = [name for name in names if self.frame.dtypes[own[name]].kind in "iu"]
        return [dask.delayed(_table)(each, n, names, whole) for n, each in enumerate(partitions)]

    def check_unchanged(self) -> None:
        """A frame has no stamp to look at. Each pass compares its partitions' marks instead."""


def is_dask_frame(rows: Any) -> bool:
    return hasattr(rows, "npartitions") and hasattr(rows, "to_delayed") and hasattr(rows, "index")


def _with_levels(partition: Any, levels: list[Any]) -> Any:
    return partition.reset_index(levels)


def _table(partition: Any, number: int, names: list[str], whole: list[str]) -> Table:
    """A gap makes floats of a partition's `whole` numbers."""
    own = frame_table(partition.set_axis(names, axis=1), unit=f"partition {number}, row")
    floats = [name for name in whole if own.table[name].dtype.is_float()]
    table = own.table.with_columns(pl.col(floats).fill_nan(None).cast(pl.Int64))
    return replace(own, table=table)
