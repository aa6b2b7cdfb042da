"""Output files: whole or not at all."""

import os
import secrets
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from stat import S_ISREG
from typing import TYPE_CHECKING, BinaryIO, TypeAlias

from bordercase.base.errors import InputError

if TYPE_CHECKING:
    import polars as pl

PathLike: TypeAlias = str | os.PathLike[str]
Writer: TypeAlias = Callable[[BinaryIO], object]

TABLE_SUFFIXES = (".csv", ".parquet")
# Signals that would end the process without its cleaning up.
ENDING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def write_files(writers: Mapping[Path, Writer]) -> None:
    """Write each file beside its place, and move them all there once all are complete."""
    with _ending_tidily():
        _write_drafts(writers)


def _write_drafts(writers: Mapping[Path, Writer]) -> None:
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


def table_writer(parts: "Iterable[pl.DataFrame]", path: Path) -> Writer:
    """Writes a table, given in one part or more, as CSV or Parquet by the suffix of `path`."""
    from bordercase.io.table_writing import write_csv, write_parquet

    check_table_name(path)
    return partial(write_parquet if path.suffix.lower() == ".parquet" else write_csv, iter(parts))


@contextmanager
def _ending_tidily() -> Iterator[None]:
    """A signal that would end the process first unwinds the work inside, and then ends it."""
    heard: list[int] = []

    def unwind(number: int, _: object) -> None:
        if not heard:
            heard.append(number)
            raise SystemExit(128 + number)

    on_main = threading.current_thread() is threading.main_thread()
    taken = [each for each in ENDING if on_main and signal.getsignal(each) == signal.SIG_DFL]
    for each in taken:
        signal.signal(each, unwind)
    try:
        yield
    finally:
        for each in taken:
            signal.signal(each, signal.SIG_DFL)
        for each in heard:
            signal.raise_signal(each)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}.") from error
