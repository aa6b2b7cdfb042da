"""Any callable as a model."""

from typing import Any

from bordercase.base.arrays import Array
from bordercase.models.outputs import answer_of, chosen_output
from bordercase.models.scorer import Answer, Scorer, Wanted
from bordercase.rows.pandas_index import in_order, index_of, is_numbering


class Function(Scorer):
    def __init__(self, model: Any, wanted: Wanted) -> None:
        self.model, self.output, self.gives_logits = model, wanted.output, False
        self.classes = getattr(getattr(model, "__self__", model), "classes_", None)

    def answer(self, batch: Any) -> Answer:
        outputs = self.model(batch)
        self.gives_logits = self.output is None and hasattr(outputs, "logits")
        scores, index = chosen_output(outputs, self.output), index_of(batch)
        if index is not None and (own := index_of(scores)) is not None and not is_numbering(own):
            scores = in_order(scores, index, "the model's output")
        return answer_of(scores)

    def kind_of(self, scores: Array) -> str | None:
        return "logits" if self.gives_logits else None
