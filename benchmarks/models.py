"""What `from_model` costs beside the model's own call. Needs the dev group and PyTorch."""

import time
from collections.abc import Iterator

import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import bordercase as bc
from benchmarks.quality import Line
from benchmarks.sets import Sets

SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def pairs():
    """For each kind of model: its name, the model, its inputs, and its own call."""
    import torch
    from torch import nn
    from torch.utils.data import DataLoader, TensorDataset
    from transformers import pipeline

    random = np.random.default_rng(0)
    table = random.normal(size=(100_000, 20)).astype(np.float32)
    some, labels = table[:3000], table[:3000, :10].argmax(axis=1)
    frame = pd.DataFrame(table, index=random.permutation(len(table)))
    for model in (
        LogisticRegression(),
        RandomForestClassifier(50, random_state=0),
        lightgbm.LGBMClassifier(n_estimators=10, verbose=-1),
    ):
        model.fit(some, labels)
        yield type(model).__name__, model, frame, model.predict_proba

    words = np.array([f"word{number}" for number in range(2000)])
    notes = [" ".join(random.choice(words, 12)) for _ in range(20_000)]
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(notes[:3000], labels)
    yield "TF-IDF pipeline", model, notes, model.predict_proba

    file = to_onnx(LogisticRegression().fit(some, labels), some[:1]).SerializeToString()
    session = onnxruntime.InferenceSession(file)
    yield "ONNX, list of dicts", session, table, lambda rows: session.run(None, {"X": rows})

    convolutions = nn.Conv2d(1, 16, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(16, 32, 3)
    network = nn.Sequential(*convolutions, nn.Flatten(), nn.Linear(32 * 11 * 11, 10))
    loader = DataLoader(TensorDataset(torch.rand(5000, 1, 28, 28), torch.arange(5000) % 10), 64)
    loop = torch.no_grad()(lambda batches: torch.cat([network(images) for images, _ in batches]))
    yield "PyTorch CNN", network, loader, loop

    vocabulary = ["it", "was", "good", "then", "dull"]
    texts = [" ".join(random.choice(vocabulary, length)) for length in random.integers(5, 30, 96)]
    sentiment = pipeline("text-classification", SENTIMENT)
    yield "DistilBERT pipeline", sentiment, texts, lambda rows: sentiment(rows, top_k=None)


def seconds(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def first_row(inputs):
    if hasattr(inputs, "dataset"):
        return type(inputs)([inputs.dataset[0]])
    return inputs[:1]


def best_of(turns, model, inputs, own):
    """The seconds of the model's own call, and of `from_model`."""
    runs = [
        (seconds(own, inputs), seconds(bc.Predictions.from_model, model, inputs))
        for _ in range(turns)
    ]
    return np.min(runs, axis=0)


def overhead(_: Sets) -> Iterator[Line]:
    for name, model, inputs, own in pairs():
        alone, ours = best_of(3, model, inputs, own)
        one_alone, one_ours = 1000 * best_of(30, model, first_row(inputs), own)
        yield {
            "model": name,
            "rows": f"{len(getattr(inputs, 'dataset', inputs)):,}",
            "its own call": f"{alone:.3f} s",
            "`from_model`": f"{ours:.3f} s",
            "one row, its own call": f"{one_alone:.2f} ms",
            "one row, `from_model`": f"{one_ours:.2f} ms",
        }
