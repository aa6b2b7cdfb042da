"""Rows on their way through a monitor: answered, scored when their labels come, and learnt."""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from bordercase.base.arrays import Ints
from bordercase.schema.classes import MISSING
from bordercase.stream.learner.arrays import EMPTY
from bordercase.stream.learner.run import PredictionCodes
from bordercase.stream.learner.timeline import Timeline, count_errors, count_row
from bordercase.stream.monitor.late_labels import (
    UNNUMBERED,
    Answers,
    DelayedLabel,
    KeyedRow,
    WaitingRow,
)
from bordercase.stream.monitor.monitor_state import MonitorState
from bordercase.stream.monitor.pairs import AT_ONCE, Earlier
from bordercase.stream.monitor.proposals import propose
from bordercase.stream.monitor.sequential_test import NO_ALARM, restart
from bordercase.stream.monitor.update import Update

NEVER = np.iinfo(np.int64).max
NO_LABEL = np.array([MISSING], np.int32)


def install(state: MonitorState, update: Update) -> None:
    """Serve the update's model."""
    assert update.evidence
    state.pair.install(update.evidence.new)
    state.history.append(update)
    state.test.status["served_from"] = state.test.status["steps"]
    evidence, wealth = update.evidence, state.test.class_wealth
    if len(wealth):  # what the bettors on the changed classes have won, they won against the old
        changed = evidence.answers != evidence.seen["served"]
        wealth[evidence.answers[changed]] = wealth[evidence.seen["served"][changed]] = 0
    restart(state.test, state.rules.min_gap)


