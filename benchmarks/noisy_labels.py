"""Out-of-sample scores of models that were trained on labels with planted errors."""

import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

ERRORS = ("none", "5%", "10%", "20%", "unequal", "pairs")
FOLDS = 3
MODELS = {
    "linear": lambda classes: LogisticRegression(max_iter=60),
    "network": lambda classes: MLPClassifier(
        (64,), learning_rate_init=0.003, max_iter=25, random_state=0
    ),
    "forest": lambda classes: RandomForestClassifier(50, random_state=0),
    # A round grows a tree for each class, so many classes get fewer and smaller trees.
    "boosted": lambda classes: LGBMClassifier(
        **({} if classes == 2 else {"n_estimators": 50, "num_leaves": 12, "colsample_bytree": 0.3}),
        reg_lambda=1,
        max_bin=255 if classes == 2 else 31,
        n_jobs=1,
        verbose=-1,
    ),
}


class Setting(NamedTuple):
    name: str
    model: str
    errors: str
    proba: np.ndarray
    labels: np.ndarray
    wrong: np.ndarray


def settings(data: Path, names: list[str], seed: int, cache: Path) -> Iterator[Setting]:
    """Each set with each model and each kind of error. Scores are kept in `cache`."""
    cache.mkdir(parents=True, exist_ok=True)
    for name in names:
        inputs = truth = None
        for model, errors in product(MODELS, ERRORS):
            path = cache / f"{name} {model} {errors} {seed}.npz"
            if not path.exists():
                if inputs is None:
                    inputs, truth = _inputs(data, name, seed)
                labels = planted(truth, errors, inputs, seed)
                proba = cross_validated(MODELS[model](truth.max() + 1), inputs, labels)
                np.savez(path, proba=proba, labels=labels, wrong=labels != truth)
            yield Setting(name, model, errors, **np.load(path))


def planted(truth: np.ndarray, errors: str, inputs: np.ndarray, seed: int) -> np.ndarray:
    """The labels, some of them flipped.

    A percentage flips that share to any other class. "unequal" gives the classes rates from 2% to
    20%. "pairs" flips 20% of every other class, to the class whose mean input is nearest.
    """
    rng, width = np.random.default_rng([seed, ERRORS.index(errors)]), truth.max() + 1
    others = (truth + rng.integers(1, width, len(truth))) % width
    if errors == "unequal":
        rates = rng.permutation(np.linspace(0.02, 0.2, width))
    elif errors == "pairs":
        rates = 0.2 * (np.arange(width) % 2 == seed % 2)
        means = np.array([inputs[truth == c].mean(axis=0) for c in range(width)])
        others = np.linalg.norm(means[:, None] - means, axis=2).argsort(axis=1)[truth, 1]
    else:
        rates = np.full(width, 0 if errors == "none" else float(errors[:-1]) / 100)
    return np.where(rng.random(len(truth)) < rates[truth], others, truth)


def cross_validated(model: Any, inputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        proba = cross_val_predict(model, inputs, labels, cv=folds, method="predict_proba")
    return proba.astype(np.float32)


def _inputs(data: Path, name: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A sample of a set as numbers, and its classes. Texts and pixels are reduced first."""
    rng = np.random.default_rng(seed)
    if name == "banking77":
        arrays = np.load(data / "outputs/banking77_train.npz")
        at = rng.permutation(len(arrays["labels"]))
        grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), min_df=3, sublinear_tf=True)
        reduced = TruncatedSVD(150, random_state=0).fit_transform(
            grams.fit_transform(arrays["texts"][at])
        )
        inputs, labels = 5 * reduced, arrays["labels"]
    elif name == "mnist":
        arrays = np.load(data / "outputs/mnist_test.npz")
        at = rng.permutation(len(arrays["labels"]))[:6_000]
        pixels = arrays["images"][at].reshape(len(at), -1) / np.float32(255)
        inputs, labels = PCA(40, random_state=0).fit_transform(pixels), arrays["labels"]
    else:
        file = "outputs/adult_train" if name == "adult" else f"streams/{name}"
        table = pl.read_parquet(data / f"{file}.parquet")
        at = rng.permutation(len(table))[:12_000]
        fields = table.drop("id", "label", "^p_.*$", strict=False)[at]
        fields = fields.to_dummies(pl.selectors.string()).fill_null(0)
        inputs, labels = (
            StandardScaler().fit_transform(fields.to_numpy()),
            table["label"].to_numpy(),
        )
    return inputs.astype(np.float32), np.unique(labels[at], return_inverse=True)[1]
