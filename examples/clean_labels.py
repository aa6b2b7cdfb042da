"""Clean a text data set, and retrain. docs/tutorials/clean-labels.md walks through it."""

# %% Train a model on labels with errors
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import bordercase as bc

definitions = pl.read_csv(Path(__file__).parent / "data" / "definitions.csv.gz")
original, test = definitions[:3000], definitions[3000:]

# The planted errors: 400 rows swap their topics at random.
topics = original["topic"].to_list()
topics[:400] = np.random.default_rng(0).permutation(topics[:400]).tolist()
train = original.with_columns(topic=pl.Series(topics))
print("Wrong labels:", (train["topic"] != original["topic"]).sum())

model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10, max_iter=500))


def accuracy(texts, labels):
    return model.fit(texts, labels).score(test["text"], test["topic"])


before = accuracy(train["text"], train["topic"])
print(f"Accuracy: {before:.1%}")

# %% Audit the labels
rows = bc.Predictions.from_model(model, train["text"], cv=5, labels=train["topic"], ids=train["id"])
audit = bc.audit_labels(rows)
print(audit.sentence)

suspects = audit.to_polars().filter("suspect").join(train, on="id", maintain_order="left")
for text, label, suggested in suspects["text", "label", "suggested"].head(3).rows():
    print(f"{label} -> {suggested}: {text}")

# %% Write the review page
audit.write_html("review.html")

# %% Stand in for the reviewer
reviewed = suspects.select("id", "label").join(original, on="id")
decision = pl.when(pl.col("label") == pl.col("topic")).then(pl.lit("keep"))
decisions = reviewed.select("id", decision=decision.otherwise(pl.lit("relabel")), new_label="topic")
print((decisions["decision"] == "relabel").sum(), "of", len(decisions), "suspects were relabelled.")

# %% Apply the decisions, and retrain
corrected = audit.apply(decisions)
cleaned = train.join(corrected, on="id", maintain_order="left").filter("keep")
cleaned.select("id", "text", topic="new_label").write_csv("cleaned.csv")

after = accuracy(cleaned["text"], cleaned["new_label"])
best = accuracy(original["text"], original["topic"])
print(f"Accuracy: {before:.1%} before, {after:.1%} after, {best:.1%} with no planted errors")

# %% Decide whether to go on
second_round = bc.audit_labels(rows, decisions=decisions)
print(second_round.sentence)
left = corrected.join(original, on="id").filter("keep", pl.col("new_label") != pl.col("topic"))
print("Planted errors left:", len(left))
