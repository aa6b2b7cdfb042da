"""The demo: train, build, save, load, then each step and its pages."""

import logging
import shlex
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

import bordercase as bc
from bordercase.base.formatting import printable
from bordercase.demo.sample import TRAINING_ROWS, predict, read_sample, train_network
from bordercase.demo.steps import (
    INDEX,
    FirstModel,
    audit,
    explaining,
    novelty,
    retraining,
    streaming,
)
from bordercase.io.write import Writer, write_files
from bordercase.report.pages import index_page

CREDIT = "Images: Fashion-MNIST, by Zalando Research (MIT licence)."


def tour(folder: Path) -> tuple[dict[str, Any], str]:
    """Run the demo into `folder`. Returns its summary, and its story for the terminal."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise bc.InputError(f"The folder {folder} cannot be made: {error.strerror}.") from None
    _spare_other_files(folder)
    images, labels = read_sample()
    # Two steps need nothing of the first model. A second process compiles and runs them meanwhile.
    with ProcessPoolExecutor(1, get_context("spawn"), logging.disable) as other:
        stream = other.submit(streaming, images, labels)
        unseen = other.submit(novelty, images, labels)  # by then, the builder is in the cache
        network = train_network(images[:TRAINING_ROWS], labels[:TRAINING_ROWS])
        rows = predict(network, images, labels)
        train, new = rows[:TRAINING_ROWS], rows[TRAINING_ROWS:]
        bc.build_tree(train).save(folder / "model.cases")
        tree = bc.load_tree(folder / "model.cases")
        first = FirstModel(network, images, labels, train, new, tree)
        explained, retrained, audited = explaining(first), retraining(first), audit(first)
        steps = [explained, retrained, unseen.result(), audited, stream.result()]

    pages = {name: page.html for step in steps for name, page in step.pages.items()}
    pages[INDEX] = index_page(steps, CREDIT)
    writers: dict[Path, bytes | Writer] = {
        folder / name: page.encode() for name, page in pages.items()
    }
    for name, part in {"train.npz": train, "new.npz": new}.items():
        writers[folder / name] = partial(_write_rows, part)
    write_files(writers)

    index = (folder / INDEX).absolute()
    files = folder / "model.cases", folder / "new.npz"
    command = ["bordercase", "explain", *files, "--id", new.id_at(0)]
    story = [
        line
        for step in steps
        for line in (step.about, next(iter(step.pages.values())).sentence, "")
    ]
    story += [f"Open the pages: {index}", f"Or try: {shlex.join(map(str, command))}"]
    summary = {"cases": len(tree), "rows": len(train), "index": str(index), "pages": list(pages)}
    return summary, "\n".join(map(printable, story))


def _spare_other_files(folder: Path) -> None:
    """The demo's files have everyday names, such as train.npz. It replaces only its own."""
    index = folder / INDEX
    if index.is_file() and CREDIT.encode() in index.read_bytes():
        return
    for path in sorted(folder.iterdir()):
        if path.suffix == ".html" or path.name in ("model.cases", "train.npz", "new.npz"):
            raise bc.InputError(f"The demo might overwrite {path}. Choose another folder with -o.")


def _write_rows(rows: bc.Predictions, file: BinaryIO) -> None:
    arrays: dict[str, Any] = {"scores": rows.proba, "classes": rows.classes, "ids": rows.ids}
    arrays |= {"labels": rows.label_column.to_list(), "images": rows.items.images}
    np.savez_compressed(file, **arrays)
