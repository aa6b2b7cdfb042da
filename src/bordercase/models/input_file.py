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
from bordercase.base.spelling import respelt
from bordercase.io.images import SUFFIXES
from bordercase.io.npz import open_arrays
from bordercase.io.read import read_table
from bordercase.io.table import FIRST_ROWS, ONLY_HEADER, Table
from bordercase.models.inputs import row_count
from bordercase.models.onnx_inputs import InputSpec
from bordercase.rows.items import Items, as_fields, as_images, as_texts
from bordercase.schema.column_names import (
    IN_ARRAYS,
    IN_TABLES,
    UNNAMED,
    find_column,
    require_columns,
    synonyms_of,
)
from bordercase.schema.options import ReadOptions
from bordercase.schema.roles import Roles, assign_roles
from bordercase.schema.stray_rows import check_totals, check_units
from bordercase.schema.values import as_ids, as_mask, as_series
from bordercase.sources.reading import ARRAY_SUFFIXES


class InputFile(NamedTuple):
    inputs: dict[str, Any]  # by the model's names for them. A list is of image files
    kept: dict[str, Any]  # by role, or by a field's own name. Paths start from the working folder
    read: str  # in words, what the model gets
    folders: pl.Series | None = None  # of image files, which may be their labels
    table: Table | None = None  # the columns of numbers that the model gets

    def items(self, spellings: Sequence[str]) -> Items:
        """What the file shows of its rows: fields as the model gets them, in these spellings."""
        rows, kept = row_count(self.inputs), self.kept
        tables = (
            each if isinstance(each, pl.DataFrame) else [each] for each in self.inputs.values()
        )
        taken = {
            each.name: each for table in tables for each in table if isinstance(each, pl.Series)
        }
        shown = [name for name in kept if name not in IN_TABLES]
        columns = (taken.get(name, kept[name]) for name in shown)
        fields = dict(zip(respelt(shown, spellings), columns, strict=True))
        return Items(
            as_images(kept["image"], rows) if "image" in kept else None,
            as_texts(kept["text"], rows) if "text" in kept else None,
            as_fields(fields, rows),
        ).judged()

    def as_batch(self, specs: Sequence[InputSpec]) -> tuple[Any, list[InputSpec]]:
        """The inputs under the names that the file has for them, and specs that ask for those."""
        names = [getattr(self.inputs[spec.name], "name", None) for spec in specs]
        if names == [None]:
            return self.inputs[specs[0].name], list(specs)
        named = [spec._replace(column=name) for spec, name in zip(specs, names, strict=True)]
        return {spec.column or spec.name: self.inputs[spec.name] for spec in named}, named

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
    paths: Sequence[Path], specs: Sequence[InputSpec], options: ReadOptions, named: Sequence[str]
) -> InputFile:
    """`named` are the columns or arrays to give the model, where it does not name them itself."""
    path, file = paths[0], None
    with naming_file(path):
        try:
            if images := _image_files(paths):
                return _from_images(images, specs[0])
            if len(paths) > 1:
                raise InputError("It is one of several inputs, which must then all be images.")
            if path.suffix.lower() in ARRAY_SUFFIXES:
                return _from_arrays(path, specs, options, named)
            file = read_table(path, options.encoding)
            return _from_table(file, path.parent, specs, options, named)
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


def _from_images(files: Mapping[str, Path], spec: InputSpec) -> InputFile:
    paths = list(files.values())
    kept = {"id": pl.Series(list(files)), "image": pl.Series([str(path) for path in paths])}
    return InputFile(
        {spec.name: paths}, kept, "the images", pl.Series([path.parent.name for path in paths])
    )


def _from_arrays(
    path: Path, specs: Sequence[InputSpec], options: ReadOptions, named: Sequence[str]
) -> InputFile:
    with open_arrays(path) as arrays:
        roles = _roles(list(arrays), options, IN_ARRAYS)
        lone = len(arrays) == len(specs) == 1
        names = list(arrays) if lone else _input_names(list(arrays), roles, specs, named)
        if len(names) > len(specs):
            raise InputError(f"Its arrays are {listed(names)}. Name the model's with --inputs.")
        roles = roles.with_masks_checked(lambda name: arrays[name]().flat)
        cells = {name: arrays[name]() for name in {*roles.taken, *roles.unused_masks, *names}}
    inputs = {spec.name: cells[name] for spec, name in zip(specs, names, strict=True)}
    read = "the array" if len(arrays) == 1 else listed(names)
    return InputFile(inputs, _kept(cells, roles, path.parent), read)


