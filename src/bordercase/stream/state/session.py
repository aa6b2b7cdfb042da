"""A table file or a pipe run through a monitor, with a state to resume from."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from bordercase.base.errors import InputError, RowError, naming_file
from bordercase.base.formatting import counted
from bordercase.base.progress import advancing, watched_by
from bordercase.schema.stream_schema import LabelledRows, StreamSchema
from bordercase.stream.learner.case_learner import BATCH_ROWS, CaseLearner
from bordercase.stream.learner.run import Run
from bordercase.stream.monitor.monitor import Monitor, load_monitor
from bordercase.stream.monitor.update import Update
from bordercase.stream.state.checkpoints import Checkpoints
from bordercase.stream.state.journal import Journal
from bordercase.stream.state.resuming import (
    FIRST_ROWS,
    Fingerprint,
    KnownRows,
    find_replay,
    row_hashes,
    skip_consumed,
)
from bordercase.stream.state.source_reader import SourceReader, log
from bordercase.stream.state.state_file import write_state

LEARNER_OPTIONS = ("max_cases", "policy")
COLUMN_OPTIONS = ("label_column", "ignore", "categorical")
PIPE = "Standard input"


class Source(NamedTuple):
    """Where rows come from, and how they relate to those that the state has consumed."""

    rows: Path | BinaryIO
    encoding: str | None
    append: bool  # they follow them
    replay: bool  # they begin with them

    @property
    def piped(self) -> bool:
        return not isinstance(self.rows, Path)

    @property
    def name(self) -> object:
        return PIPE if self.piped else self.rows

    @property
    def if_new(self) -> str:
        """How to say that its rows are new, when it was taken for a rerun and is none."""
        if self.replay:
            return "leave out --replay if these rows follow them"
        if self.piped:
            return "give these rows new ids if they follow them"
        if self.append:
            return "pipe the file to `stream -` if all its rows are new, though it starts alike"
        return "--append if these rows follow them"


class StreamSession:
    """A monitor, and what it has consumed. Options that are not given are those of the state."""

    def __init__(self, path: Path | None, options: Mapping[str, Any]) -> None:
        given = {name: value for name, value in options.items() if value is not None}
        self.path, self.checkpoints = path, Checkpoints(self._save)
        self.monitor = load_monitor(path) if path and path.exists() else _new_monitor(given)
        self.learner: CaseLearner = self.monitor.candidate
        self.consumed = self.latest = Fingerprint()  # all rows, and those of the latest source
        self.journal: Journal | None = None
        resume, kept = self.monitor.state.resume or {}, self.monitor.state.resume_data
        columns = given
        self.known = KnownRows(kept.get("known_rows", b""))
        self.delay = given.get("delay", resume.get("delay", 0))
        if resume:
            # A label that was never found may still be named. Categories may be declared late too:
            # that is the remedy for some bad rows.
            columns = resume["reading"] | {"categorical": given.get("categorical", [])}
            columns["label_column"] = columns["label_column"] or given.get("label_column")
            self.consumed, self.latest = map(Fingerprint.from_json, resume["consumed"])
            if kept["journal"] and resume["rows"] == self.monitor.rows:
                stored = kept["journal"], kept.get("late_labels", b"")
                self.journal = Journal(resume["journal"], self.learner.classes.names, *stored)
        self.schema = StreamSchema(
            columns.get("label_column"),
            columns.get("ignore", []),
            columns.get("categorical", []),
            self.learner.encoder.names,
        )
        confirmed = bool(resume) and not resume.get("absent")
        self.reader = SourceReader(self.schema, self.learner, bool(path), confirmed)
        self._check_options(given)

    def decide(self, approve: bool) -> Update:
        """Approve or reject the pending update, and save that. Returns the update."""
        assert self.path
        if not (update := self.monitor.pending):
            raise InputError(f"{self.path}: No update is pending.")
        if approve:
            update = self.monitor.approve()
        else:
            self.monitor.reject()
        write_state(self.monitor.state, self.path)
        return update

    def follow(self, source: Source, table: bool, on_rows: Callable[[Run[Update]], None]) -> None:
        """Learn the source's new rows. However that ends, the state is saved."""
        if not self.journal and (table or (self.path and not source.piped)):
            self.journal = Journal(self.monitor.rows, self.learner.classes.names)
        try:
            for rows in _naming(source.name, self._unseen(source)):
                for start in range(0, rows.size, BATCH_ROWS):
                    self._learn(rows.slice(start, start + BATCH_ROWS), source, on_rows)
        finally:
            self.checkpoints.save()

    def result(self) -> Run[Update]:
        """The whole stream, with the rows of earlier runs."""
        unchecked = not self.schema.columns and (self.monitor.state.resume or {}).get("absent")
        if absent := unchecked or (self.schema.columns and self.reader.absent):
            kept = f" Delete {self.path}, which holds the rows." * bool(self.path)
            raise InputError(f"{PIPE}: {self.reader.refusal(absent)}{kept}")
        report = self.monitor.report()
        return replace(report, tables=self.journal) if self.journal else report

    def _unseen(self, source: Source) -> Iterator[LabelledRows]:
        """The source's rows, without those that are consumed already."""
        replayed, parts = self._replayed(source, self.reader.read(source.rows, source.encoding))
        if replayed is None:
            self.latest = Fingerprint()
        parts = skip_consumed(
            parts, replayed or Fingerprint(), lambda: self.reader.left_out, source.if_new
        )
        follows = source.piped or source.append
        skipped = replayed.rows if replayed and follows and not source.replay else 0
        for rows in parts:
            new = self.known.new_in(rows) if follows else None
            if new is not None and len(new) < rows.size:
                skipped, rows = skipped + rows.size - len(new), rows.take(new)
            yield rows
        if skipped:
            log.warning("Skipped %s that the state had consumed before.", counted(skipped, "row"))

    def _replayed(
        self, source: Source, parts: Iterator[LabelledRows]
    ) -> tuple[Fingerprint | None, Iterator[LabelledRows]]:
        """The consumed rows that the source must begin with, if any, and its parts again."""
        earlier = [each for each in (self.consumed, self.latest) if each.rows]
        if source.replay:
            found, parts = find_replay(parts, earlier)
            return found or self.consumed, parts
        if not source.piped:
            rerun = [self.latest] * (self.latest.rows >= FIRST_ROWS)
            return find_replay(parts, rerun) if source.append else (self.consumed, parts)
        # A pipe's rows are new, unless their ids say otherwise. Those of a long source are no
        # longer known one by one, but its first rows still are.
        first = next(parts)
        named = first.size and first.ids[0] is not None
        forgotten = [each for each in earlier if named and each.rows > len(self.known)]
        return find_replay(chain([first], parts), forgotten)

    def _learn(
        self, rows: LabelledRows, source: Source, on_rows: Callable[[Run[Update]], None]
    ) -> None:
        """The rows before a bad one are learnt."""
        try:
            with self.checkpoints.change(), watched_by(lambda doing, share: None):
                run = self.monitor.run(
                    rows.columns, rows.labels, delay=self.delay, resent=source.piped
                )
                if self.path:
                    self.consumed = self.consumed.extended(hashes := row_hashes(rows))
                    self.latest = self.latest.extended(hashes)
                    self.known.add(rows)
                if self.journal:
                    self.journal.append(*run.tables)
        except RowError as error:
            if error.row:
                self._learn(rows.slice(0, error.row), source, on_rows)
            saved = " The state holds the rows before it." * bool(self.path and self.consumed.rows)
            if saved and source.piped:
                saved += " Send the rest, or all of them again with --replay."
            problem = error.at(rows.place_of(error.row))
            raise InputError(f"{source.name}, {problem}{saved}") from None
        advancing(f"Learning: {self.monitor.rows:,} rows", 1)(0)
        on_rows(run)

    @property
    def _column_options(self) -> dict[str, Any]:
        values = self.schema.label, list(self.schema.ignore), list(self.schema.categorical)
        return dict(zip(COLUMN_OPTIONS, values, strict=True))

    def _check_options(self, given: Mapping[str, Any]) -> None:
        kept = {name: getattr(self.learner, name) for name in LEARNER_OPTIONS}
        kept |= asdict(self.monitor.state.rules) | self._column_options | {"delay": self.delay}
        for name, value in given.items():
            if value != kept[name]:
                raise InputError(
                    f"{self.path} was started with --{name.replace('_', '-')} {kept[name]}, not "
                    f"{value}. Leave the option out, or start another state."
                )

    def _save(self) -> None:
        if self.path:
            state, journal = self.monitor.state, self.journal
            state.resume_data = {
                "journal": journal.to_bytes() if journal else b"",
                "late_labels": bytes(journal.late) if journal else b"",
                "known_rows": self.known.to_bytes(),
            }
            state.resume = {
                "reading": self._column_options,
                "absent": self.reader.absent,
                "delay": self.delay,
                "consumed": [self.consumed.to_json(), self.latest.to_json()],
                "rows": self.monitor.rows,
                "journal": journal and journal.first,
            }
            write_state(state, self.path)


def _new_monitor(options: Mapping[str, Any]) -> Monitor:
    learner = CaseLearner(**{name: options[name] for name in LEARNER_OPTIONS if name in options})
    others = (*LEARNER_OPTIONS, *COLUMN_OPTIONS, "delay")
    return Monitor(learner, **{name: v for name, v in options.items() if name not in others})


def _naming(name: object, parts: Iterator[LabelledRows]) -> Iterator[LabelledRows]:
    """Only errors of reading get the source's name, and not those of the loop that takes parts."""
    with naming_file(name):
        yield from parts
