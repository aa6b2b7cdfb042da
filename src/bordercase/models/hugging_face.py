"""Hugging Face's classification pipelines."""

from collections import defaultdict
from collections.abc import Mapping
from copy import copy
from os import PathLike
from typing import Any

import numpy as np

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError
from bordercase.base.tensors import is_loaded, to_numpy
from bordercase.models.outputs import ModelOutput, as_output, multi_label_error
from bordercase.models.pytorch import FeatureExtractor, configured_classes
from bordercase.models.scorer import Scorer, ScorerOptions

# Rows that go through the model together.
FORWARD_BATCH = 16
# Texts among which those of equal length are looked for. More fill the forward batches better,
# and move the progress bar less often.
TEXT_BATCH = 512
# A tokenizer that states no limit has a huge one.
NO_LIMIT = 1_000_000


def pipeline_scorer(pipeline: Any, options: ScorerOptions) -> Scorer:
    kinds = " ".join(kind.__name__ for kind in type(pipeline).__mro__)
    if "ClassificationPipeline" not in kinds or "TokenClassification" in kinds:
        raise InputError(
            f"A {type(pipeline).__name__} does not give each input one class. Pass a "
            "text-classification, image-classification or zero-shot pipeline."
        )
    return (ZeroShotScorer if "ZeroShot" in kinds else PipelineScorer)(pipeline, options)


class PipelineScorer(Scorer):
    """The scores are the model's logits, and the decision is the pipeline's label."""

    gives_logits = True
    takes_images = True

    def __init__(self, pipeline: Any, options: ScorerOptions) -> None:
        super().__init__(pipeline, options)
        self.classes = configured_classes(pipeline.model)
        activation = pipeline._postprocess_params.get("function_to_apply")
        if getattr(activation, "value", activation) == "sigmoid" and len(self.classes) > 1:
            raise multi_label_error("the pipeline applies a sigmoid to each label's score")
        self.extractor = FeatureExtractor(pipeline.model, options.layer)
        self.running = self.extractor.running
        self.takes_text = is_loaded(
            pipeline, "transformers.pipelines", "TextClassificationPipeline"
        )
        self.batch_size = TEXT_BATCH if self.takes_text else None
        self.tokenizer_options = _tokenizer_options(pipeline) if self.takes_text else {}
        self.together = FORWARD_BATCH if self._can_batch() else 1
        # A copy of the pipeline that gives each row's logits beside its usual answer.
        self.with_logits = copy(pipeline)
        self.with_logits.postprocess = lambda outputs, **settings: (
            np.array(to_numpy(outputs["logits"][0])),
            pipeline.postprocess(outputs, **settings),
        )

    def score(self, batch: Any) -> ModelOutput:
        inputs = _pipeline_inputs(batch)
        groups, rows = self._equally_long(inputs), []
        for group in groups:
            some = [inputs[position] for position in group]
            rows += self.with_logits(some, batch_size=self.together, **self.tokenizer_options)
        back, features = np.argsort(np.concatenate(groups)), self.extractor.take()
        rows = [rows[position] for position in back]
        # A lone label is the pipeline's answer whatever its score, and so is no decision.
        decides = len(self.classes) > 1
        return ModelOutput(
            np.stack([logits for logits, _ in rows]),
            decisions=np.array([self._decision(*row) for row in rows]) if decides else None,
            features=None if features is None else features[back],
        )

    def _can_batch(self) -> bool:
        """Transformers batches texts only with a padding token, even if none needs padding."""
        if not self.takes_text:
            return self.model.image_processor is not None
        holders = (self.model.tokenizer, self.model.model.config)
        return all(getattr(each, "pad_token_id", None) is not None for each in holders)

    def _equally_long(self, inputs: list[Any]) -> list[list[int]]:
        """Positions in groups that need no padding, since padding changes many models' scores."""
        if not self.takes_text or self.together == 1 or len(inputs) == 1:
            return [list(range(len(inputs)))]
        groups = defaultdict(list)
        for position, text in enumerate(inputs):
            tokens = self.model.preprocess(text, **self.tokenizer_options)["input_ids"]
            groups[tokens.shape].append(position)
        return list(groups.values())

    def _decision(self, logits: Array, answer: Any) -> Any:
        """The pipeline's label. If two classes have that name, the one that scores higher."""
        best = max(answer, key=lambda each: each["score"]) if isinstance(answer, list) else answer
        label, top = best["label"] if isinstance(best, Mapping) else best, int(logits.argmax())
        return self.classes[top] if self.model.model.config.id2label[top] == label else label


class ZeroShotScorer(Scorer):
    """Nothing is batched, since an input's pairs with the classes would have to be padded."""

    takes_images = True

    def __init__(self, pipeline: Any, options: ScorerOptions) -> None:
        super().__init__(pipeline, options)
        classes = options.known_classes if options.classes is None else options.classes
        if classes is None or options.layer is not None:
            raise InputError("A zero-shot pipeline needs classes=, and gives no features.")
        if pipeline._postprocess_params.get("multi_label"):
            raise multi_label_error("the pipeline was made with multi_label=True")
        self.classes = list(classes)
        self.running = FeatureExtractor(pipeline.model, None).running

    def score(self, batch: Any) -> ModelOutput:
        rows = self.model(_pipeline_inputs(batch), candidate_labels=self.classes, batch_size=1)
        scores, columns, *_ = as_output(rows)
        order = [(columns or []).index(name) for name in self.classes]
        labels = [row[0]["label"] if isinstance(row, list) else row["labels"][0] for row in rows]
        return ModelOutput(scores[:, order], decisions=np.array(labels) if order[1:] else None)


def _pipeline_inputs(batch: Any) -> list[Any]:
    if hasattr(batch, "columns") or isinstance(batch, Mapping):
        raise InputError("A pipeline takes texts or images. Pass one column of the table.")
    inputs = [str(each) if isinstance(each, str | PathLike) else each for each in to_numpy(batch)]
    if any(isinstance(each, float | None) for each in inputs):
        raise InputError("An input of the pipeline is missing. Fill it in or drop the row.")
    return inputs


def _tokenizer_options(pipeline: Any) -> dict[str, Any]:
    """The pipeline's own. Unless they say otherwise, a text too long for the model is cut."""
    options: dict[str, Any] = {"truncation": True}
    positions = getattr(pipeline.model.config, "max_position_embeddings", 0)
    if pipeline.tokenizer.model_max_length > NO_LIMIT and positions > 2:
        options["max_length"] = positions - 2  # RoBERTa keeps two for itself
    return options | dict(pipeline._preprocess_params)
