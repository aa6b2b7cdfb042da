"""The `fit` builder: simulated annealing for the best tree within a budget of cases.

`builder` has the steps. It draws `candidates` (the rows that may become cases) and `queries` (the
points on which a tree is judged). Where rows have items, `coverage`, `common_values` and
`agreement` say how well each candidate would stand for its class. `annealing` then applies random
`moves` to an `editable_tree`, and keeps those that `loss_delta` finds good for the `loss`. With
very many classes, `many_classes` runs one such search for each of the `class_groups`.

A tree under search is an array of slots, one for each case of the budget. A prototype is a typical
case of its class. The first slots always hold one for each class.
"""
