"""Predictions from a file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from bordercase.base.errors import InputError, RowError, naming_file
from bordercase.base.formatting import listed
from bordercase.base.spelling import normalize_name, respelt
from bordercase.io.npz import open_arrays
from bordercase.io.odd_rows import check_totals, check_units
from bordercase.io.table_file import Table
from bordercase.io.write import PathLike
from bordercase.rows import answers
from bordercase.rows.items import Items, as_fields, as_images, as_texts
from bordercase.rows.predictions import Predictions, scored_like
from bordercase.rows.respell import with_labels_respelt
from bordercase.schema import values as columns
from bordercase.schema.options import Layout, as_names
from bordercase.schema.plan import Plan, read_planned
from bordercase.schema.roles import IN_ARRAYS, Request, Roles, assign_roles
from bordercase.schema.score_columns import class_names

ARRAY_SUFFIXES = (".npz", ".npy")


def read_predictions(
    path: PathLike,
    *,
    classes: Sequence[Any] | None = None,
    threshold: float | None = None,
    shareable: str | Sequence[str] | None = None,
    cost: str | None = None,
    encoding: str | None = None,
    like: Predictions | None = None,
    classes_suffice: bool = False,
    show_if_present: Sequence[str] = (),
    **options: Any,
) -> Predictions:
    """Read CSV, TSV, JSON Lines, Parquet (a file or a folder of parts), xlsx, .npz or .npy.

    Args:
        path: The file.
        classes: The classes of the score columns, in order, where the file does not name them.
        threshold: With two classes, the probability from which the second is predicted.
        shareable: Columns that must all be true for a row to become a case. A column that is
            called `shareable` always counts among them.
        cost: The column that says how dear each row is to disclose.
        encoding: That of a text file which is not UTF-8, such as "cp1252" or "utf-16".
        like: A tree's `cases`. The options that they were read with fill in for those not given.
        classes_suffice: Accept a column of predicted classes where there are no scores.
        show_if_present: Fields to show, which the file need not have.
        options: `id_column`, `label_column`, `text_column` and `image_column` name those columns;
            `scores` and `show` list the score columns and the fields to show; `kind` is
            "probabilities" or "logits".
    """
    reading = Reading.of(
        Path(path), classes, threshold, shareable, cost, encoding, like, classes_suffice,
        show_if_present, **options,
    )  # fmt: skip
    with naming_file(path):
        if reading.path.suffix.lower() in ARRAY_SUFFIXES:
            return reading.from_arrays()
        return reading.from_table(*read_planned(reading.path, reading.request))


@dataclass(frozen=True)
class Reading:
    """One file on its way to `Predictions`."""

    path: Path
    request: Request
    classes: Any
    threshold: float | None

    @staticmethod
    def of(
        path: Path,
        classes: Any = None,
        threshold: float | None = None,
        shareable: Any = None,
        cost: str | None = None,
        encoding: str | None = None,
        like: Predictions | None = None,
        classes_suffice: bool = False,
        show_if_present: Any = (),
        **options: Any,
    ) -> "Reading":
        """From the arguments of `read_predictions`."""
        layout, masks, optional = Layout.of(options), as_names(shareable), as_names(show_if_present)
        request = Request(layout, like, masks, cost, classes_suffice, encoding, optional)
        return Reading(path, request, classes, threshold)

    def from_table(self, file: Table, plan: Plan) -> Predictions:
        check_units(file, plan.scores)
        check_totals(file, plan.scores)
        try:
            scores = file.scores(plan.scores) if plan.scores else None
            rows = self._predictions(plan.roles, plan.cells(file), scores, plan.scores)
        except RowError as error:
            column = plan.scores[error.column] if isinstance(error.column, int) else error.column
            raise error.placed(file.place_of(error.row), column) from None
        return with_labels_respelt(rows, self.request.like, rename=self.classes is None)

    def from_arrays(self) -> Predictions:
        with open_arrays(self.path) as arrays:
            roles = assign_roles(list(arrays), IN_ARRAYS, self.request)
            scores = next(iter(roles.layout.scores), roles.columns.get("scores"))
            if not (scores or roles.predicted):
                raise InputError(f"It has no array named 'scores', only {listed(arrays)}.")
            cells = {
                name: arrays[name]() for name in {*roles.taken, str(scores or roles.predicted)}
            }
        try:
            return self._predictions(roles, cells, cells[scores] if scores else None, ())
        except RowError as error:
            raise error.placed(f"row {error.row}", error.column) from None

    def _predictions(
        self, roles: Roles, cells: dict[str, Any], scores: Any, names: tuple[str, ...]
    ) -> Predictions:
        values = {role: cells[name] for role, name in roles.columns.items()}
        known = {"labels": values.get("label"), "ids": values.get("id")}
        known["features"] = values.get("features")
        classes = values.get("classes") if self.classes is None else self.classes
        if scores is None:
            rows = answers.from_classes(cells[str(roles.predicted)], **known)
        elif self.request.classes_suffice and classes is None and answers.is_classes(scores):
            rows = answers.from_classes(scores, **known)
        else:
            options = {"classes": classes, "kind": roles.layout.kind, "threshold": self.threshold}
            rows = scored_like(
                self.request.like, scores, **self._as_before(names, options), **known
            )

        size, folder = len(rows), str(self.path.absolute().parent)
        masks = [columns.as_mask(cells[name], size) for name in roles.masks]
        fields = respelt(roles.layout.show, self.request.known.show)
        lone = names if rows.one_column else ()
        return rows.replace(
            items=Items(
                as_images(values["image"], size, folder) if "image" in values else None,
                as_texts(values["text"], size) if "text" in values else None,
                as_fields(dict(zip(fields, map(cells.get, roles.layout.show), strict=True)), size),
            ).judged(),
            layout=replace(roles.layout, scores=lone or roles.layout.scores, kind=rows.layout.kind),
            shareable=np.all(masks, axis=0) if masks else None,
            cost=columns.as_cost(values["cost"], size) if "cost" in values else None,
        )

    def _as_before(self, names: tuple[str, ...], options: dict[str, Any]) -> dict[str, Any]:
        """The score columns that a tree was built from mean what they meant then."""
        like, before = (
            self.request.like,
            [normalize_name(name) for name in self.request.known.scores],
        )
        if like and before and before == [normalize_name(name) for name in names]:
            classes = like.classes if options["classes"] is None else options["classes"]
            return options | {"classes": classes, "kind": options["kind"] or like.layout.kind}
        if like and len(before) == len(names) == 1 and not self.request.layout.scores:
            # Another column may be of the other class, which labels such as 0 and 1 cannot tell.
            own = class_names(names, None)[0]
            return options | {"classes": own if options["classes"] is None else options["classes"]}
        return options
