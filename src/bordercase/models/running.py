"""The scorer for a model, and its run over all batches."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bordercase.base.errors import InputError
from bordercase.base.tensors import is_loaded
from bordercase.models.batches import Feed
from bordercase.models.boosters import LightGBMBooster, XGBoostBooster
from bordercase.models.estimators import Estimator, check_no_regressor, is_estimator
from bordercase.models.functions import Function
from bordercase.models.modules import Module
from bordercase.models.onnx_file import Onnx, is_onnx
from bordercase.models.pipelines import Pipeline
from bordercase.models.scorer import Answer, Scorer, Wanted


def scorer_of(model: Any, inputs: Any, wanted: Wanted) -> Scorer:
    if isinstance(model, Scorer):
        return model
    if isinstance(model, type):
        raise InputError(f"{model.__name__} is a class. Pass a model that was made from it.")
    if is_onnx(model):
        return Onnx(model, wanted)
    if is_loaded(model, "transformers.pipelines.base", "Pipeline"):
        return Pipeline(model, wanted)
    if is_loaded(model, "torch.nn", "Module"):
        return Module(model, inputs, wanted)
    if wanted.layer is not None:
        raise InputError(
            f"features={wanted.layer!r} names a layer, but a {type(model).__name__} has none. "
            "Pass the features themselves, as an array."
        )
    if is_loaded(model, "xgboost", "Booster"):
        return XGBoostBooster(model)
    if is_loaded(model, "lightgbm", "Booster"):
        return LightGBMBooster(model)
    if is_estimator(model):
        return Estimator(model)
    method, owner = getattr(model, "__name__", ""), getattr(model, "__self__", None)
    if method in ("predict_proba", "decision_function") and is_estimator(owner):
        return Estimator(owner, method)
    if method == "predict" and is_estimator(owner):
        check_no_regressor(owner)
    if not callable(model):
        raise InputError(
            f"A {type(model).__name__} has no predict_proba and cannot be called. "
            "Pass a function from a batch of inputs to their scores."
        )
    return Function(model, wanted)


def answer_all(scorer: Scorer, feed: Feed, advance: Callable[[float], None]) -> Answer:
    answers: list[Answer] = []
    for batch in feed:
        answer = scorer.answer(batch.inputs)
        first = answers[0] if answers else answer
        if answer.scores.shape != (batch.rows, first.scores.shape[1]):
            raise InputError(
                f"The model gave scores of the shape {answer.scores.shape} for {batch.rows} "
                "inputs. It must give one row of scores for each input, all equally long."
            )
        answers.append(_in_columns_of(first, answer))
        advance(batch.rows)
    if not answers:
        raise InputError("There are no rows in the inputs.")
    scores, names, features, predicted = zip(*answers, strict=True)
    return scorer.finished(Answer(_joined(scores), names[0], _joined(features), _joined(predicted)))


def _in_columns_of(first: Answer, answer: Answer) -> Answer:
    """With scores of its own, since a model may write the next batch's into the same array."""
    if answer.names == first.names:
        return answer._replace(scores=answer.scores.copy())
    own, wanted = answer.names or [], first.names or []
    if set(own) != set(wanted):
        raise InputError("The model names other classes in one batch than in another.")
    return answer._replace(scores=answer.scores[:, [own.index(name) for name in wanted]])


def _joined(parts: tuple[Any, ...]) -> Any:
    return parts[0] if len(parts) == 1 or parts[0] is None else np.concatenate(parts)
