"""Deciding the schema, from the columns' roles, the first rows and a profile of all rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError, one_of
from bordercase.base.limits import MAX_CLASSES, check_width
from bordercase.base.spelling import normalize_name, respelt
from bordercase.io.table import FIRST_ROWS
from bordercase.schema import unsupported
from bordercase.schema.cells import Cells
from bordercase.schema.class_naming import (
    check_order,
    class_names,
    is_among,
    names_a_class,
    negative_first,
)
from bordercase.schema.classes import (
    OUTSIDE,
    Name,
    as_classes,
    as_number,
    distinct_labels,
    label_spellings,
    positions_of,
)
from bordercase.schema.column_names import says_logits
from bordercase.schema.decisions import cutoff_between
from bordercase.schema.options import ReadOptions
from bordercase.schema.profile import Profile
from bordercase.schema.roles import Roles
from bordercase.schema.schema import Schema
from bordercase.schema.score_detection import refuse_stray_column
from bordercase.schema.scores import (
    PROBABILITY_ATOL,
    ScoreScale,
    as_probabilities,
    mostly_probabilities,
)
from bordercase.schema.two_classes import (
    anonymous_classes,
    decided_intervals,
    is_top_score,
    refuse_top_score_alone,
)
from bordercase.schema.values import series_of


def infer_schema(cells: Cells, profile: Profile, roles: Roles, options: ReadOptions) -> Schema:
    """`cells` begin with the input's first row. Where two readings are possible, it is refused."""
    labels = None if cells.labels is None else cells.labels.head(FIRST_ROWS)
    if cells.scores is None:
        return _with_spellings(_of_decisions_alone(profile, roles), profile, options)
    first = np.asarray(cells.scores[:FIRST_ROWS])
    check_width(width := first.shape[1], MAX_CLASSES, "classes")
    options = _as_the_tree_read_them(roles, options)
    headers, given_kind = roles.headers or (), options.columns.kind
    lone = headers[0] if width == len(headers) == 1 else None
    seen = distinct_labels([*profile.labels, *profile.decisions, *options.known_classes])
    anonymous = lone is not None and not names_a_class(lone, seen)

    names = headers or roles.scores
    declared = given_kind or ("logits" if names and all(map(says_logits, names)) else None)
    scale = _scale(first, profile.lowest_score, declared, options.known.kind)
    may_be_top = lone is not None and scale.kind == "probabilities" and not is_among(lone, seen)
    if may_be_top and not (profile.decisions or options.known_classes):
        refuse_top_score_alone(first, profile, lone)
    classes, named = _classes(width, headers, anonymous, profile, options)
    if labels is not None:
        unsupported.check_not_measurements(labels, classes)
    if scale.kind == "logits" and not (declared or options.known.kind == "logits"):
        unsupported.check_logits(first, headers, labels, classes)
    if headers and not roles.options.scores and options.classes is None:
        refuse_stray_column(first, headers, respelt(classes, profile.labels), profile.labels)

    decided_as = _decided_as(classes, headers, list(profile.decisions))
    no, yes = decided_intervals(profile, decided_as, scale, width)
    if may_be_top:
        scale = scale._replace(of_decision=is_top_score(cells, decided_as, no, yes, lone))
    threshold = options.threshold
    if threshold is None and not scale.of_decision:
        threshold = cutoff_between(no.high, yes.low)

    # Later rows may not show what they are, and one column is of a class that only its name tells.
    kept_kind = scale.kind if given_kind or (scale.kind == "logits" and width == 1) else None
    if scale.kind == options.known.kind == "logits":
        kept_kind = scale.kind
    scores = (
        roles.scores if len(headers) == 1 and not options.given_as_scores else roles.options.scores
    )
    schema = Schema(
        classes=classes,
        named=named,
        scale=scale,
        one_column=width == 1,
        threshold=threshold,
        decided_as=decided_as,
        roles=roles,
        options=replace(roles.options, scores=scores, kind=kept_kind),
        has_decisions=cells.predicted is not None,
    )
    return _with_spellings(schema, profile, options)


