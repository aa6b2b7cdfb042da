"""Gates: the rules by which a comparison says whether the new model may ship."""

from typing import NamedTuple

from bordercase.base.errors import InputError, fraction, one_of
from bordercase.base.formatting import percent
from bordercase.change.pairing import Pairing
from bordercase.change.verdicts import MIXED, UNLABELLED, WORSE


class Gate(NamedTuple):
    """A rule that the new model must meet, and whether it does.

    Attributes:
        gate: The option that set it: "fail_on" or "max_changed".
        value: That option's value.
        tripped: Whether the new model fails it.
        reason: What was found, in a sentence.
    """

    gate: str
    value: str | float
    tripped: bool
    reason: str

    @property
    def rule(self) -> str:
        """The rule in words."""
        if self.gate == "fail_on":
            return "Nothing may be clearly worse"
        return f"At most {100 * float(self.value):g}% of the rows may change"


def check_gate_options(fail_on: str | None, max_changed: float | None) -> None:
    if fail_on is not None:
        one_of(fail_on, "fail_on (--fail-on)", [WORSE])
    if max_changed is not None:
        fraction(max_changed, "max_changed")


def run_gates(
    pairing: Pairing, verdict: str, share: float, fail_on: str | None, max_changed: float | None
) -> tuple[Gate, ...]:
    """Each gate that is set, given the verdict and the share of the rows that changed."""
    check_gate_options(fail_on, max_changed)
    if fail_on and verdict == UNLABELLED:
        raise InputError(
            "--fail-on needs labels, and no row has a label that is a class of either model. "
            "Add them, or use --max-changed."
        )
    if (fail_on or max_changed is not None) and 2 * len(pairing) < len(pairing.old):
        raise InputError(
            f"A gate cannot judge: the new side has only {len(pairing):,} of the old side's "
            f"{len(pairing.old):,} rows. Score the same rows with both models."
        )
    gates = []
    if fail_on:
        tripped = verdict in (WORSE, MIXED)
        gates.append(Gate("fail_on", fail_on, tripped, f"The verdict is {verdict}."))
    if max_changed is not None:
        reason = f"{percent(share, 2)} of the rows changed; {max_changed:.2%} may."
        gates.append(Gate("max_changed", float(max_changed), bool(share > max_changed), reason))
    return tuple(gates)
