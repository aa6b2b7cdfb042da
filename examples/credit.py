"""Hand over a credit model, and explain a refusal. docs/tutorials/credit.md walks through it."""

# %% Train a model
from pathlib import Path

import polars as pl
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import bordercase as bc

loans = pl.read_csv(Path(__file__).parent / "data" / "loans.csv.gz")
past, later = loans[:800], loans[800:]
fields = past.drop("id", "outcome")
labels = past["outcome"].replace({"repaid": "approve", "not repaid": "refuse"})

numbers = ["amount", "months", "age"]
encode = make_column_transformer((StandardScaler(), numbers), remainder=OneHotEncoder())
model = make_pipeline(encode, LogisticRegression(class_weight="balanced")).fit(fields, labels)

# %% Choose the cases
rows = bc.Predictions.from_model(model, fields, labels=labels, ids=past["id"], show=True)
consented = past["id"] % 2 == 0  # stands in for your record of who agreed
tree = bc.build_tree(rows, shareable=consented)
print(tree.sentence)

# %% Check the cases, and save them
unseen = bc.Predictions.from_model(model, later.drop("id", "outcome"), show=True)
print(tree.evaluate(unseen).sentence)
print("Disclosed:", sorted(tree.to_polars()["id"]))

tree.write_html("credit-cases.html")
tree.save("credit.cases")

# %% Explain a refusal
received = bc.load_tree("credit.cases")
application = later.filter(id=826).drop("id", "outcome")

print(received.explain(application, model=model, ids=[826])[0].sentence)

# %% Ask for a change that the applicant can make
fixed = ["age", "credit history", "time in job", "checking account", "savings"]
explained = received.explain(application, model=model, ids=[826], fixed=fixed)
refusal = explained[0]
print(refusal.sentence)
print("Checked:", *model.predict(application), "->", *model.predict(explained.changed_inputs))

# %% Write the page
refusal.write_html("refusal.html")
