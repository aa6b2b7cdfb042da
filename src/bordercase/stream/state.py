"""A monitor's whole state as a file: JSON and plain arrays, never a pickle."""

import io
import zipfile
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError, naming_file
from bordercase.io.archive import MIB, Archive
from bordercase.schema.classes import plain
from bordercase.stream.account import Evidence
from bordercase.stream.cases import Snapshot
from bordercase.stream.classes import Classes
from bordercase.stream.codebook import Codebook
from bordercase.stream.history import History, counts_of, update_of
from bordercase.stream.kernels.base import empty_base, widened
from bordercase.stream.learner import CaseLearner
from bordercase.stream.monitor import Monitor
from bordercase.stream.pairs import Encoded
from bordercase.stream.soundness import check_sound

STATE_FILE = Archive(
    noun="state",
    version=1,
    made_by="stream --state",
    advice="Restore a copy, or delete it to start again.",
    max_bytes=16_384 * MIB,
    max_manifest_bytes=1024 * MIB,
    compression=zipfile.ZIP_STORED,  # it is written often
)
NOTICE = "This file contains rows of the data."

Arrays = TypeVar("Arrays", bound=NamedTuple)


class Feed(NamedTuple):
    """What the command keeps beside the monitor."""

    facts: dict[str, Any]
    journal: bytes


def packed(monitor: Monitor) -> bytes:
    learner, feed = monitor.candidate, monitor.feed
    if not isinstance(learner, CaseLearner):
        raise InputError("Only a monitor of a CaseLearner can be saved: others would need pickle.")
    pending = [monitor.pending.evidence] if monitor.pending else []
    kept = [each for each in (*monitor.history.latest, *pending) if each]
    snapshots = [*dict.fromkeys([monitor.reference, *(s for e in kept for s in (e.old, e.new))])]
    groups: dict[str, Mapping[str, Any]] = {
        "candidate": learner.base._asdict() | learner.memory._asdict(),
        "monitor": monitor.watch._asdict() | monitor.timeline._asdict(),
        "pair": {"recent": monitor.pair.recent, "fates": monitor.pair.fates},
        "history": {"counts": monitor.history.counts},
    }
    for n, each in enumerate(snapshots):
        own = {"values": each.values, "reasons": each.reasons}
        groups[f"snapshots/{n}"] = each.base._asdict() | own
    for n, e in enumerate(kept):
        own = {"values": e.rows.values, "seen": e.seen, "answers": e.answers, "edits": e.edits}
        groups[f"updates/{n}"] = own
    members = {
        f"{at}/{name}.npy": _bytes(a) for at, own in groups.items() for name, a in own.items()
    }
    manifest = {
        "notice": NOTICE,
        "max_cases": learner.max_cases,
        "policy": learner.policy,
        "rules": asdict(monitor.rules),
        "classes": learner.classes.names,
        "codebook": _stored(learner.codebook),
        "snapshots": [
            _stored(each.codebook) | {"classes": len(each.classes.names)} for each in snapshots
        ],
        "updates": [
            _stored(e.rows.codebook)
            | {"old": snapshots.index(e.old), "new": snapshots.index(e.new)}
            for e in kept
            if isinstance(e.rows, Encoded)
        ],
        "pending": monitor.pending and counts_of(monitor.pending),
        "feed": feed and feed.facts,
    }
    return STATE_FILE.pack(manifest, members | {"journal": feed.journal if feed else b""})


def unpacked(path: Path) -> Monitor:
    with naming_file(path):
        manifest, members = STATE_FILE.unpack(path)
        try:
            monitor = _restored(manifest, members)
            check_sound(monitor)
            monitor.feed = manifest["feed"] and Feed(manifest["feed"], members["journal"])
            return monitor
        except (ValueError, LookupError, TypeError, EOFError):
            raise InputError(f"Its contents do not fit together. {STATE_FILE.advice}") from None


def _restored(manifest: dict[str, Any], members: Mapping[str, bytes]) -> Monitor:
    def read(name: str) -> Array:
        return np.array(np.load(io.BytesIO(members[f"{name}.npy"]), allow_pickle=False), order="C")

    def like(model: Array, name: str) -> Array:
        if ((array := read(name)).shape, array.dtype) != (model.shape, model.dtype):
            raise ValueError(name)
        return array

    def all_like(models: Arrays, at: str) -> Arrays:
        return models._make(like(model, f"{at}/{name}") for name, model in models._asdict().items())

    def blank(at: str) -> Any:
        return widened(*empty_base(learner.max_cases), len(read(f"{at}/axes")))

    learner = CaseLearner(manifest["max_cases"], manifest["policy"])
    monitor, classes = Monitor(learner, **manifest["rules"]), manifest["classes"]
    learner.base, learner.memory = (all_like(each, "candidate") for each in blank("candidate"))
    learner.classes, learner.codebook = Classes(classes), _codebook(manifest["codebook"])
    monitor.watch = all_like(monitor.watch, "monitor")
    monitor.timeline = all_like(monitor.timeline, "monitor")
    snapshots = []
    for n, own in enumerate(manifest["snapshots"]):
        base, memory = blank(at := f"snapshots/{n}")
        arrays = like(memory.values, f"{at}/values"), like(memory.reasons, f"{at}/reasons")
        known = Classes(classes[: own["classes"]])
        snapshots.append(Snapshot(all_like(base, at), *arrays, _codebook(own), known))
    kept = [
        Evidence(
            snapshots[own["old"]],
            snapshots[own["new"]],
            tuple(classes),
            Encoded(read(f"updates/{n}/values"), _codebook(own)),
            *(read(f"updates/{n}/{name}") for name in ("seen", "answers", "edits")),
        )
        for n, own in enumerate(manifest["updates"])
    ]
    monitor.pending = manifest["pending"] and update_of(manifest["pending"], kept.pop())
    monitor.history = History(monitor.rules.explained, read("history/counts").tolist(), kept)
    pair = monitor.pair
    pair.reference, pair.recent = snapshots[0], read("pair/recent").astype(float)
    pair.fates = like(pair.fates, "pair/fates")
    return monitor


def _stored(codebook: Codebook) -> dict[str, Any]:
    if odd := [name for name in codebook.names if plain(name) != name]:
        raise InputError(f"The feature {odd[0]!r} cannot be saved. Name it by a text or a number.")
    names = {
        "categorical": codebook.categorical,
        "names": codebook.names,
        "places": codebook.places,
    }
    texts = {f"{code:.0f}": text for code, text in codebook.texts.items()}
    stored = {key: list(map(plain, own)) for key, own in names.items()}
    lone = [[plain(name), value] for name, value in codebook.lone.items()]
    return stored | {"categories": codebook.categories, "texts": texts, "lone": lone}


def _codebook(stored: Mapping[str, Any]) -> Codebook:
    places = {name: place for place, name in enumerate(stored["places"])}
    texts = {float(code): text for code, text in stored["texts"].items()}
    return Codebook(
        tuple(stored["categorical"]),
        stored["names"],
        places,
        stored["categories"],
        texts,
        dict(stored["lone"]),
    )


def _bytes(array: Any) -> bytes:
    np.save(buffer := io.BytesIO(), array, allow_pickle=False)
    return buffer.getvalue()
