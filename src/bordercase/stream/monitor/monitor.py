"""`Monitor`: a frozen model serves, a candidate learns, and each change is explained."""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bordercase.base.errors import InputError, whole_number
from bordercase.base.formatting import counted
from bordercase.base.progress import advancing
from bordercase.change.significance import wilson_interval
from bordercase.io.write import PathLike
from bordercase.stream.learner.case_base import CaseBase
from bordercase.stream.learner.case_learner import BATCH_ROWS, CaseLearner
from bordercase.stream.learner.run import LabelCounts, PredictionCodes, Run
from bordercase.stream.learner.timeline import Timeline, new_timeline
from bordercase.stream.learner.vote import Vote
from bordercase.stream.monitor.difference import Difference, box_of
from bordercase.stream.monitor.late_labels import (
    MAX_WAITING,
    UNNUMBERED,
    Answers,
    KeyedRow,
    WaitingRow,
)
from bordercase.stream.monitor.monitor_state import MonitorState, UpdateRules
from bordercase.stream.monitor.pairs import frozen_copy
from bordercase.stream.monitor.sequential_test import restart
from bordercase.stream.monitor.serving import Serving, install
from bordercase.stream.monitor.update import Update
from bordercase.stream.state.locking import lock_file, locked
from bordercase.stream.state.state_file import read_state, write_state

# The updates that keep their cases and rows by default: of a small model, and of any other.
PATCHES_EXPLAINED, COPIES_EXPLAINED = 2000, 100
# Several threads may ask one monitor for predictions.
_REMEMBERING = threading.RLock()


