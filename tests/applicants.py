"""Loan applicants, reviews and pictures, with models whose rules are known."""

import numpy as np
import pandas as pd

import bordercase as bc

CLASSES = ["refused", "approved"]
JOBS = ["clerk", "nurse", "pilot"]


def applicants(count, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "income": random.integers(10_000, 90_000, count),
            "debt": random.uniform(0, 40, count).round(2),
            "age": random.integers(18, 80, count),
            "job": random.choice(JOBS, count),
            "sex": random.choice(["f", "m"], count),
        }
    )


def from_logits(logits):
    second = 1 / (1 + np.exp(-np.asarray(logits, float)))
    return np.column_stack([1 - second, second])


def lender_logits(table):
    """It reads income, debt and job, and ignores the rest."""
    pilots = np.asarray(table["job"] == "pilot")
    return (
        (np.asarray(table["income"]) - 40_000.5) / 10_000 - np.asarray(table["debt"]) / 10 + pilots
    )


def lender(table):
    return from_logits(lender_logits(table))


def tree_for(model, inputs, **options):
    return bc.build_tree(bc.Predictions.from_model(model, inputs, **options))


class Counting:
    """A model that counts the inputs that it is given."""

    def __init__(self, model):
        self.model, self.rows, self.largest = model, 0, 0

    def __call__(self, batch):
        self.rows, self.largest = self.rows + len(batch), max(self.largest, len(batch))
        return self.model(batch)


MOODS = {"lovely": 2.0, "good": 1.0, "dull": -1.5, "awful": -3.0}
FILLERS = ["the", "film", "was", "plot", "and", "rather", "music", "very"]


def reviews(count, seed=0):
    random = np.random.default_rng(seed)
    words = (
        [*random.choice(FILLERS, 4), *random.choice(list(MOODS), random.integers(1, 3))]
        for _ in range(count)
    )
    return [" ".join(random.permutation(each)).capitalize() + "." for each in words]


def critic(texts):
    """It counts four words, and cannot take a text without any word."""
    assert all(any(letter.isalpha() for letter in text) for text in texts)
    return from_logits([0.2 + sum(w * (m in t.lower()) for m, w in MOODS.items()) for t in texts])


def pictures(count, side=28, seed=0):
    """Colour noise, whose top left corner is brighter in some than in others."""
    random = np.random.default_rng(seed)
    images = random.integers(0, 256, (count, side, side, 3), np.uint8)
    images[:, : side // 7, : side // 7] = random.integers(0, 256, (count, 1, 1, 1))
    return images


def corner_logits(images):
    """Of bytes with their channels last. It sees only the first of 7 x 7 patches."""
    corners = (np.asarray(each)[: len(each) // 7, : len(each[0]) // 7] for each in images)
    return [(corner.mean() - 127.2) / 30 for corner in corners]


def viewer(images):
    return from_logits(corner_logits([np.asarray(each) for each in images]))
