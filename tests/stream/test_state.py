import json
import zipfile
from pathlib import Path

import pytest
from streams import untidy

import bordercase as bc
from bordercase.stream import CaseLearner, Monitor, load_monitor

XS, YS = untidy()
FILES = Path(__file__).parents[1] / "files"


@pytest.fixture
def saved(tmp_path):
    monitor = Monitor(CaseLearner(60))
    monitor.run(XS[:200], YS[:200])
    monitor.save(tmp_path / "state")
    return monitor, tmp_path / "state"


@pytest.mark.parametrize("policy", ["adaptive", "iblstreams"])
def test_a_monitor_that_is_saved_again_and_again_goes_on_as_an_unbroken_one(tmp_path, policy):
    whole, broken = (Monitor(CaseLearner(60, policy), window=150) for _ in range(2))
    served = []
    for at in range(0, len(YS), 100):
        broken.save(tmp_path / "state")
        broken = load_monitor(tmp_path / "state")
        served += broken.run(XS[at : at + 100], YS[at : at + 100]).served.tolist()
    assert served == whole.run(XS, YS).served.tolist()
    assert [u.summary() for u in broken.updates] == [u.summary() for u in whole.updates]
    assert broken.report().to_html() == whole.report().to_html()


def test_a_pending_update_can_be_approved_after_loading(tmp_path):
    monitor = Monitor(require_approval=True)
    monitor.run(XS[:100], YS[:100])
    monitor.save(tmp_path / "state")
    loaded = load_monitor(tmp_path / "state")
    assert loaded.approve().summary() == monitor.approve().summary()
    assert loaded.predict_one(XS[0]) == monitor.predict_one(XS[0]) is not None


def test_the_file_says_that_it_contains_rows(saved):
    with zipfile.ZipFile(saved[1]) as archive:
        assert "contains rows" in json.loads(archive.read("state.json"))["notice"]


def test_a_damaged_file_is_refused(saved):
    whole = saved[1].read_bytes()
    for damaged in (whole[:-100], whole[:9000] + b"x" + whole[9001:], b"label,a\n", b""):
        saved[1].write_bytes(damaged)
        with pytest.raises(bc.InputError, match=r"damaged|not a state file"):
            load_monitor(saved[1])


@pytest.mark.parametrize("array", ["free", "held_labels", "used"])
def test_a_file_with_indexes_out_of_range_never_reaches_a_kernel(saved, array):
    monitor, path = saved
    learner = monitor.candidate
    arrays = {
        "free": learner.learning.free_slots,
        "held_labels": learner.arrays.labels,
        "used": learner.arrays.voting["slots_used"],
    }
    arrays[array][0] = 10**6
    monitor.save(path)
    with pytest.raises(bc.InputError, match="do not fit together"):
        load_monitor(path)


def test_a_state_of_format_1_opens_whole():
    monitor = load_monitor(FILES / "format_1_stream.state")
    expected = json.loads((FILES / "format_1_stream.json").read_text())
    assert [monitor.predict_one(x) for x in expected["rows"]] == expected["served"]
    assert [[u.row, u.added, len(u.edits)] for u in monitor.updates] == expected["updates"]
    assert monitor.run(expected["rows"], expected["served"]).first_row == expected["next"]


@pytest.mark.parametrize("name", ["format_1_stream_pending", "format_2_stream"])
def test_a_stored_state_goes_on_as_the_code_that_wrote_it_did(tmp_path, name):
    expected = json.loads((FILES / f"{name}.json").read_text())
    load_monitor(FILES / f"{name}.state").save(tmp_path / "state")
    for monitor in map(load_monitor, (FILES / f"{name}.state", tmp_path / "state")):
        assert monitor.state.rules.serve == expected["serve"]
        assert len(monitor.approve().edits) == expected["edits"]
        assert monitor.run(XS[400:], YS[400:]).served.tolist() == expected["served"]
        assert monitor.pending.row == expected["pending"]
        assert monitor.report().served_error == expected["served_error"]


def test_a_state_of_format_2_is_saved_again_with_the_same_names_and_bytes(tmp_path):
    load_monitor(FILES / "format_2_stream.state").save(tmp_path / "state")
    assert (tmp_path / "state").read_bytes() == (FILES / "format_2_stream.state").read_bytes()
