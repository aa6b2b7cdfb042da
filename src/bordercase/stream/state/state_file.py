"""A monitor's whole state as a file: JSON and plain arrays, never a pickle."""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError, naming_file
from bordercase.io.archive import MIB, Archive
from bordercase.io.write import write_files
from bordercase.schema.classes import plain
from bordercase.schema.label_encoder import MAX_STREAM_CLASSES, LabelEncoder
from bordercase.stream.learner.arrays import (
    EMPTY,
    MAX_NEIGHBORS,
    CaseArrays,
    LearnerArrays,
    empty_arrays,
    widened,
)
from bordercase.stream.learner.case_base import Snapshot
from bordercase.stream.learner.case_learner import CaseLearner
from bordercase.stream.learner.encoding import FeatureEncoder
from bordercase.stream.learner.timeline import BINS
from bordercase.stream.monitor.late_labels import WaitingRows
from bordercase.stream.monitor.monitor_state import MonitorState, UpdateHistory, UpdateRules
from bordercase.stream.monitor.pairs import CasePair
from bordercase.stream.monitor.patch import Patch
from bordercase.stream.monitor.recent_rows import EncodedRows
from bordercase.stream.monitor.update import Update
from bordercase.stream.monitor.update_evidence import UpdateEvidence
from bordercase.stream.state import format_1
from bordercase.stream.state.stacked_arrays import as_arrays, as_members

STATE_FILE = Archive(
    noun="state",
    version=2,
    made_by="stream --state",
    advice="Restore a copy, or delete it to start again.",
    max_bytes=16_384 * MIB,
    max_manifest_bytes=1024 * MIB,
    compression=zipfile.ZIP_STORED,  # it is written often
)
NOTICE = "This file contains rows of the data."

# The arrays, and the fields of their records, that the file format calls by other names.
STORED_NAMES = {
    "age_factors": "fade",
    "class_counts": "held",
    "conflict": "doubt",
    "counters": "counts",
    "edit_log": "edits",
    "features": "axes",
    "free_slots": "free",
    "gradient": "slope",
    "has_missing": "gappy",
    "iblstreams": "published",
    "is_category": "category",
    "is_id": "id",
    "max_cases": "limit",
    "mean_radius": "usual_reach",
    "mean_square": "power",
    "n_cases": "size",
    "n_features": "features",
    "parameters": "knobs",
    "recent_errors": "misses",
    "removals": "fates",
    "scale": "spread",
    "slots_used": "used",
    "span": "clock",
    "status": "gate",
    "streak": "run",
    "utility": "worth",
    "voting": "rule",
}
EVIDENCE_ARRAYS = ("seen", "answers", "edits")
# The parts of the manifest that grow with the stream are in this member, which has no indentation.
DETAILS = "details.json"
# The folder of what the command keeps.
COMMAND = "command/"

Arrays = TypeVar("Arrays", bound=NamedTuple)


def write_state(state: MonitorState, path: Path) -> None:
    pair, evidence = state.pair, _evidence_in(state)
    if not isinstance(pair, CasePair):
        raise InputError("Only a monitor of a CaseLearner can be saved: others would need pickle.")
    learner, snapshots = pair.candidate, _snapshots_in(state)
    folders: dict[str, Mapping[str, Any]] = {
        "candidate": learner.arrays._asdict() | learner.learning._asdict(),
        "monitor": state.test._asdict() | state.timeline._asdict(),
        "pair": {"recent": pair.recent, "removals": pair.removals},
        "history": {"counts": np.array(state.history.counts)},
    }
    for n, each in enumerate(snapshots):
        own = {"values": each.values, "reasons": each.reasons}
        folders[f"snapshots/{n}"] = each.arrays._asdict() | own
    for n, e in enumerate(evidence):
        folders[f"updates/{n}"] = {"values": e.rows.values} | {
            name: getattr(e, name) for name in EVIDENCE_ARRAYS
        }
    if state.trial:
        folders["trial"] = {"edits": state.trial.edits}
    members = as_members(
        {
            _stored_name(folder, name): array.view(_stored_type(array.dtype))
            for folder, arrays in folders.items()
            for name, array in arrays.items()
        }
    )
    place = {snapshot: n for n, snapshot in enumerate(snapshots)}
    manifest = {
        "notice": NOTICE,
        "max_cases": learner.max_cases,
        "policy": learner.policy,
        "rules": asdict(state.rules),
        "classes": learner.classes.names,
        "pending": state.pending and state.pending.counts,
        "trial": state.trial and place[state.trial.model],
        **({"copy_won_at": state.copy_won_at} if state.copy_won_at else {}),
        "feed": state.resume,
    }
    details = {
        "waiting": state.waiting.to_json(),
        "codebook": _encoder_json(learner.encoder),
        "snapshots": [
            _encoder_json(each.encoder)
            | {"classes": len(each.classes.names)}
            | ({} if each.small == (state.rules.serve == "small") else {"small": each.small})
            for each in snapshots
        ],
        "updates": [
            _encoder_json(e.rows.encoder) | {"old": place[e.old], "new": place[e.new]}
            for e in evidence
            if isinstance(e.rows, EncodedRows)
        ],
    }
    members[DETAILS] = json.dumps(details).encode()
    members |= {COMMAND + name: data for name, data in state.resume_data.items()}
    write_files({path: STATE_FILE.pack(manifest, members)})


