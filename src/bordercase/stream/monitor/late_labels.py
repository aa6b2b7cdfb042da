"""Rows that have been answered and wait for their labels."""

from collections import OrderedDict, deque
from collections.abc import Mapping
from typing import Any, NamedTuple

from bordercase.schema.classes import Name, label_key, plain
from bordercase.schema.named_columns import is_id
from bordercase.schema.values import is_number

# The rows that wait by default. However many they are, they hold at most MAX_VALUES between them,
# which take some 300 MB.
MAX_WAITING, MAX_VALUES = 50_000, 4_000_000
UNNUMBERED = -1


class Answers(NamedTuple):
    """What was said of a row when it came, as class numbers."""

    served: int
    candidate: int
    repeat: int  # the label that had come last


class KeyedRow(NamedTuple):
    """A row as it is recognised when it comes again."""

    x: Any  # a dict of features without its gaps, or a bare text
    id: str | None  # as ids are compared
    key: int  # equal for rows of equal values, whatever their ids

    @classmethod
    def of(cls, x: Mapping[Any, Any] | str) -> "KeyedRow":
        if isinstance(x, str):
            return cls(x, None, hash(x))
        own_id, kept, cells = None, {}, []
        for name, given in x.items():
            if (value := _plain_cell(given)) is None:
                continue
            kept[name] = given
            if is_id(name):
                own_id = label_key(value)
            else:  # Python gives -1 the hash of -2
                cells.append((name, value, value == -1))
        return cls(kept, own_id, hash(frozenset(cells)))

    @property
    def only_id(self) -> bool:
        return self.id is not None and len(self.x) == 1


class WaitingRow(NamedTuple):
    row: KeyedRow
    number: int  # UNNUMBERED if `predict_one` answered it, as that counts no row
    answers: Answers

    def to_json(self) -> list[Any]:
        cells = [(plain(name), _plain_cell(value)) for name, value in self.row.x.items()]
        return [cells, self.number, *self.answers]

    @classmethod
    def from_json(cls, stored: list[Any]) -> "WaitingRow":
        cells, number, *answers = stored
        return cls(KeyedRow.of(dict(cells)), int(number), Answers._make(map(int, answers)))


class DelayedLabel(NamedTuple):
    """A label that `run` holds back."""

    due: int  # the row after which it arrives
    label: int
    waiting: WaitingRow


class WaitingRows:
    """At most `limit` rows. To make room, the one that has waited longest is given up."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.expired = 0  # rows that were given up
        self.unmatched = 0  # labels that came with an id alone, for which no row waited
        self.overdue = 0  # rows of `predict_one` that were given up, and whose labels may yet come
        self.late = False  # whether the last label that was found by values had been overtaken
        self.delayed: deque[DelayedLabel] = deque()
        self.unnumbered = self._values = self._next_ticket = 0
        self.rows: OrderedDict[int, WaitingRow] = OrderedDict()  # by ticket, the oldest first
        self.by_id: dict[str, int] = {}
        self._by_key: dict[int, dict[int, None]] = {}

    def __len__(self) -> int:
        return len(self.rows) + len(self.delayed)

    def add(self, waiting: WaitingRow) -> None:
        """It takes the place of a row with the same id."""
        row, ticket = waiting.row, self._next_ticket
        if row.id in self.by_id:
            earlier = self.take(self.by_id[row.id])
            if waiting.number == UNNUMBERED:
                waiting = waiting._replace(number=earlier.number)
        if row.id is not None:
            self.by_id[row.id] = ticket
        self.rows[ticket], self._next_ticket = waiting, ticket + 1
        self._by_key.setdefault(row.key, {})[ticket] = None
        self._values += len(row.x)
        self.unnumbered += waiting.number == UNNUMBERED
        while len(self.rows) > self.limit or self._values > MAX_VALUES:
            self.overdue += self.take(next(iter(self.rows))).number == UNNUMBERED
            self.expired += 1

    def find(self, row: KeyedRow, numbered_too: bool) -> int | None:
        """The ticket of the row with this id, or else of one with these values.

        Of equal rows, the oldest gets the label. But for as long as labels come at once, it is the
        row that was answered last: an equal one before it never got its label.
        """
        if row.id in self.by_id:
            other = self.rows[self.by_id[row.id]]
            # In a table, ids may repeat, as a customer's do. Other values then make another row.
            same = row.only_id or row.key == other.row.key or other.number == UNNUMBERED
            return self.by_id[row.id] if same or numbered_too else None
        equal = self._by_key.get(row.key, ())
        last = [self._next_ticket - 1] if not self.late and self._next_ticket - 1 in equal else []
        for tickets in (last, equal):
            for ticket in tickets:
                other = self.rows[ticket]
                may_match = numbered_too or other.number == UNNUMBERED
                if may_match and (row.id is None or other.row.id is None):
                    return ticket
        return None

    def claim(self, ticket: int) -> WaitingRow:
        """Take out a row whose label has come."""
        self.late = ticket != self._next_ticket - 1
        return self.take(ticket)

    def take(self, ticket: int) -> WaitingRow:
        waiting = self.rows.pop(ticket)
        row, key = waiting.row, waiting.row.key
        if row.id is not None:
            del self.by_id[row.id]
        del self._by_key[key][ticket]
        if not self._by_key[key]:
            del self._by_key[key]
        self._values -= len(row.x)
        self.unnumbered -= waiting.number == UNNUMBERED
        return waiting

    def class_codes(self) -> list[int]:
        """All that the rows refer to."""
        rows = [*self.rows.values(), *(each.waiting for each in self.delayed)]
        return [*(code for row in rows for code in row.answers), *(d.label for d in self.delayed)]

    def to_json(self) -> dict[str, Any]:
        return {
            "rows": [waiting.to_json() for waiting in self.rows.values()],
            "delayed": [[due, label, waiting.to_json()] for due, label, waiting in self.delayed],
            "last_waits": self._next_ticket - 1 in self.rows,
            **{name: getattr(self, name) for name in ("expired", "unmatched", "late")},
            **({"overdue": self.overdue} if self.overdue else {}),
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any], limit: int) -> "WaitingRows":
        made = cls(limit)
        for waiting in stored["rows"]:
            made.add(WaitingRow.from_json(waiting))
        for due, label, waiting in stored["delayed"]:
            made.delayed.append(DelayedLabel(int(due), int(label), WaitingRow.from_json(waiting)))
        made._next_ticket += not stored["last_waits"]
        made.expired, made.unmatched = int(stored["expired"]), int(stored["unmatched"])
        made.overdue, made.late = int(stored.get("overdue", 0)), bool(stored["late"])
        return made


def _plain_cell(value: Any) -> Name | None:
    """None for a gap."""
    if type(value) is float:  # the usual case, kept quick
        return value if value == value else None
    cell = plain(value)
    if isinstance(cell, str) and is_number(value):  # such as a Decimal
        return _plain_cell(float(value))
    return None if cell == "" else cell
