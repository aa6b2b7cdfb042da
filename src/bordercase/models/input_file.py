"""A model's inputs from a table, an array file or images, and what is known of their rows."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from bordercase.base.errors import InputError, PlaceError, RowError, naming_file
from bordercase.base.formatting import counted, listed
from bordercase.io.images import SUFFIXES
from bordercase.io.npz import open_arrays
from bordercase.io.read import read_table
from bordercase.io.table import FIRST_ROWS, ONLY_HEADER, Table, check_totals, check_units
from bordercase.models.onnx_inputs import Port
from bordercase.schema.column_names import IN_ARRAYS, IN_TABLES, UNNAMED, require_columns
from bordercase.schema.options import ReadOptions
from bordercase.schema.roles import Roles, assign_roles
from bordercase.schema.values import as_ids, as_mask
from bordercase.sources.reading import ARRAY_SUFFIXES


class InputFile(NamedTuple):
    inputs: dict[str, Any]  # by the model's names for them. A list is of image files
    kept: dict[str, Any]  # by role, or by a field's own name. Paths start from the working folder
    read: str  # in words, what the model gets
    folders: pl.Series | None = None  # of image files, which may be their labels
    table: Table | None = None  # the columns of numbers that the model gets

    def unscored(self, error: RowError) -> PlaceError:
        """For a row that got no usable scores, naming its first cell that is no finite number."""
        file, row = self.table, error.row
        for name in file.table.columns if file else ():
            if file and not file.as_numbers(name).is_finite()[row]:
                return PlaceError(
                    f"{file.place_of(row)}, column {name}",
                    "the cell is empty, NaN or infinite, and the model gives no score for that. "
                    "Fill it in or drop the row.",
                )
        return error.placed(file.place_of(row) if file else f"row {row}", None)


def read_inputs(
    paths: Sequence[Path], ports: Sequence[Port], request: ReadOptions, named: Sequence[str]
) -> InputFile:
    """`named` are the columns or arrays to give the model, where it does not name them itself."""
    path, file = paths[0], None
    with naming_file(path):
        try:
            if images := _image_files(paths):
                return _from_images(images, ports[0])
            if len(paths) > 1:
                raise InputError("It is one of several inputs, which must then all be images.")
            if path.suffix.lower() in ARRAY_SUFFIXES:
                return _from_arrays(path, ports, request, named)
            file = read_table(path, request.encoding)
            return _from_table(file, path.parent, ports, request, named)
        except RowError as error:
            place = file.place_of(error.row) if file else f"row {error.row}"
            raise error.placed(place, error.column) from None


def _image_files(paths: Sequence[Path]) -> dict[str, Path]:
    """By id: the path as it was given, or from the one folder that was given."""
    files = {}
    for path in paths:
        if not (path.is_dir() or re.search(SUFFIXES, path.name)):
            return {}
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            inside = file.relative_to(path)
            hidden = any(part.startswith(".") for part in inside.parts)
            if re.search(SUFFIXES, file.name) and not hidden:
                files[(inside if inside.parts and len(paths) == 1 else file).as_posix()] = file
    return files


def _from_images(files: Mapping[str, Path], port: Port) -> InputFile:
    paths = list(files.values())
    kept = {"id": pl.Series(list(files)), "image": pl.Series([str(path) for path in paths])}
    return InputFile(
        {port.name: paths}, kept, "the images", pl.Series([path.parent.name for path in paths])
    )


def _from_arrays(
    path: Path, ports: Sequence[Port], request: ReadOptions, named: Sequence[str]
) -> InputFile:
    with open_arrays(path) as arrays:
        roles = assign_roles(list(arrays), request, _own(IN_ARRAYS))
        lone = len(arrays) == len(ports) == 1
        names = list(arrays) if lone else _input_names(list(arrays), roles, ports, named)
        if len(names) > len(ports):
            raise InputError(f"Its arrays are {listed(names)}. Name the model's with --inputs.")
        cells = {name: arrays[name]() for name in {*roles.taken, *names}}
    inputs = {port.name: cells[name] for port, name in zip(ports, names, strict=True)}
    read = "the array" if len(arrays) == 1 else listed(names)
    return InputFile(inputs, _kept(cells, roles, path.parent), read)


def _from_table(
    file: Table, folder: Path, ports: Sequence[Port], request: ReadOptions, named: Sequence[str]
) -> InputFile:
    if file.table.is_empty():
        raise InputError(ONLY_HEADER)
    roles = assign_roles(file.table.columns, request, _own(IN_TABLES))
    names = _input_names(file.table.columns, roles, ports, named)
    numeric = [name for name in names if file.head(FIRST_ROWS).as_numbers(name).count()]
    check_units(file, numeric)
    check_totals(file, numeric)
    kept = _kept({name: file.trimmed(name) for name in roles.taken}, roles, folder)
    width = ports[0].shape[0] if len(ports[0].shape) == 1 else None
    if len(names) > len(ports) and width not in (None, len(names)):
        raise InputError(
            f"The model takes {counted(width or 0, 'value')} a row, but there are "
            f"{len(names)} columns: {listed(names, 12)}. Name them, in order, with --inputs."
        )

    def values(name: str, port: Port) -> Any:
        if name == roles.columns.get("image"):
            return [path and Path(path) for path in kept["image"]]
        column = file.trimmed(name)
        return column if port.takes_text or column.dtype.is_nested() else _numbers(file, name)

    if len(names) == len(ports):
        inputs = {port.name: values(name, port) for port, name in zip(ports, names, strict=True)}
    else:
        inputs = {ports[0].name: pl.DataFrame([values(name, ports[0]) for name in names])}
    return InputFile(
        inputs, kept, listed(names, 12), table=replace(file, table=file.table[numeric])
    )


def _input_names(
    names: list[str], roles: Roles, ports: Sequence[Port], named: Sequence[str]
) -> list[str]:
    """A column for each of the model's inputs, or several for its only one."""
    found = [port.column_among(names) for port in ports]
    if named:
        found = require_columns(named, names)
    elif len(ports) == 1 and None in found:
        [port], spoken_for = ports, {*roles.columns.values(), *roles.masks}
        free = [name for name in names if name not in spoken_for and not UNNAMED.fullmatch(name)]
        role = "text" if port.takes_text else "image" if len(port.shape) > 1 else ""
        several_texts = port.takes_text and set(port.shape) - {1, None}
        lone = None if several_texts else roles.columns.get(role)
        last = roles.columns.get("features") or roles.columns.get("image")
        found = [lone] if lone else free or [last]
    if None in found or (len(ports) > 1 and len(found) != len(ports)):
        absent = [port.name for port in ports if port.column_among(names) is None]
        raise InputError(
            f"It has no column for the model's {listed(absent or [p.name for p in ports])}, only "
            f"{listed(names, 12)}. Name one for each of the model's inputs with --inputs."
        )
    return found


