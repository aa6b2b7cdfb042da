"""What is particular to two classes: whose score a lone column is, and where the cut-off lies.

A column is anonymous if its name, such as `y_prob`, does not say which class it is the score of.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.io.table import FIRST_ROWS
from bordercase.schema.cells import Cells
from bordercase.schema.class_naming import negative_first
from bordercase.schema.classes import OUTSIDE, Name, label_codes, positions_of
from bordercase.schema.profile import Interval, Profile
from bordercase.schema.scores import ScoreScale
from bordercase.schema.unsupported import FEW_ROWS

TOP_SCORE = "the score of each row's predicted class"


def anonymous_classes(
    header: Any, default: list[Any], seen: list[Name], profile: Profile, known: Sequence[Name]
) -> Sequence[Any]:
    """The two classes of a column such as `y_prob`, the positive one second."""
    if len(seen) > 2 or len(known) > 2:
        raise InputError(
            f"The column {header!r} is one score, and there are the classes "
            f"{listed(known if len(known) > 2 else seen)}. If it is {TOP_SCORE}, that is too "
            "little: give the scores of all classes."
        )
    if known or len(seen) < 2 or negative_first(seen):
        binary = seen and OUTSIDE not in positions_of(seen, (0, 1))
        return known or (["0", "1"] if binary and len(seen) < 2 else default)
    if len(profile.decisions) == 2:  # the rows decided for the positive class have higher scores
        return sorted(profile.decisions, key=lambda name: sum(profile.decisions[name]))
    raise InputError(
        f"The column {header!r} could be the score of {seen[0]!r} or of {seen[1]!r}. Name its "
        f"class second, as in --classes {seen[0]},{seen[1]} (classes=), or call it p_CLASS."
    )


def decided_intervals(
    profile: Profile, classes: Sequence[Name], scale: ScoreScale, width: int
) -> list[Interval]:
    """The second class's probabilities in the rows decided for the first class, and the second."""
    intervals = [Interval(), Interval()]
    if len(classes) != 2:
        return intervals

    def probability(lead: float) -> float:
        if scale.kind == "logits":
            return (1 + math.tanh(lead / 2)) / 2
        return lead if width == 1 else round((1 + lead / scale.total) / 2, 12)

    places = positions_of(profile.decisions, classes)
    for at, leads in zip(places, profile.decisions.values(), strict=True):
        if at != OUTSIDE and leads.low <= leads.high:
            intervals[at] = intervals[at].joined(Interval(*map(probability, leads)))
    return intervals


def refuse_top_score_alone(first: Array, profile: Profile, header: Any) -> None:
    if len(first) >= FEW_ROWS and len(profile.labels) == 2 and profile.lowest_score >= 0.5:
        raise InputError(
            f"The column {header!r} is never below 0.5. If it is {TOP_SCORE}, name the column of "
            "those classes with --predicted-column. If it is one class's score, call it p_CLASS."
        )


def is_top_score(
    cells: Cells, classes: Sequence[Name], no: Interval, yes: Interval, header: Any
) -> bool:
    """Whether a column that names no class is the score of the predicted one, not the second."""
    if cells.predicted is None or cells.scores is None or no.high <= 0.5:
        return False
    a_cutoff_fits, never_low = no.high <= yes.low, min(no.low, yes.low) >= 0.5
    if a_cutoff_fits != never_low:
        return never_low
    first: pl.Series = cells.predicted.head(FIRST_ROWS)
    scores = np.asarray(cells.scores[:FIRST_ROWS])[label_codes(first, classes) == 0]
    if never_low or 2 * np.count_nonzero(scores > 0.5) > len(scores):
        raise InputError(
            f"The column {header!r} is mostly high where {classes[0]!r} is predicted. It could be "
            f"the score of one class, or {TOP_SCORE}. Give one class's score as p_CLASS, or "
            "leave the column out (--ignore)."
        )
    return False
