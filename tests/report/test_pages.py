import numpy as np
import pytest
import samples

import bordercase as bc


def test_a_batch_starts_where_the_tree_disagrees_and_leaves_no_row_out(train, new):
    explained = bc.build_tree(train, method="plain", max_cases=12).explain(new)
    table = explained.to_polars().sort("agrees", "margin")
    page = explained.to_html()
    places = [page.index(f'"bc-id">{row_id}<') for row_id in table["id"][:90]]
    assert not table["agrees"][0]
    assert places == sorted(places)
    assert "only the first 100 rows" in page
    assert "data-left-out>" not in page
    assert "contains rows" in page


def test_a_batch_has_a_row_of_even_the_surest_class():
    scores = np.array([[0.6, 0.4, 0]] * 300 + [[0, 0, 1]])
    assert '"bc-id">300<' in bc.build_tree(scores).explain(scores).to_html()


@pytest.mark.usefixtures("short_search")
def test_the_page_of_a_million_rows_with_large_images_stays_under_5_mb():
    noise = np.random.default_rng(0).integers(256, size=(300, 300, 3), dtype=np.uint8)
    rows = bc.Predictions(
        samples.model(10**6)[0], items=np.broadcast_to(noise, (10**6, 300, 300, 3))
    )
    page = bc.build_tree(rows[:500], space="scores").explain(rows).to_html()
    assert 20 < page.count("<article") < 100
    assert "of the 1,000,000 rows" in page
    assert len(page.encode()) < 5_000_000


def test_the_trees_page_says_which_rows_its_quality_was_measured_on(tree):
    page = tree.to_html()
    assert "20 of 3,000 rows" in page
    assert "Measured on all 3,000 training rows" in page
    assert "Surest row of each class" in page
    assert "looks like" not in page


@pytest.mark.parametrize("classes", [1, 2, 20, 40])
def test_the_trees_page_reaches_every_boundary_at_any_number_of_classes(classes):
    sure = np.eye(40)[:classes, : max(classes, 2)]
    scores = 0.4 * sure + 0.3 * np.roll(sure, 1, axis=1) + 0.3 / sure.shape[1]
    tree = bc.build_tree(scores, method="plain")
    page = tree.to_html()
    assert page.count('data-case="') - page.count('data-case="$') == classes
    assert len(tree.boundaries()) >= classes - 1
    assert all(f'popovertarget="bc-{a}-{b}" class' in page for a, b in tree.boundaries())
