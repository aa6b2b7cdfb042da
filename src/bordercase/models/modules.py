"""PyTorch modules."""

import inspect
from collections.abc import Mapping
from importlib import import_module
from itertools import chain
from typing import Any

import numpy as np

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError
from bordercase.base.tensors import is_loaded, is_tensor
from bordercase.models.input_items import ITEM_KEYS
from bordercase.models.layers import Tap
from bordercase.models.loaders import Arguments, is_loader, required_arguments
from bordercase.models.outputs import answer_of, chosen_output
from bordercase.models.pipelines import configured_classes
from bordercase.models.scorer import Answer, Scorer, Wanted, add_up, beyond_probabilities

# Where a batch is a dict and `forward` takes one argument: the keys that are likely to be it,
# and the names of an argument that is the whole dict.
INPUT_KEYS = (*ITEM_KEYS, "x", "input", "inputs", "data", "features")
WHOLE_BATCH = ("batch", "sample")


class Module(Scorer):
    def __init__(self, model: Any, inputs: Any, wanted: Wanted) -> None:
        self.torch, self.model, self.output = import_module("torch"), model, wanted.output
        self.tap = Tap(model, wanted.layer)
        self.running = self.tap.running
        held = list(chain(model.parameters(), model.buffers()))
        self.device = held[0].device if held else None
        self.dtype = next((each.dtype for each in held if each.is_floating_point()), None)
        self.classes = configured_classes(model)
        self.row_by_row = isinstance(inputs, list | tuple) and not is_loader(inputs, model)
        self.latest: Any = None
        self.gives_logits = False

    def answer(self, batch: Any) -> Answer:
        self.latest = batch
        outputs = self._call(self._moved(batch))
        self.gives_logits = self.output is None and hasattr(outputs, "logits")
        scores = chosen_output(
            tuple(outputs) if isinstance(outputs, list) else outputs, self.output
        )
        answer = answer_of(scores.clone() if is_tensor(scores) else scores)
        return answer._replace(features=self.tap.take())

    def kind_of(self, scores: Array) -> str | None:
        """Values from 0 to 1 may be small logits too: they are if a linear layer gave them."""
        if self.gives_logits or beyond_probabilities(scores):
            return "logits"
        if add_up(scores):
            return None
        linear = [each for each in self.model.modules() if is_loaded(each, "torch.nn", "Linear")]
        if not linear:
            return None
        given: list[Any] = []
        with linear[-1].register_forward_hook(lambda _, __, out: given.append(out.clone())):
            again = self.answer(self.latest).scores.ravel()
        same = given and np.array_equal(answer_of(given[-1].flatten()).scores.ravel(), again)
        return "logits" if same else None

    def _call(self, batch: Any) -> Any:
        if isinstance(batch, Arguments):
            return self.model(*batch)
        if not isinstance(batch, Mapping):
            return self.model(batch)
        required = required_arguments(self.model)
        if len(required) == 1 and required[0] not in batch:
            keys = [key for key in INPUT_KEYS if key in batch] or list(batch)
            whole = required[0] in WHOLE_BATCH or len(keys) > 1
            return self.model(batch if whole else batch[keys[0]])
        parameters = inspect.signature(self.model.forward).parameters
        named = {name: batch[name] for name in batch if name in parameters and name != "labels"}
        return self.model(**named or batch)

    def _moved(self, batch: Any, inner: bool = False) -> Any:
        """As tensors on the module's device, with fractions in its precision."""
        if isinstance(batch, Mapping):
            return {name: self._moved(values, True) for name, values in batch.items()}
        if isinstance(batch, Arguments):
            return Arguments(self._moved(values, True) for values in batch)
        if isinstance(batch, list | tuple) and is_tensor(batch[0]):
            if not self.row_by_row or len({each.shape for each in batch}) > 1:
                return [self._moved(each) for each in batch]
            batch = self.torch.stack(list(batch))
        if not is_tensor(batch):
            try:
                batch = self.torch.from_numpy(np.array(batch))
            except (TypeError, ValueError):
                if inner or self.classes is None:
                    return batch  # the module may take texts, or objects of its own
                raise InputError(
                    "A Hugging Face model takes tensors. For texts or images, pass its pipeline."
                ) from None
        return batch.to(self.device, self.dtype if batch.is_floating_point() else None)
