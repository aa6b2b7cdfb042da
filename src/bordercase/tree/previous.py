"""Finding an earlier tree's cases again among other rows."""

import numpy as np
import polars as pl

from bordercase.data.classes import positions_of
from bordercase.data.columns import series_of
from bordercase.data.errors import InputError
from bordercase.data.predictions import Predictions
from bordercase.data.row import Row
from bordercase.neighbors.links import NONE
from bordercase.tree.fields import as_text
from bordercase.tree.shape import Shape, path_to
from bordercase.tree.tree import Tree


def find_cases(tree: Tree, rows: Predictions, training_rows: int) -> dict[int, int]:
    """For each case that is among `rows`, its position there.

    A row's number is not its identity. Without real ids, a case must match its stored item too;
    or, if there is none and the training sets are equally long, its label.
    """
    cases, ids = tree.cases, rows.ids.cast(pl.String)
    wanted = {text: case for case, text in enumerate(cases.ids.cast(pl.String))}
    found = {wanted[ids[at]]: at for at in ids.is_in(list(wanted)).arg_true()}
    if cases.has_ids and rows.has_ids:
        return found
    pairs = {case: (cases.row(case), rows.row(at)) for case, at in found.items()}
    if kinds := shared_items(cases, rows):
        return {case: found[case] for case, pair in pairs.items() if _same_item(*pair, kinds)}
    if tree.origin.rows != training_rows:
        return {}
    same = {case: found[case] for case, pair in pairs.items() if _same_label(*pair)}
    return same if 2 * len(same) > len(found) else {}  # fewer match by chance, in shuffled rows


def shared_items(cases: Predictions, rows: Predictions) -> set[str]:
    return set(cases.items.kinds) & set(rows.items.kinds)


def carried_over(previous: Tree, rows: Predictions) -> Shape:
    """The part of `previous` that is among the rows, each case under its nearest such ancestor."""
    if not isinstance(previous, Tree):
        raise InputError("previous must be a tree. Open its file with load_tree.")
    cases, alike = previous.cases, previous.origin.rows == len(rows)
    by_label = alike and cases.labels is not None and rows.labels is not None
    if not ((cases.has_ids and rows.has_ids) or shared_items(cases, rows) or by_label):
        raise InputError(
            f"The previous tree's cases, from {previous.origin.rows:,} rows, cannot be found among "
            f"these {len(rows):,}. Both need real ids; or items; or labels, and the same rows in "
            "the same order."
        )
    found = dict(sorted(find_cases(previous, rows, len(rows)).items()))
    places = {case: place for place, case in enumerate(found)}
    above = (
        [NONE, *(places[c] for c in path_to(previous.parents, case)[:-1] if c in places)]
        for case in found
    )
    return Shape(np.array(list(found.values()), int), np.array([path[-1] for path in above], int))


def _same_item(case: Row, row: Row, kinds: set[str]) -> bool:
    one, other = case.item, row.item
    fields = (
        [
            (value, other.fields[name])
            for name, value in (one.fields or {}).items()
            if name in (other.fields or ())
        ]
        if other.fields
        else []
    )
    same = {
        "images": lambda: bool(
            one.image and other.image and one.image.image() == other.image.image()
        ),
        "texts": lambda: one.text == other.text,
        "fields": lambda: (
            bool(fields) and all(as_text(series_of(both)).n_unique() == 1 for both in fields)
        ),
    }
    return all(same[kind]() for kind in kinds)


def _same_label(case: Row, row: Row) -> bool:
    return case.label is not None and positions_of([row.label], [case.label]) == [0]
