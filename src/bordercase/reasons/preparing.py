"""From a tree, a model and its inputs to parts that can be changed and scored again."""

from collections.abc import Mapping
from functools import partial
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from bordercase.base.errors import InputError, whole_number
from bordercase.base.formatting import listed
from bordercase.models.from_model import run_model
from bordercase.models.inputs import Batches, take_rows
from bordercase.reasons.columns import column_keys
from bordercase.reasons.image_files import as_files
from bordercase.reasons.matching import Places, find_places
from bordercase.reasons.model_caller import ModelCaller
from bordercase.reasons.parts import AllParts, Edits, Limits
from bordercase.reasons.parts_maker import SAME_SCORES, PartsMaker
from bordercase.rows.alignment import aligned_to
from bordercase.rows.predictions import Predictions
from bordercase.schema.classes import OUTSIDE, positions_of
from bordercase.schema.column_names import find_columns
from bordercase.schema.options import as_names
from bordercase.sources.parts import Parts
from bordercase.tree.case_tree import CaseTree

# The first rows of the inputs, from which their layout and their types are read.
FIRST_ROWS, FIRST_IMAGES = 256, 4
FEWEST_CALLS = 100
NO_EDITS = Edits.of(np.empty((0, 0)))
OTHER_MODEL = (
    "The model does not give the tree's cases the scores that the tree holds. Is it the model that "
    "the tree was built for, and are the inputs in the same units?"
)


class ModelSetup(NamedTuple):
    """All that questions about the inputs need."""

    rows: Predictions  # the inputs, scored
    batches: Batches
    caller: ModelCaller
    parts: AllParts
    limits: Limits
    max_calls: int
    misfit: float | None  # between the cases' stored scores and the model's, if those can be had

    @property
    def hides_inputs(self) -> bool:
        """Whether the inputs have columns that the cases do not show."""
        return self.misfit is None

    @property
    def notes(self) -> list[str]:
        return [OTHER_MODEL] * ((self.misfit or 0) > SAME_SCORES)


def prepare(
    tree: CaseTree,
    cases: Predictions,
    model: Any,
    inputs: Any,
    *,
    fixed: Any = None,
    only_up: Any = None,
    only_down: Any = None,
    max_calls: int | None = None,
    **options: Any,
) -> ModelSetup:
    """`cases` lend their parts. `options` are those of `from_model`."""
    _check_options(inputs, max_calls, options)
    rows, batches, caller = _scored(tree, model, inputs, options)
    count = min(len(rows), FIRST_IMAGES if "images" in cases.items.kinds else FIRST_ROWS)
    first = batches.take(np.arange(count))
    places = find_places(cases, first, rows[:count].items, caller.scorer.input_columns)
    if places.lacking(rows.items):
        whole = batches.take(np.arange(len(rows))) if batches.inputs is None else batches.inputs
        rows = rows.replace(items=places.items(whole, rows.items))
    if not caller.scorer.takes_images and places.has_files(first):
        caller.prepared = partial(as_files, key=places.images)

    limits = _spelt(Limits(*map(as_names, (fixed, only_up, only_down))), places, first)
    maker = PartsMaker(cases, tree.fields, first, places, limits, caller)
    parts = maker.parts()
    if rows.kind != tree.cases.kind and "kind" not in options and maker.finds_logits(parts, rows):
        asked = {"max_calls": max_calls, "kind": "logits", **limits._asdict()}
        return prepare(tree, cases, model, inputs, **options, **asked)
    _check_limits(limits, parts, [*map(str, column_keys(first)), *cases.schema.fields])
    caller.check_steady(lambda: parts.write(take_rows(first, np.arange(1)), NO_EDITS), rows[0])
    misfit = maker.misfit(parts) if places.cover(first) else None
    if places.guessed and (misfit or 0) > SAME_SCORES:
        raise InputError(
            f"The inputs' columns have no names, and are not the tree's fields in their order "
            f"({listed(places.fields)}). Pass a data frame, or the fields as items=."
        )
    calls = max_calls or min(kind.max_calls for kind in parts.kinds)
    return ModelSetup(rows, batches, caller, parts, limits, calls, misfit)


def _check_options(inputs: Any, max_calls: int | None, options: Mapping[str, Any]) -> None:
    if isinstance(inputs, Predictions | Parts | str | PathLike):
        raise InputError(
            "With a model, pass its inputs as for from_model: a data frame, an array, or a list of "
            "texts or images. Scores and files of scores cannot be changed and scored again."
        )
    if options.get("cv") is not None:
        raise InputError("cv= scores each row with another model. Pass one fitted model.")
    if max_calls is not None:
        whole_number(max_calls, "max_calls", FEWEST_CALLS)


def _scored(
    tree: CaseTree, model: Any, inputs: Any, options: dict[str, Any]
) -> tuple[Predictions, Batches, ModelCaller]:
    """This run settles what the model's scores are, and what its classes mean."""
    options = {name: value for name, value in options.items() if value is not None}
    rows, scorer, batches = run_model(model, inputs, tree.classes, **options)
    assert scorer
    numbers = tuple(range(len(tree.classes)))
    if rows.classes == numbers and OUTSIDE in positions_of(numbers, tree.classes):
        # A model that only numbers its classes means the tree's, in their order.
        rows = rows.with_schema(classes=tree.classes, named=True).with_labels(rows.labels)
        options["classes"] = tree.classes
    # A threshold that the tree's owner or the user has set replaces the model's decisions.
    decides = tree.threshold is None or tree.cases.schema.has_decisions
    scorer = scorer.with_options(
        kind=rows.kind, needs_decisions=decides and "threshold" not in options
    )
    overrules = bool(tree.origin.overruled or rows.overruled)
    caller = ModelCaller(scorer, options, tree.cases, batches.batch_size, overrules)
    return aligned_to(rows, tree.cases.schema), batches, caller


def _spelt(limits: Limits, places: Places, first: Any) -> Limits:
    """With fields as the tree spells them. A name that is none may list several, with commas."""
    hidden = (str(key) for key in column_keys(first) if key not in places.fields.values())
    known = [*places.fields, *hidden]

    def spelt(names: tuple[str, ...]) -> tuple[str, ...]:
        patches = [name for name in names if name.startswith("row ") and places.images is not None]
        found = find_columns([name for name in names if name not in patches], known)
        return (*patches, *(column or name.strip() for name, column in found.items()))

    return Limits(*map(spelt, limits))


def _check_limits(limits: Limits, parts: AllParts, columns: list[str]) -> None:
    """A column that is not shown never changes, so it may be named. Any name may be a word."""
    names = [name for kind in parts.kinds for name in kind.shared_names]
    if unknown := [name for name in (*limits.only_up, *limits.only_down) if name not in columns]:
        raise InputError(
            f"Only a field can have a direction, and {listed(unknown)} is none of "
            f"{listed(parts.field_names, 20) or 'the parts'}."
        )
    unknown = [name for name in limits.fixed if name not in (*names, *columns)]
    if unknown and parts.kinds[-1].noun != "word":
        raise InputError(f"fixed names {listed(unknown)}, but the parts are {listed(names, 20)}.")
