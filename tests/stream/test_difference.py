import numpy as np
import pytest

import bordercase as bc
from bordercase.stream import Snapshot, difference

SQUARE = [(0, 1), (0, 1)]


def ring(count, radius):
    angles = 2 * np.pi * np.arange(count) / count
    return 0.5 + radius * np.column_stack([np.cos(angles), np.sin(angles)])


GEOMETRIES = {
    "a boundary moved by 0.1": (
        ([[0.2, 0.5], [0.8, 0.5]], "ab"),
        ([[0.4, 0.5], [0.8, 0.5]], "ab"),
        0.1,
    ),
    "a boundary turned by a right angle": (
        ([[0.2, 0.5], [0.8, 0.5]], "ab"),
        ([[0.5, 0.2], [0.5, 0.8]], "ab"),
        0.5,
    ),
    "a hexagonal cell": (
        (ring(6, 0.4), "aaaaaa"),
        ([*ring(6, 0.4), [0.5, 0.5]], "aaaaaab"),
        2 * 3**0.5 * 0.2**2,
    ),
    "a corner of a cube": (([[0.5] * 3], "a"), ([[0.5] * 3, [0] * 3], "ab"), 0.75**3 / 6),
    "a redundant case": (([[0, 0], [1, 0]], "ab"), ([[0, 0], [-1, 0], [1, 0]], "aab"), 0),
}


@pytest.mark.parametrize("name", GEOMETRIES)
def test_the_uniform_difference_is_the_volume_of_the_region(name):
    *sides, volume = GEOMETRIES[name]
    old, new = (Snapshot.of(np.array(X), list(y)) for X, y in sides)
    found = difference(old, new, box=[(0, 1)] * len(sides[0][0][0]), samples=100_000).uniform
    assert found.value == pytest.approx(volume, abs=0.004)
    assert found.high - found.low < 0.007


def test_the_interval_covers_the_volume_as_often_as_it_says():
    *sides, volume = GEOMETRIES["a hexagonal cell"]
    old, new = (Snapshot.of(np.array(X), list(y)) for X, y in sides)
    found = [difference(old, new, box=SQUARE, samples=300, seed=n).uniform for n in range(400)]
    assert 0.92 < np.mean([low <= volume <= high for _, low, high in found]) < 0.98


def test_the_box_is_that_of_the_cases_and_rows_are_counted_as_they_are():
    old = Snapshot.of({"x": [0, 1000], "kind": ["u", "u"]}, ["a", "b"])
    new = Snapshot.of({"kind": ["u", "u", "u"], "x": [1000, 0, 400]}, ["b", "a", "a"])
    found = difference(old, new, [{"x": 100}, {"x": 600}, {"x": 650}, {"x": 900}])
    assert (found.added, found.removed, found.syntactic) == (1, 0, 1)
    assert found.uniform.value == pytest.approx(0.2, abs=0.015)
    assert found.summary()["recent"] == 0.5
    assert found.to_polars()["measure"].to_list() == ["recent", "uniform"]
    assert difference(new, old).removed == 1


def test_the_map_shows_the_region():
    sides = GEOMETRIES["a boundary moved by 0.1"][:2]
    found = difference(*(Snapshot.of(X, list(y)) for X, y in sides), box=SQUARE).map
    lines, columns = np.nonzero(found.old.cells != found.new.cells)
    assert len(set(lines)) == len(found.old.cells)
    assert (columns + 0.5) / len(found.old.cells) == pytest.approx(0.55, abs=0.05)


@pytest.mark.parametrize("box", [[(0, 1)], [(1, 0), (0, 1)], {"z": (0, 1)}, [(0, np.inf), (0, 1)]])
def test_a_bad_box_is_refused(box):
    snapshot = Snapshot.of([[0, 0], [1, 1]], ["a", "b"])
    with pytest.raises(bc.InputError, match="box"):
        difference(snapshot, snapshot, box=box)
