import numpy as np
import pytest
from PIL import Image, ImageDraw

import bordercase as bc
from bordercase.rows.items import Items
from bordercase.rows.likeness import embed, likeness_kinds


def points_of(items, kind):
    return embed(bc.Predictions(np.full((len(items), 2), 0.5), items=items), kind)


def drawn(shape, size=(64, 64), ink="red", shift=0.0, mode="RGB", paper="white"):
    image = Image.new(mode, size, paper)
    box = [(share + shift) * side for share in (0.25, 0.75) for side in size]
    getattr(ImageDraw.Draw(image), shape)(box, fill=ink)
    return image


@pytest.mark.parametrize("size", [(12, 12), (40, 90), (900, 700)])
def test_an_image_is_most_like_its_own_shape_and_colour_at_any_size(size):
    others = [
        drawn(shape, ink=ink) for shape in ("ellipse", "rectangle") for ink in ("red", "blue")
    ]
    points = points_of([drawn("ellipse", size, "blue", 0.02), *others], "images")
    assert np.linalg.norm(points, axis=1) == pytest.approx(1)
    assert (points[1:] @ points[0]).argmax() == 1


def test_ink_on_a_transparent_ground_is_seen():
    shapes = [("ellipse", 0.02), ("ellipse", 0), ("rectangle", 0)]
    clear = {"ink": "black", "mode": "RGBA", "paper": (0, 0, 0, 0)}
    points = points_of([drawn(shape, shift=by, **clear) for shape, by in shapes], "images")
    assert points[0] @ points[1] > points[0] @ points[2] + 0.05


@pytest.mark.parametrize("shape", [(9, 9), (30, 20, 3), (3, 30, 20), (8, 8, 4), (300, 280, 3)])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_stored_picture_has_the_point_of_its_row(shape, dtype):
    pixels = np.random.default_rng(0).integers(256, size=(3, *shape)).astype(dtype)
    rows = bc.Predictions(np.full((3, 2), 0.5), items=pixels)
    stored = rows.replace(items=Items.of([rows.row(n).item for n in range(3)]))
    assert np.array_equal(embed(stored, "images"), embed(rows, "images"))
    assert np.array_equal(embed(rows[1], "images")[0], embed(rows, "images")[1])


def test_an_image_has_one_point_whatever_stands_beside_it():
    grey, red = drawn("ellipse", mode="L", ink="black"), drawn("ellipse")
    assert np.array_equal(points_of([grey], "images")[0], points_of([grey, red], "images")[0])


def test_a_missing_or_unreadable_item_has_no_point(tmp_path):
    (tmp_path / "bad.png").write_text("no image")
    drawn("ellipse").save(tmp_path / "good.png")
    files = [str(tmp_path / name) for name in ("good.png", "bad.png", "gone.png")]
    assert points_of([*files, None], "images").any(axis=1).tolist() == [True, False, False, False]
    assert points_of(["a", None, "", " ?! "], "texts").any(axis=1).tolist() == [True] + [False] * 3


@pytest.mark.parametrize(
    "texts",
    [
        ["My CARDS never arived!", "the card has not arrived", "what is the exchange rate"],
        ["где моя посылка", "посылку не доставили", "хочу сменить пароль"],
        ["我的银行卡丢了", "银行卡被偷了怎么办", "今天汇率是多少"],
        ["أين بطاقتي الجديدة", "لم تصل بطاقتي", "ما سعر الصرف"],
        ["บัตรเครดิตของฉันหาย", "ทำบัตรเครดิตหายต้องทำอย่างไร", "อัตราแลกเปลี่ยนวันนี้"],
        ["🎂🎉", "🎉🎉 🎂", "🚗🔧"],
    ],
)
def test_texts_that_share_words_are_alike_in_any_script(texts):
    row, alike, other = points_of(texts, "texts")
    assert row @ alike > max(row @ other, 0) + 0.08
    assert np.array_equal(points_of(texts[1:], "texts")[0], alike)


def test_features_come_before_items():
    rows = bc.Predictions(np.full((2, 2), 0.5), items=["a", "b"], features=[[3, 4], [0, 2]])
    assert likeness_kinds(rows.schema) == ("features", "texts")
    assert embed(rows, "features") == pytest.approx(np.array([[0.6, 0.8], [0, 1]]))
