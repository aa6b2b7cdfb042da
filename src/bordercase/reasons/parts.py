"""The interface behind which fields, words and patches are alike: parts that can be changed.

A change to a part is one number, whose meaning is up to the kind of part: a field's new value, the
case that a patch comes from, the word that is added. NaN leaves the part as it is.
"""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints, Mask, members_of
from bordercase.kernels.distance import distances
from bordercase.models.inputs import row_count
from bordercase.rows.items import Item
from bordercase.rows.likeness import embed
from bordercase.rows.predictions import Predictions

# What changing a part does to a text. A model may not take an empty one, so none is ever made.
REMOVES, ADDS = -1, 1

_CASE_EMBEDDINGS: WeakKeyDictionary[Predictions, dict[str, Floats]] = WeakKeyDictionary()


class Constraints(NamedTuple):
    """The names of the parts that may not change, or only in one direction."""

    fixed: tuple[str, ...] = ()
    only_up: tuple[str, ...] = ()
    only_down: tuple[str, ...] = ()


class Donors(NamedTuple):
    """For each row, the cases that it may borrow from: those of the other class first."""

    cases: Ints  # rows x donors; within each class the most alike come first
    background: Mask  # those of the other class, against which the reasons are measured
    only: bool = False  # if False, a number may also go as far as in any other case


class Edits(NamedTuple):
    """Changes to a batch: which row's part gets which value."""

    rows: Ints
    parts: Ints
    values: Array

    @staticmethod
    def of(variants: Array) -> "Edits":
        """From rows x parts of values. The edits come in order of rows, then of parts."""
        rows, parts = np.nonzero(~np.isnan(variants))
        return Edits(rows, parts, variants[rows, parts])

    def select(self, chosen: Mask | Ints) -> "Edits":
        return Edits(self.rows[chosen], self.parts[chosen], self.values[chosen])

    def by_row(self) -> Iterator[tuple[int, "Edits"]]:
        return ((row, self.select(members)) for row, members in members_of(self.rows))

    def by_part(self) -> Iterator[tuple[int, "Edits"]]:
        return ((part, self.select(members)) for part, members in members_of(self.parts))


class Choices(NamedTuple):
    """What can be done to the parts of some rows. Each array starts with rows x parts."""

    borrowed: Array  # x donors: the values that turn the row into that case
    allowed: Array  # the same, without what the constraints forbid
    moves: Array  # x options: the changes that the search tries, the most promising first
    numbers: Array  # the part's present value, if it is a number that can move part of the way
    steps: Array  # the least by which such a number moves
    sizes: Array  # how large a change of the part counts; for such a number, a change by 1
    presence: Array  # REMOVES, ADDS or 0

    @staticmethod
    def whole(
        borrowed: Array, allowed: Array, moves: Array, sizes: Array, presence: Array
    ) -> "Choices":
        """Of parts that are changed whole or not at all."""
        nothing = np.full(sizes.shape, np.nan)
        return Choices(borrowed, allowed, moves, nothing, nothing, sizes, presence)

    def size_of(self, edits: Edits) -> Array:
        """A number counts by how far it moves. Making it missing counts for more than any move."""
        amounts = np.abs(edits.values - self.numbers[edits.rows, edits.parts])
        amounts[np.isnan(amounts)], amounts[np.isinf(amounts)] = 1, 1e9
        return np.asarray(amounts * self.sizes[edits.rows, edits.parts])


class ItemParts(ABC):
    """The parts of one kind in a model's inputs, and how to change them there."""

    noun: ClassVar[str]  # "field", "word" or "patch"
    plural: ClassVar[str]
    # The defaults for the inputs that the model scores for one row, and the rows that a page asks
    # about. Models of texts and images are slower than those of tables.
    max_calls: int
    sampled_rows: int
    shared_names: Sequence[str] = ()  # of its parts, unless each row has others

    @abstractmethod
    def distances(self, batch: Any, rows: Predictions) -> Array:
        """Rows x cases: how unlike each case the rows of this batch are."""

    @abstractmethod
    def choices(self, batch: Any, donors: Donors) -> Choices:
        """What can be done to the rows of this batch."""

    @abstractmethod
    def write(self, batch: Any, edits: Edits) -> Any:
        """The batch with the edits made, in its own type. The batch itself stays as it is."""

    def names(self, batch: Any) -> list[dict[int, str]]:
        """For each row, the names of its own parts by their positions."""
        return [dict(enumerate(self.shared_names))] * row_count(batch)

    @abstractmethod
    def described(self, batch: Any, edits: Edits) -> list[dict[str, Any]]:
        """Each edit as its `part`, `from` and `to`."""

    @abstractmethod
    def item(self, batch: Any, into: Item) -> Item:
        """`into`, with this kind of part as it is in the batch's only row."""

    @abstractmethod
    def extent(self, batch: Any) -> tuple[int, int]:
        """The most parts and the most bytes that a row of the batch has, roughly."""


