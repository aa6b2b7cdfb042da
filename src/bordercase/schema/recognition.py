"""The roles of a table's columns, by their names and their first rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from bordercase.base.errors import InputError, PlaceError
from bordercase.base.formatting import listed
from bordercase.base.limits import MAX_CLASSES, check_width
from bordercase.base.spelling import respelt
from bordercase.io.table import Table, title_hint
from bordercase.schema.cells import table_scores
from bordercase.schema.class_naming import class_names, names_a_class, negative_first
from bordercase.schema.classes import OUTSIDE, label_codes
from bordercase.schema.column_names import (
    IN_TABLES,
    NoColumnError,
    find_column,
    synonyms_of,
)
from bordercase.schema.masks import has_mask_inside
from bordercase.schema.nested_scores import nested_column, nested_headers
from bordercase.schema.options import ReadOptions
from bordercase.schema.roles import Roles, assign_roles
from bordercase.schema.score_detection import find_score_columns
from bordercase.schema.values import as_labels, has_fractions

# Columns without a role that are tried as row keys. An id stands near the front.
KEYS_TRIED = 50
# The share of a key's first values that must differ. A few rows may be there twice.
MOSTLY_DISTINCT = 0.9


def recognise(head: Table, options: ReadOptions, headers: Mapping[str, Any] | None = None) -> Roles:
    """`headers` are a data frame's own names for its columns, which need not be text."""
    try:
        return _roles(head, options, headers or {})
    except NoColumnError as error:
        raise InputError(f"{error}{title_hint(head)}") from None


def _roles(head: Table, options: ReadOptions, headers: Mapping[str, Any]) -> Roles:
    # A usual name alone proves little: `target` may be a class, and `prediction` an amount. Such
    # columns are set aside until the scores are known, and get their role if they hold classes.
    names, unfit = head.table.columns, _of_another_type(head, options)
    labels = [name for name in synonyms_of("label", names) if name != find_column("label", names)]
    decisions = [*filter(None, [find_column("predicted", names)]), *synonyms_of("predicted", names)]
    sure = assign_roles(names, options, unfit={*unfit, *labels, *decisions})
    aside = {name for name in labels + decisions if not has_fractions(head.as_numbers(name))}
    stand_in = options.classes_suffice and (aside & {*decisions} or "predicted" in sure.columns)
    free = [name for name in sure.free if name not in aside]
    scores = sure.scores or tuple(find_score_columns(head, free, options, bool(stand_in)))
    sure = replace(sure, scores=scores, headers=_headers(head, scores, headers))

    if scores:
        fit = {name for name in aside if _holds_classes(head, name, name in labels, sure, options)}
        # A threshold that is asked for is the rule, in place of any decisions.
        fit -= {*decisions} if options.threshold is not None else set()
        unfit |= {*labels, *decisions, *scores} - fit
    unfit |= _copies(head, labels) | _copies(head, decisions)
    roles = replace(assign_roles(names, options, unfit=unfit), scores=scores, headers=sure.headers)
    if not scores and not (options.classes_suffice and "predicted" in roles.columns):
        raise NoColumnError(
            f"No score columns were found among {listed(names, 12)}. Call them p_CLASS or "
            "logit_CLASS, or name them with --scores. If these are a model's inputs, score them "
            "first with Predictions.from_model, or give explain the model with model= (--model). "
            "The outputs of multi-label and regression models are not supported."
        )
    if "predicted" not in roles.columns and options.threshold is None:
        _refuse_other_decisions(head, roles, [n for n in decisions if n in aside & {*roles.free}])
    _check_columns(head, roles)
    roles = roles.with_masks_checked(head.table.get_column)
    nested = (name for name in roles.free[:KEYS_TRIED] if has_mask_inside(head.table[name][0]))
    keys = () if "id" in roles.columns else _row_keys(head, roles)
    return replace(roles, unused_masks=(*roles.unused_masks, *nested), row_keys=keys)


def _copies(head: Table, names: Sequence[str]) -> set[str]:
    """Columns that only repeat the first, and so leave no doubt about which one is meant."""
    return {name for name in names[1:] if head.table[name].equals(head.table[names[0]])}


