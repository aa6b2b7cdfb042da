"""`Predictions`: a model's scores for some rows, checked once and trusted from then on."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, TypeAlias, TypeVar

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Floats, Ints, Mask
from bordercase.base.formatting import counted
from bordercase.base.progress import advancing
from bordercase.base.registry import provider
from bordercase.base.tensors import to_numpy
from bordercase.base.threads import in_parallel
from bordercase.rows.arguments import attributes
from bordercase.rows.items import NO_ITEMS, Item, Items
from bordercase.rows.pandas_index import aligned, index_of
from bordercase.schema.classes import MISSING, Name, label_codes
from bordercase.schema.decisions import count_overruled
from bordercase.schema.options import ColumnOptions, ReadOptions
from bordercase.schema.schema import Schema
from bordercase.schema.scores import Kind
from bordercase.schema.values import series_of

# Scores in a chunk. Larger chunks cost less to schedule and more memory. Features count a quarter,
# since jobs keep few arrays of their size.
CHUNK_CELLS = 1 << 19
PER_ROW = ("proba", "labels", "label_codes", "features", "shareable", "cost", "row_keys", "index")

Part = TypeVar("Part")
# By name, NumPy arrays or Polars series with a value, or a line of them, for each row.
Columns: TypeAlias = dict[str, Any]


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Predictions:
    """A model's scores for some rows, with whatever else is known of them.

    Args:
        scores: Probabilities or logits, rows x classes. One column is the positive class of two. A
            data frame is read as a file is, with any `id`, `label` or `shareable` column.
        classes: The columns' names. By default a data frame's own, else 0, 1, 2...
        predicted: The model's own decisions, as class names. They win over the largest score.
        labels: What the data says each row is: class names, not positions. May have gaps.
        items: What a person looks at: images, image files, texts, or a data frame of fields.
        ids: A distinct id for each row. By default a pandas index, else numbers from 0.
        features: An embedding, rows x dimensions.
        kind: "probabilities" or "logits". By default the values decide.
        threshold: With two classes, the probability from which the second is predicted.

    Attributes:
        proba: The model's probabilities, rows x classes, in the order of `classes`. Logits have
            been turned into probabilities. No threshold or decision has shifted them.
        decided: The same with the threshold and the model's own decisions built in, so that a row's
            largest value is its class.
        labels: Each row's label, or None if none was given.
        label_codes: Each label's position in `classes`; negative if it is missing or is no class.
        features: The embedding, or None.
        items: The rows' images, texts and fields.
        shareable: True for each row that may become a case, if a column said so.
        cost: How dear each row is to disclose, if a column said so.
        index: The pandas index that the rows came with, or None.
    """

    schema: Schema
    proba: Floats
    decided: Floats
    keys: pl.Series | range
    labels: pl.Series | None = None
    label_codes: Ints | None = None
    features: Array | None = None
    items: Items = NO_ITEMS
    shareable: Mask | None = None
    cost: Array | None = None
    row_keys: Array | None = None  # without ids: hashes of the columns that might be ids
    index: Any = None

    in_memory: ClassVar[bool] = True
    id_digest: ClassVar[None] = None

    def __init__(
        self,
        scores: Any,
        classes: Any = None,
        *,
        predicted: Any = None,
        labels: Any = None,
        items: Any = None,
        ids: Any = None,
        features: Any = None,
        kind: str | None = None,
        threshold: float | None = None,
    ) -> None:
        per_row = {"ids": ids, "labels": labels, "predicted": predicted}
        per_row |= {"items": items, "features": features}
        options = ReadOptions(ColumnOptions(kind=kind), to_numpy(classes), threshold)
        self._fill(attributes(scores, per_row, options))

    @staticmethod
    def of(decoded: dict[str, Any]) -> "Predictions":
        """From attributes that were checked already."""
        rows = object.__new__(Predictions)
        rows._fill(decoded)
        return rows

    @classmethod
    def from_model(cls, model: Any, inputs: Any, **options: Any) -> "Predictions":
        """Score `inputs` in batches. Images and texts among them become the items.

        Args:
            model: A scikit-learn estimator or anything with `predict_proba`, an XGBoost or LightGBM
                booster, a PyTorch module, a Hugging Face pipeline, an ONNX file, or a function.
            inputs: An array, data frame, tensor or list, a dict of those, or a PyTorch Dataset or
                DataLoader, which may give the labels too.
            options: Those of `Predictions`, where `items=None` keeps no items and `features` may
                name a layer, or be True for what enters the last one; `show`, the columns of
                `inputs` to keep as fields; `output`, which of several outputs holds the scores;
                `batch_size`; `progress=False` for no bar; and `cv`, the folds by which to score
                each row with a copy that never saw it.

        Returns:
            The model's scores and decisions for the inputs.
        """
        rows: Predictions = provider("from_model")(model, inputs, **options)
        return rows

    @property
    def classes(self) -> tuple[Name, ...]:
        """The classes, in the order of the columns of `proba`."""
        return self.schema.classes

    @property
    def kind(self) -> Kind:
        """What the scores were read as."""
        return self.schema.kind

    @property
    def threshold(self) -> float | None:
        """With two classes, the probability from which the second is predicted, if one is set."""
        return self.schema.threshold

    @property
    def predicted(self) -> pl.Series:
        """Each row's class."""
        return series_of(self.classes).gather(self.decided.argmax(axis=1)).alias("predicted")

    @property
    def overruled(self) -> int | None:
        """How many rows' decision is not their largest score. None if no decisions were given."""
        return count_overruled(self.proba, self.decided) if self.schema.has_decisions else None

    @property
    def ids(self) -> pl.Series:
        """Each row's id."""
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
        return aligned(given, self.index, self.keys if self.schema.has_ids else None)[1]

    def row(self, position: int) -> "Row":
        """One row: its `id`, `predicted`, `label`, `probabilities` and `item`.

        Args:
            position: The row's place, from 0.
        """
        return Row(self, int(position))

    def __len__(self) -> int:
        return len(self.proba)

    def __getitem__(self, rows: Any) -> "Predictions":
        """Some of the rows, by position, slice, positions or mask. They keep their ids."""
        rows = self.located(rows)
        if isinstance(rows, slice) and rows == slice(None):
            return self
        return self._select(rows, self.keys[rows]) if isinstance(rows, slice) else self.take(rows)

    def located(self, rows: Any) -> slice | Ints:
        """Rows as a slice or positions. A pandas mask is aligned by its index."""
        if isinstance(rows := to_numpy(rows), slice):
            return rows
        if isinstance(rows, int | np.integer):
            position = range(len(self))[rows]
            return slice(position, position + 1)
        if index_of(rows) is not None and rows.dtype.kind == "b":
            rows = self.in_order(mask=rows)["mask"]
        return np.arange(len(self))[np.asarray(rows) if len(rows) else []]

    def take(self, positions: Ints) -> "Predictions":
        keys = self.keys
        if isinstance(keys, range):
            return self._select(positions, pl.Series(keys.start + positions * keys.step))
        return self._select(positions, keys.gather(positions))

    def fetch(
        self, positions: Ints, describe: Callable[["Predictions"], Columns], size: int, doing: str
    ) -> Iterator[Columns]:
        starts, advance = range(0, len(positions), size), advancing(doing, len(positions))

        def step(at: int) -> Columns:
            some = positions[at : at + size]
            is_run = some[-1] - some[0] == len(some) - 1 and (some[1:] > some[:-1]).all()
            return describe(self[some[0] : some[-1] + 1] if is_run else self.take(some))

        for at, described in zip(starts, in_parallel(step, starts), strict=True):
            advance(min(size, len(positions) - at))
            yield described

    def mapped(self, change: Callable[["Predictions"], "Predictions"]) -> "Predictions":
        return change(self)

    def map_chunks(
        self, step: Callable[["Chunk"], Part], doing: str, unread: Collection[str] = ()
    ) -> Iterator[Part]:
        advance = advancing(doing, len(self))
        for size, part in in_parallel(lambda chunk: (len(chunk.rows), step(chunk)), self.chunks()):
            advance(size)
            yield part

    def chunks(self) -> Iterator["Chunk"]:
        size = chunk_rows(self.schema)
        for start in range(0, len(self), size):
            yield Chunk(start, self if len(self) <= size else self[start : start + size])

    def replace(self, **changes: Any) -> "Predictions":
        """A copy with some attributes changed. Their values are not checked."""
        if unknown := changes.keys() - self.__dataclass_fields__.keys():
            raise TypeError(f"Predictions has no attribute {unknown.pop()!r} to replace.")
        return Predictions.of(vars(self) | changes)

    def with_schema(self, **changes: Any) -> "Predictions":
        return self.replace(schema=replace(self.schema, **changes))

    def with_labels(self, labels: pl.Series | None) -> "Predictions":
        """With these labels, matched to the classes."""
        codes = None if labels is None else label_codes(labels, self.classes)
        return self.replace(labels=labels, label_codes=codes)

    def _fill(self, decoded: dict[str, Any]) -> None:
        """The schema always says what these rows have."""
        vars(self).update(decoded)
        fields = self.items.fields
        contents: dict[str, Any] = {
            "has_labels": self.labels is not None,
            "has_mask": self.shareable is not None,
            "has_cost": self.cost is not None,
            "feature_count": 0 if self.features is None else self.features.shape[1],
            "item_kinds": tuple(self.items.kinds),
            "fields": () if fields is None else tuple(fields.columns),
        }
        if not contents.items() <= vars(self.schema).items():
            vars(self)["schema"] = replace(self.schema, **contents)

    def _select(self, rows: slice | Ints, keys: pl.Series | range) -> "Predictions":
        state, some = vars(self), object.__new__(Predictions)
        parts = {name: state[name][rows] for name in PER_ROW if state.get(name) is not None}
        parts["decided"] = parts["proba"] if self.decided is self.proba else self.decided[rows]
        vars(some).update(state, **parts, keys=keys, items=self.items.select(rows))
        return some

    def __repr__(self) -> str:
        extras = [name for name in ("labels", "features") if getattr(self, name) is not None]
        extras += ["ids"] * self.schema.has_ids + self.items.kinds
        parts = [counted(len(self), "row"), f"{len(self.classes):,} classes", self.kind, *extras]
        return f"Predictions({', '.join(parts)})"


