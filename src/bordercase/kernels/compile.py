"""How kernels are compiled: without the GIL, cached where possible, and with a word on the wait."""

import logging
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event, types
from numba.core.types.misc import unliteral
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing: their callers do. That spares them Numba's reference counting, which
# would otherwise cost more than a distance does.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_cached = True


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    global _cached
    # Numba checks only the kernel's own file for edits. The name of its cache covers the others.
    folders = (Path(function.__code__.co_filename).parent, Path(__file__).parent)
    function.__qualname__ += "".join(f"_{_checksum(folder):08x}" for folder in folders)
    with suppress(RuntimeError):  # raised when there is no folder to keep a cache in
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    _cached = False
    return cast(Function, numba.njit(**_OPTIONS)(function))


def subkernel(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return _compiled_once(function)


def inlined(function: Function) -> Function:
    """Compile a small function into the kernels that call it."""
    return _compiled_once(function, forceinline=True)


def pasted(function: Function) -> Function:
    """Copy a function's code into the kernels that call it. Only such a one can return a view."""
    return cast(Function, numba.njit(inline="always")(function))


def operation(typed: Callable[..., Any]) -> Callable[..., Any]:
    """An operation for kernels, from a function that gives its signature and writes its code."""
    compiled: Callable[..., Any] = intrinsic(typed)
    return compiled


def _compiled_once(function: Function, **options: bool) -> Function:
    """Numba compiles a callee again for each constant and each width of integer that it is given.

    Treating them all as 64-bit integers nearly halves the wait on first use.
    """
    compiled = numba.njit(no_cpython_wrapper=True, **options, **_OPTIONS)(function)
    resolve = compiled.get_call_template

    def widened(argument: Any) -> Any:
        return types.int64 if getattr(argument, "signed", False) else unliteral(argument)

    compiled.get_call_template = lambda given, named: resolve(tuple(map(widened, given)), named)
    return cast(Function, compiled)


@cache
def _checksum(folder: Path) -> int:
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    return zlib.crc32(b"".join(each for each in sources if re.search(b"numba|[.]compile", each)))


@cache
def _say_why_it_waits() -> None:
    when = (
        "Later runs reuse it."
        if _cached
        else "No cache folder is writable: set NUMBA_CACHE_DIR to one, so that later runs reuse it."
    )
    logging.getLogger("bordercase").warning(
        "bordercase is compiling its code for this machine, which takes some seconds. %s", when
    )


class _Notice(event.Listener):  # type: ignore[misc]
    def on_start(self, compiling: Any) -> None:
        if compiling.data["dispatcher"].py_func.__module__.startswith("bordercase."):
            _say_why_it_waits()

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Notice())
