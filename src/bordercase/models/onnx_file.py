"""ONNX models, run by ONNX Runtime."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.base.tensors import is_loaded
from bordercase.models.layers import pooled
from bordercase.models.onnx_classes import as_predicted, names_by_winners
from bordercase.models.onnx_inputs import Pixels, Port, feeds_of
from bordercase.models.outputs import answer_of, output_name
from bordercase.models.scorer import (
    Answer,
    Scorer,
    Wanted,
    add_up,
    beyond_probabilities,
    multi_label,
    regression,
)

# The names that sklearn-onnx gives the predicted class, the list of classes and a regression.
PREDICTED, CLASSES, REGRESSION = ("label", "output_label"), "class_labels", "variable"


def is_onnx(model: Any) -> bool:
    return (
        isinstance(model, str | os.PathLike | bytes)
        or is_loaded(model, "onnx", "ModelProto")
        or is_loaded(model, "onnxruntime", "InferenceSession")
    )


class Onnx(Scorer):
    def __init__(self, model: Any, wanted: Wanted, pixels: Pixels | None = None) -> None:
        self.session, self.pixels, self.wanted = _session(model), pixels, wanted
        self.ports = [Port.of(each) for each in self.session.get_inputs()]
        self.latest: dict[str, Array] = {}
        self.fixed = next((port.rows for port in self.ports if port.rows), None)
        types = {each.name: each.type for each in self.session.get_outputs()}
        if list(types) == [REGRESSION]:
            raise regression("its only output is a number to predict")
        if wanted.layer is not None and wanted.layer not in types:
            raise InputError(f"The model has no output {wanted.layer!r}, only {listed(types)}.")
        scored = [name for name, kind in types.items() if "float" in kind or "double" in kind]
        if not (scored := [name for name in scored if name != wanted.layer]):
            raise InputError(f"None of the model's outputs, {listed(types)}, holds scores.")
        self.output = output_name(scored, wanted.output)
        self.predicted = next((name for name in PREDICTED if name in types), None)
        self.asked = [n for n in (self.output, wanted.layer, self.predicted, CLASSES) if n in types]

    def answer(self, batch: Any) -> Answer:
        self.latest = feeds_of(batch, self.ports, self.pixels)
        outputs = self._run(self.latest)
        predicted = outputs.get(self.predicted)
        if predicted is not None and predicted.size > len(predicted):
            raise multi_label("it predicts several labels for each row")
        features = outputs.get(self.wanted.layer)
        return answer_of(outputs[self.output])._replace(
            features=None if features is None else pooled(features),
            predicted=None if predicted is None else predicted.ravel(),
        )

    def kind_of(self, scores: Array) -> str | None:
        """A few logits may all lie between 0 and 1. On exaggerated inputs they no longer do."""
        if "logit" in self.output.lower() or beyond_probabilities(scores):
            return "logits"
        if self.predicted or add_up(scores):
            return None
        for factor in (10, -10):
            feeds = {n: v * factor if v.dtype.kind == "f" else v for n, v in self.latest.items()}
            with suppress(InputError):
                if beyond_probabilities(answer_of(self._run(feeds)[self.output]).scores):
                    return "logits"
        return None

    def finished(self, whole: Answer) -> Answer:
        if whole.predicted is None or (width := whole.scores.shape[1]) == 1:
            return whole
        if self.classes is None:
            self.classes = whole.names or names_by_winners(whole, self.wanted.classes)
        known = next(n for n in (self.classes, self.wanted.classes, range(width)) if n is not None)
        return as_predicted(whole, known)

    def _run(self, feeds: dict[str, Array]) -> dict[str | None, Any]:
        """A model that takes a fixed number of rows gets the last of them repeated."""
        rows = len(next(iter(feeds.values())))
        size, parts = self.fixed or rows, []
        for start in range(0, rows, size):
            some = np.arange(start, start + size).clip(max=rows - 1) if self.fixed else slice(None)
            try:
                parts.append(self.session.run(self.asked, {n: v[some] for n, v in feeds.items()}))
            except Exception as error:  # ONNX Runtime's errors have no closer base class
                raise InputError(f"The model cannot run on these inputs: {_brief(error)}") from None
        outputs: dict[str | None, Any] = {}
        for name, each in zip(self.asked, zip(*parts, strict=True), strict=True):
            if name == CLASSES:
                self.classes = each[0].ravel()
            elif not isinstance(each[0], list):
                outputs[name] = np.concatenate(
                    [part.reshape(1, -1) if size == 1 and part.ndim < 2 else part for part in each]
                )[:rows]
            elif isinstance(each[0][0], dict):
                outputs[name] = [row for part in each for row in part][:rows]
            else:
                raise multi_label("it has a table of scores for each of several targets")
        return outputs


def _session(model: Any) -> Any:
    if is_loaded(model, "onnxruntime", "InferenceSession"):
        return model
    try:
        import onnxruntime
    except ImportError:
        raise InputError(
            "Running an ONNX model needs ONNX Runtime. Install bordercase with its onnx extra, "
            "or run: pip install onnxruntime"
        ) from None
    named = isinstance(model, str | os.PathLike)
    if named and not Path(model).is_file():
        raise InputError(f"{model} cannot be read: there is no such ONNX file.")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # its errors are raised too
    source = model.SerializeToString() if hasattr(model, "SerializeToString") else model
    try:
        return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    except Exception as error:
        name = model if named else "The model"
        raise InputError(f"{name} cannot be opened as an ONNX model: {_brief(error)}") from None


def _brief(error: Exception) -> str:
    return " ".join(str(error).split(" : ")[-1].split())
