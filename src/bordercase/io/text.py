"""A text file or a pipe as blocks of whole lines."""

import codecs
import gzip
import io
import select
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeAlias, cast

import numpy as np

from bordercase.base.errors import InputError, PlaceError
from bordercase.base.limits import MAX_CELL_BYTES, TOO_LONG, check_unpacked
from bordercase.io.bits import count_where
from bordercase.io.table import Table

# Larger blocks cost less to hand to Polars, and fall out of the processor's cache.
BLOCK_BYTES = 1 << 22
# A file is decoded in smaller chunks, which stay in the cache.
CHUNK_BYTES = 1 << 18
# Blocks of a file that are parsed while the next is read.
AHEAD = 4
# A pipe that gave this much at once is given this long to fill again.
BUSY_BYTES, BUSY_SECONDS = 4096, 0.002
NEWLINE = ord("\n")
# A bad byte becomes a character that no text may hold, so that its line can be named.
MARK = "bordercase.mark"
codecs.register_error(MARK, lambda error: ("\ud800", cast(UnicodeDecodeError, error).end))

# Parses one block: its good rows, and the fault that ends them, if there is one.
Job: TypeAlias = Callable[[], tuple[Table, InputError | None]]


class Block(NamedTuple):
    text: bytes  # UTF-8, with \n after every line
    line: int  # the number of the first


def file_chunks(path: Path) -> Iterator[bytes]:
    size = min(CHUNK_BYTES, BLOCK_BYTES)
    with path.open("rb") as file:
        if path.suffix.lower() != ".gz":
            yield from iter(lambda: file.read(size), b"")
            return
        packed = path.stat().st_size
        try:
            with gzip.open(file) as unpacked:
                while chunk := unpacked.read(size):
                    check_unpacked(max(unpacked.tell(), _stated_size(file, packed)), packed)
                    yield chunk
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"It is damaged, or not a gzip file: {error}.") from None


def arrived_chunks(stream: BinaryIO) -> Iterator[bytes]:
    """What has arrived, each time that anything has."""
    read = getattr(stream, "read1", stream.read)
    while chunk := read(BLOCK_BYTES):
        # A busy pipe gives little at a time, and each block has a fixed cost.
        chunks, size = [chunk], len(chunk)
        while size < BLOCK_BYTES and len(chunks[-1]) >= BUSY_BYTES and _has_more(stream):
            chunks.append(read(BLOCK_BYTES))
            size += len(chunks[-1])
        yield b"".join(chunks)


def blocks_of(chunks: Iterable[bytes], encoding: str | None, live: bool) -> Iterator[Block]:
    """Whole lines, whatever their ends were. All lines before a bad one come before its error."""
    pieces: list[bytes | memoryview] = []
    rest, first, line, size = b"", 1, 1, 0
    try:
        for text in _decoded(chunks, encoding):
            end = text.rfind(b"\n") + 1
            check_length(len(rest) + (text.find(b"\n") if end else len(text)), line)
            if end:
                pieces += [rest, memoryview(text)[:end]]
                rest, line, size = b"", line + count_lines(text), size + end
            rest += text[end:]
            if pieces and (live or size >= BLOCK_BYTES):
                yield Block(b"".join(pieces), first)
                pieces, first, size = [], line, 0
    except (UnicodeError, InputError) as error:
        if pieces:
            yield Block(b"".join(pieces), first)
        raise (error if isinstance(error, InputError) else not_text(line, encoding)) from None
    if pieces or rest:
        yield Block(b"".join([*pieces, rest and rest + b"\n"]), first)


def count_lines(text: bytes) -> int:
    return count_where(text, np.equal, NEWLINE)  # bytes.count is slower


def check_length(size: int, line: int) -> None:
    if size > MAX_CELL_BYTES:
        raise PlaceError(f"line {line}", f"the row is {TOO_LONG}. Shorten it, or close its quote.")


def not_text(line: int, encoding: str | None = None) -> PlaceError:
    return PlaceError(
        f"line {line}",
        f"this is not {encoding or 'UTF-8'} text. Name the file's encoding with --encoding "
        "(encoding=), such as cp1252 or utf-16.",
    )


def parts_from(jobs: Iterator[Job], live: bool) -> Iterator[Table]:
    """The jobs' rows in order, up to the first fault. A live source is never read ahead."""
    for part, fault in (job() for job in jobs) if live else _run_ahead(jobs):
        yield part
        if fault:
            raise fault


def _run_ahead(jobs: Iterator[Job]) -> Iterator[tuple[Table, InputError | None]]:
    running: deque[Future[tuple[Table, InputError | None]]] = deque()
    with ThreadPoolExecutor(AHEAD) as pool:
        while True:
            try:
                running.append(pool.submit(next(jobs)))
            except (StopIteration, InputError) as end:
                yield from (each.result() for each in running)
                if isinstance(end, InputError):
                    raise
                return
            if len(running) > AHEAD:
                yield running.popleft().result()


def _has_more(stream: BinaryIO) -> bool:
    try:
        return bool(select.select([stream], [], [], BUSY_SECONDS)[0])
    except (OSError, ValueError, TypeError):  # no descriptor, or Windows
        return False


def _decoded(chunks: Iterable[bytes], encoding: str | None) -> Iterator[bytes]:
    """The text as UTF-8, up to the first byte that is not text in this encoding."""
    encoding = encoding or "utf-8"
    try:
        "a".encode(encoding)  # refuses codecs that are not for text, such as hex
    except (LookupError, ValueError):
        raise InputError(f"--encoding {encoding!r} is not known. Try cp1252 or utf-16.") from None
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(codec)(MARK), True)
    for chunk in chain(chunks, [b""]):
        try:
            yield decoder.decode(chunk, final=not chunk).encode()
        except UnicodeEncodeError as error:  # at the mark
            yield error.object[: error.start].encode()
            raise


def _stated_size(file: BinaryIO, packed: int) -> int:
    """The size in a gzip file's last four bytes, unless it is more than gzip can pack."""
    at = file.tell()
    file.seek(-4, io.SEEK_END)
    size = int.from_bytes(file.read(4), "little")
    file.seek(at)
    return size if size <= 1032 * packed else 0
