"""The rows of a page of explanations as plain data, which its script searches and draws.

An entry's markup takes some kilobytes, and its data some dozen bytes beside the item. The data is:

- `words`: every text that may repeat. The rest refers to them by position, and 0 is none.
- A *card* for a row or a case: [id, class, label if it differs, why the class is against the
  scores, [each field's value], text, image]. Empty places at its end are left off.
- `cases`: the cards of the supports and rivals.
- `rows`: [card, runner-up, support, rival, final case, [probabilities], [caveats], [field order]].
  The probabilities are those of the class and the runner-up: the row's, the support's, the rival's.
  The first rows are on the page as markup already, so they have a card without an image, no more.
"""

from __future__ import annotations

import json
from bisect import bisect
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints, Mask, rank_within
from bordercase.base.formatting import counted, percent, printable
from bordercase.kernels.top_two import top_two
from bordercase.report.thumbnails import thumbnail
from bordercase.report.wording import against_the_scores, field_text, prose, shared_start
from bordercase.rows.predictions import Chunk, Row
from bordercase.schema.classes import Name
from bordercase.schema.values import series_of
from bordercase.sources.protocol import LABELS_TOO
from bordercase.sources.sampling import lowest_keys

if TYPE_CHECKING:
    from bordercase.tree.explanations import Explanations

# Where not all rows fit, the page holds at most so many. More would take longer to write.
SOME_ROWS = 10_000
# Scores and features that are fetched from rows that are not in memory.
MOST_CELLS = 20_000_000
# A row without its item, roughly.
ROW_BYTES = 50
# Rows are tried up to this multiple of those expected to fit. The true bytes decide in the end.
SLACK = 1.5
# The sizes at which an entry shows a picture, a text and a field's value.
SIDE, TEXT_LETTERS, VALUE_LETTERS = 160, 20_000, 2000


class SearchableRows(NamedTuple):
    data: dict[str, Any]
    totals: list[int]  # for each class, its rows among all that were explained
    held: list[int]  # and those of them that the page holds


def searchable_rows(explained: Explanations, first: Ints, limit: int) -> SearchableRows:
    """The rows at the positions `first`, then as many others as fit in `limit` bytes."""
    shown, encoder = explained[first].rows[:], _Encoder()
    first_rows = [shown.row(n) for n in range(len(shown))]
    lines = [[encoder.card(row, with_image=False)] for row in first_rows]
    limit -= len(as_json(lines).encode())
    totals, most = _class_totals(explained), _rows_to_try(explained, first_rows, limit)
    others, order = _other_rows(explained, totals, first, most)
    fitted = dict(encoder.lines(others, order, limit))
    held = np.array(list(fitted), int)
    held = held[np.lexsort((held, others.top.margin[held], others.agrees[held]))]
    lines += [fitted[position] for position in held.tolist()]
    classes = np.r_[shown.decided.argmax(axis=1), others.top.predicted[held]]
    data = {
        "words": list(encoder.words),
        "imageStart": encoder.image_start or "",
        "classes": [printable(str(name)) for name in explained.tree.classes],
        "rowFields": [printable(name) for name in shown.schema.fields],
        "caseFields": [printable(name) for name in encoder.case_fields],
        "cases": encoder.cases,
        "rows": lines,
    }
    return SearchableRows(
        data, totals.tolist(), np.bincount(classes, minlength=len(totals)).tolist()
    )


def as_json(value: Any) -> str:
    """Compact, and safe inside a script element."""
    return _to_json(value).replace("<", "\\u003c")


_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def _class_totals(explained: Explanations) -> Ints:
    totals = np.zeros(classes := len(explained.tree.classes), np.int64)

    def count(chunk: Chunk) -> Ints:
        return np.bincount(top_two(chunk.rows.decided).predicted, minlength=classes)

    return sum(explained.rows.map_chunks(count, "Counting rows", LABELS_TOO), totals)


