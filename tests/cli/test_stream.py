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
from bordercase.stream.state import resuming, session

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
    assert "cases were added" in out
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
    pipe(TABLE[:2000].write_csv(), "stream - --state state --replay")
    assert "first rows are others" in pipe(
        TABLE[5:].write_csv(), "stream - --state state --replay", 2
    )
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
    pipe(TABLE[1000:2000].write_csv(), "stream - --state state --replay")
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
    assert [each.row.x for each in state.waiting.rows.values()] == [{"y": 5, "Column 2": 6}]


def test_keys_may_come_and_go_but_the_label_stays_one_column(pipe):
    first, late = {"x": 1, "y": 0.5}, {"x": 2, "Truth": "a", "note": "hi"}
    text = lines(first, late, {"y": 1, "truth": "b"})
    summary = pipe(text, "stream - --ignore note --json", arriving=LineByLine)
    assert (summary["labelled"], summary["features"]) == (2, {"x": "number", "y": "number"})
    message = pipe(lines(late, {"x": 3, "label": "b"}), "stream -", 2, LineByLine)
    assert "'Truth', 'label' could hold the labels" in message


EVENTS = lines(*({"a": n, "email": f"{n}@x.org", "label": n % 2} for n in range(3)))


@pytest.mark.parametrize(
    "option", ["--ignore emial", "--categorical emial", "--label-column lable"]
)
def test_a_misspelt_key_on_a_pipe_is_refused_before_any_row_is_kept(pipe, option):
    message = pipe(EVENTS, f"stream - {option} --report page.html --state state", 2)
    assert f"No row had the key '{option.split()[1]}', only 'a', 'email', 'label'" in message
    assert not Path("page.html").exists()
    assert not Path("state").exists()


@pytest.mark.parametrize("option", ["--ignore", "--categorical", "--label-column"])
def test_a_key_that_never_comes_is_named_at_once_and_refused_in_every_run(
    pipe, run, caplog, option
):
    for given in (f"{option} address", f"{option} address" * (option == "--categorical")):
        message = pipe(EVENTS, f"stream - {given} --json --report page.html --state state", 2)
        assert "No row had the key 'address', only 'a', 'email', 'label'" in message
    assert "'address' so far" in caplog.text
    assert "'address'" in run("stream --state state --report page.html", 2)
    assert not Path("page.html").exists()


def test_a_key_to_ignore_may_be_absent_from_a_later_pipe(pipe):
    pipe(lines({"a": 1, "note": "hi", "label": 1}), "stream - --ignore note --state state")
    assert pipe(lines({"a": 2, "label": 0}), "stream - --state state --json")["rows"] == 2


def test_a_note_above_the_header_is_named(run, pipe):
    Path("s.csv").write_text(text := "# Exported 3 May\n" + TABLE[:10].write_csv())
    for message in (run("stream s.csv", 2), pipe(text, "stream -", 2)):
        assert "line 1" in message
        assert "# Exported 3 May" in message


def test_a_second_process_on_a_state_is_refused_and_a_killed_one_leaves_it_free(run):
    TABLE[:500].write_csv("s.csv")
    with subprocess.Popen([*COMMAND, "-", "--state", "state"], stdin=subprocess.PIPE) as process:
        process.stdin.write(TABLE[500:900].write_csv().encode())
        process.stdin.flush()
        wait_for(lambda: Path("state").exists() and bc.stream.load_monitor("state").rows == 400)
        assert "in use by another process" in run("stream s.csv --state state --append", 2)
        with pytest.raises(bc.InputError, match="in use"):
            bc.stream.load_monitor("state").save("state")
        process.kill()
    assert run("stream s.csv --state state --append --json")["rows"] == 900


@pytest.mark.parametrize("name", ["s.csv", "s.jsonl"])
@pytest.mark.parametrize("cut", [1, 2, 4, 5])
def test_a_half_written_last_line_is_left_for_the_next_run(run, caplog, name, cut):
    table = TABLE[:100].with_columns(pl.col("label") + "é")
    text = (table.write_csv() if name == "s.csv" else table.write_ndjson()).encode()
    Path(name).write_bytes(text[:-cut])
    assert run(f"stream {name} --state state --json")["rows"] == 99
    assert "left for the next run" in caplog.text
    Path(name).write_bytes(text)
    assert run(f"stream {name} --state state --json") == run(f"stream {name} --json")


def test_a_last_line_without_a_break_counts_without_a_state_or_if_it_was_consumed(run):
    TABLE[:20].write_csv("s.csv")
    run("stream s.csv --state state")
    Path("s.csv").write_text(TABLE[:20].write_csv().rstrip())
    assert run("stream s.csv --json")["rows"] == 20
    assert run("stream s.csv --state state --json")["rows"] == 20


def test_equal_rows_on_later_pipes_are_new_rows(pipe):
    event = {"a": 1, "label": "idle"}
    for rows in (1, 2, 3, 4):
        assert pipe(json.dumps(event), "stream - --state state --json")["rows"] == rows
    assert pipe(lines(*[event] * 20), "stream - --state state --json")["rows"] == 24
    assert pipe(lines(*[event] * 10), "stream - --state state --append --json")["rows"] == 34


