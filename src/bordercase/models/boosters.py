"""The boosters of XGBoost's and LightGBM's own interfaces, which have no `predict_proba`."""

import json
from importlib import import_module
from typing import Any

from bordercase.base.errors import InputError
from bordercase.base.tensors import is_loaded, to_numpy
from bordercase.models.inputs import select_columns
from bordercase.models.outputs import ModelOutput, as_output, multi_label_error, regression_error
from bordercase.models.scikit_learn import ESTIMATOR_BATCH, ONE_VS_REST
from bordercase.models.scorer import Scorer, ScorerOptions

XGBOOST_PROBABILITIES = ("binary:logistic", "reg:logistic", "multi:softprob")
XGBOOST_LOGITS = ("binary:logitraw", "multi:softmax")
LIGHTGBM_PROBABILITIES = ("binary", "multiclass", "cross_entropy", *ONE_VS_REST)


class XGBoostScorer(Scorer):
    batch_size = ESTIMATOR_BATCH

    def __init__(self, model: Any, options: ScorerOptions) -> None:
        super().__init__(model, options)
        learner = json.loads(model.save_config())["learner"]
        self.objective = learner["objective"]["name"]
        if self.objective not in XGBOOST_PROBABILITIES + XGBOOST_LOGITS:
            raise _no_classifier(self.objective)
        if int(learner["learner_model_param"].get("num_target", 1)) > 1:
            raise multi_label_error("the booster was trained on several targets")
        self.gives_logits = self.objective in XGBOOST_LOGITS
        # After early stopping, a booster still holds the rounds that came after its best one.
        # A linear booster has no rounds to leave out. 0 stands for all.
        best, self.rounds = model.attr("best_iteration"), 0
        if best is not None and learner["gradient_booster"]["name"] != "gblinear":
            self.rounds = min(int(best) + 1, model.num_boosted_rounds())

    def score(self, batch: Any) -> ModelOutput:
        if not is_loaded(batch, "xgboost", "DMatrix"):
            names = self.model.feature_names
            batch = import_module("xgboost").DMatrix(
                select_columns(to_numpy(batch), names or ()),
                feature_names=None if hasattr(batch, "columns") else names,
                enable_categorical=True,
            )
        scores = self.model.predict(
            batch, output_margin=self.gives_logits, iteration_range=(0, self.rounds)
        )
        return as_output(scores)


class LightGBMScorer(Scorer):
    batch_size = ESTIMATOR_BATCH

    def __init__(self, model: Any, options: ScorerOptions) -> None:
        super().__init__(model, options)
        self.objective = model.dump_model(num_iteration=1).get("objective", "custom").split()[0]
        if self.objective not in LIGHTGBM_PROBABILITIES:
            raise _no_classifier(self.objective)

    def score(self, batch: Any) -> ModelOutput:
        scores = self.model.predict(select_columns(to_numpy(batch), self.model.feature_name()))
        if self.objective in ONE_VS_REST:
            scores /= scores.sum(axis=1, keepdims=True)
        return as_output(scores)


def _no_classifier(objective: str) -> InputError:
    if objective.startswith(("binary", "rank", "lambdarank", "custom")):
        return InputError(
            f"A booster with the objective {objective!r} gives no probabilities of classes. "
            "Pass a function from a batch of inputs to their scores."
        )
    return regression_error(f"the booster's objective is {objective!r}")
