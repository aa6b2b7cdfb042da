"""Models of tables as a service calls them: one request at a time, and many rows at once."""

from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from time import perf_counter

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import bordercase as bc
from benchmarks.quality import Line
from benchmarks.sets import Sets
from benchmarks.speed import best_times

REQUESTS = 500
SIZES = (1, 1000, 100_000, 1_000_000, 10_000_000)


def _with_fields(sets: Sets) -> Iterator[tuple[str, bc.Predictions, bc.Predictions]]:
    return (each for each in sets if each[1].items.fields is not None)


def _inputs(rows: bc.Predictions) -> pd.DataFrame:
    frame = rows.items.fields.to_pandas()
    return frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))


def _pipeline(classifier: object) -> object:
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    categories = make_column_selector(dtype_include="category")
    columns = make_column_transformer((encoder, categories), remainder=StandardScaler())
    return make_pipeline(columns, classifier)


def request(sets: Sets) -> Iterator[Line]:
    """The median over different rows, each a pandas frame of one line. The calls take turns."""
    for name, train, test in _with_fields(sets):
        inputs, asked = _inputs(train), _inputs(test)
        models = {
            "LightGBM": LGBMClassifier(verbose=-1, n_jobs=1),
            "logistic regression": _pipeline(LogisticRegression()),
            "random forest": _pipeline(RandomForestClassifier(50, random_state=0)),
            "linear SVM": _pipeline(LinearSVC()),
        }
        for kind, model in models.items():
            model.fit(inputs, train.labels.to_numpy())
            tree = bc.build_tree(bc.Predictions.from_model(model, inputs, show=True))
            times = [_one_request(tree, model, asked[n : n + 1]) for n in range(REQUESTS)]
            alone, whole, summary = (1000 * median(each) for each in zip(*times, strict=True))
            some = tree.explain(bc.Predictions.from_model(model, asked[:REQUESTS], show=True))
            [looped] = best_times(lambda each=some: [one.summary() for one in each], turns=3)
            yield {
                "set": name,
                "model": kind,
                "the model alone": f"{alone:.1f} ms",
                "`from_model` and `explain`": f"{whole:.1f} ms",
                "our share": f"{whole - alone:.1f} ms",
                "`summary()`": f"{summary:.2f} ms",
                "`summary()` in a loop": f"{1000 * looped / REQUESTS:.2f} ms",
            }


def _one_request(tree: bc.Tree, model: object, row: pd.DataFrame) -> list[float]:
    alone, _ = _timed(partial(getattr(model, "predict_proba", None) or model.predict, row))
    whole, explained = _timed(
        lambda: tree.explain(bc.Predictions.from_model(model, row, show=True))
    )
    return [alone, whole, _timed(lambda: explained[0].summary())[0]]


def _timed(call: Callable[[], object]) -> tuple[float, object]:
    start = perf_counter()
    value = call()
    return perf_counter() - start, value


def fields(sets: Sets) -> Iterator[Line]:
    """A tree that compares rows by their fields, on the test rows drawn again and again."""
    for name, train, test in _with_fields(sets):
        tree, inputs = bc.build_tree(train), _inputs(test)
        for size in SIZES:
            picks = np.random.default_rng(0).integers(len(test), size=size)
            frame = inputs.iloc[picks].reset_index(drop=True)
            read = partial(bc.Predictions, test.proba[picks], test.classes, items=frame)
            reading, explaining = best_times(read, partial(tree.explain, read()), turns=3)
            yield {
                "set": name,
                "rows": f"{size:,}",
                "`Predictions` from pandas": f"{1000 * reading:,.1f} ms",
                "`explain`": f"{1000 * explaining:,.1f} ms",
                "rows/s": f"{size / explaining:,.0f}",
            }
