"""Slow, obvious twins of the kernels."""

import numpy as np


def distance(a, b):
    return float(np.sqrt(np.sum((np.asarray(a, float) - np.asarray(b, float)) ** 2)))


def top_two(row):
    first, second = sorted(range(len(row)), key=lambda c: -row[c])[:2]
    return first, second, row[first] - row[second]


def nearest(point, cases, among):
    return min(among, key=lambda case: distance(point, cases[case]), default=-1)


def of_class(classes, wanted):
    return [case for case, own in enumerate(classes) if own == wanted]


def descent(point, cases, parents):
    path = of_class(parents, -1)
    while True:
        child = nearest(point, cases, of_class(parents, path[-1]))
        if child == -1 or distance(point, cases[child]) >= distance(point, cases[path[-1]]):
            return path
        path.append(child)


def check_search(found, points, top, cases, classes, parents):
    """Each row's support, rival and final case, and the distances to them."""
    for i, point in enumerate(points):
        expected = [nearest(point, cases, of_class(classes, wanted[i])) for wanted in top[:2]]
        expected.append(descent(point, cases, parents)[-1])
        away = [np.inf if case == -1 else distance(point, cases[case]) for case in expected]
        assert found.cases[:, i].tolist() == expected
        np.testing.assert_allclose(found.distances[:, i], away, rtol=1e-5, atol=1e-9)


class Grown:
    """A boundary tree that rows are offered to, one at a time."""

    def __init__(self, points, classes):
        self.points, self.classes, self.rows, self.parents = points, classes, [], []

    def offer(self, row):
        final = (
            descent(self.points[row], self.points[self.rows], self.parents)[-1] if self.rows else -1
        )
        if self.rows and self.classes[self.rows[final]] == self.classes[row]:
            return False
        self.rows.append(row)
        self.parents.append(final)
        return True


def stitched(points, classes, runner_up, queue, k):
    """Algorithm 1 of the paper, with each candidate taken off the queue."""
    tree, queue, neighbours, wanted = Grown(points, classes), list(queue), [], None
    while queue:
        row = next((n for n in neighbours if n in queue and classes[n] == wanted), queue[0])
        queue.remove(row)
        if tree.offer(row):
            neighbours = sorted(queue, key=lambda n, row=row: distance(points[row], points[n]))[:k]
            wanted = runner_up[row]
    return tree


def measures(tree, rows):
    """The measures as the manual defines them, for a tree in score space with every class."""
    cases, parents, classes = tree.cases.proba, list(tree.parents), list(tree.flat.classes)
    edges = [(case, parent) for case, parent in enumerate(parents) if parent != -1]
    joined = {frozenset((classes[a], classes[b])) for a, b in edges}
    values, visited, answers = {}, set(), []
    for point, label in zip(rows.proba, rows.label_codes, strict=True):
        own, second, margin = top_two(point)
        path = descent(point, cases, parents)
        reached = classes[path[-1]]
        support, rival = (
            distance(point, cases[nearest(point, cases, of_class(classes, c))])
            for c in (own, second)
        )
        found = {
            "fidelity": reached == own,
            "tree_error": reached != label,
            "model_error": own != label,
        }
        if margin < 0.5:
            found["contested_fidelity"] = reached == own
            found["near"] = (support + rival) / 2
            found["final"] = distance(point, cases[path[-1]])
            found["coverage"] = frozenset((own, second)) in joined
        else:
            found["typical"] = support
        for name, value in found.items():
            values.setdefault(name, []).append(value)
        visited.update(path)
        answers.append((own, reached))
    return {name: np.mean(each) for name, each in values.items()} | {
        "visited": len(visited),
        "edge": np.median([distance(cases[a], cases[b]) for a, b in edges]),
    }, answers
