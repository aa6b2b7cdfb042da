"""Results as pages, terminal tables and figures. Nothing is computed here."""

from importlib import import_module
from typing import Any


def view_of(result: object, medium: str) -> Any:
    """The function that shows a result in a medium: for `tree.Boundary`, `medium/tree.boundary`."""
    package, name = type(result).__module__.split(".")[-2], type(result).__name__.lower()
    return getattr(import_module(f"{__name__}.{medium}.{package}"), name)
