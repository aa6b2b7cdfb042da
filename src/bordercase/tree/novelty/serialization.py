"""The novelty part of a tree's file: an entry of the manifest, and one member of numbers."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bordercase.base.arrays import Array, Floats
from bordercase.base.formatting import counted
from bordercase.tree.case_tree import CaseTree
from bordercase.tree.novelty.calibration import TAIL_ROWS, Calibration, lowest_rate, ranks
from bordercase.tree.novelty.centres import FOLDS, Centres
from bordercase.tree.novelty.detector import CalibratedMethod, NoveltyDetector
from bordercase.tree.novelty.kmeans import FEWEST_ROWS
from bordercase.tree.novelty.nodes import Nodes, around
from bordercase.tree.novelty.rounding_detection import Precision

MEMBER = "novelty.f32"


def serialize(detector: NoveltyDetector) -> tuple[dict[str, Any], bytes]:
    """The entry gives the length of each array; the member has them in the entry's order."""
    arrays = []

    def set_aside(values: Array) -> int:
        arrays.append(values.astype("<f4").tobytes())
        return len(values)

    return describe(detector, set_aside), b"".join(arrays)


def describe(detector: NoveltyDetector, written: Callable[[Array], Any]) -> dict[str, Any]:
    """All that is held, with each array as `written` gives it."""
    centres, nodes = detector.centres, detector.nodes
    return {
        "holdout_rows": detector.holdout_rows,
        "uses": "features" if centres.of_features else "scores",
        "centres": [
            {"class": int(own), "fold": int(fold), "rows": int(size), "average": written(average)}
            for own, fold, size, average in zip(
                centres.classes, centres.folds, centres.sizes, centres.averages, strict=True
            )
        ],
        "doubt_weights": dict(centres.weights),
        "nodes": [
            {"case": case, "rows": int(nodes.sizes[case]), "average": written(average)}
            for case, average in nodes.averages.items()
        ],
        "pools": nodes.pools.tolist(),
        "calibration": {
            name: [
                precision._asdict()
                | {"pools": [{"rows": each.rows, "scores": written(each.scores)} for each in pools]}
                for precision, pools in calibrated.calibrations.items()
            ]
            for name, calibrated in detector.methods.items()
        },
    }


def in_words(detector: NoveltyDetector | None) -> dict[str, str]:
    if detector is None:
        return {}
    centres, nodes = detector.centres, detector.nodes
    kept = [each for method in detector.methods.values() for each in method.calibrations.values()]
    return {
        "novelty averages": (
            f"{counted(len(centres.sizes), 'average')} of "
            f"{'features' if centres.of_features else 'log-probabilities'} and "
            f"{len(nodes.averages):,} of nearness to the cases, each over at least "
            f"{FEWEST_ROWS} distinct shareable training rows"
        ),
        "novelty calibration": (
            f"{sum(len(each.scores) for pools in kept for each in pools):,} sorted scores of "
            f"strangeness from {counted(detector.holdout_rows, 'holdout row')}, without their ids; "
            f"enough for false-alarm rates from {lowest_rate(detector.holdout_rows):g}"
        ),
    }


def deserialize(entry: Mapping[str, Any], member: bytes, tree: CaseTree) -> NoveltyDetector:
    """Raises ValueError, or the error of a bad key or type, unless the part fits the tree."""
    rest = np.frombuffer(member, "<f4").astype(np.float32)
    _require(np.isfinite(rest).all(), "a number is not finite")

    def take(length: int, expected: int) -> Floats:
        nonlocal rest
        _require(0 <= length == expected <= len(rest), "an array has the wrong length")
        values, rest = rest[:length], rest[length:]
        return values

    centres, nodes = _centres(entry, take, tree), _nodes(entry, take, tree)
    rows = int(entry["holdout_rows"])
    _require(2 * TAIL_ROWS <= rows < 2**53, "the holdout's size is out of range")
    uncalibrated: dict[str, Centres | Nodes] = {"centres": centres, "node": nodes}
    methods = {
        name: _calibrated(method, entry["calibration"][name], take, rows)
        for name, method in uncalibrated.items()
    }
    weighed = [] if centres.of_features else [each.name for each in methods["centres"].calibrations]
    _require(list(centres.weights) == weighed, "a precision has no weight")
    return NoveltyDetector(rows, centres, nodes, methods)


Take = Callable[[int, int], Floats]


def _centres(entry: Mapping[str, Any], take: Take, tree: CaseTree) -> Centres:
    listed, features = entry["centres"], entry["uses"] == "features"
    count = len(tree.cases.classes)
    width = listed[0]["average"] if features else count
    averages = np.array([take(each["average"], width) for each in listed], np.float32)
    classes, folds, sizes = (
        np.array([each[key] for each in listed], int) for key in ("class", "fold", "rows")
    )
    _require(((folds >= 0) & (folds < FOLDS)).all(), "a centre has no fold")
    _require(width and ((classes >= 0) & (classes < count)).all(), "a centre has no class")
    weights = {name: float(weight) for name, weight in entry["doubt_weights"].items()}
    return Centres(features, averages.reshape(len(listed), width), classes, folds, sizes, weights)


def _nodes(entry: Mapping[str, Any], take: Take, tree: CaseTree) -> Nodes:
    parents = tree.flat.parents
    averages, sizes, pools = {}, np.zeros(len(parents), int), np.array(entry["pools"], int)
    for each in entry["nodes"]:
        case = range(len(parents)).index(each["case"])
        averages[case] = take(each["average"], len(around(parents, case)))
        sizes[case] = each["rows"]
    _require(pools.shape == parents.shape and pools.min() >= 0, "a case has no pool")
    return Nodes(tree, averages, sizes, pools)


def _calibrated(method: Centres | Nodes, entries: Any, take: Take, rows: int) -> CalibratedMethod:
    calibrations = {}
    for entry in entries:
        precision = Precision(str(entry["name"]), float(entry["unit"]), float(entry["floor"]))
        _require(precision.is_known, "a precision is unknown")
        sizes = [int(each["rows"]) for each in entry["pools"]]
        _require(len(sizes) == method.pool_count, "a pool has no scores")
        _require(min(sizes) >= 0 and sum(sizes) == rows, "the pools are not the holdout")
        calibrations[precision] = pools = tuple(
            Calibration(size, take(each["scores"], len(ranks(size)) - 1))
            for size, each in zip(sizes, entry["pools"], strict=True)
        )
        _require(all((np.diff(each.scores) <= 0).all() for each in pools), "scores are not sorted")
    _require(calibrations, "a method has no scores")
    return CalibratedMethod(method, calibrations)


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise ValueError(f"in its novelty part, {otherwise}")
