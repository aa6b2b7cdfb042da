"""The interface behind which every framework's model stands, and its form for a plain function."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from typing import Any, NamedTuple

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError
from bordercase.models.inputs import InputBatch
from bordercase.models.outputs import ModelOutput, as_output, concatenated, select_output
from bordercase.rows.pandas_index import in_order, index_of, is_numbering


class ScorerOptions(NamedTuple):
    """What the user said about a model."""

    classes: Any = None
    layer: Any = None  # that gives the features; True for what enters the last layer
    output: Any = None  # that holds the scores
    kind: str | None = None
    needs_decisions: bool = True  # not where the user gives a threshold or the decisions
    known_classes: Any = None  # a tree's, for a model that has to be told its classes


class Scorer(ABC):
    """A model that gives scores and decisions for a batch. It is made once and called often."""

    classes: Any = None  # the model's own, in the order of its scores
    input_columns: Any = ()  # the names of the columns that it was fitted to, if it knows them
    batch_size: int | None = None  # None leaves it to the inputs
    gives_logits = False  # whether that is known without a look at the scores
    takes_images = False  # whether it takes a PIL image wherever it takes an image's path
    # What `score` must be called within, such as PyTorch's eval mode.
    running: Callable[[], AbstractContextManager[Any]] = nullcontext

    def __init__(self, model: Any, options: ScorerOptions) -> None:
        self.model, self.options = model, options

    @abstractmethod
    def score(self, batch: Any) -> ModelOutput:
        """The model's output for one batch."""

    def with_options(self, **changes: Any) -> "Scorer":
        """The same model, with some of the options changed."""
        changed = copy(self)
        changed.options = self.options._replace(**changes)
        return changed

    def encoded_columns(self) -> set[Any]:
        """The inputs' columns, by name or position, that the model is known to read as codes."""
        return set()

    def kind_of(self, scores: Array) -> str | None:
        """What all its scores are, or None if their values must tell."""
        return "logits" if self.gives_logits else None

    def finish(self, output: ModelOutput) -> ModelOutput:
        """The output for all rows, with what only all of them together can tell."""
        return output

    def score_all(
        self, batches: Iterable[InputBatch], advance: Callable[[float], None] = lambda rows: None
    ) -> ModelOutput:
        """The checked output for all batches. `advance` is told how many rows each one had."""
        outputs: list[ModelOutput] = []
        with self.running():
            for inputs, rows in batches:
                output = self.score(inputs)
                outputs.append(_in_columns_of(outputs[0] if outputs else output, output, rows))
                advance(rows)
            if not outputs:
                raise InputError("There are no rows in the inputs.")
            whole = concatenated(outputs)
            kind = self.options.kind or self.kind_of(whole.scores)
        return self.finish(whole._replace(classes=self.classes, kind=kind))


class FunctionScorer(Scorer):
    """Any callable from a batch of inputs to their scores."""

    def __init__(self, model: Any, options: ScorerOptions) -> None:
        super().__init__(model, options)
        self.classes = getattr(getattr(model, "__self__", model), "classes_", None)

    def score(self, batch: Any) -> ModelOutput:
        outputs = self.model(batch)
        self.gives_logits = self.options.output is None and hasattr(outputs, "logits")
        scores, index = select_output(outputs, self.options.output), index_of(batch)
        if index is not None and (own := index_of(scores)) is not None and not is_numbering(own):
            scores = in_order(scores, index, "the model's output")
        return as_output(scores)


def _in_columns_of(first: ModelOutput, output: ModelOutput, rows: int) -> ModelOutput:
    """With scores of its own, since a model may write the next batch's into the same array."""
    if output.scores.shape != (rows, first.scores.shape[1]):
        raise InputError(
            f"The model gave scores of the shape {output.scores.shape} for {rows} inputs. "
            "It must give one row of scores for each input, all equally long."
        )
    if output.columns == first.columns:
        return output._replace(scores=output.scores.copy())
    own, wanted = output.columns or [], first.columns or []
    if set(own) != set(wanted):
        raise InputError("The model names other classes in one batch than in another.")
    return output._replace(scores=output.scores[:, [own.index(name) for name in wanted]])
