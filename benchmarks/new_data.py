"""Each job with its default settings, on the sets of `new_sets`, beside a peer or a baseline.

A cell with several figures has ours first, and then those that its heading names.
`changes` runs NICE, and so needs PEERS_PYTHON: see `reasons`.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
from sklearn.preprocessing import normalize

import bordercase as bc
from benchmarks.audit import mean_outcomes, outcome
from benchmarks.likeness import by_judge, judge_points
from benchmarks.new_sets import NewSet, new_sets
from benchmarks.noisy_labels import Setting, cross_validated, planted
from benchmarks.novelty import (
    build,
    caught_at_exact_rate,
    cleanlab_distance,
    generalised_entropy,
    holdout_p_values,
)
from benchmarks.quality import Line
from benchmarks.reasons import as_codes, gower, run_peers
from benchmarks.retraining import Retraining
from bordercase.rows.items import NO_ITEMS

JUDGED_ROWS, RANDOM_DRAWS = 500, 50
CHANGED_ROWS = 200
RETRAINED_PAIRS = 20
# The baseline gate trips when the accuracy falls by more than this.
ACCURACY_FALL = 0.01
ERRORS = ("none", "10%", "unequal", "pairs")
# The default of 1% needs a holdout of 1,000 rows, which most of these sets cannot spare.
FALSE_ALARMS = 0.05

# By trial: its "pairs" of models, and how many trip "ours" and the gate on "accuracy".
Counts = Counter[tuple[str, str]]


def _cell(figures: Iterable[float], form: str) -> str:
    return " / ".join(format(figure, form) for figure in figures)


def likeness(_: object) -> Iterator[Line]:
    """Whether the most alike case has the model's class: by a judge, and by `evaluate`."""
    for data in new_sets():
        tree, rows = data.tree, data.test[:JUDGED_ROWS]
        if data.kind == "fields":
            points = normalize(data.points)
            judged, cases = points[rows.ids.to_numpy()], points[tree.cases.ids.to_numpy()]
        else:
            judged, cases = judge_points(rows), judge_points(tree.cases)
        ours, own = by_judge(tree, rows, judged, cases), tree.evaluate(data.test)
        yield {
            "set": data.name,
            "classes": len(rows.classes),
            "model's error": f"{own.model_error:.0%}",
            "cases": len(tree),
            "agreement_by_likeness": ours["agreement_by_likeness"],
            "of random cases": f"{_random_agreement(rows, judged, len(tree)):.1%}",
            "guessing": f"{rows.predicted.unique_counts().max() / len(rows):.1%}",
            "support_rank": ours["support_rank"],
            "own agreement / of random cases": _cell(
                (own.agreement_by_likeness, own.random.agreement_by_likeness), ".1%"
            ),
            "own support_rank / of random cases": _cell(
                (own.support_rank, own.random.support_rank), ".3f"
            ),
        }


def _random_agreement(rows: bc.Predictions, judged: np.ndarray, count: int) -> float:
    """Some of the rows stand in as cases, and the others are measured."""
    rng, predicted, shares = np.random.default_rng(0), rows.predicted.to_numpy(), []
    for _ in range(RANDOM_DRAWS):
        cases, others = np.split(rng.permutation(len(rows)), [count])
        nearest = cases[(judged[others] @ judged[cases].T).argmax(axis=1)]
        shares.append(np.mean(predicted[nearest] == predicted[others]))
    return float(np.mean(shares))


def changes(_: object) -> Iterator[Line]:
    """The smallest change that turns the model's answer. NICE takes only tables."""
    for data in new_sets():
        task = data.task._replace(test=data.task.test[:CHANGED_ROWS])
        explained = data.tree.explain(task.test, model=task.model)
        found = [task.flipped(task.test, explained.changed_inputs)]
        if data.kind == "fields":
            before, nice = as_codes(task.test), run_peers(task, data.tree, "NICE")["NICE"]
            after = [as_codes(explained.changed_inputs), np.array(nice["answers"])]
            found.append(_booster_class(task.model, before) != _booster_class(task.model, after[1]))
            parts = [(before != each).sum(axis=1) for each in after]
            distances = [gower(task, before, each) for each in after]
        else:
            parts, distances = [explained.to_polars()["changes"].list.len().to_numpy()], []
        yield {
            "set": data.name,
            "a part is": {"fields": "a field", "texts": "a word", "images": "a patch"}[data.kind],
            "found / NICE": _cell(map(np.mean, found), ".1%"),
            "parts changed / NICE": _cell(_means_where(parts, found), ".2f"),
            "distance / NICE": _cell(_means_where(distances, found), ".2f"),
        }


def _booster_class(model: object, codes: np.ndarray) -> np.ndarray:
    proba = model.booster_.predict(codes)
    return proba > 0.5 if proba.ndim == 1 else proba.argmax(axis=1)


def _means_where(values: list[np.ndarray], masks: list[np.ndarray]) -> list[float]:
    return [each[mask].mean() for each, mask in zip(values, masks, strict=False)]


