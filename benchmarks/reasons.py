"""Reasons and changes, on models that are trained here from the sets' items and labels.

`peers` needs an environment with NICEx, dice-ml and shap: name its Python in PEERS_PYTHON. For
equal terms it has the project's own NumPy, pandas, scikit-learn and LightGBM. NICE and DiCE ask for
older ones but run with these, so install them with `--no-deps`, beside raiutils and jsonschema.

Fashion-MNIST is read from FASHION_MNIST, by default where Debian's package has it.
"""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import bordercase as bc
from benchmarks.idx import read_split
from benchmarks.quality import Line
from benchmarks.sets import Sets
from benchmarks.speed import best_times

ROWS, IMAGES, SEEDS, SINGLE_ROWS = 500, 200, 5, 20
# By its rows, how many different requests of that size are timed.
REQUESTS = {1: 100, 10: 20, 500: 1, 2000: 1}
# A sampling weight and a second spelling of education, which no lender would read.
LEFT_OUT = ["fnlwgt", "education_num"]
PERSONAL = ["age", "race", "sex", "native_country", "marital_status", "relationship"]
FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
RESNET = "microsoft/resnet-50"


class Task(NamedTuple):
    model: Any
    train: Any
    labels: Any
    test: Any

    def tree(self, seed: int = 0) -> bc.Tree:
        shown = {"show": True} if hasattr(self.train, "columns") else {}
        rows = bc.Predictions.from_model(self.model, self.train, labels=self.labels, **shown)
        return bc.build_tree(rows, seed=seed)

    def flipped(self, before: Any, after: Any) -> np.ndarray:
        """By the model itself, and not by what the explanation says."""
        old, new = (bc.Predictions.from_model(self.model, x).predicted for x in (before, after))
        return (old != new).to_numpy()


def adult(sets: Sets) -> Task:
    import lightgbm

    train, test = (sets.read(f"adult_{part}") for part in ("train", "test"))
    frames = [pd.DataFrame(rows.items.fields.to_dict(as_series=False)) for rows in (train, test)]
    table = pd.concat(frames, ignore_index=True).drop(columns=LEFT_OUT)
    table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    inputs, labels = table[: len(train)], train.labels.to_list()
    model = lightgbm.LGBMClassifier(verbose=-1, n_jobs=1).fit(inputs, labels)
    return Task(model, inputs, labels, table[len(train) :].reset_index(drop=True))


def banking(sets: Sets) -> Task:
    train, test = (sets.read(f"banking77_{part}") for part in ("train", "test"))
    texts, labels = train.items.texts.to_list(), train.labels.to_list()
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10)).fit(texts, labels)
    return Task(model, texts, labels, test.items.texts.sample(ROWS, seed=0).to_list())


def fashion() -> Task:
    import torch

    from benchmarks.lenet import as_input, train

    torch.manual_seed(0)
    (images, labels), (test, _) = (read_split(FASHION, split) for split in ("train", "t10k"))
    return Task(train(images, labels, 2), as_input(images), labels, as_input(test[:IMAGES]))


def changes(sets: Sets) -> Iterator[Line]:
    """Adult is measured on several trees, since its changes depend on which rows are cases."""
    if "adult" in sets.names:
        task = adult(sets)
        rows, trees = task.test[:ROWS], [task.tree(seed) for seed in range(SEEDS)]
        for name, fixed in {"adult": None, "adult, 6 fixed": PERSONAL}.items():
            for seed, tree in enumerate(trees):
                yield _line(f"{name}, seed {seed}", task, tree, rows, fixed)
    if "banking77" in sets.names:
        task = banking(sets)
        yield _line("banking77", task, task.tree(), task.test)
    if FASHION.exists():
        task = fashion()
        yield _line("Fashion-MNIST", task, task.tree(), task.test)


