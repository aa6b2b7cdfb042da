"""How far long work has come, for whoever wants to show it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

# Called with what is being done and the share of it that is done.
Watcher: TypeAlias = Callable[[str, float], None]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def advancing(doing: str, total: float) -> Callable[[float], None]:
    """A function to call with each amount of work that is done, out of `total`."""
    watcher, done = _watcher.get(), 0.0

    def advance(amount: float) -> None:
        nonlocal done
        done += amount
        if watcher:
            watcher(doing, done / total)

    return advance
