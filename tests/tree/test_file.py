import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import samples
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

import bordercase as bc
from bordercase.schema.options import ColumnOptions
from bordercase.tree import file_format
from bordercase.tree.file_format import TREE_FILE

FILES = Path(__file__).parents[1] / "files"


@pytest.fixture(scope="module")
def reload(tmp_path_factory):
    path = tmp_path_factory.mktemp("trees") / "model.cases"

    def load(packed):
        path.write_bytes(packed)
        return bc.load_tree(path)

    return load


def members_of(packed):
    with zipfile.ZipFile(io.BytesIO(packed)) as opened:
        return {name: opened.read(name) for name in opened.namelist()}


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as opened:
        for name, data in members.items():
            opened.writestr(name, data)
    return buffer.getvalue()


@given(samples.awkward_scores(30), st.sampled_from(["scores", "features", "fields"]), st.data())
def test_save_and_load_change_nothing(reload, scores, space, data):
    count = len(scores)
    cells = st.one_of(st.none(), st.text(max_size=4), st.integers(), st.booleans())
    column = st.lists(cells | st.floats(), min_size=count, max_size=count)
    # Labels of many different fractions would be refused as measurements.
    few_floats = st.sampled_from(data.draw(st.lists(st.floats(), min_size=1, max_size=3)))
    labels = st.lists(cells | few_floats, min_size=count, max_size=count)
    items = {"a": data.draw(column), "b": np.arange(count) / 7}
    if space != "fields":
        items = data.draw(st.sampled_from([None, items, samples.images(count), ["é\n"] * count]))
    rows = bc.Predictions(
        scores,
        labels=data.draw(labels),
        ids=data.draw(st.none() | st.lists(st.text(), min_size=count, max_size=count, unique=True)),
        items=items,
        features=samples.model(count)[2],
        threshold=0.3 if scores.shape[1] == 2 else None,
    )
    tree = bc.build_tree(rows, space=space, method="plain")
    loaded = reload(tree.to_bytes())
    assert loaded.to_bytes() == tree.to_bytes()
    assert loaded.summary() == tree.summary()
    assert loaded.explain(rows).to_polars().equals(tree.explain(rows).to_polars())


@pytest.mark.parametrize("space", ["scores", "features", "fields"])
def test_the_file_and_the_page_hold_nothing_of_any_other_row(tmp_path, space):
    rows = samples.rows(120)
    note = PngImagePlugin.PngInfo()
    note.add_text("Author", "private metadata")
    (tmp_path / "private").mkdir()
    for n, pixels in enumerate(samples.images(120)):
        Image.fromarray(pixels).save(tmp_path / "private" / f"{n}.png", pnginfo=note)
    marks = {name: [f"{name}<{n}>" for n in range(120)] for name in ("text", "town", "secret")}
    table = samples.score_table(rows).with_columns(
        **{name: np.array(values) for name, values in marks.items()},
        image=np.array([f"private/{n}.png" for n in range(120)]),
        features=rows.features.astype(np.float32),
    )
    table.write_parquet(tmp_path / "private.parquet")
    read = bc.read_predictions(tmp_path / "private.parquet", show="town")
    tree = bc.build_tree(read, space=space)

    members = members_of(tree.to_bytes())
    held = (
        b"".join(members.values())
        + tree.to_html().replace("&lt;", "<").replace("&gt;", ">").encode()
    )
    assert b"private" not in held
    assert b"secret" not in held
    for n in range(120):
        row = read.row(n)
        traces = [row.id.encode(), marks["text"][n].encode(), marks["town"][n].encode()]
        traces += [read.proba[n].tobytes(), row.item.image.png]
        assert [trace in held for trace in traces] == [row.id in tree.cases.ids] * 5
    assert ("features.f32" in members) == (space == "features")


def test_the_summary_lists_all_that_the_file_holds(train):
    tree = bc.build_tree(samples.rows(60, items=samples.images(60)), space="features")
    members, summary = members_of(tree.to_bytes()), tree.summary()
    manifest = json.loads(members["tree.json"])
    assert set(manifest) - set(summary) == {"format"}
    for name in ("scores", "features"):
        listed = np.array([case[name] for case in summary["contents"]], "<f4")
        assert listed.tobytes() == members[f"{name}.f32"]
    assert len(members) == 3 + sum("image" in case for case in summary["contents"])


@pytest.fixture(scope="module")
def small():
    return bc.build_tree(bc.Predictions(np.eye(3), items=samples.images(3)))


def test_a_file_cut_anywhere_is_refused(reload, small):
    packed = small.to_bytes()
    for length in range(len(packed)):
        with pytest.raises(bc.InputError, match=r"cut short|altered"):
            reload(packed[:length])


def test_a_change_to_any_byte_is_refused(reload, small):
    packed = small.to_bytes()
    for at in range(len(packed)):
        with pytest.raises(bc.InputError, match=r"model\.cases: "):
            reload(packed[:at] + bytes([packed[at] ^ 0x41]) + packed[at + 1 :])


