"""What it costs to get a row of each class wrong."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError
from bordercase.change.pairing import Pairing
from bordercase.schema.classes import Name, find_class

# Costs further apart than this would leave the cheaper errors to rounding.
MOST_RATIO = 1e9
# The classes whose costs a note spells out.
NAMED = 6


class Costs(NamedTuple):
    """What it costs to get a row of each class wrong.

    Attributes:
        classes: The classes.
        values: The cost of each.
        threshold: The threshold that the costs follow from, if they were not given.
    """

    classes: tuple[Name, ...]
    values: Array
    threshold: float | None = None

    @property
    def equal(self) -> bool:
        """Whether all classes cost the same."""
        return bool(np.ptp(self.values) == 0)

    def summary(self) -> dict[str, float]:
        return dict(zip(map(str, self.classes), self.values.tolist(), strict=True))

    @property
    def note(self) -> str:
        """For costs that are not all equal."""
        usual = (
            self.values.min()
            if len(self.values) == 2
            else np.sort(self.values)[len(self.values) // 2]
        )
        odd = np.flatnonzero(self.values != usual)
        told = [
            f"one “{self.classes[c]}” row counts as {self.values[c] / usual:.3g} others"
            for c in odd[:NAMED]
        ]
        told += ["and so on"] * (len(odd) > NAMED)
        why = f", as the threshold of {self.threshold:.3g} implies" if self.threshold else ""
        return f"The verdicts weigh errors by their cost{why}: {', '.join(told)}."


def error_costs(given: Mapping[Any, float] | None, pairing: Pairing) -> Costs:
    """Those given, with 1 for the other classes; or else those that a threshold implies."""
    classes, values = pairing.classes, np.ones(len(pairing.classes))
    if given is None:
        threshold = _threshold(pairing)
        if threshold is not None:  # the odds at which either error is expected to cost the same
            values = np.array([threshold, 1 - threshold]) / min(threshold, 1 - threshold)
        return Costs(classes, values, threshold)
    if not isinstance(given, Mapping):
        raise InputError(f"costs must give classes their costs, as {{'fraud': 20}}, not {given!r}.")
    for name, cost in given.items():
        if not isinstance(cost, Real) or not 0 < float(cost) < math.inf:
            raise InputError(f"The cost of {name!r} must be a number above 0, not {cost!r}.")
        values[find_class(name, classes)] = cost
    if values.max() > MOST_RATIO * values.min():
        raise InputError(f"No cost may be more than {MOST_RATIO:,.0f} times another.")
    return Costs(classes, values)


def _threshold(pairing: Pairing) -> float | None:
    """The old side's comes first: a cut-off that moved must not justify itself."""
    old, new = pairing.old.schema, pairing.new.schema
    if len(pairing.classes) != 2:
        return None
    return old.threshold if old.threshold or new.has_decisions else new.threshold
