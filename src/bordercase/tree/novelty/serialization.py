"""The novelty part of a tree's file: an entry of the manifest, and one member of numbers."""

from collections.abc import Callable, Mapping
from typing import Any, get_args

import numpy as np

from bordercase.base.arrays import Array, Floats
from bordercase.base.formatting import counted
from bordercase.rows.image_descriptor import IMAGE_WIDTH
from bordercase.rows.text_descriptor import TEXT_WIDTH
from bordercase.tree.case_tree import CaseTree
from bordercase.tree.novelty.calibration import TAIL_ROWS, Calibration, lowest_rate, ranks
from bordercase.tree.novelty.centres import FOLDS, PER_CLASS, Centres
from bordercase.tree.novelty.detector import CalibratedMethod, NoveltyDetector
from bordercase.tree.novelty.field_checks import MOST_HASHES, FieldCheck
from bordercase.tree.novelty.kmeans import FEWEST_ROWS
from bordercase.tree.novelty.nodes import Nodes, neighbourhood
from bordercase.tree.novelty.rounding_detection import Precision
from bordercase.tree.novelty.score_terms import ScoreTerms
from bordercase.tree.novelty.strangeness import Strangeness
from bordercase.tree.novelty.views import KINDS, View
from bordercase.tree.time_fields import TimeKind

MEMBER = "novelty.f32"
# The keys that version 2 adds, with the values that they have where they are left out.
OPTIONAL: dict[str, Any] = {
    "more_centres": {},
    "field_checks": {},
    "raw_columns": 0,
    "view_weights": {},
    "entropy_weights": {},
    "surprise_weight": 0.0,
    "classes_searched": 1,
    "stretch": 1.0,
    "middle_weight": 0.0,
    "class_shares": None,
    "rechecked": 1.0,
}
WITHOUT_ITEMS = "centres without items"
AVERAGED = {
    "scores": "log-probabilities",
    "features": "features",
    "images": "images' edges, shades and colours",
    "texts": "texts' hashed n-grams",
    "fields": "coded fields",
}

Written = Callable[[Array], Any]
Take = Callable[[int, int], Floats]


def serialize(detector: NoveltyDetector) -> tuple[dict[str, Any], bytes]:
    """The entry gives the length of each array; the member has them in the entry's order."""
    arrays = []

    def set_aside(values: Array) -> int:
        arrays.append(values.astype("<f4").tobytes())
        return len(values)

    return describe(detector, set_aside), b"".join(arrays)


def describe(detector: NoveltyDetector, written: Written) -> dict[str, Any]:
    """All that is held, with each array as `written` gives it."""
    method, nodes, shares = detector.strangeness, detector.nodes, detector.class_shares
    (uses, centres), *more = _all_centres(method).items()
    weights = (
        zip(method.scores.precisions, method.scores.weights.tolist(), strict=True)
        if method.scores
        else ()
    )
    by_name = {precision.name: own for precision, own in weights}
    entry = {
        "holdout_rows": detector.holdout_rows,
        "uses": uses,
        "centres": _centre_entries(centres, written),
        "more_centres": {kind: _centre_entries(each, written) for kind, each in more},
        "field_checks": {
            view.kind: [each._asdict() | {"known": written(each.known)} for each in view.checks]
            for view in method.views
            if view.checks
        },
        "raw_columns": sum(each.width for each in method.views if each.checks),
        "doubt_weights": {name: own[1] for name, own in by_name.items()},
        "entropy_weights": {name: own[2] for name, own in by_name.items() if own[2]},
        "view_weights": {each.kind: each.weight for each in method.views if each.weight != 1},
        "surprise_weight": method.surprise_weight,
        "classes_searched": max((each.classes_searched for each in method.views), default=1),
        "stretch": max((each.stretch for each in method.views), default=1.0),
        "middle_weight": max((each.middle_weight for each in method.views), default=0.0),
        "nodes": [
            {"case": case, "rows": int(nodes.sizes[case]), "average": written(average)}
            for case, average in nodes.averages.items()
        ],
        "pools": nodes.pools.tolist(),
        "calibration": {
            name: _calibration_entries(each, written)
            for name, each in _all_methods(detector).items()
        },
        "class_shares": None if (shares == 1).all() else written(shares),
        "rechecked": detector.rechecked,
    }
    return {key: own for key, own in entry.items() if key not in OPTIONAL or own != OPTIONAL[key]}


def _all_centres(method: Strangeness) -> dict[str, Centres]:
    """By what they average. Those of features come first, and then those of scores."""
    found = {each.kind: each.centres for each in method.views}
    found |= {"scores": method.scores.centres} if method.scores else {}
    return {kind: found[kind] for kind in ("features", "scores", *KINDS) if kind in found}