def read_state(path: Path) -> MonitorState:
    with naming_file(path):
        manifest, members = STATE_FILE.unpack(path)
        try:
            contents = _contents if DETAILS in members else format_1.upgraded
            manifest, arrays, resume_data = contents(manifest, members)
            state = _restored(manifest, _Members(arrays))
            state.resume, state.resume_data = manifest["feed"], resume_data
            _check_indexes(state)
            return state
        except (ValueError, LookupError, TypeError, EOFError):
            raise InputError(f"Its contents do not fit together. {STATE_FILE.advice}") from None


def _contents(
    manifest: dict[str, Any], members: Mapping[str, bytes]
) -> tuple[dict[str, Any], dict[str, Array], dict[str, bytes]]:
    """The whole manifest, the arrays, and what the command keeps."""
    kept = {n.removeprefix(COMMAND): data for n, data in members.items() if n.startswith(COMMAND)}
    return manifest | json.loads(members[DETAILS]), as_arrays(members), kept


class _Members(NamedTuple):
    """Reads a file's arrays. One of an unexpected shape or type raises ValueError."""

    arrays: Mapping[str, Array]

    def read(self, folder: str, name: str) -> Array:
        return np.array(self.arrays[_stored_name(folder, name)], order="C")

    def like(self, model: Array, folder: str, name: str) -> Array:
        array = self.read(folder, name)
        if (array.shape, array.dtype) != (model.shape, _stored_type(model.dtype)):
            raise ValueError(name)
        return array.view(model.dtype)

    def all_like(self, models: Arrays, folder: str) -> Arrays:
        return models._make(self.like(a, folder, name) for name, a in models._asdict().items())

    def empty_for(self, folder: str, max_cases: int) -> tuple[CaseArrays, LearnerArrays]:
        return widened(*empty_arrays(max_cases), len(self.read(folder, "features")))


def _restored(manifest: dict[str, Any], file: _Members) -> MonitorState:
    classes, rules = manifest["classes"], UpdateRules(**manifest["rules"])
    learner = CaseLearner(manifest["max_cases"], manifest["policy"])
    cases, learning = file.empty_for("candidate", learner.max_cases)
    learner.arrays = file.all_like(cases, "candidate")
    learner.learning = file.all_like(learning, "candidate")
    learner.classes, learner.encoder = LabelEncoder(classes), _encoder(manifest["codebook"])

    snapshots = []
    for n, own in enumerate(manifest["snapshots"]):
        folder = f"snapshots/{n}"
        cases, learning = file.empty_for(folder, len(file.read(folder, "rows")))
        snapshots.append(
            Snapshot(
                file.all_like(cases, folder),
                file.like(learning.values, folder, "values"),
                file.like(learning.reasons, folder, "reasons"),
                _encoder(own),
                LabelEncoder(classes[: own["classes"]]),
                bool(own.get("small", rules.serve == "small")),
            )
        )
    evidence = [
        UpdateEvidence(
            snapshots[own["old"]],
            snapshots[own["new"]],
            tuple(classes),
            EncodedRows(file.read(f"updates/{n}", "values"), _encoder(own)),
            *(file.read(f"updates/{n}", name) for name in EVIDENCE_ARRAYS),
        )
        for n, own in enumerate(manifest["updates"])
    ]

    state = MonitorState.start(learner, rules, snapshots[0])
    pair = cast(CasePair, state.pair)
    pair.recent = file.read("pair", "recent").astype(float)
    if len(file.read("pair", "removals")):
        pair.track_removals()
    pair.removals = file.like(pair.removals, "pair", "removals")
    state.test = file.all_like(state.test, "monitor")
    state.timeline = file.all_like(state.timeline, "monitor")
    state.pending = manifest["pending"] and Update.of_counts(manifest["pending"], evidence.pop())
    counts = file.read("history", "counts").tolist()
    state.history = UpdateHistory(rules.explained, counts, evidence)
    if manifest["trial"] is not None:
        state.trial = Patch(snapshots[manifest["trial"]], file.read("trial", "edits"))
    state.copy_won_at = int(manifest.get("copy_won_at", 0))
    if manifest["waiting"]:
        state.waiting = WaitingRows.from_json(manifest["waiting"], rules.max_waiting)
    _check_range(len(pair.recent), rules.window, rules.window)
    return state