class Chunk(NamedTuple):
    """Consecutive rows, and the position of the first of them in their source."""

    start: int
    rows: Predictions

    @property
    def place(self) -> slice:
        return slice(self.start, self.start + len(self.rows))


def chunk_rows(schema: Schema) -> int:
    return max(1, CHUNK_CELLS // (len(schema.classes) + schema.feature_count // 4))


@dataclass(frozen=True, eq=False, repr=False)
class Row:
    """A row or a case: its id, class, label, probabilities and item.

    Attributes:
        position: Its place among the rows, or among the tree's cases.
    """

    rows: Predictions
    position: int

    @cached_property
    def id(self) -> Name:
        """Its id."""
        return self.rows.id_at(self.position)

    @property
    def predicted(self) -> Name:
        """Its class: what the model predicts."""
        return self.rows.classes[int(self.rows.decided[self.position].argmax())]

    @property
    def label(self) -> Name | None:
        """What the data says it is, or None."""
        return None if self.rows.labels is None else self.rows.labels[self.position]

    @property
    def mistaken(self) -> bool:
        """Whether it has a label that differs from its class."""
        codes, predicted = self.rows.label_codes, self.rows.decided[self.position].argmax()
        return codes is not None and codes[self.position] not in (MISSING, predicted)

    @property
    def probabilities(self) -> dict[Name, float]:
        """The model's own probabilities, unshifted by any threshold."""
        return dict(zip(self.rows.classes, self.rows.proba[self.position].tolist(), strict=True))

    def top(self, count: int) -> list[tuple[Name, float]]:
        """Its likeliest classes with their probabilities, its own class first.

        Args:
            count: How many classes to give.
        """
        scores = self.rows.decided[self.position]
        leaders = np.flatnonzero(scores >= np.sort(scores)[-count:][0])  # a stable sort is slow
        order = leaders[np.argsort(-scores[leaders], kind="stable")[:count]]
        return [(self.rows.classes[c], float(self.rows.proba[self.position, c])) for c in order]

    def shares(self, *classes: Name) -> list[tuple[Name, float]]:
        proba = self.rows.proba[self.position]
        return [(name, float(proba[self.rows.classes.index(name)])) for name in classes]

    @property
    def overruled(self) -> int | None:
        """1 if its decision is not its largest score, else 0. None if no decisions were given."""
        if not self.rows.schema.has_decisions:
            return None
        at = slice(self.position, self.position + 1)
        proba, decided = self.rows.proba, self.rows.decided
        return 0 if decided is proba else count_overruled(proba[at], decided[at])

    @property
    def text(self) -> str | None:
        """Its text, if it has one."""
        return self.rows.items.text_at(self.position)

    @property
    def fields(self) -> dict[str, Name | None] | None:
        """Its fields by name, if it has any."""
        return self.rows.items.fields_at(self.position)

    @cached_property
    def item(self) -> Item:
        """Its image, text and fields."""
        return self.rows.items.one(self.position, self.id)

    def __repr__(self) -> str:
        return f"Row(id={self.id!r}, predicted={self.predicted!r}, label={self.label!r})"


def with_item(*versions: Row | None) -> Row:
    """Of the versions of one row, the first that has an item; or else the first."""
    return max(filter(None, versions), key=lambda row: bool(row.rows.items.kinds))
