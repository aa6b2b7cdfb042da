"""Made-up models and rows for the tests."""

import numpy as np
import polars as pl
from hypothesis import strategies as st

import bordercase as bc
from bordercase.rows.predictions import Chunk

CLASSES = ["cat", "dog", "fox", "owl"]


def softmax(logits):
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def model(count, classes=4, seed=0):
    """Probabilities, true class positions and features of a model that is right 9 times in 10."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(classes, size=count)
    features = rng.normal(size=(count, classes + 3))
    features[np.arange(count), truth] += 2.6
    return softmax(2.2 * features[:, :classes]), truth, features


def rows(count, seed=0, **options):
    proba, truth, features = model(count, seed=seed)
    given = {
        "labels": np.array(CLASSES)[truth],
        "ids": [f"r{seed}-{n:05}" for n in range(count)],
        "features": features,
    }
    return bc.Predictions(proba, CLASSES, **given | options)


def images(count, seed=0, side=8):
    return np.random.default_rng(seed).integers(256, size=(count, side, side), dtype=np.uint8)


def drawings(count, seed=0, classes=4):
    """Probabilities and images. Each class is drawn in three styles that the scores ignore."""
    proba, _, _ = model(count, classes, seed)
    rng = np.random.default_rng([seed, 1])
    styles = rng.integers(3, size=count)
    patterns = np.random.default_rng(99).integers(2, size=(classes, 3, 4, 4))
    clean = np.kron(patterns[proba.argmax(axis=1), styles], np.ones((3, 3)))
    return proba, (clean * 180 + rng.integers(60, size=clean.shape)).astype(np.uint8), styles


def messages(count, seed=0, classes=4):
    """The same with texts."""
    proba, _, styles = drawings(count, seed, classes)
    rng, letters = np.random.default_rng([seed, 2]), np.array(list("abcdefghijklmnopqrstuvwxyz"))
    words = letters[np.random.default_rng(99).integers(26, size=(classes, 3, 5, 6))]
    own = words[proba.argmax(axis=1), styles]
    return proba, [" ".join(map("".join, rng.permutation(each)[:4])) for each in own], styles


def people(count, seed=0):
    """A binary model's scores for a table, and the table. Only `age` and `job` sway the model."""
    rng = np.random.default_rng(seed)
    table = pl.DataFrame(
        {
            "age": rng.integers(18, 80, count),
            "job": rng.choice(["cook", "nurse", "pilot"], count),
            "town": rng.choice(["Oslo", "Lima"], count),
            "pet": pl.Series(rng.choice(["yes", "no", ""], count)).replace("", None),
        }
    )
    odds = (table["age"].to_numpy() - 50) / 8 + (table["job"] == "pilot").to_numpy()
    return 1 / (1 + np.exp(-odds - rng.normal(size=count))), table


def score_table(rows):
    scores = {f"p_{name}": rows.proba[:, c] for c, name in enumerate(rows.classes)}
    return pl.DataFrame({"id": rows.ids, "label": rows.labels, **scores})


@st.composite
def awkward_scores(draw, most_rows=60):
    """Few rows, with ties, exact zeros, duplicates and classes that are never predicted."""
    count, classes = draw(st.integers(1, most_rows)), draw(st.integers(2, 5))
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    if draw(st.booleans()):
        votes = draw(st.sampled_from([1, 2, 5, 20]))
        return rng.multinomial(votes, rng.dirichlet(np.ones(classes)), count) / votes
    return rng.dirichlet(np.full(classes, 0.5), count)


class Rechunked:
    """A row source that is not `Predictions`, with chunks of a given size."""

    in_memory = False

    def __init__(self, rows, size):
        self.rows, self.size, self.take = rows, size, rows.take
        self.fetch = rows.fetch
        self.schema, self.classes = rows.schema, rows.classes

    def __len__(self):
        return len(self.rows)

    def map_chunks(self, step, doing, unread=()):
        starts = range(0, len(self), self.size)
        return (step(Chunk(at, self.rows[at : at + self.size])) for at in starts)
