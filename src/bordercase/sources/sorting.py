"""A sort of more rows than fit in memory: sorted runs in a temporary file, and then a merge."""

import io
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, NamedTuple

import numpy as np
import polars as pl

from bordercase.base.arrays import Ints, position_type
from bordercase.base.errors import InputError
from bordercase.base.progress import advancing

KEY = "<key>"
# What is sorted in memory at a time. Sorting it takes about three times as much.
RUN_BYTES = 1 << 26
# The merge holds a block of each run. More blocks make those smaller, and the merge slower.
BLOCKS_PER_RUN = 128
# What Polars holds for a text, and leaves out of its estimate.
TEXT_BYTES = 16
RANKED_AT_ONCE = 1 << 20


class _Block(NamedTuple):
    least: int  # its first key
    offset: int
    size: int


def in_key_order(frames: Iterable[pl.DataFrame], doing: str) -> Iterator[pl.DataFrame]:
    """The rows by their whole number KEY. Those of one key come in one frame, in no set order.

    The temporary file has no name, so that nothing is left of it however the process ends.
    """
    runs: list[deque[_Block]] = []
    held: list[pl.DataFrame] = []
    size = 0
    with ExitStack() as stack:
        file = None
        for frame in filter(len, frames):
            if size >= RUN_BYTES:
                with _naming_the_folder():
                    file = file or stack.enter_context(tempfile.TemporaryFile(buffering=0))
                runs.append(_written(_sorted(held), file))
                size = 0
            held.append(frame)
            size += int(frame.estimated_size())
            size += TEXT_BYTES * len(frame) * frame.dtypes.count(pl.String())
        if file:
            runs.append(_written(_sorted(held), file))
            yield from _merged(runs, file, doing)
        elif held:
            yield _sorted(held)


def reordered(
    frames: Iterable[pl.DataFrame], positions: Ints, ascending: Ints | None, doing: str
) -> Iterator[pl.DataFrame]:
    """The rows at the `ascending` positions, or at all from 0 up, in the order of `positions`."""

    def keyed() -> Iterator[pl.DataFrame]:
        ranks, done = _ranks(positions, ascending), 0
        for frame in frames:
            yield frame.with_columns(pl.Series(KEY, ranks[done : done + len(frame)].copy()))
            done += len(frame)

    return (frame.drop(KEY) for frame in in_key_order(keyed(), doing))


def in_blocks(frames: Iterable[pl.DataFrame], size: int) -> Iterator[pl.DataFrame]:
    """The same rows in frames of `size`, but for the last."""
    rest = None
    for frame in frames:
        rest = frame if rest is None else pl.concat([rest, frame], how="vertical_relaxed")
        while len(rest) >= size:
            yield rest[:size]
            rest = rest[size:]
    if rest is not None and len(rest):
        yield rest


def _ranks(positions: Ints, ascending: Ints | None) -> Ints:
    """As `argsort`, in less time and memory. Without `ascending`, they are all from 0 up."""
    ranks = np.empty(positions.max() + 1, position_type(len(positions)))
    for start in range(0, len(positions), RANKED_AT_ONCE):
        own = positions[start : start + RANKED_AT_ONCE]
        ranks[own] = np.arange(start, start + len(own))
    return ranks if ascending is None else ranks[ascending]


def _sorted(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Empties the list."""
    whole = pl.concat(frames, how="vertical_relaxed", rechunk=True)
    frames.clear()
    return whole.sort(KEY)


def _written(run: pl.DataFrame, file: IO[bytes]) -> deque[_Block]:
    blocks: deque[_Block] = deque()
    for rows in run.iter_slices(len(run) // BLOCKS_PER_RUN + 1):
        # In the oldest format, a slice of texts does not bring those of the whole run along.
        rows.write_ipc(packed := io.BytesIO(), compat_level=pl.CompatLevel.oldest())
        rest = packed.getbuffer()
        blocks.append(_Block(rows[KEY][0], file.tell(), len(rest)))
        with _naming_the_folder():
            while len(rest):
                rest = rest[file.write(rest) :]
    return blocks


def _merged(runs: list[deque[_Block]], file: IO[bytes], doing: str) -> Iterator[pl.DataFrame]:
    """The keys are cut into ranges of about half a run each, which are sorted one by one."""
    firsts = sorted(block.least for run in runs for block in run)
    stride = max(1, BLOCKS_PER_RUN // 2)
    bounds = [*sorted(set(firsts[stride::stride])), None]
    advance = advancing(doing, len(bounds))
    ahead: list[pl.DataFrame] = []  # read already, but beyond the last bound
    for bound in bounds:
        for run in runs:
            while run and (bound is None or run[0].least < bound):
                block = run.popleft()
                file.seek(block.offset)
                ahead.append(pl.read_ipc(file.read(block.size)))
        cuts = [len(f) if bound is None else f[KEY].search_sorted(bound, "left") for f in ahead]
        below = [rows[:cut] for rows, cut in zip(ahead, cuts, strict=True) if cut]
        ahead = [rows[cut:] for rows, cut in zip(ahead, cuts, strict=True) if cut < len(rows)]
        if below:
            yield _sorted(below)
        advance(1)


@contextmanager
def _naming_the_folder() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"The rows are sorted in a temporary file in {tempfile.tempdir or 'TMPDIR'}, which "
            f"cannot be written: {error.strerror or error}. Set TMPDIR to a folder with more room."
        ) from None
