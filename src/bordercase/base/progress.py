"""How far long work has come, and the bar that shows it."""

import sys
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


@contextmanager
def progress_bar(doing: str = "Reading") -> Iterator[None]:
    """On a terminal or in a notebook, show how far the work inside has come."""
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    notebook = hasattr(shell, "kernel")
    if _watcher.get() or not (notebook or (sys.stderr and sys.stderr.isatty())):
        yield
        return
    with (_in_notebook if notebook else _on_terminal)(doing) as watcher, watched_by(watcher):
        yield


@contextmanager
def _on_terminal(doing: str) -> Iterator[Watcher]:
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(doing, total=1)
        yield lambda doing, share: bar.update(task, description=doing, completed=share)


@contextmanager
def _in_notebook(doing: str) -> Iterator[Watcher]:
    """Plain HTML, because Rich's bar needs ipywidgets there."""
    from IPython.display import display

    def bar(doing: str, percent: int) -> dict[str, str]:
        return {"text/html": f'{doing} <progress max="100" value="{percent}"></progress>'}

    shown = bar(doing, 0)
    handle = display(shown, raw=True, display_id=True)

    def watcher(doing: str, share: float) -> None:
        nonlocal shown
        if (now := bar(doing, int(100 * share))) != shown:
            handle.update(shown := now, raw=True)

    try:
        yield watcher
    finally:
        handle.update({"text/html": ""}, raw=True)
