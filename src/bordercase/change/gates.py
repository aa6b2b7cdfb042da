"""Gates: the rules by which a comparison says whether the new model may ship."""

from collections.abc import Sequence
from typing import NamedTuple

from bordercase.base.errors import InputError, fraction, one_of
from bordercase.base.formatting import percent
from bordercase.change.pairing import Pairing
from bordercase.change.verdicts import MIXED, UNLABELLED, WORSE

# A reason names so many of those who are harmed, and counts the rest.
NAMED_HARMS = 3
NO_HARM = "nothing is clearly worse"


class Gate(NamedTuple):
    """A rule that the new model must meet, and whether it does.

    Attributes:
        gate: The option that set it: "fail_on" or "max_changed".
        value: That option's value.
        tripped: Whether the new model fails it.
        reason: What was found, in a sentence that holds no row and no rare value.
    """

    gate: str
    value: str | float
    tripped: bool
    reason: str


def check_gate_options(fail_on: str | None, max_changed: float | None) -> None:
    if fail_on is not None:
        one_of(fail_on, "fail_on (--fail-on)", [WORSE])
    if max_changed is not None:
        fraction(max_changed, "max_changed")


def run_gates(
    pairing: Pairing,
    verdict: str,
    harmed: Sequence[str],
    share: float,
    fail_on: str | None,
    max_changed: float | None,
) -> tuple[Gate, ...]:
    """Each gate that is set, given the verdict, who is harmed and the share that changed."""
    check_gate_options(fail_on, max_changed)
    if fail_on and verdict == UNLABELLED:
        raise InputError(
            "--fail-on needs labels, and no row has a label that is a class of either model. "
            "Name their column with --label-column (in Python, pass labels=), or use --max-changed."
        )
    if (fail_on or max_changed is not None) and 2 * len(pairing) < len(pairing.old):
        raise InputError(
            f"A gate cannot judge: the new side has only {len(pairing):,} of the old side's "
            f"{len(pairing.old):,} rows. Score the same rows with both models."
        )
    gates = []
    if fail_on:
        tripped = verdict in (WORSE, MIXED)
        found = f"the new model is clearly worse for {_few(harmed)}" if tripped else NO_HARM
        gates.append(Gate("fail_on", fail_on, tripped, f"The verdict is {verdict}: {found}."))
    if max_changed is not None:
        reason = f"{percent(share, 2)} of the rows changed, and at most {100 * max_changed:g}% may."
        gates.append(Gate("max_changed", float(max_changed), bool(share > max_changed), reason))
    return tuple(gates)


def _few(names: Sequence[str]) -> str:
    """Each has its own "for", since a group's name can have an "and" in it."""
    rest = len(names) - NAMED_HARMS
    return ", and for ".join([*names[:NAMED_HARMS], *[f"{rest:,} more"] * (rest > 0)])
