"""With NUMBA_DISABLE_JIT=1, every job runs in Python and answers as the compiled code does."""

import os
import pickle
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import samples

import bordercase as bc
from bordercase.tree.fit import annealing

SCRIPT = """
import pickle, sys
sys.path[:0] = sys.argv[1:]
from test_without_jit import answers
sys.stdout.buffer.write(pickle.dumps(answers()))
"""


def explained(train, new, **options):
    tree = bc.build_tree(train, **options)
    return tree.explain(new).found.cases


# A full search takes half a minute in Python, however few the rows.
@patch.multiple(annealing, WORK=annealing.WORK / 50, QUERIES=annealing.QUERIES // 50)
def answers():
    train, holdout, new = (samples.rows(count, seed) for seed, count in enumerate([120, 200, 40]))
    proba, truth, features = samples.model(200)
    wide = bc.Predictions(proba[:40], features=np.tile(features[:40], 25).astype(np.float16))
    many = bc.Predictions(samples.model(60, classes=40)[0])
    tree = bc.build_tree(train, method="stitch", holdout=holdout)
    wrong = np.where(np.arange(200) < 20, (truth + 1) % 4, truth)
    audit = bc.audit_labels(bc.Predictions(proba, labels=wrong, features=features))
    run = bc.stream.Monitor(bc.stream.CaseLearner(50)).run(features, truth)
    return {
        "fit": explained(train[:30], new, max_cases=8),
        "stitch": tree.explain(new).found.cases,
        "wide points": explained(wide, wide, method="plain", space="features"),
        "many classes": explained(many, many, method="plain"),
        "novelty": tree.novelty(new, 0.1).to_polars()["p_value"].to_numpy(),
        "audit": audit.error_probability,
        "stream": [run.served_error, run.candidate_error, run.cases, len(run.updates)],
    }


def test_every_job_runs_uncompiled_with_the_same_answers():
    here = Path(__file__).parent
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", SCRIPT, here, here.parent]
    done = subprocess.run(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    interpreted = pickle.loads(done.stdout)
    for job, compiled in answers().items():
        assert interpreted[job] == pytest.approx(compiled, rel=1e-3), job
