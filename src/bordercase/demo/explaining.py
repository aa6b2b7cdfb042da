"""The demo's first step: the tree, and predictions explained with it."""

from bordercase.base.formatting import percent
from bordercase.demo.step import Setting, Step

# The pair whose boundary is shown: easy for anyone to judge by eye.
PAIR = ("sneaker", "boot")


def explaining(setting: Setting) -> Step:
    tree, train, new = setting.tree, setting.train, setting.new
    explained, evaluation = tree.explain(new), tree.evaluate(new)
    plain_ones = (
        one for one in explained if one.contested and not (one.caveats or one.row.mistaken)
    )
    return Step(
        f"A small neural network was trained on {len(train):,} Fashion-MNIST images, and is right "
        f"on {percent(1 - evaluation.model_error)} of {len(new):,} others. A tree of {len(tree)} "
        f"training images agrees with it on {percent(evaluation.fidelity, 1)} of those.",
        {
            "explanation.html": next(plain_ones, explained[0]),
            "tree.html": tree,
            "explanations.html": explained,
            "boundary.html": tree.boundary(*PAIR, rows=train),
            "evaluation.html": evaluation,
        },
    )
