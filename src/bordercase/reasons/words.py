"""The parts of a text: its words, which are left out, and words that are borrowed from the cases.

A word is one part however often and in whatever letter case it comes. A text's parts are, in order:
the whole text of a case, which only the reasons use; places for borrowed words; its own words.
"""

import re
import unicodedata
from collections import Counter
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Ints
from bordercase.models.inputs import row_count
from bordercase.reasons.columns import columns_of, with_cells, with_columns
from bordercase.reasons.parts import (
    ADDS,
    REMOVES,
    Choices,
    Constraints,
    Donors,
    Edits,
    ItemParts,
    distances_by_likeness,
)
from bordercase.rows.items import Item
from bordercase.rows.predictions import Predictions
from bordercase.schema.values import as_series

# The words of the other class's cases that are tried. More find smaller changes, in more calls.
BORROWED_WORDS = 16
CASE_TEXT, FIRST_BORROWED, FIRST_OWN = 0, 1, 1 + BORROWED_WORDS
# Of a longer text, only so many distinct words are parts. The rest stay as they are.
MOST_WORDS = 20_000
# Adding a word counts as this much, and leaving one out as 1 for each time that it comes.
BORROWING_SIZE = 2.5
# A model may cut a text off, so one that has more words than this gets borrowed words in front.
SHORT_TEXT = 60
# Chinese and Japanese have no spaces, so each character is a part: kana and ideographs.
UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002ffff"
EMOJI = "\u2600-\u27bf\U0001f300-\U0001faff"


class SplitText(NamedTuple):
    """A text is `gaps[0]`, `tokens[0]`, `gaps[1]` and so on."""

    tokens: list[str]
    gaps: list[str]
    parts: list[int]  # for each token, the position of its word
    words: list[str]  # the distinct ones, as they are first spelt


