"""Predictions from a file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from bordercase.data import answers, columns
from bordercase.data.array_file import open_arrays
from bordercase.data.errors import InputError, RowError
from bordercase.data.items import Items, as_fields, as_images, as_texts
from bordercase.data.layout import Layout, as_names
from bordercase.data.predictions import Predictions, scored_like
from bordercase.data.roles import IN_ARRAYS, IN_TABLES, Request, Roles, assign_roles
from bordercase.data.score_columns import NoScoresError, class_names, find_score_columns
from bordercase.data.table_file import TableFile, read_table
from bordercase.data.words import listed
from bordercase.data.write import TABLE_SUFFIXES, PathLike

ARRAY_SUFFIXES = (".npz", ".npy")


def read_predictions(
    path: PathLike,
    *,
    classes: Sequence[Any] | None = None,
    threshold: float | None = None,
    shareable: str | Sequence[str] | None = None,
    cost: str | None = None,
    like: Predictions | None = None,
    classes_suffice: bool = False,
    **options: Any,
) -> Predictions:
    """Read an .npz, .npy, CSV or Parquet file.

    Args:
        path: The file.
        classes: The classes of the score columns, in order, where the file does not name them.
        threshold: With two classes, the probability from which the second is predicted.
        shareable: Columns that must all be true for a row to become a case. A column that is
            called `shareable` always counts among them.
        cost: The column that says how dear each row is to disclose.
        like: A tree's `cases`. The options that they were read with fill in for those not given.
        classes_suffice: Accept a column of predicted classes where there are no scores.
        options: `id_column`, `label_column`, `text_column` and `image_column` name those columns;
            `scores` and `show` list the score columns and the fields to show; `kind` is
            "probabilities" or "logits".
    """
    request = Request(Layout.of(options), like, as_names(shareable), cost, classes_suffice)
    reading = _Reading(Path(path), request)
    try:
        return reading.predictions(classes, threshold)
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
    request: Request
    file: TableFile | None = None
    score_columns: Sequence[str] = ()

    def predictions(self, classes: Any, threshold: float | None) -> Predictions:
        self.path.open("rb").close()
        if self.path.suffix.lower() not in ARRAY_SUFFIXES + TABLE_SUFFIXES:
            raise InputError(f"Its name must end in {listed(ARRAY_SUFFIXES + TABLE_SUFFIXES)}.")
        is_table = self.path.suffix.lower() in TABLE_SUFFIXES
        roles, cells, scores = self._from_table() if is_table else self._from_arrays()
        values = {role: cells[name] for role, name in roles.columns.items()}
        known = {"labels": values.get("label"), "ids": values.get("id")}
        known["features"] = values.get("features")
        classes = values.get("classes") if classes is None else classes
        if scores is None:
            rows = answers.from_classes(cells[str(roles.predicted)], **known)
        elif self.request.classes_suffice and classes is None and answers.is_classes(scores):
            rows = answers.from_classes(scores, **known)
        else:
            options = {"classes": classes, "kind": roles.layout.kind, "threshold": threshold}
            rows = scored_like(self.request.like, scores, **self._as_before(options), **known)

        size, folder = len(rows), str(self.path.absolute().parent)
        masks = [columns.as_mask(cells[name], size) for name in roles.masks]
        lone = tuple(self.score_columns) if rows.one_column else ()
        return rows.replace(
            items=Items(
                as_images(values["image"], size, folder) if "image" in values else None,
                as_texts(values["text"], size) if "text" in values else None,
                as_fields({name: cells[name] for name in roles.layout.show}, size),
            ).judged(),
            layout=replace(roles.layout, scores=lone or roles.layout.scores, kind=rows.layout.kind),
            shareable=np.all(masks, axis=0) if masks else None,
            cost=columns.as_cost(values["cost"], size) if "cost" in values else None,
        )

    def blame(self, error: RowError) -> str:
        if isinstance(error.column, int) and self.score_columns:
            error.column = self.score_columns[error.column]
        place = self.file.place_of(error.row) if self.file else f"row {error.row}"
        return error.at(f"{self.path}, {place}")

    def _as_before(self, options: dict[str, Any]) -> dict[str, Any]:
        """The score columns that a tree was built from mean what they meant then."""
        like, before = self.request.like, [name.casefold() for name in self.request.known.scores]
        if like and before and before == [name.casefold() for name in self.score_columns]:
            classes = like.classes if options["classes"] is None else options["classes"]
            return options | {"classes": classes, "kind": options["kind"] or like.layout.kind}
        if like and len(before) == len(self.score_columns) == 1 and not self.request.layout.scores:
            # Another column may be of the other class, which labels such as 0 and 1 cannot tell.
            own = class_names(self.score_columns, None)[0]
            return options | {"classes": own if options["classes"] is None else options["classes"]}
        return options

    def _from_arrays(self) -> tuple[Roles, dict[str, Any], Any]:
        with open_arrays(self.path) as arrays:
            roles = assign_roles(list(arrays), IN_ARRAYS, self.request)
            scores = next(iter(roles.layout.scores), roles.columns.get("scores"))
            if not (scores or roles.predicted):
                raise InputError(f"It has no array named 'scores', only {listed(arrays)}.")
            cells = {
                name: arrays[name]() for name in {*roles.taken, str(scores or roles.predicted)}
            }
        return roles, cells, cells[scores] if scores else None

    def _from_table(self) -> tuple[Roles, dict[str, Any], Any]:
        self.file = file = read_table(self.path)
        table, like = file.table, self.request.like
        if table.is_empty():
            raise InputError("There are no rows, only a header.")
        roles = assign_roles(table.columns, IN_TABLES, self.request)
        types = {role: table[name].dtype for role, name in roles.columns.items()}
        if "features" in types and not types["features"].is_nested():
            del roles.columns["features"]  # only a column of lists is an embedding
        if types.get("image", pl.String) not in (pl.String, pl.Null):
            raise InputError(f"The column {roles.columns['image']!r} must hold images' paths.")
        others = pl.DataFrame([column for column in table if column.name not in roles.taken])
        try:
            found = roles.layout.scores or find_score_columns(others, like.classes if like else ())
        except NoScoresError:
            if not roles.predicted:
                raise
            found = ()
        if len(set(found)) < len(found):
            raise InputError(f"Duplicate class names among {listed(found)}.")
        self.score_columns = found
        cells = {name: file.trimmed(name) for name in filter(None, [*roles.taken, roles.predicted])}
        return roles, cells, file.scores(found) if found else None
