"""The boosters of XGBoost's and LightGBM's own interfaces, which have no `predict_proba`."""

import json
from importlib import import_module
from typing import Any

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError
from bordercase.base.tensors import is_loaded, to_numpy
from bordercase.models.batches import columns_named
from bordercase.models.estimators import AGAINST_THE_REST, ESTIMATOR_BATCH
from bordercase.models.outputs import answer_of
from bordercase.models.scorer import Answer, Scorer, multi_label, regression

XGBOOST_PROBABILITIES = ("binary:logistic", "reg:logistic", "multi:softprob")
XGBOOST_LOGITS = ("binary:logitraw", "multi:softmax")
LIGHTGBM_PROBABILITIES = ("binary", "multiclass", "cross_entropy", *AGAINST_THE_REST)


class XGBoostBooster(Scorer):
    batch_size = ESTIMATOR_BATCH

    def __init__(self, model: Any) -> None:
        learner = json.loads(model.save_config())["learner"]
        self.model, self.objective = model, learner["objective"]["name"]
        if self.objective not in XGBOOST_PROBABILITIES + XGBOOST_LOGITS:
            raise _no_classifier(self.objective)
        if int(learner["learner_model_param"].get("num_target", 1)) > 1:
            raise multi_label("the booster was trained on several targets")

    def answer(self, batch: Any) -> Answer:
        if not is_loaded(batch, "xgboost", "DMatrix"):
            names = self.model.feature_names
            batch = import_module("xgboost").DMatrix(
                columns_named(to_numpy(batch), names or ()),
                feature_names=None if hasattr(batch, "columns") else names,
                enable_categorical=True,
            )
        return answer_of(self.model.predict(batch, output_margin=self.objective in XGBOOST_LOGITS))

    def kind_of(self, scores: Array) -> str | None:
        return "logits" if self.objective in XGBOOST_LOGITS else None


class LightGBMBooster(Scorer):
    batch_size = ESTIMATOR_BATCH

    def __init__(self, model: Any) -> None:
        self.model = model
        self.objective = model.dump_model(num_iteration=1).get("objective", "custom").split()[0]
        if self.objective not in LIGHTGBM_PROBABILITIES:
            raise _no_classifier(self.objective)

    def answer(self, batch: Any) -> Answer:
        scores = self.model.predict(columns_named(to_numpy(batch), self.model.feature_name()))
        if self.objective in AGAINST_THE_REST:
            scores /= scores.sum(axis=1, keepdims=True)
        return answer_of(scores)


def _no_classifier(objective: str) -> InputError:
    if objective.startswith(("binary", "rank", "lambdarank", "custom")):
        return InputError(
            f"A booster with the objective {objective!r} gives no probabilities of classes. "
            "Pass a function from a batch of inputs to their scores."
        )
    return regression(f"the booster's objective is {objective!r}")
