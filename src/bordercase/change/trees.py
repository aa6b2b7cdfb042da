"""Two trees compared, for a recipient who has no data."""

import os
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from bordercase.base.errors import InputError
from bordercase.base.formatting import counted
from bordercase.change.class_alignment import class_notes
from bordercase.result import MarkdownResult
from bordercase.rows.predictions import Row
from bordercase.schema.classes import OUTSIDE, Name, positions_of
from bordercase.schema.values import series_of
from bordercase.sources.protocol import RowSource
from bordercase.tree.boundary import Boundary, BoundaryPair, CaseBoundaries
from bordercase.tree.previous import find_cases
from bordercase.tree.tree import Tree, load_tree

STATUSES = ("kept", "changed_class", "added", "dropped")


class CaseChange(NamedTuple):
    """A case of either tree.

    Attributes:
        status: "kept", "changed_class", "added" or "dropped".
        old: The case in the old tree. None if it was added.
        new: The case in the new tree. None if it was dropped.
    """

    status: str
    old: Row | None
    new: Row | None

    @property
    def case(self) -> Row:
        """The case as the new tree has it, or else as the old one did."""
        case = self.new or self.old
        assert case is not None
        return case


class PairChange(NamedTuple):
    """A pair of neighbours in either tree. A kept one is as the new tree has it.

    Attributes:
        status: "added", "dropped" or "kept".
        pair: The two cases.
    """

    status: str
    pair: BoundaryPair


class BoundaryChange(NamedTuple):
    """A boundary whose pairs of neighbours are not the same in both trees.

    Attributes:
        a: One class.
        b: The other class.
        old: The boundary in the old tree, if it has one.
        new: The boundary in the new tree, if it has one.
        kept: The number of pairs that both trees have.
        added: The number that only the new tree has.
        dropped: The number that only the old tree has.
        pairs: The added pairs, the dropped ones, then the kept ones.
    """

    a: Name
    b: Name
    old: Boundary | None
    new: Boundary | None
    kept: int
    added: int
    dropped: int
    pairs: tuple[PairChange, ...]

    def summary(self) -> dict[str, Any]:
        pairs = [{"a_id": p.a.id, "b_id": p.b.id, "status": status} for status, p in self.pairs]
        keys = ("a", "b", "kept", "added", "dropped")
        return {key: getattr(self, key) for key in keys} | {"pairs": pairs}


def compare_trees(old_tree: Any, new_tree: Any) -> "TreeComparison":
    """Which cases were kept, added, dropped or changed class, and which boundaries moved.

    Args:
        old_tree: The earlier `Tree`, or its file.
        new_tree: The later `Tree`, or its file.

    Returns:
        What became of each case and boundary.
    """
    old, new = (
        load_tree(t) if isinstance(t, str | os.PathLike) else t for t in (old_tree, new_tree)
    )
    if not (isinstance(old, Tree) and isinstance(new, Tree)):
        raise InputError("compare_trees takes two trees. For two models' scores, use compare.")
    now_at = find_cases(old, new.cases, new.origin.rows)
    was_at = {now: before for before, now in now_at.items()}
    places = positions_of(new.classes, old.classes)
    names = [
        name if at == OUTSIDE else old.classes[at]
        for name, at in zip(new.classes, places, strict=True)
    ]
    changes = []
    for position in range(len(new)):
        before = old.cases.row(was_at[position]) if position in was_at else None
        same = before and before.predicted == names[new.flat.classes[position]]
        status = "kept" if same else "changed_class" if before else "added"
        changes.append(CaseChange(status, before, new.cases.row(position)))
    changes += [
        CaseChange("dropped", old.cases.row(n), None) for n in range(len(old)) if n not in now_at
    ]
    return TreeComparison(old, new, tuple(changes), _boundary_changes(old, new, names, now_at))


