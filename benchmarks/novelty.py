"""Rows of an unseen class that are caught, by us and by peers calibrated on the same holdout.

It runs on each set that has a NAME_holdout. Test rows whose label is no class are the unseen ones.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from cleanlab.outlier import OutOfDistribution
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

import bordercase as bc
from benchmarks.quality import Line
from benchmarks.sets import Sets
from benchmarks.speed import best_times
from bordercase.base.arrays import Array, Mask
from bordercase.base.threads import thread_count
from bordercase.schema.classes import OUTSIDE

RATE = 0.01
SAVED_AS: dict[str, Callable[[Array], Array]] = {
    "float16": lambda proba: proba.astype(np.float16),
    "4 decimals": lambda proba: proba.round(4),
    "2 decimals": lambda proba: proba.round(2),
}


def novelty(sets: Sets) -> Iterator[Line]:
    for name in sets.names:
        if f"{name}_holdout" in sets.files:
            train, holdout, test = (sets.read(f"{name}_{p}") for p in ("train", "holdout", "test"))
            line = partial(_line, name, np.asarray(test.label_codes == OUTSIDE))
            if len(train.classes) > 2:
                yield from _from_scores(line, train.replace(features=None), holdout, test)
            if train.features is not None:
                yield from _from_features(line, train, holdout, test)


def _from_scores(
    line: Callable[..., Line], train: bc.Predictions, holdout: bc.Predictions, test: bc.Predictions
) -> Iterator[Line]:
    tree = bc.build_tree(train, holdout=holdout)
    for method in ("centres", "node"):
        flags = tree.novelty(test, RATE, method=method)
        yield line("scores", method, flags.novel, flags.distances_saved)
    for peer, strangeness in {"top probability": _unsure, "GEN": _gen}.items():
        yield line("scores", peer, _flags(strangeness(holdout), strangeness(test)))
    for form, saved in SAVED_AS.items():
        flags = tree.novelty(saved(test.proba), RATE)
        yield line(f"scores, {form}", "centres", flags.novel, flags.distances_saved)


def _from_features(
    line: Callable[..., Line], train: bc.Predictions, holdout: bc.Predictions, test: bc.Predictions
) -> Iterator[Line]:
    """Only the answer for the test rows is timed: neither side's fitting or calibration."""
    tree = bc.build_tree(train, holdout=holdout)
    trained, held, asked = (np.asarray(p.features, np.float32) for p in (train, holdout, test))
    with threadpool_limits(thread_count()):
        # cleanlab's default search. Handing it over spares minutes of scoring the training rows.
        search = NearestNeighbors(n_neighbors=10, metric="cosine").fit(trained)
        peer = OutOfDistribution(params={"knn": search})
        theirs = _flags(-peer.fit_score(features=held, verbose=False), -peer.score(features=asked))
        calls = (lambda: tree.novelty(test, RATE), lambda: peer.score(features=asked))
        times = best_times(*calls, turns=2)
    flags = tree.novelty(test, RATE)
    yield line("features", "centres", flags.novel, flags.distances_saved, times[0])
    yield line("features", "cleanlab", theirs, 0, times[1])


def _unsure(rows: bc.Predictions) -> Array:
    """Ranks as the top probability does, without saturating at 1."""
    return np.asarray(np.log(np.sort(rows.proba, axis=1)[:, :-1].sum(axis=1) + 1e-37))


def _gen(rows: bc.Predictions) -> Array:
    """Generalised entropy, with the exponent 0.1."""
    proba = np.sort(rows.proba.astype(float), axis=1)
    rest = np.column_stack([1 - proba[:, :-1], proba[:, :-1].sum(axis=1)])
    return np.asarray(((proba * rest) ** 0.1).sum(axis=1))


def _flags(holdout: Array, test: Array) -> Mask:
    as_strange = len(holdout) - np.searchsorted(np.sort(holdout), test)
    return np.asarray((1 + as_strange) / (1 + len(holdout)) <= RATE)


def _line(
    name: str,
    unseen: Mask,
    given: str,
    method: str,
    flags: Mask,
    saved: float | None = None,
    seconds: float | None = None,
) -> Line:
    return {
        "set": name,
        "input": given,
        "method": method,
        "false alarms": f"{flags[~unseen].mean():.2%}",
        "unseen caught": f"{flags[unseen].mean():.1%}" if unseen.any() else "",
        "distances saved": "" if saved is None else f"{saved:.2%}",
        "ms": "" if seconds is None else f"{1000 * seconds:,.1f}",
    }
