import io

import matplotlib
import numpy as np
import pytest
import samples
from matplotlib.figure import Figure

import bordercase as bc

matplotlib.use("agg")


def words(axes):
    return " ".join(text.get_text() for text in axes.texts)


def drawn(items):
    rows = samples.rows(200, items=items)
    tree = bc.build_tree(rows, method="plain", max_cases=15)
    return tree, tree.explain(rows)[0], tree.boundary("cat", "dog", rows=rows, max_pairs=4)


def test_figures_draw_the_image_of_every_row_that_they_show():
    tree, one, boundary = drawn(samples.images(200))
    counts = [len(result.plot(Figure()).images) for result in (tree, one, boundary)]
    assert counts == [len(tree), 3 + len(one.path), 8]
    first = one.plot(fig=Figure()).images[0].get_array()
    np.testing.assert_array_equal(first[:, :, 0], samples.images(200)[0])


@pytest.mark.parametrize(
    ("items", "shown"),
    [(["hello"] * 200, "hello"), (samples.people(200)[1], "job: "), (None, "% cat")],
)
def test_figures_show_texts_fields_or_scores_in_the_axes_given(items, shown):
    for result in drawn(items):
        ax, other = Figure().subplots(2)
        assert result.plot(ax=ax) is ax
        assert shown in words(ax)
        assert not other.texts


def test_a_dollar_starts_no_formula():
    names = [r"$\nope{$", "$5 to $9\x1b"]
    rows = bc.Predictions(np.eye(2), names, ids=names, items=names)
    tree = bc.build_tree(rows)
    for result in (tree, tree.explain(rows)[0], tree.boundary(*names)):
        axes = result.plot()
        axes.figure.savefig(io.BytesIO())
        assert r"$\nope{$" in words(axes)
        assert "\x1b" not in words(axes)
