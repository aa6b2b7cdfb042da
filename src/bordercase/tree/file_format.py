"""Writing and reading the tree's file, which docs/tree-file.md specifies."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from bordercase.base.arrays import Floats
from bordercase.base.errors import InputError
from bordercase.io.archive import MIB, Archive
from bordercase.io.images import THUMBNAIL, Picture
from bordercase.kernels.tree_arrays import NONE
from bordercase.rows.hashed_ids import id_origin_of
from bordercase.rows.items import Item, Items
from bordercase.rows.likeness import embed
from bordercase.rows.predictions import Predictions
from bordercase.schema.classes import Name, positions_of
from bordercase.schema.decisions import decided_scores
from bordercase.schema.options import ColumnOptions
from bordercase.schema.scores import Kind, ScoreScale
from bordercase.tree.case_tree import BuildInfo, CaseTree
from bordercase.tree.evaluation import Evaluation
from bordercase.tree.novelty import serialization as novelty
from bordercase.tree.novelty.detector import NoveltyDetector
from bordercase.tree.space import Space

TREE_FILE = Archive(
    noun="tree",
    version=2,  # the newest that is read; `version_needed` says which one is written
    made_by="build",
    advice="Ask for the file again, or build the tree anew.",
    max_bytes=512 * MIB,
    max_manifest_bytes=64 * MIB,
)
# The keys, of the manifest and of its parts, that a reader of version 1 would refuse.
NEW_IN_VERSION_2 = {
    "radii",
    "likeness_rows",
    "bounds",
    "hashed_ids",
    "overruled",
    "time_fields",
    "unique_fields",
    "predicted_column",
}
PNG_START = b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"


def is_tree_file(path: Path) -> bool:
    return path.is_file() and (path.suffix == ".cases" or TREE_FILE.begins(path))


def disclose(rows: Predictions, space: Space, paths: tuple[Path, ...]) -> Predictions:
    """The rows as cases: copied value by value, so that nothing leads back to any other row."""
    records = [rows.row(position) for position in range(len(rows))]
    features = embed(rows, "features") if space.compared_by == "features" else None
    entries = [{"id": row.id, "label": row.label, "class": row.predicted} for row in records]
    cases = _cases(_settings(rows), entries, [row.item for row in records], rows.proba, features)
    id_origin, brightness = id_origin_of(rows), rows.items.brightness
    if space.name == "likeness" and brightness:
        cases = cases.with_schema(pixel_range=brightness.unusual())
    return _with_decisions(cases, entries).with_schema(paths=paths, id_origin=id_origin)


def pack(manifest: Mapping[str, Any], members: Mapping[str, bytes]) -> bytes:
    return replace(TREE_FILE, version=version_needed(manifest)).pack(manifest, members)


def version_needed(manifest: Mapping[str, Any]) -> int:
    """The oldest version that can hold this manifest, so that older releases open what they can."""
    parts = manifest["options"], manifest.get("quality", ()), *manifest["scales"].values()
    keys = set(manifest).union(*parts, manifest.get("novelty", ()))
    return 2 if keys & (NEW_IN_VERSION_2 | novelty.OPTIONAL.keys()) else 1


def serialize(
    tree: CaseTree, quality: Evaluation, detector: NoveltyDetector | None
) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The manifest and the binary members of the tree's file."""
    tree = tree.for_others()
    cases = tree.cases
    members = {"scores.f32": cases.proba.astype("<f4", copy=False).tobytes()}
    if cases.features is not None:
        members["features.f32"] = cases.features.astype("<f4", copy=False).tobytes()
    entries = []
    for position, parent in enumerate(tree.parents.tolist()):
        case = cases.row(position)
        entry: dict[str, Any] = {
            "id": case.id,
            "parent_id": None if parent == NONE else cases.id_at(parent),
            "class": case.predicted,
            "label": case.label,
        }
        if case.item.image:
            entry["image"] = f"images/{position}.png"
            members[entry["image"]] = case.item.image.png
        shown = {"text": case.item.text, "fields": case.item.fields}
        entries.append(entry | {name: value for name, value in shown.items() if value is not None})
    manifest, others = _all_but_cases(tree, quality, detector)
    return manifest | {"contents": entries}, members | others


def _all_but_cases(
    tree: CaseTree, quality: Evaluation, detector: NoveltyDetector | None
) -> tuple[dict[str, Any], dict[str, bytes]]:
    manifest, members = _header(tree) | {"quality": quality.stored(), "contents": []}, {}
    if detector:
        manifest["novelty"], members[novelty.MEMBER] = novelty.serialize(detector)
    return manifest, members


