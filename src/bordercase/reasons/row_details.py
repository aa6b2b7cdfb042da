"""One row's finding, arranged for people: in sentences, and as what pages and figures draw."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bordercase.base.formatting import in_prose, percent
from bordercase.reasons.explainer import Change, Explainer, Finding
from bordercase.reasons.parts import AllParts
from bordercase.reasons.patches import PatchParts, patch_boxes
from bordercase.reasons.sentences import NAMED_SHARE, change_in_words, main_reasons
from bordercase.reasons.words import split_text
from bordercase.rows.items import Item
from bordercase.rows.predictions import Predictions, Row
from bordercase.schema.classes import Name

# A text of more words than this is shown only around its marks, with so many words on either side.
WHOLE_TEXT, AROUND = 120, 6
MOST_MARKS = 12  # in such a text


class Attribution(NamedTuple):
    """A field with its value, a run of text, or a patch with its left, top, width and height."""

    name: str
    value: Any
    weight: float
    strength: float  # its weight as a share of the largest, from -1 to 1

    @property
    def is_strong(self) -> bool:
        return self.strength >= NAMED_SHARE


class Alternative(NamedTuple):
    """One of the alternatives, with the item as it would be."""

    words: str  # `With age changed from 23 to 31`
    parts: list[str]
    becomes: Name
    probability: float
    item: Item
    fields: list[dict[str, Any]]
    text: list[tuple[str, str]]  # runs of the text, each "kept", "removed" or "added"
    patches: list[tuple[float, float, float, float]]


@dataclass(frozen=True, eq=False)
class RowDetails:
    """`position` is the row's among those of the explainer."""

    explainer: Explainer
    position: int
    cases: Predictions  # the explainer's, under the ids by which the reader knows them

    @cached_property
    def finding(self) -> Finding:
        return self.explainer.findings(np.array([self.position]))[0]

    @cached_property
    def row(self) -> Row:
        return self.explainer.setup.rows.row(self.position)

    @cached_property
    def item(self) -> Item:
        """As the model gets it."""
        return self._parts.item(self.changed_input(None))

    def changed_input(self, change: Change | None) -> Any:
        return self.explainer.with_changes(np.array([self.position]), [change])

    @property
    def main_reasons(self) -> str:
        items, partners = [self.item], self.explainer.partners
        if partners is not None:
            items.append(self.cases.row(partners[self.position]).item)
        return main_reasons(self.finding, self._parts, [item.fields or {} for item in items])

    @property
    def rests_on_hidden_inputs(self) -> bool:
        """Whether the row would keep its class with all that the other class's cases show."""
        if not self.explainer.setup.hides_inputs or self.finding.hit_limit or self.words:
            return False
        decided = self.row.rows.decided[self.position]
        own, other = decided.max(), decided[self.row.rows.classes.index(self.finding.against)]
        return bool(other > 0 and sum(self.finding.weights) < np.log(own / other))

    @property
    def why(self) -> str:
        """What follows the model's answer in a sentence, up to its full stop."""
        reasons = self.main_reasons
        if self.rests_on_hidden_inputs:
            shown = f" Of what they show, {reasons} speaks most for it." if reasons else ""
            return f", mainly because of inputs that the cases do not show.{shown}"
        if not reasons:
            return f". None of its parts speaks for that more than for “{self.finding.against}”."
        return f", mainly because of {reasons}."

    @property
    def what_would_change(self) -> str:
        """A sentence on the smallest change, or on why there is none."""
        wanted, changes = self.explainer.wanted, self.finding.changes
        if changes and not changes[0].parts:
            return f"It is “{changes[0].becomes}” already, so nothing needs to change."
        if changes:
            words = change_in_words(changes[0], self._parts, self.cases)
            return f"{words}, the model would say “{changes[0].becomes}”."
        answer = "otherwise" if wanted is None else f"“{self.row.rows.classes[wanted]}”"
        constraints, bounds = self.explainer.setup.maker.constraints, []
        if constraints.fixed:
            bounds.append(f"with {in_prose(constraints.fixed)} fixed")
        if constraints.only_up or constraints.only_down:
            bounds.append("in the directions allowed")
        if self.finding.hit_limit:
            bounds.append(f"within {self.explainer.setup.max_calls:,} calls")
        within = f", {in_prose(bounds)}" if bounds else ""
        return f"No change was found that makes the model say {answer}{within}."

    @property
    def constraints_in_words(self) -> str:
        """What the changes had to respect, without which a reader would miss an obvious one."""
        constraints = self.explainer.setup.maker.constraints
        rules = {
            "Not allowed to change": constraints.fixed,
            "Allowed only to rise": constraints.only_up,
            "Allowed only to fall": constraints.only_down,
        }
        return " ".join(f"{rule}: {in_prose(names)}." for rule, names in rules.items() if names)

    @property
    def caveats(self) -> list[str]:
        unweighed = self.finding.unweighed
        return [
            f"The limit of {self.explainer.setup.max_calls:,} calls left {unweighed:,} parts "
            "without a weight of their own. The strongest were looked for first."
        ] * (unweighed > 0)

    def strongest(self, most: int, noun: str | None = None) -> list[Attribution]:
        """The parts with the most effect either way, in the order of the reasons."""
        parts = [each for kind, each in self._attributions if noun in (None, kind) and each.weight]
        chosen = np.argsort([-abs(each.weight) for each in parts], kind="stable")[:most]
        return [parts[at] for at in sorted(chosen)]

    @property
    def fields(self) -> list[Attribution]:
        """The strongest reason for the row's class first, and the strongest against it last."""
        return [each for noun, each in self._attributions if noun == "field"]

    @property
    def words(self) -> list[Attribution]:
        return [each for noun, each in self._attributions if noun == "word"]

    @property
    def patches(self) -> list[Attribution]:
        return [each for noun, each in self._attributions if noun == "patch"]

    @cached_property
    def text(self) -> list[Attribution]:
        """The text in runs, whose values are the runs themselves."""
        by_word = {each.name.casefold(): each for each in self.words}
        strongest = sorted(by_word, key=lambda word: -abs(by_word[word].weight))[:MOST_MARKS]
        unweighed = Attribution("", "", 0, 0)
        runs = _runs(self.item.text or "", strongest)
        return [by_word.get(run.casefold(), unweighed)._replace(value=run) for run in runs]

    @cached_property
    def alternatives(self) -> list[Alternative]:
        return [self._alternative(change) for change in self.finding.changes if change.parts]

    @property
    def share(self) -> str:
        """The probability of the row's class."""
        return percent(self.row.top(1)[0][1])

    @property
    def _parts(self) -> AllParts:
        return self.explainer.setup.parts

    @cached_property
    def _attributions(self) -> list[tuple[str, Attribution]]:
        """Each part with the noun for its kind."""
        found, fields, attributions = self.finding, self.item.fields or {}, []
        largest = max(map(abs, found.weights), default=0) or 1
        for part, name, weight in zip(found.parts, found.names, found.weights, strict=True):
            kind, at = self._parts.kind_of(part)
            value = self._box(at) if kind.noun == "patch" else fields.get(name)
            attributions.append((kind.noun, Attribution(name, value, weight, weight / largest)))
        return attributions

    def _box(self, patch: int) -> tuple[float, float, float, float]:
        """In shares of the image's width and height."""
        [kind] = (each for each in self._parts.kinds if isinstance(each, PatchParts))
        assert self.item.image
        height, width = self.item.image.height, self.item.image.width
        down, across = patch_boxes(kind.grid, height, width)[patch]
        sides = across.stop - across.start, down.stop - down.start
        return across.start / width, down.start / height, sides[0] / width, sides[1] / height

    def _alternative(self, change: Change) -> Alternative:
        item = self._parts.item(self.changed_input(change))
        edits = [
            (*self._parts.kind_of(p), e)
            for p, e in zip(change.parts, change.described, strict=True)
        ]
        words = [edit for kind, _, edit in edits if kind.noun == "word"]
        return Alternative(
            change_in_words(change, self._parts, self.cases),
            [edit["part"] for edit in change.described],
            change.becomes,
            change.probability,
            item,
            [edit for kind, _, edit in edits if kind.noun == "field"],
            _with_edits(self.item.text or "", item.text or "", words) if words else [],
            [self._box(at) for kind, at, _ in edits if kind.noun == "patch"],
        )