def _all_methods(detector: NoveltyDetector) -> dict[str, CalibratedMethod]:
    fallback = detector.methods["centres"].fallback
    return ({WITHOUT_ITEMS: fallback} if fallback else {}) | detector.methods


def _centre_entries(centres: Centres, written: Written) -> list[dict[str, Any]]:
    return [
        {"class": int(own), "fold": int(fold), "rows": int(size), "average": written(average)}
        for average, own, fold, size in zip(*centres, strict=True)
    ]


def _calibration_entries(method: CalibratedMethod, written: Written) -> list[dict[str, Any]]:
    return [
        precision._asdict()
        | {"pools": [{"rows": each.rows, "scores": written(each.scores)} for each in pools]}
        | ({} if method.allowances is None else {"allowances": written(method.allowances[level])})
        for level, (precision, pools) in enumerate(method.calibrations.items())
    ]


def in_words(detector: NoveltyDetector | None) -> dict[str, str]:
    if detector is None:
        return {}
    method = detector.strangeness
    averages = ", ".join(
        f"{counted(len(each.sizes), 'average')} of {AVERAGED[kind]}"
        for kind, each in _all_centres(method).items()
    )
    kept = [
        pools for each in _all_methods(detector).values() for pools in each.calibrations.values()
    ]
    checks = [check for view in method.views for check in view.checks]
    words = {
        "novelty averages": (
            f"{averages} and {len(detector.nodes.averages):,} of nearness to the cases, each over "
            f"at least {FEWEST_ROWS} distinct shareable training rows"
        ),
        "novelty calibration": (
            f"{sum(len(each.scores) for pools in kept for each in pools):,} sorted scores of "
            f"strangeness from {counted(detector.holdout_rows, 'holdout row')}, without their ids; "
            f"enough for false-alarm rates from {lowest_rate(detector.holdout_rows):g}"
        ),
    }
    if checks:
        words["novelty fields"] = (
            f"{sum(len(each.known) for each in checks):,} ranges of numbers and hashes of "
            f"categories in {counted(len(checks), 'field')}, each shared by several training rows"
        )
    return words


def deserialize(stored: Mapping[str, Any], member: bytes, tree: CaseTree) -> NoveltyDetector:
    """Raises ValueError, or the error of a bad key or type, unless the part fits the tree."""
    entry, count = OPTIONAL | dict(stored), len(tree.classes)
    rest = np.frombuffer(member, "<f4").astype(np.float32)
    _require(np.isfinite(rest).all(), "a number is not finite")

    def take(length: int, expected: int) -> Floats:
        nonlocal rest
        _require(0 <= length == expected <= len(rest), "an array has the wrong length")
        values, rest = rest[:length], rest[length:]
        return values

    method, nodes = _strangeness(entry, take, count), _nodes(entry, take, tree)
    rows, calibration, fallback = int(entry["holdout_rows"]), entry["calibration"], None
    _require(2 * TAIL_ROWS <= rows < 2**53, "the holdout's size is out of range")
    if bare := method.without_items():
        fallback = _calibrated(bare, calibration[WITHOUT_ITEMS], take, rows, count)
    methods = {
        "centres": _calibrated(method, calibration["centres"], take, rows, count, fallback),
        "node": _calibrated(nodes, calibration["node"], take, rows, count),
    }
    shares = np.ones(count, np.float32)
    if entry["class_shares"] is not None:
        shares = take(entry["class_shares"], count)
    return NoveltyDetector(rows, method, nodes, methods, shares, _number(entry["rechecked"]))


def _strangeness(entry: Mapping[str, Any], take: Take, count: int) -> Strangeness:
    listed = {entry["uses"]: entry["centres"], **entry["more_centres"]}
    averages = {
        kind: [take(each["average"], own[0]["average"]) for each in own]
        for kind, own in listed.items()
    }
    scores, views, searched = None, [], int(entry["classes_searched"])
    contrast = _number(entry["stretch"]), _number(entry["middle_weight"])
    if "scores" in listed:
        precisions = tuple(map(_precision, entry["calibration"]["centres"]))
        weights = [
            [
                1,
                _number(entry["doubt_weights"][name]),
                _number(entry["entropy_weights"].get(name, 0)),
            ]
            for name, *_ in precisions
        ]
        centres = _centres(listed["scores"], averages["scores"], count, count)
        scores = ScoreTerms(centres, precisions, np.array(weights))
    for kind in (each for each in KINDS if each in listed):
        checks = tuple(_check(each, take) for each in entry["field_checks"].get(kind, ()))
        if checks or kind == "fields":
            width, features = sum(each.width for each in checks), int(entry["raw_columns"])
        else:
            width = {"images": IMAGE_WIDTH, "texts": TEXT_WIDTH}.get(kind) or len(averages[kind][0])
            features = width
        centres = _centres(listed[kind], averages[kind], width, count)
        weight = _number(entry["view_weights"].get(kind, 1))
        features *= kind == "features"
        views.append(View(kind, features, checks, centres, count, searched, weight, *contrast))
    return Strangeness(scores, tuple(views), _number(entry["surprise_weight"]))


