"""`Predictions.from_model`, step by step."""

from collections.abc import Iterable, Sized
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError, whole_number
from bordercase.base.progress import advancing, progress_bar
from bordercase.base.tensors import is_loaded, to_numpy
from bordercase.models.boosters import LightGBMScorer, XGBoostScorer
from bordercase.models.cross_validation import score_out_of_sample
from bordercase.models.data_loaders import LoaderBatches, is_loader
from bordercase.models.decisions import decided_columns
from bordercase.models.hugging_face import pipeline_scorer
from bordercase.models.inputs import Batches, InputBatch, own_copy
from bordercase.models.onnx import OnnxScorer, is_onnx
from bordercase.models.outputs import ModelOutput, beyond_probabilities, regression_error
from bordercase.models.pytorch import TorchScorer
from bordercase.models.scikit_learn import (
    EstimatorScorer,
    check_no_regressor,
    is_estimator,
    is_perceptron,
)
from bordercase.models.scorer import FunctionScorer, Scorer, ScorerOptions
from bordercase.rows.pandas_index import in_order, with_index
from bordercase.rows.predictions import Predictions
from bordercase.schema.class_naming import class_names
from bordercase.schema.classes import Name, as_classes, label_codes, positions_of
from bordercase.schema.column_names import require_columns, says_logits
from bordercase.schema.masks import masks_among
from bordercase.schema.options import as_names
from bordercase.schema.scores import UnknownKindError
from bordercase.schema.values import as_labels, check_length, has_fractions, series_of

# The options that go on to `Predictions`.
ROW_OPTIONS = ("classes", "predicted", "labels", "items", "ids", "features", "kind", "threshold")


class ModelRun(NamedTuple):
    """The scored rows, and what it takes to score more like them."""

    rows: Predictions
    scorer: Scorer | None  # None with `cv`, where no one model gave the scores
    batches: Batches


def from_model(model: Any, inputs: Any, **options: Any) -> Predictions:
    return run_model(model, inputs, None, **options).rows


def run_model(
    model: Any,
    inputs: Any,
    known_classes: Any,
    /,
    *,
    batch_size: int | None = None,
    cv: Any = None,
    show: Any = None,
    output: Any = None,
    progress: bool = True,
    **options: Any,
) -> ModelRun:
    if unknown := options.keys() - ROW_OPTIONS:
        raise TypeError(f"from_model() got an unexpected keyword argument {unknown.pop()!r}")
    batch_size = None if batch_size is None else whole_number(batch_size, "batch_size", 1)
    options |= _requested_items(inputs, show, options.get("items"))
    finds_items = "items" not in options
    ids_given = options.get("ids") is not None
    about_model = _scorer_options(options, output)._replace(known_classes=known_classes)
    index, options = with_index(inputs, options)

    scorer = None
    if cv is None:
        scorer = make_scorer(model, inputs, about_model)
        batches = _batches(inputs, model, batch_size or scorer.batch_size, finds_items)
        scored = _score(scorer, batches, options, progress)
    else:
        if about_model.layer is not None or is_loader(inputs, model):
            raise InputError("With cv, the inputs and the features must be arrays or data frames.")
        batches = Batches(inputs, batch_size)
        with _bar(progress):
            scored = score_out_of_sample(
                model, inputs, options["labels"], cv, about_model, batch_size
            )

    if finds_items:
        items = batches.items()
        options["items"] = items if index is None else in_order(items, index, "items")
    rows = _rows_of_data_set(scored, options, batches).replace(index=index)
    rows = rows if ids_given else rows.with_schema(id_origin="incidental")
    # The inputs are the model's, so none of their columns is taken for a mask without being asked.
    masks = (*rows.schema.roles.unused_masks, *masks_among(inputs))
    if masks:
        rows = rows.with_schema(roles=replace(rows.schema.roles, unused_masks=masks))
    return ModelRun(rows, scorer, batches)


def score_again(scorer: Scorer, batches: Iterable[InputBatch], options: Any) -> Predictions:
    """Only the scores and decisions of more inputs. `options` are those of the first run."""
    scored = scorer.score_all(batches)._replace(features=None)
    return _rows(scored, {name: options.get(name) for name in ("classes", "threshold")})


