"""PyTorch modules: run without training them, with the features that a layer gives."""

import inspect
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from difflib import get_close_matches
from importlib import import_module
from itertools import chain
from typing import Any

import numpy as np

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.base.tensors import is_loaded, is_tensor, to_numpy
from bordercase.models.data_loaders import is_loader, required_arguments
from bordercase.models.inputs import ITEM_KEYS, PositionalInputs
from bordercase.models.outputs import (
    ModelOutput,
    as_output,
    beyond_probabilities,
    mean_pooled,
    multi_label_error,
    regression_error,
    select_output,
    sum_to_one,
)
from bordercase.models.scorer import Scorer, ScorerOptions

# Where a batch is a dict and `forward` takes one argument: the keys that are likely to be it,
# and the names of an argument that is the whole dict.
INPUT_KEYS = (*ITEM_KEYS, "x", "input", "inputs", "data", "features")
WHOLE_BATCH = ("batch", "sample")
# The kinds of layer that a classifier ends in.
LAST_LAYERS = ("Linear", "Conv1d", "Conv2d", "Conv3d")


class TorchScorer(Scorer):
    def __init__(self, model: Any, inputs: Any, options: ScorerOptions) -> None:
        super().__init__(model, options)
        self.torch, self.extractor = import_module("torch"), FeatureExtractor(model, options.layer)
        self.running = self.extractor.running
        held = list(chain(model.parameters(), model.buffers()))
        self.device = held[0].device if held else None
        self.dtype = next((each.dtype for each in held if each.is_floating_point()), None)
        self.classes = configured_classes(model)
        self.row_by_row = isinstance(inputs, list | tuple) and not is_loader(inputs, model)
        self.latest: Any = None

    def score(self, batch: Any) -> ModelOutput:
        self.latest = batch
        outputs = self._call(self._to_device(batch))
        self.gives_logits = self.options.output is None and hasattr(outputs, "logits")
        scores = select_output(
            tuple(outputs) if isinstance(outputs, list) else outputs, self.options.output
        )
        output = as_output(scores.clone() if is_tensor(scores) else scores)
        return output._replace(features=self.extractor.take())

    def kind_of(self, scores: Array) -> str | None:
        """Values from 0 to 1 may be small logits too: they are if a linear layer gave them."""
        if self.gives_logits or beyond_probabilities(scores):
            return "logits"
        if sum_to_one(scores):
            return None
        linear = [each for each in self.model.modules() if is_loaded(each, "torch.nn", "Linear")]
        if not linear:
            return None
        given: list[Any] = []
        with linear[-1].register_forward_hook(lambda _, __, out: given.append(out.clone())):
            again = self.score(self.latest).scores.ravel()
        same = given and np.array_equal(as_output(given[-1].flatten()).scores.ravel(), again)
        return "logits" if same else None

    def _call(self, batch: Any) -> Any:
        if isinstance(batch, PositionalInputs):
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

    def _to_device(self, batch: Any, inner: bool = False) -> Any:
        """As tensors on the module's device, with fractions in its precision."""
        if isinstance(batch, Mapping):
            return {name: self._to_device(values, True) for name, values in batch.items()}
        if isinstance(batch, PositionalInputs):
            return PositionalInputs(self._to_device(values, True) for values in batch)
        if isinstance(batch, list | tuple) and is_tensor(batch[0]):
            if not self.row_by_row or len({each.shape for each in batch}) > 1:
                return [self._to_device(each) for each in batch]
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


class FeatureExtractor:
    """Collects a layer's output for each call of its model, as one vector a row.

    With `layer=True` it is the input of the linear or convolutional layer that is called last.
    """

    def __init__(self, model: Any, layer: Any) -> None:
        self.model, self.name = model, layer
        self.layers = [] if layer is None else _find_layers(model, layer)
        self.latest: Any = None
        self.calls: list[Array] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        """No gradients and eval mode. Each submodule gets its own mode back, even on an error."""
        modes = [(module, getattr(module, "training", False)) for module in self.model.modules()]
        with ExitStack() as stack:
            stack.enter_context(import_module("torch").no_grad())
            stack.callback(_restore_modes, modes)
            if any(training for _, training in modes):
                with suppress(NotImplementedError):  # torch.export has fixed the mode
                    self.model.eval()
            for layer in self.layers:
                hook = self._on_layer_input if self.name is True else self._on_layer_output
                stack.enter_context(layer.register_forward_hook(hook))
            if self.layers:
                stack.enter_context(
                    self.model.register_forward_hook(self._on_model_output, with_kwargs=True)
                )
            yield

    def take(self) -> Array | None:
        """The features of the calls since it was last asked."""
        calls, self.calls = self.calls, []
        return np.concatenate(calls) if calls else None

    def _on_layer_input(self, layer: Any, arguments: Any, output: Any) -> None:
        self.latest = arguments[0] if arguments else None

    def _on_layer_output(self, layer: Any, arguments: Any, output: Any) -> None:
        while not is_tensor(output):
            output = next(iter(output.values() if isinstance(output, Mapping) else output))
        self.latest = output.clone()  # the next layer may overwrite it

    def _on_model_output(
        self, model: Any, arguments: Any, named: Mapping[str, Any], output: Any
    ) -> None:
        values, self.latest = self.latest, None
        if values is None:
            raise InputError(f"The model never calls the layer {self.name!r}. Name another.")
        values, mask = values.float(), named.get("attention_mask")
        if values.ndim == 3 and mask is not None and mask.shape == values.shape[:2]:
            values = (values * mask[:, :, None]).sum(1) / mask.sum(1, keepdim=True)
        channels_first = any(is_loaded(each, "torch.nn", "Conv1d") for each in model.modules())
        self.calls.append(mean_pooled(to_numpy(values), channels_first))


def configured_classes(model: Any) -> list[str] | None:
    """The classes that a Hugging Face model names. A name that two share gets their numbers."""
    config = getattr(model, "config", None)
    problem, names = getattr(config, "problem_type", None), getattr(config, "id2label", None)
    if problem in ("regression", "multi_label_classification"):
        sign = f"its problem_type is {problem!r}"
        raise regression_error(sign) if problem == "regression" else multi_label_error(sign)
    if not names:
        return None
    times = Counter(names.values())
    return [name if times[name] == 1 else f"{name} ({n})" for n, name in sorted(names.items())]


def _restore_modes(modes: list[tuple[Any, bool]]) -> None:
    for module, training in modes:  # parents come first, and `train` sets their children too
        if getattr(module, "training", training) != training:
            module.train(training)


def _find_layers(model: Any, layer: Any) -> list[Any]:
    if is_loaded(model, "torch.jit", "ScriptModule"):
        raise InputError("The layers of a TorchScript module cannot be watched. Pass an array.")
    layers = dict(model.named_modules(remove_duplicate=False))
    if layer is True:
        kinds = tuple(getattr(import_module("torch").nn, kind) for kind in LAST_LAYERS)
        if not (last := [each for each in model.modules() if isinstance(each, kinds)]):
            raise InputError("features=True needs a linear or convolutional layer. Name another.")
        return last
    found = layers.get(layer) if isinstance(layer, str) else layer
    if not any(found is each for each in layers.values()):
        names = [name for name in layers if name]
        close = get_close_matches(str(layer), names) or names[-8:]
        raise InputError(
            f"The model has no layer {layer!r}. Among its layers are {listed(close, 8)}."
        )
    return [found]
