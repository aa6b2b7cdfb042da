"""`Monitor`: a frozen model serves, a candidate learns, and each replacement is explained."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bordercase.base.arrays import Array, Ints
from bordercase.base.errors import InputError
from bordercase.base.formatting import counted
from bordercase.base.progress import advancing
from bordercase.change.significance import wilson_interval
from bordercase.io.write import PathLike
from bordercase.stream.learner.case_base import CaseBase
from bordercase.stream.learner.case_learner import BATCH_ROWS, CaseLearner
from bordercase.stream.learner.run import PredictionCodes, Run, Timeline, count_errors, new_timeline
from bordercase.stream.learner.vote import Vote
from bordercase.stream.monitor.difference import Difference, box_of
from bordercase.stream.monitor.monitor_state import MonitorState, UpdateRules
from bordercase.stream.monitor.pairs import RecentRows, frozen_copy
from bordercase.stream.monitor.update import Update
from bordercase.stream.monitor.update_details import UpdateEvidence
from bordercase.stream.state.state_file import read_state, write_state

NEVER = np.iinfo(np.int64).max
# A better candidate that differs too little is looked at again after this share of the window.
RECHECK = 0.25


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
        rules = UpdateRules(min_difference, patience, min_gap, require_approval, window, explained)
        model = CaseLearner() if model is None else getattr(model, "case_learner", model)
        self.state = MonitorState.start(model, rules)

    @property
    def reference(self) -> Any:
        """The frozen model that is served."""
        return self.state.pair.reference

    @property
    def candidate(self) -> Any:
        return self.state.pair.candidate

    @property
    def rows(self) -> int:
        """The number of the next row."""
        return int(self.state.test.status["rows"][0])

    @property
    def updates(self) -> list[Update]:
        return self.state.history.updates()

    @property
    def pending(self) -> Update | None:
        """The update that waits for `approve()` or `reject()`."""
        return self.state.pending

    def predict_one(self, x: Any) -> Any:
        """The reference's answer. It is None until the first update of a model that began empty."""
        return self.state.pair.predict_one(x)

    def explain_one(self, x: Any) -> Vote:
        """The reference's cases behind its answer."""
        if not isinstance(self.reference, CaseBase):
            raise InputError("Only a CaseLearner has cases behind its predictions.")
        return self.reference.explain_one(x)

    def learn_one(self, x: Any, y: Any) -> Update | None:
        """Teach the candidate one row. Returns the update, if that replaced the reference."""
        _, update = self._serve(*self.state.pair.encode_one(x, y), np.empty((1, 2), np.int32))
        self.state.pair.prune()
        return update

    def run(
        self, X: Any, y: Any, on_update: Callable[[Update], object] | None = None
    ) -> Run[Update]:
        """Serve each row, then learn it: as `predict_one` and `learn_one` would, but faster."""
        rows, labels = self.state.pair.encode(X, y)
        first, earlier_updates = self.rows, len(self.state.history)
        timeline = new_timeline(first, self.state.timeline.span["last_label"][0])
        answers, advance = np.empty((len(labels), 2), np.int32), advancing("Learning", len(labels))
        start = 0
        while start < len(labels):
            batch = slice(start, start + BATCH_ROWS)
            done, update = self._serve(rows[batch], labels[batch], answers[batch])
            start += done
            advance(done)
            if update and on_update:
                on_update(update)
        self.state.pair.prune()
        count_errors(timeline, labels, answers)
        return self._result(timeline, earlier_updates, first, labels, answers)

    def report(self) -> Run[Update]:
        """The whole stream so far. Its table is empty: a monitor keeps no past predictions."""
        nothing = np.empty((0, 2), np.int32)
        timeline = Timeline(*(array.copy() for array in self.state.timeline))
        return self._result(timeline, 0, self.rows, nothing[:, 0], nothing)

    def difference(self) -> Difference:
        """Between the reference and the candidate, now. Its cost does not grow with the stream."""
        seen, rows = self._recent(int(self.state.timeline.span["first"][0]))
        old, new, pair = self.reference, frozen_copy(self.candidate), self.state.pair
        answers = [pair.predict_codes(side, rows, seen["row"].copy()) for side in (old, new)]
        differing = int((answers[0] != answers[1]).sum())
        recent = wilson_interval(differing, len(seen)) if len(seen) else None
        return Difference(old, new, box_of(old, new, rows), recent)

    def approve(self) -> Update:
        """Serve the model of the `pending` update: the very one that was proposed."""
        update = replace(self._take_pending(), row=self.rows - 1)
        self._install(update)
        return update

    def reject(self) -> None:
        """Drop the `pending` update. The candidate has to prove itself anew."""
        self._take_pending()
        self._restart_test(self.rows)

    def save(self, path: PathLike) -> None:
        """Write the whole state, which contains rows. The file is replaced whole or not at all."""
        write_state(self.state, Path(path))

    def _serve(self, rows: Any, labels: Ints, answers: Ints) -> tuple[int, Update | None]:
        """Up to the first row that raises the alarm. Returns the rows done, and any update made."""
        state = self.state
        done, alarm = state.pair.serve(state.test, rows, labels, answers)
        count_errors(state.timeline, labels[:done], answers)
        if not (alarm and (update := self._propose())):
            return done, None
        if state.rules.require_approval:
            state.pending, state.test.status["not_before"] = update, NEVER
            return done, None
        self._install(update)
        return done, update

    def _propose(self) -> Update | None:
        """The update to a candidate that has proved better, if it is also different enough."""
        rules, pair, test = self.state.rules, self.state.pair, self.state.test
        seen, rows = self._recent(int(test.status["served_from"][0]))
        answers = pair.predict_codes(self.candidate, rows, seen["row"].copy())
        differing = int((answers != seen["served"]).sum())
        if differing < max(1, rules.min_difference * len(seen)):
            test.status["not_before"] = self.rows + int(RECHECK * rules.window)
            return None
        (new, edits), classes = pair.propose(), tuple(pair.classes.names)
        evidence = UpdateEvidence(self.reference, new, classes, rows, seen, answers, edits)
        lead = test.bets[test.bets["streak"].argmax()]
        return Update(
            number=len(self.state.history) + 1,
            row=self.rows - 1,
            proposed=self.rows - 1,
            recent=len(seen),
            differing=differing,
            **{name: int(lead[name]) for name in ("since", "labelled", "old_errors", "new_errors")},
            reasons=tuple(evidence.reasons),
            evidence=evidence,
        )

    def _install(self, update: Update) -> None:
        assert update.evidence
        self.state.pair.install(update.evidence.new)
        self.state.history.append(update)
        self.state.test.status["served_from"] = self.rows
        self._restart_test(self.rows + self.state.rules.min_gap)

    def _restart_test(self, not_before: int) -> None:
        test = self.state.test
        test.bets.fill(0)
        test.status["not_before"], test.status["last_bet"] = not_before, self.rows

    def _take_pending(self) -> Update:
        update, self.state.pending = self.state.pending, None
        if update is None:
            raise InputError("No update is pending.")
        return update

    def _recent(self, first: int) -> tuple[Array, RecentRows]:
        """The rows from number `first` on that the window still holds."""
        window = self.state.rules.window
        places = np.arange(max(first, self.rows - window), self.rows) % window
        return self.state.test.seen.take(places), self.state.pair.rows_at(places)

    def _result(
        self, timeline: Timeline, first_update: int, first_row: int, labels: Ints, answers: Ints
    ) -> Run[Update]:
        own = self.candidate if isinstance(self.candidate, CaseBase) else None
        cases, kinds = (None, None) if own is None else (len(own), own.encoder.kinds)
        table = PredictionCodes(first_row, labels, answers, tuple(self.state.pair.classes.names))
        updates = tuple(self.state.history.updates(first_update))
        return Run(cases, kinds, timeline, updates, (table,), self.pending)

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()

    def __repr__(self) -> str:
        waiting = ", one more pending" * bool(self.pending)
        updates = counted(len(self.state.history), "update")
        return f"<Monitor: {counted(self.rows, 'row')}, {updates}{waiting}>"


def load_monitor(path: PathLike) -> Monitor:
    """A monitor as `save` or `bordercase stream --state` left it."""
    monitor = Monitor()
    monitor.state = read_state(Path(path))
    return monitor