def _runs(text: str, marked: Collection[str]) -> list[str]:
    """Words and the gaps between them. A long text keeps only what is near the marked words."""
    tokens, gaps, *_ = split_text(text)
    shown = np.ones(len(tokens), bool)
    if len(tokens) > WHOLE_TEXT:
        first = {token.casefold(): at for at, token in reversed(list(enumerate(tokens)))}
        shown[:] = False
        for at in [first[word] for word in marked if word in first] or [0]:
            shown[max(0, at - AROUND) : at + AROUND + 1] = True
    runs = [gaps[0][-AROUND:] if shown[:1].all() else "… "]
    for at in np.flatnonzero(shown).tolist():
        runs += [tokens[at], gaps[at + 1][:WHOLE_TEXT] if shown[at + 1 : at + 2].all() else " … "]
    return [run for run in runs if run]


def _with_edits(before: str, after: str, edits: list[dict[str, Any]]) -> list[tuple[str, str]]:
    """The text as it was, with its removed words marked, and the added ones where they went."""
    gone = {edit["from"].casefold() for edit in edits if edit["from"]}
    added = [edit["to"] for edit in edits if edit["to"]]
    runs = [(run, "removed" if run.casefold() in gone else "kept") for run in _runs(before, gone)]
    new = [each for word in added for each in ((" ", "kept"), (word, "added"))]
    if added and split_text(after).tokens[0] == added[0]:
        return [*new[1:], (" ", "kept"), *runs]
    ending = runs[-1:] if runs and not split_text(runs[-1][0]).tokens else []
    return [*runs[: len(runs) - len(ending)], *new, *ending]
