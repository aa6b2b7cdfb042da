"""Rows of an unseen class that are caught, by us and by peers calibrated on the same holdout."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby

import numpy as np
import polars as pl
from cleanlab.outlier import OutOfDistribution
from sklearn.covariance import LedoitWolf
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances_argmin_min, roc_curve
from sklearn.neighbors import NearestNeighbors
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

import bordercase as bc
from benchmarks.made_up import made_up
from benchmarks.quality import Line
from benchmarks.sets import Sets
from benchmarks.speed import best_times
from bordercase.base.arrays import Array, Mask
from bordercase.base.threads import thread_count
from bordercase.rows.items import NO_ITEMS
from bordercase.rows.likeness import embed
from bordercase.schema.classes import OUTSIDE
from bordercase.sources.lean_rows import with_only

RATE = 0.01
SAVED_AS: dict[str, Callable[[Array], Array]] = {
    "float16": lambda proba: proba.astype(np.float16),
    "4 decimals": lambda proba: proba.round(4),
    "2 decimals": lambda proba: proba.round(2),
}
# The training rows of a set that are used, of which every fifth is held out; and its test rows.
TRAINING_ROWS, TEST_ROWS = 25_000, 5000
# With more classes than MOST_TURNS, every fifth is left out at once.
MOST_TURNS = 10
SHAPES = (
    *((rows, 10) for rows in (1, 100, 1000, 10**4, 10**5, 10**6, 10**7)),
    *((10_000, classes) for classes in (150, 1000)),
)
# Which rows are cases does not matter to the flags.
build = partial(bc.build_tree, method="plain", max_cases=100)


def every_class(sets: Sets) -> Iterator[Line]:
    """On each set with images or texts, a small model is trained without each class in turn."""
    for name, train, test in sets:
        for kind in {"images", "texts"} & set(train.schema.item_kinds):
            found = defaultdict(list)
            for left_out, unseen, *parts in _turns(train[:TRAINING_ROWS], test[:TEST_ROWS], kind):
                for method, p_values in _all_methods(kind, *parts):
                    flags, level = p_values <= RATE, caught_at_exact_rate(p_values, unseen)
                    found[method].append(
                        (flags[unseen].mean(), flags[~unseen].mean(), left_out, level)
                    )
            for method, turns in found.items():
                caught, alarms, _, level = zip(*turns, strict=True)
                yield {
                    "set": name,
                    "method": method,
                    "false alarms": f"{np.mean(alarms):.2%}",
                    "mean caught": f"{np.mean(caught):.1%}",
                    "worst": f"{min(caught):.1%} ({min(turns)[2]})",
                    "at exactly 1%": f"{np.mean(level):.1%}",
                }


def caught_at_exact_rate(p_values: Array, unseen: Mask, rate: float = RATE) -> float:
    """With the threshold set on the test rows, so that no method gains by more false alarms."""
    alarms, caught, _ = roc_curve(unseen, -p_values, drop_intermediate=False)
    return float(np.interp(rate, alarms, caught))


def _turns(
    train: bc.Predictions, test: bc.Predictions, kind: str
) -> Iterator[tuple[str, Mask, bc.Predictions, bc.Predictions, bc.Predictions]]:
    """What was left out, the test rows of it, and the training, holdout and test rows."""
    items = np.concatenate([np.asarray(getattr(each.items, kind)) for each in (train, test)])
    labels = np.concatenate([train.code_column, test.code_column])
    part = np.r_[np.arange(len(train)) % 5 == 0, np.full(len(test), 2)]
    if kind == "images":
        inputs = items.reshape(len(items), -1).astype(np.float32) / 255
        model = MLPClassifier((64,), max_iter=8, learning_rate_init=2e-3, random_state=0)
    else:
        inputs = TfidfVectorizer(sublinear_tf=True, min_df=2).fit_transform(items)
        model = LogisticRegression(C=20, max_iter=60)
    turns = len(train.classes) if len(train.classes) <= MOST_TURNS else 5
    for turn in range(turns):
        unseen = labels % turns == turn
        trained, held, asked = (part == 0) & ~unseen, (part == 1) & ~unseen, part == 2
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(inputs[trained], labels[trained])
        rows = bc.Predictions(model.predict_proba(inputs), items=items)
        name = str(train.classes[turn]) if turns == len(train.classes) else f"fifth {turn + 1}"
        yield name, unseen[asked], rows[trained], rows[held], rows[asked]


def _all_methods(
    kind: str, train: bc.Predictions, holdout: bc.Predictions, test: bc.Predictions
) -> Iterator[tuple[str, Array]]:
    """Their p-values. Peers that need features get the points that we compute from the items."""
    tree = build(train, holdout=holdout, space="scores")
    yield f"ours, {kind} and scores", tree.novelty(test, RATE).p_values
    yield "ours, scores", tree.novelty(test.replace(items=NO_ITEMS), RATE).p_values
    for peer, strangeness in {"top probability": _unsure, "GEN": generalised_entropy}.items():
        yield peer, holdout_p_values(strangeness(holdout), strangeness(test))
    trained, held, asked = (embed(each, kind) for each in (train, holdout, test))
    for peer, fit in {"cleanlab": cleanlab_distance, "Mahalanobis": _mahalanobis}.items():
        distance = fit(trained, train.proba.argmax(axis=1))
        yield f"{peer}, {kind}", holdout_p_values(distance(held), distance(asked))


def cleanlab_distance(trained: Array, _: Array) -> Callable[[Array], Array]:
    """Its default search. Handing it over spares minutes of scoring the training rows."""
    search = NearestNeighbors(n_neighbors=10, metric="cosine").fit(trained)
    peer = OutOfDistribution(params={"knn": search})
    with warnings.catch_warnings(action="ignore"):  # that the search is fitted already
        peer.fit_score(features=trained[:100], verbose=False)
    return lambda points: -peer.score(features=points)


def _mahalanobis(trained: Array, classes: Array) -> Callable[[Array], Array]:
    """To the nearest class's mean, under one covariance with Ledoit-Wolf shrinkage."""
    own = np.unique(classes, return_inverse=True)[1]
    means = np.array([trained[own == each].mean(axis=0) for each in range(own.max() + 1)])
    covariance = LedoitWolf(store_precision=False).fit(trained - means[own]).covariance_
    whiten = np.linalg.inv(np.linalg.cholesky(covariance)).T.astype(np.float32)
    return lambda points: pairwise_distances_argmin_min(points @ whiten, means @ whiten)[1]


