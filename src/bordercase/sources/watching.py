"""A progress bar for the jobs that read their rows as they go."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from typing import ParamSpec, TypeVar

from bordercase.base.progress import progress_bar
from bordercase.sources.opening import is_in_parts
from bordercase.sources.parts import Parts

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")


def watched(job: Callable[Arguments, Answer]) -> Callable[Arguments, Answer]:
    """The bar shows on a terminal or in a notebook, unless all rows are in memory."""

    @wraps(job)
    def with_bar(*arguments: Arguments.args, **options: Arguments.kwargs) -> Answer:
        given = (*arguments, *options.values())
        reads = any(isinstance(each, Parts) or is_in_parts(each) for each in given)
        with progress_bar() if reads else nullcontext():
            return job(*arguments, **options)

    return with_bar
