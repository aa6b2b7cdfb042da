"""Supports and rivals that look like the row."""

import json

import numpy as np
import polars as pl
import pytest
import samples
from PIL import Image

import bordercase as bc
from bordercase.rows.likeness import embed
from bordercase.tree.fit import builder

pytestmark = pytest.mark.usefixtures("short_search")
MAKERS = {"images": samples.drawings, "texts": samples.messages}


def styled(kind, count, seed=0, classes=4, **options):
    proba, items, styles = MAKERS[kind](count, seed, classes)
    return bc.Predictions(proba, items=items, **options), styles


def most_alike(rows, among, kind, wanted):
    apart = np.square(embed(rows, kind)[:, None] - embed(among, kind).astype(float)).sum(axis=2)
    apart[among.decided.argmax(axis=1) != np.array(wanted)[:, None]] = np.inf
    return among.ids.gather((apart < apart.min(axis=1)[:, None] + 1e-6).argmax(axis=1)).to_list()


@pytest.mark.parametrize("kind", MAKERS)
def test_by_default_the_cases_cover_every_style_and_rows_are_shown_their_own(kind, tmp_path):
    (train, styles), (new, new_styles) = styled(kind, 1500), styled(kind, 200, 1)
    tree = bc.build_tree(train)
    tree.save(tmp_path / "t.cases")
    explained = bc.load_tree(tmp_path / "t.cases").explain(new)
    table = explained.to_polars()

    assert table.equals(tree.explain(new).to_polars())
    assert (tree.space.name, explained.summary()["compared_by"]) == ("likeness", kind)
    assert (styles[table["support_id"]] == new_styles).all()
    assert table["support_id"].to_list() == most_alike(new, tree.cases, kind, table["predicted"])
    assert table["rival_id"].to_list() == most_alike(new, tree.cases, kind, table["runner_up"])
    assert table["final_id"].equals(tree.explain(new.proba).to_polars()["final_id"])
    assert explained.fidelity > 0.97
    assert not explained.notes
    assert "itself a case" in tree.explain(train[tree.cases.id_at(3)])[0].sentence


def test_a_row_without_its_item_falls_back_to_scores_and_says_so():
    tree = bc.build_tree(styled("texts", 600)[0])
    proba, texts, _ = samples.messages(5, 1)
    mixed, bare = tree.explain(bc.Predictions(proba, items=[None, *texts[1:]])), tree.explain(proba)

    assert mixed.to_polars()["compared_by"].to_list() == ["scores"] + ["texts"] * 4
    assert mixed.to_polars().row(0) == bare.to_polars().row(0)
    assert "For 1 row there was no text" in mixed.notes[0]
    assert "chosen by scores" in mixed[0].sentence
    assert "chosen by scores" not in mixed[1].sentence
    assert (mixed.compared_by, bare.summary()["compared_by"]) == ("texts", "scores")


def test_rows_without_an_item_do_not_become_cases_unless_their_class_has_no_other():
    proba, texts, _ = samples.messages(600)
    classes = proba.argmax(axis=1)
    texts = [None if n % 2 or classes[n] == 3 else text for n, text in enumerate(texts)]
    tree = bc.build_tree(bc.Predictions(proba, items=texts))
    assert (tree.cases.items.texts.is_null().to_numpy() == (tree.flat.classes == 3)).all()

    table = tree.explain(styled("texts", 100, 1)[0]).to_polars()
    involved = (table["predicted"] == 3) | (table["runner_up"] == 3)
    assert (involved == (table["compared_by"] == "scores")).all()
    assert not table["support_id"].has_nulls()


@pytest.mark.parametrize("width", [6, 200])
def test_features_come_first_and_the_items_stand_in_for_them(width, tmp_path):
    features = np.random.default_rng(0).normal(size=(700, width))
    rows = styled("images", 700, features=features)[0]
    bc.build_tree(rows[:600]).save(tmp_path / "t.cases")
    tree, new = bc.load_tree(tmp_path / "t.cases"), rows[600:]

    for kind, given in {"features": new, "images": new.replace(features=None)}.items():
        table = tree.explain(given).to_polars()
        assert set(table["compared_by"]) == {kind}
        assert table["rival_id"].to_list() == most_alike(new, tree.cases, kind, table["runner_up"])
    with pytest.raises(bc.InputError, match=f"by {width} features, but these rows have 3"):
        tree.explain(new.replace(features=features[600:, :3]))
    with pytest.raises(bc.InputError, match=f"by {width} features, but these rows have 3"):
        tree.evaluate(new.replace(features=features[600:, :3]))


def test_features_alone_are_disclosed_only_on_request():
    rows = samples.rows(400)
    assert bc.build_tree(rows).cases.features is None
    assert bc.build_tree(rows, space="likeness").explain(rows).compared_by == "features"
    with pytest.raises(bc.InputError, match="only scores"):
        bc.build_tree(rows.proba, space="likeness")


