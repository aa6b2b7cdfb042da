"""A table file or a pipe run through a monitor, with a state to resume from."""

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, BinaryIO

from bordercase.base.errors import InputError, RowError, naming_file
from bordercase.base.formatting import listed
from bordercase.base.progress import advancing, watched_by
from bordercase.io.read import read_parts
from bordercase.schema.stream_schema import LabelledRows, StreamSchema
from bordercase.stream.learner.case_learner import BATCH_ROWS, CaseLearner
from bordercase.stream.learner.run import Run
from bordercase.stream.monitor.monitor import Monitor, load_monitor
from bordercase.stream.monitor.update import Update
from bordercase.stream.state.checkpoints import Checkpoints
from bordercase.stream.state.resuming import (
    FIRST_ROWS,
    Fingerprint,
    Journal,
    find_replay,
    skip_consumed,
)

LEARNER_OPTIONS = ("max_cases", "policy")
COLUMN_OPTIONS = ("label_column", "ignore", "categorical")
PIPE = "Standard input"


class StreamSession:
    """A monitor, and what it has consumed. Options that are not given are those of the state."""

    def __init__(self, path: Path | None, options: Mapping[str, Any]) -> None:
        given = {name: value for name, value in options.items() if value is not None}
        self.path, self.checkpoints = path, Checkpoints(self._save)
        self.monitor = load_monitor(path) if path and path.exists() else _new_monitor(given)
        self.learner: CaseLearner = self.monitor.candidate
        self.consumed = self.latest = Fingerprint()  # all rows, and those of the latest source
        self.journal: Journal | None = None
        state, columns = self.monitor.state, given
        if resume := state.resume:
            # A label that was never found may still be named. Categories may be declared late too:
            # that is the remedy for some bad rows.
            columns = resume["reading"] | {"categorical": given.get("categorical", [])}
            columns["label_column"] = columns["label_column"] or given.get("label_column")
            self.consumed, self.latest = map(Fingerprint.from_json, resume["consumed"])
            if state.journal and resume["rows"] == self.monitor.rows:
                self.journal = Journal(resume["journal"], self.learner.classes.names, state.journal)
        self.schema = StreamSchema(
            columns.get("label_column"),
            columns.get("ignore", []),
            columns.get("categorical", []),
            self.learner.encoder.names,
        )
        self._is_first_run = not resume
        self._check_options(given)

    def follow(
        self,
        source: Path | BinaryIO,
        encoding: str | None,
        table: bool,
        append: bool,
        on_rows: Callable[[Run[Update]], None],
    ) -> None:
        """Learn the source's new rows. However that ends, the state is saved."""
        piped = not isinstance(source, Path)
        if not self.journal and (table or (self.path and not piped)):
            self.journal = Journal(self.monitor.rows, self.learner.classes.names)
        name = PIPE if piped else source
        try:
            for rows in _naming(name, self._unseen(self._read(source, encoding), piped, append)):
                for start in range(0, rows.size, BATCH_ROWS):
                    self._learn(rows.slice(start, start + BATCH_ROWS), name, on_rows)
        finally:
            self.checkpoints.save()

    def result(self) -> Run[Update]:
        """The whole stream, with the rows of earlier runs."""
        if self._is_first_run and self.schema.columns and (absent := self.schema.absent):
            kept = f" Delete {self.path}, which holds the rows." * bool(self.path)
            raise InputError(f"{PIPE}: No row had the key {listed(absent)}{self._keys}.{kept}")
        report = self.monitor.report()
        return replace(report, tables=self.journal) if self.journal else report

    @property
    def _keys(self) -> str:
        return f", only {listed(self.schema.columns, 20)}"

    def _read(self, source: Path | BinaryIO, encoding: str | None) -> Iterator[LabelledRows]:
        schema, encoder, first = self.schema, self.learner.encoder, True
        for part in read_parts(source, encoding):
            schema.add_columns(part)
            if first and (isinstance(source, Path) or part.header_place):
                schema.check_complete(needs_label=len(self.learner) == 0)
            elif first and schema.absent:  # JSON Lines in a pipe, whose keys may yet come
                logging.getLogger("bordercase").warning(
                    "No row has had the key %s so far%s. Check the spelling of the options.",
                    listed(schema.absent),
                    self._keys,
                )
            for name in schema.categories:
                encoder.declare_category(name)
            yield schema.read(part, encoder.is_category)
            first = False
        if first:
            raise InputError("There are no rows.")

    def _unseen(
        self, parts: Iterator[LabelledRows], piped: bool, append: bool
    ) -> Iterator[LabelledRows]:
        """A file must begin with the rows consumed. A pipe, or a file to append, may do so."""
        replayed: Fingerprint | None = self.consumed
        if piped or append:
            latest = [self.latest] * (self.latest.rows >= FIRST_ROWS)
            replayed, parts = find_replay(parts, latest if append else [self.consumed, *latest])
        if replayed is None:
            self.latest = Fingerprint()
        yield from skip_consumed(parts, replayed or Fingerprint())

    def _learn(
        self, rows: LabelledRows, name: object, on_rows: Callable[[Run[Update]], None]
    ) -> None:
        """The rows before a bad one are learnt."""
        try:
            with self.checkpoints.change(), watched_by(lambda doing, share: None):
                run = self.monitor.run(rows.columns, rows.labels)
                if self.path:
                    self.consumed = self.consumed.extended(rows)
                    self.latest = self.latest.extended(rows)
                if self.journal:
                    self.journal.append(*run.tables)
        except RowError as error:
            if error.row:
                self._learn(rows.slice(0, error.row), name, on_rows)
            saved = " The state holds the rows before it." * bool(self.path and self.consumed.rows)
            raise InputError(f"{name}, {error.at(rows.place_of(error.row))}{saved}") from None
        advancing(f"Learning: {self.monitor.rows:,} rows", 1)(0)
        on_rows(run)

    @property
    def _column_options(self) -> dict[str, Any]:
        values = self.schema.label, list(self.schema.ignore), list(self.schema.categorical)
        return dict(zip(COLUMN_OPTIONS, values, strict=True))

    def _check_options(self, given: Mapping[str, Any]) -> None:
        kept = {name: getattr(self.learner, name) for name in LEARNER_OPTIONS}
        kept |= asdict(self.monitor.state.rules) | self._column_options
        for name, value in given.items():
            if value != kept[name]:
                raise InputError(
                    f"{self.path} was started with --{name.replace('_', '-')} {kept[name]}, not "
                    f"{value}. Leave the option out, or start another state."
                )

    def _save(self) -> None:
        if self.path:
            self.monitor.state.journal = self.journal.to_bytes() if self.journal else b""
            self.monitor.state.resume = {
                "reading": self._column_options,
                "consumed": [self.consumed.to_json(), self.latest.to_json()],
                "rows": self.monitor.rows,
                "journal": self.journal and self.journal.first,
            }
            self.monitor.save(self.path)


def _new_monitor(options: Mapping[str, Any]) -> Monitor:
    learner = CaseLearner(**{name: options[name] for name in LEARNER_OPTIONS if name in options})
    others = (*LEARNER_OPTIONS, *COLUMN_OPTIONS)
    return Monitor(learner, **{name: v for name, v in options.items() if name not in others})


def _naming(name: object, parts: Iterator[LabelledRows]) -> Iterator[LabelledRows]:
    """Only errors of reading get the source's name, and not those of the loop that takes parts."""
    with naming_file(name):
        yield from parts
