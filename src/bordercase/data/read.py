"""Predictions from a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from bordercase.data import columns
from bordercase.data.array_file import read_arrays
from bordercase.data.errors import InputError, RowError
from bordercase.data.items import Items, as_fields, as_images, as_texts
from bordercase.data.layout import DEFAULT_LAYOUT, Layout, find_column, require_columns
from bordercase.data.predictions import Predictions, scored_like
from bordercase.data.score_columns import find_score_columns
from bordercase.data.table_file import TableFile, numbers, read_table
from bordercase.data.words import listed
from bordercase.data.write import TABLE_SUFFIXES, PathLike

ARRAY_SUFFIXES = (".npz", ".npy")
# What each role's column is called by default, in a table and in an .npz file.
IN_TABLES = {role: role for role in ("id", "label", "text", "image", "features", "shareable")}
IN_ARRAYS = IN_TABLES | {"id": "ids", "label": "labels", "text": "texts", "image": "images"}
IN_ARRAYS |= {"scores": "scores", "classes": "classes"}


def read_predictions(
    path: PathLike,
    *,
    threshold: float | None = None,
    shareable: str | None = None,
    cost: str | None = None,
    like: Predictions | None = None,
    **options: Any,
) -> Predictions:
    """Read an .npz, .npy, CSV or Parquet file.

    Args:
        path: The file.
        threshold: With two classes, the probability from which the second is predicted.
        shareable: The column that says which rows may become cases. Default: `shareable`, if any.
        cost: The column that says how dear each row is to disclose.
        like: A tree's `cases`. The options that they were read with fill in for those not given.
        options: `id_column`, `label_column`, `text_column` and `image_column` name those columns;
            `scores` and `show` list the score columns and the fields to show; `kind` is
            "probabilities" or "logits".
    """
    reading = _Reading(Path(path), Layout.of(options), like, {"shareable": shareable, "cost": cost})
    try:
        return reading.predictions(threshold)
    except RowError as error:
        raise InputError(reading.blame(error)) from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from None


@dataclass
class _Reading:
    """One file on its way to `Predictions`, with what is needed to name a bad cell."""

    path: Path
    layout: Layout
    like: Predictions | None
    named: Mapping[str, str | None]
    file: TableFile | None = None
    score_columns: Sequence[str] = ()

    def predictions(self, threshold: float | None) -> Predictions:
        self.path.open("rb").close()
        if self.path.suffix.lower() not in ARRAY_SUFFIXES + TABLE_SUFFIXES:
            raise InputError(f"Its name must end in {listed(ARRAY_SUFFIXES + TABLE_SUFFIXES)}.")
        is_table = self.path.suffix.lower() in TABLE_SUFFIXES
        values, fields = self._from_table() if is_table else self._from_arrays()
        rows = scored_like(
            self.like,
            values["scores"],
            classes=values.get("classes"),
            labels=values.get("label"),
            ids=values.get("id"),
            features=values.get("features"),
            kind=self.layout.kind,
            threshold=threshold,
        )
        size, folder = len(rows), str(self.path.absolute().parent)
        items = Items(
            as_images(values["image"], size, folder) if "image" in values else None,
            as_texts(values["text"], size) if "text" in values else None,
            as_fields(fields, size),
        )
        return rows.replace(
            items=items,
            layout=self.layout,
            shareable=columns.as_mask(values["shareable"], size) if "shareable" in values else None,
            cost=columns.as_cost(values["cost"], size) if "cost" in values else None,
        )

    def blame(self, error: RowError) -> str:
        if isinstance(error.column, int) and self.score_columns:
            error.column = self.score_columns[error.column]
        place = self.file.place_of(error.row) if self.file else f"row {error.row}"
        return error.at(f"{self.path}, {place}")

    def _roles(self, names: list[str], defaults: Mapping[str, str]) -> dict[str, str]:
        """The column of each role that has one. Settles the layout on the file's own names."""
        layout = self.layout.completed(self.like.layout if self.like else DEFAULT_LAYOUT, names)
        lists = {name: require_columns(getattr(layout, name), names) for name in ("scores", "show")}
        self.layout = layout = replace(layout, scores=(*lists["scores"],), show=(*lists["show"],))
        named = {role: getattr(layout, f"{role}_column", None) for role in defaults} | {
            **self.named
        }
        roles = {role: require_columns([name], names)[0] for role, name in named.items() if name}
        free = [name for name in names if name not in (*roles.values(), *layout.scores)]
        found = {role: find_column(name, free) for role, name in defaults.items()}
        return {role: name for role, name in found.items() if name} | roles

    def _from_arrays(self) -> tuple[dict[str, Any], dict[str, Any]]:
        roles: dict[str, str] = {}

        def wanted(names: list[str]) -> list[str]:
            roles.update(self._roles(names, IN_ARRAYS))
            if len(self.layout.scores) == 1:
                roles["scores"] = self.layout.scores[0]
            if "scores" not in roles:
                raise InputError(f"It has no array named 'scores', only {listed(names)}.")
            return [*roles.values(), *self.layout.show]

        arrays = read_arrays(self.path, wanted)
        fields = {name: arrays[name] for name in self.layout.show}
        return {role: arrays[name] for role, name in roles.items()}, fields

    def _from_table(self) -> tuple[dict[str, Any], dict[str, Any]]:
        self.file = read_table(self.path)
        table = self.file.table
        if table.is_empty():
            raise InputError("There are no rows, only a header.")
        roles = self._roles(table.columns, IN_TABLES)
        if "features" in roles and not table[roles["features"]].dtype.is_nested():
            del roles["features"]  # only a column of lists is an embedding
        if "image" in roles and table[roles["image"]].dtype not in (pl.String, pl.Null):
            raise InputError(f"The column {roles['image']!r} must hold paths of image files.")
        others = [
            column for column in table if column.name not in (*roles.values(), *self.layout.show)
        ]
        self.score_columns = self.layout.scores or find_score_columns(
            pl.DataFrame(others), self.like.classes if self.like else ()
        )
        if len(set(self.score_columns)) < len(self.score_columns):
            raise InputError(f"Duplicate class names among {listed(self.score_columns)}.")
        values: dict[str, Any] = {
            role: table[name] if role == "text" else self.file.trimmed(name)
            for role, name in roles.items()
        }
        values["scores"] = numbers(pl.DataFrame([table[name] for name in self.score_columns]))
        if "features" in values and isinstance(values["features"].dtype, pl.List):
            values["features"] = values["features"].to_list()
        return values, {name: self.file.trimmed(name) for name in self.layout.show}
