"""Flagging rows as novel, and the result."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints, Mask, position_type
from bordercase.base.errors import InputError
from bordercase.base.formatting import counted, listed, percent
from bordercase.kernels.top_two import top_two
from bordercase.result import PlottableResult, reading_summary
from bordercase.rows.predictions import Chunk, Row
from bordercase.schema.values import series_of
from bordercase.sources.fetching import rows_at
from bordercase.sources.protocol import ALL_BUT_IDS, LABELS_TOO, RowSource
from bordercase.tree.novelty.calibration import (
    CONFIDENCE,
    TAIL_ROWS,
    checked_rate,
    most_false_alarms,
    upper_bound,
)
from bordercase.tree.novelty.detector import NoveltyDetector
from bordercase.tree.novelty.groups import NovelGroup, grouped


@dataclass(frozen=True, eq=False, repr=False)
class Novelty(PlottableResult):
    """A p-value and a flag for each row, and the flagged rows in groups."""

    title = "Rows unlike those the model knows"
    view = "novelty"

    detector: NoveltyDetector
    rows: RowSource
    p_values: Array  # the share of known rows that are at least as strange
    false_alarms: float
    method: str
    distances: int  # how many were computed

    def __post_init__(self) -> None:
        self.p_values.setflags(write=False)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def novel(self) -> Mask:
        return self.p_values <= self.false_alarms

    @cached_property
    def flagged(self) -> Ints:
        """Positions of the novel rows, the strangest first."""
        positions = np.flatnonzero(self.novel).astype(position_type(len(self)))
        return positions[np.argsort(self.p_values[positions], kind="stable")]

    @cached_property
    def groups(self) -> tuple[NovelGroup, ...]:
        """Flagged rows that are alike, the largest group first."""
        return grouped(self.detector, self.rows, self.flagged, self.most_false_alarms)

    @cached_property
    def group_numbers(self) -> Ints:
        """For each row, the number of its group, or 0."""
        numbers = np.zeros(len(self), np.int8)  # there are at most `groups.PIECES`
        for group in self.groups:
            numbers[group.positions] = group.number
        return numbers

    def others(self, groups: int) -> Ints:
        """Positions of the flagged rows outside the first few groups, the strangest first."""
        numbers = self.group_numbers[self.flagged]
        return np.asarray(self.flagged[(numbers == 0) | (numbers > groups)])

    def rows_at(self, positions: Ints) -> list[Row]:
        return rows_at(self.rows, positions)

    @property
    def false_alarms_bound(self) -> float:
        """The true rate is below this, unless the holdout was one of the unluckiest 1 in 20."""
        return upper_bound(self.false_alarms, self.detector.holdout_rows)

    @property
    def expected_false_alarms(self) -> float:
        """If no row were new."""
        return self.false_alarms * len(self)

    @property
    def most_false_alarms(self) -> int:
        """More flags than this are not explained by chance."""
        return most_false_alarms(self.false_alarms, self.detector.holdout_rows, len(self))

    @property
    def beyond_chance(self) -> bool:
        return len(self.flagged) > self.most_false_alarms

    @property
    def uses(self) -> str:
        """What the p-values rest on: scores, features or fields."""
        if self.method == "node":
            return self.detector.tree.space.name
        return "features" if self.detector.centres.of_features else "scores"

    @property
    def likeness(self) -> str:
        """What a group's rows have in common. Alike in their scores is not alike to the eye."""
        return "look alike" if self.detector.centres.of_features else "are scored alike"

    @property
    def distances_saved(self) -> float:
        """The share of distance computations saved, against a search of all training rows."""
        return 1 - self.distances / (len(self) * self.detector.tree.origin.rows)

    @property
    def expected_in_words(self) -> str:
        expected = self.expected_false_alarms
        return "fewer than 1" if expected < 1 else f"about {expected:,.0f}"

    @property
    def promise(self) -> str:
        return (
            f"Judged by their {self.uses}, {100 * self.false_alarms:.3g}% of ordinary rows are "
            "flagged in error, or fewer. As that rests on "
            f"{counted(self.detector.holdout_rows, 'row')} held out from training, it may be up to "
            f"{percent(self.false_alarms_bound, 2)} (with {CONFIDENCE:.0%} confidence)."
        )

    def verdict_on(self, group: NovelGroup) -> str:
        start = f"These {len(group):,} {self.likeness}"
        if group.beyond_chance:
            return f"{start}: perhaps a new class."
        return f"{start}, but so few could be false alarms."

    @property
    def sentence(self) -> str:
        flagged, rows = len(self.flagged), counted(len(self), "row")
        if not flagged:
            return f"Nothing is flagged as new among {rows}."
        count = f"{flagged:,} of {rows} {'is' if flagged == 1 else 'are'}"
        chance = f"false alarms would explain {self.expected_in_words}"
        if not self.beyond_chance:
            start = "No clear sign of a new class: " * (len(self) > 1)
            return f"{start}{count} flagged, and {chance}."
        answer = f"{count} unlike those the model knows; {chance}."
        if self.groups and self.groups[0].beyond_chance:
            alike = f"{len(self.groups[0]):,} {self.likeness}"
            return f"{answer} Of the flagged rows, {alike}: perhaps a new class."
        return answer

    @property
    def sources(self) -> list[RowSource]:
        return [self.rows, self.detector.tree.cases]

    def summary(self) -> dict[str, Any]:
        return {
            "rows": len(self),
            "novel": len(self.flagged),
            "false_alarms": self.false_alarms,
            "false_alarms_bound": self.false_alarms_bound,
            "expected_false_alarms": self.expected_false_alarms,
            "most_false_alarms": self.most_false_alarms,
            "beyond_chance": self.beyond_chance,
            "holdout_rows": self.detector.holdout_rows,
            "method": self.method,
            "uses": self.uses,
            **reading_summary(self.rows),
            "distances_saved": self.distances_saved,
            "groups": [group.summary() for group in self.groups],
        }

    def to_polars(self) -> pl.DataFrame:
        return pl.concat(self.table_parts())

    def table_parts(self) -> Iterator[pl.DataFrame]:
        def step(chunk: Chunk) -> tuple[slice, pl.Series, Ints]:
            return chunk.place, chunk.rows.ids, top_two(chunk.rows.decided).predicted

        classes, numbers = series_of(self.rows.classes), self.group_numbers
        for place, ids, predicted in self.rows.map_chunks(step, "Writing", ALL_BUT_IDS):
            yield pl.DataFrame(
                {
                    "id": ids,
                    "p_value": self.p_values[place],
                    "novel": self.p_values[place] <= self.false_alarms,
                    "predicted": classes.gather(predicted),
                    "group": pl.Series(numbers[place], dtype=pl.Int32).replace(0, None),
                }
            )


def flag(
    detector: NoveltyDetector | None, rows: RowSource, false_alarms: float, method: str
) -> Novelty:
    if detector is None:
        raise InputError(
            "This tree was built without a holdout, so it can promise no false-alarm rate. Build "
            "it again with holdout= (--holdout FILE): rows of known classes that the model was not "
            f"trained on, at least {100 * TAIL_ROWS:,} for a rate of 1%."
        )
    if not isinstance(method, str) or method not in detector.methods:
        raise InputError(f"method must be one of {listed(detector.methods)}, not {method!r}.")
    rate, calibrated = checked_rate(false_alarms, detector.holdout_rows), detector.methods[method]
    # The groups need both kinds of points. Rows that lack one fail now, not when they are shown.
    detector.points(rows[:0])
    detector.tree.space.points(rows[:0])

    def step(chunk: Chunk) -> tuple[slice, Array, int]:
        return chunk.place, *calibrated.p_values(chunk.rows)

    p_values, computed = np.empty(len(rows)), 0
    for place, own, more in rows.mapped(detector.tree.space.without_items).map_chunks(
        step, "Looking for new rows", LABELS_TOO
    ):
        p_values[place], computed = own, computed + more
    return Novelty(detector, rows, p_values, rate, method, computed)
