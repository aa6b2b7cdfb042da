"""Explain a sentiment model by a few of the texts that it was given. Downloads 270 MB once."""

from itertools import product

from transformers import pipeline

import bordercase as bc

model = pipeline(
    "text-classification", "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
)
parts = ["The plot", "The acting", "The music", "The ending", "The first hour", "The dialogue"]
verdicts = ["superb", "dull", "not bad", "fine, I suppose", "odd", "slow but moving", "long"]
reviews = [f"{part} was {verdict}." for part, verdict in product(parts, verdicts)]

# The classes come from the model, and the texts become the items.
tree = bc.build_tree(bc.Predictions.from_model(model, reviews), max_cases=8)
explained = tree.explain(bc.Predictions.from_model(model, ["It was quiet.", "I would go again."]))
explained.write_html("reviews.html")
print(explained.sentence)
print(f"As a check, the tree agrees with the model on {explained.fidelity:.1%}.")
print(explained[0].sentence)