def _line(name: str, task: Task, tree: bc.Tree, rows: Any, fixed: Any = None) -> Line:
    start = time.process_time()
    explained = tree.explain(rows, model=task.model, fixed=fixed)
    table, seconds = explained.to_polars(), time.process_time() - start
    found, sizes = task.flipped(rows, explained.changed_inputs), table["changes"].list.len()
    is_table, start = hasattr(rows, "columns"), time.process_time()
    for at in range(SINGLE_ROWS):
        tree.explain(rows[at : at + 1], model=task.model, fixed=fixed)[0].summary()
    alone = (time.process_time() - start) / SINGLE_ROWS
    return {
        "set": name,
        "cases": len(tree),
        "found": f"{found.mean():.1%}",
        "parts, mean": f"{sizes.mean():.2f}",
        "parts, median": f"{sizes.median():g}",
        "distance": f"{gower(task, rows, explained.changed_inputs)[found].mean():.2f}"
        if is_table
        else "",
        "first reason in TreeSHAP's top 3": f"{_among_top_three(task, rows, table):.1%}"
        if is_table
        else "",
        "CPU ms a row": f"{1000 * seconds / len(rows):.1f}",
        "CPU ms, one row alone": f"{1000 * alone:.0f}",
    }


def as_codes(table: pd.DataFrame) -> np.ndarray:
    columns = (each.cat.codes if each.dtype == "category" else each for _, each in table.items())
    return np.column_stack(list(columns)).astype(float)


def gower(task: Task, before: Any, after: Any) -> np.ndarray:
    """Summed over the fields: a number by its range in training, a category as 1."""
    before, after = (as_codes(x) if hasattr(x, "columns") else np.array(x) for x in (before, after))
    gaps = np.abs(after - before) / np.ptp(as_codes(task.train), axis=0)
    return np.where(task.train.dtypes == "category", gaps > 0, gaps).sum(axis=1)


def _among_top_three(task: Task, rows: pd.DataFrame, table: Any) -> float:
    """Over the refusals. LightGBM computes TreeSHAP itself."""
    refused = task.model.predict(rows) == task.model.classes_[0]
    towards_refusal = -task.model.predict_proba(rows, pred_contrib=True)[:, :-1]
    top = rows.columns.to_numpy()[np.argsort(-towards_refusal, axis=1)[:, :3]]
    first = table["reasons"].list.first().struct.field("part").to_numpy()
    return float((top == first[:, None]).any(axis=1)[refused].mean())


def peers(sets: Sets) -> Iterator[Line]:
    """Both sides call the same model, on one thread. Our times include scoring the rows.

    A peer takes one row at a time, so its time a row is the same for every size of request.
    """
    if "adult" not in sets.names or "PEERS_PYTHON" not in os.environ:
        return
    from benchmarks.reasons_peers import MODELS

    task = adult(sets)
    with _peers_folder(task, task.tree()) as folder:
        for name, make in MODELS.items():
            model = make(folder)
            theirs = _run_peers_in(folder, name, "NICE", "DiCE", "shap")
            changed, whole = _ours(model)
            for method, found, is_change in [
                ("bordercase, the change", changed, True),
                ("NICE", theirs["NICE"], True),
                ("DiCE", theirs["DiCE"], True),
                ("bordercase, reasons and three changes", whole, False),
                ("shap, permutation", theirs["shap"], False),
            ]:
                yield {"model": name, "method": method} | _peer_cells(task, model, found, is_change)