def _of_decisions_alone(profile: Profile, roles: Roles) -> Schema:
    distinct = series_of(distinct_labels(profile.decisions)).sort()
    unsupported.check_predicted(distinct)
    if len(distinct) > MAX_CLASSES:
        raise InputError(f"There are over {MAX_CLASSES:,} predicted classes. Is the column right?")
    classes = as_classes(distinct, len(distinct))
    scale = ScoreScale("classes")
    return Schema(
        classes=classes,
        decided_as=classes,
        named=True,
        scale=scale,
        roles=roles,
        options=roles.options,
    )


def _as_the_tree_read_them(roles: Roles, options: ReadOptions) -> ReadOptions:
    """The score columns that a tree was built from mean what they meant then."""
    before, now = ([*map(normalize_name, each)] for each in (options.known.scores, roles.scores))
    if not before or before != now or roles.headers != roles.scores:
        return options
    return replace(
        options,
        classes=options.known_classes if options.classes is None else options.classes,
        columns=replace(options.columns, kind=options.columns.kind or options.known.kind),
    )


def _classes(
    width: int, headers: Sequence[Any], anonymous: bool, profile: Profile, options: ReadOptions
) -> tuple[tuple[Name, ...], bool]:
    """The classes, and whether the input names them."""
    count, known = max(width, 2), options.known_classes
    seen = distinct_labels(profile.labels)
    if len(seen) != count:  # the decisions may use other words, so they only fill in
        seen = distinct_labels([*seen, *profile.decisions])
    if options.classes is not None:
        if width > 1 and options.classes is not known:
            check_order(class_names(headers, seen) or (), options.classes)
        return as_classes(options.classes, count), True
    if known and sorted(positions_of(headers, known)) == list(range(len(known))):
        return as_classes(headers, count), True  # even 0, 1, 2 are names, if the tree's are those
    if width == 1 and len(options.known.scores) == 1 and not options.columns.scores:
        seen = []  # not the tree's column: labels such as 0 and 1 cannot tell whose score it is
    own = class_names(headers, seen if width == 1 else known or seen) if headers else None
    if own is None:
        numbers = negative_first(seen) if width == 1 else None
        usable = numbers and positions_of(numbers, (0, 1)) != [0, 1]
        return tuple(numbers if numbers and usable else range(count)), False
    if anonymous:
        own = list(anonymous_classes(headers[0], own, seen, profile, known))
    return as_classes(respelt(own, () if known else profile.labels), count), True


def _scale(first: Array, lowest: float, declared: str | None, tree_kind: str | None) -> ScoreScale:
    if declared is not None:
        one_of(declared, "kind", ("probabilities", "logits"))
    may_be_logits = not declared and (lowest < -PROBABILITY_ATOL or tree_kind == "logits")
    if declared == "logits" or (may_be_logits and not mostly_probabilities(first)):
        return ScoreScale("logits")
    if may_be_logits and tree_kind == "logits" and first.shape[1] == 1:
        raise InputError(
            "The tree was built from logits, and this one column could hold logits or "
            "probabilities. Say which with kind= (--kind)."
        )
    return as_probabilities(first)


def _decided_as(
    classes: tuple[Name, ...], headers: Sequence[Any], decisions: list[Name]
) -> tuple[Name, ...]:
    """What the decisions call each class: its name, or its column's if the classes were renamed."""
    if OUTSIDE not in positions_of(decisions, classes):
        return classes
    own = negative_first(decisions) if len(headers) == 1 else None
    own = own or (class_names(headers, decisions) if headers else None)
    if own is None and all(as_number(name) is None for name in classes):
        own = list(range(len(classes)))  # columns without names go by their positions
    spellings = (tuple(respelt(names, decisions)) for names in (classes, own or classes))
    return min(spellings, key=lambda names: positions_of(decisions, names).count(OUTSIDE))


def _with_spellings(schema: Schema, profile: Profile, options: ReadOptions) -> Schema:
    """Classes and fields are spelt as the tree spells them, and labels as their class is."""
    if not (schema.named or profile.labels or schema.roles.options.show):
        return schema
    classes, known = schema.classes, options.known_classes
    if known and known != classes:
        classes = tuple(respelt(classes, known))
    spellings = label_spellings(profile.labels, classes, any_case=bool(known))
    fields = tuple(respelt(dict.fromkeys(schema.roles.options.show), options.known.show))
    return replace(schema, classes=classes, label_spellings=spellings, fields=fields)
