import polars as pl
import pytest
import samples
from PIL import Image

import bordercase as bc

pytestmark = pytest.mark.usefixtures("short_search")


@pytest.fixture
def path(tmp_path):
    rows = samples.rows(300, seed=3)
    scores = pl.DataFrame(rows.proba, [f"p_{name}" for name in rows.classes])
    scores.with_columns(label=rows.labels, image=pl.lit("a.png")).write_csv(tmp_path / "in.csv")
    Image.new("L", (4, 4)).save(tmp_path / "a.png")
    return tmp_path / "in.csv"


def test_no_result_is_written_over_the_file_that_it_came_from(path, tree):
    before, built = path.read_bytes(), bc.build_tree(path)
    (link := path.with_name("link.csv")).symlink_to(path)
    explained = tree.explain(path)
    results = [built, built.boundary(*built.classes[:2]), explained, explained[3], explained[:9]]
    results += [tree.evaluate(path), tree.boundary(*tree.classes[:2], path), bc.audit_labels(path)]
    results += [bc.compare(bc.read_predictions(path), path), bc.compare_trees(tree, built)]
    for write in [built.save, *(w for r in results for w in (r.write_table, r.write_html))]:
        for name in (path, link):
            with pytest.raises(bc.InputError, match="already an input"):
                write(name)
    assert path.read_bytes() == before


def test_nor_over_an_image_of_its_rows(path):
    with pytest.raises(bc.InputError, match="is an image of the input"):
        bc.audit_labels(path).write_html(path.with_name("a.png"))


def test_a_tree_may_replace_the_one_before_it_but_a_page_may_not(path):
    bc.build_tree(path).save(saved := path.with_name("model.cases"))
    with pytest.raises(bc.InputError, match="already an input"):
        bc.load_tree(saved).write_html(saved)
    bc.build_tree(path, previous=bc.load_tree(saved), max_cases=9).save(saved)
    assert len(bc.load_tree(saved)) == 9