def test_an_edited_and_rezipped_file_is_refused(reload, small):
    members = members_of(small.to_bytes())
    members["tree.json"] = members["tree.json"].replace(b'"rows": 3', b'"rows": 9')
    with pytest.raises(bc.InputError, match="altered"):
        reload(zipped(members))


def test_a_newer_file_asks_for_an_upgrade(reload):
    with pytest.raises(bc.InputError, match="version 3, from a newer bordercase"):
        reload(zipped({"tree.json": '{"format": "bordercase tree", "version": 3}'}))


def test_a_file_that_unpacks_past_the_limit_is_neither_read_nor_written(reload, small, monkeypatch):
    bomb = zipped(members_of(small.to_bytes()) | {"scores.f32": bytes(3 * 2**20)})
    monkeypatch.setattr(TREE_FILE, "max_bytes", 2 * 2**20)
    with pytest.raises(bc.InputError, match=r"unpacks to 3 MiB\. The limit is 2 MiB"):
        reload(bomb)
    monkeypatch.setattr(TREE_FILE, "max_bytes", 100)
    with pytest.raises(bc.InputError, match="too large"):
        small.to_bytes()


@pytest.mark.parametrize("other", [b"id,p_a\n1,0.5\n", zipped({"scores.npy": b""})])
def test_another_kind_of_file_is_named_as_such(reload, other):
    with pytest.raises(bc.InputError, match="not a tree file"):
        reload(other)


@pytest.mark.parametrize(
    "forge",
    [
        lambda manifest, members: members.update({"extra.txt": b"unlisted"}),
        lambda manifest, members: manifest.update(unlisted=1),
        lambda manifest, members: manifest.update(time_fields={"absent": "date"}),
        lambda manifest, members: manifest.update(unique_fields=["absent"]),
        lambda manifest, members: manifest["contents"][1].update(
            parent_id=manifest["contents"][1]["id"]
        ),
        lambda manifest, members: manifest["contents"][1].update(parent_id=None),
        lambda manifest, members: manifest["contents"].clear(),
        lambda manifest, members: manifest["quality"].update(fidelity="high"),
        lambda manifest, members: manifest.update(space="features"),
        lambda manifest, members: members.update(
            {"scores.f32": np.full(9, np.nan, "<f4").tobytes()}
        ),
        lambda manifest, members: members.update({"images/0.png": b"<svg onload=alert(1)>" * 9}),
    ],
)
def test_a_sealed_file_that_is_no_tree_is_refused(reload, small, forge):
    manifest, members = file_format.serialize(small, small.quality, small.detector)
    forge(manifest, members)
    with pytest.raises(bc.InputError, match="not a valid tree"):
        reload(file_format.pack(manifest, members))


@pytest.mark.parametrize(
    "name", ["1_images", "1_features", "1_fields", "1_dates_as_categories", "2_dates_and_decisions"]
)
def test_stored_files_still_open_whole(name):
    """These files were written once and are never made again: users hold files like them."""
    tree = bc.load_tree(FILES / f"format_{name}.cases")
    expected = json.loads((FILES / f"format_{name}.json").read_text("utf-8"))
    summary = tree.summary()
    assert summary["version"] == int(name[0])
    assert {key: summary[key] for key in expected["summary"]} == expected["summary"]
    explained = tree.explain(bc.Predictions(**expected["rows"])).to_polars()
    assert (
        explained.select(list(expected["explained"])).to_dict(as_series=False)
        == expected["explained"]
    )


def test_version_2_is_written_only_for_what_version_1_cannot_hold(reload):
    scores, table = samples.people(60)

    def version(rows):
        packed = bc.build_tree(rows, method="plain").to_bytes()
        written = json.loads(members_of(packed)["tree.json"])["version"]
        assert reload(packed).summary()["version"] == written
        return written

    days = np.arange(60).astype("datetime64[D]")
    named = bc.Predictions(scores)
    named = named.with_schema(options=ColumnOptions(predicted_column="answer"))
    assert version(bc.Predictions(scores, threshold=0.3)) == 1
    assert version(bc.Predictions(scores, items=table)) == 2
    assert version(bc.Predictions(scores, predicted=(scores > 0.5) * 1)) == 1
    assert version(bc.Predictions(scores, predicted=np.arange(60) % 2)) == 2
    assert version(bc.Predictions(scores, items={"day": days})) == 2
    assert version(bc.Predictions(scores, items={"name": [f"n{n}" for n in range(60)]})) == 2
    assert version(named) == 2


@given(samples.awkward_scores(30), st.booleans(), st.integers(0, 99))
def test_decisions_survive_saving_and_loading(reload, scores, only_ties, seed):
    noise = np.random.default_rng(seed).random(scores.shape)
    decisions = (scores + noise * (1e-9 if only_ties else 0.7)).argmax(axis=1)
    rows = bc.Predictions(scores, predicted=decisions)
    tree = bc.build_tree(rows, method="plain")
    loaded = reload(tree.to_bytes())
    assert loaded.summary() == tree.summary()
    assert loaded.summary()["overruled"] == rows.overruled
    assert loaded.to_polars()["class"].to_list() == decisions[loaded.cases.ids].tolist()
    assert loaded.explain(rows).to_polars().equals(tree.explain(rows).to_polars())
