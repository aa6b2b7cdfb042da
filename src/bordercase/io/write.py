"""Output files: whole or not at all, and never in the place of an input.

The commands import this at their start, so the formats and their libraries are imported late.
"""

import os
import secrets
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from stat import S_ISREG
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias

from bordercase.base.errors import InputError
from bordercase.base.forking import guarded_after_fork

if TYPE_CHECKING:
    import polars as pl

PathLike: TypeAlias = str | os.PathLike[str]
Writer: TypeAlias = Callable[[BinaryIO], object]

TABLE_SUFFIXES = (".csv", ".parquet")
# Signals that would end the process without its cleaning up.
ENDING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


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


@_ending_tidily()
def write_files(contents: Mapping[Path, bytes | Writer]) -> None:
    """Write each file beside its place, and move them all there once all are complete."""
    drafts = {}
    try:
        for path, content in contents.items():
            with _naming(path):
                check_destination(path)
                # Through a link, the file that it points to is replaced, not the link.
                drafts[path] = path.resolve().with_name(f".{secrets.token_hex(8)}.part")
                with drafts[path].open("xb") as file:
                    if path.exists():
                        drafts[path].chmod(path.stat().st_mode & 0o777)
                    if callable(content):
                        content(file)
                    else:
                        file.write(content)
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


def check_apart(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """No output may take the place of an input or another output, under any of its names."""
    from bordercase.io.parquet import is_part, part_files

    folders = [path for path in inputs if os.path.isdir(path) and part_files(path)]  # noqa: PTH112
    taken = [*inputs, *(part for folder in folders for part in part_files(folder))]
    for path in outputs:
        if any(_same(path, other) for other in taken):
            raise InputError(f"{path} is already an input or an output. Choose another name.")
        for folder in folders:
            if is_part(path.resolve(), folder.resolve()):
                raise InputError(
                    f"{path} would become a part of the input {folder}. Put it elsewhere."
                )
        taken.append(path)


def check_spares_images(outputs: Sequence[Path], images: Any) -> None:
    if images is None or images.dtype != object:
        return
    for path in filter(Path.exists, outputs):
        # Asking the disk about every image is slow. Only an image can be one under another name.
        names = "" if _is_image(path) else (path.name, path.resolve().name)
        files = {each for each in images if isinstance(each, str) and each.endswith(names)}
        if any(_same(path, Path(file)) for file in files):
            raise InputError(f"{path} is an image of the input's rows. Choose another name.")


def _is_image(path: Path) -> bool:
    from PIL import Image

    from bordercase.io.images import FILE_FORMATS

    try:
        Image.open(path, formats=FILE_FORMATS).close()
    except Image.DecompressionBombError:
        return True
    except (OSError, ValueError):
        return False
    return True


def _same(path: Path, other: Path) -> bool:
    try:
        return path.samefile(other)
    except (OSError, ValueError):
        return "\0" not in str(other) and os.path.realpath(path) == os.path.realpath(other)


def table_writer(parts: "Iterable[pl.DataFrame]", path: Path) -> Writer:
    """Writes a table, given in one part or more, as CSV or Parquet by the suffix of `path`."""
    from bordercase.io.csv_writing import write_csv
    from bordercase.io.parquet import write_parquet

    check_table_name(path)
    if path.suffix.lower() == ".parquet":
        return partial(guarded_after_fork(write_parquet), parts, scratch=path.resolve().parent)
    return partial(guarded_after_fork(write_csv), parts)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}.") from error
