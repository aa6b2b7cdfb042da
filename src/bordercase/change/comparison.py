"""`compare`: the steps from two models' predictions to a `Comparison`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bordercase.base.arrays import Ints
from bordercase.base.errors import InputError, fraction
from bordercase.change.by_class import compare_classes
from bordercase.change.costs import error_costs
from bordercase.change.evidence import gather_evidence
from bordercase.change.gates import check_gate_options
from bordercase.change.groups.finding import find_groups
from bordercase.change.harms import Harm, find_harms
from bordercase.change.label_checks import check_labels
from bordercase.change.opening import (
    column_of_unit,
    columns_of_by,
    field_named,
    open_pair,
    with_fields,
    without_field,
)
from bordercase.change.paired_fields import PairedFields
from bordercase.change.pairing import Pairing, check_same_rows, pair_rows
from bordercase.change.regions import by_class_pair, find_regions
from bordercase.change.result import Comparison
from bordercase.change.training.causes import TrainingChanges, find_training_changes
from bordercase.change.training.data_changes import DataChanges, find_data_changes
from bordercase.change.transitions import find_transitions
from bordercase.change.verdicts import judge_whole
from bordercase.schema.classes import OUTSIDE
from bordercase.schema.column_names import find_column
from bordercase.schema.options import as_names
from bordercase.sources.opening import with_progress
from bordercase.sources.protocol import RowSource


@with_progress
def compare(
    old: Any,
    new: Any,
    *,
    labels: Any = None,
    show: str | Sequence[str] = (),
    by: Any = (),
    unit: Any = None,
    costs: Mapping[Any, float] | None = None,
    old_train: Any = None,
    new_train: Any = None,
    tolerance: float = 0.001,
    fail_on: str | None = None,
    max_changed: float | None = None,
) -> Comparison:
    """What changed between two models, who is harmed, why, and whether the new one may ship.

    Args:
        old: The old model's predictions, bare scores, predicted classes, or a file of them.
        new: The new model's, for the same rows.
        labels: Labels in the order of `new`, if neither side has them.
        show: Columns of a file or a data frame in which to search for harmed groups.
        by: Columns whose groups are always reported, with or without labels: their names, or a dict
            or data frame of their values in the order of `new`.
        unit: A column that tells related rows, such as a customer's, which count once in a test:
            its name, or its values.
        costs: For some classes, the cost of getting one of their rows wrong; 1 for the others. By
            default those that a threshold implies.
        old_train: The old model's predictions for its training rows, with their labels.
        new_train: Likewise for the new model. With both, each harm gets its likeliest causes.
        tolerance: A net loss or gain too small to matter, as a share of the rows in question.
        fail_on: "worse" sets a gate that trips on the verdicts worse and mixed.
        max_changed: Sets a gate that trips if a larger share of the rows changed class.

    Returns:
        The verdict, with the classes and groups that are harmed, and the gates' results.
    """
    tolerance, show = fraction(tolerance, "tolerance"), as_names(show)
    check_gate_options(fail_on, max_changed)
    if (old_train is None) != (new_train is None):
        raise InputError("Causes need both training sets: give old_train and new_train.")
    (by, by_values), (unit, unit_values) = columns_of_by(by), column_of_unit(unit)
    old, new = open_pair(old, new, [*show, *by, *as_names(unit)])
    for name in show:  # a field need be on only one side
        field_named(name, (old, new), "show")
    whole = pair_rows(old, with_fields(new, by_values | unit_values), labels=labels)
    units = _unit_column(whole, unit, by)
    pairing = replace(whole, old=without_field(whole.old, unit), new=without_field(whole.new, unit))
    by = list(dict.fromkeys(field_named(name, (pairing.new, pairing.old), "by") for name in by))
    check_same_rows(pairing)
    weights = error_costs(costs, pairing)
    training = None if old_train is None else _training(old_train, new_train, pairing, unit)

    transitions = find_transitions(pairing)
    check_labels(pairing, transitions)
    evidence = gather_evidence(pairing, transitions, units, weights.values, tolerance)
    segments = by_class_pair(transitions, len(pairing.classes))
    by_class = compare_classes(
        *(transitions.labels, transitions.old, transitions.new, pairing.classes),
        costs=weights.values,
        tolerance=tolerance,
        evidence=evidence.changes,
    )
    groups, searched_by = find_groups(pairing, transitions, evidence, by)
    harms = find_harms(by_class, groups, pairing, transitions, evidence, training)
    harms, data_changes = _with_training_rows(harms, training) if training else (harms, None)

    outside = np.flatnonzero(transitions.labels == OUTSIDE)
    scored = "classes" not in (pairing.old.schema.kind, pairing.new.schema.kind)
    result = Comparison(
        pairing=pairing,
        whole=judge_whole(segments, transitions, evidence),
        by_class=by_class,
        groups=groups,
        harms=tuple(harms),
        regions=find_regions(segments, pairing, transitions, evidence, training),
        searched_by=searched_by,
        probability_shift=transitions.shift if scored else None,
        labelled=transitions.labelled,
        old_right=int(np.count_nonzero(transitions.old == transitions.labels)),
        unknown_labels=(len(outside), pairing.distinct_labels(outside)),
        copies=len(evidence.copies),
        repeats=evidence.repeats,
        unit=units and units[2],
        costs=weights,
        tolerance=tolerance,
        training=training,
        data_changes=data_changes,
    )
    return result.with_gates(fail_on, max_changed)


def _unit_column(
    pairing: Pairing, unit: str | None, by: Sequence[str]
) -> tuple[RowSource, Ints, str] | None:
    if unit is None:
        return None
    if find_column(unit, by):
        raise InputError(f"{unit!r} cannot be in by and be the unit, whose values are never shown.")
    name = field_named(unit, (pairing.old, pairing.new), "unit")
    side, at = next(each for each in pairing.sides if name in each[0].schema.fields)
    return side, at, name


def _training(old: Any, new: Any, like: Pairing, unit: str | None) -> TrainingChanges:
    """A file of training rows shows the fields that the compared rows show."""
    sides = open_pair(old, new, PairedFields(like).names)
    before, after = (without_field(side, unit) for side in sides)
    return find_training_changes(before, after, like)


def _with_training_rows(
    harms: list[Harm], training: TrainingChanges
) -> tuple[list[Harm], DataChanges]:
    places = {name: number for number, name in enumerate(training.pairing.classes)}
    asked = [
        (harm.group.conditions, None if harm.group.label is None else places[harm.group.label])
        if harm.group
        else ((), None)
        for harm in harms
    ]
    found = find_data_changes(training.pairing, asked)
    return [
        replace(harm, training_rows=rows) for harm, rows in zip(harms, found.asked, strict=True)
    ], found
