"""Functions that a lower package calls and a higher one provides.

A result has a page, but the pages are drawn by `report`, which knows the results. So the lower
package asks for a function by name, and `bordercase/__init__.py` says where each one lives.
"""

from pkgutil import resolve_name
from typing import Any

_PATHS: dict[str, str] = {}


def register(**paths: str) -> None:
    """Each path is `module:function`. Nothing is imported until it is needed."""
    _PATHS.update(paths)


def provider(name: str) -> Any:
    return resolve_name(_PATHS[name])
