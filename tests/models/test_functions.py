import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from libraries import needed
from PIL import Image

import bordercase as bc

from_model = bc.Predictions.from_model
TWO = [[0.9, 0.1], [0.2, 0.8]]


def undecided(batch):
    return [[0.5, 0.5]] * len(batch)


def test_named_columns_are_the_classes_in_whatever_order_a_batch_has_them():
    answers = iter([[{"no": 0.9, "yes": 0.1}], pd.DataFrame({"yes": [0.8], "no": [0.2]})])
    rows = from_model(lambda _: next(answers), [1, 2], batch_size=1)
    assert rows.classes == ("no", "yes")
    assert rows.proba == pytest.approx(np.array(TWO))


def test_an_output_with_an_index_is_aligned_by_it():
    inputs = pd.DataFrame(TWO, index=["b", "a"])
    assert from_model(lambda batch: batch.sort_index(), inputs).proba == pytest.approx(
        inputs.values
    )


def test_a_model_may_write_every_batch_into_one_array():
    room = np.empty((1, 2))
    rows = from_model(lambda batch: np.multiply(batch, 1, out=room), np.array(TWO), batch_size=1)
    assert rows.proba == pytest.approx(np.array(TWO))


@pytest.mark.parametrize(
    ("inputs", "kinds"),
    [
        (np.zeros((2, 8, 8)), ["images"]),
        (np.zeros((2, 3, 20, 30)), ["images"]),
        ([Image.new("L", (5, 9))] * 2, ["images"]),
        (["long " * 500, "b"], ["texts"]),
        (np.zeros((2, 50, 8)), []),
        (np.zeros((2, 64)), []),
        ([{"name": "Ann"}] * 2, []),
        ([__file__] * 2, []),
        (["nowhere/a.png"] * 2, []),
        ([7, 8], []),
    ],
)
def test_only_images_and_texts_become_items_unasked(inputs, kinds):
    assert from_model(undecided, inputs).items.kinds == kinds


@pytest.mark.parametrize(
    ("model", "inputs", "options", "cause"),
    [
        (object(), [1], {}, "no predict_proba"),
        (lambda _: TWO, [1, 2, 3], {}, "for 3 inputs"),
        (lambda _: [3.5, 20.1], [1, 2], {}, "regression"),
        (lambda _: [[0.9, 0.8]], [1], {}, "multi-label"),
        (lambda _: [{"a": 1}, {"b": 1}], [1, 2], {}, "must score every class"),
        (lambda _: [{"label": "a", "score": 0.9}], [1], {}, "top_k=None"),
        (lambda _: {"a": TWO, "b": TWO}, [1, 2], {}, "output="),
        (undecided, "one text", {}, "a str is not"),
        (undecided, iter([1]), {}, "sliceable"),
        (undecided, [], {}, "no rows"),
        (undecided, {"a": [1], "b": [1, 2]}, {}, "same length"),
        (undecided, [1], {"features": "fc"}, "names a layer"),
        (undecided, pd.DataFrame({"a": [1]}), {"items": ["a"]}, "name them in show="),
        (undecided, [1], {"show": ["a"]}, "data frame"),
        (undecided, [1], {"labels": [0, 1]}, "lengths differ"),
        (undecided, [1], {"batch_size": 0}, "at least 1"),
    ],
)
def test_bad_input_is_refused_with_its_cause(model, inputs, options, cause):
    with pytest.raises(bc.InputError, match=cause):
        from_model(model, inputs, **options)


def test_a_function_loads_no_library_of_models():
    code = "import sys, bordercase as bc; bc.Predictions.from_model(lambda x: x, [0.2, 0.9])"
    code += "; print({'torch', 'transformers', 'sklearn', 'pandas', 'rich'} & set(sys.modules))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("set()\n", "")


@pytest.mark.parametrize("progress", [True, False])
def test_a_terminal_shows_a_bar(monkeypatch, progress):
    terminal = io.StringIO()
    monkeypatch.setattr(terminal, "isatty", lambda: True)
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    from_model(undecided, [1, 2, 3], batch_size=1, progress=progress)
    assert ("Scoring" in terminal.getvalue()) == ("100%" in terminal.getvalue()) == progress


def test_a_notebook_shows_a_bar_and_then_clears_it():
    needed("ipykernel")
    from jupyter_client.manager import run_kernel

    messages = []
    with run_kernel() as kernel:
        code = "import bordercase as bc\n"
        code += "rows = bc.Predictions.from_model(lambda x: x, [0.1, 0.9], batch_size=1)"
        kernel.execute_interactive(code, output_hook=messages.append, timeout=120)
    shown = [each["content"]["data"]["text/html"] for each in messages if "data" in each["content"]]
    assert 'value="50"' in shown[1]
    assert shown[-1] == ""