def _centres(listed: Any, averages: list[Floats], width: int, count: int) -> Centres:
    classes, folds, sizes = (
        np.array([each[key] for each in listed], int) for key in ("class", "fold", "rows")
    )
    _require(((folds >= 0) & (folds < FOLDS)).all(), "a centre has no fold")
    _require(width and ((classes >= 0) & (classes < count)).all(), "a centre has no class")
    owners = classes * FOLDS + folds
    _require((np.diff(owners) >= 0).all(), "the centres are not in order")
    _require(np.bincount(owners).max(initial=0) <= PER_CLASS, "a fold has too many centres")
    return Centres(
        np.array(averages, np.float32).reshape(len(listed), width), classes, folds, sizes
    )


def _check(entry: Mapping[str, Any], take: Take) -> FieldCheck:
    known, hashes = take(entry["known"], entry["known"]).astype(int), int(entry["hashes"])
    centre, scale, time_kind = float(entry["centre"]), _number(entry["scale"]), entry["time_kind"]
    _require(len(known) and (np.diff(known) > 0).all(), "a field's codes are not in order")
    _require(0 <= hashes <= MOST_HASHES and (hashes or scale), "a field has no grid")
    _require(np.isfinite(centre) and time_kind in (None, *get_args(TimeKind)), "a field is unclear")
    surprise = int(np.int8(entry["surprise"]))
    return FieldCheck(str(entry["name"]), centre, scale, time_kind, hashes, surprise, known)


def _nodes(entry: Mapping[str, Any], take: Take, tree: CaseTree) -> Nodes:
    parents = tree.flat.parents
    averages, sizes, pools = {}, np.zeros(len(parents), int), np.array(entry["pools"], int)
    for each in entry["nodes"]:
        case = range(len(parents)).index(each["case"])
        averages[case] = take(each["average"], len(neighbourhood(parents, case)))
        sizes[case] = each["rows"]
    _require(pools.shape == parents.shape and pools.min() >= 0, "a case has no pool")
    return Nodes(tree, averages, sizes, pools)


def _calibrated(
    method: Strangeness | Nodes,
    entries: Any,
    take: Take,
    rows: int,
    count: int,
    fallback: CalibratedMethod | None = None,
) -> CalibratedMethod:
    calibrations, allowances = {}, []
    for entry in entries:
        sizes = [int(each["rows"]) for each in entry["pools"]]
        _require(len(sizes) == method.pool_count, "a pool has no scores")
        # Holdout rows that lack an item are left out, where the method reads it.
        fewest = 1 if isinstance(method, Strangeness) and method.reads_items else rows
        _require(min(sizes) >= 0 and fewest <= sum(sizes) <= rows, "the pools are not the holdout")
        calibrations[_precision(entry)] = pools = tuple(
            Calibration(size, take(each["scores"], len(ranks(size)) - 1))
            for size, each in zip(sizes, entry["pools"], strict=True)
        )
        _require(all((np.diff(each.scores) <= 0).all() for each in pools), "scores are not sorted")
        if "allowances" in entries[0]:
            allowances.append(take(entry["allowances"], count))
    _require(0 < len(calibrations) == len(entries), "a method has no scores, or some twice")
    if isinstance(method, Strangeness) and method.scores:
        _require(tuple(calibrations) == method.scores.precisions, "a precision has no weight")
    table = np.array(allowances) if allowances else None
    return CalibratedMethod(method, calibrations, table, fallback)


def _precision(entry: Mapping[str, Any]) -> Precision:
    precision = Precision(str(entry["name"]), float(entry["unit"]), float(entry["floor"]))
    _require(precision.is_known, "a precision is unknown")
    return precision


def _number(value: Any) -> float:
    _require(0 <= float(value) < np.inf, "a weight or a scale is out of range")
    return float(value)


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise ValueError(f"in its novelty part, {otherwise}")
