"""Each class is judged against its own size."""

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import precision_recall_fscore_support

from bordercase.change.by_class import compare_classes
from bordercase.change.significance import paired_tests


def account(*groups, **options):
    """From groups of (rows, label, old class, new class)."""
    counts, *codes = np.transpose(groups)
    return compare_classes(*(np.repeat(each, counts) for each in codes), "abc", **options)


def test_the_rates_are_those_of_scikit_learn_over_the_labelled_rows():
    labels, old, new = np.random.default_rng(0).integers(-1, 3, (3, 900))
    found, known = compare_classes(labels, old, new, "abc"), labels >= 0
    for side, answers in {"old": old, "new": new}.items():
        precision, recall, _, rows = precision_recall_fscore_support(
            labels[known], answers[known], labels=range(3)
        )
        assert [getattr(each, f"{side}_recall") for each in found] == pytest.approx(recall)
        assert [getattr(each, f"{side}_precision") for each in found] == pytest.approx(precision)
        assert [each.rows for each in found] == rows.tolist()


def test_a_rare_class_that_is_lost_is_worse():
    normal, rare, unused = account((50_000, 0, 0, 0), (12, 1, 1, 0))
    assert (rare.verdict, rare.old_recall, rare.new_recall, rare.broken) == ("worse", 1, 0, 12)
    assert (rare.new_precision, unused.old_recall) == (None, None)
    assert normal.verdict == unused.verdict == "no clear change"


def test_a_flood_of_false_alarms_is_worse_by_precision():
    _, rare, _ = account((50_000, 0, 0, 0), (40, 1, 1, 1), (45, 0, 0, 1))
    assert (rare.verdict, rare.measure) == ("worse", "precision")


def test_precision_may_pay_for_recall():
    _, rare, _ = account((50_000, 0, 0, 0), (200, 1, 1, 1), (200, 1, 0, 1), (150, 0, 0, 1))
    assert rare.precision_p_value < 0.01
    assert rare.verdict == "better"


def test_a_repair_may_cost_the_common_class_what_the_costs_allow():
    rows = (9000, 0, 0, 0), (1000, 0, 0, 1), (180, 1, 0, 1), (20, 1, 0, 0)
    assert account(*rows)[0].verdict == "worse"
    common = account(*rows, costs=np.array([1.0, 19, 1]))[0]
    assert (common.verdict != "worse", common.traded) == (True, True)


def test_fewer_false_alarms_do_not_excuse_missing_half_of_a_rare_class():
    assert (
        account((9000, 0, 0, 0), (90, 0, 1, 0), (40, 1, 1, 0), (40, 1, 1, 1))[1].verdict == "worse"
    )


def test_equal_weights_give_the_exact_sign_test_and_a_unit_votes_once():
    losses = np.repeat([3.0, -3.0], [14, 4])
    expected = pytest.approx([binomtest(4, 18).pvalue, 1])
    assert paired_tests(np.zeros(18, int), losses, None, 2).p_values == expected
    units = np.tile(np.arange(18), 5)
    assert paired_tests(np.zeros(90, int), np.tile(losses, 5), units, 2).p_values == expected


@pytest.mark.parametrize("dear", [0.02, 0.2])
def test_unequal_weights_raise_no_more_alarms_than_the_level_allows(dear):
    rng, sets = np.random.default_rng(0), np.repeat(np.arange(4000), 100)
    losses = rng.choice([1, 20], len(sets), p=[1 - dear, dear]) * rng.choice([-1, 1], len(sets))
    assert np.mean(paired_tests(sets, losses, None, 4000).p_values < 0.01) < 0.012
