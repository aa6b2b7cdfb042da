import io
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest
from streams import halves, untidy

import bordercase as bc
from bordercase.stream.state import session

X, Y = halves(3000, swap=2000)
TABLE = X.with_columns(label=Y)
COMMAND = [sys.executable, "-m", "bordercase", "stream"]


class LineByLine(io.BytesIO):
    def readinto(self, buffer):
        line = self.readline(len(buffer))
        buffer[: len(line)] = line
        return len(line)


@pytest.fixture
def pipe(run, monkeypatch):
    def piped(text, line, status=0, arriving=io.BytesIO):
        stdin = io.TextIOWrapper(io.BufferedReader(arriving(text.encode())))
        monkeypatch.setattr(sys, "stdin", stdin)
        return run(line, status)

    return piped


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_every_format_gives_what_python_gives(run, pipe):
    xs, ys = untidy()
    expected = bc.stream.Monitor().run(xs, ys)
    table = pl.DataFrame(xs, infer_schema_length=None).with_columns(
        label=pl.Series(ys), leak=pl.Series(ys)
    )
    table.write_csv("a.csv", null_value="")
    table.fill_nan(None).with_columns(pl.col("size").cast(str).fill_null("NA")).select(
        reversed(table.columns)
    ).rename(str.upper).write_csv("b.csv", separator=";")
    table.write_parquet("c.parquet")
    table.write_ndjson("d.jsonl")
    for name in ("a.csv", "b.csv", "c.parquet", "d.jsonl"):
        summary = run(f"stream {name} --ignore leak --json -o out.csv")
        assert summary | {"features": expected.features} == expected.summary()
        assert pl.read_csv("out.csv").equals(expected.to_polars())
    assert pipe(Path("d.jsonl").read_text(), "stream - --ignore leak --json") == expected.summary()


def test_the_terminal_has_the_baseline_and_the_last_update(run):
    TABLE.write_csv("s.csv")
    out = run("stream s.csv --report page.html --max-cases 200 --min-gap 100")
    assert "repeating the last label" in out
    assert "Cases added" in out
    assert "This page contains rows" in Path("page.html").read_text()


def test_a_rerun_on_a_longer_file_gives_the_whole_unbroken_run(run):
    TABLE.write_csv("s.csv")
    whole = run("stream s.csv --max-cases 200 --json -o whole.csv --report whole.html")
    TABLE[:1234].write_csv("s.csv")
    run("stream s.csv --max-cases 200 --state state")
    TABLE.write_csv("s.csv")
    for _ in range(2):
        assert run("stream s.csv --state state --json -o again.csv --report again.html") == whole
        for suffix in ("csv", "html"):
            assert Path(f"again.{suffix}").read_text() == Path(f"whole.{suffix}").read_text()


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE[:900], "", "it has only 900 rows"),
        (TABLE[1:], "", "its first rows are others"),
        (TABLE.with_columns(TABLE["a"].clone().scatter(700, 0.5)), "", "some of them differ"),
        (
            TABLE.with_columns(TABLE["label"].clone().scatter(999, "other")),
            "",
            "some of them differ",
        ),
        (TABLE.with_columns(c=1), "", "does not begin with the 1,000 rows"),
        (TABLE, "--max-cases 5", "was started with --max-cases 1000"),
        (TABLE, "--ignore b", "was started with --ignore"),
    ],
)
def test_another_stream_is_refused_and_the_state_kept(run, table, options, message):
    TABLE[:1000].write_csv("s.csv")
    run("stream s.csv --state state")
    before = Path("state").read_bytes()
    table.write_csv("s.csv")
    assert message in run(f"stream s.csv --state state {options}", 2)
    assert Path("state").read_bytes() == before


