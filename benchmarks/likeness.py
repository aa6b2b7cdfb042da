"""How much the cases look like their rows, by judges that no tree uses.

The judge of texts is a model of 130 MB from Hugging Face, and needs PyTorch.
"""

import time
from collections.abc import Iterator

import numpy as np
from sklearn.preprocessing import normalize

import bordercase as bc
from benchmarks.quality import Line
from benchmarks.sets import Sets
from bordercase.kernels.tree_arrays import RIVAL, SUPPORT

CELLS, DIRECTIONS = 7, 8
TEXT_JUDGE = "intfloat/e5-small-v2"
# The judge reads this much of a text. More is slower.
JUDGED_TOKENS = 128


def likeness(sets: Sets) -> Iterator[Line]:
    """Each set with images or texts, without its features: by default, and in score space."""
    for name, train, test in sets:
        if not {"images", "texts"} & set(train.items.kinds):
            continue
        train, test = train.replace(features=None), test.replace(features=None)
        judged = judge_points(test)
        for space in ("likeness", "scores"):
            bc.build_tree(train[:500], space=space)  # so that nothing is left to compile
            start = time.perf_counter()
            tree = bc.build_tree(train, space=space)
            seconds, own = time.perf_counter() - start, tree.evaluate(test)
            yield {
                "set": name,
                "space": space,
                "cases": len(tree),
                **by_judge(tree, test, judged, judge_points(tree.cases)),
                "near": f"{own.near:.3f}",
                "fidelity": f"{own.fidelity:.2%}",
                "own agreement": f"{own.agreement_by_likeness:.1%}",
                "of random cases": f"{own.random.agreement_by_likeness:.1%}",
                "build": f"{seconds:.1f} s",
            }


def by_judge(tree: bc.Tree, test: bc.Predictions, judged: np.ndarray, cases: np.ndarray) -> Line:
    """`judged` and `cases` are the judge's points, of length 1, for the rows and for the cases."""
    explained, to_cases = tree.explain(test), judged @ cases.T
    top, line = explained.top, {}
    for name, role, wanted in ("support", SUPPORT, top.predicted), ("rival", RIVAL, top.runner_up):
        shown, ranks = to_cases[np.arange(len(test)), explained.found.cases[role]], []
        for own in np.intersect1d(wanted, top.predicted):
            alike = judged[wanted == own] @ judged[top.predicted == own].T
            ranks.append((alike > shown[wanted == own, None]).mean(axis=1))
        line[f"{name}_rank"] = f"{np.concatenate(ranks).mean():.3f}"
    agrees = tree.flat.classes[to_cases.argmax(axis=1)] == top.predicted
    return line | {"agreement_by_likeness": f"{agrees.mean():.1%}"}


def judge_points(rows: bc.Predictions) -> np.ndarray:
    items = [rows.row(n).item for n in range(len(rows))]
    if rows.items.images is None:
        return normalize(_sentence_embeddings([item.text or "" for item in items]))
    return normalize([_gradient_histogram(np.asarray(i.image.image().convert("F"))) for i in items])


def _gradient_histogram(pixels: np.ndarray) -> np.ndarray:
    down, across = np.gradient(pixels)
    sample = *np.indices(pixels.shape), np.arctan2(down, across) % (2 * np.pi)
    ranges = (0, pixels.shape[0]), (0, pixels.shape[1]), (0, 2 * np.pi)
    counts, _ = np.histogramdd(
        [each.ravel() for each in sample],
        (CELLS, CELLS, DIRECTIONS),
        ranges,
        weights=np.hypot(down, across).ravel(),
    )
    return np.sqrt(counts.ravel())


def _sentence_embeddings(texts: list[str]) -> np.ndarray:
    from transformers import pipeline

    cut = {"truncation": True, "max_length": JUDGED_TOKENS}
    judge = pipeline("feature-extraction", TEXT_JUDGE, tokenize_kwargs=cut)
    tokens = judge([f"query: {text}" for text in texts])
    return np.array([np.mean(each[0], axis=0) for each in tokens])
