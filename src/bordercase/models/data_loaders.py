"""PyTorch's Dataset and DataLoader as batches: every row once, in the data set's order."""

import inspect
from collections.abc import Iterator, Mapping
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from bordercase.base.arrays import Array, Ints
from bordercase.base.errors import InputError
from bordercase.base.tensors import is_loaded, is_tensor, to_numpy
from bordercase.models.inputs import (
    HEAVY_BATCH,
    Batches,
    InputBatch,
    PositionalInputs,
    items_among,
    row_count,
)
from bordercase.models.outputs import multi_label_error

LABEL_KEYS = ("label", "labels", "target", "targets", "y")


def is_loader(inputs: Any, model: Any) -> bool:
    """Whether it is a Dataset or DataLoader; or, for a module, anything else that those take."""
    if any(is_loaded(inputs, "torch.utils.data", name) for name in ("Dataset", "DataLoader")):
        return True
    if not is_loaded(model, "torch.nn", "Module") or hasattr(inputs, "shape"):
        return False
    if not isinstance(inputs, list | tuple):
        indexed = hasattr(inputs, "__getitem__") and hasattr(inputs, "__len__")
        return indexed and not isinstance(inputs, Mapping | str)
    first = next(iter(inputs), None)
    if isinstance(first, list | tuple) and first:  # a pair of an input and its target, or a row
        return len(getattr(first[0], "shape", ())) > 0
    return isinstance(first, Mapping)


def required_arguments(model: Any) -> list[str]:
    try:
        parameters = inspect.signature(model.forward).parameters.values()
    except (AttributeError, TypeError, ValueError):
        return []
    return [p.name for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL]


class LoaderBatches(Batches):
    """A loader's rows, without its shuffling and without `drop_last`."""

    def __init__(self, inputs: Any, batch_size: int | None, model: Any, keep_items: bool) -> None:
        data = import_module("torch.utils.data")
        given = (
            inputs if isinstance(inputs, data.DataLoader) else data.DataLoader(inputs, HEAVY_BATCH)
        )
        self.dataset, self.collate = given.dataset, given.collate_fn
        self.batch_size = batch_size or given.batch_size or HEAVY_BATCH
        batched = given.batch_sampler is not None  # if not, the data set gives whole batches
        order = None
        if not isinstance(self.dataset, data.IterableDataset):
            order = _sampled_positions(given, data) if batched else list(given.sampler)
        self.positions = order if batched else None
        self.rows = None if self.positions is None else len(self.positions)
        # Where a sampler picks some rows, their positions in the data set are their ids.
        self.ids = self.positions if isinstance(self.positions, list) else None
        self.classes = _classes_of(self.dataset)
        self.loader = data.DataLoader(
            self.dataset,
            self.batch_size if batched else None,
            sampler=order,
            collate_fn=given.collate_fn,
            num_workers=given.num_workers,
            worker_init_fn=given.worker_init_fn,
            multiprocessing_context=given.multiprocessing_context,
            generator=import_module("torch").Generator(),  # or it would draw from the global one
        )
        self.arguments, self.keep_items = max(1, len(required_arguments(model))), keep_items
        self.seen_targets: list[Any] = []
        self.kept_items: list[Any] = []

    def __iter__(self) -> Iterator[InputBatch]:
        for batch in self.loader:
            inputs, targets = _split(batch, self.arguments)
            if targets is not None:
                self.seen_targets.append(np.array(to_numpy(targets)))
            items = items_among(_first(inputs)) if self.keep_items else None
            if items is not None and (self.positions is None or isinstance(items[0], str)):
                self.kept_items.extend(to_numpy(items.clone() if is_tensor(items) else items))
            else:
                self.keep_items = items is not None
            yield InputBatch(inputs, row_count(_first(inputs)))

    def take(self, positions: Ints) -> Any:
        if self.positions is None:
            raise InputError(
                "This data set cannot give one row by its position. Pass list(dataset), or the "
                "rows as a tensor."
            )
        samples = [self.dataset[self.positions[position]] for position in positions]
        return _split(self.collate(samples), self.arguments)[0]

    def items(self) -> Any:
        """Images are fetched again when they are shown, so that the set need not fit in memory."""
        if self.kept_items or not self.keep_items:
            return self.kept_items or None
        fetch = partial(_image, self.dataset, self.collate, self.arguments)
        return [partial(fetch, position) for position in self.positions or ()]

    def targets(self) -> Array | None:
        """What the data set gives beside each input. A one-hot or soft target is its class."""
        if not self.seen_targets:
            return None
        targets = np.concatenate(self.seen_targets)
        targets = targets.reshape(len(targets), -1)
        if targets.shape[1] == 1:
            return targets[:, 0]
        if targets.dtype.kind not in "biuf" or not np.allclose(targets.sum(axis=1), 1, atol=0.01):
            raise multi_label_error(
                "its data set has several targets a row (or it is a regression)"
            )
        return np.asarray(targets.argmax(axis=1))


def _classes_of(dataset: Any) -> Any:
    """The names that torchvision's data sets have, also through a Subset."""
    while not hasattr(dataset, "classes") and hasattr(dataset, "dataset"):
        dataset = dataset.dataset
    return getattr(dataset, "classes", None)


def _sampled_positions(loader: Any, data: Any) -> Any:
    """Each row that a loader draws, once: a range if those are all rows, else a list."""
    sampler = getattr(loader.batch_sampler, "sampler", None)
    if isinstance(
        sampler, data.SequentialSampler | data.RandomSampler | data.WeightedRandomSampler
    ):
        return range(len(loader.dataset))
    chosen = getattr(sampler, "indices", sampler)
    if not hasattr(chosen, "__getitem__"):  # any other sampler may shuffle
        drawn = sampler or (position for batch in loader.batch_sampler for position in batch)
        chosen = sorted(to_numpy(list(drawn)))
    order = list(dict.fromkeys(np.asarray(to_numpy(chosen)).tolist()))
    return range(len(order)) if order == list(range(len(loader.dataset))) else order


def _split(batch: Any, arguments: int) -> tuple[Any, Any]:
    """A batch's inputs, and its targets or None."""
    if isinstance(batch, Mapping):
        key = next((key for key in LABEL_KEYS if key in batch), None)
        return {name: batch[name] for name in batch if name != key}, batch.get(key)
    if not isinstance(batch, list | tuple) or isinstance(batch[0], str):
        return batch, None
    inputs, rest = batch[:arguments], batch[arguments:]
    if len(inputs) < arguments:
        raise InputError(f"The model takes {arguments} inputs, but a batch has {len(inputs)}.")
    return inputs[0] if arguments == 1 else PositionalInputs(inputs), rest[0] if rest else None


def _first(inputs: Any) -> Any:
    several = isinstance(inputs, PositionalInputs) or (
        isinstance(inputs, list) and is_tensor(inputs[0])
    )
    return inputs[0] if several else inputs


def _image(dataset: Any, collate: Any, arguments: int, position: Any) -> Any:
    inputs, _ = _split(collate([dataset[position]]), arguments)
    return items_among(_first(inputs))[0]