def _boundary_changes(
    old: Tree, new: Tree, names: list[Name], now_at: dict[int, int]
) -> tuple[BoundaryChange, ...]:
    """Those that gained and lost the most pairs first.

    Old pairs stay together while they are neighbours, so that a mere change of partners is no move.
    """
    before = {frozenset((each.a, each.b)): each for each in old.boundaries().values()}
    old_pairs = ((pair.a.position, pair.b.position) for each in before.values() for pair in each)
    partners = [(now_at[a], now_at[b]) for a, b in old_pairs if a in now_at and b in now_at]
    found = CaseBoundaries(new, partners).all(closest=False)
    after = {frozenset((names[a], names[b])): each for (a, b), each in found.items()}
    moves = []
    for classes, either in (after | before).items():
        was = {
            frozenset(now_at.get(row.position, ~row.position) for row in pair[:2]): pair
            for pair in before.get(classes, ())
        }
        now = {frozenset(row.position for row in pair[:2]): pair for pair in after.get(classes, ())}
        added = [PairChange("added", pair) for key, pair in now.items() if key not in was]
        dropped = [PairChange("dropped", pair) for key, pair in was.items() if key not in now]
        kept = [PairChange("kept", pair) for key, pair in now.items() if key in was]
        if added or dropped:
            sides, pairs = (before.get(classes), after.get(classes)), (*added, *dropped, *kept)
            counts = len(kept), len(added), len(dropped)
            moves.append(BoundaryChange(either.a, either.b, *sides, *counts, pairs))
    return tuple(sorted(moves, key=lambda move: -move.added - move.dropped))


@dataclass(frozen=True, eq=False, repr=False)
class TreeComparison(MarkdownResult):
    """What became of a tree's cases and boundaries. It holds the two trees' cases and no more.

    Attributes:
        old: The earlier tree.
        new: The later tree.
        changes: What became of each case of either tree.
        boundaries: The boundaries whose pairs of neighbours differ.
    """

    title = "What changed in the tree"
    view = "tree_comparison"

    old: Tree
    new: Tree
    changes: tuple[CaseChange, ...]
    boundaries: tuple[BoundaryChange, ...]

    def for_others(self) -> "TreeComparison":
        old, new = self.old.for_others(), self.new.for_others()
        return self if old is self.old and new is self.new else compare_trees(old, new)

    def having(self, status: str) -> list[CaseChange]:
        """The cases that have one status.

        Args:
            status: "kept", "changed_class", "added" or "dropped".
        """
        return [change for change in self.changes if change.status == status]

    @property
    def counts(self) -> dict[str, int]:
        """The number of cases that have each status."""
        return {status: len(self.having(status)) for status in STATUSES}

    @property
    def sentence(self) -> str:
        kept, changed, added, dropped = self.counts.values()
        return (
            f"Of the new tree's {counted(len(self.new), 'case')}, {kept:,} were kept, {changed:,} "
            f"changed class and {added:,} are newly disclosed; {dropped:,} were dropped. "
            f"{counted(len(self.boundaries), 'boundary', 'boundaries')} moved."
        )

    @property
    def added_classes(self) -> list[Name]:
        """The classes that only the new tree has."""
        return _classes_only_in(self.new, self.old)

    @property
    def dropped_classes(self) -> list[Name]:
        """The classes that only the old tree has."""
        return _classes_only_in(self.old, self.new)

    @property
    def notes(self) -> list[str]:
        notes = class_notes(self.added_classes, self.dropped_classes)
        if not (self.old.cases.schema.has_ids and self.new.cases.schema.has_ids):
            notes.append(
                "The cases have no ids, so they were matched by number and by what else they hold."
            )
        return notes

    @property
    def sources(self) -> list[RowSource]:
        return [self.old.cases, self.new.cases]

    def summary(self) -> dict[str, Any]:
        ids = {
            f"{status}_ids": [change.case.id for change in self.having(status)]
            for status in STATUSES
        }
        return {
            **self.counts,
            **ids,
            "boundaries": [move.summary() for move in self.boundaries],
            "added_classes": self.added_classes,
            "dropped_classes": self.dropped_classes,
            "notes": self.notes,
        }

    def to_polars(self) -> pl.DataFrame:
        """A line for each case: `id`, `status`, its `old` and `new` class, and its `label`."""
        columns: dict[str, list[Any]] = {
            "id": [each.case.id for each in self.changes],
            "status": [each.status for each in self.changes],
            "old": [each.old and each.old.predicted for each in self.changes],
            "new": [each.new and each.new.predicted for each in self.changes],
            "label": [each.case.label for each in self.changes],
        }
        return pl.DataFrame({name: series_of(values) for name, values in columns.items()})


def _classes_only_in(tree: Tree, other: Tree) -> list[Name]:
    places = positions_of(tree.classes, other.classes)
    return [name for name, at in zip(tree.classes, places, strict=True) if at == OUTSIDE]
