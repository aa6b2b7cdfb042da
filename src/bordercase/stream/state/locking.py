"""One writer at a time for a state. Two would each overwrite the other's rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from bordercase.base.errors import InputError


def lock_file(state: Path) -> Path:
    """The state itself cannot carry the lock, since each save replaces it."""
    target = state.resolve()
    return target.with_name(f".{target.name}.lock")


@contextmanager
def locked(state: Path) -> Iterator[None]:
    """The system holds the lock for the process, so one that is killed leaves nothing stuck."""
    lock = FileLock(lock_file(state), blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"{state} is in use by another process. Wait until that has ended, or stop it: "
            "it saves the state as it ends."
        ) from None
    except OSError as error:
        raise InputError(f"{state} cannot be written: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()
