"""Changes: the fewest and smallest edits after which the model answers otherwise.

A move gives one part a new value. Each move is tried alone, and a beam search adds moves to those
that helped most. Where that needs many parts or finds nothing, as on a model that gives no hint
until it flips, the row walks towards whole cases a part at a time. What is found is then made as
small as it can be. Every step asks about all rows at once.
"""

from collections.abc import Callable

import numpy as np

from bordercase.base.arrays import Array, Ints, Mask, rank_within
from bordercase.reasons.parts import ADDS, Edits
from bordercase.reasons.shrinking import moved_back, pruned
from bordercase.reasons.variant_scorer import VariantScorer
from bordercase.reasons.variants import Extensions, Variants, join_on_rows, least_by_row

# The variants that the beam keeps, and the best moves that it tries on each. More find smaller
# changes, and take more calls.
BEAM_WIDTH, BREADTH = 2, 24
# Of one part, only so many moves are among those best ones, so that other parts have room.
MOVES_A_PART = 2
# The most parts that the beam changes. Larger changes come from walks.
MOST_DEPTH = 12
# Rows that need more parts than this walk to the cases too: to so many, with so many stops.
WALK_BEYOND, WALKED_CASES, WALK_STOPS = 3, 4, 16
# The changes that are made smaller before one is chosen, and how many times the fewest parts those
# may have before they are pruned.
FINALISTS, PRUNING_SLACK = 3, 2
# A later alternative may have this many more parts than the first, or twice as many.
EXTRA_PARTS = 2
# Shares of a row's calls: for its smallest change, and for each other alternative.
CHANGE_SHARE, ALTERNATIVE_SHARE = 0.4, 0.12
# Shares of one search's calls: for single moves, for pairs of them, and for all after the beam.
SINGLES_SHARE, PAIRS_SHARE, FINISH_SHARE = 0.5, 0.2, 0.2
# The values of a number that are tried before any other move: its two ends, and some between.
FIRST_VALUES = 4
# Where not all moves can be tried, one in so many is a word to add.
ADDED_EVERY = 4


