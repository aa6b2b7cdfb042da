"""Without the model, a row's fields are set beside its cases' as differences, and not reasons."""

import numpy as np

import bordercase as bc
from bordercase.report.searchable_rows import searchable_rows
from bordercase.report.terminal import for_terminal
from bordercase.tree.differences import EQUALS_RIVAL

NAMES = ["both", "rival's", "neither", "support's"]
CASES = dict(zip(NAMES, [["a", "a"], ["b", "a"], ["b", "c"], ["a", "c"]], strict=True))


def explained(*rows):
    tree = bc.build_tree(bc.Predictions([[0.9, 0.1], [0.1, 0.9]], items=CASES), method="plain")
    items = dict(zip(NAMES, map(list, zip(*rows, strict=True)), strict=True))
    return tree.explain(bc.Predictions([[0.8, 0.2]] * len(rows), items=items))


def test_fields_in_which_a_row_sides_with_its_support_come_first():
    [one] = explained("aaaa")
    assert [field.name for field in one.fields] == ["support's", "neither", "rival's", "both"]
    assert one.fields[0].differs == (False, True)
    assert "These are differences, not reasons" in one.to_html()
    assert "These are differences, not reasons" in for_terminal(one)
    assert EQUALS_RIVAL not in one.sentence


def test_a_row_that_equals_its_rival_is_not_accounted_for_by_its_fields():
    [one] = explained("aacc")
    assert EQUALS_RIVAL in one.sentence
    assert EQUALS_RIVAL in one.to_html()


def test_a_row_equals_its_rival_however_the_values_are_spelt():
    cases = {"a": ["x", "true"], "b": ["1", "2"], "c": [1, 2]}
    tree = bc.build_tree(bc.Predictions([[0.9, 0.1], [0.1, 0.9]], items=cases), method="plain")
    rows = bc.Predictions([[0.8, 0.2]], items={"a": [" TRUE"], "b": ["2.0"], "c": [2.0]})
    assert EQUALS_RIVAL in tree.explain(rows)[0].sentence


def test_the_rows_that_a_page_draws_later_say_the_same():
    batch = explained("aaaa", "aaaa", "aacc", "zbcq", "abba")
    data = searchable_rows(batch, np.arange(1), 10**6).data
    for line in data["rows"][1:]:
        one = batch.by_id(line[0][0])
        assert [NAMES[at] for at in line[-1]] == [field.name for field in one.fields]
        assert [data["words"][at] for at in line[-2]] == one.caveats
    assert len(data["rows"]) == 5
