"""A command that is stopped, or runs out of room, leaves things as they were."""

import signal
import subprocess
import sys

import folders
import pytest

# The command, with little memory. `mishap` happens once the table's second part is handed over.
COMMAND = """
import os, resource, signal, sys
import bordercase as bc
from bordercase import cli
from bordercase.sources import opening
from bordercase.sources import sorting
from bordercase.sources import stores

opening.WHOLE_CELLS, stores.PIECE_CELLS, sorting.RUN_BYTES = 0, 3000, 20_000
table_parts = bc.Audit.table_parts

def fill_the_disk():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

def with_mishap(audit):
    {before}
    for number, part in enumerate(table_parts(audit)):
        if number == 2:
            {midway}
        yield part

bc.Audit.table_parts = with_mishap
signal.signal(signal.SIGINT, signal.default_int_handler)
cli.main(sys.argv[1:])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals and limits")
@pytest.mark.parametrize(
    ("output", "before", "midway", "status", "message"),
    [
        ("a.parquet", "", "os.kill(os.getpid(), signal.SIGINT)", 130, ""),
        ("a.csv", "", "os.kill(os.getpid(), signal.SIGTERM)", -signal.SIGTERM, ""),
        ("a.parquet", "", "fill_the_disk()", 2, "a.parquet cannot be written: File too large"),
        ("a.csv", "", "fill_the_disk()", 2, "a.csv cannot be written: File too large"),
        ("a.csv", "fill_the_disk()", "pass", 2, "Set TMPDIR to a folder with more room"),
    ],
)
def test_earlier_outputs_stay_whole_and_nothing_is_left(
    tmp_path, monkeypatch, output, before, midway, status, message
):
    folders.cut(folders.table(), tmp_path / "rows")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    outputs = [tmp_path / output, tmp_path / "a.html"]
    for path in outputs:
        path.write_text("earlier")
    files = sorted(tmp_path.rglob("*"))
    code = COMMAND.format(before=before, midway=midway)
    arguments = ["audit", "rows", "-o", output, "--report", "a.html"]
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert [path.read_text() for path in outputs] == ["earlier"] * 2
    assert sorted(tmp_path.rglob("*")) == files
