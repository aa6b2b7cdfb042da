"""The default method: a weighted sum of how strange a row's scores are, and how it looks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints
from bordercase.base.errors import InputError
from bordercase.kernels.top_two import top_two
from bordercase.kernels.tree_arrays import NONE
from bordercase.rows.predictions import Chunk, Predictions
from bordercase.sources.lean_rows import keeping, with_only
from bordercase.sources.protocol import LABELS_TOO, RowSource
from bordercase.sources.sampling import lowest_keys, random_keys
from bordercase.tree.novelty.calibration import (
    Measured,
    Nonconformity,
    in_first_pool,
    weight_between,
)
from bordercase.tree.novelty.field_checks import FieldCheck
from bordercase.tree.novelty.kmeans import FEWEST_ROWS
from bordercase.tree.novelty.rounding_detection import Precision
from bordercase.tree.novelty.score_terms import CLASS_COUNTS, ScoreTerms
from bordercase.tree.novelty.views import KINDS, View, as_table

# Rows of each class that are averaged: as many as fit in CELLS numbers, within these bounds. More
# make steadier centres, and a slower build.
FEWEST, MOST, CELLS = 100, 6000, 10_000_000
# The cells that an image or a text counts as, and the rows in all whose fields are counted.
ITEM_CELLS, FIELD_ROWS = 500, 200_000
# Holdout rows on which the terms are weighed.
WEIGHING_ROWS = 2000
# What a standard deviation of the scores' strangeness counts for beside one of a view's, at the
# CLASS_COUNTS. The more classes a model has, the more its scores say.
SCORES_WEIGHTS = (0.2, 1.4)
# What a view counts for, by the share of rows that it puts nearer to their class than to the
# runner-up. Pixels tell digits apart and photos hardly, and would drown the scores of those.
AGREEMENTS, VIEW_WEIGHTS = (0.6, 0.7, 0.8), (0.1, 0.25, 1.0)
# Standard deviations of all other terms that a nat of surprise at a field's value counts as.
SURPRISE_WEIGHT = 2.0


@dataclass(frozen=True, eq=False)
class Strangeness:
    scores: ScoreTerms | None  # with two classes they are one number, which tells nothing
    views: tuple[View, ...]
    surprise_weight: float = 0.0

    # The second pool is for the classes without a centre, whose rows would otherwise be the only
    # ones ever flagged.
    pool_count = 2

    @staticmethod
    def fit(
        train: RowSource, holdout: Predictions, precisions: tuple[Precision, ...], seed: int
    ) -> "Strangeness":
        """From the shareable training rows, in every view that the holdout has too."""
        by_score = np.argsort(holdout.proba[:, 0], kind="stable")  # so that order does not matter
        some, scores = holdout.take(by_score[:: -(-len(holdout) // WEIGHING_ROWS)]), None
        if len(train.classes) > 2:
            rows = shareable_by_class(keeping(train, "scores"), len(train.classes), seed)
            scores = ScoreTerms.fit(rows, some, precisions, seed)
        views = tuple(_views(train, holdout, some, seed))
        if not scores and not views:
            raise InputError(
                "For a model of two classes, novelty needs features, fields, images or texts, of "
                f"at least {FEWEST_ROWS} shareable training rows that differ and of the holdout: "
                "its scores are one number, which cannot tell a new kind of row from a close call."
            )
        return Strangeness(scores, views)._weighed(precisions[0].applied(some))

    @property
    def uses(self) -> tuple[str, ...]:
        return tuple(each.kind for each in self.views) + ("scores",) * bool(self.scores)

    @property
    def width(self) -> int:
        """The coordinates that `measure` keeps of each row."""
        return sum(each.centres.averages.shape[1] for each in self.views)

    @property
    def reads_items(self) -> bool:
        return any(each.kind != "features" for each in self.views)

    def without_items(self) -> "Strangeness | None":
        """The method for rows that lack their items, if it reads any and can do without."""
        views = tuple(each for each in self.views if each.kind == "features")
        return replace(self, views=views) if self.reads_items and (views or self.scores) else None

    def measure(self, rows: Predictions) -> Measured:
        embedded = [(view, view.of(rows)) for view in self.views]
        complete, surprise = None, np.zeros(0)
        if embedded:
            complete = np.all([own.present for _, own in embedded], axis=0)
            surprise = np.hstack([own.surprises for _, own in embedded]).max(axis=1, initial=0)

        def score(rounded: Predictions, positions: Ints, levels: Ints) -> Nonconformity:
            classes = top_two(rounded.decided)[:2]
            pools: Ints
            total, computed = np.zeros(len(rounded), np.float32), 0
            if self.scores:
                total, pools, computed = self.scores.strangeness(rounded.proba, classes[0], levels)
            if embedded:
                pools = np.ones(len(rounded), np.int8)
                for view, own in embedded:
                    away, no_centre, more = view.distances(own.points, positions, classes)
                    total += np.float32(view.weight) * away
                    pools, computed = pools & no_centre, computed + more
                total += (self.surprise_weight * surprise[positions]).astype(np.float32)
                pools &= surprise[positions] == 0  # that needs no centre
            return Nonconformity(total, pools, classes, computed)

        return Measured(with_only(rows, "scores"), complete, score)

    def field_names(self, feature_names: tuple[str, ...] | None) -> list[str]:
        """Of the checked fields. Features are known by their position, and may have names."""
        named = {f"feature {n}": name for n, name in enumerate(feature_names or ())}
        return [
            named.get(check.name, check.name) if view.kind == "features" else check.name
            for view in self.views
            for check in view.checks
        ]

    def field_values(self, rows: Predictions, number: int) -> pl.Series:
        """The rows' values of the field at this position in `field_names`."""
        kind, name = [(view.kind, each.name) for view in self.views for each in view.checks][number]
        return as_table(rows, kind)[name]

    def odd_fields(self, rows: Predictions) -> Ints:
        """Each row's most surprising field, as a position in `field_names`; or NONE."""
        columns: list[Array] = [np.zeros((len(rows), 1))]
        for view in self.views:
            if view.checks and view.is_in(rows.schema):
                own = view.of(rows)
                columns.append(own.surprises * own.present[:, None])
            else:
                columns.append(np.zeros((len(rows), len(view.checks))))
        return np.asarray(np.hstack(columns).argmax(axis=1) + NONE, np.int32)

    def _weighed(self, rows: Predictions) -> "Strangeness":
        """Each view counts the more, the better it tells the model's classes apart."""
        views, classes = [], top_two(rows.decided)[:2]
        scores_weight = np.interp(len(rows.classes), CLASS_COUNTS, SCORES_WEIGHTS)
        unit: Array = np.zeros(1)
        if self.scores:
            levels = np.zeros(len(rows), np.int32)
            unit, no_centre, _ = self.scores.strangeness(rows.proba, classes[0], levels)
            unit = unit[in_first_pool(no_centre)]
        variance = unit.var()
        for view in self.views:
            points, present, _ = view.of(rows)
            points, own = points[present], (classes[0][present], classes[1][present])
            trust = np.interp(view.agreement(points, own), AGREEMENTS, VIEW_WEIGHTS)
            away, no_centre, _ = view.distances(points, np.arange(len(points)), own)
            away = away[in_first_pool(no_centre)]
            views.append(replace(view, weight=weight_between(trust / scores_weight, away, unit)))
            variance += (views[-1].weight * away).var()
        checked = any(each.checks for each in views)
        surprise = float(f"{SURPRISE_WEIGHT * (variance**0.5 or 1):.2g}") * checked
        return Strangeness(self.scores, tuple(views), surprise)


