"""`Predictions`: a model's scores for some rows, checked once and trusted from then on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Floats, Ints, Mask
from bordercase.base.errors import InputError
from bordercase.base.formatting import counted
from bordercase.base.tensors import to_numpy
from bordercase.models.scoring import from_model
from bordercase.rows.intake import attributes
from bordercase.rows.items import NO_ITEMS, Items
from bordercase.rows.pandas_index import aligned, index_of
from bordercase.rows.row import Row
from bordercase.schema import values as columns
from bordercase.schema.classes import MISSING, Name
from bordercase.schema.options import DEFAULT_LAYOUT, Layout
from bordercase.schema.scores import Kind, UnknownKindError
from bordercase.schema.unsupported import AmountsError
from bordercase.sources.protocol import Change, Chunk

# Scores and features in a chunk. Larger chunks cost less to schedule and more memory.
CHUNK_CELLS = 1 << 19
PER_ROW = ("proba", "labels", "label_codes", "features", "shareable", "cost")


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Predictions:
    """A model's scores for some rows, with whatever else is known of them.

    Args:
        scores: Probabilities or logits, rows x classes. One column is the positive class of two.
        classes: The columns' names. By default a data frame's own, else 0, 1, 2...
        labels: What the data says each row is: class names, not positions. May have gaps.
        items: What a person looks at: images, image files, texts, or a data frame of fields.
        ids: A distinct id for each row. By default a pandas index, else numbers from 0.
        features: An embedding, rows x dimensions.
        kind: "probabilities" or "logits". By default the values decide.
        threshold: With two classes, the probability from which the second is predicted.
    """

    proba: Floats  # as the model gave them: what people see
    decided: Floats  # shifted to the threshold, so that the argmax is the prediction
    classes: tuple[Name, ...]
    kind: Kind
    threshold: float | None
    named: bool  # whether the classes were named, and not merely numbered
    has_ids: bool  # a row's number is not its identity
    keys: pl.Series | range
    labels: pl.Series | None = None
    label_codes: Ints | None = None
    features: Array | None = None
    feature_names: tuple[str, ...] | None = None
    items: Items = NO_ITEMS
    shareable: Mask | None = None
    cost: Array | None = None
    layout: Layout = DEFAULT_LAYOUT
    one_column: bool = False
    index: Any = None  # the pandas index that the rows came with

    def __init__(
        self,
        scores: Any,
        classes: Any = None,
        *,
        labels: Any = None,
        items: Any = None,
        ids: Any = None,
        features: Any = None,
        kind: str | None = None,
        threshold: float | None = None,
    ) -> None:
        per_row = {"ids": ids, "labels": labels, "items": items, "features": features}
        vars(self).update(attributes(scores, classes, kind, threshold, **per_row))

    @classmethod
    def from_model(cls, model: Any, inputs: Any, **options: Any) -> "Predictions":
        """Score `inputs` in batches. Images and texts among them become the items.

        Args:
            model: A scikit-learn estimator or anything with `predict_proba`, an XGBoost or LightGBM
                booster, a PyTorch module, a Hugging Face pipeline, an ONNX file, or a function.
            inputs: An array, data frame, tensor or list, a dict of those, or a PyTorch Dataset or
                DataLoader, which may give the labels too.
            options: Those of `Predictions`, where `items=None` keeps no items and `features` may
                name a layer; `show`, the columns of `inputs` to keep as fields; `output`, which
                of several outputs holds the scores; `batch_size`; `progress=False` for no bar; and
                `cv`, the folds by which to score each row with a copy that never saw it.
        """
        return from_model(cls, model, inputs, **options)

    @property
    def ids(self) -> pl.Series:
        keys = self.keys
        if isinstance(keys, range):
            return pl.int_range(keys.start, keys.stop, keys.step, eager=True).alias("id")
        return keys.alias("id")

    @property
    def label_column(self) -> pl.Series:
        """The labels for a result's table: all null if there are none."""
        return (
            pl.repeat(None, len(self), dtype=pl.String, eager=True)
            if self.labels is None
            else self.labels
        )

    @property
    def code_column(self) -> Ints:
        """The label codes: all MISSING if there are no labels."""
        return np.full(len(self), MISSING) if self.label_codes is None else self.label_codes

    def id_at(self, position: int) -> Name:
        key: Name = self.keys[position]
        return key

    def in_order(self, **given: Any) -> dict[str, Any]:
        """Values for each row. Those that have a pandas index are aligned by it."""
        return aligned(given, self.index, self.keys if self.has_ids else None)[1]

    def with_features_of(self, like: "Predictions") -> "Predictions":
        """With the features' columns in the order of `like`, where both name them."""
        own, wanted = self.feature_names, like.feature_names
        if self.features is None or not own or not wanted or own == wanted:
            return self
        features = self.features.take(columns.feature_order(own, wanted), axis=1)
        return self.replace(features=features, feature_names=wanted)

    def row(self, position: int) -> Row:
        """One row: its `id`, `predicted`, `label`, `probabilities` and `item`."""
        return Row(self, int(position))

    def __len__(self) -> int:
        return len(self.proba)

    def __getitem__(self, rows: Any) -> "Predictions":
        """Some of the rows, by position, slice, positions or mask. They keep their ids."""
        rows = self.located(rows)
        if isinstance(rows, int):
            rows = slice(rows, rows + 1)
        return self._select(rows, self.keys[rows]) if isinstance(rows, slice) else self.take(rows)

    def located(self, rows: Any) -> int | slice | Ints:
        """Rows as a position, a slice or positions. A pandas mask is aligned by its index."""
        if isinstance(rows := to_numpy(rows), slice):
            return rows
        if isinstance(rows, int | np.integer):
            return range(len(self))[rows]
        if index_of(rows) is not None and rows.dtype.kind == "b":
            rows = self.in_order(mask=rows)["mask"]
        return np.arange(len(self))[np.asarray(rows) if len(rows) else []]

    def take(self, positions: Ints) -> "Predictions":
        keys = self.keys
        if isinstance(keys, range):
            return self._select(positions, pl.Series(keys.start + positions * keys.step))
        return self._select(positions, keys.gather(positions))

    @property
    def first(self) -> "Predictions":
        return self[:1]

    @property
    def chunk_rows(self) -> int:
        width = len(self.classes) + (0 if self.features is None else self.features.shape[1])
        return max(1, CHUNK_CELLS // width)

    def mapped(self, change: Change) -> "Predictions":
        return change(self)

    def chunks(self) -> Iterator[Chunk]:
        size = self.chunk_rows
        for start in range(0, len(self), size):
            yield Chunk(start, self if len(self) <= size else self[start : start + size])

    def replace(self, **changes: Any) -> "Predictions":
        """A copy with some attributes changed. Nothing is checked."""
        changed = object.__new__(Predictions)
        vars(changed).update(vars(self), **changes)
        return changed

    def _select(self, rows: slice | Ints, keys: pl.Series | range) -> "Predictions":
        state = vars(self)
        parts = {name: state[name][rows] for name in PER_ROW if state.get(name) is not None}
        parts["decided"] = parts["proba"] if self.decided is self.proba else self.decided[rows]
        index = None if self.index is None else self.index[rows]
        return self.replace(**parts, keys=keys, items=self.items.select(rows), index=index)

    def __repr__(self) -> str:
        extras = [name for name in ("labels", "features") if getattr(self, name) is not None]
        extras += ["ids"] * self.has_ids + self.items.kinds
        parts = [counted(len(self), "row"), f"{len(self.classes):,} classes", self.kind, *extras]
        return f"Predictions({', '.join(parts)})"


def scored_like(like: Predictions | None, scores: Any, **options: Any) -> Predictions:
    """Scores whose values leave their kind open are logits if those of `like` were declared so."""
    logits = like is not None and like.layout.kind == "logits"
    try:
        rows = Predictions(scores, **options)
    except (UnknownKindError, AmountsError):
        if not logits:
            raise
        options["kind"] = "logits"
        return Predictions(scores, **options)
    if logits and rows.one_column and rows.layout.kind is None:
        raise InputError(
            "The tree was built from logits, and this one column could hold logits or "
            "probabilities. Say which with kind= (--kind)."
        )
    return rows
