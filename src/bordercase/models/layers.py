"""A PyTorch module run without training it, and the features that one of its layers gives."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from difflib import get_close_matches
from importlib import import_module
from typing import Any

import numpy as np

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.base.tensors import is_loaded, is_tensor, to_numpy


class Tap:
    """Collects a layer's output for each call of its model, as one vector a row."""

    def __init__(self, model: Any, layer: Any) -> None:
        self.model, self.name = model, layer
        self.layer = None if layer is None else _layer_of(model, layer)
        self.latest: Any = None
        self.calls: list[Array] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        """No gradients and eval mode. Each submodule gets its own mode back, even on an error."""
        modes = [(module, getattr(module, "training", False)) for module in self.model.modules()]
        with ExitStack() as stack:
            stack.enter_context(import_module("torch").no_grad())
            stack.callback(_restore, modes)
            if any(training for _, training in modes):
                with suppress(NotImplementedError):  # torch.export has fixed the mode
                    self.model.eval()
            if self.layer is not None:
                stack.enter_context(self.layer.register_forward_hook(self._note))
                stack.enter_context(self.model.register_forward_hook(self._keep, with_kwargs=True))
            yield

    def take(self) -> Array | None:
        """The features of the calls since it was last asked."""
        calls, self.calls = self.calls, []
        return np.concatenate(calls) if calls else None

    def _note(self, layer: Any, arguments: Any, output: Any) -> None:
        while not is_tensor(output):
            output = next(iter(output.values() if isinstance(output, Mapping) else output))
        self.latest = output.clone()  # the next layer may overwrite it

    def _keep(self, model: Any, arguments: Any, named: Mapping[str, Any], output: Any) -> None:
        values, self.latest = self.latest, None
        if values is None:
            raise InputError(f"The model never calls the layer {self.name!r}. Name another.")
        values, mask = values.float(), named.get("attention_mask")
        if values.ndim == 3 and mask is not None and mask.shape == values.shape[:2]:
            values = (values * mask[:, :, None]).sum(1) / mask.sum(1, keepdim=True)
        channels_first = any(is_loaded(each, "torch.nn", "Conv1d") for each in model.modules())
        self.calls.append(pooled(to_numpy(values), channels_first))


def pooled(values: Array, channels_first: bool = False) -> Array:
    """Maps averaged over their positions, and sequences over their steps."""
    if values.ndim == 3 and not channels_first and values.shape[2] > 1:
        return np.asarray(values.mean(axis=1))
    return np.asarray(values.mean(axis=tuple(range(2, values.ndim))) if values.ndim > 2 else values)


def _restore(modes: list[tuple[Any, bool]]) -> None:
    for module, training in modes:  # parents come first, and `train` sets their children too
        if getattr(module, "training", training) != training:
            module.train(training)


def _layer_of(model: Any, layer: Any) -> Any:
    if is_loaded(model, "torch.jit", "ScriptModule"):
        raise InputError("The layers of a TorchScript module cannot be watched. Pass an array.")
    layers = dict(model.named_modules(remove_duplicate=False))
    found = layers.get(layer) if isinstance(layer, str) else layer
    if not any(found is each for each in layers.values()):
        names = [name for name in layers if name]
        close = get_close_matches(str(layer), names) or names[-8:]
        raise InputError(
            f"The model has no layer {layer!r}. Among its layers are {listed(close, 8)}."
        )
    return found
