"""Print bordercase beside its peers, measured in this one run, as Markdown tables.

Usage: python -m benchmarks FOLDER [SECTION ...] [--write docs/benchmarks.md]

FOLDER holds pairs NAME_train and NAME_test, as .npz or .parquet. `python -m benchmarks.lenet`
makes such a pair. The sections new-data-* read nothing from it: see benchmarks/new_sets.py.
"""

import argparse
import platform
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from benchmarks import (
    audit,
    change,
    folders,
    gate,
    likeness,
    models,
    new_data,
    novelty,
    quality,
    reading,
    reasons,
    scale,
    speed,
    stream,
    sweep,
    tables,
)
from benchmarks.page import replace_table, sections_of
from benchmarks.quality import Line
from benchmarks.sets import Sets
from bordercase.base.threads import thread_count

SECTIONS = {
    "new-data-likeness": new_data.likeness,
    "new-data-changes": new_data.changes,
    "new-data-gate": new_data.gate,
    "new-data-audit": new_data.audit,
    "new-data-novelty": new_data.novelty,
    "quality": quality.builders,
    "likeness": likeness.likeness,
    "spaces": quality.spaces,
    "explain": speed.explain,
    "reasons": reasons.changes,
    "reasons-peers": reasons.peers,
    "reasons-pretrained": reasons.pretrained,
    "models": models.overhead,
    "request": tables.request,
    "fields": tables.fields,
    "classes": scale.classes,
    "features": scale.features,
    "build": speed.build,
    "large": scale.large,
    "growth": scale.growth,
    "change": change.retrains,
    "stable": change.stable_trees,
    "diff": change.speed,
    "harm": gate.harm,
    "false-alarms": gate.false_alarms,
    "groups": gate.search_speed,
    "novelty": novelty.every_class,
    "novelty-lenets": novelty.novelty,
    "novelty-fields": novelty.odd_fields,
    "novelty-speed": novelty.speed,
    "audit": audit.learnt_errors,
    "audit-unseen": audit.unseen_errors,
    "audit-speed": audit.speed,
    "commands": speed.commands,
    "scale": folders.folders,
    "reading": reading.reading,
    "sweep": sweep.sweep,
    "streams": stream.learners,
    "unseen-streams": stream.unseen,
    "stability": stream.stability,
    "small-model": stream.small_model,
    "made-up-drifts": stream.made_up_drifts,
    "intricate-rules": stream.intricate_rules,
    "late-labels": stream.late_labels,
    "rare-class": stream.rare_class,
    "single-rows": stream.single_rows,
    "stream-memory": stream.memory,
}
PACKAGES = ("numpy", "numba", "faiss-cpu", "imbalanced-learn", "cleanlab")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--sets", nargs="+", metavar="NAME", help="only these pairs")
    parser.add_argument(
        "--write", type=Path, metavar="PAGE", help="put the tables into this page, on its sets"
    )
    arguments = parser.parse_args()
    known = sections_of(arguments.write) if arguments.write else dict.fromkeys(SECTIONS)
    chosen = arguments.sections or list(known)
    needs_sets = not all(name.startswith("new-data-") for name in chosen)
    if set(chosen) - set(known) or (
        needs_sets and not Sets(arguments.folder, arguments.sets).names
    ):
        parser.error(f"Give a folder with NAME_train and NAME_test, and sections of {[*known]}.")
    versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    print(f"{thread_count()} threads, Python {platform.python_version()}, {versions}")
    for name in chosen:
        print(f"\n## {name}\n")
        table = _printed(SECTIONS[name](Sets(arguments.folder, arguments.sets or known[name])))
        if arguments.write:
            replace_table(arguments.write, name, table)


def _printed(lines: Iterable[Line]) -> str:
    """The Markdown table, which is printed as its lines come."""
    table = ""
    for line in lines:
        head = "" if table else f"| {' | '.join(line)} |\n{'|---' * len(line)}|\n"
        text = f"{head}| {' | '.join(map(str, line.values()))} |\n"
        print(text, end="", flush=True)
        table += text
    return table


if __name__ == "__main__":
    main()
