import io
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import samples
from onnx_models import converted
from sklearn.linear_model import LogisticRegression

pytestmark = pytest.mark.usefixtures("short_search")

ROOT = Path(__file__).parents[2]
COMMANDS = {
    page.name: lines
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    for blocks in [re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.DOTALL)]
    if (lines := re.findall(r"^(?:producer \| )?bordercase (.*)", "".join(blocks), re.MULTILINE))
}


@pytest.fixture
def files(run, monkeypatch, train, new):
    """The inputs that the manual's commands name."""
    _, truth, features = samples.model(400)
    labels, inputs = np.array(samples.CLASSES)[truth], features.astype(np.float32)
    Path("model.onnx").write_bytes(converted(LogisticRegression().fit(inputs, labels), inputs))
    pl.DataFrame(inputs).write_csv("inputs.csv")
    events = pl.DataFrame(inputs).with_columns(label=labels, customer=1)
    events.write_csv("events.csv")
    stdin = io.BufferedReader(io.BytesIO(events.write_csv().encode()))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stdin))
    for name, rows in {"train": train, "new": new, "holdout": samples.rows(1000, seed=3)}.items():
        np.savez(f"{name}.npz", scores=rows.proba, classes=rows.classes, ids=rows.ids.to_list())
        samples.score_table(rows).write_csv(f"{name}.csv")
        samples.score_table(rows).write_parquet(f"{name}.parquet")
    samples.score_table(new).write_parquet("rows.parquet")
    for name in ("old", "old_model", "new_model", "out_of_sample"):
        samples.score_table(new).write_csv(f"{name}.csv")
    people = samples.people(len(new))[1].rename({"pet": "sex"})
    samples.score_table(new).hstack(people).write_csv("old.csv")


@pytest.mark.parametrize("page", COMMANDS)
def test_the_commands_of_the_manual_run_in_their_order(run, files, page):
    for line in COMMANDS[page]:
        assert run(shlex.split(line, comments=True))
