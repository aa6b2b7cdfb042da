import numpy as np
import samples
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kstest

from bordercase.sources.sampling import lowest_keys, random_keys

ROWS = samples.rows(200)


def test_a_rows_key_is_uniform_and_set_by_its_position_alone():
    keys = random_keys(7, 0, 5000)
    assert kstest(keys, "uniform").pvalue > 0.01
    assert abs(np.corrcoef(keys, random_keys(8, 0, 5000))[0, 1]) < 0.05
    np.testing.assert_array_equal(random_keys(7, 123, 10), keys[123:133])


@given(st.lists(st.integers(0, 80), min_size=3, max_size=3), st.integers(1, 250), st.booleans())
def test_each_stratum_gives_its_lowest_keys_however_it_is_chunked(quotas, size, tied):
    rng = np.random.default_rng(size)
    strata, keys = rng.integers(3, size=200), np.round(rng.random(200), 1 if tied else 12)

    def draw(chunk):
        rows = slice(chunk.start, chunk.start + len(chunk.rows))
        return strata[rows], keys[rows]

    sample = lowest_keys(samples.Rechunked(ROWS, size), draw, np.array(quotas))
    expected = [sorted(np.flatnonzero(strata == s), key=keys.item)[: quotas[s]] for s in range(3)]
    assert sample.positions.tolist() == [row for stratum in expected for row in stratum]
    assert sample.sizes.tolist() == np.bincount(strata).tolist()
