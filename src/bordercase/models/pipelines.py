"""Hugging Face's classification pipelines."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from typing import Any

import numpy as np

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError
from bordercase.base.tensors import to_numpy
from bordercase.models.layers import Tap
from bordercase.models.outputs import answer_of
from bordercase.models.scorer import Answer, Scorer, Wanted, multi_label, regression

# Rows that go through the model together, out of a batch that is sorted by length to pad less.
TOGETHER, PIPELINE_BATCH = 16, 128
# A tokenizer that states no limit has a huge one.
NO_LIMIT = 1_000_000


def configured_classes(model: Any) -> list[str] | None:
    """The classes that a Hugging Face model names. A name that two share gets their numbers."""
    config = getattr(model, "config", None)
    problem, names = getattr(config, "problem_type", None), getattr(config, "id2label", None)
    if problem in ("regression", "multi_label_classification"):
        sign = f"its problem_type is {problem!r}"
        raise regression(sign) if problem == "regression" else multi_label(sign)
    if not names:
        return None
    times = Counter(names.values())
    return [name if times[name] == 1 else f"{name} ({n})" for n, name in sorted(names.items())]


class Pipeline(Scorer):
    batch_size = PIPELINE_BATCH

    def __init__(self, pipeline: Any, wanted: Wanted) -> None:
        self.pipeline, self.tap = pipeline, Tap(pipeline.model, wanted.layer)
        self.running = self._running
        kinds = " ".join(kind.__name__ for kind in type(pipeline).__mro__)
        if "ClassificationPipeline" not in kinds or "TokenClassification" in kinds:
            raise InputError(
                f"A {type(pipeline).__name__} does not give each input one class. Pass a "
                "text-classification, image-classification or zero-shot pipeline."
            )
        tokenizer, self.zero_shot = pipeline.tokenizer, "ZeroShot" in kinds
        pads = tokenizer is None or None not in (
            tokenizer.pad_token_id,
            getattr(pipeline.model.config, "pad_token_id", None),
        )
        self.options: dict[str, Any] = {"batch_size": TOGETHER if pads else 1}
        if self.zero_shot:
            if wanted.classes is None or wanted.layer is not None:
                raise InputError("A zero-shot pipeline needs classes=, and gives no features.")
            self.classes = self.options["candidate_labels"] = list(wanted.classes)
            return
        self.classes = configured_classes(pipeline.model)
        self.options |= {"top_k": len(self.classes or ()), "function_to_apply": "none"}
        if "TextClassification" in kinds:
            self.options |= _truncation(pipeline)

    def answer(self, batch: Any) -> Answer:
        if hasattr(batch, "columns") or isinstance(batch, Mapping):
            raise InputError("A pipeline takes texts or images. Pass one column of the table.")
        inputs = [
            str(each) if isinstance(each, str | PathLike) else each for each in to_numpy(batch)
        ]
        if any(isinstance(each, float | None) for each in inputs):
            raise InputError("An input of the pipeline is missing. Fill it in or drop the row.")
        order = np.argsort([len(each) if isinstance(each, str) else 0 for each in inputs])
        rows = self.pipeline([inputs[at] for at in order], **self.options)
        if isinstance(rows[0], list):
            rows = [{each["label"]: each["score"] for each in row} for row in rows]
        answer = answer_of(rows)
        columns = {name: column for column, name in enumerate(answer.names or ())}
        back, features = np.argsort(order), self.tap.take()
        scores = answer.scores[back][:, [columns[name] for name in self.classes]]
        return Answer(scores, features=None if features is None else features[back])

    def kind_of(self, scores: Array) -> str | None:
        return None if self.zero_shot else "logits"

    @contextmanager
    def _running(self) -> Iterator[None]:
        """Meanwhile the pipeline answers with the names that tell all its classes apart."""
        config = self.pipeline.model.config
        names = getattr(config, "id2label", None)
        try:
            config.id2label = names if self.zero_shot else dict(enumerate(self.classes))
            with self.tap.running():
                yield
        finally:
            config.id2label = names


def _truncation(pipeline: Any) -> dict[str, Any]:
    """A text that is too long for the model is cut, unless the pipeline says otherwise."""
    options: dict[str, Any] = {"truncation": True}
    positions = getattr(pipeline.model.config, "max_position_embeddings", 0)
    if pipeline.tokenizer.model_max_length > NO_LIMIT and positions > 2:
        options["max_length"] = positions - 2  # RoBERTa keeps two for itself
    own = getattr(pipeline, "_preprocess_params", {})
    return {name: value for name, value in options.items() if name not in own}
