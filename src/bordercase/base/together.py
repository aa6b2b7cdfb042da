"""Independent checks of one large input, side by side."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

# Below this, starting threads takes longer than the work.
MANY_ROWS = 100_000


def together(rows: int, calls: Sequence[Callable[[], Any]]) -> list[Any]:
    """Each call's result. Of several errors, that of the earliest call is raised."""
    if rows < MANY_ROWS:
        return [call() for call in calls]
    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(lambda call: call(), calls))
