"""Reasons and changes, on models that are trained here from the sets' items and labels.

`peers` needs an environment with NICEx, dice-ml, shap and lightgbm: name its Python in
PEERS_PYTHON. Fashion-MNIST is read from FASHION_MNIST, by default where Debian's package has it.
"""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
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

ROWS, IMAGES, TIMED_ROWS, SEEDS = 500, 200, 2000, 5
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
    is_table = hasattr(rows, "columns")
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
    """All on one thread. Our times include scoring the rows and finding their cases."""
    if "adult" not in sets.names or "PEERS_PYTHON" not in os.environ:
        return
    task = adult(sets)
    tree, model = task.tree(), task.model
    theirs = run_peers(task, tree, "NICE", "DiCE", "shap")

    def line(name: str, seconds: float, changed: Any = None) -> Line:
        found = fields = distance = ""
        if changed is not None:
            before, changed = as_codes(task.test[: len(changed)]), np.array(changed)
            old, new = (model.booster_.predict(each) > 0.5 for each in (before, changed))
            found = f"{(old != new).mean():.1%}"
            fields = f"{(before != changed).sum(axis=1)[old != new].mean():.2f}"
            distance = f"{gower(task, before, changed)[old != new].mean():.2f}"
        cells = {"method": name, "found": found, "fields": fields, "distance": distance}
        return cells | {"ms a row": f"{1000 * seconds:.2f}"}

    for count in (ROWS, TIMED_ROWS):
        rows = task.test[:count]
        calls = (
            lambda rows=rows: tree.explain(rows, model=model).changed_inputs,
            lambda rows=rows: tree.explain(rows, model=model).to_polars(),
        )
        smallest, whole = best_times(*calls, turns=2)
        yield line(f"`changed_inputs`, {count:,} rows", smallest / count, as_codes(calls[0]()))
        yield line(f"the whole table, {count:,} rows", whole / count)
    for name in ("NICE", "DiCE"):
        yield line(name, theirs[name]["seconds"], theirs[name]["answers"])
    yield line("shap, permutation", theirs["shap"]["seconds"])


def run_peers(task: Task, tree: bc.Tree, *names: str) -> dict[str, Any]:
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
        script = Path(__file__).with_name("reasons_peers.py")
        command = [os.environ["PEERS_PYTHON"], "-I", script, folder, *names]
        subprocess.run(command, check=True, capture_output=True)
        return json.loads(Path(folder, "peers.json").read_text())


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
