"""Reasons and changes for the rows that are asked for, a block of rows at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Ints, Mask
from bordercase.base.progress import advancing, progress_bar
from bordercase.models.inputs import take_rows
from bordercase.reasons.counterfactuals import ChangeSearch
from bordercase.reasons.parts import Donors, Edits
from bordercase.reasons.preparing import ModelSetup
from bordercase.reasons.shapley import weigh_parts
from bordercase.reasons.variant_scorer import Sides, VariantScorer
from bordercase.reasons.variants import Variants
from bordercase.rows.predictions import Predictions
from bordercase.schema.classes import Name

# The cases that a row borrows from. More offer more values, and take more calls.
DONORS = 20
ALTERNATIVES = 3
# A later alternative may have this many more parts than the first, or twice as many.
EXTRA_PARTS = 2
# The shares of a row's calls: for its reasons, its smallest change, and each other alternative.
REASONS_SHARE, CHANGE_SHARE, ALTERNATIVE_SHARE = 0.3, 0.4, 0.12
# A block has at most so many rows, parts in all, and bytes of inputs. Larger blocks spread the cost
# of a call to the model over more rows, and take more memory.
BLOCK_ROWS, BLOCK_PARTS, BLOCK_BYTES = 4096, 1 << 16, 1 << 26
# The findings of so many rows are kept, so that a page and a table ask the model only once.
KEPT_FINDINGS = 20_000
ASKING = "Asking the model"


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
    cut_short: bool  # whether the limit on calls left a part unweighed, or a change unfound


class Explainer:
    """`cases` lend their parts. A row borrows from the nearest, or only from its partner."""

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

    def knows(self, position: int) -> bool:
        return position in self.kept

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
        new = self._new(positions)
        found = dict(zip(new.tolist(), self._each(new, self._findings), strict=True))
        findings = [found.get(at) or self.kept[at] for at in positions.tolist()]
        if len(self.kept) + len(found) > KEPT_FINDINGS:
            self.kept = {}
        self.kept |= found
        return findings

    def changed_inputs(self, positions: Ints) -> Any:
        """With each row's smallest change. It needs no reasons and no alternatives."""
        new = self._new(positions)
        found = dict(zip(new.tolist(), self._each(new, self._smallest), strict=True))
        changes = [found[at] if at in found else self.kept[at].changes for at in positions.tolist()]
        return self.with_changes(positions, [next(iter(each), None) for each in changes])

    def with_changes(self, positions: Ints, changes: list[Change | None]) -> Any:
        made = [change for change in changes if change]
        edits = Edits(
            np.repeat(np.arange(len(changes)), [len(c.parts) if c else 0 for c in changes]),
            np.array([part for change in made for part in change.parts], int),
            np.array([value for change in made for value in change.values], float),
        )
        changed = self.setup.parts.write(self.setup.batches.take(positions), edits)
        return tuple(changed) if type(self.setup.batches.inputs) is tuple else changed

    def _new(self, positions: Ints) -> Ints:
        return np.array(
            [at for at in dict.fromkeys(positions.tolist()) if at not in self.kept], int
        )

    def _each(self, positions: Ints, ask: Callable[[VariantScorer, Mask], list[Any]]) -> list[Any]:
        """`ask` of each block. The bar moves with each call, and catches up at a block's end."""
        found: list[Any] = []
        if not len(positions):
            return found
        with self.showing_progress(len(positions)) as advance:
            for block, batch in self._blocks(positions):
                scorer, opposed = self._scorer(block, batch, advance)
                overrules = scorer.caller.overrules
                answers = ask(scorer, opposed)
                if scorer.caller.overrules != overrules:  # the search went by scores that mislead
                    answers = ask(scorer, opposed)
                found += answers
                self.calls += scorer.calls
                advance(len(block) * self.setup.max_calls - scorer.calls)
        return found

    def _blocks(self, positions: Ints) -> Iterator[tuple[Ints, Any]]:
        """The first row's size suggests how many rows to take. Fewer, if one of those is larger."""

        def room(batch: Any) -> int:
            parts, size = self.setup.parts.extent(batch)
            return max(1, min(BLOCK_ROWS, BLOCK_PARTS // parts, BLOCK_BYTES // size))

        take = self.setup.batches.take
        while len(positions):
            batch = take(positions[: (count := room(take(positions[:1])))])
            if (fitting := room(batch)) < min(count, len(positions)):
                batch = take_rows(batch, np.arange(count := fitting))
            yield positions[:count], batch
            positions = positions[count:]

    def _scorer(
        self, block: Ints, batch: Any, advance: Callable[[float], None]
    ) -> tuple[VariantScorer, Mask]:
        rows = self.setup.rows.take(block)
        sides, donors = self._sides_and_donors(rows, block, batch)
        choices = self.setup.parts.choices(batch, donors)
        scorer = VariantScorer(
            self.setup.caller, self.setup.parts, batch, choices, rows, sides, advance
        )
        scorer.check_rows()
        return scorer, donors.opposed

    def _sides_and_donors(self, rows: Predictions, block: Ints, batch: Any) -> tuple[Sides, Donors]:
        """The other class is the wanted one, or else the likeliest other one that has a case."""
        own, classes = rows.decided.argmax(axis=1), self.case_classes
        if self.partners is not None:
            partners = self.partners[block, None]
            donors = Donors(partners, np.ones(partners.shape, bool), only=True)
            return Sides(own, classes[partners[:, 0]], self.wanted), donors
        ranks = rows.decided + 2 * np.isin(np.arange(len(rows.classes)), classes)
        if self.wanted is not None:
            ranks[:, self.wanted] = np.inf
        ranks[np.arange(len(rows)), own] = -1
        other = ranks.argmax(axis=1)
        tiers = (classes != other[:, None]).astype(int) + (classes == own[:, None])
        nearest = np.lexsort((self.setup.parts.apart(batch, rows), tiers))
        tiers = np.take_along_axis(tiers, nearest := nearest[:, :DONORS], axis=1)
        return Sides(own, other, self.wanted), Donors(nearest, tiers == tiers[:, :1])

    def _findings(self, scorer: VariantScorer, opposed: Mask) -> list[Finding]:
        weights = self._weights(scorer, opposed)
        changes = self._changes(scorer, lambda: weights, ALTERNATIVES)
        orders = np.argsort(-weights, axis=1, kind="stable")
        classes, found = scorer.rows.classes, []
        for row, names in enumerate(scorer.parts.names(scorer.batch)):
            own = weights[row].tolist()
            parts = [at for at in orders[row].tolist() if at in names and own[at] == own[at]]
            cut_short = len(parts) < len(names) or (scorer.cut_short[row] and not changes[row])
            found.append(
                Finding(
                    classes[scorer.sides.other[row]],
                    parts,
                    [names[part] for part in parts],
                    [own[part] for part in parts],
                    changes[row],
                    bool(cut_short),
                )
            )
        return found

    def _smallest(self, scorer: VariantScorer, opposed: Mask) -> list[list[Change]]:
        return self._changes(scorer, lambda: self._weights(scorer, opposed), 1)

    def _weights(self, scorer: VariantScorer, opposed: Mask) -> Array:
        scorer.allow(int(REASONS_SHARE * self.setup.max_calls))
        return weigh_parts(scorer, opposed)

    def _changes(
        self, scorer: VariantScorer, weights: Callable[[], Array], most: int
    ) -> list[list[Change]]:
        """Each alternative is the smallest change that leaves the earlier ones' parts alone."""
        rows, calls = scorer.rows, self.setup.max_calls
        searched = scorer.sides.own != self.wanted
        found: list[list[Change]] = [[] for _ in range(len(rows))]
        for row in np.flatnonzero(~searched).tolist():
            own = scorer.sides.own[row]
            found[row].append(Change([], [], [], rows.classes[own], float(rows.proba[row, own])))
        search = ChangeSearch(scorer, searched, int(CHANGE_SHARE * calls), weights)
        banned = np.zeros(scorer.choices.own.shape, bool)
        most_parts = searched * np.size(banned, 1)
        for turn in range(most):
            allowed = int((ALTERNATIVE_SHARE if turn else CHANGE_SHARE) * calls)
            variants = search.smallest(banned, most_parts, allowed, thorough=not turn)
            for row, change in _confirmed(scorer, variants):
                found[row].append(change)
            banned[variants.rows] |= variants.edited
            sizes = np.array(
                [len(each[0].parts) * (len(each) > turn) if each else 0 for each in found]
            )
            most_parts = np.where(sizes > 0, np.maximum(sizes + EXTRA_PARTS, 2 * sizes), 0)
        return found


def _confirmed(scorer: VariantScorer, variants: Variants) -> Iterator[tuple[int, Change]]:
    """The changes for which the model's own decision, asked once more, is a wanted class."""
    scorer.allow(1)
    answers = scorer.ask_about(variants, decide=True)
    variants = variants.select(answers.reached)
    if not len(variants.rows):
        return
    edits = Edits.of(variants.values)
    described = scorer.parts.described(take_rows(scorer.batch, variants.rows), edits)
    parts, values, start = edits.parts.tolist(), edits.values.tolist(), 0
    for row, stop, becomes, share in zip(
        variants.rows.tolist(),
        np.cumsum(variants.counts).tolist(),
        answers.classes[answers.reached].tolist(),
        answers.shares[answers.reached].tolist(),
        strict=True,
    ):
        own = slice(start, start := stop)
        yield (
            row,
            Change(parts[own], values[own], described[own], scorer.rows.classes[becomes], share),
        )
