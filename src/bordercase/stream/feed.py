"""A table file or a pipe run through a monitor, with a state to resume from."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, BinaryIO

from bordercase.base.errors import InputError, RowError, naming_file
from bordercase.base.progress import advancing, watched_by
from bordercase.io.read import read_parts
from bordercase.stream import state
from bordercase.stream.cells import Roles, Rows, check_columns, rows_in
from bordercase.stream.checkpoints import Checkpoints
from bordercase.stream.consumed import OPENING, Consumed, after, replayed
from bordercase.stream.journal import Journal
from bordercase.stream.learner import CaseLearner
from bordercase.stream.monitor import Monitor
from bordercase.stream.run import Run
from bordercase.stream.shapes import SLICE

LEARNER = ("max_cases", "policy")
READING = {"label_column": "label", "ignore": [], "categorical": []}


class Session:
    """A monitor, and what it has consumed. Options that are not given are those of the state."""

    def __init__(self, path: Path | None, options: Mapping[str, Any]) -> None:
        given = {name: value for name, value in options.items() if value is not None}
        self.path, self.checkpoints = path, Checkpoints(self._save)
        if path and path.exists():
            self.monitor = state.unpacked(path)
        else:
            learner = CaseLearner(**{name: given[name] for name in LEARNER if name in given})
            rules = {name: v for name, v in given.items() if name not in (*LEARNER, *READING)}
            self.monitor = Monitor(learner, **rules)
        self.reading = {name: given.get(name, default) for name, default in READING.items()}
        self.consumed = self.latest = Consumed()  # all rows, and those of the latest source
        self.journal: Journal | None = None
        if feed := self.monitor.feed:
            facts = feed.facts
            # Categories may be declared late: that is the remedy for some bad rows.
            self.reading = facts["reading"] | {"categorical": self.reading["categorical"]}
            self.consumed, self.latest = map(Consumed.restored, facts["consumed"])
            if feed.journal and facts["rows"] == self.monitor.rows:
                self.journal = Journal(facts["journal"], self._classes, feed.journal)
        self._check_options(given)

    def follow(
        self,
        source: Path | BinaryIO,
        encoding: str | None,
        table: bool,
        append: bool,
        on_rows: Callable[[Run], None],
    ) -> None:
        """Learn the source's new rows. However that ends, the state is saved."""
        piped = not isinstance(source, Path)
        if not self.journal and (table or (self.path and not piped)):
            self.journal = Journal(self.monitor.rows, self._classes)
        name = "Standard input" if piped else source
        try:
            for rows in _naming(name, self._unseen(self._read(source, encoding), piped, append)):
                for start in range(0, rows.size, SLICE):
                    self._learn(rows.cut(start, start + SLICE), name, on_rows)
        finally:
            self.checkpoints.save()

    def result(self) -> Run:
        """The whole stream, with the rows of earlier runs."""
        report = self.monitor.report()
        return replace(report, tables=self.journal) if self.journal else report

    @property
    def _classes(self) -> Any:
        return self.monitor.candidate.classes.names

    def _unseen(self, parts: Iterator[Rows], piped: bool, append: bool) -> Iterator[Rows]:
        """A source whose rows may follow those consumed can still be a rerun."""
        known: Consumed | None = self.consumed
        if piped or append:
            later = [self.latest] * (self.latest.rows >= OPENING)
            runs = later if append else [self.consumed, *later]
            known, parts = replayed(parts, runs)
        if known is None:
            self.latest = Consumed()
        yield from after(known or Consumed(), parts)

    def _read(self, source: Path | BinaryIO, encoding: str | None) -> Iterator[Rows]:
        roles, empty = Roles(*(self.reading[name] for name in READING)), True
        for part in read_parts(source, encoding):
            # Of JSON Lines in a pipe, the first part may be one line, and lack any key.
            if empty and (isinstance(source, Path) or part.header_place):
                check_columns(part, roles, len(self.monitor.candidate) == 0)
            yield rows_in(part, roles, self.monitor.candidate.codebook)
            empty = False
        if empty:
            raise InputError("There are no rows.")

    def _learn(self, rows: Rows, name: object, on_rows: Callable[[Run], None]) -> None:
        """The rows before a bad one are learnt."""
        try:
            with self.checkpoints.change(), watched_by(lambda doing, share: None):
                run = self.monitor.run(rows.columns, rows.labels)
                if self.path:
                    self.consumed, self.latest = (
                        self.consumed.and_then(rows),
                        self.latest.and_then(rows),
                    )
                if self.journal:
                    self.journal.append(*run.tables)
        except RowError as error:
            if error.row:
                self._learn(rows.cut(0, error.row), name, on_rows)
            saved = " The state holds the rows before it." * bool(self.path and self.consumed.rows)
            raise InputError(f"{name}, {error.at(rows.place_of(error.row))}{saved}") from None
        advancing(f"Learning: {self.monitor.rows:,} rows", 1)(0)
        on_rows(run)

    def _check_options(self, given: Mapping[str, Any]) -> None:
        learner = self.monitor.candidate
        kept = (
            {name: getattr(learner, name) for name in LEARNER}
            | asdict(self.monitor.rules)
            | self.reading
        )
        for name, value in given.items():
            if value != kept[name]:
                raise InputError(
                    f"{self.path} was started with --{name.replace('_', '-')} {kept[name]}, not "
                    f"{value}. Leave the option out, or start another state."
                )

    def _save(self) -> None:
        if self.path:
            facts = {
                "reading": self.reading,
                "consumed": [self.consumed.stored(), self.latest.stored()],
                "rows": self.monitor.rows,
                "journal": self.journal and self.journal.first,
            }
            self.monitor.feed = state.Feed(facts, self.journal.to_bytes() if self.journal else b"")
            self.monitor.save(self.path)


def _naming(name: object, parts: Iterator[Rows]) -> Iterator[Rows]:
    with naming_file(name):
        yield from parts
