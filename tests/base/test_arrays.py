import numpy as np

from bordercase.base.arrays import hash_rows, is_in_sorted, members_of, rank_within, shuffled_within

GROUPS = np.array([7, 2, 7, 10**12, 2, 7])


def test_rows_are_listed_and_ranked_by_group():
    members = {group: rows.tolist() for group, rows in members_of(GROUPS)}
    assert members == {2: [1, 4], 7: [0, 2, 5], 10**12: [3]}
    assert rank_within(GROUPS).tolist() == [0, 0, 1, 0, 1, 2]
    assert list(members_of(GROUPS[:0])) == rank_within(GROUPS[:0]).tolist() == []


def test_shuffling_keeps_the_groups_in_order():
    orders = {tuple(shuffled_within(GROUPS, seed)) for seed in range(20)}
    assert len(orders) > 1
    assert all(GROUPS[[*order]].tolist() == sorted(GROUPS) for order in orders)


def test_values_are_found_up_to_and_beyond_both_ends():
    values, ascending = np.arange(10), np.array([2, 3, 7])
    assert values[is_in_sorted(values, ascending)].tolist() == [2, 3, 7]


def test_a_rows_hash_depends_on_the_order_of_its_words_and_not_on_their_width():
    rows = np.array([[1, 2], [2, 1], [1, 2], [0, 0]], np.uint16)
    first, swapped, again, zeros = hashes = hash_rows(rows)
    assert first == again != swapped
    assert zeros == 0
    assert np.array_equal(hashes, hash_rows(rows.astype(np.uint64)))
