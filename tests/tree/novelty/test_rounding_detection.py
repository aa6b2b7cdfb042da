import numpy as np
import pytest
import samples

from bordercase.tree.novelty.rounding_detection import (
    CLEAR,
    CLIPPED,
    FINEST_GRID,
    PAIR,
    PRECISIONS,
    SHRUNK,
    TRIO,
    likeliest_levels,
    possible_levels,
)


def slow_twin(proba, precision):
    def on_grid(shares):
        return np.abs(precision.rounded(shares) - shares) <= 2.5e-7 * shares

    ordered = np.sort(proba, axis=1)
    lowest, powers = ordered[:, 0], np.log10(np.maximum(ordered[:, 0], 1e-37), dtype=float)
    floors = [np.rint(powers), np.log10(2.0**-23), np.log10(2.0**-52)]
    usual = np.any([np.abs(powers - floor) < np.log10(float(PAIR)) for floor in floors], axis=0)
    level = (ordered[:, 1] <= PAIR * lowest) | (ordered[:, 2] <= TRIO * lowest)
    cut_off = (lowest == 0) | ((level | usual) & (lowest < CLIPPED))
    next_up = np.where(proba <= TRIO * lowest[:, None], np.float32(1), proba).min(axis=1)
    coarse = (SHRUNK * precision.unit <= next_up) | (precision.floor < CLEAR * lowest)
    whole = on_grid(proba).all(axis=1) & (precision.unit > FINEST_GRID)
    return np.flatnonzero(np.where(cut_off, coarse, whole))


@pytest.mark.parametrize("saved", PRECISIONS, ids=lambda each: each.name)
def test_a_row_fits_the_precisions_of_a_slow_twin_and_always_its_own(saved):
    sharpness = np.geomspace(0.2, 6, 1500)[:, None]
    exact = samples.softmax(np.log(samples.model(1500)[0]) * sharpness).astype(np.float32)
    proba = np.vstack([saved.rounded(exact), np.maximum(exact, np.float32(1e-7))])
    positions, levels = possible_levels(
        proba, np.arange(3000), np.zeros(3000, np.int32), PRECISIONS
    )
    found = {each: positions[levels == n] for n, each in enumerate(PRECISIONS) if n}
    coarsest = np.zeros(3000, int)
    np.maximum.at(coarsest, positions, levels)
    assert (likeliest_levels(proba, PRECISIONS) == coarsest * (proba == 0).any(axis=1)).all()
    for precision, rows in found.items():
        assert rows.tolist() == slow_twin(proba, precision).tolist()
    if saved.unit > FINEST_GRID:
        assert set(found[saved]) >= set(range(1500))


@pytest.mark.parametrize("precision", PRECISIONS[1:], ids=lambda each: each.name)
def test_rounding_is_numpy_s(precision):
    proba = (samples.model(2000)[0] ** 4).astype(np.float32)
    expected = np.rint(proba.astype(float) / precision.unit) * precision.unit
    expected = proba.astype(np.float16) if precision.name == "float16" else expected
    assert (precision.rounded(proba) == expected.astype(np.float32)).all()