def _numbers(file: Table, name: str) -> pl.Series:
    """An empty cell is NaN, which the model may fill in."""
    column = file.trimmed(name)
    if column.dtype.is_numeric():
        return column
    numbers = file.as_numbers(name)
    if numbers.null_count() > column.null_count():
        words = column.cast(pl.String).str.to_lowercase()
        numbers = numbers.fill_null(words.replace_strict({"true": 1.0, "false": 0.0}, default=None))
    if len(bad := (numbers.is_null() & column.is_not_null()).arg_true()):
        problem = f"{column[bad[0]]!r} is not a number. If the model does not take this column"
        raise RowError(bad[0], f"{problem}, name those it takes with --inputs.", column.name)
    return numbers


def _kept(cells: Mapping[str, Any], roles: Roles, folder: Path) -> dict[str, Any]:
    """What goes on into the predictions file. A row that may not be shared stays so."""
    kept = {role: cells[name] for role, name in roles.columns.items() if role in IN_TABLES}
    if "id" in kept:
        kept["id"] = as_ids(kept["id"], len(kept["id"]))
    if len(getattr(kept.get("image"), "shape", ())) == 1:
        paths = (os.path.join(folder, str(p)) if p else None for p in kept["image"])  # noqa: PTH118
        kept["image"] = pl.Series(paths, dtype=pl.String)
    for name in roles.masks:
        kept["shareable"] = as_mask(cells[name], len(cells[name]))
    return {name: cells[name] for name in roles.options.show} | kept


def _own(names: Mapping[str, str]) -> dict[str, str]:
    """The roles that inputs can have. The decisions are the model's to give."""
    return {role: name for role, name in names.items() if role not in ("predicted", "scores")}
