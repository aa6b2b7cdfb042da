"""When a running stream's state is saved."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType

from bordercase.base.errors import InputError

# Saves lie this many seconds apart or more, and take at most this share of the time.
MIN_SECONDS, MAX_TIME_SHARE = 1.0, 0.1


class Checkpoints:
    """Saves soon after each change, even if the stream then falls silent, and never during one."""

    def __init__(self, save: Callable[[], None]) -> None:
        self._save, self._lock = save, threading.Lock()
        self._unsaved, self._due = False, 0.0
        self._timer: threading.Timer | None = None

    @contextmanager
    def change(self) -> Iterator[None]:
        """Work that fails halfway is never saved. Bad input is safe, as it changes nothing."""
        with _signals_held(), self._lock:
            before, self._unsaved = self._unsaved, False
            try:
                yield
            except InputError:
                self._unsaved = before
                raise
            self._unsaved = True
        if (wait := self._due - time.monotonic()) <= 0:
            self.save()
        elif not (self._timer and self._timer.is_alive()):
            self._timer = threading.Timer(wait, self._save_meanwhile)
            self._timer.daemon = True
            self._timer.start()

    def save(self) -> None:
        with self._lock:
            if self._unsaved:
                start = time.monotonic()
                self._save()
                now = time.monotonic()
                self._unsaved = False
                self._due = now + max(MIN_SECONDS, (now - start) / MAX_TIME_SHARE)

    def _save_meanwhile(self) -> None:
        with suppress(InputError):  # the next save meets it too, and reports it
            self.save()


@contextmanager
def _signals_held() -> Iterator[None]:
    """Ctrl-C and a request to terminate wait until the work inside is done."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []

    def hold(number: int, _: FrameType | None) -> None:
        caught.append(number)

    before = {number: signal.signal(number, hold) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    for each in caught[:1]:
        signal.raise_signal(each)