class Monitor:
    """Serves a frozen reference, and updates it once the candidate has proved better.

    Args:
        model: The candidate: a `CaseLearner` or any river classifier. By default a new learner.
        serve: "small" serves a few of the rows, and edits them to follow the candidate. "whole"
            serves a copy of the candidate, as is always done for a river model. A small model gives
            way to a copy for good if it stays far behind one.
        min_difference: The least share of the recent rows that an update must change; or of one
            class's rows, unless `serve` is "whole".
        patience: While the candidate is no better, at least this many rows pass between updates
            on average. It holds after the warm-up of 2,500 rows.
        min_gap: The fewest rows between two updates.
        require_approval: Whether an update waits in `pending` until `approve()` is called.
        window: The most recent rows that are kept, to compare the models on.
        explained: How many of the latest updates keep their cases and rows. By default 2,000 of a
            small model, and else 100.
        max_waiting: The most rows that wait for their labels.
    """

    def __init__(
        self,
        model: Any = None,
        *,
        serve: str = "small",
        min_difference: float = 0.01,
        patience: int = 100_000,
        min_gap: int = 0,
        require_approval: bool = False,
        window: int = 1000,
        explained: int | None = None,
        max_waiting: int = MAX_WAITING,
    ) -> None:
        model = CaseLearner() if model is None else getattr(model, "case_learner", model)
        if explained is None:
            small = serve == "small" and isinstance(model, CaseLearner)
            explained = PATCHES_EXPLAINED if small else COPIES_EXPLAINED
        gates = min_difference, patience, min_gap, require_approval
        rules = UpdateRules(*gates, window, explained, serve, max_waiting)
        self.state = MonitorState.start(model, rules)

    @property
    def reference(self) -> Any:
        """The frozen model that is served."""
        return self.state.pair.reference

    @property
    def candidate(self) -> Any:
        """The model that learns from every row."""
        return self.state.pair.candidate

    @property
    def rows(self) -> int:
        """The number of the next row."""
        return self.state.next_row

    @property
    def updates(self) -> list[Update]:
        """Every update so far, the oldest first."""
        return self.state.history.updates()

    @property
    def pending(self) -> Update | None:
        """The update that waits for `approve()` or `reject()`."""
        return self.state.pending

    def predict_one(self, x: Any) -> Any:
        """The reference's answer, against which the row's label is scored whenever it comes.

        It is None until the first update of a model that began empty. To ask without leaving a
        trace, call `reference.predict_one`.

        Args:
            x: A dict of features, or a flat list or array of them.
        """
        state = self.state
        x = state.pair.named(x)
        said = Answers(*state.pair.answer_one(x), state.last_label)
        with _REMEMBERING:
            state.waiting.add(WaitingRow(KeyedRow.of(x), UNNUMBERED, said))
        return state.pair.classes.name_of(said.served)

    def explain_one(self, x: Any) -> Vote:
        """The reference's cases behind its answer.

        Args:
            x: One row, as for `predict_one`.
        """
        if not isinstance(self.reference, CaseBase):
            raise InputError("Only a CaseLearner has cases behind its predictions.")
        return self.reference.explain_one(x)

    def learn_one(self, x: Any, y: Any) -> Update | None:
        """Teach the candidate one row.

        Args:
            x: The row. If it was answered before, it is found by its id or else by its values. With
                an id, it needs nothing else.
            y: Its label.

        Returns:
            The update, if this row changed the reference.
        """
        pair, updates = self.state.pair, list[Update]()
        encoded, labels = pair.encode_one(x, y)
        with _REMEMBERING:
            Serving(self.state, updates.append).serve_one(
                encoded, labels, KeyedRow.of(pair.named(x))
            )
        pair.prune()
        return updates[-1] if updates else None

    def run(
        self,
        X: Any,
        y: Any,
        on_update: Callable[[Update], object] | None = None,
        *,
        delay: int = 0,
        resent: bool = False,
    ) -> Run[Update]:
        """Serve each row, then learn it: as `predict_one` and `learn_one` would, but faster.

        Args:
            X: A data frame, a 2-D array, a list of dicts or a dict of columns.
            y: The labels. A row without one waits for it.
            on_update: Called with each update as it is made.
            delay: Each label reaches the models this many rows late. The last ones do so during the
                next call.
            resent: Whether rows without ids may come a second time, with their labels.

        Returns:
            What was served, its error, and the updates that these rows led to.
        """
        state, first, earlier_updates = self.state, self.rows, len(self.state.history)
        delay = whole_number(delay, "delay (which max_waiting bounds)", 0, state.rules.max_waiting)
        rows, labels = state.pair.encode(X, y)
        timeline = new_timeline(first, state.last_label)
        serving = Serving(state, on_update or (lambda update: None), timeline, delay, resent)
        advance = advancing("Learning", len(labels))
        for start in range(0, len(labels), BATCH_ROWS):
            batch = slice(start, start + BATCH_ROWS)
            serving.serve_many(rows[batch], labels[batch])
            advance(len(labels[batch]))
        state.pair.prune()
        return self._result(timeline, earlier_updates, serving.table(first))

    def report(self) -> Run[Update]:
        """The whole stream so far. Its table is empty: a monitor keeps no past predictions."""
        timeline = Timeline(*(array.copy() for array in self.state.timeline))
        nothing, classes = np.empty((0, 2), np.int32), tuple(self.state.pair.classes.names)
        return self._result(
            timeline, 0, PredictionCodes(self.rows, nothing[:, 0], nothing, classes)
        )

    def difference(self) -> Difference:
        """Between the reference and the candidate, now. Its cost does not grow with the stream."""
        old, new, pair = self.reference, frozen_copy(self.candidate), self.state.pair
        places = self.state.window_places()
        numbers, rows = self.state.test.seen["row"].take(places), pair.rows_at(places)
        answers = [pair.predict_codes(side, rows, numbers) for side in (old, new)]
        differing = int((answers[0] != answers[1]).sum())
        recent = wilson_interval(differing, len(numbers)) if len(numbers) else None
        return Difference(old, new, box_of(old, new, rows), recent)

    def approve(self) -> Update:
        """Serve the model of the `pending` update: the very one that was proposed.

        Returns:
            That update.
        """
        update = replace(self._take_pending(), row=self.rows - 1)
        install(self.state, update)
        return update

    def reject(self) -> None:
        """Drop the `pending` update. The candidate has to prove itself anew."""
        self._take_pending()
        self.state.test.class_wealth.fill(0)
        restart(self.state.test, 0)

    def save(self, path: PathLike) -> None:
        """Write the whole state, which contains rows. The file is replaced whole or not at all.

        A file that a running `bordercase stream` holds is refused.

        Args:
            path: The file, which `load_monitor` opens.
        """
        with locked(Path(path)) if lock_file(Path(path)).exists() else nullcontext():
            write_state(self.state, Path(path))

    def _take_pending(self) -> Update:
        update, self.state.pending = self.state.pending, None
        if update is None:
            raise InputError("No update is pending.")
        return update

    def _result(self, timeline: Timeline, first_update: int, table: PredictionCodes) -> Run[Update]:
        own, waiting = isinstance(self.candidate, CaseBase), self.state.waiting
        return Run(
            cases=len(self.candidate) if own else None,
            features=self.candidate.encoder.kinds if own else None,
            timeline=timeline,
            updates=tuple(self.state.history.updates(first_update)),
            tables=(table,),
            pending=self.pending,
            reference=self.reference if own else None,
            late=LabelCounts(len(waiting), waiting.expired, waiting.unmatched),
        )

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()

    def __repr__(self) -> str:
        waiting = ", one more pending" * bool(self.pending)
        updates = counted(len(self.state.history), "update")
        return f"<Monitor: {counted(self.rows, 'row')}, {updates}{waiting}>"


def load_monitor(path: PathLike) -> Monitor:
    """Open a monitor as `Monitor.save` or `bordercase stream --state` left it.

    Args:
        path: The state's file.

    Returns:
        The monitor, ready for the next row.
    """
    monitor = Monitor()
    monitor.state = read_state(Path(path))
    return monitor
