"""Small ONNX models, and the inputs that they are for."""

import numpy as np
import pandas as pd
from libraries import needed
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

onnxruntime, onnx, skl2onnx = map(needed, ["onnxruntime", "onnx", "skl2onnx"])
RNG = np.random.default_rng(0)
TRUTH = RNG.integers(3, size=90)
LABELS = np.array(["+", "b", "c"])[TRUTH]
INPUTS = (RNG.normal(size=(90, 3)) + 2 * np.eye(3)[TRUTH]).astype(np.float32)
PEOPLE = pd.DataFrame(
    {"net pay": INPUTS[:, 0], "kids": TRUTH, "town": RNG.choice(["007", "x"], 90)}
)
PEOPLE.loc[4, "net pay"] = np.nan


def converted(model, inputs, **options):
    return skl2onnx.to_onnx(model, inputs[:1], options=options or None).SerializeToString()


def of_people():
    """A pipeline with an input for each named column, and its ONNX file."""
    columns = make_column_transformer(
        (SimpleImputer(), ["net pay"]), (OneHotEncoder(), ["kids", "town"])
    )
    model = make_pipeline(columns, LogisticRegression()).fit(PEOPLE, LABELS)
    return model, converted(model, PEOPLE)


def network(nodes, inputs, outputs):
    """`nodes` are (operator, input, output); `inputs` and `outputs` are shapes by name."""
    helper = onnx.helper
    ends = (
        [
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
            for name, shape in side.items()
        ]
        for side in (inputs, outputs)
    )
    graph = helper.make_graph([helper.make_node(op, [a], [b]) for op, a, b in nodes], "net", *ends)
    opsets = [helper.make_opsetid("", 17)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()


def of_colours(rows):
    """A network whose logits are the mean red, green and blue of an image of 3 x 4 x 6."""
    nodes = [("GlobalAveragePool", "pixels", "pooled"), ("Flatten", "pooled", "logits")]
    outputs = {"pooled": [rows, 3, 1, 1], "logits": [rows, 3]}
    return network(nodes, {"pixels": [rows, 3, 4, 6]}, outputs)