class AllParts:
    """An item's kinds of parts side by side. Only the last kind may vary in number."""

    def __init__(self, kinds: list[ItemParts]) -> None:
        self.kinds = kinds
        self.starts = np.cumsum([0, *(len(kind.shared_names) for kind in kinds[:-1])]).tolist()

    @property
    def plural(self) -> str:
        """What its parts are called."""
        return "parts" if self.kinds[1:] else self.kinds[0].plural

    @property
    def field_names(self) -> list[str]:
        """The fields are the first parts."""
        return list(self.kinds[0].shared_names) if self.kinds[0].noun == "field" else []

    def distances(self, batch: Any, rows: Predictions) -> Array:
        return np.asarray(sum(kind.distances(batch, rows) for kind in self.kinds))

    def choices(self, batch: Any, donors: Donors) -> Choices:
        found = [kind.choices(batch, donors) for kind in self.kinds]
        if len(found) == 1:
            return found[0]
        options = max(each.moves.shape[2] for each in found)
        found = [each._replace(moves=_padded(each.moves, options)) for each in found]
        return Choices(*(np.concatenate(arrays, axis=1) for arrays in zip(*found, strict=True)))

    def write(self, batch: Any, edits: Edits) -> Any:
        for kind, _, own in self._split(edits):
            batch = kind.write(batch, own)
        return batch

    def names(self, batch: Any) -> list[dict[int, str]]:
        named = self.kinds[0].names(batch)
        for kind, start in zip(self.kinds[1:], self.starts[1:], strict=True):
            more = ({start + at: name for at, name in row.items()} for row in kind.names(batch))
            named = [first | second for first, second in zip(named, more, strict=True)]
        return named

    def described(self, batch: Any, edits: Edits) -> list[dict[str, Any]]:
        found: dict[int, dict[str, Any]] = {}
        for kind, positions, own in self._split(edits):
            found |= zip(positions.tolist(), kind.described(batch, own), strict=True)
        return [found[position] for position in range(len(found))]

    def item(self, batch: Any) -> Item:
        item = Item()
        for kind in self.kinds:
            item = kind.item(batch, item)
        return item

    def extent(self, batch: Any) -> tuple[int, int]:
        parts, sizes = zip(*(kind.extent(batch) for kind in self.kinds), strict=True)
        return sum(parts), sum(sizes)

    def kind_of(self, part: int) -> tuple[ItemParts, int]:
        """A part's kind, and its position among the parts of that kind."""
        at = bisect_right(self.starts, part) - 1
        return self.kinds[at], part - self.starts[at]

    def _split(self, edits: Edits) -> Iterator[tuple[ItemParts, Ints, Edits]]:
        for kind, start, stop in zip(
            self.kinds, self.starts, [*self.starts[1:], np.inf], strict=True
        ):
            [at] = ((start <= edits.parts) & (edits.parts < stop)).nonzero()
            yield kind, at, Edits(edits.rows[at], edits.parts[at] - start, edits.values[at])


def distances_by_likeness(rows: Predictions, cases: Predictions, kind: str) -> Array:
    """Rows x cases, by their "texts" or their "images". The cases are embedded only once."""
    embedded = _CASE_EMBEDDINGS.setdefault(cases, {})
    if kind not in embedded:
        embedded[kind] = embed(cases, kind)
    return distances(embed(rows, kind), embedded[kind])


def _padded(moves: Array, options: int) -> Array:
    return np.pad(moves, [(0, 0), (0, 0), (0, options - moves.shape[2])], constant_values=np.nan)