def test_a_table_can_be_compared_by_its_fields_alone(tmp_path):
    scores, table = samples.people(800)
    rows = bc.Predictions(scores, items=table)
    bc.build_tree(rows, space="likeness").save(tmp_path / "t.cases")
    tree = bc.load_tree(tmp_path / "t.cases")
    assert tree.explain(rows).fidelity > 0.99
    assert (tree.explain(rows).compared_by, tree.explain(scores).compared_by) == (
        "fields",
        "scores",
    )


def test_agreement_by_likeness_is_chance_for_a_model_of_random_numbers():
    (train, _), (new, _) = styled("images", 1500), styled("images", 1500, 1)
    noise = np.random.default_rng(0).dirichlet(np.ones(4), 3000)
    tree = bc.build_tree(bc.Predictions(noise[:1500], items=train.items))
    useless = tree.evaluate(bc.Predictions(noise[1500:], items=new.items))
    real = bc.build_tree(train).evaluate(new)

    assert useless.fidelity > 0.9
    for measured in (useless, tree.quality):
        assert measured.agreement_by_likeness == pytest.approx(0.25, abs=0.08)
    assert real.agreement_by_likeness > 0.99 > real.random.agreement_by_likeness > real.guessing
    assert (
        real.support_rank < 0.15 < bc.build_tree(train, space="scores").evaluate(new).support_rank
    )
    assert tree.evaluate(noise).summary()["agreement_by_likeness"] is None


@pytest.mark.parametrize("space", ["likeness", "scores"])
def test_the_measures_of_likeness_are_as_defined(space):
    features = np.random.default_rng(0).normal(size=(500, 3))
    rows = styled("images", 500, features=features)[0]
    tree, new = bc.build_tree(rows[:400], space=space), rows[400:]
    kind, table = "features" if space == "likeness" else "images", tree.explain(new).to_polars()
    points, predicted = embed(rows, kind).astype(float), table["predicted"].to_numpy()
    apart = np.square(points[400:, None] - points).sum(axis=2)
    measured = tree.evaluate(new)

    nearest = tree.flat.classes[apart[:, tree.cases.ids].argmin(axis=1)]
    assert measured.agreement_by_likeness == pytest.approx(np.mean(nearest == predicted))
    assert measured.guessing == np.bincount(predicted).max() / 100
    for role, column in {"support": "predicted", "rival": "runner_up"}.items():
        ranks = [
            np.mean(apart[n, 400:][(predicted == own) & (np.arange(100) != n)] < apart[n, case])
            for n, (own, case) in enumerate(table.select(column, f"{role}_id").iter_rows())
        ]
        assert getattr(measured, f"{role}_rank") == pytest.approx(np.mean(ranks), abs=1e-3)


def test_the_stored_agreement_does_not_flatter_a_small_model_of_random_numbers():
    rng, images = np.random.default_rng(0), samples.images(600)
    trees = [bc.build_tree(bc.Predictions(rng.random(600), items=images)) for _ in range(5)]
    assert np.mean([tree.quality.agreement_by_likeness for tree in trees]) < 0.53


def test_a_likeness_that_tells_nothing_ranks_as_a_random_row_does():
    rows = bc.Predictions(samples.model(300)[0], items=["the same"] * 300)
    assert bc.build_tree(rows).evaluate(rows).support_rank == 0.5


def test_features_of_zeros_count_as_missing():
    features = np.random.default_rng(0).normal(size=(600, 8))
    features[::10] = 0
    rows = bc.Predictions(samples.model(600)[0], features=features)
    tree = bc.build_tree(rows, space="likeness")
    assert tree.cases.features.any(axis=1).all()
    by_scores = tree.explain(rows).to_polars()["compared_by"] == "scores"
    assert by_scores.arg_true().to_list() == list(range(0, 600, 10))
    assert "missing" in tree.evaluate(rows).notes[0]
    assert not tree.evaluate(rows[1:10]).notes


def test_a_normalised_image_is_explained_alone_as_in_a_batch(tmp_path):
    proba, images, _ = samples.drawings(400)
    contrast = np.random.default_rng(0).uniform(0.1, 1, (400, 1, 1))
    images = (images - 120.0) / 50 * contrast
    bc.build_tree(bc.Predictions(proba, items=images)).save(tmp_path / "t.cases")
    tree = bc.load_tree(tmp_path / "t.cases")
    for case in tree.cases.ids:
        alone = tree.explain(bc.Predictions(proba[[case]], items=images[[case]]))[0]
        assert (alone.support_id, alone.support_distance) == (case, 0)


def test_a_later_tree_keeps_what_its_previous_one_compared_by():
    rows = styled("texts", 300, ids=np.arange(300), features=samples.model(300)[2])[0]
    first = bc.build_tree(rows.replace(features=None))
    assert bc.build_tree(rows, previous=first).cases.features is None
    with pytest.raises(bc.InputError, match="previous tree compares rows by their texts"):
        bc.build_tree(bc.Predictions(rows.proba, ids=rows.ids), previous=first)


