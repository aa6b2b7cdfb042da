"""Splitting many classes into groups of those that the model confuses, each with its own rows."""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.top_two import top_two
from bordercase.rows.items import NO_ITEMS
from bordercase.rows.predictions import Chunk, Predictions
from bordercase.sources.fetching import taker
from bordercase.sources.protocol import RowSource
from bordercase.sources.sampling import lowest_keys, random_keys

# The most classes in a group, and the scores that its rows keep: its own, and those of the classes
# next to it. More of either misses fewer rivals, and makes the search slower.
GROUP_SIZE, COLUMNS = 16, 31
# The most rows of a class that are looked at, of the shareable ones and of the others.
ROWS_PER_CLASS = 1500
# The classes that each class may be joined with: those that its rows score highest.
NEIGHBOURS = 8


class ClassGroup(NamedTuple):
    """Its rows have a first column of zeros, then the scores of its classes, then some others."""

    classes: Ints
    rows: Predictions
    positions: Ints  # of the rows in the source, ascending
    outside: Floats  # each row's length in the columns that were left out


def class_groups(source: RowSource, seed: int, disclosed: Ints) -> list[ClassGroup]:
    """Every class that has a shareable row is in one group."""
    members = _rows_by_class(source, seed, disclosed)
    take = taker(source, np.concatenate([*members.values()]))
    confusions = {own: _confused_with(take(rows), own) for own, rows in members.items()}
    groups = []
    for classes in _grouped(confusions):
        confused = np.zeros(len(source.classes))
        for own in classes:
            confused[confusions[own][0]] += confusions[own][1]
        confused[classes] = -1
        others = np.argsort(-confused, kind="stable")[: COLUMNS - len(classes)]
        positions = np.sort(np.concatenate([members[own] for own in classes]))
        rows, outside = _narrowed(take(positions), np.concatenate([classes, others]))
        groups.append(ClassGroup(np.array(classes), rows, positions, outside))
    return groups


def _rows_by_class(source: RowSource, seed: int, disclosed: Ints) -> dict[int, Ints]:
    def draw(chunk: Chunk) -> tuple[Ints, Array]:
        rows, keys = chunk.rows, random_keys(seed, chunk.start, len(chunk.rows))
        keys[np.isin(np.arange(len(rows)) + chunk.start, disclosed)] = -1
        withheld = 0 if rows.shareable is None else ~rows.shareable
        return 2 * top_two(rows.decided).predicted + withheld, keys

    count = len(source.classes)
    sample = lowest_keys(source, draw, np.full(2 * count, ROWS_PER_CLASS))
    parts = np.split(sample.positions, np.searchsorted(sample.strata, 2 * np.arange(1, count)))
    return {own: part for own, part in enumerate(parts) if sample.sizes[2 * own]}


def _confused_with(rows: Predictions, own: int) -> tuple[Ints, Array]:
    """The other classes that a class's rows score highest, and their mean scores."""
    means = rows.decided.mean(axis=0, dtype=np.float64)
    means[own] = -1
    others = np.argsort(-means, kind="stable")[:COLUMNS].copy()
    return others, means[others]


def _grouped(confusions: dict[int, tuple[Ints, Array]]) -> list[list[int]]:
    """Join the most confused classes first, up to GROUP_SIZE. Then pack small groups together."""
    pairs = sorted(
        (-mean, own, other)
        for own, (others, means) in confusions.items()
        for other, mean in zip(others[:NEIGHBOURS].tolist(), means.tolist(), strict=False)
        if other in confusions
    )
    group_of = {own: [own] for own in confusions}
    for _, own, other in pairs:
        one, two = group_of[own], group_of[other]
        if one is not two and len(one) + len(two) <= GROUP_SIZE:
            one += two
            group_of.update(dict.fromkeys(two, one))
    packed: list[list[int]] = []
    for group in sorted({each[0]: each for each in group_of.values()}.values(), key=len)[::-1]:
        home = next((each for each in packed if len(each) + len(group) <= GROUP_SIZE), None)
        if home is None:
            packed.append(group)
        else:
            home += group
    return sorted(map(sorted, packed))


def _narrowed(rows: Predictions, columns: Ints) -> tuple[Predictions, Floats]:
    scores = np.zeros((len(rows), 1 + len(columns)), np.float32)
    scores[:, 1:] = rows.decided[:, columns]
    whole, kept = (np.einsum("ij,ij->i", x, x, dtype=np.float64) for x in (rows.decided, scores))
    codes = rows.label_codes
    if codes is not None:  # a label among the classes left out becomes 0, which no row is called
        column_of = np.zeros(len(rows.classes), codes.dtype)
        column_of[columns] = 1 + np.arange(len(columns))
        codes = np.where(codes < 0, codes, column_of[np.maximum(codes, 0)])
    narrow = rows.replace(proba=scores, decided=scores, label_codes=codes, items=NO_ITEMS)
    narrow = narrow.with_schema(classes=tuple(range(scores.shape[1])))
    return narrow, np.sqrt(np.maximum(whole - kept, 0)).astype(np.float32)
