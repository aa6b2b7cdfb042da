"""NICE, DiCE and shap on one table. `benchmarks/reasons.py` runs this in their own environment.

Usage: PYTHON benchmarks/reasons_peers.py FOLDER MODEL PEER ...

FOLDER has a LightGBM booster and a table of codes. Both environments make their models with this
file, so it imports nothing of bordercase, and each peer only when it is run.
"""

import json
import sys
import time
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

NICE_ROWS, DICE_ROWS, SHAP_ROWS = 500, 20, 20


class Booster:
    """The fastest form of a model: a function from an array of codes to probabilities."""

    prefix = ""  # of a category's code in a data frame

    def __init__(self, folder: Path) -> None:
        self.data = dict(np.load(folder / "table.npz"))
        self.names = [f"field{n}" for n in range(len(self.data["is_category"]))]
        self.categories = np.array(self.names)[self.data["is_category"]].tolist()
        self.booster = lightgbm.Booster(model_file=folder / "model.txt")
        self.model = self.score_codes

    def inputs(self, codes):
        return codes

    def score_codes(self, codes):
        proba = self.booster.predict(np.asarray(codes, float), num_threads=1)
        return np.column_stack([1 - proba, proba]) if proba.ndim == 1 else proba

    def predict_proba(self, frame):
        return self.score_codes(frame)

    def predict(self, frame):
        return self.predict_proba(frame).argmax(axis=1)

    def frame(self, codes):
        columns = dict(zip(self.names, codes.T.astype(int), strict=True))
        texts = {
            n: [f"{self.prefix}{code}" for code in columns[n].tolist()] for n in self.categories
        }
        return pd.DataFrame(columns | texts)

    def codes(self, table):
        if hasattr(table, "columns"):
            texts = {name: table[name].str.removeprefix(self.prefix) for name in self.categories}
            table = table.assign(**texts)[self.names]
        return np.asarray(table, float)


class Pipeline(Booster):
    """The usual form: one-hot encoding and LightGBM, on a data frame with columns of texts."""

    prefix = "value "

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        encoder = OneHotEncoder(handle_unknown="ignore"), self.categories
        self.model = make_pipeline(
            make_column_transformer(encoder, remainder="passthrough"),
            lightgbm.LGBMClassifier(verbose=-1, n_jobs=1),
        ).fit(self.frame(self.data["train"]), self.data["labels"])

    def inputs(self, codes):
        return self.frame(codes)

    def score_codes(self, codes):
        return self.model.predict_proba(self.frame(codes))

    def predict_proba(self, frame):
        return self.model.predict_proba(frame)


MODELS = {"booster": Booster, "pipeline": Pipeline}


def nice(model):
    from nice import NICE

    categories = np.flatnonzero(model.data["is_category"]).tolist()
    peer = NICE(model.score_codes, model.data["train"], categories, y_train=model.data["labels"])
    return lambda rows: [peer.explain(row[None])[0] for row in rows], model.data["test"][:NICE_ROWS]


def dice(model):
    import dice_ml

    train = model.frame(model.data["train"]).assign(label=model.data["labels"])
    numbers = [name for name in model.names if name not in model.categories]
    peer = dice_ml.Dice(
        dice_ml.Data(dataframe=train, continuous_features=numbers, outcome_name="label"),
        dice_ml.Model(model=model, backend="sklearn"),
        method="random",
    )

    def explain(rows):
        found = peer.generate_counterfactuals(model.frame(rows), 1, random_seed=0)
        tables = (each.final_cfs_df_sparse for each in found.cf_examples_list)
        return [
            row if table is None else model.codes(table)[0]
            for row, table in zip(rows, tables, strict=True)
        ]

    return explain, model.data["test"][:DICE_ROWS]


def agnostic_shap(model):
    """On the refused rows, with the tree's cases of the other class as its background."""
    import shap

    def log_odds(codes):
        return np.diff(np.log(model.score_codes(codes)))[:, 0]

    peer = shap.Explainer(log_odds, model.data["background"], seed=0)
    return lambda rows: peer(rows, silent=True).values, model.data["refused"][:SHAP_ROWS]


def timed(set_up, model):
    """The answers, the seconds a row, and the seconds for setting up and the first row."""
    explain, rows = set_up(model)
    explain(rows[:1])  # so that imports and compiling are not timed
    start = time.perf_counter()
    set_up(model)[0](rows[:1])
    first = time.perf_counter()
    answers = explain(rows)
    seconds = (time.perf_counter() - first) / len(rows)
    return {"answers": np.asarray(answers).tolist(), "seconds": seconds, "first": first - start}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    model, peers = MODELS[sys.argv[2]](folder), {"NICE": nice, "DiCE": dice, "shap": agnostic_shap}
    found = {name: timed(peers[name], model) for name in sys.argv[3:]}
    (folder / "peers.json").write_text(json.dumps(found))
