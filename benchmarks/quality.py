"""The builders' trees, built on training rows and measured on test rows."""

from collections.abc import Iterator

import numpy as np
import polars as pl

import bordercase as bc
from benchmarks.sets import Sets
from bordercase.kernels.tree_arrays import SUPPORT

Line = dict[str, object]
SHARES = ("fidelity", "fidelity_f1", "tree_error", "model_error")
DISTANCES = ("near", "final", "typical", "edge")


def builders(sets: Sets) -> Iterator[Line]:
    for name, train, test in sets:
        for method in ("fit", "stitch", "plain"):
            tree = bc.build_tree(train, method=method, space="scores")
            yield {"set": name, "builder": method} | _measured(tree, test)


def spaces(sets: Sets) -> Iterator[Line]:
    """`shared` is the share of a row's categorical fields that its support has too."""
    for name, train, test in sets:
        runs = [("features", "fit"), ("features", "plain")] * (train.features is not None)
        runs += [("fields", "fit"), ("scores", "fit")] * (train.items.fields is not None)
        for space, method in runs:
            tree = bc.build_tree(train, method=method, space=space)
            line: Line = {"set": name, "space": space, "builder": method}
            yield line | _measured(tree, test) | {"shared": _shared(tree, test)}


def _measured(tree: bc.Tree, test: bc.Predictions) -> Line:
    measures = tree.evaluate(test).summary()
    forms = (
        {"cases": "d", "visited": "d"}
        | dict.fromkeys(SHARES, ".2%")
        | dict.fromkeys(DISTANCES, ".3f")
    )
    return {
        key: "" if measures[key] is None else format(measures[key], form)
        for key, form in forms.items()
    }


def _shared(tree: bc.Tree, test: bc.Predictions) -> str:
    if test.items.fields is None or tree.cases.items.fields is None:
        return ""
    supports = tree.cases.items.fields[tree.explain(test).found.cases[SUPPORT].copy()]
    categorical = test.items.fields.select(pl.selectors.string())
    return f"{np.mean([own.eq_missing(supports[own.name]).mean() for own in categorical]):.1%}"
