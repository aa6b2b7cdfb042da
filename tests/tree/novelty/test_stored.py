"""The novelty part of a tree's file: what it discloses, and that it keeps opening."""

import json
from pathlib import Path

import numpy as np
import pytest
import samples
import unseen
from hypothesis import given
from hypothesis import strategies as st

import bordercase as bc
from bordercase.kernels.distance import at_unit_length
from bordercase.tree import file_format
from bordercase.tree.file_format import TREE_FILE
from bordercase.tree.novelty import kmeans

FILES = Path(__file__).parents[2] / "files"
HOLDOUT = unseen.rows(1000, 2, with_features=True)


@pytest.fixture
def reload(tmp_path):
    def load(packed):
        (tmp_path / "model.cases").write_bytes(packed)
        return bc.load_tree(tmp_path / "model.cases")

    return load


@pytest.fixture(scope="module")
def calibrated():
    return unseen.build(samples.rows(1000, 1, features=None), samples.rows(1000, 2))


@pytest.mark.parametrize("space", ["scores", "features", "fields"])
def test_save_and_load_change_nothing(reload, space):
    train, holdout, new = (
        unseen.rows(1000, n, with_features=space == "features", items=samples.people(1000, n)[1])
        for n in range(3)
    )
    tree = unseen.build(train, holdout, space=space)
    loaded = reload(tree.to_bytes())
    assert loaded.summary() == tree.summary()
    for method in ("centres", "node"):
        before, after = (each.novelty(new, method=method).to_polars() for each in (tree, loaded))
        assert after.equals(before)


@given(st.integers(20, 200), st.integers(1, 12), st.integers(0, 99))
def test_no_cluster_has_fewer_than_twenty_rows_or_two_classes(size, quota, seed):
    points = np.random.default_rng(seed).standard_cauchy((2 * size, 3)).astype(np.float32)
    classes = np.arange(2 * size) % 2
    members = kmeans.k_means(points, classes, np.array([quota, quota]), 20, seed)
    assert np.bincount(members).min() >= 20
    assert set(members[::2]).isdisjoint(members[1::2])


def test_a_row_and_its_noisy_copies_are_no_average():
    train = unseen.rows(600, 1, with_features=True)
    train.features[0] = 50 * np.eye(unseen.WIDTH)[0]
    repeated = train.take(np.r_[np.zeros(300, int), np.arange(600)])
    repeated.features[:300] += np.random.default_rng(0).normal(0, 1e-2, (300, unseen.WIDTH))
    part = unseen.build(repeated.replace(keys=range(900)), HOLDOUT).summary()["novelty"]
    averages = np.array([each["average"] for each in part["centres"]])
    assert np.linalg.norm(averages[:, None] - at_unit_length(train.features), axis=2).min() > 0.1
    assert len(kmeans.distinct(at_unit_length(repeated.features))) < 605
    assert sum(each["rows"] for each in part["centres"]) == pytest.approx(600, abs=30)
    assert min(each["rows"] for each in part["centres"] + part["nodes"]) >= 20


@pytest.mark.parametrize("with_features", [False, True])
def test_rows_that_are_not_shareable_are_in_no_average(with_features):
    shareable = np.arange(2000) < 1000
    one, other = (
        unseen.rows(1000, 1, strangers, with_features) for strangers in ([1000], [0, 1000])
    )
    first, second = (unseen.build(each, HOLDOUT, shareable=shareable) for each in (one, other))
    assert first.summary()["novelty"]["centres"]
    assert first.summary()["novelty"] == second.summary()["novelty"]


def test_the_holdout_leaves_neither_its_ids_nor_its_order(calibrated):
    shuffled = samples.rows(1000, 2, ids=[f"secret{n}" for n in range(1000)])[::-1]
    again = unseen.build(samples.rows(1000, 1, features=None), shuffled)
    assert again.to_bytes() == calibrated.to_bytes()


def test_all_that_the_part_holds_is_listed(calibrated):
    def numbers(value):
        if isinstance(value, dict):
            arrays = [
                value.pop(key, [])
                for key in ("average", "scores", "known", "allowances", "class_shares")
            ]
            return sum(map(len, arrays)) + numbers(list(value.values()))
        return sum(map(numbers, value)) if isinstance(value, list) else 0

    member = file_format.serialize(calibrated, calibrated.quality, calibrated.detector)[1][
        "novelty.f32"
    ]
    assert 4 * numbers(calibrated.summary()["novelty"]) == len(member)
    assert "distinct shareable training rows" in calibrated.to_html()
    assert "1,000 holdout rows" in calibrated.settings["novelty calibration"]


@pytest.mark.parametrize(
    "forge",
    [
        lambda part, members: members.pop("novelty.f32"),
        lambda part, members: members.update({"novelty.f32": members["novelty.f32"] + bytes(4)}),
        lambda part, members: members.update({"novelty.f32": members["novelty.f32"][:-4]}),
        lambda part, members: part.update(unlisted=1),
        lambda part, members: part.update(holdout_rows=10**6),
        lambda part, members: part["centres"][0].update({"class": 99}),
        lambda part, members: part["nodes"][0].update(case=-1),
        lambda part, members: part["pools"].pop(),
        lambda part, members: part["centres"].reverse(),
        lambda part, members: part.update(uses="images"),
        lambda part, members: part.update(rechecked=-1),
        lambda part, members: part["calibration"]["centres"][3].pop("allowances"),
        lambda part, members: part["doubt_weights"].clear(),
        lambda part, members: part["calibration"]["node"][1].update(unit=0),
    ],
)
def test_a_part_that_does_not_fit_is_refused(reload, calibrated, forge):
    manifest, members = file_format.serialize(calibrated, calibrated.quality, calibrated.detector)
    forge(manifest["novelty"], members)
    with pytest.raises(bc.InputError, match="not a valid tree"):
        reload(TREE_FILE.pack(manifest, members))


@pytest.mark.parametrize("name", ["scores", "features"])
def test_files_of_format_1_with_a_novelty_part_still_give_their_p_values(name):
    """These files were written once and are never made again: users hold files like them."""
    tree = bc.load_tree(FILES / f"format_1_novelty_{name}.cases")
    expected = json.loads((FILES / f"format_1_novelty_{name}.json").read_text("utf-8"))
    for method, p_values in expected["p_values"].items():
        flags = tree.novelty(bc.Predictions(**expected["rows"]), 0.1, method=method)
        assert flags.p_values.tolist() == pytest.approx(p_values)
