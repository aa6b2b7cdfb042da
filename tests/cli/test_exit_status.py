"""Only a tripped gate exits with 1."""

import errno
import io
import os
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import bordercase as bc
from bordercase.cli import main

GATE = "diff a.csv b.csv --max-changed 0"
posix = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a full device")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("id,predicted\n1,x\n2,y\n")
    Path("b.csv").write_text("id,predicted\n1,y\n2,y\n")


def status_of(line):
    with pytest.raises(SystemExit) as stopped:
        main(line.split())
    return stopped.value.code


class Panic(BaseException):
    """As a Rust library raises it."""


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (KeyboardInterrupt(), 130, "Interrupted."),
        (typer.Abort(), 130, "Aborted"),
        (MemoryError(), 3, "not enough memory"),
        (OSError(errno.ENOSPC, "No space left"), 3, "No space left"),
        (BrokenPipeError(errno.EPIPE, "Broken pipe"), 3, "Broken pipe"),
        (ZeroDivisionError("oops"), 4, "ZeroDivisionError: oops"),
        (EOFError("oops"), 4, "EOFError: oops"),
        (Panic("oops"), 4, "Panic: oops"),
        (SystemExit(1), 4, "SystemExit: 1"),
        (SystemExit("oops"), 4, "SystemExit: oops"),
    ],
)
def test_each_failure_has_its_status_and_only_a_bug_a_traceback(
    monkeypatch, capsys, error, status, message
):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(bc, "compare", fail)
    for name in ("stdout", "stderr"):  # Typer replaces them after a closed pipe
        monkeypatch.setattr(sys, name, getattr(sys, name))
    assert status_of(GATE) == status
    said = capsys.readouterr().err
    assert message in said
    assert ("Traceback" in said) if status == 4 else (len(said.splitlines()) == 1)


class Full(io.StringIO):
    encoding = "utf-8"

    def write(self, text):
        if text:
            raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("stdout", [Full(), None])
@pytest.mark.parametrize("form", ["", " --json"])
def test_output_that_fails_neither_trips_a_gate_nor_hides_one(capsys, monkeypatch, stdout, form):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stdout)
        assert status_of(f"diff a.csv a.csv --max-changed 0 -o out.csv{form}") == 3
        [message] = capsys.readouterr().err.splitlines()
        assert "cannot be printed" in message
        assert Path("out.csv").exists()
        assert status_of(GATE + form) == 1
        assert capsys.readouterr().err.startswith(f"{message}\nFailed: 50.00% of the rows changed")


def test_a_page_that_fails_does_not_hide_a_tripped_gate(monkeypatch, capsys):
    monkeypatch.setattr(bc.Comparison, "to_html", lambda _: 1 / 0)
    assert status_of(f"{GATE} --report page.html") == 1
    assert "ZeroDivisionError" in capsys.readouterr().err


def test_a_broken_installation_is_no_tripped_gate(monkeypatch):
    monkeypatch.setitem(sys.modules, "bordercase.cli.commands", None)
    assert status_of("--help") == 4


def process(line, **streams):
    """Python's own last flush of a buffered stream can change the status, so these are real."""
    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    command = [sys.executable, "-m", "bordercase", *line.split()]
    return subprocess.run(command, text=True, env=buffered, **{"stderr": subprocess.PIPE} | streams)


@posix
@pytest.mark.parametrize("line", ["--help", "--version"])
def test_a_process_on_a_full_device_or_a_closed_pipe_says_so_once(line):
    reading, writing = os.pipe()
    os.close(reading)
    with Path("/dev/full").open("w") as full, os.fdopen(writing, "w") as closed:
        for stdout, cause in (full, "No space left"), (closed, "Broken pipe"):
            done = process(line, stdout=stdout)
            [message] = done.stderr.splitlines()
            assert (done.returncode, cause in message) == (3, True)


@posix
def test_a_process_that_can_print_nothing_still_trips_its_gate():
    with Path("/dev/full").open("w") as full:
        assert process(GATE, stdout=full, stderr=full).returncode == 1
