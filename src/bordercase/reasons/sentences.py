"""Reasons and changes in plain words."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from bordercase.base.formatting import counted, in_prose, number_text, shortened
from bordercase.reasons.explainer import Change, Finding
from bordercase.reasons.parts import AllParts
from bordercase.reasons.patches import PatchParts
from bordercase.rows.predictions import Predictions

# A sentence names at most so many reasons, each with at least this share of the strongest's weight.
NAMED_REASONS, NAMED_SHARE = 3, 0.33
# More changes than this are counted and not listed.
NAMED_CHANGES = 5
LONGEST_VALUE = 40
REGIONS = (
    ("top left", "top", "top right"),
    ("left", "middle", "right"),
    ("bottom left", "bottom", "bottom right"),
)


def value_in_words(value: Any) -> str:
    if value is None:
        return "missing"
    # Digits are not grouped, here or in a table: a number may be a year or a postcode.
    text = number_text(value) if isinstance(value, float) else str(value)
    text = re.sub(r"^(\d{4}-\d\d-\d\d) 00:00:00$", r"\1", text)
    return shortened(text, LONGEST_VALUE)


def main_reasons(finding: Finding, parts: AllParts, fields: Sequence[Mapping[str, Any]]) -> str:
    """`age (23) and the word “late”`; empty if nothing speaks for the row's class.

    `fields` are the row's, and then those of any one case that it is compared with.
    """
    least = NAMED_SHARE * max(finding.weights, default=0)
    phrases: list[str] = []
    words: list[str] = []
    regions: Counter[str] = Counter()
    for place, (part, name, weight) in enumerate(
        zip(finding.parts, finding.names, finding.weights, strict=True)
    ):
        kind, at = parts.kind_of(part)
        if weight <= 0 or weight < least:
            break
        if isinstance(kind, PatchParts):
            down, across = (int(3 * (line + 0.5) / kind.grid) for line in divmod(at, kind.grid))
            regions[REGIONS[down][across]] += weight  # type: ignore[assignment]
        elif place < NAMED_REASONS and kind.noun == "word":
            words.append(f"“{value_in_words(name)}”")
        elif place < NAMED_REASONS:
            values = " against ".join(value_in_words(each[name]) for each in fields)
            phrases.append(f"{name} ({values})")
    if words:
        phrases.append(f"the word{'s' * (len(words) > 1)} {in_prose(words)}")
    if regions:
        named = [f"the {name}" for name, _ in regions.most_common(2)]
        phrases.append(f"{in_prose(named)} of the image")
    return in_prose(phrases) if phrases else ""


def change_in_words(change: Change, parts: AllParts, cases: Predictions) -> str:
    """`With age changed from 23 to 31`, `Without “late”` and the like."""
    by_noun: dict[str, list[dict[str, Any]]] = {"field": [], "patch": [], "word": []}
    for part, value, edit in zip(change.parts, change.values, change.described, strict=True):
        by_noun[parts.kind_of(part)[0].noun].append(edit | {"value": value})
    fields = [
        f"{each['part']} {'changed ' * (not n)}"
        f"from {value_in_words(each['from'])} to {value_in_words(each['to'])}"
        for n, each in enumerate(by_noun["field"])
    ]
    gone, added = (
        [f"“{value_in_words(each[side])}”" for each in by_noun["word"] if each[side]]
        for side in ("from", "to")
    )
    clauses = [f"without {_few(gone, 'of its words')}"] if gone else []
    having = [_few(fields, "fields changed")] if fields else []
    having += [f"{_few(added, 'words')} added"] if added else []
    if patches := by_noun["patch"]:
        total = next(len(kind.shared_names) for kind in parts.kinds if kind.noun == "patch")
        donors = list(dict.fromkeys(f"case {cases.id_at(int(each['value']))}" for each in patches))
        source = donors[0] if len(donors) == 1 else counted(len(donors), "case")
        having.append(f"{len(patches)} of its {total} patches taken from {source}")
    text = " and ".join(clauses + ([f"with {in_prose(having)}"] if having else []))
    return text[:1].upper() + text[1:]


def _few(phrases: list[str], plural: str) -> str:
    return in_prose(phrases) if len(phrases) <= NAMED_CHANGES else f"{len(phrases)} {plural}"
