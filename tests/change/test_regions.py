import numpy as np
import polars as pl
import pytest
import samples
import stories
from sklearn.neural_network import MLPClassifier

import bordercase as bc
from bordercase.change.clusters import distinct_clusters


@pytest.mark.parametrize("width", [1, 2, 84, 512])
@pytest.mark.parametrize("cloud", ["normal", "uniform", "lognormal"])
def test_one_cloud_is_not_split(cloud, width):
    for seed, count in enumerate([40, 150, 3000] * 3):
        features = getattr(np.random.default_rng(seed), cloud)(size=(count, width))
        assert len(distinct_clusters(features, np.arange(count))) == 1


@pytest.mark.parametrize("width", [2, 84])
@pytest.mark.parametrize("sizes", [(40, 40), (300, 60), (100, 100, 100)])
def test_distinct_clusters_are_found_whole(sizes, width):
    rng, own = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    features = rng.normal(size=(len(own), width))
    features[:, :2] += 12 * np.array([[0, 0], [1, 0], [0, 1]])[own]
    parts = distinct_clusters(features, np.arange(len(own)))
    assert sorted(own[part].tolist() for part in parts) == [[c] * n for c, n in enumerate(sizes)]


def test_a_cluster_shows_harm_that_its_region_hides():
    own = np.repeat([0, 1], 80)
    features = np.random.default_rng(0).normal(size=(160, 5)) + 9 * own[:, None]
    old, new = (np.tile(scores, (160, 1)) for scores in ([0.8, 0.2], [0.3, 0.7]))
    assert bc.compare(old, new, labels=own).verdict == "no clear change"
    result = bc.compare(bc.Predictions(old, features=features), new, labels=own)
    assert [(r.rows, r.broken, r.verdict) for r in result.regions] == [
        (80, 80, "worse"),
        (80, 0, "better"),
    ]


def test_clusters_never_hide_harm_below_the_tolerance():
    own = np.repeat([0, 1], 80)
    features = np.random.default_rng(0).normal(size=(160, 5)) + 9 * own[:, None]
    old = bc.Predictions(np.zeros(160), features=features, labels=np.zeros(160))
    assert [(r.rows, r.verdict) for r in bc.compare(old, np.ones(160), tolerance=0.6).regions] == [
        (160, "worse")
    ]


def test_a_region_names_the_fields_that_set_it_apart():
    positive, table = samples.people(6000)
    hit = ((table["age"] > 60) & (table["town"] == "Lima")).to_numpy()
    [region] = bc.compare(positive, bc.Predictions(positive * (1 - 0.6 * hit), items=table)).regions
    conditions = {trait.field: trait.condition for trait in region.fields}
    assert conditions["town"] == "is Lima"
    assert 57 <= int(conditions["age"].removeprefix("over ")) <= 62
    assert all(trait.ratio > 1.5 for trait in region.fields)
    for row in (each.row.item.fields for each in region.witnesses):
        assert (row["town"], row["age"] > 57) == ("Lima", True)


def test_noise_names_no_field_though_age_goes_with_the_margin():
    named = 0
    for seed in range(10):
        positive, table = samples.people(4000, seed)
        logits = np.log(positive / (1 - positive)) + np.random.default_rng(seed + 99).normal(
            size=4000
        )
        regions = bc.compare(bc.Predictions(positive, items=table), logits).regions
        named += sum(len(region.fields) for region in regions)
    assert named <= 1


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize("change", ["relabelled", "added"])
def test_the_rows_that_caused_a_region_rank_above_decoys(change):
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=4000)
    inputs = rng.normal(size=(4000, 2)) + 5 * np.array([[0, 0], [1, 0], [0, 1]])[truth]
    in_training, ids = np.arange(4000) < 2000, np.arange(4000)
    planted = in_training & (truth == 0) & (inputs[:, 0] < -0.7)
    decoys = in_training & (truth == 0) & (inputs[:, 0] > 0) & (ids % 8 == 0)

    def sides(kept, labels):
        model = MLPClassifier(max_iter=60, learning_rate_init=0.01, random_state=0)
        model.fit(inputs[kept], labels[kept])
        rows = bc.Predictions.from_model(model, inputs, labels=labels, ids=ids)
        return rows[~in_training], rows[kept]

    spoilt = planted | decoys
    old, old_train = sides(in_training & ~(spoilt & (change == "added")), truth)
    new, new_train = sides(in_training, np.where(spoilt, 1, truth))
    summary = bc.compare(old, new, old_train=old_train, new_train=new_train).summary()
    assert summary["training"] == {
        "added": [],
        "removed": [],
        "relabelled": [],
        change: ids[spoilt].tolist(),
    }
    assert planted[summary["regions"][0]["causes"][:20]].sum() >= 18
    assert "evidence, not proof" in summary["notes"][-1]

    undone = bc.compare(new, old, old_train=new_train, new_train=old_train).summary()
    assert len(undone["training"]["removed" if change == "added" else change]) == spoilt.sum()
    assert planted[undone["regions"][-1]["causes"][:20]].sum() >= 18


def test_a_region_describes_its_broken_rows_and_not_those_that_it_fixed():
    table, deserves, odds = stories.people()
    oslo, lima = (stories.where(table, pl.col("town") == town) for town in ("Oslo", "Lima"))
    old = np.where(oslo & ~deserves, 1 + abs(odds), odds)
    new = np.where((oslo & ~deserves) | (lima & deserves), -1 - abs(odds), old)
    [region] = stories.compared(old, new, deserves, table).regions
    assert region.fixed > region.broken > 0
    assert (region.described, region.fields[0].condition) == ("broken", "is Lima")
    assert {each.row.item.fields["town"] for each in region.witnesses} == {"Lima"}
