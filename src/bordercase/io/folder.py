"""Which paths are Parquet, and which files of a folder are the parts of its table."""

import os
import re
from pathlib import Path


def is_parquet(path: str | os.PathLike[str]) -> bool:
    """Whether it is read as Parquet: a folder, or a file with that suffix."""
    return os.path.isdir(path) or Path(path).suffix.lower() == ".parquet"  # noqa: PTH112 (never raises)


def part_files(folder: Path) -> list[Path]:
    """In natural order: part-2 comes before part-10."""
    parts = [path for path in folder.rglob("*") if is_part(path, folder) and not path.is_dir()]
    return sorted(parts, key=_natural)


def is_part(path: Path, folder: Path) -> bool:
    """Names that start with . or _ are a writer's own notes, such as _SUCCESS and _temporary."""
    return (
        path.is_relative_to(folder)
        and path.suffix.lower() == ".parquet"
        and not any(name.startswith((".", "_")) for name in path.relative_to(folder).parts)
    )


def _natural(path: Path) -> tuple[list[str | int], Path]:
    pieces = re.split(r"([0-9]+)", path.as_posix())
    return [int(piece) if n % 2 else piece for n, piece in enumerate(pieces)], path
