from html import unescape

import numpy as np
import pytest
from matplotlib.figure import Figure

import bordercase as bc
from bordercase.reasons.sentences import value_in_words
from bordercase.report.terminal import for_terminal
from bordercase.report.tree_quality import rounded_share
from bordercase.report.wording import contested_rule, field_text, short_name


def views(result):
    """The words of its page, its terminal view and its figure."""
    figure = " ".join(text.get_text() for text in result.plot(Figure()).texts)
    return unescape(result.to_html()), " ".join(for_terminal(result).split()), figure


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (0.1 + 0.2, "0.3"),
        (float(np.float32(0.1)), "0.1"),
        ("0.30000000000000004", "0.3"),
        (1 / 3, "0.3333333"),
        (123456789.129, "123456789.13"),
        (2.5e-9, "2.5e-09"),
        (12345678901234567890, "12345678901234567890"),
        ("900.00", "900.00"),
        ("007", "007"),
    ],
)
def test_long_decimals_are_rounded_and_nothing_else_is(value, shown):
    assert field_text(value) == shown


def test_no_view_prints_a_decimals_noise():
    rows = bc.Predictions(np.array([0.4, 0.6]), items={"rate": np.float32([0.1, 0.7])})
    tree = bc.build_tree(rows, method="plain")
    for result in (tree, tree.explain(rows)[0], tree.boundary(0, 1)):
        assert not [view for view in views(result) if "0.1000000" in view or "0.699999" in view]


@pytest.mark.parametrize("letters", [8, 14, 30])
def test_shortened_names_stay_apart(letters):
    names = [f"customer_request_{n}_about_the_card" for n in ("new", "old", "lost")]
    names += ["a_very_long_name_1", "a_very_long_name_2", "a_very_long_name", "short"]
    short = [short_name(name, names, letters) for name in names]
    assert len(set(short)) == len(names)
    assert max(map(len, short)) <= letters


def test_a_figure_tells_classes_with_a_common_prefix_apart():
    names = [f"customer_support_request_about_the_{name}" for name in ("cat", "dog")]
    tree = bc.build_tree(bc.Predictions(np.array([0.4, 0.6]), names, items=["a", "b"]))
    captions = [t.get_text() for t in tree.plot(Figure()).texts if t.get_text().startswith("60%")]
    assert [caption[-4:-1] for caption in sorted(captions)] == ["cat", "dog"]


def test_every_view_names_the_threshold_where_a_class_is_not_the_likeliest():
    rows = bc.Predictions(np.array([0.65, 0.75]), ["decline", "approve"], threshold=0.7)
    tree = bc.build_tree(rows, method="plain")
    for result in (tree, tree.explain(rows)[1], tree.boundary("decline", "approve")):
        page, terminal, figure = views(result)
        assert "65% for “<bdi>approve</bdi>” is under the threshold of 70%" in page
        assert "65% for “approve” is under the threshold of 70%" in terminal
        assert "threshold 70%" in figure


def test_the_range_that_is_called_contested_is_the_true_one():
    shares = np.array([0.43, 0.45, 0.87, 0.89])
    rows = bc.Predictions(shares, ["no", "yes"], threshold=0.7)
    assert "between 44% and 88%" in contested_rule(rows)
    assert bc.build_tree(rows).explain(rows).contested.tolist() == [False, True, True, False]


@pytest.mark.parametrize("value", [0.1 + 0.2, 1 / 3, 123456.78, 1234567.25, 1.304e23])
def test_a_sentence_and_a_table_give_a_value_the_same_digits(value):
    assert value_in_words(value) == field_text(value)


@pytest.mark.parametrize("value", [None, 94110, 12612.0, 1250000.5])
def test_a_sentence_and_a_table_spell_a_value_alike(value):
    assert value_in_words(value) == field_text(value)


@pytest.mark.parametrize(("share", "text"), [(0.96, "96%"), (0.995, "99.5%"), (1.0, "100%")])
def test_a_rounded_share_has_no_idle_decimals(share, text):
    assert rounded_share(share) == text