def _from_table(
    file: Table,
    folder: Path,
    specs: Sequence[InputSpec],
    options: ReadOptions,
    named: Sequence[str],
) -> InputFile:
    if file.table.is_empty():
        raise InputError(ONLY_HEADER)
    roles = _roles(file.table.columns, options, IN_TABLES)
    names = _input_names(file.table.columns, roles, specs, named)
    numeric = [name for name in names if file.head(FIRST_ROWS).as_numbers(name).count()]
    check_units(file, numeric)
    check_totals(file, numeric)
    texts = [name for name, spec in zip(names, specs, strict=False) if spec.takes_text]
    _check_points(file, [name for name in numeric if name not in texts])
    roles = roles.with_masks_checked(file.table.get_column)
    cells = {name: file.trimmed(name) for name in (*roles.taken, *roles.unused_masks)}
    kept, width = _kept(cells, roles, folder), specs[0].width
    if len(names) > len(specs) and width not in (None, len(names)):
        raise InputError(
            f"The model takes {counted(width or 0, 'value')} a row, but there are "
            f"{len(names)} columns: {listed(names, 12)}. Name them, in order, with --inputs."
        )

    def values(name: str, spec: InputSpec) -> Any:
        if name == roles.columns.get("image"):
            return [path and Path(path) for path in kept["image"]]
        column = file.trimmed(name)
        return column if spec.takes_text or column.dtype.is_nested() else _numbers(file, name)

    if len(names) == len(specs):
        inputs = {spec.name: values(name, spec) for spec, name in zip(specs, names, strict=True)}
    else:
        inputs = {specs[0].name: pl.DataFrame([values(name, specs[0]) for name in names])}
    return InputFile(
        inputs, kept, listed(names, 12), table=replace(file, table=file.table[numeric])
    )


def _roles(names: list[str], options: ReadOptions, own_names: Mapping[str, str]) -> Roles:
    """Among inputs, `y` or `target` may be a feature, and the model gives the decisions."""
    wanted = {role: name for role, name in own_names.items() if role not in ("predicted", "scores")}
    others = {*synonyms_of("label", names)} - {find_column(own_names["label"], names)}
    roles = assign_roles(names, options, wanted, unfit=others)
    if find_column("predicted", roles.options.show):
        raise InputError("The column 'predicted' cannot be kept: the model's decisions go there.")
    return roles


def _input_names(
    names: list[str], roles: Roles, specs: Sequence[InputSpec], named: Sequence[str]
) -> list[str]:
    """A column for each of the model's inputs, or several for its only one."""
    found = [spec.column_among(names) for spec in specs]
    if named:
        found = require_columns(named, names)
    elif len(specs) == 1:
        found = _lone_input_names(names, roles, specs[0])
    if None in found or (len(specs) > 1 and len(found) != len(specs)):
        absent = [spec.name for spec in specs if spec.column_among(names) is None]
        raise InputError(
            f"It has no column for the model's {listed(absent or [p.name for p in specs])}, only "
            f"{listed(names, 12)}. Name one for each of the model's inputs with --inputs."
        )
    return found


def _lone_input_names(names: list[str], roles: Roles, spec: InputSpec) -> list[Any]:
    """The column of the input's name or kind, or else all that have no other role."""
    spoken_for = {*roles.columns.values(), *roles.masks}
    free = [name for name in names if name not in spoken_for and not UNNAMED.fullmatch(name)]
    role = "text" if spec.takes_text else "image" if len(spec.shape) > 1 else ""
    several_texts = spec.takes_text and set(spec.shape) - {1, None}
    lone = spec.column_among(names) or (None if several_texts else roles.columns.get(role))
    # If the model needs every column, it gets one called X too, or one that nearly says shareable.
    if len(free) != spec.width:
        free = [name for name in free if name not in roles.unused_masks]
    if lone and not 1 < len(free) == spec.width:
        return [lone]
    return free or [roles.columns.get("features") or roles.columns.get("image")]


def _check_points(file: Table, numeric: Sequence[str]) -> None:
    """Beside decimal commas, 47.855 may be thousands, unless its column has a point like 4.5."""
    columns = [file.trimmed(name) for name in numeric] if file.decimal_comma else []
    if not any(column.str.contains(r"^[+-]?[\d.]+,\d+$").any() for column in columns):
        return
    for column in columns:
        unclear = column.str.contains(r"^[+-]?[1-9]\d{0,2}\.\d{3}$")
        if 0 < unclear.sum() == column.str.contains(r"^[^.,]*\.[^.,]*$").sum():
            row = unclear.arg_true()[0]
            problem = f"{column[row]!r} could be a fraction or thousands in a file that has"
            raise RowError(
                row,
                f"{problem} decimal commas. Write it with a decimal comma, or without the point.",
                column.name,
            )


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
    # `build` must see a column whose name nearly says shareable, to ask what it means.
    doubtful = {name: as_series(cells[name], len(cells[name]), name) for name in roles.unused_masks}
    return {name: cells[name] for name in roles.options.show} | doubtful | kept