def make_scorer(model: Any, inputs: Any, options: ScorerOptions) -> Scorer:
    """The scorer of the model's framework, which is not imported to find out."""
    if isinstance(model, Scorer):
        return model
    if isinstance(model, type):
        raise InputError(f"{model.__name__} is a class. Pass a model that was made from it.")
    if is_onnx(model):
        return OnnxScorer(model, options)
    if is_loaded(model, "transformers.pipelines.base", "Pipeline"):
        return pipeline_scorer(model, options)
    if is_loaded(model, "torch.nn", "Module"):
        return TorchScorer(model, inputs, options)
    if options.layer is not None and not (options.layer is True and is_perceptron(model)):
        raise InputError(
            f"features={options.layer!r} names a layer, but a {type(model).__name__} has none. "
            "Pass the features themselves, as an array."
        )
    if is_loaded(model, "xgboost", "Booster"):
        return XGBoostScorer(model, options)
    if is_loaded(model, "lightgbm", "Booster"):
        return LightGBMScorer(model, options)
    if is_estimator(model):
        return EstimatorScorer(model, options)
    method, owner = getattr(model, "__name__", ""), getattr(model, "__self__", None)
    if method in ("predict_proba", "decision_function") and is_estimator(owner):
        return EstimatorScorer(owner, options, method)
    if method == "predict" and is_estimator(owner):
        check_no_regressor(owner)
    if not callable(model):
        raise InputError(
            f"A {type(model).__name__} has no predict_proba and cannot be called. "
            "Pass a function from a batch of inputs to their scores."
        )
    return FunctionScorer(model, options)


def _scorer_options(options: dict[str, Any], output: Any) -> ScorerOptions:
    """`features` is taken out of the options if it names a layer, and is not an embedding."""
    features, classes = options.get("features"), to_numpy(options.get("classes"))
    is_layer = isinstance(features, str | bool) or is_loaded(features, "torch.nn", "Module")
    layer = options.pop("features") if is_layer else None
    layer = None if layer is False else layer
    return ScorerOptions(classes, layer, output, options.get("kind"), _model_decides(options))


def _model_decides(options: dict[str, Any]) -> bool:
    return options.get("threshold") is None and options.get("predicted") is None


def _requested_items(inputs: Any, show: Any, items: Any) -> dict[str, Any]:
    """The `items` option that `show` stands for."""
    columns = {str(name): name for name in getattr(inputs, "columns", ())}
    names = [items] if isinstance(items, str) else items if isinstance(items, list) else []
    if isinstance(items, bool) or (names and columns and all(str(n) in columns for n in names)):
        raise InputError(
            "items are the items themselves, or None for none. To keep columns of the inputs, "
            "name them in show=, or pass show=True for all."
        )
    if show is None or show is False:
        return {}
    if items is not None:
        raise InputError("Give the items once: with show, or with items.")
    if show is True and isinstance(matrix := to_numpy(inputs), np.ndarray) and matrix.ndim == 2:
        return {"items": {f"x{at}": column for at, column in enumerate(matrix.T)}}
    if not hasattr(inputs, "columns"):
        raise InputError("show names columns of the inputs, which must then be a data frame.")
    if show is True:
        return {"items": inputs}
    wanted = show if isinstance(show, str) else list(show)
    shown = require_columns(as_names(wanted), list(columns))
    return {"items": {name: inputs[columns[name]] for name in shown}}


def _batches(inputs: Any, model: Any, size: int | None, keep_items: bool) -> Batches:
    if is_loader(inputs, model):
        return LoaderBatches(inputs, size, model, keep_items)
    return Batches(inputs, size)


def _score(
    scorer: Scorer, batches: Batches, options: dict[str, Any], progress: bool
) -> ModelOutput:
    for name in ("labels", "ids"):  # before the work, and not after it
        if batches.rows and options[name] is not None:
            check_length(options[name], batches.rows, name)
    copies = (InputBatch(own_copy(inputs), rows) for inputs, rows in batches)
    with _bar(progress and (batches.rows or 0) > batches.batch_size):
        return scorer.score_all(copies, advancing("Scoring", batches.rows or float("inf")))


def _bar(shown: bool) -> AbstractContextManager[None]:
    return progress_bar("Scoring") if shown else nullcontext()


