"""A text's parts are its words, which are left out or borrowed."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from applicants import Counting, applicants, critic, from_logits, reviews, tree_for
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import bordercase as bc
from bordercase.reasons.words import split_text


def test_only_words_that_count_have_weight_and_one_is_left_out(review_tree):
    one = review_tree.explain(["The plot was Awful, awful and rather good!"], model=critic)[0]
    weights = {each["part"]: each["weight"] for each in one.reasons}
    assert weights.pop("Awful") == pytest.approx(3, abs=1e-4)
    assert weights.pop("good") < 0
    assert weights == dict.fromkeys(["The", "plot", "was", "and", "rather"], 0)
    assert one.changes == [{"part": "Awful", "from": "Awful", "to": None}]
    assert one.changed_inputs == ["The plot was, and rather good!"]
    assert one.sentence.endswith("the word “Awful”. Without “Awful”, the model would say “good”.")


def test_a_word_is_borrowed_where_leaving_out_cannot_help(review_tree):
    one = review_tree.explain(["The film."], model=critic, fixed=["AWFUL"])[0]
    [change] = one.changes
    assert (change["from"], change["to"].lower()) == (None, "dull")
    assert one.changed_inputs == [f"The film {change['to']}."]


def test_a_text_is_never_emptied_and_a_fixed_word_stays(review_tree):
    [changed] = review_tree.explain(["awful"], model=critic).changed_inputs
    assert critic([changed])[0, 1] > 0.5
    assert review_tree.explain(["dull"], model=critic, fixed="dull").changed_inputs[0].lower() == (
        "dull lovely"
    )


@pytest.mark.parametrize("form", [np.array, pd.Series, pl.Series, tuple])
def test_texts_come_back_in_their_container(review_tree, form):
    texts = reviews(5, seed=1)
    changed = review_tree.explain(form(texts), model=critic).changed_inputs
    assert type(changed) is type(form(texts))
    assert list(changed) == review_tree.explain(texts, model=critic).changed_inputs


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don't pay $1,200.50, naïve e-mail", ["Don't", "pay", "1,200.50", "naïve", "e", "mail"]),
        ("यह फ़िल्म अच्छी है।", ["यह", "फ़िल्म", "अच्छी", "है"]),
        ("很好 ok👍", ["很", "好", "ok", "👍"]),
        ("فيلم جَميل", ["فيلم", "جَميل"]),
    ],
)
def test_words_are_found_in_any_script(text, words):
    assert split_text(text).words == words


def test_the_deciding_word_of_a_long_text_is_found_within_the_limit(review_tree):
    words = [f"w{number}" for number in range(5000)]
    text, model = " ".join([*words[:3210], "awful", *words[3210:]]), Counting(critic)
    explained = review_tree.explain([text], model=model, max_calls=300)
    model.rows = 0
    assert explained[0].reasons[0] == {"part": "awful", "weight": pytest.approx(3, abs=1e-4)}
    assert explained.changed_inputs == [" ".join(words)]
    assert model.rows <= 300


def test_a_table_with_a_text_column_has_fields_and_words(tmp_path):
    def model(table):
        odds = np.log(critic(table["review"].tolist()))
        return from_logits(odds[:, 1] - odds[:, 0] + (table["age"] - 50.5) / 10)

    table = applicants(200)[["age"]].assign(review=reviews(200))
    table.assign(p_good=model(table)[:, 1]).to_csv(tmp_path / "rows.csv", index=False)
    options = {"classes": ["bad", "good"], "show": "age", "text_column": "review"}
    tree = bc.build_tree(bc.read_predictions(tmp_path / "rows.csv", **options))
    one = tree.explain(pd.DataFrame({"age": [55], "review": "A dull film"}), model=model)[0]
    assert [way["changes"] for way in one.alternatives][:2] == [
        [{"part": "age", "from": 55, "to": 64}],
        [{"part": "dull", "from": "dull", "to": None}],
    ]


def test_a_pipeline_that_picks_its_text_from_a_frame():
    table = pd.DataFrame({"review": reviews(200), "shop": "x"})
    columns = make_column_transformer((TfidfVectorizer(), "review"))
    model = make_pipeline(columns, LogisticRegression(C=50))
    model.fit(table, critic(reviews(200)).argmax(axis=1))
    tree, new = tree_for(model, table, items=table["review"]), table[:6]
    with pytest.raises(bc.InputError, match="2 columns could hold them"):
        tree.explain(new, model=model)
    changed = tree.explain(new, model=model, items=new["review"]).changed_inputs
    assert (model.predict(changed) != model.predict(new)).all()


def test_tokens_cannot_be_changed_as_words(review_tree):
    with pytest.raises(bc.InputError, match="pass the texts themselves"):
        review_tree.explain(
            np.ones((2, 9), int), model=lambda ids: from_logits(ids[:, 0]), items=["a", "b"]
        )


def test_a_fixed_number_keeps_its_comma():
    def model(texts):
        return from_logits([3 * ("1,200" in text) - 1 for text in texts])

    tree = tree_for(model, [f"Pay {amount} now" for amount in ["1,200", "12", "200"] * 5])
    assert tree.explain(["Send 1,200"], model=model).changed_inputs == ["Send"]
    assert tree.explain(["Send 1,200"], model=model, fixed="1,200")[0].changes is None


def test_no_texts_have_no_changes(review_tree):
    assert review_tree.explain(["awful"], model=critic)[:0].changed_inputs == []