def listing(
    tree: CaseTree, quality: Evaluation, detector: NoveltyDetector | None
) -> dict[str, Any]:
    """The manifest, with each case's scores and features written out."""
    manifest, _ = serialize(tree, quality, detector)
    for position, entry in enumerate(manifest["contents"]):
        entry["scores"] = tree.cases.proba[position].tolist()
        if tree.cases.features is not None:
            entry["features"] = tree.cases.features[position].tolist()
        if image := tree.cases.row(position).item.image:
            entry["image"] = {"width": image.width, "height": image.height, "bytes": len(image.png)}
    if detector:
        manifest["novelty"] = novelty.describe(detector, np.ndarray.tolist)
    head = {"cases": len(tree), "rows": tree.origin.rows, "version": version_needed(manifest)}
    return head | manifest


def settings_in_words(
    tree: CaseTree, quality: Evaluation, detector: NoveltyDetector | None
) -> dict[str, str]:
    """What the file holds beside the cases and the quality figures, for people to read."""
    cases, space, times = tree.cases, tree.space.stored(), tree.space.time_fields
    basis = tree.space.compared_by
    version = version_needed(_all_but_cases(tree.for_others(), quality, detector)[0])
    options = (
        f"{name}: {v if isinstance(v, str) else ', '.join(v)}"
        for name, v in cases.schema.options.given().items()
    )
    scales = (
        f"{name}: centre {s['centre']:g}, scale {s['scale']:g}"
        for name, s in space["scales"].items()
    )
    words = {
        "classes": ", ".join(map(str, tree.classes)),
        "method": f"{tree.origin.method}, with seed {tree.origin.seed}",
        "rows are compared by": f"their {basis}; a case is near within {tree.radius:g}",
        "scores": f"each case's probabilities for all classes; the model gave {cases.kind}",
        "features": "" if cases.features is None else f"{tree.space.feature_count} for each case",
        "names of the features": ", ".join(cases.schema.feature_names or ()),
        "threshold": "" if tree.threshold is None else f"{tree.threshold:g}",
        "shareable": "some training rows were not shareable" * tree.origin.masked,
        "ids": "hashed, since they were not passed as ids" * (cases.schema.id_origin != "given"),
        "black and white in the model's images": str(cases.schema.pixel_range or ""),
        "column options": "; ".join(options),
        "fields read as seconds": "; ".join(f"{name}: {kind}s" for name, kind in times.items()),
        "rough scales of fields": "; ".join(scales),
        **novelty.in_words(detector),
        "format": f"version {version}",
    }
    return {name: text for name, text in words.items() if text}


def load(path: Path) -> tuple[CaseTree, Evaluation, NoveltyDetector | None]:
    """The contents must serialize to the same file again, so that nothing in it goes unlisted."""
    manifest, members = TREE_FILE.unpack(path)
    try:
        tree = _tree_from(manifest, members, path.absolute())
        _check_structure(tree)
        quality, detector = Evaluation.from_stored(manifest["quality"]), None
        if "novelty" in manifest:
            detector = novelty.deserialize(manifest["novelty"], members[novelty.MEMBER], tree)
        if serialize(tree, quality, detector) != (manifest, members):
            raise ValueError("it holds more, or other things, than a tree does")
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        OverflowError,
        struct.error,
    ) as error:
        raise InputError(f"It is not a valid tree ({error!r}). {TREE_FILE.advice}") from None
    return tree, quality, detector


def _check_structure(tree: CaseTree) -> None:
    classes, parents = tree.flat.classes, tree.parents[1:]
    if (
        tree.parents[0] != NONE
        or (np.diff(parents, prepend=0) < 0).any()
        or (parents > np.arange(len(parents))).any()
    ):
        raise ValueError("its cases are not a tree in breadth-first order")
    if (classes[1:] == classes[parents]).any():
        raise ValueError("an edge joins two cases of one class")
    _ = tree.why_no_case  # a KeyError, unless each class without a case has a known reason


