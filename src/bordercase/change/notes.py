"""What a reader should know of how the two sides of a comparison were matched and judged."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bordercase.base.formatting import counted, listed
from bordercase.change.class_alignment import class_notes
from bordercase.change.pairing import Pairing
from bordercase.result import overruled_notes
from bordercase.schema.classes import Name
from bordercase.schema.schema import Schema

NO_GROUPS = (
    "The rows show no fields, so this could not look at groups, and harm to one may be hidden. "
    "Name the columns to search with --show (in Python, show=, or the items= of Predictions)."
)
NO_CAUSES = (
    "To see likely causes, give each model's predictions for its own training rows: --old-train "
    "and --new-train."
)


def matching_notes(
    pairing: Pairing,
    one_sided: Mapping[str, Sequence[Any]],
    unknown: tuple[int, list[Name]],
    with_ids: bool,
) -> Iterator[str]:
    """`unknown` is the number of rows whose label is no class, and each such label."""
    if pairing.by_position:
        yield "The rows have no ids on both sides, so they were paired by position."
    for side, ids in one_sided.items():
        if ids:
            named = f": {listed(ids)}" * with_ids
            yield f"Only the {side} side has {counted(len(ids), 'row')}, left out{named}."
    yield from class_notes(pairing.added_classes, pairing.dropped_classes)
    if unknown[0]:
        named = f": {listed(unknown[1])}" * with_ids
        yield f"In {counted(unknown[0], 'row')} the label is no class of either model{named}."
    old, new = pairing.old, pairing.new
    for name, rows, other in ("old", old, new), ("new", new, old):
        yield from overruled_notes(rows.overruled, f"the {name} model")
        if other.overruled and _by_largest_score(rows.schema):
            yield (
                f"The {name} side has no decisions, so its largest scores are taken for them. "
                "If that model decides otherwise too, give its decisions as `predicted`."
            )
    if "classes" in (old.schema.kind, new.schema.kind):
        yield "A side has predicted classes and no scores."


def _by_largest_score(schema: Schema) -> bool:
    return not schema.has_decisions and schema.threshold is None and schema.kind != "classes"
