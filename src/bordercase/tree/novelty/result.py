"""Flagging rows as novel, and the result."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints, Mask, position_type
from bordercase.base.errors import InputError
from bordercase.base.formatting import counted, percent
from bordercase.kernels.top_two import top_two
from bordercase.kernels.tree_arrays import NONE
from bordercase.result import PlottableResult, reading_summary
from bordercase.rows.predictions import Chunk, Columns, Predictions, Row
from bordercase.schema.classes import Name, plain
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
from bordercase.tree.novelty.class_fairness import UNEVEN, is_usual_mix, uneven_rows
from bordercase.tree.novelty.detector import NoveltyDetector, PValues
from bordercase.tree.novelty.groups import (
    Grouping,
    NovelGroup,
    describe_rows,
    find_novel_groups,
    grouping_for,
)

# If this share of at least this many rows is flagged, the input itself is the likeliest cause.
NEARLY_ALL, FEWEST_FOR_ALL = 0.9, 10
# So it is if the model's classes come in their usual mix, and yet the features put this share of at
# least this many rows among the strangest TAIL of the holdout. Among its most ordinary they get
# only a note, since training rows may be there too.
MOST, FEWEST_FOR_MOST, TAIL = 0.75, 50, 0.1
# What to check then, by what the rows were judged by.
LIKELY_CAUSES = {
    "features": "that the features are from the same layer, in the same order and scaled alike",
    "images": "that the images are prepared alike",
    "texts": "that the texts are prepared alike",
    "fields": "that the fields have the same units and spellings",
    "scores": "that the scores are the same model's, with the classes in the same order",
}
# From this share of uneven rows, the answer says what they add to the false alarms.
UNEVEN_TO_MENTION = 0.25
ALIKE = {"scores": "are scored alike", "fields": "are alike in their fields"}


class OddField(NamedTuple):
    """A field, and the flagged rows in which it has a value that was hardly or never seen.

    Attributes:
        name: The field's name.
        positions: The places of those rows, the strangest first.
    """

    name: str
    number: int  # among the checked fields
    positions: Ints


@dataclass(frozen=True, eq=False, repr=False)
class Novelty(PlottableResult):
    """A p-value and a flag for each row, and the flagged rows by odd field or in groups.

    Attributes:
        rows: The rows that were asked about.
        p_values: For each row, the share of known rows that are at least as strange.
        false_alarms: The promised share of ordinary rows that are flagged in error.
        method: The `method` of `Tree.novelty`.
        judged_by: Which of features, images, texts, fields and scores were used.
        rows_without_items: The number of rows that lack an item which the tree would read.
    """

    title = "Rows unlike those the model knows"
    view = "novelty"

    detector: NoveltyDetector
    rows: RowSource
    p_values: Array
    false_alarms: float
    method: str
    distances: int  # how many were computed
    judged_by: tuple[str, ...]
    rows_without_items: int
    class_counts: Ints  # of the model's decisions

    def __post_init__(self) -> None:
        self.p_values.setflags(write=False)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def _flagged_count(self) -> int:
        return int(np.count_nonzero(self.novel))

    @property
    def novel(self) -> Mask:
        """For each row, whether it is flagged: its p-value is at most `false_alarms`."""
        return self.p_values <= self.false_alarms

    @cached_property
    def flagged(self) -> Ints:
        """Positions of the novel rows, the strangest first."""
        positions = np.flatnonzero(self.novel).astype(position_type(len(self)))
        return positions[np.argsort(self.p_values[positions], kind="stable")]

    @cached_property
    def _field_numbers(self) -> Ints:
        """For each flagged row, its odd field as a position in `_field_names`; or NONE."""
        method = self.detector.strangeness
        if self.method == "node" or not self._field_names or not len(self.flagged):
            return np.full(len(self.flagged), NONE, np.int32)

        def describe(some: Predictions) -> Columns:
            return {"field": method.odd_fields(some)}

        return describe_rows(self.rows, self.flagged, describe, method.width)[0]

    @cached_property
    def _field_names(self) -> list[str]:
        return self.detector.strangeness.field_names(self.detector.tree.cases.schema.feature_names)

    @cached_property
    def fields(self) -> tuple[OddField, ...]:
        """The fields that have odd values in flagged rows, the commonest first."""
        found = (
            OddField(self._field_names[each], each, self.flagged[self._field_numbers == each])
            for each in np.unique(self._field_numbers).tolist()
            if each != NONE
        )
        return tuple(sorted(found, key=lambda each: -len(each.positions)))

    @cached_property
    def _grouping(self) -> Grouping | None:
        return grouping_for(self.detector, self.rows.schema)

    @cached_property
    def groups(self) -> tuple[NovelGroup, ...]:
        """Flagged rows that are alike and have no odd field, the largest group first."""
        if not self._grouping:
            return ()
        rest = self.flagged[self._field_numbers == NONE]
        by_chance = len(self) if self.mismatch else self.most_false_alarms
        return find_novel_groups(self.detector.tree, self._grouping, self.rows, rest, by_chance)

    @cached_property
    def group_numbers(self) -> Ints:
        """For each row, the number of its group, or 0."""
        numbers = np.zeros(len(self), np.int8)  # there are at most `groups.PIECES`
        for group in self.groups:
            numbers[group.positions] = group.number
        return numbers

    def others(self, groups: int) -> Ints:
        """The flagged rows that have no odd field and are outside the first few groups."""
        numbers = self.group_numbers[self.flagged]
        outside = (numbers == 0) | (numbers > groups)
        return np.asarray(self.flagged[outside & (self._field_numbers == NONE)])

    def odd_values(self, field: OddField, most: int) -> list[tuple[Name, Any]]:
        """The id and the field's value of the strangest of its rows."""
        rows = self.rows.take(field.positions[:most])
        column = self.detector.strangeness.field_values(rows, field.number)
        return list(zip(rows.ids, map(plain, column), strict=True))

    def rows_at(self, positions: Ints) -> list[Row]:
        return rows_at(self.rows, positions)

    @property
    def false_alarms_bound(self) -> float:
        """The true rate is below this, unless the holdout was one of the unluckiest 1 in 20."""
        return upper_bound(self.false_alarms, self.detector.holdout_rows)

    @property
    def expected_false_alarms(self) -> float:
        """The number of flags to expect if no row were new."""
        return self.false_alarms * len(self)

    @cached_property
    def uneven_rows(self) -> int:
        """Those that make some classes far commoner here than in the holdout."""
        return uneven_rows(self.class_counts, self.detector.class_shares)

    @cached_property
    def most_false_alarms(self) -> int:
        """More flags than this are not explained by chance."""
        as_many = len(self) + (UNEVEN - 1) * self.uneven_rows
        most = most_false_alarms(self.false_alarms, self.detector.holdout_rows, as_many)
        return min(len(self), most)

    @property
    def beyond_chance(self) -> bool:
        """Whether more rows are flagged than `most_false_alarms`."""
        return self._flagged_count > self.most_false_alarms

    @property
    def mismatch(self) -> bool:
        """Whether the rows as a whole are so odd that the input does not seem to match the tree."""
        return self._nearly_all_flagged or self._features_shifted(to_strange=True)

    @property
    def _nearly_all_flagged(self) -> bool:
        enough = len(self) >= FEWEST_FOR_ALL and self.beyond_chance
        return enough and self._flagged_count >= NEARLY_ALL * len(self)

    def _features_shifted(self, to_strange: bool) -> bool:
        """Whether most rows lie at one end of the holdout's, though their classes are as usual."""
        if self.method == "node" or self.uses != "features" or len(self) < FEWEST_FOR_MOST:
            return False
        at_end = self.p_values <= TAIL if to_strange else self.p_values >= 1 - TAIL
        return at_end.mean() >= MOST and is_usual_mix(self.class_counts, self.detector.class_shares)

    @property
    def uses(self) -> str:
        """What the p-values chiefly rest on."""
        return self.judged_by[0]

    @property
    def likeness(self) -> str:
        """What a group's rows have in common. Alike in their scores is not alike to the eye."""
        return ALIKE.get(self._grouping.kind if self._grouping else "scores", "look alike")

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
        """The promised rate of false alarms, in words."""
        return (
            f"PValues by their {' and '.join(self.judged_by)}, {100 * self.false_alarms:.3g}% of "
            "ordinary rows are flagged in error, or fewer. As that rests on "
            f"{counted(self.detector.holdout_rows, 'row')} held out from training, it may be up to "
            f"{percent(self.false_alarms_bound, 2)} (with {CONFIDENCE:.0%} confidence)."
        )

    def verdict_on(self, group: NovelGroup) -> str:
        start = f"These {len(group):,} {self.likeness}"
        if self.mismatch:
            return f"{start}."
        if group.beyond_chance:
            return f"{start}: perhaps a new class."
        return f"{start}, but so few could be false alarms."

    @property
    def sentence(self) -> str:
        flagged, rows = self._flagged_count, counted(len(self), "row")
        if self.mismatch and not self._nearly_all_flagged:
            return (
                f"The input does not match the tree: most of the {rows} look stranger than "
                f"{1 - TAIL:.0%} of known rows, though the model's answers are as usual."
                f"{self._finding}"
            )
        if not flagged:
            return f"Nothing is flagged as new among {rows}."
        count = f"{flagged:,} of {rows} {'is' if flagged == 1 else 'are'}"
        chance = f"false alarms would explain {self.expected_in_words}"
        if self.uneven_rows > UNEVEN_TO_MENTION * len(self):
            chance = f"false alarms could explain {self.most_false_alarms:,} in this mix of classes"
        if self.mismatch:
            return f"The input does not match the tree: {count} flagged.{self._finding}"
        if self.beyond_chance:
            return f"{count} unlike those the model knows; {chance}.{self._finding}"
        start = "No clear sign of a new class: " * (len(self) > 1)
        return f"{start}{count} flagged, and {chance}.{self._finding}"

    @property
    def _finding(self) -> str:
        """What most of the flagged rows have in common, if that says anything."""
        odd = len(self.fields[0].positions) if self._field_names and self.fields else 0
        groups = self.groups if self.beyond_chance else ()
        likely = [len(group) for group in groups if group.beyond_chance]
        if odd > sum(likely) and (self.beyond_chance or 2 * odd > self._flagged_count):
            which = "It" if self._flagged_count == 1 else f"Of the flagged rows, {odd:,}"
            return (
                f" {which} {'has' if odd == 1 else 'have'} a value of “{self.fields[0].name}” "
                "that was hardly or never seen in training."
            )
        if not likely:
            return ""
        first = f" Of the flagged rows, {likely[0]:,} {self.likeness}: perhaps a new class."
        more = f" Another {sum(likely[1:]):,} form {counted(len(likely) - 1, 'more such group')}."
        return first + more * (len(likely) > 1)

    @property
    def notes(self) -> list[str]:
        """What a reader should be told first."""
        causes = ", and ".join(LIKELY_CAUSES[each] for each in self.judged_by)
        mismatch = f"Unless every row is of a new kind, the input is not as it was. Check {causes}."
        read = (each.kind for each in self.detector.strangeness.views if each.kind != "features")
        can_do_without = self.detector.methods["centres"].fallback
        lacking = (
            f"{counted(self.rows_without_items, 'row')} came without {' or '.join(read)}, and "
            + ("so had less to be judged by." if can_do_without else "could not be judged.")
        )
        too_ordinary = (
            f"Most rows look more ordinary than {1 - TAIL:.0%} of known rows. Unless they are the "
            f"training rows, the input does not match the tree, and new rows go unseen. Check "
            f"{causes}."
        )
        own = {
            mismatch: self.mismatch,
            too_ordinary: self._features_shifted(to_strange=False),
            lacking: self.rows_without_items,
        }
        return [note for note, applies in own.items() if applies] + super().notes

    @property
    def sources(self) -> list[RowSource]:
        return [self.rows, self.detector.tree.cases]

    def for_others(self) -> Self:
        nodes = self.detector.nodes
        if (tree := nodes.tree.for_others()) is nodes.tree:
            return self
        return replace(self, detector=replace(self.detector, nodes=replace(nodes, tree=tree)))

    def summary(self) -> dict[str, Any]:
        return {
            "rows": len(self),
            "novel": self._flagged_count,
            "false_alarms": self.false_alarms,
            "false_alarms_bound": self.false_alarms_bound,
            "expected_false_alarms": self.expected_false_alarms,
            "most_false_alarms": self.most_false_alarms,
            "beyond_chance": self.beyond_chance,
            "mismatch": self.mismatch,
            "holdout_rows": self.detector.holdout_rows,
            "method": self.method,
            "uses": self.uses,
            "judged_by": list(self.judged_by),
            "rows_without_items": self.rows_without_items,
            **reading_summary(self.rows),
            "distances_saved": self.distances_saved,
            "groups": [group.summary() for group in self.groups],
            "fields": [{"field": each.name, "rows": len(each.positions)} for each in self.fields],
            "notes": self.notes,
        }

    def to_polars(self) -> pl.DataFrame:
        """A line for each row, with its `id`, `predicted`, `p_value`, `novel` and `group`."""
        return pl.concat(self.table_parts())

    def table_parts(self) -> Iterator[pl.DataFrame]:
        def step(chunk: Chunk) -> tuple[slice, pl.Series, Ints]:
            return chunk.place, chunk.rows.ids, top_two(chunk.rows.decided).predicted

        classes, numbers = series_of(self.rows.classes), self.group_numbers
        names = pl.Series([None, *self._field_names], dtype=pl.String)
        order = self.flagged.argsort()
        flagged, odd = self.flagged[order], self._field_numbers[order] - NONE
        for place, ids, predicted in self.rows.map_chunks(step, "Writing", ALL_BUT_IDS):
            own = slice(*flagged.searchsorted([place.start, place.stop]))
            fields = np.zeros(len(ids), np.int32)
            fields[flagged[own] - place.start] = odd[own]
            yield pl.DataFrame(
                {
                    "id": ids,
                    "p_value": self.p_values[place],
                    "novel": self.p_values[place] <= self.false_alarms,
                    "predicted": classes.gather(predicted),
                    "group": pl.Series(numbers[place], dtype=pl.Int32).replace(0, None),
                    **({"field": names.gather(fields)} if self._field_names else {}),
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
    calibrated = detector.method_for(method, rows.schema)
    rate = checked_rate(false_alarms, detector.holdout_rows)
    judged_by, rechecked = calibrated.method.uses, max(rate, detector.rechecked)
    unread = [role for role in LABELS_TOO if f"{role}s" not in judged_by]

    def step(chunk: Chunk) -> tuple[slice, PValues]:
        return chunk.place, calibrated.judge(chunk.rows, rechecked)

    p_values, counts = np.empty(len(rows)), np.zeros(len(rows.classes), int)
    computed, lacking = 0, len(rows) * (calibrated is not detector.methods[method])
    for place, own in rows.map_chunks(step, "Looking for new rows", unread):
        p_values[place] = own.p_values
        counts += own.class_counts
        computed, lacking = computed + own.distances, lacking + own.without_items
    return Novelty(detector, rows, p_values, rate, method, computed, judged_by, lacking, counts)