@pytest.mark.parametrize(("remembered", "start"), [(1000, 120), (50, 0)])
def test_rows_that_their_ids_show_to_be_old_are_skipped(
    pipe, caplog, monkeypatch, remembered, start
):
    monkeypatch.setattr(resuming, "KNOWN_ROWS", remembered)
    table = TABLE[:300].with_row_index("id")
    pipe(table[:200].write_csv(), "stream - --state state")
    again = pipe(table[start:].write_csv(), "stream - --state state --json")
    assert again == pipe(table.write_csv(), "stream - --json")
    assert f"Skipped {200 - start} rows" in caplog.text


@pytest.mark.parametrize(
    "last", ["Total,{a},{b},", ",{a},{b},", "Mean,{mean_a},{mean_b},", "Total,,,"]
)
def test_a_totals_row_is_refused_in_a_file_and_on_a_pipe(run, pipe, last):
    table = TABLE[:40].with_row_index("id")
    sums = {name: table[name].sum() for name in "ab"}
    text = table.write_csv() + last.format(**sums, **{f"mean_{n}": s / 40 for n, s in sums.items()})
    Path("s.csv").write_text(text)
    for message in (run("stream s.csv", 2), pipe(text, "stream - --json", 2, LineByLine)):
        assert "line 42" in message
        assert "looks like a totals row" in message


def test_rows_that_only_resemble_totals_are_rows(run):
    Path("s.csv").write_text(
        "a,b,label\n" + "0,0,low\n" * 9 + "1,1,average\n" * 9 + "0.5,0.5,average\n"
    )
    assert run("stream s.csv --json")["rows"] == 19


def test_a_line_with_an_id_and_a_label_delivers_it_even_in_a_later_run(pipe):
    events = TABLE[:600].with_row_index("id")
    for start in range(0, 600, 200):
        part = events[start : start + 200]
        pipe(part.drop("label").write_ndjson(), "stream - --state state -o out.csv")
        summary = pipe(part["id", "label"].write_csv(), "stream - --state state -o out.csv --json")
    table = pl.read_csv("out.csv")
    assert table["label"].equals(events["label"])
    assert (summary["rows"], summary["labelled"], summary["waiting"]) == (600, 600, 0)
    assert summary["served_error"] == table["served"].ne_missing(table["label"]).mean() < 0.4
    assert (
        pipe(lines({"id": 999, "label": "left"}), "stream - --state state --json")["unmatched"] == 1
    )


def test_a_delay_is_simulated_and_goes_on_in_the_state(run):
    TABLE[:400].write_csv("s.csv")
    run("stream s.csv --delay 100 --state state")
    TABLE[:700].write_csv("s.csv")
    expected = bc.stream.Monitor().run(X[:700], Y[:700], delay=100).summary()
    assert run("stream s.csv --state state --json") == expected


def test_a_pending_update_is_approved_or_rejected(run, pipe):
    out = pipe(TABLE[:100].write_csv(), "stream - --state state --require-approval")
    assert out.startswith("Waiting for approval. Update 1")
    assert run("stream --state state --json")["pending"]["added"] > 0
    assert "Update 1 is rejected" in run("stream --state state --reject")
    assert "No update is pending" in run("stream --state state --approve", 2)
    pipe(TABLE[100:300].write_csv(), "stream - --state state")
    proposed = bc.stream.load_monitor("state").pending.models.new.to_polars()
    assert "Update 1 is served now" in run("stream --state state --approve")
    assert bc.stream.load_monitor("state").reference.to_polars().equals(proposed)
    assert "no state" in run("stream --state other --approve", 2)


def test_a_late_label_called_average_is_no_totals_row(pipe):
    rows = "".join(f"e{n},{n},\n" for n in range(20))
    summary = pipe(f"id,a,label\n{rows}e3,,average\n", "stream - --json")
    assert (summary["rows"], summary["labelled"]) == (20, 1)
    assert "totals row" in pipe(f"id,a,label\n{rows}Total,,\n", "stream - --json", 2)


def test_a_totals_row_in_json_lines_is_refused(pipe):
    rows = TABLE[:50].to_dicts()
    assert "totals row" in pipe(lines(*rows, X[:50].sum().row(0, named=True)), "stream - --json", 2)
    assert pipe(lines(*rows, {"label": "average"}), "stream - --json")["rows"] == 51


def test_an_appended_file_that_only_starts_like_the_last_is_told_a_way_on(run, pipe):
    Path("s.csv").write_text("a,label\n" + "0,idle\n" * 20)
    run("stream s.csv --state state")
    Path("s.csv").write_text(text := "a,label\n" + "0,idle\n" * 10 + "1,busy\n" * 20)
    assert "pipe the file" in run("stream s.csv --state state --append", 2)
    assert pipe(text, "stream - --state state --json")["rows"] == 50
