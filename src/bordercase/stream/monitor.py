"""`Monitor`: a frozen model serves, a candidate learns, and each replacement is explained."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from bordercase.base.arrays import Array, Ints
from bordercase.base.errors import InputError, fraction, whole_number
from bordercase.base.formatting import counted
from bordercase.change.evidence import share_with_interval
from bordercase.io.write import PathLike, write_files
from bordercase.stream.account import Evidence
from bordercase.stream.cases import CaseBase
from bordercase.stream.difference import Difference, box_of
from bordercase.stream.history import History, update_of
from bordercase.stream.kernels.betting import new_watch
from bordercase.stream.kernels.timeline import Timeline, count_errors, new_timeline
from bordercase.stream.learner import CaseLearner
from bordercase.stream.pairs import CasePair, ForeignPair, frozen
from bordercase.stream.run import Run, Table
from bordercase.stream.shapes import in_slices
from bordercase.stream.update import Update
from bordercase.stream.vote import Vote

NEVER = np.iinfo(np.int64).max
# A better candidate that differs too little is looked at again after this share of the window.
RECHECK = 0.25


@dataclass(frozen=True)
class Rules:
    """When a monitor updates, and what it keeps."""

    min_difference: float
    patience: int
    min_gap: int
    require_approval: bool
    window: int
    explained: int


class Monitor:
    """Serves a frozen reference, and replaces it once the candidate has proved better.

    Args:
        model: The candidate: a `CaseLearner` or any river classifier. By default a new learner.
        min_difference: The least share of the recent rows that an update must change.
        patience: While the candidate is no better, at least this many rows pass between updates
            on average. It holds from row 2,500 on; a young candidate is let in sooner.
        min_gap: The fewest rows between two updates.
        require_approval: Whether an update waits in `pending` until `approve()` is called.
        window: The most recent rows that are kept, to compare the models on.
        explained: How many of the latest updates keep their cases and rows.
    """

    def __init__(
        self,
        model: Any = None,
        *,
        min_difference: float = 0.01,
        patience: int = 100_000,
        min_gap: int = 0,
        require_approval: bool = False,
        window: int = 1000,
        explained: int = 100,
    ) -> None:
        self.rules = Rules(
            fraction(min_difference, "min_difference"),
            whole_number(patience, "patience", 100, 10**18),
            whole_number(min_gap, "min_gap", 0, 10**18),
            bool(require_approval),
            whole_number(window, "window", 10, 1_000_000),
            whole_number(explained, "explained", 1, 10**9),
        )
        model = CaseLearner() if model is None else getattr(model, "case_learner", model)
        own = isinstance(model, CaseLearner)
        self.pair: Any = (CasePair if own else ForeignPair)(model, window)
        self.watch = new_watch(patience, window, model.rows if own else 0)
        self.timeline = new_timeline(self.rows)
        self.history = History(explained)
        self.pending: Update | None = None
        self.feed: Any = None  # what the command keeps in a state, and `save` must not lose

    @property
    def reference(self) -> Any:
        """The frozen model that is served."""
        return self.pair.reference

    @property
    def candidate(self) -> Any:
        return self.pair.candidate

    @property
    def rows(self) -> int:
        """The number of the next row."""
        return int(self.watch.gate["rows"][0])

    @property
    def updates(self) -> list[Update]:
        return self.history.updates()

    def predict_one(self, x: Any) -> Any:
        """The reference's answer. It is None until the first update of a model that began empty."""
        return self.pair.predict_one(x)

    def explain_one(self, x: Any) -> Vote:
        """The reference's cases behind its answer."""
        if not isinstance(self.reference, CaseBase):
            raise InputError("Only a CaseLearner has cases behind its predictions.")
        return self.reference.explain_one(x)

    def learn_one(self, x: Any, y: Any) -> Update | None:
        """Teach the candidate one row. Returns the update, if that replaced the reference."""
        made: list[Update] = []
        row, label = self.pair.take_one(x, y)
        self._serve(row, label, made.append)
        return made[0] if made else None

    def run(self, X: Any, y: Any, on_update: Callable[[Update], object] | None = None) -> Run:
        """Serve each row, then learn it: as `predict_one` and `learn_one` would, but faster."""
        rows, labels = self.pair.take(X, y)
        first, before = self.rows, len(self.history)
        timeline = new_timeline(first, self.timeline.clock["last_label"][0])
        answers = self._serve(rows, labels, on_update)
        count_errors(timeline, labels, answers)
        return self._result(timeline, before, first, labels, answers)

    def report(self) -> Run:
        """The whole stream so far. Its table is empty: a monitor keeps no past predictions."""
        nothing = np.empty((0, 2), np.int32)
        timeline = Timeline(*(array.copy() for array in self.timeline))
        return self._result(timeline, 0, self.rows, nothing[:, 0], nothing)

    def difference(self) -> Difference:
        """Between the reference and the candidate, now. Its cost does not grow with the stream."""
        seen, rows = self._recent(int(self.timeline.clock["first"][0]))
        old, new = self.reference, frozen(self.candidate)
        answers = [self.pair.answers(side, rows, seen["row"].copy()) for side in (old, new)]
        differing = int((answers[0] != answers[1]).sum())
        recent = share_with_interval(differing, len(seen)) if len(seen) else None
        return Difference(old, new, box_of(old, new, rows), recent)

    def approve(self) -> Update:
        """Serve the model of the `pending` update: the very one that was proposed."""
        update = replace(self._take_pending(), row=self.rows - 1)
        self._install(update)
        return update

    def reject(self) -> None:
        """Drop the `pending` update. The candidate has to prove itself anew."""
        self._take_pending()
        self._start_afresh(self.rows)

    def save(self, path: PathLike) -> None:
        """Write the whole state, which contains rows. The file is replaced whole or not at all."""
        from bordercase.stream.state import packed

        write_files({Path(path): lambda file: file.write(packed(self))})

    def _serve(self, rows: Any, labels: Ints, on_update: Any) -> Ints:
        answers = np.empty((len(labels), 2), np.int32)
        for part in in_slices(len(labels)):
            at = part.start
            while at < min(part.stop, len(labels)):
                rest = slice(at, part.stop)
                done = self.pair.serve(self.watch, rows[rest], labels[rest], answers[rest])
                count_errors(self.timeline, labels[at : at + abs(done)], answers[rest])
                at += abs(done)
                if done < 0 and (update := self._consider()) and on_update:
                    on_update(update)
        self.pair.tidy()
        return answers

    def _consider(self) -> Update | None:
        """The candidate has proved better. Is it different enough, and may it be served?"""
        gate, pair = self.watch.gate, self.pair
        seen, rows = self._recent(int(gate["served_from"][0]))
        answers = pair.answers(self.candidate, rows, seen["row"].copy())
        differing = int((answers != seen["served"]).sum())
        if differing < max(1, self.rules.min_difference * len(seen)):
            gate["not_before"] = self.rows + int(RECHECK * self.rules.window)
            return None
        new = frozen(self.candidate)
        edits = pair.edits_to(new)
        kept = Evidence(self.reference, new, tuple(pair.classes.names), rows, seen, answers, edits)
        lead = self.watch.bets[self.watch.bets["run"].argmax()]
        counts = [len(self.history) + 1, self.rows - 1, self.rows - 1, len(seen), differing]
        counts += [int(lead[name]) for name in ("since", "labelled", "old_errors", "new_errors")]
        update = update_of(counts + kept.reasons, kept)
        pair.follow(new)
        if self.rules.require_approval:
            self.pending, gate["not_before"] = update, NEVER
            return None
        self._install(update)
        return update

    def _install(self, update: Update) -> None:
        assert update.evidence
        self.pair.serve_from(update.evidence.new)
        self.history.append(update)
        self.watch.gate["served_from"] = self.rows
        self._start_afresh(self.rows + self.rules.min_gap)

    def _start_afresh(self, not_before: int) -> None:
        self.watch.bets.fill(0)
        self.watch.gate["not_before"], self.watch.gate["last_bet"] = not_before, self.rows

    def _take_pending(self) -> Update:
        update, self.pending = self.pending, None
        if update is None:
            raise InputError("No update is pending.")
        return update

    def _recent(self, first: int) -> tuple[Array, Any]:
        places = np.arange(max(first, self.rows - self.rules.window), self.rows) % self.rules.window
        return self.watch.seen.take(places), self.pair.rows_at(places)

    def _result(
        self, timeline: Timeline, since: int, first: int, labels: Ints, answers: Ints
    ) -> Run:
        own = self.candidate if isinstance(self.candidate, CaseBase) else None
        cases, kinds = (None, None) if own is None else (len(own), own.codebook.kinds)
        table = Table(first, labels, answers, tuple(self.pair.classes.names))
        return Run(
            cases, kinds, timeline, tuple(self.history.updates(since)), (table,), self.pending
        )

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()

    def __repr__(self) -> str:
        waiting = ", one more pending" * bool(self.pending)
        updates = counted(len(self.history), "update")
        return f"<Monitor: {counted(self.rows, 'row')}, {updates}{waiting}>"


def load_monitor(path: PathLike) -> Monitor:
    """A monitor as `save` or `bordercase stream --state` left it."""
    from bordercase.stream.state import unpacked

    return unpacked(Path(path))
