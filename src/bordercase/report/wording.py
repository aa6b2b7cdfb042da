"""How pages, terminals and figures word a row's values, its class and the threshold."""

import os
import re
from collections.abc import Sequence

import numpy as np

from bordercase.base.formatting import DIGITS, number_text, percent, printable, shortened
from bordercase.kernels.top_two import CONTESTED
from bordercase.rows.predictions import Predictions, Row
from bordercase.schema.classes import Name

LONG_DECIMAL = re.compile(rf"-?\d{{1,15}}\.\d{{{DIGITS},}}([eE][-+]?\d\d?)?")
NOT_REASONS = (
    "These are differences, not reasons: the model may ignore any of them. First come the fields "
    "in which the row is more like its support than its rival."
)
NOT_ADVICE = (
    "Every change was run through the model. It says what the model does, not that the change is "
    "possible or fair, or that it would alter the real outcome."
)


def field_text(value: Name | None) -> str:
    """A field's value. A long decimal is rounded, also one that a CSV file gave as text."""
    if value is None:
        return "missing"
    if not (isinstance(value, float) or LONG_DECIMAL.fullmatch(str(value))):
        return str(value)
    return number_text(float(value))


def prose(text: str) -> str:
    """A text item. Its line breaks and direction marks stay; other controls are spelt out."""
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]", lambda c: printable(c[0]), text)


def short_name(name: Name, classes: Sequence[Name], letters: int) -> str:
    """A class's name in so many letters. It keeps the place where it differs from the others."""
    text = str(name)
    if len(text) <= letters:
        return text
    others = (str(other) for other in classes if other != name)
    shared = max((shared_start(text, other) for other in others), default=0)
    if shared < letters - 2:
        return shortened(text, letters)
    head = letters // 4
    room = letters - head - 1
    tail = text[min(shared - room // 3, len(text) - room) :]
    return f"{text[:head]}…{shortened(tail, room)}"


def shared_start(left: str, right: str) -> int:
    """The number of letters with which both begin."""
    return len(os.path.commonprefix([left, right]))  # noqa: RUF071 (letters are meant, not folders)


def threshold_rule(rows: Predictions) -> str:
    """The model's threshold as a sentence, or nothing if it has none."""
    if rows.threshold is None:
        return ""
    no, yes = rows.classes
    return (
        f"The model has a threshold: it answers “{yes}” where the probability of that is "
        f"{100 * rows.threshold:g}% or more, and “{no}” below."
    )


def against_the_scores(row: Row) -> str:
    """Why a row's class is not its likeliest one, or nothing if it is."""
    rows = row.rows
    if rows.decided is rows.proba:
        return ""
    proba, own = rows.proba[row.position], rows.decided[row.position].argmax()
    if proba[own] == proba.max():
        return ""
    if rows.threshold is None or own != (proba[1] >= np.float32(rows.threshold)):
        return "the model chose this class against its scores"
    share, threshold = float(proba[1]), 100 * rows.threshold
    decimals = next((n for n in range(3) if abs(100 * share - threshold) >= 10**-n), 3)
    side = "reaches" if own else "is under"
    return (
        f"{percent(share, decimals)} for “{rows.classes[1]}” {side} the threshold of {threshold:g}%"
    )


def contested_rule(rows: Predictions) -> str:
    """Where a row is contested, in the probabilities that people see."""
    if rows.threshold is None:
        return f"the model's first choice leads its second by less than {100 * CONTESTED:g} points"
    odds, factor = rows.threshold / (1 - rows.threshold), (1 + CONTESTED) / (1 - CONTESTED)
    low, high = (percent(each / (1 + each)) for each in (odds / factor, odds * factor))
    return (
        f"the probability of “{rows.classes[1]}” is between {low} and {high}, around the threshold"
    )