def _rows_of_data_set(
    scored: ModelOutput, options: dict[str, Any], batches: Batches
) -> Predictions:
    """A data set fills in the ids, classes and labels that were not given."""
    named = batches.classes
    if scored.classes is None and named is not None and len(named) == scored.class_count:
        scored = scored._replace(classes=named)
    ids = batches.ids if options["ids"] is None else options["ids"]
    targets = batches.targets() if options["labels"] is None else None
    rows = _rows(scored, options | {"ids": ids})
    if targets is None:
        return rows
    check_length(targets, len(rows), "the data set's targets")
    reordered = _column_order(scored.classes, to_numpy(options.get("classes")))
    classes = tuple(scored.classes) if reordered else rows.classes
    return rows.with_labels(_target_labels(targets, classes, rows.schema.one_column))


def _rows(scored: ModelOutput, options: dict[str, Any]) -> Predictions:
    """The user's classes reorder the model's own if they are the same, and else rename them."""
    scores: Any = scored.scores
    given, own, kind = to_numpy(options.get("classes")), scored.classes, scored.kind
    names = scored.columns if own is None else own if len(own) == 1 == scores.shape[1] else None
    if names:
        own = class_names(names)
        kind = kind or ("logits" if all(map(says_logits, names)) else None)
    order = _column_order(own, given)
    if order and scores.shape[1] > 1:
        scores = scores[:, order]
    elif order and order != [0, 1]:
        raise InputError(f"The model's one score is for {own[1]!r}. Put that class second.")
    classes = own if given is None else given
    if names and len(names) == 1 and given is None:  # the labels may name the other class
        scores, classes = pl.DataFrame({str(names[0]): scores[:, 0]}), None

    found = {"classes": classes, "kind": kind}
    if scored.features is not None:
        found["features"] = scored.features
    if scored.decisions is not None and _model_decides(options):
        found["predicted"] = _decisions(scored._replace(classes=own), given, order, classes)
    try:
        rows = Predictions(scores, **options | found)
    except UnknownKindError as error:
        raise _unknown_kind(error, scored.scores) from None
    if given is None or order or rows.labels is None or (rows.code_column >= 0).any():
        return rows
    labels = _renamed(rows.labels, range(len(rows.classes)) if own is None else own, rows.classes)
    return rows if labels is None else rows.with_labels(labels)


def _decisions(scored: ModelOutput, given: Any, order: list[int] | None, classes: Any) -> pl.Series:
    """The model's own decisions, under the names that the rows' `classes` have."""
    columns, count = decided_columns(scored, given), scored.class_count
    names = range(count) if classes is None else as_classes(classes, count)
    return series_of(names)[np.argsort(order)[columns] if order else columns]


def _column_order(own: Any, classes: Any) -> list[int] | None:
    """Where `classes` are the model's own in another order, the column of each."""
    if own is None or not isinstance(classes, Sized) or not 1 < len(own) == len(classes):
        return None
    order = positions_of(as_classes(classes, len(own)), as_classes(own, len(own)))
    return order if sorted(order) == list(range(len(own))) else None


def _renamed(labels: pl.Series, own: Any, classes: tuple[Name, ...]) -> pl.Series | None:
    """The labels as `classes`, if all are the model's `own` names for those, in their order."""
    codes = label_codes(labels, list(own))
    if len(own) != len(classes) or ((codes < 0) != labels.is_null().to_numpy()).any():
        return None
    return series_of([*classes, None]).gather(codes)


def _target_labels(targets: Array, classes: tuple[Name, ...], one_column: bool) -> pl.Series:
    """A data set's targets are the positions of classes, where they can be. -100 is missing."""
    labels = as_labels(targets, len(targets))
    if not labels.dtype.is_numeric():
        return labels
    if has_fractions(labels) or (one_column and labels.filter(labels >= 0).n_unique() > 2):
        raise regression_error("the targets in its data set are amounts, and not classes")
    labels = labels.cast(pl.Int64)
    if (label_codes(labels, classes) >= 0).all() and not labels.is_between(
        0, len(classes) - 1
    ).all():
        return labels
    if one_column and set(labels.unique()) == {-1, 1}:
        labels = labels.clip(0)
    labels = labels.set(labels < 0, None)
    named = _renamed(labels, range(len(classes)), classes)
    return labels if named is None else named


def _unknown_kind(error: UnknownKindError, scores: Array) -> InputError:
    several = scores.shape[1] > 1 and not beyond_probabilities(scores)
    guess = "a multi-label model's" if several else "a regression's, or predicted classes"
    return InputError(
        f"The model's scores are not those of one choice between classes. In row {error.row}, "
        f"{error.problem.split('. ')[0]}. They may be {guess}, which cannot be explained. "
        "If they are logits, say so with kind='logits' (--kind logits)."
    )