def _views(train: RowSource, holdout: Predictions, some: Predictions, seed: int) -> Iterator[View]:
    """Those that both have, and that most of the holdout's sample `some` can be seen in."""
    for kind in KINDS:
        if kind not in _kinds(train) or kind not in _kinds(holdout):
            continue
        checks: tuple[FieldCheck, ...] = ()
        lean = keeping(train, "scores", kind)
        if kind in ("features", "fields"):
            cells = train.schema.feature_count if kind == "features" else len(train.schema.fields)
            rows = shareable_by_class(lean, cells, seed, max(MOST, FIELD_ROWS // len(lean.classes)))
            checks = View.checks_for(kind, rows, holdout)
            lean, cells = rows, sum(each.width for each in checks) or cells
            if kind == "fields" and not checks:
                continue
        else:
            cells = ITEM_CELLS
        view = View.fit(kind, checks, shareable_by_class(lean, cells, seed), seed)
        if len(view.centres.sizes) or checks:
            if 2 * view.of(some).present.sum() > len(some):
                yield view
        elif kind == "features":
            raise InputError(
                f"Novelty needs a class with at least {FEWEST_ROWS} shareable training rows whose "
                "features differ in direction. If they are a table's columns, give them as fields."
            )


def _kinds(rows: RowSource) -> tuple[str, ...]:
    return rows.schema.item_kinds + ("features",) * bool(rows.schema.feature_count)


def shareable_by_class(rows: RowSource, cells: int, seed: int, most: int = MOST) -> Predictions:
    """A sample of each class's shareable rows, which have so many `cells` each."""
    classes = len(rows.classes)

    def draw(chunk: Chunk) -> tuple[Ints, Array]:
        strata = top_two(chunk.rows.decided).predicted
        if chunk.rows.shareable is not None:
            strata[~chunk.rows.shareable] = classes
        return strata, random_keys(seed + 2, chunk.start, len(strata))

    quota = np.clip(CELLS // (classes * cells), FEWEST, most)
    sample = lowest_keys(rows, draw, np.array([quota] * classes + [0]), LABELS_TOO)
    return rows.take(np.sort(sample.positions))