class Serving:
    """One call of `learn_one` or `run`.

    Args:
        on_update: Called as each update is installed, when the state is whole.
        timeline: The call's own, which counts what the monitor's does.
        delay: The rows by which labels are held back.
        resent: Whether a row with a label may be one that was counted before without it, although
            no id says so. In a table, equal rows are different rows.
    """

    def __init__(
        self,
        state: MonitorState,
        on_update: Callable[[Update], object],
        timeline: Timeline | None = None,
        delay: int = 0,
        resent: bool = True,
    ) -> None:
        self.state, self.on_update, self.delay, self.resent = state, on_update, delay, resent
        self.timelines = [state.timeline] if timeline is None else [state.timeline, timeline]
        self.is_run = timeline is not None
        self.lines: list[Any] = []  # blocks of the new rows' labels and two answers
        self.late: list[tuple[int, int]] = []  # earlier rows, with the labels that came for them

    def serve_many(self, rows: Any, labels: Ints) -> None:
        """As `serve_one` for each. Rows that need nothing from the waiting ones go in bulk."""
        waiting, gaps = self.state.waiting, labels == MISSING
        given = self.state.pair.as_given(rows)
        has_id, only_id = given.ids_given()
        looked_at = gaps | only_id | bool(self.delay or waiting.delayed or waiting.unnumbered)
        if waiting.rows or gaps.any():
            looked_at |= has_id | self.resent
        places = np.flatnonzero(looked_at)
        start, unlabelled, marks = 0, deque[tuple[int, KeyedRow]](), set[str | int | None]()
        keyed = map(KeyedRow.of, given.take(places).as_dicts())
        for at, row in zip(places.tolist(), keyed, strict=True):
            is_label = row.only_id or not (gaps[at] or marks.isdisjoint((row.id, row.key)))
            if is_label or self.delay or waiting.delayed or self._find(row, gaps[at]) is not None:
                self._in_bulk(rows[start:at], labels[start:at], unlabelled)
                self.serve_one(rows[at : at + 1], labels[at : at + 1], row)
                start, marks = at + 1, set()
            elif gaps[at]:
                unlabelled.append((at - start, row))
                marks |= {row.id, row.key if self.resent else None} - {None}
        self._in_bulk(rows[start:], labels[start:], unlabelled)

    def serve_one(self, encoded: Any, labels: Ints, row: KeyedRow) -> None:
        """A new row, or the label of one that waits."""
        waiting, label = self.state.waiting, int(labels[0])
        ticket = self._find(row, label == MISSING)
        if ticket is not None:
            if row.only_id:
                encoded, _ = self.state.pair.encode_one(waiting.rows[ticket].row.x, None)
            self._answered_before(encoded, labels, row, waiting.claim(ticket))
        elif row.only_id and label != MISSING:
            waiting.unmatched += 1
        elif row.only_id and row.id in waiting.by_id:
            pass  # a line for the label, which is not known yet: the row goes on waiting
        elif waiting.overdue and label != MISSING and not self.is_run:
            self._learn_unscored(encoded, labels)
        elif self.delay and label != MISSING:
            self._hold_back(encoded, label, row)
        else:
            self._in_bulk(encoded, labels, deque([(0, row)] * (label == MISSING)))
        while waiting.delayed and waiting.delayed[0].due < self.state.next_row:
            _, label, held = waiting.delayed.popleft()
            encoded, _ = self.state.pair.encode_one(held.row.x, None)
            self._learn_late(
                encoded, np.array([label], np.int32), Earlier(held.number, held.answers.candidate)
            )

    def table(self, first: int) -> PredictionCodes:
        """The rows that were counted in this call, from number `first` on."""
        lines = np.concatenate([np.empty((0, 3), np.int32), *self.lines], dtype=np.int32)
        late, classes = np.array(self.late, np.int64).reshape(-1, 2), self.state.pair.classes.names
        return PredictionCodes(first, lines[:, 0], lines[:, 1:], tuple(classes), late)

    def _find(self, row: KeyedRow, unlabelled: bool) -> int | None:
        """A row without a label can only be one that `predict_one` has answered."""
        waiting = self.state.waiting
        ticket = waiting.find(row, self.resent and not unlabelled)
        counted = ticket is not None and waiting.rows[ticket].number != UNNUMBERED
        return None if counted and unlabelled else ticket

    def _in_bulk(self, rows: Any, labels: Ints, unlabelled: deque[tuple[int, KeyedRow]]) -> None:
        """New rows, of which the `unlabelled`, given with their places, go on to wait."""
        state, start = self.state, 0
        first, answers = state.next_row, np.empty((len(labels), 2), np.int32)
        while start < len(labels):
            done, alarm = state.pair.serve(
                state.test, rows[start:], labels[start:], answers[start:], AT_ONCE
            )
            stop = start + done
            if unlabelled:
                repeats = _last_labels(labels[start:stop], state.last_label)
            while unlabelled and unlabelled[0][0] < stop:
                at, row = unlabelled.popleft()
                said = Answers._make([*answers[at].tolist(), repeats[at - start]])
                state.waiting.add(WaitingRow(row, first + at, said))
            for timeline in self.timelines:
                count_errors(timeline, labels[start:stop], answers[start:stop])
            self._react(alarm)
            start = stop
        if len(labels) and self.is_run:
            self.lines.append(np.column_stack([labels, answers]))

    def _answered_before(
        self, encoded: Any, labels: Ints, row: KeyedRow, found: WaitingRow
    ) -> None:
        """Only an id shows a row to be one that was counted. Any other is counted now."""
        label = int(labels[0])
        if found.number != UNNUMBERED and row.id is not None and row.id == found.row.id:
            self._expect_late_labels()
            self.late.append((found.number, label))
        else:
            found = found._replace(number=self.state.next_row)
            self.lines.append([(label, *found.answers[:2])])
        if label == MISSING:
            self.state.waiting.add(found)
        for timeline in self.timelines:
            count_row(timeline, found.number, label, *found.answers)
        self._learn_late(encoded, labels, Earlier(found.number, found.answers.candidate))

    def _learn_unscored(self, encoded: Any, labels: Ints) -> None:
        """What was served for the row is forgotten. Today's answer would flatter the model."""
        state, number = self.state, self.state.next_row
        state.waiting.overdue -= 1
        count_row(state.timeline, number, MISSING, EMPTY, EMPTY, MISSING)
        self._learn_late(encoded, labels, Earlier(number, EMPTY))

    def _hold_back(self, encoded: Any, label: int, row: KeyedRow) -> None:
        """The row is scored at once, as its label is known. The models learn of it later."""
        self._expect_late_labels()
        state, number, answers = self.state, self.state.next_row, np.empty((1, 2), np.int32)
        state.pair.serve(state.test, encoded, NO_LABEL, answers, AT_ONCE)
        said = Answers._make([*answers[0].tolist(), state.last_label])
        for timeline in self.timelines:
            count_row(timeline, number, label, *said)
        self.lines.append([(label, *said[:2])])
        held = WaitingRow(row, number, said)
        state.waiting.delayed.append(DelayedLabel(number + self.delay, label, held))

    def _learn_late(self, encoded: Any, labels: Ints, earlier: Earlier) -> None:
        state = self.state
        _, alarm = state.pair.serve(
            state.test, encoded, labels, np.empty((1, 2), np.int32), earlier
        )
        for timeline in self.timelines if labels[0] != MISSING else ():
            timeline.span["last_label"] = labels[0]
        self._react(alarm)

    def _expect_late_labels(self) -> None:
        """From now on a row is a step of the test when its label comes, and not twice."""
        status = self.state.test.status[0]
        if not status["labelled_only"]:
            status["labelled_only"], status["served_from"] = True, status["steps"]

    def _react(self, alarm: int) -> None:
        state = self.state
        if alarm == NO_ALARM or not (update := propose(state, alarm)):
            return
        if state.rules.require_approval:
            state.pending, state.test.status["not_before"] = update, NEVER
        else:
            install(state, update)
            self.on_update(update)


def _last_labels(labels: Ints, before: int) -> list[int]:
    """For each row, the last label up to it."""
    places = np.maximum.accumulate(np.where(labels == MISSING, -1, np.arange(len(labels))))
    return list(np.append(labels, before)[places].tolist())
