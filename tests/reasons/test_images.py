"""An image's parts are patches, which come from the cases in the inputs' own form and scale."""

import numpy as np
import pandas as pd
import pytest
from applicants import Counting, corner_logits, from_logits, pictures, tree_for, viewer
from libraries import needed
from PIL import Image

from bordercase.io.images import IMAGENET
from bordercase.reasons import variant_scorer

NEW = pictures(3, seed=1)
CORNER = "row 1, column 1"


def test_the_one_patch_that_counts_is_the_reason_and_comes_from_a_case(picture_tree):
    explained = picture_tree.explain(NEW, model=viewer)
    for one, before, after in zip(explained, NEW, explained.changed_inputs, strict=True):
        [change] = one.changes
        assert [each["part"] for each in one.reasons if each["weight"]] == [CORNER]
        assert (change["part"], len(one.alternatives)) == (CORNER, 1)
        at = picture_tree.cases.ids.index_of(int(change["to"].removeprefix("case ")))
        before = before.copy()
        before[:4, :4] = np.asarray(picture_tree.cases.row(at).item.image.image())[:4, :4]
        assert np.array_equal(after, before)
    assert "the top left of the image. With 1 of its 49 patches taken" in explained[0].sentence
    assert picture_tree.explain(NEW, model=viewer, fixed=[CORNER])[0].changes is None


BLACK, WHITE = IMAGENET
FORMS = {
    "channels first, 0 to 1": (
        lambda images: np.moveaxis(images, 3, 1) / np.float32(255),
        lambda inputs: np.moveaxis(inputs, 1, 3) * 255,
    ),
    "normalised": (
        lambda images: BLACK + images / 255 * (WHITE - BLACK),
        lambda inputs: (inputs - BLACK) / (WHITE - BLACK) * 255,
    ),
    "flat": (
        lambda images: images.reshape(len(images), -1) / 127.5 - 1,
        lambda inputs: (inputs.reshape(-1, 28, 28, 3) + 1) * 127.5,
    ),
    "a frame of pixels": (
        lambda images: pd.DataFrame(images.reshape(len(images), -1)),
        lambda inputs: inputs.to_numpy().reshape(-1, 28, 28, 3),
    ),
    "arrays": (list, np.array),
    "PIL": (lambda images: [*map(Image.fromarray, images)], np.array),
    "a dict": (lambda images: {"image": images, "age": images[:, 0, 0, 0]}, lambda d: d["image"]),
}


@pytest.mark.parametrize("name", FORMS)
def test_patches_reach_the_model_in_its_own_form(picture_tree, name):
    form, as_bytes = FORMS[name]
    rows = np.clip(NEW[:1] // 4 + np.arange(28, dtype=np.uint8)[:, None], 60, 200)  # no white
    given = form(rows)
    changed = picture_tree.explain(given, model=lambda x: viewer(as_bytes(x))).changed_inputs
    assert type(changed) is type(given)
    expected = picture_tree.explain(rows, model=viewer).changed_inputs
    assert as_bytes(changed) == pytest.approx(expected, abs=0.01)


def test_a_model_that_opens_its_own_files_gets_files(picture_tree, tmp_path):
    def model(paths):
        return viewer([Image.open(path) for path in paths])

    Image.fromarray(NEW[0]).save(path := str(tmp_path / "photo.png"))
    [changed] = picture_tree.explain([path], model=model, max_calls=200).changed_inputs
    assert viewer([changed]).argmax() != model([path]).argmax()
    assert np.array_equal(Image.open(path), NEW[0])


def test_a_module_with_a_data_set():
    torch = needed("torch")

    class Corner(torch.nn.Module):
        def forward(self, images):
            return 8 * (images[:, :, :4, :4].mean(dim=(1, 2, 3)) - 0.5)

    train, new = (torch.tensor(each).permute(0, 3, 1, 2) / 255 for each in (pictures(60), NEW))
    tree = tree_for(Corner(), train)
    changed = tree.explain(torch.utils.data.TensorDataset(new), model=Corner()).changed_inputs
    assert (Corner()(changed) * Corner()(new) < 0).all()
    assert torch.equal(torch.stack(tree.explain(list(new), model=Corner()).changed_inputs), changed)


def test_large_images_of_any_size_go_to_the_model_a_few_at_a_time(picture_tree, monkeypatch):
    monkeypatch.setattr(variant_scorer, "BATCH_BYTES", 10_000_000)
    photos = [np.zeros((*size, 3), np.uint8) for size in [(350, 490), (700, 280)]]
    model = Counting(lambda images: from_logits(corner_logits(images)))
    changed = picture_tree.explain(photos, model=model, max_calls=200).changed_inputs
    assert [each.shape for each in changed] == [each.shape for each in photos]
    assert not changed[0][50:].any()
    assert min(corner_logits(changed)) > 0
    assert model.largest <= 4


def test_a_model_that_scales_a_list_of_images_in_place_leaves_the_inputs_alone(picture_tree):
    def model(images):
        scores = viewer(images)
        for image in images:
            image //= 2
        return scores

    given = [NEW[0].copy()]
    assert picture_tree.explain(given, model=model, max_calls=200)[0].changes
    assert np.array_equal(given[0], NEW[0])
