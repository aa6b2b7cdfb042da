"""The groups of a comparison: those that a search finds harmed, and those that the user names."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from bordercase.change.evidence import Evidence
from bordercase.change.field_table import FieldTable
from bordercase.change.groups.group import FIELDS, Group
from bordercase.change.groups.likeness import LikenessClusters, likeness_side
from bordercase.change.groups.named import Partition, named_groups
from bordercase.change.groups.sample import SearchSample, search_sample
from bordercase.change.groups.search import FEWEST_BROKEN, Candidate, search_groups
from bordercase.change.groups.tally import confirm_candidates, judge_named, tally_groups
from bordercase.change.paired_fields import FieldSource, PairedFields, joined_blocks
from bordercase.change.pairing import Pairing
from bordercase.change.transitions import Transitions
from bordercase.change.verdicts import WORSE

# The most cells (rows x fields) of changed rows that are searched, and of other rows, which only
# tell how large a group is. More find smaller groups among very many rows, and take longer.
CHANGED_CELLS, OTHER_CELLS = 8_000_000, 800_000
# What a row costs when it is embedded, in such cells; and the least that any row is taken to cost.
LIKENESS_CELLS, LEAST_CELLS = 160, 8
# A number is cut into this many bands of the changed rows, and as many of the others. For a
# condition by itself it is cut more finely, which would square the cost among pairs.
BANDS, FINE_BANDS = 10, 40


class GroupFindings(NamedTuple):
    groups: tuple[Group, ...]  # worst first
    searched_by: tuple[str, ...]  # FIELDS, or a kind of likeness; none if nothing could be searched


def find_groups(
    pairing: Pairing, transitions: Transitions, evidence: Evidence, by: Sequence[str]
) -> GroupFindings:
    fields, alike = PairedFields(pairing), likeness_side(pairing)
    searched_by = (FIELDS,) * bool(fields.names) + (alike[2:] if alike else ())
    searchable = evidence.changes.broken.sum() >= FEWEST_BROKEN
    tally = partial(
        tally_groups, transitions=transitions, evidence=evidence, classes=pairing.classes
    )
    named = [named_groups(fields, name, len(pairing)) for name in by]
    candidates = (
        _search_fields(fields, transitions, evidence) if searchable and fields.names else []
    )
    tallies = tally([*_partitions(candidates), *named], fields)
    found = confirm_candidates(candidates, tallies, FIELDS)
    listed = [group for each in tallies[len(candidates) :] for group in judge_named(each, len(by))]
    similar = []
    if alike and searchable:
        sample = _sample(transitions, evidence, LIKENESS_CELLS)
        clusters = LikenessClusters.of(*alike, sample)
        if clusters.names:
            table = _table(clusters, sample, clusters.names)
            candidates = search_groups(sample, table, clusters.conditions, evidence, paired=0)
            tallies = tally(_partitions(candidates), clusters)
            similar = confirm_candidates(candidates, tallies, clusters.kind)
    return GroupFindings(_merged(found, listed, similar), searched_by)


def _search_fields(
    fields: PairedFields, transitions: Transitions, evidence: Evidence
) -> list[Candidate]:
    sample = _sample(transitions, evidence, max(LEAST_CELLS, len(fields.names)))
    table = _table(fields, sample, fields.names)
    parts = sample.votes, ~sample.changed
    conditions = [each for name in fields.names for each in table.conditions(name, parts, BANDS)]
    conditions.sort(key=lambda each: each.number is not None)  # of equal slices, the first is named
    fine = [each for name in fields.names for each in table.conditions(name, parts[:1], FINE_BANDS)]
    known = {each[:3] for each in conditions}
    alone = [each for each in fine if each[:3] not in known]
    return search_groups(sample, table, conditions + alone, evidence, len(conditions))


def _sample(transitions: Transitions, evidence: Evidence, cells: int) -> SearchSample:
    return search_sample(transitions, evidence, CHANGED_CELLS // cells, OTHER_CELLS // cells)


def _table(source: FieldSource, sample: SearchSample, names: Sequence[str]) -> FieldTable:
    """Fetched in ascending order, which spares large inputs a sort."""
    ascending, places = np.unique(sample.positions, return_inverse=True)
    return FieldTable(joined_blocks(source, ascending, names).table[places])


def _partitions(candidates: Sequence[Candidate]) -> list[Partition]:
    return [Partition([candidate.conditions]) for candidate in candidates]


def _merged(found: list[Group], listed: list[Group], similar: list[Group]) -> tuple[Group, ...]:
    """Those that are worse come first, and each harm is listed once.

    A named group replaces its twin from the search. A group of similar rows goes if conditions
    describe most of its broken rows, since those say more.
    """
    worse = {group.name: group for group in found}
    for group in sorted(listed, key=lambda group: (group.through_label, group.p_value or 0)):
        if group.verdict == WORSE:
            worse[group.name] = group
    described = np.concatenate([np.empty(0, int), *(g.broken_positions for g in worse.values())])
    similar = [g for g in similar if np.isin(g.broken_positions, described).mean() <= 0.5]
    others = [group for group in listed if group.verdict != WORSE and group.name not in worse]
    return (*worse.values(), *similar, *others)
