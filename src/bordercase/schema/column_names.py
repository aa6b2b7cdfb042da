"""The usual names of columns, and how a column is found by its name."""

import re
import unicodedata
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import lru_cache

from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.base.spelling import normalize_name

# Each role's own name, in a table and in an .npz file.
IN_TABLES = {role: role for role in ("id", "label", "predicted", "text", "image", "features")}
IN_ARRAYS = IN_TABLES | {"id": "ids", "label": "labels", "text": "texts", "image": "images"}
IN_ARRAYS |= {"scores": "scores", "classes": "classes"}

# What else a role is often called. These count only where no column has the role's own name.
# Ids, texts and images have none: a tree discloses them, so they are never guessed.
SYNONYMS = {
    "label": (
        *("label", "labels", "y", "y_true", "y_test", "actual", "target", "truth"),
        *("true_label", "true_class", "ground_truth", "gold", "gold_label"),
    ),
    "predicted": (
        *("prediction", "predictions", "predict", "pred", "preds", "y_pred", "y_hat"),
        *("predicted_label", "predicted_class", "prediction_label", "pred_label", "pred_class"),
        ".pred_class",
    ),
    # All the scores in one column or array, which names no class.
    "scores": (
        *("score", "scores", "y_score", "prediction_score", "pred_score", "confidence"),
        *("probability", "probabilities", "prob", "probs", "proba", "pred_prob", "pred_probs"),
        *("y_prob", "y_proba", "y_pred_proba", "pred_proba", "predict_proba", "logit", "logits"),
    ),
}
_ROLE_NAMES = {*IN_TABLES, *SYNONYMS["label"], *SYNONYMS["predicted"]}
# One class's score, as in `p_cat`. The groups are the prefix, the gap and the class. NumPy puts a #
# before a header.
CLASS_SCORE = re.compile(r"(?:# )?(p|prob|proba|score|logit)([_ ])(.+)", re.IGNORECASE | re.DOTALL)
# What is said of all of a row's scores, as in `score_rank`, and is seldom a class.
SUMMARIES = ("rank", "max", "min", "mean", "avg", "sum", "total", "std", "margin", "weight")
# What a column without a name is called here and by pandas: an index, and never a class.
UNNAMED = re.compile(r"column \d+|(?i:Unnamed: \d+|__index_level_\d+__)")

SHAREABLE = "shareable"
_SHARING = re.compile(r"(?<![a-z])shar(e|ed|ing)(?![a-z])")  # the word, so no `shareholder`
# The similarity from which a name counts as a misspelling. `searchable` has 0.74.
_MISSPELT = 0.8


class NoColumnError(InputError):
    """A column that was asked for and is not there."""


def find_column(name: str, columns: Sequence[str]) -> str | None:
    """The column of this name: exactly, or else in any letter case and spacing."""
    if name in columns:
        return name
    wanted = normalize_name(name)
    matches = [column for column in columns if normalize_name(column) == wanted]
    if len(matches) > 1:
        raise InputError(f"The columns {listed(matches)} could each be {name!r}. Rename one.")
    return matches[0] if matches else None


def find_columns(names: Sequence[str], columns: Sequence[str]) -> dict[str, str | None]:
    """Each name's column, if any. A name that is no column may list several, with commas."""
    parts = (
        p for name in names for p in ([name] if find_column(name, columns) else name.split(","))
    )
    return {
        part: find_column(part.strip(), columns) or find_column(part, columns) for part in parts
    }


def require_columns(names: Sequence[str], columns: Sequence[str]) -> list[str]:
    found = [each for name in names for each in find_columns([name], columns).items()]
    for name, column in found:
        if column is None:
            raise NoColumnError(f"There is no column {name!r}, only {listed(columns, 20)}.")
    return [column for _, column in found if column]


def synonyms_of(role: str, columns: Sequence[str]) -> list[str]:
    return [name for name in columns if normalize_name(name) in SYNONYMS.get(role, ())]


def may_have_a_role(name: str) -> bool:
    """Whether a column of this name could be something other than one class's score."""
    return (
        normalize_name(name) in _ROLE_NAMES
        or mentions_sharing(name)
        or bool(UNNAMED.fullmatch(name))
    )


def says_logits(name: object) -> bool:
    return normalize_name(name).removeprefix("# ").split("_")[0] in ("logit", "logits")


@lru_cache(maxsize=1 << 16)
def nearly_shareable(name: str) -> bool:
    """Whether a name has the word shareable in it, however it is spelt."""
    letters = re.sub("[^a-z]", "", unicodedata.normalize("NFKC", name).lower())
    if len(set(letters) & set(SHAREABLE)) < 5:  # spares wide tables the comparison
        return False
    similar = SequenceMatcher(None, letters, SHAREABLE).ratio() >= _MISSPELT
    return similar or bool(re.search("shar+e?[ai]?bl", letters))


@lru_cache(maxsize=1 << 16)
def mentions_sharing(name: str) -> bool:
    words = re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return nearly_shareable(name) or bool(_SHARING.search(words))
