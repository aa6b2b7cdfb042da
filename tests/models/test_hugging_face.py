import numpy as np
import pandas as pd
import pytest
from libraries import needed
from PIL import Image

import bordercase as bc

torch, transformers = needed("torch"), needed("transformers")
from_model = bc.Predictions.from_model
TEXTS = ["A wonderful, moving and altogether lovely film.", "Dull.", "It was a film."]
TINY = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}


WORDS = ["a", "wonderful", "moving", "and", "lovely", "film", "dull", "it", "was", "awful", "food"]
SENTIMENTS = {0: "NEGATIVE", 1: "POSITIVE"}


def tiny(task="text-classification", family="Bert", tokenizer=None, pipeline=None, **config):
    """A pipeline of a small model with random weights. `tokenizer` and `pipeline` are options."""
    torch.manual_seed(0)
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    words = {word: number for number, word in enumerate(vocabulary)}
    config = getattr(transformers, f"{family}Config")(
        vocab_size=len(words), initializer_range=1.0, pad_token_id=0, **TINY, **config
    )
    model = transformers.AutoModelForSequenceClassification.from_config(config).eval()
    tokenizer = transformers.BertTokenizer(words, **tokenizer or {})
    return transformers.pipeline(task, model, tokenizer=tokenizer, **pipeline or {})


@pytest.fixture(scope="module")
def sentiment():
    return tiny(id2label=SENTIMENTS)


@pytest.fixture(scope="module")
def reviews():
    random = np.random.default_rng(0)
    return [" ".join(random.choice(WORDS, length)) for length in random.integers(1, 9, 40)]


def test_a_pipeline_gives_every_class_its_own_score(sentiment):
    rows = from_model(sentiment, pd.Series(TEXTS, index=list("abc")))
    assert rows.classes == ("NEGATIVE", "POSITIVE")
    for n, text in enumerate(TEXTS):
        own = {each["label"]: each["score"] for each in sentiment(text, top_k=None)}
        assert rows.row(n).probabilities == pytest.approx(own, abs=1e-4)
    assert (rows.row(1).id, rows.row(1).item.text) == ("b", "Dull.")
    called = from_model(lambda texts: sentiment(texts, top_k=None), TEXTS)
    assert called.proba == pytest.approx(rows.proba, abs=1e-4)
    turned = from_model(sentiment, TEXTS, classes=["POSITIVE", "NEGATIVE"])
    assert turned.row(1).predicted == sentiment(TEXTS[1])[0]["label"]
    assert turned.proba == pytest.approx(rows.proba[:, ::-1])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tokenizer": {"padding_side": "left"}},
        {"tokenizer": {"model_input_names": ["input_ids"]}},
        {"tokenizer": {"pad_token": None}},
        {"family": "ConvBert", "embedding_size": 8},  # it mixes padding in despite the mask
    ],
)
def test_a_text_is_scored_among_others_as_it_is_alone(reviews, options):
    pipeline = tiny(**options)
    rows = from_model(pipeline, reviews)
    for n, [own] in enumerate(map(pipeline, reviews)):
        assert rows.row(n).predicted == own["label"]
        assert rows.row(n).probabilities[own["label"]] == pytest.approx(own["score"], abs=1e-4)


def test_the_pipelines_own_label_is_the_class(sentiment, reviews):
    cut_off = np.quantile(from_model(sentiment, reviews).proba[:, 1], [0.2, 0.8])
    cut_off = cut_off[abs(cut_off - 0.5).argmax()]

    class Cautious(transformers.TextClassificationPipeline):
        def postprocess(self, outputs):
            positive = outputs["logits"].softmax(1)[0, 1].item()
            return {"label": SENTIMENTS[positive > cut_off], "score": positive}

    pipeline = Cautious(model=sentiment.model, tokenizer=sentiment.tokenizer)
    expected, rows = [each["label"] for each in pipeline(reviews)], from_model(pipeline, reviews)
    assert rows.predicted.to_list() == expected
    assert expected != [each["label"] for each in sentiment(reviews)]


def test_a_long_text_is_cut_for_the_model_and_kept_whole_as_the_item(sentiment):
    row = from_model(sentiment, ["awful " * 600]).row(0)
    [own] = sentiment("awful " * 508)
    assert (row.predicted, len(row.item.text)) == (own["label"], 3600)
    assert row.probabilities[own["label"]] == pytest.approx(own["score"], abs=1e-5)