def novelty(sets: Sets) -> Iterator[Line]:
    """On each set that has a NAME_holdout. Test rows whose label is no class are the unseen."""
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
    for peer, strangeness in {"top probability": _unsure, "GEN": generalised_entropy}.items():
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
    flags = tree.novelty(test, RATE)
    [seconds] = best_times(lambda: tree.novelty(test, RATE), turns=2)
    yield line("features", "centres", flags.novel, flags.distances_saved, seconds)
    for peer, fit in {"cleanlab": cleanlab_distance, "Mahalanobis": _mahalanobis}.items():
        with threadpool_limits(thread_count()):
            distance = fit(trained, train.proba.argmax(axis=1))
            [seconds] = best_times(partial(distance, asked), turns=1)
            yield line("features", peer, _flags(distance(held), distance(asked)), None, seconds)


def odd_fields(sets: Sets) -> Iterator[Line]:
    """On each table, half of the test rows are the holdout, and the rest have one field spoilt."""
    for name, train, test in sets:
        if (table := test[1::2].items.fields) is None:
            continue
        tree, rows = build(train, holdout=test[::2]), test[1::2]
        for field in (None, *table.columns):
            spoilt, changed, how = table, np.ones(len(rows), bool), "nothing"
            if field and table[field].dtype.is_numeric():
                spoilt, how = table.with_columns(pl.col(field) * 10), "ten times too large"
                changed = table[field].fill_null(0).to_numpy() != 0
            elif field:
                spoilt, how = table.with_columns(pl.lit("unheard of").alias(field)), "never seen"
            flags = tree.novelty(bc.Predictions(rows.proba, items=spoilt), RATE).to_polars()
            flags = flags.filter(changed)
            named = (flags["field"] == field).sum() / len(flags) if field else None
            yield {
                "set": name,
                "field": field or "",
                "change": how,
                "flagged": f"{flags['novel'].mean():.1%}",
                "and named": "" if named is None else f"{named:.1%}",
            }


