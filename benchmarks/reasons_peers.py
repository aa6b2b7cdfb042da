"""NICE, DiCE and shap on one table. `benchmarks/reasons.py` runs this in their own environment.

Usage: PYTHON benchmarks/reasons_peers.py FOLDER PEER ...

They need older versions of NumPy and pandas, so this file imports nothing of bordercase. FOLDER has
a LightGBM booster and the table as codes, which is the fastest way to call that booster.
"""

import json
import sys
import time
from pathlib import Path

import dice_ml
import lightgbm
import numpy as np
import pandas as pd
import shap
from nice import NICE

NICE_ROWS, DICE_ROWS, SHAP_ROWS = 500, 40, 40


class Model:
    def __init__(self, folder: Path) -> None:
        self.booster = lightgbm.Booster(model_file=folder / "model.txt")

    def margins(self, rows):
        return self.booster.predict(np.asarray(rows, float), raw_score=True, num_threads=1)

    def predict_proba(self, rows):
        proba = self.booster.predict(np.asarray(rows, float), num_threads=1)
        return np.column_stack([1 - proba, proba]) if proba.ndim == 1 else proba

    def predict(self, rows):
        return (self.margins(rows) > 0).astype(int)


def timed(explain, rows):
    """Each row's answer, and the seconds a row. The first row warms up."""
    explain(rows[:1])
    start = time.perf_counter()
    answers = explain(rows)
    return {
        "answers": np.asarray(answers).tolist(),
        "seconds": (time.perf_counter() - start) / len(rows),
    }


def nice(model, data):
    categories = np.flatnonzero(data["is_category"]).tolist()
    peer = NICE(model.predict_proba, data["train"], categories, y_train=data["labels"])
    return timed(
        lambda rows: [peer.explain(row[None])[0] for row in rows], data["test"][:NICE_ROWS]
    )


def dice(model, data):
    names = [f"field{n}" for n in range(len(data["is_category"]))]
    numbers = [name for name, is_one in zip(names, data["is_category"], strict=True) if not is_one]

    def frame(rows):
        table = pd.DataFrame(rows.astype(int), columns=names)
        return table.astype({name: str for name in names if name not in numbers})

    train = frame(data["train"]).assign(label=data["labels"])
    peer = dice_ml.Dice(
        dice_ml.Data(dataframe=train, continuous_features=numbers, outcome_name="label"),
        dice_ml.Model(model=model, backend="sklearn"),
        method="random",
    )

    def explain(rows):
        found = peer.generate_counterfactuals(frame(rows), 1, random_seed=0).cf_examples_list
        tables = (each.final_cfs_df_sparse for each in found)
        return [
            row if table is None else table[names].to_numpy(float)[0]
            for row, table in zip(rows, tables, strict=True)
        ]

    return timed(explain, data["test"][:DICE_ROWS])


def agnostic_shap(model, data):
    """On the refused rows, with the tree's cases of the other class as its background."""
    peer = shap.Explainer(model.margins, data["background"], seed=0)
    return timed(lambda rows: peer(rows, silent=True).values, data["refused"][:SHAP_ROWS])


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    model, data = Model(folder), dict(np.load(folder / "table.npz"))
    peers = {"NICE": nice, "DiCE": dice, "shap": agnostic_shap}
    found = {name: peers[name](model, data) for name in sys.argv[2:]}
    (folder / "peers.json").write_text(json.dumps(found))
