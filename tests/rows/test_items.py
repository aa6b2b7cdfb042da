import numpy as np
import pandas as pd
import pytest
from PIL import Image

import bordercase as bc
from bordercase.io import images

COLOUR = np.random.default_rng(0).integers(256, size=(6, 5, 3), dtype=np.uint8)
COLOUR[0, 0], COLOUR[0, 1] = 0, 255
GREY = COLOUR[:, :, 0]


def item_of(items):
    return bc.Predictions([[0.9, 0.1]], items=items, ids=["first"]).row(0).item


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        (COLOUR, COLOUR),
        (COLOUR / 255, COLOUR),
        (COLOUR.astype(float), COLOUR),
        ((COLOUR - 120.0) / 60, COLOUR),
        (COLOUR.transpose(2, 0, 1), COLOUR),
        (GREY[None], GREY),
        (GREY[:, :, None] / np.float32(255), GREY),
        (GREY.astype(np.uint16) * 257, GREY),
        (Image.fromarray(COLOUR), COLOUR),
        (Image.fromarray(GREY).convert("P"), np.dstack([GREY] * 3)),
    ],
)
def test_every_form_of_an_image_gives_the_same_picture(image, expected):
    np.testing.assert_array_equal(item_of([image]).image.image(), expected)


def test_a_file_is_turned_upright_made_small_and_stripped(tmp_path):
    exif = Image.Exif()
    exif[0x0112], exif[0x010E] = 6, "taken at home"
    Image.new("RGB", (2000, 1000), "red").save(tmp_path / "photo.jpg", exif=exif, comment="at home")
    picture = item_of([str(tmp_path / "photo.jpg")]).image
    assert (picture.width, picture.height) == (128, 256)
    assert picture.image().info == {}


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gone.png", "No such file"),
        ("text.png", "not an image"),
        ("cut.png", "truncated"),
        ("huge.png", "pixels"),
    ],
)
def test_a_bad_image_file_names_its_row(tmp_path, monkeypatch, name, cause):
    monkeypatch.setattr(images, "MAX_PIXELS", 10_000)
    (tmp_path / "text.png").write_text("no image")
    Image.new("L", (101, 100)).save(tmp_path / "huge.png")
    Image.fromarray(COLOUR).save(tmp_path / "cut.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "cut.png").read_bytes()[:80])
    with pytest.raises(bc.InputError, match=f"{name}' of row 'first'.*{cause}"):
        item_of([tmp_path / name])


def test_files_are_opened_only_for_the_rows_that_are_shown(tmp_path):
    Image.fromarray(COLOUR).save(tmp_path / "a.png")
    rows = bc.Predictions([0.1, 0.9], items=[tmp_path / "a.png", tmp_path / "gone.png"])
    assert rows.row(0).item.image.height == 6


def test_strings_are_texts_and_frames_or_dicts_are_fields():
    assert item_of(np.array(["see cat.png here"])).text == "see cat.png here"
    fields = {"age": 7, "town": None}
    assert item_of(pd.DataFrame([fields])).fields == item_of([fields]).fields == fields


def test_one_odd_suffix_does_not_turn_paths_into_texts():
    assert bc.Predictions([0.1] * 3, items=["a.png", "b.JPG", "c.raw"]).items.kinds == ["images"]


@pytest.mark.parametrize("copies", [1, 50])
@pytest.mark.parametrize(
    ("cells", "dtype"),
    [
        (["b", None, "é", "b"], "category"),
        ([7, None, 2**60 + 1, 7], pd.CategoricalDtype([2**60 + 1, 7, 8])),
        (["b", None, "é", ""], "string[python]"),
        (["b", None, "é", ""], "string[pyarrow]"),
        ([0.1, None, 2.5, 0.1], "float32"),
        ([None] * 4, "category"),
    ],
)
def test_a_pandas_column_keeps_its_values_whether_it_is_short_or_long(cells, dtype, copies):
    frame = pd.DataFrame({"x": pd.Series(cells * copies, dtype=object).astype(dtype)})
    rows = bc.Predictions([0.1] * len(frame), items=frame)
    assert rows.items.fields["x"].to_list() == cells * copies


def test_fields_keep_their_values():
    frame = pd.DataFrame(
        {"n": pd.array([2**60 + 1, None]), "day": pd.to_datetime(["2020-02-23"] * 2)}
    )
    rows = bc.Predictions([0.1, 0.9], items=frame)
    assert rows.row(0).item.fields == {"n": 2**60 + 1, "day": "2020-02-23 00:00:00"}
    rows = bc.Predictions([0.1] * 3, items=[{"a": 1}, np.nan, {"b": [1, 2]}])
    assert rows.row(2).item.fields == {"a": None, "b": "[1, 2]"}


@pytest.mark.parametrize(
    ("mean", "std"),
    [
        ([0], [1]),
        ([0], [1 / 255]),
        ([0], [1 / 16]),
        ([0.5], [0.5]),
        ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
        ([0.6, 0.4, 0.2], [0.1, 0.2, 0.3]),
    ],
)
@pytest.mark.parametrize("form", [np.asarray, list])
def test_a_dull_image_stays_dull_beside_the_others_of_its_set(mean, std, form):
    pixels = np.stack([COLOUR, COLOUR // 16 + 20])
    normalised = ((pixels / 255 - mean) / std).transpose(0, 3, 1, 2)
    rows = bc.Predictions([0.1, 0.9], items=form(normalised))[1:]
    np.testing.assert_array_equal(rows.row(0).item.image.image(), pixels[1])


@pytest.mark.parametrize("names", [["a", "a"], [1, "1"]])
def test_two_fields_of_one_name_are_refused_so_that_neither_is_lost(names):
    with pytest.raises(bc.InputError, match="Two fields are named"):
        item_of(pd.DataFrame([[1, 2]], columns=names))


def test_a_field_with_an_empty_name_keeps_it():
    assert item_of({"": [1], "column_0": [2]}).fields == {"": 1, "column_0": 2}