def _tree_from(manifest: dict[str, Any], members: Mapping[str, bytes], path: Path) -> CaseTree:
    entries = manifest["contents"]
    items = [
        Item(
            _picture(members[e["image"]]) if "image" in e else None, e.get("text"), e.get("fields")
        )
        for e in entries
    ]
    proba, features = (
        np.frombuffer(members[name], "<f4").reshape(len(entries), -1) if name in members else None
        for name in ("scores.f32", "features.f32")
    )
    cases = _cases(manifest, entries, items, proba, features).with_schema(paths=(path,))
    overruled = int(manifest["overruled"]) if "overruled" in manifest else None
    if overruled is not None:
        cases = _with_decisions(cases, entries).with_schema(has_decisions=True)
    positions: dict[Name | None, int] = {e["id"]: at for at, e in enumerate(entries)} | {None: NONE}
    absent = {str(name): str(reason) for name, reason in manifest["absent"].items()}
    space = Space.restored(manifest, cases)
    radii = manifest.get("radii", {space.compared_by: manifest["radius"]})
    return CaseTree(
        cases,
        np.array([positions[entry["parent_id"]] for entry in entries], np.int32),
        space,
        tuple(float(radii[basis]) for basis in space.bases),
        BuildInfo(
            str(manifest["method"]),
            int(manifest["seed"]),
            int(manifest["rows"]),
            absent,
            "masked" in manifest,
            overruled,
        ),
    )


def _header(tree: CaseTree) -> dict[str, Any]:
    """The manifest up to the quality figures: how the rows were read, and the tree was built."""
    origin, radii = tree.origin, dict(zip(tree.space.bases, tree.radii, strict=True))
    return _settings(tree.cases) | {
        "rows": origin.rows,
        "method": origin.method,
        "seed": origin.seed,
        **tree.space.stored(),
        "radius": tree.radius,
        **({"radii": radii} if tree.space.name == "likeness" else {}),
        "absent": dict(origin.absent),
        **({"masked": True} if origin.masked else {}),
        **({} if origin.overruled is None else {"overruled": origin.overruled}),
    }


def _settings(rows: Predictions) -> dict[str, Any]:
    return {
        "classes": list(rows.classes),
        "kind": rows.kind,
        "threshold": rows.threshold,
        "has_ids": rows.schema.has_ids,
        **({"hashed_ids": True} if rows.schema.id_origin == "hashed" else {}),
        **({"pixel_range": [*map(list, ends)]} if (ends := rows.schema.pixel_range) else {}),
        "options": rows.schema.options.given(),
        **({"feature_names": list(rows.schema.feature_names)} if rows.schema.feature_names else {}),
    }


def _cases(
    settings: Mapping[str, Any],
    entries: Sequence[Mapping[str, Any]],
    items: Sequence[Item],
    proba: Floats | None,
    features: Floats | None,
) -> Predictions:
    labels = [entry["label"] for entry in entries]
    cases = Predictions(
        proba,
        settings["classes"],
        labels=labels if any(label is not None for label in labels) else None,
        items=Items.of(items),
        ids=[entry["id"] for entry in entries],
        features=features,
        kind="probabilities",
        threshold=settings["threshold"],
    )
    cases = cases.replace(decided=cases.decided.copy())  # kernels take only writable arrays
    cases.proba.setflags(write=False)
    return cases.with_schema(
        scale=ScoreScale(cast(Kind, str(settings["kind"]))),
        has_ids=bool(settings["has_ids"]),
        id_origin="hashed" if "hashed_ids" in settings else "given",
        pixel_range=_pixel_range(settings["pixel_range"]) if "pixel_range" in settings else None,
        options=ColumnOptions.of(settings["options"]),
        feature_names=tuple(map(str, settings.get("feature_names", ()))) or None,
    )


def _pixel_range(stored: Any) -> tuple[tuple[float, ...], ...]:
    ends = np.array(stored, float)
    if ends.ndim != 2 or len(ends) != 2 or not (ends.size and np.isfinite(ends).all()):
        raise ValueError("its range of pixels is not two lists of numbers")
    return tuple(map(tuple, ends.tolist()))


def _with_decisions(cases: Predictions, entries: Sequence[Mapping[str, Any]]) -> Predictions:
    """Each case has the class that its entry names, even where that is not its largest score."""
    codes = np.array(positions_of((entry["class"] for entry in entries), cases.classes))
    decided = decided_scores(cases.proba, cases.threshold, codes)
    overrules = not np.array_equal(decided, cases.decided)
    return cases.replace(decided=decided).with_schema(has_decisions=True) if overrules else cases


def _picture(png: bytes) -> Picture:
    start, width, height = struct.unpack_from(">16sII", png)
    if start != PNG_START or not 0 < min(width, height) <= max(width, height) <= THUMBNAIL:
        raise ValueError(f"an image is not a PNG of at most {THUMBNAIL} pixels a side")
    return Picture(png, width, height)
