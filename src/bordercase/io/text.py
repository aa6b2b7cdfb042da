"""A text file or a pipe as blocks of whole lines."""

import codecs
import gzip
import io
import select
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeAlias, cast

import numpy as np

from bordercase.base.errors import InputError, PlaceError
from bordercase.base.limits import MAX_CELL_BYTES, TOO_LONG, check_unpacked

# Larger blocks cost less to hand to Polars, and fall out of the processor's cache.
BLOCK_BYTES = 1 << 22
# A file is decoded in smaller chunks, which stay in the cache.
CHUNK_BYTES = 1 << 18
# A gzip file that unpacks to more than this many times its size is measured before more is parsed.
# Tables seldom do, and measuring takes as long as unpacking.
USUAL_RATIO = 20
GZIP_ERRORS = (gzip.BadGzipFile, EOFError, zlib.error)
# A pipe that gave this much at once is given this long to fill again.
BUSY_BYTES, BUSY_SECONDS = 4096, 0.002
NEWLINE = ord("\n")
# A bad byte becomes a character that no text may hold, so that its line can be named.
MARK = "bordercase.mark"
codecs.register_error(MARK, lambda error: ("\ud800", cast(UnicodeDecodeError, error).end))


class Block(NamedTuple):
    """Consecutive lines of a text."""

    text: bytes  # UTF-8, with \n after every line
    line: int  # the number of the first

    @property
    def first_line(self) -> bytes:
        return self.text[: self.text.index(b"\n")]

    def split(self, at: int) -> tuple["Block", "Block"]:
        """The lines before the byte `at`, which starts one, and those from it on."""
        before = self.text[:at]
        return Block(before, self.line), Block(self.text[at:], self.line + count_lines(before))

    def followed_by(self, other: "Block") -> "Block":
        return Block(self.text + other.text, self.line) if self.text else other


# For a text that may still grow: says whether a last line without a line break is to be read.
LastLine: TypeAlias = Callable[[Block], bool]


def file_chunks(path: Path) -> Iterator[bytes]:
    """The bytes of a file, unpacked if its name ends in .gz."""
    size = min(CHUNK_BYTES, BLOCK_BYTES)
    with path.open("rb") as file:
        if path.suffix.lower() != ".gz":
            yield from iter(lambda: file.read(size), b"")
            return
        measured = False
        try:
            with gzip.open(file) as unpacked:
                while chunk := unpacked.read(size):
                    if not measured and unpacked.tell() > USUAL_RATIO * file.tell():
                        _check_unpacked_size(path)
                        measured = True
                    yield chunk
        except GZIP_ERRORS as error:
            raise InputError(f"It is damaged, or not a gzip file: {error}.") from None


def _check_unpacked_size(path: Path) -> None:
    """By unpacking it and keeping nothing: the size that a gzip file states is its last member's.

    Damage is left for the reader to find, after the rows before it.
    """
    packed = path.stat().st_size
    with suppress(*GZIP_ERRORS), gzip.open(path) as unpacked:
        while unpacked.read(CHUNK_BYTES):
            check_unpacked(unpacked.tell(), packed)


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


def blocks_of(
    chunks: Iterable[bytes], encoding: str | None, live: bool, is_whole: LastLine | None = None
) -> Iterator[Block]:
    """Whole lines, whatever their ends were. All lines before a bad one come before its error."""
    pieces: list[bytes | memoryview] = []
    rest, first, line, size = b"", 1, 1, 0
    try:
        for text in _decoded(chunks, encoding, finished=is_whole is None):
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
    if rest and is_whole and not is_whole(Block(rest + b"\n", line)):
        rest = b""
    if pieces or rest:
        yield Block(b"".join([*pieces, rest and rest + b"\n"]), first)


def count_lines(text: bytes) -> int:
    return count_byte(text, NEWLINE)


def count_byte(text: bytes, byte: int) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == byte))  # bytes.count is slower


def check_length(size: int, line: int) -> None:
    if size > MAX_CELL_BYTES:
        raise PlaceError(f"line {line}", f"the row is {TOO_LONG}. Shorten it, or close its quote.")


def not_text(line: int, encoding: str | None = None) -> PlaceError:
    return PlaceError(
        f"line {line}",
        f"this is not {encoding or 'UTF-8'} text. Name the file's encoding with --encoding "
        "(encoding=), such as cp1252 or utf-16.",
    )


def _has_more(stream: BinaryIO) -> bool:
    try:
        return bool(select.select([stream], [], [], BUSY_SECONDS)[0])
    except (OSError, ValueError, TypeError):  # no descriptor, or Windows
        return False


def _decoded(chunks: Iterable[bytes], encoding: str | None, finished: bool) -> Iterator[bytes]:
    """The text as UTF-8, up to the first byte that is not text in this encoding.

    One that is not `finished` may end inside a character.
    """
    encoding = encoding or "utf-8"
    try:
        "a".encode(encoding)  # refuses codecs that are not for text, such as hex
    except (LookupError, ValueError):
        raise InputError(f"--encoding {encoding!r} is not known. Try cp1252 or utf-16.") from None
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(codec)(MARK), True)
    for chunk in chain(chunks, [b""]):
        try:
            yield decoder.decode(chunk, final=finished and not chunk).encode()
        except UnicodeEncodeError as error:  # at the mark
            yield error.object[: error.start].encode()
            raise
