"""A model's inputs, cut into batches."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from bordercase.base.arrays import Ints
from bordercase.base.errors import InputError
from bordercase.base.tensors import is_loaded, is_tensor
from bordercase.models.input_items import items_among

# Rows in a batch: of a table, and of images, texts or tokens. More are faster and take more memory.
TABLE_BATCH, HEAVY_BATCH = 4096, 64


class Batch(NamedTuple):
    inputs: Any
    rows: int


class Feed:
    """Inputs that can be sliced by row."""

    def __init__(self, inputs: Any, batch_size: int | None) -> None:
        self.inputs = inputs.tocsr() if hasattr(inputs, "tocsr") else inputs
        self.rows: int | None = row_count(self.inputs)
        self.batch_size = batch_size or (TABLE_BATCH if _is_table(inputs) else HEAVY_BATCH)
        if is_loaded(inputs, "xgboost", "DMatrix"):  # not every one of them can be sliced
            self.batch_size = row_count(inputs)

    def __iter__(self) -> Iterator[Batch]:
        rows = self.rows or 0
        for start in range(0, rows, self.batch_size):
            stop = min(start + self.batch_size, rows)
            whole = stop - start == rows
            batch = self.inputs if whole else rows_of(self.inputs, slice(start, stop))
            yield Batch(batch, stop - start)

    def items(self) -> Any:
        return items_among(self.inputs)


def row_count(inputs: Any) -> int:
    if isinstance(inputs, Mapping):
        counts = {row_count(column) for column in inputs.values()}
        if len(counts) != 1:
            raise InputError("A dict of inputs must hold arrays or lists of the same length.")
        return counts.pop()
    if is_loaded(inputs, "xgboost", "DMatrix"):
        return int(inputs.num_row())
    shape = getattr(inputs, "shape", None)
    sliceable = hasattr(inputs, "tocsr") or all(
        hasattr(inputs, method) for method in ("__getitem__", "__len__")
    )
    if isinstance(inputs, str | bytes) or shape == () or not sliceable:
        raise InputError(
            f"The inputs must be sliceable by row; a {type(inputs).__name__} is not. "
            "Pass a list, an array or a data frame."
        )
    rows: int = shape[0] if shape else len(inputs)
    if not rows:
        raise InputError("There are no rows in the inputs.")
    return rows


def rows_of(inputs: Any, rows: slice | Ints) -> Any:
    if isinstance(inputs, Mapping):
        return {name: rows_of(column, rows) for name, column in inputs.items()}
    if not (isinstance(rows, slice) or hasattr(inputs, "shape")):
        return [inputs[position] for position in rows]
    return (inputs.tocsr() if hasattr(inputs, "tocsr") else getattr(inputs, "iloc", inputs))[rows]


def columns_named(batch: Any, names: Sequence[str]) -> Any:
    """Of a data frame, the columns that a model was fitted to, if it has them all."""
    columns = list(getattr(batch, "columns", ()))
    # LightGBM spells a space as an underscore.
    found = {str(name).replace(" ", "_"): name for name in columns} | {n: n for n in columns}
    if not len(names) or not all(name in found for name in names):
        return batch
    wanted = [found[name] for name in names]
    return batch if wanted == columns else batch[wanted]


def _is_table(inputs: Any) -> bool:
    tokens = is_tensor(inputs) and not inputs.is_floating_point()
    return len(getattr(inputs, "shape", ())) == 2 and not tokens
