"""Steps run by Dask. Results come back in order, as they do from the threads."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

from bordercase.base.errors import InputError
from bordercase.base.threads import thread_count

# Tasks for each of the cluster's threads in a batch. More leave fewer threads idle at its end, and
# bring more results to this process at once.
TASKS_PER_THREAD = 4
# How long to wait for a scheduler, and then for its first worker.
PATIENCE_SECONDS = 5


@dataclass(frozen=True)
class Cluster:
    """A runner like `in_parallel`. Each task is a tuple, and may hold Dask's delayed values."""

    client: Any = None  # None for whatever Dask is set to use

    @staticmethod
    def of(scheduler: Any) -> "Cluster":
        """From a scheduler's address, a client, or None."""
        try:
            import distributed
        except ImportError:
            raise InputError(
                "This needs Dask with its extras. Install them: pip install 'bordercase[dask]'"
            ) from None
        if not isinstance(scheduler, str | distributed.Client | None):
            raise InputError(f"scheduler must be an address or a Dask client, not {scheduler!r}.")
        return Cluster(_connected(scheduler) if isinstance(scheduler, str) else scheduler)

    def __call__(self, step: Callable[[Any], Any], tasks: Iterable[Any]) -> Iterator[Any]:
        import cloudpickle
        import dask

        rest = iter(tasks)
        while batch := list(islice(rest, TASKS_PER_THREAD * self._threads())):
            # A task, and not scattered data, which could not be made again if its worker died.
            shared = dask.delayed(cloudpickle.dumps(step), traverse=False)
            calls = [
                dask.delayed(_call)(shared, *(dask.delayed(each, traverse=False) for each in task))
                for task in batch
            ]
            with _losses_named():
                answers = dask.compute(*calls, scheduler=self.client, num_workers=thread_count())
            for answer in answers:
                if isinstance(answer, InputError):
                    raise answer
                yield answer

    def _threads(self) -> int:
        from distributed import default_client

        try:
            client = self.client or default_client()
        except ValueError:
            return thread_count()
        if client.status != "running":
            raise InputError("The Dask client has been closed. Open the rows again with another.")
        with _losses_named():
            return max(1, int(sum(client.nthreads().values())))


def _call(step: bytes, *task: Any) -> Any:
    """Bad input is returned, so that the first fault is reported, and the worker logs no row."""
    try:
        return pickle.loads(step)(task)
    except InputError as error:
        return error


def _connected(address: str) -> Any:
    from distributed import Client

    try:
        client = Client(address, timeout=PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r}: {error}. Give its address as "
            "tcp://HOST:PORT, or leave --scheduler out to work on this machine."
        ) from None
    try:
        client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
    except TimeoutError:
        client.close()
        raise InputError(f"The Dask scheduler at {address} has no workers. Start one.") from None
    return client


@contextmanager
def _losses_named() -> Iterator[None]:
    from concurrent.futures import CancelledError

    from distributed import KilledWorker
    from distributed.client import FutureCancelledError
    from distributed.comm import CommClosedError

    try:
        yield
    except KilledWorker:
        raise InputError(
            "Dask's workers died again and again on the same rows. Give them more memory, or "
            "fewer threads."
        ) from None
    except (CancelledError, FutureCancelledError, CommClosedError) as error:
        raise InputError(f"The Dask scheduler was lost, or cancelled the work: {error}") from None
