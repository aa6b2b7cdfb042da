"""How far two models are apart: in their cases, and in what they predict."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints
from bordercase.base.errors import InputError, whole_number
from bordercase.base.formatting import counted, percent
from bordercase.change.significance import Estimate, wilson_interval
from bordercase.result import PlottableResult
from bordercase.schema.classes import Name, label_key
from bordercase.schema.label_encoder import LabelEncoder
from bordercase.schema.named_columns import Columns, columns_as_dicts, feature_title, named_columns
from bordercase.stream.learner.case_base import CaseBase
from bordercase.stream.monitor.feature_box import FeatureBox, Span, box_around, given_box, points_in
from bordercase.stream.monitor.pairs import frozen_copy
from bordercase.stream.monitor.recent_rows import RecentRows

SAMPLES = 10_000
# Cells along each side of a map. A model that answers a row at a time gets fewer.
CELLS, FEW_CELLS = 96, 48


class MapSide(NamedTuple):
    """One model on a map."""

    cells: Ints  # each cell's class; the first line is the lowest
    points: Array  # its cases, if it has any
    labels: Ints


class DecisionMap(NamedTuple):
    """Two models over a box of two features."""

    features: tuple[Any, ...]
    spans: tuple[Span, ...]
    classes: tuple[Name, ...]
    old: MapSide
    new: MapSide

    @property
    def caption(self) -> str:
        across, up = (
            f"{feature_title(name)}, from {low:.4g} to {high:.4g}"
            for name, (low, high) in zip(self.features, self.spans, strict=True)
        )
        return f"Across: {across}. Up: {up}."


def difference(
    old: Any, new: Any, rows: Any = None, *, box: Any = None, samples: int = SAMPLES, seed: int = 0
) -> "Difference":
    """The syntactic and the semantic difference of two models.

    Args:
        old: A snapshot, a `CaseLearner`, or any model with `predict_one`.
        new: Likewise.
        rows: Rows on which to compare the predictions too.
        box: (low, high) for each feature. By default the range of the cases, or else of `rows`.
        samples: Points drawn uniformly from the box.
        seed: Decides which points are drawn.

    Returns:
        How many cases the models do not share, and how often they predict differently.
    """
    old, new = frozen_copy(old), frozen_copy(new)
    names = next((side.encoder.names for side in (new, old) if isinstance(side, CaseBase)), [])
    columns, count = named_columns([] if rows is None else rows, names)
    around = box_around(_cases_of(old, new) or [columns])
    around = around if box is None else given_box(box, around)
    if not around:
        raise InputError("There is nothing to compare the models on. Pass rows= or box=.")
    on_rows = share_differing(old, new, columns, count) if count else None
    samples, seed = whole_number(samples, "samples", 1, 10**8), whole_number(seed, "seed", 0)
    return Difference(old, new, around, on_rows, samples, seed)


def box_of(old: Any, new: Any, rows: RecentRows) -> FeatureBox:
    """Around the models' cases, and a monitor's recent rows unless those are whole case bases.

    Bare texts have none.
    """
    if any(isinstance(row, str) for row in rows.values[:1]):
        return {}
    whole = isinstance(new, CaseBase) and not new.small
    return box_around(_cases_of(old, new) + ([] if whole else [rows.columns()]))


def share_differing(old: Any, new: Any, columns: Columns, count: int) -> Estimate:
    classes = LabelEncoder()
    differs = _answers(old, columns, count, classes) != _answers(new, columns, count, classes)
    return wilson_interval(int(differs.sum()), count)


@dataclass(frozen=True, eq=False, repr=False)
class Difference(PlottableResult):
    """Two models' difference. Each share comes with its 95% interval.

    Attributes:
        old: The old model, frozen.
        new: The new model, frozen.
        recent: The share of the rows that they predict differently. None without rows.
        samples: The number of points that `uniform` is measured on.
        seed: Decides which points those are.
    """

    title = "The difference between two models"
    view = "difference"

    old: Any
    new: Any
    box: FeatureBox
    recent: Estimate | None
    samples: int = SAMPLES
    seed: int = 0

    @cached_property
    def uniform(self) -> Estimate | None:
        """The share of the box's volume in which they predict differently."""
        points = points_in(self.box, self.samples, self.seed)
        return share_differing(self.old, self.new, points, self.samples) if points else None

    @property
    def added(self) -> int | None:
        """The number of cases that only the new model has. None unless both are made of cases."""
        return self._edits[0]

    @property
    def removed(self) -> int | None:
        """The number of cases that only the old model has. None unless both are made of cases."""
        return self._edits[1]

    @property
    def syntactic(self) -> int | None:
        """The number of cases that only one model has: `added` plus `removed`."""
        return None if self.added is None or self.removed is None else self.added + self.removed

    @cached_property
    def map(self) -> DecisionMap | None:
        """None unless there are just two features, both numbers."""
        spans = [side for side in self.box.values() if isinstance(side, Span) and side[0] < side[1]]
        if not len(self.box) == len(spans) == 2:
            return None
        cells = CELLS if isinstance(self.new, CaseBase) else FEW_CELLS
        middles = (np.arange(cells) + 0.5) / cells
        grids = np.meshgrid(*(low + (high - low) * middles for low, high in spans))
        grid: Columns = {name: each.ravel() for name, each in zip(self.box, grids, strict=True)}
        classes = LabelEncoder(self.new.classes.names if isinstance(self.new, CaseBase) else ())
        sides = [
            MapSide(
                _answers(model, grid, cells**2, classes).reshape(cells, cells),
                *_dots(model, self.box, classes),
            )
            for model in (self.old, self.new)
        ]
        return DecisionMap(tuple(self.box), tuple(spans), tuple(classes.names), *sides)

    @cached_property
    def _edits(self) -> tuple[int | None, int | None]:
        if not (isinstance(self.old, CaseBase) and isinstance(self.new, CaseBase)):
            return None, None
        numbered = self.old.numbered and self.new.numbered
        old, new = (
            Counter(
                (case.row * numbered, label_key(case.label), frozenset(case.fields.items()))
                for case in side.cases_in(side.slots)
            )
            for side in (self.old, self.new)
        )
        return (new - old).total(), (old - new).total()

    @property
    def shares(self) -> dict[str, float]:
        """Those that are known, by what they are shares of."""
        both = {"of the recent rows": self.recent, "of the features' range": self.uniform}
        return {what: share.value for what, share in both.items() if share}

    @property
    def sentence(self) -> str:
        parts = [f"{percent(share, 1)} {what}" for what, share in self.shares.items()]
        if self.syntactic is not None:
            parts.append(counted(self.syntactic, "case"))
        return f"The models differ in {', '.join(parts) or 'nothing that has been seen yet'}."

    def summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = {n: getattr(self, n) for n in ("added", "removed", "syntactic")}
        for name, share in {"recent": self.recent, "uniform": self.uniform}.items():
            summary |= {name: share and share.value, f"{name}_interval": share and [*share[1:]]}
        return summary

    def to_polars(self) -> pl.DataFrame:
        """A line for `recent` and for `uniform`: `measure`, `difference`, `low` and `high`."""
        shares = {"recent": self.recent, "uniform": self.uniform}
        lines = [(name, *share) for name, share in shares.items() if share]
        return pl.DataFrame(lines, ["measure", "difference", "low", "high"], orient="row")


def _cases_of(*models: Any) -> list[Columns]:
    return [model.columns_of(model.slots) for model in models if isinstance(model, CaseBase)]


def _dots(model: Any, box: FeatureBox, classes: LabelEncoder) -> tuple[Array, Ints]:
    """The cases that have both features, and their labels."""
    columns = next(iter(_cases_of(model)), {})
    if not columns.keys() >= box.keys():
        return np.empty((0, 2)), np.empty(0, int)
    points = np.column_stack([columns[name] for name in box])
    whole = np.isfinite(points).all(axis=1)
    return points[whole], _recoded(model, model.arrays.labels[model.slots], classes)[whole]


def _recoded(model: CaseBase, codes: Ints, classes: LabelEncoder) -> Ints:
    names = [*model.classes.names, None]  # the last serves the -1 of an empty base
    return classes.encode(names, len(names))[codes]


def _answers(model: Any, columns: Columns, count: int, classes: LabelEncoder) -> Ints:
    if isinstance(model, CaseBase):
        own = model.predict_codes(model.encoder.encode(columns, False, count))
        return _recoded(model, own, classes)
    return classes.encode([model.predict_one(x) for x in columns_as_dicts(columns, count)], count)