class ChangeSearch:
    """The search for one block of rows. It tries a single move once, for all its changes.

    `weights` gives each part's importance. It is called only if not all moves can be tried.
    """

    def __init__(self, scorer: VariantScorer, max_calls: int, weights: Callable[[], Array]) -> None:
        self.scorer, self.choices, self.max_calls = scorer, scorer.choices, max_calls
        self.unchanged = Variants.unchanged(self.choices)
        self.searched = scorer.pairs.own != scorer.pairs.wanted
        most = int(SINGLES_SHARE * CHANGE_SHARE * max_calls)
        self.moves, ranks = self._single_moves(most, weights)
        is_number = ~np.isnan(self.choices.numbers[self.moves.rows, self.moves.parts])
        self.tried_first = is_number & (ranks < FIRST_VALUES)
        self.margins = np.full(len(ranks), np.nan)  # after each move alone, once it is tried
        self.flips = np.zeros(len(ranks), bool)

    def alternatives(self, most: int) -> Variants:
        """A row's smallest change, then the smallest that leaves the earlier ones' parts alone."""
        banned = np.zeros(self.choices.sizes.shape, bool)
        found = [last := self._smallest(banned, self.searched * np.size(banned, 1), is_first=True)]
        counts = np.bincount(last.rows, last.counts, len(banned))
        most_parts = np.maximum(counts + EXTRA_PARTS, 2 * counts)
        while len(found) < most and len(last.rows):
            banned[last.rows] |= last.edited
            most_parts *= np.bincount(last.rows, minlength=len(banned))
            found.append(last := self._smallest(banned, most_parts, is_first=False))
        return Variants.joined(found)

    def _smallest(self, banned: Mask, most_parts: Array, is_first: bool) -> Variants:
        """At most one change a row, of at most `most_parts` parts and none that is `banned`."""
        calls = int((CHANGE_SHARE if is_first else ALTERNATIVE_SHARE) * self.max_calls)
        scorer, choices, rows = self.scorer, self.choices, self.moves.rows
        scorer.allow(calls - (kept := int(FINISH_SHARE * calls)))
        tried = self._try_alone(~banned[rows, self.moves.parts] & (most_parts[rows] > 0))
        moves, margins = self.moves.select(tried), self.margins[tried]
        found = self._beam(moves, margins, self.flips[tried], most_parts, is_first)
        scorer.allow(scorer.left + kept)
        far = (least_by_row(found.rows, found.counts, len(banned)) > WALK_BEYOND) & (most_parts > 1)
        if far.any():
            walked = self._walks(np.flatnonzero(far), moves, margins, banned)
            found = Variants.joined([found, walked])
        found = pruned(scorer, found.smallest(choices, FINALISTS, PRUNING_SLACK), far)
        found = found.select(found.counts <= most_parts[found.rows]).smallest(choices, FINALISTS)
        return moved_back(scorer, found).smallest(choices, 1)

    def _single_moves(self, most: int, weights: Callable[[], Array]) -> tuple[Edits, Ints]:
        """The moves, and each one's rank among those of its part.

        A row that has over `most` keeps the first moves of its most important parts.
        """
        is_move = ~np.isnan(self.choices.moves) & self.searched[:, None, None]
        rows, parts, _ = np.nonzero(is_move)
        moves = Edits(rows, parts, self.choices.moves[is_move])
        ranks = is_move.cumsum(axis=2)[is_move] - 1
        if np.bincount(rows, minlength=1).max() <= most:
            return moves, ranks
        of_parts = (-np.nan_to_num(weights())).argsort(axis=1, kind="stable").argsort(axis=1)
        adds = self.choices.presence == ADDS
        of_parts = np.where(adds, ADDED_EVERY * adds.cumsum(axis=1), of_parts)
        order = np.argsort((1 + of_parts[rows, parts]) * (1 + ranks), kind="stable")
        chosen = np.sort(order[rank_within(rows[order]) < most])
        return moves.select(chosen), ranks[chosen]

    def _try_alone(self, usable: Mask) -> Mask:
        """Returns which of the `usable` moves have been tried.

        Numbers come first: if one flips within its range, no other kind of move is smaller.
        """

        def attempt(wanted: Mask) -> None:
            if (new := wanted & np.isnan(self.margins)).any():
                answers = self.scorer.ask_about(self._alone(self.moves.select(new)))
                self.margins[new], self.flips[new] = answers.margins, answers.reached

        attempt(usable & self.tried_first)
        small = usable & self.tried_first & self.flips & (self.choices.size_of(self.moves) <= 1)
        attempt(usable & (np.bincount(self.moves.rows, small)[self.moves.rows] == 0))
        return np.asarray(usable & ~np.isnan(self.margins))

    def _beam(
        self, moves: Edits, margins: Array, reached: Mask, most_parts: Array, is_first: bool
    ) -> Variants:
        """For each row, some variants that flip with the fewest moves that the beam finds."""
        found, unsolved = [], most_parts > 0

        def keep(flipped: Extensions) -> None:
            found.append(flipped.with_lowest(flipped.sizes(self.choices), FINALISTS))
            unsolved[flipped.rows] = False

        keep((step := self._alone(moves)).select(reached))
        if not unsolved.any():
            return found[0]
        best = self._best_moves(moves, margins, unsolved)
        for depth in range(2, MOST_DEPTH + 1):
            unsolved &= (most_parts >= depth) & (self.scorer.left > 0)
            if not (is_open := unsolved[step.rows] & (margins < np.inf)).any():
                break
            beam = step.select(is_open).with_lowest(margins[is_open], BEAM_WIDTH)
            margins, reached, *_ = self.scorer.ask_about(step := _extended(beam, best))
            keep(step.select(reached))
            if depth == 2 and is_first:  # two parts are too few to leave to the beam alone
                pairs = self._pairs(best.select(unsolved[best.rows]))
                keep(pairs.select(self.scorer.ask_about(pairs).reached))
        return Variants.joined(found)

    def _alone(self, moves: Edits) -> Extensions:
        return Extensions(self.unchanged, moves.rows, moves)

    def _best_moves(self, moves: Edits, margins: Array, unsolved: Mask) -> Edits:
        """For each unsolved row, the moves that came nearest to flipping it, the nearest first."""
        order = np.flatnonzero(unsolved[moves.rows])
        order = order[np.lexsort((margins[order], moves.rows[order]))]
        of_part = rank_within((moves.rows * self.choices.sizes.shape[1] + moves.parts)[order])
        order = order[np.lexsort((of_part >= MOVES_A_PART, moves.rows[order]))]
        return moves.select(order[rank_within(moves.rows[order]) < BREADTH])

    def _pairs(self, moves: Edits) -> Extensions:
        """The pairs of these moves, the best first, as far as their share of the calls goes."""
        second, first = join_on_rows(moves.rows, moves.rows)
        chosen = np.flatnonzero((first < second) & (moves.parts[first] != moves.parts[second]))
        rows = moves.rows[first[chosen]]
        chosen = chosen[rank_within(rows) < PAIRS_SHARE * self.scorer.left[rows]]
        alone = Variants(moves.rows, self._alone(moves).values_at(np.arange(len(moves.rows))))
        return Extensions(alone, first[chosen], moves.select(second[chosen]))

    def _walks(self, rows: Ints, moves: Edits, margins: Array, banned: Mask) -> Variants:
        """The first stops that flip, on walks that make the most helpful changes first."""
        order = np.argsort(-margins, kind="stable")  # so that a part's best move is written last
        best, best_margins = np.full((2, *banned.shape), np.nan)
        best[moves.rows[order], moves.parts[order]] = moves.values[order]
        best_margins[moves.rows[order], moves.parts[order]] = margins[order]
        ends = self._walk_ends(rows, best, banned)
        keys = np.where(ends.edited, np.nan_to_num(best_margins[ends.rows], nan=1e9), np.nan)
        ranks = keys.argsort(axis=1, kind="stable").argsort(axis=1)
        stops = np.round(ends.counts[:, None] ** (np.arange(1, WALK_STOPS + 1) / WALK_STOPS))
        walk, column = np.nonzero(np.diff(stops, axis=1, prepend=1) > 0)
        stop = stops[walk, column]

        def values_at(at: Ints) -> Array:
            return np.where(ranks[walk[at]] < stop[at, None], ends.values[walk[at]], np.nan)

        flipped = np.flatnonzero(self.scorer.ask(ends.rows[walk], values_at).reached)
        first = flipped[rank_within(walk[flipped]) == 0]
        return Variants(ends.rows[walk[first]], values_at(first))

    def _walk_ends(self, rows: Ints, best: Array, banned: Mask) -> Variants:
        """Every part's best move, which may flip on the way; and the cases that flip as a whole."""
        allowed = np.where(banned[rows, :, None], np.nan, self.choices.allowed[rows])
        values = allowed.transpose(0, 2, 1).reshape(-1, banned.shape[1])
        cases = Variants(np.repeat(rows, allowed.shape[2]), values)
        cases = cases.select(cases.counts > 1)
        cases = cases.select(self.scorer.ask_about(cases).reached)
        ends = Variants.joined([Variants(rows, best[rows]), cases])
        return ends.select(rank_within(ends.rows) < WALKED_CASES)


def _extended(beam: Variants, moves: Edits) -> Extensions:
    """Each variant with each of its row's moves on a part that it has not changed yet."""
    base, move = join_on_rows(beam.rows, moves.rows)
    free = np.isnan(beam.values[base, moves.parts[move]])
    return Extensions(beam, base[free], moves.select(move[free]))
