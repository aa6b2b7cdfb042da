"""Reasons and changes for the rows that are asked for, a block of rows at a time."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from math import isnan
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bordercase.base.arrays import Array, Ints, Mask, rank_within
from bordercase.base.progress import advancing, progress_bar
from bordercase.models.inputs import take_rows
from bordercase.reasons.counterfactuals import ChangeSearch
from bordercase.reasons.parts import Donors, Edits
from bordercase.reasons.preparing import ModelSetup
from bordercase.reasons.shapley import shapley_values
from bordercase.reasons.variant_scorer import ClassPairs, VariantScorer
from bordercase.reasons.variants import least_by_row
from bordercase.rows.predictions import Predictions
from bordercase.schema.classes import Name

# The cases that a row borrows from. More offer more values, and take more calls.
DONORS = 20
ALTERNATIVES = 3
# The share of a row's calls for its reasons. Its changes take most of the rest.
REASONS_SHARE = 0.3
# A block has at most so many rows, parts in all, and bytes of inputs. Larger blocks spread the cost
# of a call to the model over more rows, and take more memory.
BLOCK_ROWS, BLOCK_PARTS, BLOCK_BYTES = 4096, 1 << 16, 1 << 26
# The findings of so many rows are kept, so that a page and a table ask the model only once.
KEPT_FINDINGS = 20_000
ASKING = "Asking the model"

Answer = TypeVar("Answer")


class Change(NamedTuple):
    """Edits to one row, after which the model gave it another class."""

    parts: list[int]
    values: list[float]
    described: list[dict[str, Any]]  # `part`, `from` and `to` for each
    becomes: Name
    probability: float


class Finding(NamedTuple):
    """What the model's answers showed of one row."""

    against: Name  # the class that the reasons are against
    parts: list[int]  # the strongest reason first
    names: list[str]
    weights: list[float]
    changes: list[Change]  # the smallest first
    unweighed: int  # the parts that the limit on calls left without a weight
    hit_limit: bool  # whether that limit left a part without a weight, or the row without a change