def test_a_pipe_may_replay_the_stream_or_go_on_with_it(run, pipe):
    whole = pipe(TABLE.write_csv(), "stream - --json")
    pipe(TABLE[:1000].write_csv(), "stream - --state state")
    pipe(TABLE[:2000].write_csv(), "stream - --state state")
    assert pipe(TABLE[2000:].write_csv(), "stream - --state state --json") == whole


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("0.5,oops,left", "line 1502, column b: 'oops' is not a number"),
        ("0.5,left", "line 1502"),
        ("inf,1,left", "line 1502, column a"),
    ],
)
def test_a_bad_row_stops_it_with_its_line_and_the_state_saved(run, bad, message):
    lines = TABLE.write_csv().splitlines()
    Path("s.csv").write_text(
        "\n".join([*lines[:1501], bad, *lines[1502:1600], "x,y,z", *lines[1600:]])
    )
    assert message in run("stream s.csv --state state -o out.csv", 2)
    assert not Path("out.csv").exists()
    assert bc.stream.load_monitor("state").rows == 1500
    TABLE.write_csv("s.csv")
    assert run("stream s.csv --state state --json") == run("stream s.csv --json")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("stream s.csv --label-column y", "no column 'y'"),
        ("stream s.csv --ignore c", "no column 'c'"),
        ("stream s.csv --ignore a,b", "no features"),
        ("stream s.csv --state s.csv", "already an input"),
        ("stream s.csv --state model.cases", "not a state file"),
        ("stream s.csv --policy sam", "policy must be"),
        ("stream gone.csv", "cannot be read"),
    ],
)
def test_bad_options_are_named(run, line, message):
    TABLE[:10].write_csv("s.csv")
    assert message in run(line, 2)


def test_work_that_fails_halfway_is_never_saved(run, monkeypatch):
    TABLE.write_csv("s.csv")
    monkeypatch.setattr(session, "BATCH_ROWS", 1000)
    append = session.Journal.append
    monkeypatch.setattr(
        session.Journal, "append", lambda self, t: append(self, t) if t.first < 2000 else 1 / 0
    )
    assert "ZeroDivisionError" in run("stream s.csv --state state", 4)
    assert bc.stream.load_monitor("state").rows in (1000, 2000)


def test_after_a_kill_a_rerun_gives_the_unbroken_run(run):
    X, y = halves(150_000, swap=70_000, noise=0.02)
    X.with_columns(label=y).write_parquet("s.parquet")
    whole = run("stream s.parquet --json -o whole.parquet")
    with subprocess.Popen([*COMMAND, "s.parquet", "--state", "state"]) as process:
        wait_for(Path("state").exists)
        process.kill()
    assert 0 < bc.stream.load_monitor("state").rows < len(y)
    assert run("stream s.parquet --state state --json -o again.parquet") == whole
    assert pl.read_parquet("again.parquet").equals(pl.read_parquet("whole.parquet"))


def test_a_live_pipe_is_answered_row_by_row_and_saved_while_it_waits(run):
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, "-", "--state", "state"], **options) as process:

        def send(*rows):
            print(*map(json.dumps, rows), sep="\n", file=process.stdin, flush=True)
            return process.stdout.readline()

        assert send({"a": 0.1, "b": 0.1}) == "Row 0: no prediction yet.\n"
        first = bc.stream.Monitor().run(X, Y).updates[0].row
        assert send(*TABLE[: first + 1].to_dicts()).startswith("Update 1, after row")
        assert send({"a": 0.01, "b": 0.5}) == f"Row {first + 2}: predicted “left”.\n"
        wait_for(lambda: bc.stream.load_monitor("state").rows == first + 3)
        process.send_signal(signal.SIGTERM)
        assert process.stdout.readline().startswith("1 update in")
        assert process.wait() == 130


def test_later_sources_follow_and_can_be_rerun_too(run, pipe):
    TABLE[:1000].write_csv("first.csv")
    run("stream first.csv --state state")
    bc.stream.load_monitor("state").save("state")
    assert run("stream first.csv --state state --json")["rows"] == 1000
    assert "line 502" in pipe(TABLE[1000:1500].write_csv() + "x,y,z\n", "stream - --state state", 2)
    pipe(TABLE[1000:2000].write_csv(), "stream - --state state")
    TABLE[2000:].write_csv("last.csv")
    assert "--append" in run("stream last.csv --state state", 2)
    for _ in range(2):
        summary = run("stream last.csv --state state --append --json -o out.csv")
        assert summary == bc.stream.Monitor().run(X, Y).summary()
        assert pl.read_csv("out.csv")["label"].equals(TABLE["label"])


