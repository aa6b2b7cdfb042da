"""The demo's steps: train, build, save, load, explain."""

import shlex
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import bordercase as bc
from bordercase.data.arrays import Array
from bordercase.data.result import Result
from bordercase.data.words import percent, printable
from bordercase.data.write import Writer, write_files
from bordercase.demo.sample import read_sample
from bordercase.report.html import index_page
from bordercase.runners.progress import advancing

TRAINING_ROWS = 5000
# The pair whose boundary is shown: easy for anyone to judge by eye.
PAIR = ("sneaker", "boot")


def tour(folder: Path) -> tuple[dict[str, Any], str]:
    """Run the demo into `folder`. Returns its summary, and its story for the terminal."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise bc.InputError(f"The folder {folder} cannot be made: {error.strerror}.") from None
    images, labels = read_sample()
    model = _trained(images[:TRAINING_ROWS], labels[:TRAINING_ROWS])
    rows = bc.Predictions.from_model(model, _pixels(images), labels=labels, items=images)
    train, new = rows[:TRAINING_ROWS], rows[TRAINING_ROWS:]

    bc.build_tree(train).save(folder / "model.cases")
    tree = bc.load_tree(folder / "model.cases")
    explained, evaluation = tree.explain(new), tree.evaluate(new)
    example = next(
        (
            each
            for each in explained
            if each.contested and not each.caveats and not each.row.mistaken
        ),
        explained[0],
    )

    pages: dict[str, Result] = {
        "explanation.html": example,
        "tree.html": tree,
        "explanations.html": explained,
        "boundary.html": tree.boundary(*PAIR, rows=train),
        "evaluation.html": evaluation,
    }
    about = (
        f"A small neural network was trained on {len(train):,} Fashion-MNIST images. It is right "
        f"on {percent(1 - evaluation.model_error)} of {len(new):,} others."
    )
    texts = {name: result.to_html() for name, result in pages.items()}
    texts["index.html"] = index_page(
        about, "Images: Fashion-MNIST, by Zalando Research (MIT licence).", pages
    )
    writers: dict[Path, Writer] = {
        folder / name: lambda file, text=text: file.write(text.encode())  # type: ignore[misc]
        for name, text in texts.items()
    }
    write_files(
        writers
        | {
            folder / "train.npz": partial(_write_rows, train),
            folder / "new.npz": partial(_write_rows, new),
        }
    )

    index = (folder / "index.html").absolute()
    command = [
        "bordercase",
        "explain",
        folder / "model.cases",
        folder / "new.npz",
        "--id",
        example.id,
    ]
    story = [
        about,
        tree.sentence,
        evaluation.sentence,
        example.sentence,
        "",
        f"Open the pages: {index}",
        f"Or try: {shlex.join(map(str, command))}",
    ]
    summary = {
        "cases": len(tree),
        "rows": len(train),
        "fidelity": evaluation.fidelity,
        "index": str(index),
    }
    return summary, "\n".join(map(printable, story))


def _pixels(images: Array) -> Array:
    return images.reshape(len(images), -1) / np.float32(255)


def _trained(images: Array, labels: Array) -> Any:
    advancing("Training a model", 1)(0)
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # it is stopped early on purpose
        return MLPClassifier((64,), max_iter=25, random_state=0).fit(_pixels(images), labels)


def _write_rows(rows: bc.Predictions, file: Any) -> None:
    arrays: dict[str, Any] = {
        "scores": rows.proba,
        "classes": rows.classes,
        "labels": list(rows.labels if rows.labels is not None else ()),
        "ids": rows.ids,
        "images": rows.items.images,
    }
    np.savez_compressed(file, **arrays)