def test_a_rows_features_do_not_depend_on_the_padding_or_its_neighbours(sentiment):
    together = from_model(sentiment, TEXTS, features="bert").features
    assert len(from_model(sentiment, TEXTS, features=True).features) == len(TEXTS)
    alone = from_model(sentiment, TEXTS, features="bert", batch_size=1).features
    assert together.shape == (3, 8)
    assert together == pytest.approx(alone, abs=1e-4)


def test_the_bare_model_takes_tokens_and_a_data_set_of_dicts(sentiment):
    tokens = sentiment.tokenizer(TEXTS, padding=True, return_tensors="pt")
    expected = from_model(sentiment, TEXTS).proba
    assert from_model(sentiment.model, tokens).proba == pytest.approx(expected, abs=1e-4)
    records = [{**sentiment.tokenizer(text), "label": n % 2} for n, text in enumerate(TEXTS)]
    collate = transformers.DataCollatorWithPadding(sentiment.tokenizer)
    rows = from_model(sentiment.model, torch.utils.data.DataLoader(records, 2, collate_fn=collate))
    assert rows.proba == pytest.approx(expected, abs=1e-4)
    assert rows.labels.to_list() == ["NEGATIVE", "POSITIVE", "NEGATIVE"]
    with pytest.raises(bc.InputError, match="pass its pipeline"):
        from_model(sentiment.model, TEXTS)


def test_an_image_pipeline_scores_all_classes_though_two_share_a_name():
    names = dict(enumerate(["crane", "crane", *"abcde"]))
    config = transformers.ViTConfig(image_size=8, patch_size=4, id2label=names, **TINY)
    processor = transformers.ViTImageProcessor(size={"height": 8, "width": 8})
    model = transformers.ViTForImageClassification(config).eval()
    pipeline = transformers.pipeline("image-classification", model, image_processor=processor)
    images = [Image.new("RGB", (9, 9), colour) for colour in ("red", "blue")]
    rows = from_model(pipeline, images)
    expected = model(**processor(images, return_tensors="pt")).logits.softmax(1).detach().numpy()
    assert rows.proba == pytest.approx(expected, abs=1e-5)
    assert rows.classes[:3] == ("crane (0)", "crane (1)", "a")
    assert (rows.items.kinds, model.config.id2label) == (["images"], names)


def test_a_zero_shot_pipeline_takes_the_classes():
    ids = {"contradiction": 0, "entailment": 1}
    pipeline = tiny(
        "zero-shot-classification",
        tokenizer={"padding_side": "left"},
        label2id=ids,
        id2label=dict(enumerate(ids)),
    )
    own = pipeline(TEXTS[1], candidate_labels=["food", "a film"])
    row = from_model(pipeline, TEXTS, classes=["food", "a film"]).row(1)
    assert row.predicted == own["labels"][0]
    assert row.probabilities == pytest.approx(
        dict(zip(own["labels"], own["scores"], strict=True)), abs=1e-5
    )


def test_one_logit_is_a_binary_model():
    pipeline = tiny(id2label={0: "spam"})
    rows = from_model(pipeline, TEXTS)
    assert rows.classes == ("not spam", "spam")
    assert rows.proba[:, 1] == pytest.approx(
        np.array([e["score"] for e in pipeline(TEXTS)]), abs=1e-5
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"problem_type": "regression"}, "regression model"),
        ({"problem_type": "multi_label_classification"}, "multi-label model"),
        ({"pipeline": {"function_to_apply": "sigmoid"}}, "multi-label model"),
        (
            {"task": "zero-shot-classification", "pipeline": {"multi_label": True}},
            "multi-label model",
        ),
        ({"task": "feature-extraction"}, "does not give each input one class"),
    ],
)
def test_other_pipelines_are_refused_by_name(options, cause):
    with pytest.raises(bc.InputError, match=cause):
        from_model(tiny(**options), TEXTS, classes=["a", "b"])


@pytest.mark.usefixtures("short_search")
def test_a_pipeline_is_asked_what_would_change_its_label(sentiment, reviews):
    tree = bc.build_tree(from_model(sentiment, reviews))
    explained = tree.explain(reviews[:1], model=sentiment, max_calls=100)
    [before], [after] = sentiment(reviews[:1]), sentiment(explained.changed_inputs)
    assert explained[0].becomes == after["label"] != before["label"]
