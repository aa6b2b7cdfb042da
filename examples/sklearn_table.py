"""Explain a scikit-learn pipeline on a table by rows that resemble each new one."""

from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bordercase as bc

wines, growers = load_wine(return_X_y=True, as_frame=True)
train, test = train_test_split(wines, random_state=0)
model = make_pipeline(StandardScaler(), LogisticRegression()).fit(train, growers[train.index])

# The index gives the ids and finds each row's label. Only the columns in `show` are stored.
options = {"labels": growers, "show": ["alcohol", "color_intensity", "proline"]}
tree = bc.build_tree(bc.Predictions.from_model(model, train, **options))
explained = tree.explain(bc.Predictions.from_model(model, test, **options))
explained.write_html("wines.html")
print(explained.sentence)
print(f"As a check, the tree agrees with the model on {explained.fidelity:.1%}.")
