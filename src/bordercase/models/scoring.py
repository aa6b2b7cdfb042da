"""`Predictions.from_model`, step by step."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import polars as pl

from bordercase.base.errors import InputError, whole_number
from bordercase.base.progress import advancing, progress_bar
from bordercase.base.tensors import is_loaded, to_numpy
from bordercase.models import naming
from bordercase.models.batches import Feed
from bordercase.models.folds import score_out_of_sample
from bordercase.models.input_items import items_among, shown_fields
from bordercase.models.loaders import LoaderFeed, is_loader
from bordercase.models.running import answer_all, scorer_of
from bordercase.models.scorer import Answer, Scorer, Wanted, beyond_probabilities
from bordercase.rows.pandas_index import in_order, with_index
from bordercase.rows.predictions import Predictions
from bordercase.schema.class_naming import class_names
from bordercase.schema.column_names import says_logits
from bordercase.schema.scores import UnknownKindError
from bordercase.schema.values import check_length

OPTIONS = ("classes", "predicted", "labels", "items", "ids", "features", "kind", "threshold")


def from_model(
    model: Any,
    inputs: Any,
    *,
    batch_size: int | None = None,
    cv: Any = None,
    show: Any = None,
    output: Any = None,
    progress: bool = True,
    **options: Any,
) -> Predictions:
    if unknown := options.keys() - OPTIONS:
        raise TypeError(f"from_model() got an unexpected keyword argument {unknown.pop()!r}")
    batch_size = None if batch_size is None else whole_number(batch_size, "batch_size", 1)
    options |= _asked_items(inputs, show, options.get("items"))
    own_items, layer = "items" not in options, options.get("features")
    is_layer = isinstance(layer, str) or is_loaded(layer, "torch.nn", "Module")
    options["classes"] = to_numpy(options.get("classes"))
    wanted = Wanted(options["classes"], options.pop("features") if is_layer else None, output)
    index, options = with_index(inputs, options)

    loader = is_loader(inputs, model)
    if cv is not None:
        if is_layer or loader:
            raise InputError("With cv, the inputs and the features must be arrays or data frames.")
        with _bar(progress):
            scores, options["classes"] = score_out_of_sample(
                model, inputs, options["labels"], wanted.classes, cv, batch_size
            )
        options |= {"items": _unindexed(items_among(inputs), index)} if own_items else {}
        return Predictions(scores, **options).replace(index=index)

    scorer = scorer_of(model, inputs, wanted)
    size = batch_size or scorer.batch_size
    feed = LoaderFeed(inputs, size, model, own_items) if loader else Feed(inputs, size)
    for name in ("labels", "ids"):  # before the work, and not after it
        if feed.rows and options[name] is not None:
            check_length(options[name], feed.rows, name)
    with scorer.running(), _bar(progress and (feed.rows or 0) > feed.batch_size):
        whole = answer_all(scorer, feed, advancing("Scoring", feed.rows or float("inf")))
        options["kind"] = options.get("kind") or scorer.kind_of(whole.scores)
    options |= {"items": _unindexed(feed.items(), index)} if own_items else {}
    options |= {"features": whole.features} if whole.features is not None else {}
    if isinstance(feed, LoaderFeed):
        return _from_data_set(scorer, whole, options, feed).replace(index=index)
    return _named(scorer, whole, options).replace(index=index)


def _asked_items(inputs: Any, show: Any, items: Any) -> dict[str, Any]:
    columns = set(map(str, getattr(inputs, "columns", ())))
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
    return {"items": shown_fields(inputs, show if isinstance(show, bool | str) else list(show))}


def _bar(shown: bool) -> AbstractContextManager[None]:
    return progress_bar("Scoring") if shown else nullcontext()


def _unindexed(items: Any, index: Any) -> Any:
    return in_order(items, index, "items") if index is not None else items


def _from_data_set(
    scorer: Scorer, whole: Answer, options: dict[str, Any], feed: LoaderFeed
) -> Predictions:
    """The data set fills in the ids, classes and labels that were not given."""
    listed = feed.classes()
    if (
        scorer.classes is None
        and listed is not None
        and len(listed) == max(2, whole.scores.shape[1])
    ):
        scorer.classes = listed
    ids = feed.ids() if options["ids"] is None else options["ids"]
    targets = feed.labels() if options["labels"] is None else None
    rows = _named(scorer, whole, options | {"ids": ids})
    if targets is None:
        return rows
    check_length(targets, len(rows), "the data set's targets")
    reordered = naming.column_order(scorer.classes, options["classes"])
    classes = tuple(scorer.classes) if reordered else rows.classes
    return rows.with_labels(naming.target_labels(targets, classes, rows.schema.one_column))


def _named(scorer: Scorer, whole: Answer, options: dict[str, Any]) -> Predictions:
    """The user's classes reorder the model's own if they are the same, and else rename them."""
    scores: Any = whole.scores
    given, own = options["classes"], scorer.classes
    names = whole.names if own is None else own if len(own) == 1 == scores.shape[1] else None
    if names:
        own = class_names(names)
        options["kind"] = options["kind"] or ("logits" if all(map(says_logits, names)) else None)
    if order := naming.column_order(own, given):
        if scores.shape[1] > 1:
            scores = scores[:, order]
        elif order != [0, 1]:
            raise InputError(f"The model's one score is for {own[1]!r}. Put that class second.")
    if options.get("threshold") is None and scorer.threshold:
        options["threshold"] = 1 - scorer.threshold if order == [1, 0] else scorer.threshold
    if names and len(names) == 1 and given is None:  # the labels may name the other class
        scores = pl.DataFrame({str(names[0]): scores[:, 0]})
    elif given is None:
        options["classes"] = own
    try:
        rows = Predictions(scores, **options)
    except UnknownKindError as error:
        raise _unknown_kind(error, whole) from None
    if given is None or order or rows.labels is None or (rows.code_column >= 0).any():
        return rows
    labels = naming.renamed(
        rows.labels, range(len(rows.classes)) if own is None else own, rows.classes
    )
    return rows if labels is None else rows.with_labels(labels)


def _unknown_kind(error: UnknownKindError, whole: Answer) -> InputError:
    several = whole.scores.shape[1] > 1 and not beyond_probabilities(whole.scores)
    guess = "a multi-label model's" if several else "a regression's, or predicted classes"
    return InputError(
        f"The model's scores are not those of one choice between classes. In row {error.row}, "
        f"{error.problem.split('. ')[0]}. They may be {guess}, which cannot be explained. "
        "If they are logits, say so with kind='logits' (--kind logits)."
    )