def _ours(model: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """For the change and for everything, what a peer gives, with `seconds` by size of request."""
    train, test = model.data["train"], model.data["test"]
    fields = pd.DataFrame(train, columns=model.names)
    fields = fields.astype(dict.fromkeys(model.categories, "category"))
    fields = fields if (inputs := model.inputs(train)) is train else inputs
    tree = bc.build_tree(bc.Predictions.from_model(model.model, inputs, items=fields))

    def changed(tree: bc.Tree, rows: Any) -> Any:
        return tree.explain(rows, model=model.model).changed_inputs

    def everything(tree: bc.Tree, rows: Any) -> Any:
        explained = tree.explain(rows, model=model.model)
        return explained[0].summary() if len(explained) == 1 else explained.to_polars()

    def timed(ask: Callable[[bc.Tree, Any], Any]) -> dict[str, Any]:
        seconds = []
        for size, count in REQUESTS.items():
            requests = [model.inputs(rows) for rows in np.split(test[: size * count], count)]
            [total] = best_times(lambda each=requests: [ask(tree, r) for r in each], turns=2)
            seconds.append(total / (size * count))
        [first] = best_times(lambda: ask(replace(tree), model.inputs(test[:1])), turns=2)
        return {"seconds": seconds, "first": first}

    answers = model.codes(changed(tree, model.inputs(test[:ROWS])))
    return timed(changed) | {"answers": answers}, timed(everything)


def _peer_cells(task: Task, model: Any, found: dict[str, Any], is_change: bool) -> Line:
    cells: Line = dict.fromkeys(["found", "fields", "distance"], "")
    if is_change:
        after = np.array(found["answers"])
        before = model.data["test"][: len(after)]
        flips = np.not_equal(*(model.score_codes(each).argmax(axis=1) for each in (before, after)))
        cells["found"] = f"{flips.mean():.1%}"
        cells["fields"] = f"{(before != after).sum(axis=1)[flips].mean():.2f}"
        cells["distance"] = f"{gower(task, before, after)[flips].mean():.2f}"
    cells["first request, ms"] = f"{1000 * found['first']:.0f}"
    for size, seconds in zip(REQUESTS, np.resize(found["seconds"], len(REQUESTS)), strict=True):
        cells[f"ms a row, {size:,} a request"] = f"{1000 * seconds:.2f}"
    return cells


def run_peers(task: Task, tree: bc.Tree, *names: str) -> dict[str, Any]:
    """For each peer, its `answers` and `seconds` a row, with the task's booster."""
    with _peers_folder(task, tree) as folder:
        return _run_peers_in(folder, "booster", *names)


def _run_peers_in(folder: Path, model: str, *names: str) -> dict[str, Any]:
    script = Path(__file__).with_name("reasons_peers.py")
    command = [os.environ["PEERS_PYTHON"], "-I", script, folder, model, *names]
    subprocess.run(command, check=True, capture_output=True)
    return json.loads((folder / "peers.json").read_text())


@contextmanager
def _peers_folder(task: Task, tree: bc.Tree) -> Iterator[Path]:
    model, approved = task.model, tree.cases.predicted == task.model.classes_[1]
    with tempfile.TemporaryDirectory() as folder:
        model.booster_.save_model(Path(folder, "model.txt"))
        np.savez(
            Path(folder, "table.npz"),
            train=as_codes(task.train),
            test=as_codes(task.test),
            labels=np.searchsorted(model.classes_, task.labels),
            is_category=task.train.dtypes == "category",
            refused=as_codes(task.test[model.predict(task.test) == model.classes_[0]]),
            background=as_codes(task.train)[tree.cases.ids.filter(approved).to_numpy()],
        )
        yield Path(folder)


def pretrained(sets: Sets) -> Iterator[Line]:
    """The time a row for two models from Hugging Face, which are downloaded once."""
    for name, (task, count) in pretrained_tasks(sets).items():
        explained = task.tree().explain(task.test[:count], model=task.model)
        start = time.process_time()
        table, seconds = explained.to_polars(), time.process_time() - start
        yield {
            "model": name,
            "rows": count,
            "found": table["changes"].count(),
            "parts, mean": f"{table['changes'].list.len().mean():.1f}",
            "calls a row": f"{explained.explainer.calls / count:.0f}",
            "CPU seconds a row": f"{seconds / count:.1f}",
        }


def pretrained_tasks(sets: Sets) -> dict[str, tuple[Task, int]]:
    """Customers' messages for DistilBERT, and crops of scikit-learn's two photos for ResNet-50."""
    from PIL import Image
    from sklearn.datasets import load_sample_images
    from transformers import pipeline

    texts = sets.read("banking77_test").items.texts.sample(305, seed=0).to_list()
    random, crops = np.random.default_rng(0), []
    for photo in load_sample_images().images * 21:
        top, left = random.integers(np.subtract(photo.shape[:2], 256))
        crops.append(Image.fromarray(photo[top : top + 256, left : left + 256]))
    sentiment = pipeline("text-classification", SENTIMENT)
    resnet = pipeline("image-classification", RESNET)
    return {
        "DistilBERT": (Task(sentiment, texts[5:], None, texts), 5),
        "ResNet-50": (Task(resnet, crops[2:], None, crops), 2),
    }
