"""ONNX models, run by ONNX Runtime."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.base.tensors import is_loaded
from bordercase.models.decisions import agreement, decided_names, infer_classes, is_among
from bordercase.models.onnx_inputs import InputSpec, PixelScaling, input_feed
from bordercase.models.outputs import (
    ModelOutput,
    as_output,
    beyond_probabilities,
    concatenated,
    mean_pooled,
    multi_label_error,
    output_name,
    regression_error,
    sum_to_one,
)
from bordercase.models.scorer import Scorer, ScorerOptions
from bordercase.schema.classes import as_classes

# The names that sklearn-onnx gives the predicted class, the list of classes and a regression.
LABEL, CLASSES, REGRESSION = ("label", "output_label"), "class_labels", "variable"
# Files in which Python libraries save a model. Most are pickles, which run code when they are read.
PYTHON_MODELS = (".joblib", ".pkl", ".pickle", ".pt", ".pth", ".json", ".ubj", ".txt", ".cbm")
# The least share of rows in which the largest margin is the predicted class. Ties take the rest.
MIN_AGREEMENT = 0.8
# Inputs times plus and minus these show outputs that the rows at hand do not: logits beyond 0 to 1,
# and the classes on both sides of a linear boundary.
LOGIT_PROBE, CLASS_PROBE = 10, 1000


def is_onnx(model: Any) -> bool:
    return (
        isinstance(model, str | os.PathLike | bytes)
        or is_loaded(model, "onnx", "ModelProto")
        or is_loaded(model, "onnxruntime", "InferenceSession")
    )


class OnnxScorer(Scorer):
    takes_images = True

    def __init__(
        self, model: Any, options: ScorerOptions, pixels: PixelScaling | None = None
    ) -> None:
        if options.layer is True:
            raise InputError(
                "An ONNX model shows only its outputs, so features=True cannot reach its last "
                "layer. Export the embedding as an output too, and give that output's name."
            )
        super().__init__(_session(model), options)
        self.specs, self.pixels = [InputSpec.of(each) for each in self.model.get_inputs()], pixels
        self.fixed_rows = next((spec.rows for spec in self.specs if spec.rows), None)
        self.latest: dict[str, Array] = {}
        types, layer = {each.name: each.type for each in self.model.get_outputs()}, options.layer
        if list(types) == [REGRESSION]:
            raise regression_error("its only output is a number to predict")
        if layer is not None and layer not in types:
            raise InputError(f"The model has no output {layer!r}, only {listed(types)}.")
        scored = [name for name, kind in types.items() if "float" in kind or "double" in kind]
        if not (scored := [name for name in scored if name != layer]):
            raise InputError(f"None of the model's outputs, {listed(types)}, holds scores.")
        self.output = output_name(scored, options.output)
        self.label = next((name for name in LABEL if name in types), None)
        self.asked = [name for name in (self.output, layer, self.label, CLASSES) if name in types]

    def score(self, batch: Any) -> ModelOutput:
        self.latest = input_feed(batch, self.specs, self.pixels)
        return self._output_for(self.latest)

    def kind_of(self, scores: Array) -> str | None:
        """A few logits may all lie between 0 and 1. On exaggerated inputs they no longer do."""
        if "logit" in self.output.lower() or beyond_probabilities(scores):
            return "logits"
        if sum_to_one(scores):
            return None
        if self.label and scores.shape[1] == 1 and all(spec.takes_text for spec in self.specs):
            return "logits"  # texts cannot be exaggerated, and sklearn-onnx gives a margin so
        probes = self._probes(LOGIT_PROBE)
        return "logits" if any(beyond_probabilities(probe.scores) for probe in probes) else None

    def finish(self, output: ModelOutput) -> ModelOutput:
        """The `label` output tells the classes that are not listed, and which way margins point."""
        if output.decisions is None:
            return output
        if output.classes is None:
            output = output._replace(classes=output.columns or self._unlisted_classes(output))
        if _is_mirrored(output.scores):
            sign = 1 if agreement(output, output.classes) > 0.5 else -1
            return output._replace(scores=output.scores * (sign / 2))
        margins = output.scores.shape[1] > 1 and beyond_probabilities(output.scores)
        if margins and agreement(output, output.classes) < MIN_AGREEMENT:
            raise InputError(
                "The model's scores contradict the classes that it predicts, as one-against-one "
                "decisions do. Convert a model that gives one score for each class."
            )
        return output

    def _unlisted_classes(self, output: ModelOutput) -> list[Any]:
        given, seen, width = self.options.classes, decided_names(output), output.class_count
        if given is None and is_among(seen, known := self.options.known_classes):
            given = known if len(known) == width else None
        if len(seen) < width and not is_among(seen, given):
            output = concatenated([output, *self._probes(CLASS_PROBE)])
        names = infer_classes(output, given, use_scores=not _is_mirrored(output.scores))
        if len(seen) == width:
            self.classes = names  # a later call may have too few rows to tell
        if None not in names:
            return names
        if given is None or not is_among(seen, names):
            raise InputError(
                f"The model does not list its {width} classes, and predicts only {listed(seen)} "
                "here. Name all, in order and as the model does, with classes= (--classes)."
            )
        return [
            new if own is None else own
            for own, new in zip(names, as_classes(given, width), strict=True)
        ]

    def _probes(self, scale: int) -> Iterator[ModelOutput]:
        for factor in (scale, -scale):
            feed = {n: v * factor if v.dtype.kind == "f" else v for n, v in self.latest.items()}
            with suppress(InputError):
                yield self._output_for(feed)

    def _output_for(self, feed: dict[str, Array]) -> ModelOutput:
        outputs = self._run(feed)
        labels, features = outputs.get(self.label), outputs.get(self.options.layer)
        if labels is not None and labels.size > len(labels):
            raise multi_label_error("it predicts several labels for each row")
        return as_output(outputs[self.output])._replace(
            decisions=None if labels is None else labels.ravel(),
            features=None if features is None else mean_pooled(features),
        )

    def _run(self, feed: dict[str, Array]) -> dict[str | None, Any]:
        """A model that takes a fixed number of rows gets the last of them repeated."""
        rows = len(next(iter(feed.values())))
        size, parts = self.fixed_rows or rows, []
        for start in range(0, rows, size):
            some = (
                np.arange(start, start + size).clip(max=rows - 1)
                if self.fixed_rows
                else slice(None)
            )
            try:
                parts.append(self.model.run(self.asked, {n: v[some] for n, v in feed.items()}))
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
                raise multi_label_error("it has a table of scores for each of several targets")
        return outputs


def _is_mirrored(scores: Array) -> bool:
    """sklearn-onnx spreads one margin over two columns, and an SVC's the wrong way round."""
    return scores.shape[1] == 2 and np.array_equal(scores[:, 0], -scores[:, 1])


def _session(model: Any) -> Any:
    if is_loaded(model, "onnxruntime", "InferenceSession"):
        return model
    named = isinstance(model, str | os.PathLike)
    if named and Path(model).suffix.lower() in PYTHON_MODELS:
        raise InputError(
            f"{model} is not an ONNX file, which is the only kind that is opened by its path. "
            "Load the model in Python, and pass it to Predictions.from_model or to explain."
        )
    try:
        import onnxruntime
    except ImportError:
        raise InputError(
            "Running an ONNX model needs ONNX Runtime. Install bordercase with its onnx extra, "
            "or run: pip install onnxruntime"
        ) from None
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
