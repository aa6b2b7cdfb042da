"""The decorators that compile kernels with Numba, and the cache that keeps the compiled code.

With `NUMBA_DISABLE_JIT=1` nothing is compiled, and kernels run as Python that a debugger can step
through.

This file uses private parts of Numba (`_nrt`, `get_call_template` and the cache's classes), which
is why pyproject.toml caps Numba's version.
"""

import gc
import hashlib
import logging
import pickle
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba import types
from numba.core import caching, serialize

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing: their callers do. That spares them Numba's reference counting, which
# would otherwise cost more than a distance does.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It runs without the GIL, and is cached on disk."""
    if numba.config.DISABLE_JIT:
        return _interpreted(function)
    source_checksum(function.__code__.co_filename)
    compiled = numba.njit(**_OPTIONS)(function)
    compiled.compile = _without_garbage_collection(compiled.compile)
    try:
        compiled._cache = _DiskCache(function)
    except RuntimeError:  # there is no folder to keep a cache in
        compiled._cache = _NoCache()
    return cast(Function, compiled)


def subkernel(function: Function) -> Function:
    """Compile a function that only kernels call. Python must call its `py_func`, or it crashes."""
    return _compiled_once(function)


def inlined(function: Function) -> Function:
    """Compile a small function into the kernels that call it."""
    return _compiled_once(function, forceinline=True)


def reduction(function: Function) -> Function:
    """Like `inlined`, for a loop that adds numbers up and writes to no array.

    It may add them in any order, which lets Numba vectorise it. The order is the same for all
    arrays of one length, but may differ between processors.
    """
    return _compiled_once(function, forceinline=True, fastmath={"reassoc"})


def _compiled_once(function: Function, **options: Any) -> Function:
    """Numba compiles a callee again for each constant and each width of integer that it is given.

    Treating them all as 64-bit integers nearly halves the wait on first use.
    """
    if numba.config.DISABLE_JIT:
        return function
    source_checksum(function.__code__.co_filename)
    compiled = numba.njit(no_cpython_wrapper=True, **options, **_OPTIONS)(function)
    resolve = compiled.get_call_template

    def widened(argument: Any) -> Any:
        return types.int64 if getattr(argument, "signed", False) else types.unliteral(argument)

    compiled.get_call_template = lambda given, named: resolve(tuple(map(widened, given)), named)
    return cast(Function, compiled)


def _without_garbage_collection(compile: Function) -> Function:
    """The compiler makes so many objects that collecting them would take a tenth of its time."""

    def run(signature: Any) -> Any:
        collecting = gc.isenabled()
        gc.disable()
        try:
            return compile(signature)
        finally:
            if collecting:
                gc.enable()

    return cast(Function, run)


def _interpreted(function: Function) -> Function:
    """As in compiled code, numbers overflow without a warning and records have attributes."""

    def with_attributes(value: Any) -> Any:
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(map(with_attributes, value))
        return value.view(np.recarray) if type(value) is np.ndarray and value.dtype.names else value

    @wraps(function)
    def run(*arguments: Any) -> Any:
        with np.errstate(all="ignore"):
            return function(*with_attributes(arguments))

    return cast(Function, run)


@cache
def source_checksum(path: str) -> int:
    """First called as a module is imported, so that it is the checksum of the code that runs."""
    return zlib.crc32(Path(path).read_bytes())


# An edit to either of these files can change the code of any kernel.
_COMPILER = [source_checksum(str(Path(__file__).with_name(f"{n}.py"))) for n in ("compile", "simd")]


def _ingredients(value: Any, seen: set[Any]) -> Iterator[Any]:
    """All that a kernel is compiled from: the files of the code it reaches, and its constants."""
    value = getattr(value, "py_func", value)
    if isinstance(value, FunctionType) and value.__module__.startswith("bordercase."):
        if value not in seen:
            seen.add(value)
            yield source_checksum(value.__code__.co_filename)
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            named = _named(value.__globals__, _names_in(value.__code__))
            yield from _ingredients((*cells, *named, value.__defaults__), seen)
    elif isinstance(value, tuple):
        for each in value:
            yield from _ingredients(each, seen)
    elif isinstance(value, np.ndarray | np.generic):
        yield value.dtype, value.shape, value.tobytes()
    elif isinstance(value, int | float | str | np.dtype):
        yield value
    elif isinstance(value, type):
        yield value.__name__, getattr(value, "_fields", None)


def _names_in(code: CodeType) -> list[str]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return [*code.co_names, *(name for each in inner for name in _names_in(each))]


def _named(scope: dict[str, Any], names: list[str]) -> Iterator[Any]:
    """The values of these names in a scope, and in the project's modules that it names."""
    for value in (scope[name] for name in names if name in scope):
        if isinstance(value, ModuleType) and value.__name__.startswith("bordercase."):
            yield from (vars(value)[name] for name in names if name in vars(value))
        yield value


def _layout(kind: Any) -> Any:
    """A Numba type in full. Its name alone leaves out the order of a named tuple's fields."""
    if isinstance(kind, types.BaseTuple):
        return getattr(kind, "fields", None), [_layout(each) for each in kind]
    return str(kind)


class _DiskCache(caching.FunctionCache):  # type: ignore[misc]
    """One file for each kernel and signature, in the folder that Numba chooses.

    Numba's own cache notices edits to the kernel's file only, and trusts a damaged file. Here a
    file is used only if it was compiled from the same ingredients, and if zlib's checksum holds.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        with suppress(OSError, zlib.error):
            content = zlib.decompress(self._path(signature, context.codegen()).read_bytes())
            if content.startswith(stamp := self._stamp()):
                return self._impl.rebuild(context, pickle.loads(content.removeprefix(stamp)))
        _announce_compiling("Later runs reuse it.")
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self._impl.check_cachable(compiled):
            content = self._stamp() + serialize.dumps(self._impl.reduce(compiled))
            with suppress(OSError):  # a full disk only means compiling again next time
                self._path(signature, compiled.codegen).write_bytes(zlib.compress(content, 1))

    def _stamp(self) -> bytes:
        ingredients = [numba.__version__, _COMPILER, *_ingredients(self._py_func, set())]
        return hashlib.sha256(repr(ingredients).encode()).digest()

    def _path(self, signature: Any, codegen: Any) -> Path:
        """`magic_tuple` describes the processor."""
        variant = repr([*map(_layout, signature), codegen.magic_tuple()]).encode()
        name = f"{self._impl.filename_base}.{hashlib.sha256(variant).hexdigest()[:16]}.nbz"
        return Path(self.cache_path, name)


class _NoCache(caching.NullCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> None:
        _announce_compiling(
            "No cache folder is writable: set NUMBA_CACHE_DIR to one, so that later runs reuse it."
        )


@cache
def _announce_compiling(advice: str) -> None:
    logging.getLogger("bordercase").warning(
        "bordercase is compiling its code for this machine, which takes some seconds. %s", advice
    )
