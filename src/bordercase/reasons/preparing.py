"""From a tree, a model and its inputs to parts that can be changed and scored again."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import filterfalse
from os import PathLike
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from bordercase.base.errors import InputError, whole_number
from bordercase.base.formatting import listed
from bordercase.base.tensors import is_loaded
from bordercase.models.from_model import run_model
from bordercase.models.inputs import Batches
from bordercase.reasons.columns import column_keys
from bordercase.reasons.layout import Layout, find_layout
from bordercase.reasons.model_caller import ModelCaller
from bordercase.reasons.parts import AllParts, Constraints
from bordercase.reasons.parts_maker import SAME_SCORES, PartsMaker
from bordercase.reasons.patches import as_files
from bordercase.reasons.words import split_text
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
# The combinations of input types and constraints that are remembered for one tree and model.
KEPT_SETUPS = 64
OTHER_MODEL = (
    "The model does not give the tree's cases the scores that the tree holds. Is it the model that "
    "the tree was built for, and are the inputs in the same units?"
)

CheckedParts: TypeAlias = dict[Hashable, tuple[AllParts, bool]]


@dataclass(frozen=True)
class ModelSetup:
    """All that questions about the inputs need."""

    rows: Predictions  # the inputs, scored
    batches: Batches
    parts: AllParts
    max_calls: int
    maker: PartsMaker

    @property
    def hides_inputs(self) -> bool:
        """Whether the inputs have columns that the cases do not show."""
        return not self.maker.layout.covers(self.maker.first)

    @cached_property
    def notes(self) -> list[str]:
        differs = not self.hides_inputs and self.maker.score_error(self.parts) > SAME_SCORES
        return [OTHER_MODEL] * differs


# By tree, model and signature: the parts, and whether the model's decisions overruled its scores.
# It spares later requests the work and the checks of the first, and keeps no tree or model alive.
_CHECKED: WeakKeyDictionary[CaseTree, WeakKeyDictionary[Any, CheckedParts]] = WeakKeyDictionary()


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
    """Scores the inputs, finds their parts and checks the model. Parts are borrowed from `cases`.

    `options` are those of `from_model`.
    """
    _check_options(inputs, max_calls, options)
    _refuse_bare_row(inputs, cases)
    rows, batches, caller = _scored(tree, model, inputs, options)
    count = min(len(rows), FIRST_IMAGES if "images" in cases.items.kinds else FIRST_ROWS)
    first = batches.take(np.arange(count))
    layout = find_layout(cases, first, rows[:count].items, caller.scorer.input_columns)
    if not {*layout.kinds} <= {*rows.items.kinds}:
        whole = batches.take(np.arange(len(rows))) if batches.inputs is None else batches.inputs
        rows = rows.replace(items=layout.items(whole, rows.items))
    if not caller.scorer.takes_images and layout.has_files(first):
        caller.prepared = partial(as_files, key=layout.images)

    constraints = _respelt(Constraints(*map(as_names, (fixed, only_up, only_down))), layout, first)
    maker = PartsMaker(cases, tree.fields, first, layout, constraints, caller)
    # The parts of images depend on the images themselves.
    checked = _checked_parts(tree, model) if layout.images is None else {}
    # Each method of an object, and each output of a model, answers in its own way.
    answers = getattr(model, "__func__", None), repr(options.get("output"))
    if (signature := (*answers, *maker.signature)) not in checked:
        parts = maker.parts()
        may_be_logits = rows.kind != tree.cases.kind and "kind" not in options
        if may_be_logits and maker.finds_logits(parts, rows):
            asked = {"max_calls": max_calls, "kind": "logits", **constraints._asdict()}
            return prepare(tree, cases, model, inputs, **options, **asked)
        _check_constraints(constraints, parts, [*column_keys(first), *cases.schema.fields])
        maker.check_model(parts, rows[0])
        checked[signature] = parts, caller.overrules
    parts, overrules = checked[signature]
    caller.overrules |= overrules
    calls = max_calls or min(kind.max_calls for kind in parts.kinds)
    return ModelSetup(rows, batches, parts, calls, maker)


def _checked_parts(tree: CaseTree, model: Any) -> CheckedParts:
    models = _CHECKED.setdefault(tree, WeakKeyDictionary())
    owner = getattr(model, "__self__", model)  # each `model.predict_proba` is a new object
    try:
        if len(models.setdefault(owner, {})) >= KEPT_SETUPS:
            models[owner] = {}
    except TypeError:  # it has no weak reference, as a path has none, whose file may change
        return {}
    return models[owner]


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


def _refuse_bare_row(inputs: Any, cases: Predictions) -> None:
    """`table.loc[7]` is a Series, and no longer has the column types that the model needs."""
    if not (isinstance(inputs, Mapping) or is_loaded(inputs, "pandas", "Series")):
        return
    if any(name in inputs and np.isscalar(inputs[name]) for name in cases.schema.fields):
        raise InputError(
            f"This {type(inputs).__name__} is one row. Pass a data frame of one row, such as "
            "table.loc[[7]] with two pairs of brackets, or DataFrame([row])."
        )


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


def _respelt(constraints: Constraints, layout: Layout, first: Any) -> Constraints:
    """With fields as the tree spells them. A name that is no part may list several, with commas."""
    hidden = (str(key) for key in column_keys(first) if key not in layout.fields.values())
    known = [*layout.fields, *hidden]

    def has_own_commas(name: str) -> bool:
        """As in the patch `row 1, column 2` and the word `1,200`."""
        is_word = layout.texts is not None and "," in name and split_text(name).words == [name]
        return is_word or (layout.images is not None and name.startswith("row "))

    def respelt(names: tuple[str, ...]) -> tuple[str, ...]:
        found = find_columns(list(filterfalse(has_own_commas, names)), known)
        columns = (column or name.strip() for name, column in found.items())
        return (*filter(has_own_commas, names), *columns)

    return Constraints(*map(respelt, constraints))


def _check_constraints(constraints: Constraints, parts: AllParts, keys: list[Any]) -> None:
    """A column that is not shown never changes, so it may be named. Any name may be a word."""
    columns = [*map(str, keys)]
    names = [name for kind in parts.kinds for name in kind.shared_names]
    directed = constraints.only_up + constraints.only_down
    if unknown := [name for name in directed if name not in columns]:
        raise InputError(
            f"Only a field can have a direction, and {listed(unknown)} is none of "
            f"{listed(parts.field_names, 20) or 'the parts'}."
        )
    unknown = [name for name in constraints.fixed if name not in (*names, *columns)]
    if unknown and parts.kinds[-1].noun != "word":
        raise InputError(f"fixed names {listed(unknown)}, but the parts are {listed(names, 20)}.")