def test_a_doubtful_column_can_be_declared_on_the_rerun(run):
    Path("s.csv").write_text("kids,label\nnone,a\n1,b\n2,b\n")
    assert "line 3, column kids" in run("stream s.csv --state state", 2)
    assert "Categories: 'kids'" in run("stream s.csv --state state --categorical kids")
    assert run("stream s.csv --state state --json")["rows"] == 3


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.mark.parametrize("name", ["y_true", "Target", "true label"])
def test_the_label_is_found_by_its_usual_names(run, pipe, name):
    expected = bc.stream.Monitor().run(X[:300], Y[:300]).summary()
    table = TABLE[:300].rename({"label": name})
    table.with_row_index("Unnamed: 0").with_row_index("__index_level_1__").write_csv("s.csv")
    assert run("stream s.csv --json") == expected
    assert pipe(table.write_ndjson(), "stream - --json") == expected


def test_two_usual_names_are_refused_unless_one_is_label_or_ignored(run):
    TABLE[:50].with_columns(target=1).write_csv("both.csv")
    assert run("stream both.csv --json")["features"]["target"] == "number"
    TABLE[:50].rename({"label": "actual"}).with_columns(target=1).write_csv("s.csv")
    assert "'actual', 'target' could hold the labels" in run("stream s.csv", 2)
    assert list(run("stream s.csv --ignore target --json")["features"]) == ["a", "b"]
    assert "target" in run("stream s.csv --label-column actual --json")["features"]


def test_a_state_goes_on_with_its_label_column(run):
    TABLE[:50].rename({"label": "target"}).write_csv("s.csv")
    run("stream s.csv --state state")
    X[50:60].with_columns(target=Y[50:60], label=1).write_csv("more.csv")
    summary = run("stream more.csv --state state --append --json")
    assert (summary["labelled"], summary["features"]["label"]) == (60, "number")
    assert set(bc.stream.load_monitor("state").candidate.to_polars()["label"]) == {"left", "right"}


def test_a_feature_of_the_state_is_never_taken_for_the_label(run):
    monitor = bc.stream.Monitor()
    monitor.run({"y": [1, 2], "Column 2": [3, 4]}, ["a", "b"])
    monitor.save("state")
    Path("s.csv").write_text("y,Column 2\n5,6\n")
    assert run("stream s.csv --state state --json")["labelled"] == 2
    state = bc.stream.load_monitor("state").state
    assert sorted(state.pair.recent[2]) == [5, 6]


def test_keys_may_come_and_go_but_the_label_stays_one_column(pipe):
    first, late = {"x": 1, "y": 0.5}, {"x": 2, "Truth": "a", "note": "hi"}
    text = lines(first, late, {"y": 1, "truth": "b"})
    summary = pipe(text, "stream - --ignore note --json", arriving=LineByLine)
    assert (summary["labelled"], summary["features"]) == (2, {"x": "number", "y": "number"})
    message = pipe(lines(late, {"x": 3, "label": "b"}), "stream -", 2, LineByLine)
    assert "'Truth', 'label' could hold the labels" in message


@pytest.mark.parametrize("option", ["--ignore", "--categorical"])
def test_a_misspelt_key_on_a_pipe_is_named_at_once_and_refused_at_the_end(pipe, caplog, option):
    text = lines(*({"a": n, "email": f"{n}@x.org", "label": n % 2} for n in range(3)))
    message = pipe(text, f"stream - {option} emial --report page.html", 2)
    assert "No row had the key 'emial', only 'a', 'email', 'label'" in message
    assert "'emial' so far" in caplog.text
    assert not Path("page.html").exists()


def test_a_key_to_ignore_may_be_absent_from_a_later_pipe(pipe):
    pipe(lines({"a": 1, "note": "hi", "label": 1}), "stream - --ignore note --state state")
    assert pipe(lines({"a": 2, "label": 0}), "stream - --state state --json")["rows"] == 2


def test_a_note_above_the_header_is_named(run, pipe):
    Path("s.csv").write_text(text := "# Exported 3 May\n" + TABLE[:10].write_csv())
    for message in (run("stream s.csv", 2), pipe(text, "stream -", 2)):
        assert "line 1" in message
        assert "# Exported 3 May" in message