def gate(_: object) -> Iterator[Line]:
    """On the tables of two classes, beside a gate on the accuracy of the whole."""
    total: Counts = Counter()
    for data in new_sets():
        if data.kind == "fields" and len(data.train.classes) == 2:
            counts = _gate_counts(Retraining(data.train, data.test))
            total.update(counts)
            yield _gate_line(data.name, counts)
    yield _gate_line("all", total)


def _gate_counts(table: Retraining) -> Counts:
    """The old model learnt from half of the training rows, and the harmed one from all."""
    halves = [table.halves(seed) for seed in range(RETRAINED_PAIRS)]
    pairs = {
        "harmed groups caught": [
            (halves[seed % RETRAINED_PAIRS][0], table.spoilt(seed, group))
            for seed, group in enumerate(table.groups)
        ],
        "trips, two seeds": pairwise(map(table.seeded, range(RETRAINED_PAIRS + 1))),
        "trips, two halves": halves,
    }
    counts = Counter()
    for trial, models in pairs.items():
        for old, new in models:
            result = bc.compare(table.rows(old), table.rows(new))
            counts[trial, "pairs"] += 1
            counts[trial, "ours"] += bool(result.failures("worse"))
            counts[trial, "accuracy"] += result.summary()["accuracy_change"] < -ACCURACY_FALL
    return counts


def _gate_line(name: str, counts: Counts) -> Line:
    return {"set": name} | {
        f"{trial} / by accuracy": f"{counts[trial, 'ours']} / {counts[trial, 'accuracy']} of {of}"
        for (trial, what), of in counts.items()
        if what == "pairs"
    }


def audit(_: object) -> Iterator[Line]:
    """The model is cross-validated on the training half, after errors were planted in it."""
    outcomes = []
    for data in new_sets():
        own = [outcome(_setting(data, errors)) for errors in ERRORS]
        outcomes += own
        yield {"set": data.name} | mean_outcomes(own)
    yield {"set": "all"} | mean_outcomes(outcomes)


def _setting(data: NewSet, errors: str) -> Setting:
    truth = np.unique(data.task.labels, return_inverse=True)[1]
    labels = planted(truth, errors, data.points[: data.half], seed=0)
    proba = cross_validated(data.new_model(), data.task.train, labels)
    model = {"fields": "boosted", "texts": "linear", "images": "network"}[data.kind]
    return Setting(data.name, model, errors, proba, labels, labels != truth)


def novelty(_: object) -> Iterator[Line]:
    """On the sets of more than two classes, the model is trained without each class in turn."""
    means = []
    for data in new_sets():
        if len(classes := np.unique(data.labels)) > 2:
            turns = np.array([_without(data, left_out) for left_out in classes])
            means.append(turns.mean(axis=0))
            worst = turns[:, 1, 0].argmin()
            yield _novelty_line(data.name, means[-1]) | {
                "our worst class": f"{classes[worst]}: {_cell(turns[worst, 1, :3], '.0%')}"
            }
    yield _novelty_line("mean", np.mean(means, axis=0)) | {"our worst class": ""}


def _novelty_line(name: str, figures: np.ndarray) -> Line:
    headings = "false alarms", "mean caught", f"at exactly {FALSE_ALARMS:.0%}"
    line = {"set": name}
    for heading, each in zip(headings, figures, strict=True):
        line[f"{heading} / GEN / cleanlab"] = _cell(each[:3], ".1%")
    return line | {"mean caught by our scores alone": f"{figures[1, 3]:.1%}"}


def _without(data: NewSet, left_out: str) -> np.ndarray:
    """The three figures of `_novelty_line`, each for us, GEN, cleanlab, and us without items."""
    position, known = np.arange(len(data.labels)), data.labels != left_out
    trained, asked = (position < data.half) & known, (position >= data.half) & (position % 2 == 1)
    held = (position >= data.half) & ~asked & known
    model = data.new_model().fit(data.inputs[trained], data.labels[trained])
    train, holdout = data.scored(model, trained), data.scored(model, held)
    test, unseen = data.scored(model, asked).replace(labels=None), ~known[asked]
    distance = cleanlab_distance(data.points[trained], data.labels[trained])
    tree = build(train, holdout=holdout, space="scores")
    methods = (
        tree.novelty(test, FALSE_ALARMS).p_values,
        holdout_p_values(generalised_entropy(holdout), generalised_entropy(test)),
        holdout_p_values(distance(data.points[held]), distance(data.points[asked])),
        tree.novelty(test.replace(items=NO_ITEMS), FALSE_ALARMS).p_values,
    )
    flags = np.array(methods) <= FALSE_ALARMS
    level = [caught_at_exact_rate(p_values, unseen, FALSE_ALARMS) for p_values in methods]
    return np.array([flags[:, ~unseen].mean(axis=1), flags[:, unseen].mean(axis=1), level])