def _of_another_type(head: Table, options: ReadOptions) -> set[str]:
    """Columns that have a role's own name, and cannot play it. A class may be called `text`."""
    own = {role: find_column(name, head.table.columns) for role, name in IN_TABLES.items()}
    unfit = {name for name in own.values() if name and options.given_as_scores}
    unfit = {name for name in unfit if has_fractions(head.as_numbers(name))}
    if own["features"] and not head.table[own["features"]].dtype.is_nested():
        unfit.add(own["features"])  # only a column of lists is an embedding
    return unfit


def _headers(head: Table, scores: Sequence[str], own: Mapping[str, Any]) -> tuple[Any, ...] | None:
    check_width(len(scores), MAX_CLASSES, "classes")
    if scores and head.table[scores[0]].dtype.is_nested():
        return nested_headers(nested_column(head.table, scores))
    return tuple(own.get(name, name) for name in scores) or None


def _holds_classes(
    head: Table, name: str, is_label: bool, roles: Roles, options: ReadOptions
) -> bool:
    if head.table[name].dtype.is_nested():
        return False
    values = as_labels(head.as_words(name), len(head.table)).drop_nulls()
    seen = values.unique(maintain_order=True).to_list()
    headers = roles.headers
    if (
        headers
        and len(headers) == 1
        and (negative_first(seen) or not names_a_class(headers[0], seen))
    ):
        return True  # they will name the classes of the one score
    own = class_names(headers, seen) if headers else None
    with head.naming_rows():
        count = len(headers or np.asarray(table_scores(head.head(1), roles))[0])
    numbered = range(max(2, count))
    if is_label and own is None and len(seen) <= len(numbered):
        return True  # the columns have no names yet, and the results will ask for them
    given = [] if options.classes is None else list(options.classes)
    for classes in (given, options.known_classes, own or numbered):
        codes = label_codes(values, list(dict.fromkeys(respelt(classes, seen))))
        if 2 * np.count_nonzero(codes == OUTSIDE) <= len(values):
            return True
    return False


def _refuse_other_decisions(head: Table, roles: Roles, names: Sequence[str]) -> None:
    """Decisions in other words than the classes are harmless only if they follow the scores."""
    if not names:
        return
    with head.naming_rows():
        scores = np.asarray(table_scores(head, roles))
    if scores.shape[1] == 1:
        winners = scores[:, 0] > (0.5 if scores.min() >= 0 else 0)
    else:
        winners = scores.argmax(axis=1)
    for name in (name for name in names if not head.table[name].dtype.is_nested()):
        pairs = pl.DataFrame({"winner": winners, "decision": head.trimmed(name)}).drop_nulls()
        # With more values than that, it is something else: a generated text, say.
        few = pairs["decision"].n_unique() <= max(2, scores.shape[1]) + 1
        if few and pairs.n_unique() > pairs["winner"].n_unique():
            raise InputError(
                f"The column {name!r} does not follow the largest score, and its values "
                f"{listed(pairs['decision'].unique(maintain_order=True), 3)} are no classes. If "
                "they are the model's decisions, name the classes so (--classes). If not, leave "
                "the column out (--ignore)."
            )


def _check_columns(head: Table, roles: Roles) -> None:
    image = roles.columns.get("image")
    if image and head.table[image].dtype not in (pl.String, pl.Null):
        raise InputError(f"The column {image!r} must hold images' paths.")
    if len(set(roles.scores)) < len(roles.scores):
        raise InputError(f"Duplicate class names among {listed(roles.scores)}.")
    if head.header_place and not roles.options.scores:
        header = pl.Series(roles.scores, dtype=pl.String).cast(pl.Float64, strict=False).to_numpy()
        if abs(header.sum() - 1) < 0.02 and (header != header.round()).any():
            problem = "it holds scores, not names. Put a header above it."
            raise PlaceError(head.header_place, problem)


def _row_keys(head: Table, roles: Roles) -> tuple[str, ...]:
    """Columns that might be ids. By them, `compare` notices rows that come in two orders."""
    image = [roles.columns["image"]] if "image" in roles.columns else []
    others = [n for n in (*image, *roles.options.show, *roles.free) if n not in roles.scores]
    return tuple(
        name
        for name in dict.fromkeys(others[:KEYS_TRIED])
        if not ((column := head.table[name]).dtype.is_nested() or column.dtype == pl.Object)
        and column.n_unique() > max(1, MOSTLY_DISTINCT * len(column))
        and not has_fractions(head.as_numbers(name))
    )