class Explainer:
    """Finds and keeps the findings of the setup's rows, which are named by their positions.

    A row borrows parts from the nearest of the `cases`. Given `partners`, each row borrows from
    that one case alone. `wanted` is the class that a change must reach, if any.
    """

    def __init__(
        self,
        setup: ModelSetup,
        cases: Predictions,
        wanted: int | None,
        partners: Ints | None = None,
    ) -> None:
        self.setup, self.cases, self.wanted, self.partners = setup, cases, wanted, partners
        self.case_classes = cases.decided.argmax(axis=1)
        self.kept: dict[int, Finding] = {}
        self.calls = 0  # the inputs that the model has scored for it
        self.advance: Callable[[float], None] | None = None

    @contextmanager
    def showing_progress(self, rows: int) -> Iterator[Callable[[float], None]]:
        """One bar for so many rows, unless one is shown already. Each row counts as its limit."""
        if self.advance:
            yield self.advance
            return
        with progress_bar(ASKING):
            self.advance = advancing(ASKING, max(rows, 1) * self.setup.max_calls)
            try:
                yield self.advance
            finally:
                self.advance = None

    def findings(self, positions: Ints) -> list[Finding]:
        found = list(self._ask(positions, self._findings, lambda finding: finding))
        if len(self.kept) > KEPT_FINDINGS:
            self.kept = {}
        self.kept |= zip(positions.tolist(), found, strict=True)
        return found

    def changed_inputs(self, positions: Ints) -> Any:
        """With each row's smallest change. It needs no reasons and no alternatives."""
        changes = self._ask(positions, self._smallest, lambda finding: finding.changes)
        return self.with_changes(positions, (each[0] if each else None for each in changes))

    def with_changes(self, positions: Ints, changes: Iterable[Change | None]) -> Any:
        made = ((row, change) for row, change in enumerate(changes) if change)
        each = ((row, *edit) for row, c in made for edit in zip(c.parts, c.values, strict=True))
        table = np.fromiter(each, [("rows", int), ("parts", int), ("values", float)])
        batch, edits = self.setup.batches.take(positions), Edits(*(table[n] for n in Edits._fields))
        changed = self.setup.parts.write(batch, edits) if len(positions) else batch
        return tuple(changed) if type(self.setup.batches.inputs) is tuple else changed

    def _ask(
        self,
        positions: Ints,
        ask: Callable[[VariantScorer, Mask], list[Answer]],
        recall: Callable[[Finding], Answer],
    ) -> Iterator[Answer]:
        """For each row, `recall` of its finding if that is kept, or else what `ask` finds."""
        kept = [self.kept.get(at) for at in positions.tolist()]
        with closing(self._ask_blocks(positions[[each is None for each in kept]], ask)) as asked:
            yield from (recall(finding) if finding else next(asked) for finding in kept)

    def _ask_blocks(
        self, positions: Ints, ask: Callable[[VariantScorer, Mask], list[Answer]]
    ) -> Generator[Answer, None, None]:
        """The bar moves with each call, and catches up at a block's end."""
        parts, caller = self.setup.parts, self.setup.maker.caller
        with self.showing_progress(len(positions)) as advance:
            for block, batch in self._blocks(positions):
                rows = self.setup.rows.take(block)
                pairs, donors = self._pairs_and_donors(rows, block, batch)
                choices, overrules = parts.choices(batch, donors), caller.overrules
                scorer = VariantScorer(caller, parts, batch, choices, rows, pairs, advance)
                answers = ask(scorer, donors.background)
                if caller.overrules != overrules:  # the search went by scores, which mislead
                    answers = ask(scorer, donors.background)
                self.calls += scorer.calls
                advance(len(block) * self.setup.max_calls - scorer.calls)
                yield from answers

    def _blocks(self, positions: Ints) -> Iterator[tuple[Ints, Any]]:
        """The first row's size suggests how many rows to take. Fewer, if one of those is larger."""

        def room(batch: Any) -> int:
            parts, size = self.setup.parts.extent(batch)
            return max(1, min(BLOCK_ROWS, BLOCK_PARTS // parts, BLOCK_BYTES // size))

        take = self.setup.batches.take
        while len(positions):
            batch, count = take(positions[:1]), 1
            if len(positions) > 1:
                batch = take(positions[: (count := room(batch))])
                if (fitting := room(batch)) < min(count, len(positions)):
                    batch = take_rows(batch, np.arange(count := fitting))
            yield positions[:count], batch
            positions = positions[count:]

    def _pairs_and_donors(
        self, rows: Predictions, block: Ints, batch: Any
    ) -> tuple[ClassPairs, Donors]:
        """The other class is the wanted one, or else the likeliest other one that has a case."""
        own, classes = rows.decided.argmax(axis=1), self.case_classes
        if self.partners is not None:
            partners = self.partners[block, None]
            donors = Donors(partners, np.ones(partners.shape, bool), only=True)
            return ClassPairs(own, classes[partners[:, 0]], self.wanted), donors
        ranks = rows.decided + 2.0 * (np.bincount(classes, minlength=len(rows.classes)) > 0)
        if self.wanted is not None:
            ranks[:, self.wanted] = np.inf
        ranks[np.arange(len(rows)), own] = -1
        other = ranks.argmax(axis=1)
        # The other class's cases come first, and those of the row's own class last.
        tiers = (classes != other[:, None]).astype(int) + (classes == own[:, None])
        nearest = np.lexsort((self.setup.parts.distances(batch, rows), tiers))[:, :DONORS]
        tiers = np.take_along_axis(tiers, nearest, axis=1)
        return ClassPairs(own, other, self.wanted), Donors(nearest, tiers == tiers[:, :1])

    def _findings(self, scorer: VariantScorer, background: Mask) -> list[Finding]:
        weights = self._weights(scorer, background)
        changes = self._changes(scorer, lambda: weights, ALTERNATIVES)
        orders = np.argsort(-weights, axis=1, kind="stable")
        classes, found = scorer.rows.classes, []
        for row, names in enumerate(scorer.parts.names(scorer.batch)):
            own = weights[row].tolist()
            parts = [at for at in orders[row].tolist() if at in names and not isnan(own[at])]
            unweighed = len(names) - len(parts)
            hit_limit = unweighed or (scorer.hit_limit[row] and not changes[row])
            reasons = parts, [names[at] for at in parts], [own[at] for at in parts]
            against = classes[scorer.pairs.other[row]]
            found.append(Finding(against, *reasons, changes[row], unweighed, bool(hit_limit)))
        return found

    def _smallest(self, scorer: VariantScorer, background: Mask) -> list[list[Change]]:
        return self._changes(scorer, lambda: self._weights(scorer, background), 1)

    def _weights(self, scorer: VariantScorer, background: Mask) -> Array:
        scorer.allow(int(REASONS_SHARE * self.setup.max_calls))
        return shapley_values(scorer, background)

    def _changes(
        self, scorer: VariantScorer, weights: Callable[[], Array], most: int
    ) -> list[list[Change]]:
        """Each row's changes, up to the first that the model's own decision does not confirm."""
        variants = ChangeSearch(scorer, self.setup.max_calls, weights).alternatives(most)
        answers, ranks, rows = scorer.confirm(variants), rank_within(variants.rows), scorer.rows
        failed = least_by_row(variants.rows, np.where(answers.reached, np.inf, ranks), len(rows))
        found: list[list[Change]] = [[] for _ in range(len(rows))]
        for row in np.flatnonzero(scorer.pairs.own == self.wanted).tolist():
            name, probability = rows.row(row).top(1)[0]
            found[row].append(Change([], [], [], name, probability))
        if not len(variants.rows):
            return found
        edits, stops = Edits.of(variants.values), variants.counts.cumsum().tolist()
        described = scorer.parts.described(take_rows(scorer.batch, variants.rows), edits)
        parts, values = edits.parts.tolist(), edits.values.tolist()
        for at in np.flatnonzero(ranks < failed[variants.rows]).tolist():
            own = slice(stops[at - 1] if at else 0, stops[at])
            answer = rows.classes[answers.classes[at]], float(answers.proba[at])
            found[variants.rows[at]].append(
                Change(parts[own], values[own], described[own], *answer)
            )
        return found