def speed(sets: Sets) -> Iterator[Line]:
    """Beside cleanlab: its generalised entropy for scores, and its search for all that has more.

    That search is handed ready points, and we are not.
    """
    for classes, shapes in groupby(SHAPES, key=lambda shape: shape[1]):
        train, holdout = (made_up(max(10_000, 40 * classes), classes, seed) for seed in (2, 3))
        tree = build(train, holdout=holdout[:10_000], max_cases=classes)
        params = {"method": "gen", "adjust_pred_probs": False, "M": min(100, classes)}
        for count, _ in shapes:
            rows = made_up(count, classes, 1)
            peer = partial(OutOfDistribution(params=params).score, pred_probs=rows.proba)
            yield _timed(f"scores of {classes:,} classes", tree, rows, "GEN", peer)
    timed = set()
    for name, train, test in sets:
        has_features = ("features",) * bool(train.schema.feature_count)
        kind = next((k for k in train.schema.item_kinds + has_features if k not in timed), None)
        if kind and len(test) > 2000:
            timed.add(kind)
            yield from _beside_search(f"{name}, {kind}", kind, train[:TRAINING_ROWS], test)


def _beside_search(
    name: str, kind: str, train: bc.Predictions, test: bc.Predictions
) -> Iterator[Line]:
    """Half of the test rows are the holdout."""
    train, test = (with_only(each, "scores", "ids", kind) for each in (train, test))
    tree, rows = build(train, holdout=test[::2], space="scores"), test[1::2]
    if kind == "fields":
        table = pl.concat([train.items.fields, rows.items.fields])
        columns = table.to_dummies(~pl.selectors.numeric()).fill_null(0).to_numpy()
        trained, asked = np.split(scale(columns).astype(np.float32), [len(train)])
    else:
        trained, asked = embed(train, kind), embed(rows, kind)
    distance = cleanlab_distance(trained, train.proba.argmax(axis=1))
    for count in (1, 100, len(rows)):
        yield _timed(name, tree, rows[:count], "search", partial(distance, asked[:count]))


def _timed(
    name: str, tree: bc.Tree, rows: bc.Predictions, peer: str, call: Callable[[], object]
) -> Line:
    known = {"items": rows.items, "features": rows.features}
    coarse = bc.Predictions(rows.proba.round(4), rows.classes, **known)
    ours = (lambda each=each: tree.novelty(each).sentence for each in (rows, coarse))
    exact, rounded, theirs = best_times(*ours, call, turns=3)
    return {
        "judged by": name,
        "rows": f"{len(rows):,}",
        "ours": f"{1000 * exact:,.2f} ms",
        "with 4 decimals": f"{1000 * rounded:,.2f} ms",
        "cleanlab": f"{1000 * theirs:,.2f} ms ({peer})",
        "ratio": f"{theirs / exact:.{1 + (theirs < exact)}f}x",
    }


def _unsure(rows: bc.Predictions) -> Array:
    """Ranks as the top probability does, without saturating at 1."""
    return np.asarray(np.log(np.sort(rows.proba, axis=1)[:, :-1].sum(axis=1) + 1e-37))


def generalised_entropy(rows: bc.Predictions) -> Array:
    """Generalised entropy, with the exponent 0.1."""
    proba = np.sort(rows.proba.astype(float), axis=1)
    rest = np.column_stack([1 - proba[:, :-1], proba[:, :-1].sum(axis=1)])
    return np.asarray(((proba * rest) ** 0.1).sum(axis=1))


def holdout_p_values(holdout: Array, test: Array) -> Array:
    as_strange = len(holdout) - np.searchsorted(np.sort(holdout), test)
    return np.asarray((1 + as_strange) / (1 + len(holdout)))


def _flags(holdout: Array, test: Array) -> Mask:
    return holdout_p_values(holdout, test) <= RATE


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