def _rows_to_try(explained: Explanations, sample: list[Row], limit: int) -> int:
    """All the rows, if by the size of these they may fit."""

    def size(row: Row) -> int:
        image, text, fields = row.item.image, row.item.text or "", row.item.fields or ()
        pictured = len(thumbnail(image, SIDE).uri) if image else 0
        return ROW_BYTES + pictured + len(text[:TEXT_LETTERS]) + 4 * len(fields)

    most = int(SLACK * max(limit, 0) * len(sample) / max(1, sum(map(size, sample))))
    if not explained.rows.in_memory:
        schema = explained.rows.schema
        most = min(most, MOST_CELLS // (len(schema.classes) + schema.feature_count))
    return len(explained) if most >= len(explained) else min(most, SOME_ROWS)


def _other_rows(
    explained: Explanations, totals: Ints, first: Ints, most: int
) -> tuple[Explanations, Ints]:
    """Explanations in memory, and the order in which to take about `most` of them.

    The classes take turns, each with its most contested row, so that a cut leaves none out.
    """

    def draw(chunk: Chunk) -> tuple[Ints, Array]:
        top = top_two(chunk.rows.decided)
        return top.predicted, top.margin.astype(float)

    turns = bisect(range(most), most, key=lambda n: int(np.minimum(totals, n).sum()))
    drawn = lowest_keys(explained.rows, draw, np.minimum(totals, turns), LABELS_TOO)
    positions = drawn.positions[np.argsort(rank_within(drawn.strata), kind="stable")]
    positions = positions[~np.isin(positions, first)]
    if explained.rows.in_memory and most == len(explained):
        return explained, positions
    ascending = np.sort(positions)
    return explained[ascending], np.searchsorted(ascending, positions)


class _Encoder:
    """Writes cards and rows, and counts the bytes of the words and cases that they bring in."""

    def __init__(self) -> None:
        self.words: dict[str, int] = {"": 0}
        self.cases: list[list[Any]] = []
        self.case_fields: Sequence[str] = ()
        self.image_start: str | None = None
        self._case_at: dict[Name, int] = {}
        self._bytes = 0

    def lines(
        self, explained: Explanations, order: Ints, limit: int
    ) -> Iterator[tuple[int, list[Any]]]:
        """Each row's position and line, for as long as they fit."""
        if not len(order):
            return
        rows, table, top = explained.rows[:], explained.to_polars(), explained.top
        supports, rivals = (_cases_of(explained, table, role) for role in ("support", "rival"))
        field_orders, equals_rival = _field_orders(explained, supports, rivals)
        caveats = _caveats_of(explained, table, equals_rival)
        finals = _cases_of(explained, table, "final")
        for at in order.tolist():
            words, cases = len(self.words), len(self.cases)
            row, support, rival, final = rows.row(at), supports[at], rivals[at], finals[at]
            classes = int(top.predicted[at]), int(top.runner_up[at])
            shares = [
                self._word(percent(float(each.rows.proba[each.position, c]))) if each else 0
                for each in (row, support, rival)
                for c in classes
            ]
            line = [self.card(row), classes[1], self._case(support), self._case(rival)]
            line += [final and final.position, shares, list(map(self._word, caveats[at]))]
            line += field_orders[at : at + 1]
            self._count(line)
            if self._bytes > limit:
                self.words, self.cases = dict([*self.words.items()][:words]), self.cases[:cases]
                return
            yield at, line

    def card(self, row: Row, with_image: bool = True) -> list[Any]:
        image, text = row.item.image if with_image else None, row.text
        values = (row.fields or {}).values()
        card = [
            printable(str(row.id)),
            int(row.rows.decided[row.position].argmax()),
            self._word(str(row.label)) if row.mistaken else 0,
            self._word(against_the_scores(row)),
            [v if v is None else self._word(field_text(v)[:VALUE_LETTERS]) for v in values] or 0,
            0 if text is None else _cut(text),
            self._image(*thumbnail(image, SIDE)) if image else 0,
        ]
        while len(card) > 2 and card[-1] == 0:
            card.pop()
        return card

    def _image(self, uri: str, crisp: bool) -> list[Any]:
        """Images of one size start alike, which is a fifth of a tiny one: that is written once."""
        self.image_start = self.image_start or uri[:100]
        shared = shared_start(self.image_start, uri)
        return [shared, uri[shared:], int(crisp)]

    def _case(self, case: Row | None) -> int | None:
        if case is None:
            return None
        if case.id not in self._case_at:
            self._case_at[case.id], self.case_fields = len(self.cases), case.rows.schema.fields
            self.cases.append(self.card(case))
            self._count(self.cases[-1])
        return self._case_at[case.id]

    def _word(self, text: str) -> int:
        if not text.isprintable():
            text = printable(text)
        if text not in self.words:
            self.words[text] = len(self.words)
            self._count(text)
        return self.words[text]

    def _count(self, value: Any) -> None:
        self._bytes += len(as_json(value).encode()) + 1


def _cut(text: str) -> str:
    rest = len(text) - TEXT_LETTERS
    note = f"\n({counted(rest, 'more character')} not shown.)" if rest > 0 else ""
    return prose(text[:TEXT_LETTERS]) + note


def _cases_of(explained: Explanations, table: pl.DataFrame, role: str) -> list[Row | None]:
    """Each row's support, rival or final case. Rows that have the same one share the object."""
    ids: list[Name | None] = table[f"{role}_id"].to_list()
    examples = dict(zip(ids, range(len(ids)), strict=True))
    cases = {key: getattr(explained[at], role) for key, at in examples.items()}
    return [cases[key] for key in ids]


def _caveats_of(
    explained: Explanations, table: pl.DataFrame, equals_rival: Mask
) -> list[list[str]]:
    """Each row's caveats. They are asked for once for all the rows that must have the same."""
    outlying = explained.tree.space.outlying(explained.rows[:]).values()
    columns = table.select("note", "agrees", "final_id", "compared_by")
    kinds = list(zip(*(each.to_list() for each in columns), *outlying, equals_rival, strict=True))
    examples = dict(zip(kinds, range(len(kinds)), strict=True))
    caveats = {kind: explained[at].caveats for kind, at in examples.items()}
    return [caveats[kind] for kind in kinds]


def _field_orders(
    explained: Explanations, *roles: list[Row | None]
) -> tuple[list[list[int]], Mask]:
    """`Explanation.fields` for all rows at once, as positions; and which rows equal their rival."""
    from bordercase.tree.differences import table_order  # the other jobs' pages load no tree

    own = explained.rows[:].items.fields
    names = [] if own is None else own.columns
    fields = [field for field in explained.tree.fields if field.name in names]
    if own is None or not fields:
        return [], np.zeros(len(explained), bool)
    gaps = np.zeros((len(roles), len(own), len(fields)))
    has: Any = np.array([[case is not None for case in cases] for cases in roles])
    for role, cases in enumerate(roles):
        distinct = {case: n for n, case in enumerate(dict.fromkeys(filter(None, cases)), len(own))}
        having, places = np.flatnonzero(has[role]), np.array([distinct[c] for c in cases if c])
        items = [case.fields or {} for case in distinct]
        for n, field in enumerate(fields if items else ()):
            theirs = series_of(item.get(field.name) for item in items)
            both = pl.concat([each.cast(pl.String) for each in (own[field.name], theirs)])
            gaps[role, having, n] = field.gaps(both, having, places)
    # A row with one case has no side to take.
    orders = np.where(has.all(axis=0)[:, None], table_order(gaps), table_order(gaps.sum(0)[None]))
    positions = np.array([names.index(field.name) for field in fields])
    return positions[orders].tolist(), has[1] & ~gaps[1].any(axis=1)