class WordParts(ItemParts):
    """`key` says where the inputs have the texts."""

    noun, plural = "word", "words"
    max_calls = 2000
    sampled_rows = 12

    def __init__(self, cases: Predictions, key: Any, constraints: Constraints) -> None:
        self.cases, self.key = cases, key
        self.fixed = {word.casefold() for word in constraints.fixed}
        self.case_texts = _texts(cases.items.texts)
        self.case_words = [split_text(text).words for text in self.case_texts]
        self.vocabulary = list(dict.fromkeys(word for each in self.case_words for word in each))
        self.codes = {word: code for code, word in enumerate(self.vocabulary)}
        self.case_counts = Counter(word.casefold() for each in self.case_words for word in each)

    def distances(self, batch: Any, rows: Predictions) -> Array:
        return distances_by_likeness(rows, self.cases, "texts")

    def choices(self, batch: Any, donors: Donors) -> Choices:
        texts = [split_text(text) for text in self._read(batch)]
        shape = (len(texts), FIRST_OWN + max(len(text.words) for text in texts))
        borrowed = np.full((*shape, donors.cases.shape[1]), np.nan)
        moves, sizes, presence = np.full(shape, np.nan), np.ones(shape), np.zeros(shape)
        borrowed[:, CASE_TEXT], presence[:, :FIRST_OWN] = donors.cases, ADDS
        sizes[:, :FIRST_OWN] = BORROWING_SIZE
        for row, (text, cases, background) in enumerate(zip(texts, *donors[:2], strict=True)):
            own = slice(FIRST_OWN, FIRST_OWN + len(text.words))
            borrowed[row, own], presence[row, own] = 0, REMOVES
            moves[row, own] = [np.nan if w.casefold() in self.fixed else 0 for w in text.words]
            sizes[row, own] = np.bincount(text.parts, minlength=1)[: len(text.words)]
            added = self._words_to_add(text, cases[background])
            moves[row, FIRST_BORROWED : FIRST_BORROWED + len(added)] = added
        return Choices.whole(
            borrowed, np.full_like(borrowed, np.nan), moves[:, :, None], sizes, presence
        )

    def write(self, batch: Any, edits: Edits) -> Any:
        texts, rows, changed = self._read(batch), [], []
        for row, own in edits.by_row():
            rows.append(row)
            changed.append(self._edited(split_text(texts[row]), own))
        if not rows:
            return batch
        [column] = columns_of(batch, [self.key])
        column = with_cells(column, np.array(rows), changed, np.arange(len(rows)))
        return with_columns(batch, {self.key: column})

    def names(self, batch: Any) -> list[dict[int, str]]:
        return [dict(enumerate(split_text(text).words, FIRST_OWN)) for text in self._read(batch)]

    def described(self, batch: Any, edits: Edits) -> list[dict[str, Any]]:
        texts = self._read(batch)

        def described(row: int, part: int, value: float) -> dict[str, Any]:
            if part >= FIRST_OWN:
                word = split_text(texts[row]).words[part - FIRST_OWN]
                return {"part": word, "from": word, "to": None}
            word = (self.case_texts if part == CASE_TEXT else self.vocabulary)[int(value)]
            return {"part": word, "from": None, "to": word}

        return [described(*edit) for edit in zip(*edits, strict=True)]

    def item(self, batch: Any, into: Item) -> Item:
        return replace(into, text=self._read(batch)[0])

    def extent(self, batch: Any) -> tuple[int, int]:
        longest = max(map(len, self._read(batch)))
        size = longest + max(map(len, self.case_texts))
        return FIRST_OWN + min(longest // 2, MOST_WORDS), 16 * size  # a model's tokens take more

    def _read(self, batch: Any) -> list[str]:
        return _texts(columns_of(batch, [self.key])[0])

    def _words_to_add(self, text: SplitText, cases: Ints) -> list[int]:
        """The words that are commonest in these cases and rarest in the others."""
        unwanted = self.fixed | {word.casefold() for word in text.words}
        words = [word for case in cases for word in self.case_words[case]]
        spelt = {word.casefold(): word for word in reversed(words)}
        times = Counter(key for key in map(str.casefold, words) if key not in unwanted)
        ranked = sorted(times, key=lambda key: -(times[key] ** 2) / (self.case_counts[key] + 1))
        return [self.codes[spelt[key]] for key in ranked[:BORROWED_WORDS]]

    def _edited(self, text: SplitText, edits: Edits) -> str:
        parts, values = edits.parts.tolist(), edits.values.astype(int).tolist()
        gone = {part - FIRST_OWN for part in parts}
        added = [
            self.vocabulary[v] for p, v in zip(parts, values, strict=True) if 0 < p < FIRST_OWN
        ]
        edited = _joined(text, gone, added)
        if parts[0] != CASE_TEXT:
            return edited
        case = self.case_texts[values[0]]
        return case if gone.issuperset(text.parts) else f"{edited} {case}"


@lru_cache(maxsize=512)
def split_text(text: str) -> SplitText:
    pieces = _word_pattern().split(text)
    positions: dict[str, int] = {}
    tokens = pieces[1::2]
    parts = [positions.setdefault(token.casefold(), len(positions)) for token in tokens]
    spelt = dict(zip(reversed(parts), reversed(tokens), strict=True))
    words = [spelt[part] for part in range(min(len(positions), MOST_WORDS))]
    return SplitText(tokens, pieces[::2], parts, words)


@cache
def _word_pattern() -> re.Pattern[str]:
    """Python's \\w lacks the vowel signs and accents with which many scripts write a word."""
    marks = "".join(c for c in map(chr, range(0x300, 0x2000)) if unicodedata.category(c)[0] == "M")
    letter = rf"(?:[^\W{UNSPACED}]|[{marks}\u200c\u200d])"
    word = rf"{letter}+(?:(?:['\u2019]|(?<=\d)[.,](?=\d)){letter}+)*"
    return re.compile(rf"([{UNSPACED}]|[{EMOJI}][\ufe0f\U0001f3fb-\U0001f3ff]?|{word})")


def _joined(text: SplitText, gone: set[int], added: list[str]) -> str:
    """A word that is left out takes one space with it. Punctuation stays."""
    pieces = [text.gaps[0]]
    for token, gap, part in zip(text.tokens, text.gaps[1:], text.parts, strict=True):
        if part not in gone:
            pieces += [token, gap]
        elif gap.startswith(" ") and (pieces[-1][-1:].isspace() or pieces == [""]):
            pieces[-1] += gap[1:]
        else:
            pieces[-1] = pieces[-1].removesuffix(" ") + gap
    if added and len(text.tokens) > SHORT_TEXT:
        return f"{_phrase(added)} {''.join(pieces)}"
    ending = pieces.pop()
    return _phrase(["".join(pieces), *added]) + ending


def _phrase(words: list[str]) -> str:
    """With a space between two words, unless the second is of a script that has none."""
    first, *others = [word for word in words if word] or [""]
    return first + "".join(w if re.match(f"[{UNSPACED}]", w) else f" {w}" for w in others)


def _texts(column: Any) -> list[str]:
    if isinstance(column, list) and all(type(text) is str for text in column):
        return column
    return [text or "" for text in as_series(column, row_count(column), "the texts")]
