"""What decides a prediction and what would change it, found by asking the model.

An item is cut into `parts`: `fields`, `words` or `patches`. `preparing` finds those in the model's
inputs. A `variant_scorer` scores versions of a row in which some parts come from the tree's cases.
From its answers `shapley` weighs the parts, and `counterfactuals` finds the smallest changes. The
`explainer` does both for the rows that are asked for.
"""
