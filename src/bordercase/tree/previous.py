"""Finding an earlier tree's cases again among other rows."""

import numpy as np

from bordercase.base.errors import InputError
from bordercase.kernels.tree_arrays import NONE
from bordercase.rows.hashed_ids import hashed
from bordercase.rows.predictions import Row
from bordercase.schema.classes import positions_of
from bordercase.schema.schema import Schema
from bordercase.schema.values import ids_as_text, series_of
from bordercase.sources.fetching import ids_among, rows_at
from bordercase.sources.protocol import RowSource
from bordercase.tree.case_tree import CaseTree
from bordercase.tree.fields import as_text
from bordercase.tree.shape import Shape, path_to

# Labels and coarse items match by chance in shuffled rows, so this share of them must match.
BEYOND_CHANCE = 0.8


def find_cases(tree: CaseTree, rows: RowSource, training_rows: int) -> dict[int, int]:
    """For each case that is among `rows`, its position there.

    A row's number is not its identity. Without real ids, a case must match its stored item too;
    or, if there is none and the training sets are equally long, its label or else its class.
    """
    cases = tree.cases
    if "hashed" in (cases.schema.id_origin, rows.schema.id_origin):
        cases, rows = hashed(cases), rows.mapped(hashed)
    ids = ids_as_text(cases.ids)
    wanted = {text: case for case, text in enumerate(ids)}
    found = {wanted[text]: at for text, at in ids_among(rows, ids, "Finding the cases").items()}
    if cases.schema.has_ids and rows.schema.has_ids:
        return found
    kinds = _shared_items(cases.schema, rows.schema)
    if not kinds and tree.origin.rows != training_rows:
        return {}
    now = zip(found.items(), rows_at(rows, found.values()), strict=True)
    same = {case: at for (case, at), row in now if _is_same(cases.row(case), row, kinds)}
    items = [cases.row(case).item for case in range(len(tree))]
    distinct = len({(item.image, item.text, str(item.fields)) for item in items}) == len(items)
    return same if (kinds and distinct) or len(same) >= BEYOND_CHANCE * len(found) else {}


def carried_over(previous: CaseTree, rows: RowSource) -> Shape:
    """The part of `previous` that is among the rows, each case under its nearest such ancestor."""
    if not isinstance(previous, CaseTree):
        raise InputError("previous must be a tree. Open its file with load_tree.")
    if previous.origin.masked and not rows.schema.has_mask:
        raise InputError(
            "Some rows were not shareable when the previous tree was built. Say again which are, "
            "with shareable= (--shareable)."
        )
    before, now = previous.cases.schema, rows.schema
    identified = (before.has_ids and now.has_ids) or _shared_items(before, now)
    if not identified and previous.origin.rows != len(rows):
        raise InputError(
            f"The previous tree's cases, from {previous.origin.rows:,} rows, cannot be found among "
            f"these {len(rows):,}. Training sets of different lengths need real ids."
        )
    found = dict(sorted(find_cases(previous, rows, len(rows)).items()))
    places = {case: place for place, case in enumerate(found)}
    above = (
        [NONE, *(places[c] for c in path_to(previous.parents, case)[:-1] if c in places)]
        for case in found
    )
    return Shape(np.array(list(found.values()), int), np.array([path[-1] for path in above], int))


def _shared_items(cases: Schema, rows: Schema) -> set[str]:
    return set(cases.item_kinds) & set(rows.item_kinds)


def _is_same(case: Row, row: Row, kinds: set[str]) -> bool:
    if not kinds:
        labelled = case.label is not None and row.label is not None
        then, now = (each.label if labelled else each.predicted for each in (case, row))
        return positions_of([now], series_of([then]).to_list()) == [0]
    one, other = case.item, row.item
    old, new = one.fields or {}, other.fields or {}
    pixels = [item.image and item.image.image() for item in (one, other)]
    fields = [as_text(series_of([old[name], new[name]])) for name in old.keys() & new.keys()]
    same = {
        "images": pixels[0] == pixels[1],
        "texts": one.text == other.text,
        "fields": bool(fields) and all(both.n_unique() == 1 for both in fields),
    }
    return all(same[kind] for kind in kinds)
