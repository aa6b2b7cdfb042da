import numpy as np
import pandas as pd
import pytest
from libraries import needed
from PIL import Image

import bordercase as bc

torch, transformers = needed("torch"), needed("transformers")
from_model = bc.Predictions.from_model
NAME = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
TEXTS = ["A wonderful, moving and altogether lovely film.", "Dull.", "It was a film."]
TINY = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}


@pytest.fixture(scope="module")
def sentiment():
    return transformers.pipeline("text-classification", NAME)


def tiny(task, tokenizer, **options):
    config = transformers.BertConfig(initializer_range=0.5, **TINY, **options)
    model = transformers.BertForSequenceClassification(config).eval()
    return transformers.pipeline(task, model, tokenizer=tokenizer)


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
    assert turned.row(1).predicted == "NEGATIVE"


def test_a_long_text_is_cut_for_the_model_and_kept_whole_as_the_item(sentiment):
    row = from_model(sentiment, ["awful " * 600]).row(0)
    assert (row.predicted, len(row.item.text)) == ("NEGATIVE", 3600)


def test_a_rows_features_do_not_depend_on_the_padding_or_its_neighbours(sentiment):
    together = from_model(sentiment, TEXTS, features="distilbert").features
    alone = from_model(sentiment, TEXTS, features="distilbert", batch_size=1).features
    assert together.shape == (3, 768)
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


def test_a_zero_shot_pipeline_takes_the_classes(sentiment):
    ids = {"contradiction": 0, "entailment": 1}
    pipeline = tiny(
        "zero-shot-classification", sentiment.tokenizer, label2id=ids, id2label=dict(enumerate(ids))
    )
    own = pipeline(TEXTS[0], candidate_labels=["film", "food"])
    row = from_model(pipeline, TEXTS, classes=["film", "food"]).row(0)
    assert row.probabilities == pytest.approx(
        dict(zip(own["labels"], own["scores"], strict=True)), abs=1e-5
    )


def test_one_logit_is_a_binary_model(sentiment):
    pipeline = tiny("text-classification", sentiment.tokenizer, id2label={0: "spam"})
    rows = from_model(pipeline, TEXTS)
    assert rows.classes == ("not spam", "spam")
    assert rows.proba[:, 1] == pytest.approx(
        np.array([e["score"] for e in pipeline(TEXTS)]), abs=1e-5
    )


@pytest.mark.parametrize(
    ("task", "problem", "cause"),
    [
        ("text-classification", "regression", "regression model"),
        ("text-classification", "multi_label_classification", "multi-label model"),
        ("feature-extraction", None, "does not give each input one class"),
    ],
)
def test_other_pipelines_are_refused_by_name(sentiment, task, problem, cause):
    with pytest.raises(bc.InputError, match=cause):
        from_model(tiny(task, sentiment.tokenizer, problem_type=problem), TEXTS)