def _check_indexes(state: MonitorState) -> None:
    """Kernels check no index, so what a file holds is checked before any of them sees it."""
    learner, status, span = state.pair.candidate, state.test.status[0], state.timeline.span[0]
    for model in (learner, *_snapshots_in(state)):
        _check_range(len(model.arrays.rows), 1, len(learner.arrays.rows))
        _check_range(len(model.arrays.features), 0, len(learner.arrays.features))
        _check_range(model.arrays.voting["voters"], 1, MAX_NEIGHBORS - 1)
        _check_range(model.arrays.voting["slots_used"], 0, len(model.arrays.rows))
        _check_range(model.arrays.labels, 0, max(0, len(model.classes.names) - 1))
    cases, learning, limit = learner.arrays, learner.learning, learner.max_cases
    counters, filled = learning.counters[0], cases.rows != EMPTY
    _check_range(counters["max_cases"], limit, limit)
    _check_range(counters["n_cases"], len(learner), len(learner))
    _check_range([len(learner), *(learning.free_slots + 1)], 0, limit)
    _check_range(np.flatnonzero(filled), 0, cases.voting["slots_used"][0] - 1)
    _check_range(np.isfinite(learning.ages) == filled, True, True)
    _check_range(learning.utility, -1e9, 1e9)
    _check_range(learning.edit_log["slot"], 0, limit - 1)
    _check_range(counters["n_features"], len(learner.encoder.positions), len(cases.features))
    _check_range(len(learner.classes.names), 0, MAX_STREAM_CLASSES)
    _check_range(status["edits_read"], 0, counters["edits"])
    _check_range([status["rows"], counters["learnt"]], 0, counters["rows"])
    _check_range([status["steps"], status["served_from"]], 0, 2**62)
    _check_range(status["by_class"] * MAX_STREAM_CLASSES, 0, len(state.test.class_wealth))
    _check_range(status["classes"], 0, len(state.test.class_wealth))
    _check_range(status["review_at"] != 0, bool(state.trial), bool(state.trial))
    _check_range(state.waiting.class_codes(), EMPTY, len(learner.classes.names) - 1)
    _check_range(state.test.seen["label"], EMPTY, max(0, len(learner.classes.names) - 1))
    _check_range([span["rows"], span["width"] - 1], 0, min(2**52, BINS * int(span["width"])))


def _check_range(values: Any, least: Any, most: Any) -> None:
    if not np.all((least <= np.asarray(values)) & (np.asarray(values) <= most)):
        raise ValueError(values)


def _evidence_in(state: MonitorState) -> list[UpdateEvidence]:
    """That of a pending update comes last."""
    pending = state.pending and state.pending.evidence
    return [*state.history.latest, *([pending] if pending else [])]


def _snapshots_in(state: MonitorState) -> list[Snapshot]:
    """Each once, the served one first."""
    sides = (side for each in _evidence_in(state) for side in (each.old, each.new))
    on_trial = [state.trial.model] if state.trial else []
    return list(dict.fromkeys([state.pair.reference, *sides, *on_trial]))


def _stored_name(folder: str, name: str) -> str:
    return f"{folder}/{STORED_NAMES.get(name, name)}"


@cache
def _stored_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    fields = [(STORED_NAMES.get(name, name), dtype[name]) for name in dtype.names or ()]
    return np.dtype(fields) if fields else dtype


def _encoder_json(encoder: FeatureEncoder) -> dict[str, Any]:
    if odd := [name for name in encoder.names if plain(name) != name]:
        raise InputError(f"The feature {odd[0]!r} cannot be saved. Name it by a text or a number.")
    return {
        "categorical": list(map(plain, encoder.categorical)),
        "names": list(map(plain, encoder.names)),
        "places": list(map(plain, encoder.positions)),
        "categories": encoder.category_flags,
        "texts": {f"{code:.0f}": text for code, text in encoder.categories.items()},
        "lone": [[plain(name), value] for name, value in encoder.unconfirmed.items()],
    }


def _encoder(stored: Mapping[str, Any]) -> FeatureEncoder:
    return FeatureEncoder(
        categorical=tuple(stored["categorical"]),
        names=stored["names"],
        positions={name: at for at, name in enumerate(stored["places"])},
        category_flags=stored["categories"],
        categories={float(code): text for code, text in stored["texts"].items()},
        unconfirmed=dict(stored["lone"]),
    )