def test_shareable_cost_and_previous_hold_in_likeness():
    rows, position = styled("images", 1500, ids=np.arange(1500))[0], np.arange(1500)
    first = bc.build_tree(rows, shareable=position % 3 > 0, cost=np.where(position % 2, 100, 1))
    ids = first.cases.ids.to_numpy()
    assert (ids % 3 > 0).all()
    assert np.mean(ids % 2) <= 0.1

    again = bc.build_tree(rows[::-1], shareable=position[::-1] % 3 > 0, previous=first, seed=1)
    assert again.space.name == "likeness"
    assert np.isin(again.cases.ids, ids).mean() >= 0.8


def test_many_classes_are_covered_group_by_group(monkeypatch):
    monkeypatch.setattr(builder, "MANY_CLASSES", 10)
    (train, styles), (new, own) = (styled("texts", n, n, classes=20) for n in (2400, 400))
    table = bc.build_tree(train).explain(new).to_polars()
    assert np.mean(styles[table["support_id"]] == own) > 0.95


def test_only_a_sample_of_the_images_is_opened():
    proba, images, _ = samples.drawings(30_000)
    opened = set()
    lazily = [lambda n=n: opened.add(n) or images[n] for n in range(len(images))]
    tree = bc.build_tree(rows := bc.Predictions(proba, items=lazily))
    assert 1000 < len(opened) < 7500

    opened.clear()
    assert tree.explain(rows).by_id(20_000).compared_by == "images"
    assert opened == {0, 20_000}


@pytest.mark.parametrize("kind", MAKERS)
def test_rows_beyond_memory_give_the_same_tree_and_answers(kind, tmp_path, monkeypatch):
    proba, items, _ = MAKERS[kind](400)
    if kind == "images":
        for n, pixels in enumerate(items):
            Image.fromarray(pixels).save(tmp_path / f"{n}.png")
        items = [f"{n}.png" for n in range(400)]
    table = pl.DataFrame({f"p_{c}": proba[:, c] for c in range(4)} | {kind[:-1]: items})
    table.write_parquet(path := tmp_path / "rows.parquet", row_group_size=70)
    whole = bc.read_predictions(path)
    monkeypatch.setattr("bordercase.sources.opening.WHOLE_CELLS", 0)
    parts = bc.open_predictions(path)
    assert not parts.in_memory

    tree = bc.build_tree(whole)
    assert bc.build_tree(parts).to_bytes() == tree.to_bytes()
    assert vars(tree.evaluate(parts).tree) == pytest.approx(vars(tree.evaluate(whole).tree))
    assert tree.explain(parts).summary() == tree.explain(whole).summary()
    assert tree.explain(parts).to_polars().equals(tree.explain(whole).to_polars())
    owners = (
        tree.explain(whole[:20], rows=each[:] if each is whole else each) for each in (whole, parts)
    )
    assert next(owners).to_polars().equals(next(owners).to_polars())


@pytest.mark.parametrize("space", ["likeness", "scores"])
def test_the_owner_is_shown_the_most_alike_of_all_training_rows(space):
    train, new = styled("images", 500)[0], styled("images", 40, 1)[0]
    tree = bc.build_tree(train, space=space)
    explained = tree.explain(new, rows=train)
    table = explained.to_polars()

    assert table["support_id"].to_list() == most_alike(new, train, "images", table["predicted"])
    assert table["rival_id"].to_list() == most_alike(new, train, "images", table["runner_up"])
    assert table["path"].equals(tree.explain(new).to_polars()["path"])
    assert explained[7].support.item == train.row(table["support_id"][7]).item
    assert f"training row {table['rival_id'][7]}" in explained[5:][2].sentence
    assert tree.explain(new.proba, rows=train).compared_by == "scores"
    assert tree.explain(rows=new).to_polars().equals(tree.explain(new).to_polars())


def test_a_class_that_the_owners_rows_lack_has_no_support():
    train = styled("texts", 400)[0]
    explained = bc.build_tree(train).explain(train[:50], rows=train[train.predicted != 2])
    table = explained.to_polars()
    assert (table["support_id"].is_null() == (table["predicted"] == 2)).all()
    assert set(table["compared_by"]) == {"texts"}
    assert "none of the training rows “2”" in table.filter(predicted=2)["note"][0]


def test_one_explanations_summary_holds_all_that_a_service_returns():
    train = styled("texts", 400)[0]
    one = bc.build_tree(train).explain(styled("texts", 3, 1)[0])[2]
    summary = json.loads(json.dumps(one.summary()))
    for role, row in {"row": one.row, "support": one.support, "rival": one.rival}.items():
        assert summary[role]["text"] == row.item.text
        assert list(summary[role]["probabilities"].values()) == list(row.probabilities.values())
    assert summary["compared_by"] == "texts"
