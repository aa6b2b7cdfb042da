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
from bordercase.schema.class_naming import class_names, names_a_class
from bordercase.schema.classes import OUTSIDE, label_codes
from bordercase.schema.column_names import (
    IN_TABLES,
    NoColumnError,
    find_column,
    synonyms_of,
)
from bordercase.schema.nested_scores import nested_headers
from bordercase.schema.options import ReadOptions
from bordercase.schema.roles import Roles, assign_roles
from bordercase.schema.score_detection import find_score_columns
from bordercase.schema.values import as_labels

# Columns without a role that are tried as row keys. An id stands near the front.
KEYS_TRIED = 50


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
    decisions = [*filter(None, [find_column("predicted", names)]), *synonyms_of("predicted", names)]
    doubtful = {*synonyms_of("label", names), *decisions} - {find_column("label", names)}
    sure = assign_roles(names, options, unfit=unfit | doubtful)
    aside = {name for name in doubtful if not has_fractions(head, name)}
    free = [name for name in sure.free if name not in aside]
    scores = sure.scores or tuple(find_score_columns(head, free, options))
    sure = replace(sure, scores=scores, headers=_headers(head, scores, headers))

    if _classes_stand_in(head, sure, [name for name in decisions if name not in unfit], options):
        sure = replace(sure, scores=(), headers=None)
    elif scores:
        misfits = {name for name in aside if not _holds_classes(head, name, sure, options)}
        unfit |= misfits | (doubtful - aside) | {*scores}
        unfit |= {*decisions} if options.threshold is not None else set()  # it is the rule then
    roles = replace(
        assign_roles(names, options, unfit=unfit), scores=sure.scores, headers=sure.headers
    )
    if not roles.scores and not (options.classes_suffice and "predicted" in roles.columns):
        raise NoColumnError(
            f"No score columns were found among {listed(sure.free, 12) or 'the columns'}. Call "
            "them p_CLASS or logit_CLASS, or name them with --scores. The outputs of multi-label "
            "and regression models are not supported."
        )
    if "predicted" not in roles.columns and options.threshold is None:
        _refuse_other_decisions(
            head, roles, [n for n in decisions if n in aside and n in roles.free]
        )
    _check_columns(head, roles)
    return roles if "id" in roles.columns else replace(roles, row_keys=_row_keys(head, roles))


def _of_another_type(head: Table, options: ReadOptions) -> set[str]:
    """Columns that have a role's own name, and cannot play it. A class may be called `text`."""
    own = {role: find_column(name, head.table.columns) for role, name in IN_TABLES.items()}
    unfit = {name for name in own.values() if name and options.given_as_scores}
    unfit = {name for name in unfit if has_fractions(head, name)}
    if own["features"] and not head.table[own["features"]].dtype.is_nested():
        unfit.add(own["features"])  # only a column of lists is an embedding
    return unfit


def _headers(head: Table, scores: Sequence[str], own: Mapping[str, Any]) -> tuple[Any, ...] | None:
    check_width(len(scores), MAX_CLASSES, "classes")
    if len(scores) == 1 and head.table[scores[0]].dtype.is_nested():
        return nested_headers(head.table[scores[0]])
    return tuple(own.get(name, name) for name in scores) or None


def _classes_stand_in(
    head: Table, roles: Roles, decisions: Sequence[str], options: ReadOptions
) -> bool:
    """Beside decisions of three classes or more, one column of scores can only be a confidence."""
    if not (options.classes_suffice and decisions) or len(roles.headers or ()) != 1:
        return False
    columns = [*decisions, roles.columns.get("label")]
    many = any(head.table[name].drop_nulls().n_unique() > 2 for name in filter(None, columns))
    return many and not names_a_class(roles.scores[0], ())


def _holds_classes(head: Table, name: str, roles: Roles, options: ReadOptions) -> bool:
    if head.table[name].dtype.is_nested():
        return False
    values = as_labels(head.as_words(name), len(head.table)).drop_nulls()
    seen = values.unique(maintain_order=True).to_list()
    headers = roles.headers
    if headers and len(headers) == 1 and not names_a_class(headers[0], seen):
        return True  # one score that names no class: the labels will name them
    own = class_names(headers, seen) if headers else None
    numbered = range(max(2, np.asarray(table_scores(head.head(1), roles)).shape[1]))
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
        if pairs.n_unique() > pairs["winner"].n_unique():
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
    others = [name for name in (*roles.options.show, *roles.free) if name not in roles.scores]
    return tuple(
        name
        for name in dict.fromkeys(others[:KEYS_TRIED])
        if ((column := head.table[name]).dtype == pl.String or column.dtype.is_numeric())
        and column.n_unique() == len(column) > 1
        and not has_fractions(head, name)
    )


def has_fractions(head: Table, name: str) -> bool:
    numbers = head.as_numbers(name).fill_nan(None)
    return bool((numbers != numbers.round()).any())
