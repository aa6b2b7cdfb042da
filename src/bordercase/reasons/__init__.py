"""What decides a prediction and what would change it, found by asking the model.

An item is cut into `parts`: `fields`, `words` or `patches`. `preparing` scores the model's inputs,
finds the items in them (`layout`) and makes their parts (`parts_maker`). A `variant_scorer` scores
`variants` of a row in which some parts come from the tree's cases. From its answers `shapley`
weighs the parts, and `counterfactuals` finds the smallest changes. The `explainer` does both for
the rows that are asked for, and `explanations` and `boundary` are the results.
"""
