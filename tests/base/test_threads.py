import multiprocessing
import os
import subprocess
import sys
import time

import pytest

import bordercase as bc
from bordercase.base.progress import watched_by
from bordercase.base.threads import in_parallel
from bordercase.rows import predictions


def test_results_keep_their_order_when_later_steps_finish_first(monkeypatch):
    monkeypatch.setenv("BORDERCASE_THREADS", "4")
    assert list(in_parallel(lambda n: time.sleep((9 - n) / 1000) or n, range(10))) == [*range(10)]


def test_only_a_few_tasks_are_drawn_ahead(monkeypatch):
    monkeypatch.setenv("BORDERCASE_THREADS", "2")
    tasks = iter(range(1000))
    next(in_parallel(abs, tasks))
    assert next(tasks) < 10


def test_a_bad_thread_count_is_named(monkeypatch):
    monkeypatch.setenv("BORDERCASE_THREADS", "many")
    with pytest.raises(bc.InputError, match="BORDERCASE_THREADS"):
        list(in_parallel(abs, range(3)))


def test_progress_reaches_the_whole(new, monkeypatch):
    monkeypatch.setattr(
        predictions, "CHUNK_CELLS", 400 * (len(new.classes) + new.schema.feature_count // 4)
    )
    seen = []
    with watched_by(lambda doing, share: seen.append((doing, share))):
        list(new.map_chunks(len, "Counting"))
    assert seen == [("Counting", 0.4), ("Counting", 0.8), ("Counting", 1.0)]


def add_up(count):
    return sum(in_parallel(abs, range(count)))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="cannot fork")
def test_a_forked_child_gets_threads_of_its_own(monkeypatch):
    monkeypatch.setenv("BORDERCASE_THREADS", "2")
    assert add_up(10) == 45
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(add_up, (10,)).get(timeout=60) == 45


def test_a_command_passes_the_thread_count_on_to_polars():
    code = "import bordercase.cli as cli\ntry: cli.run()\n"
    code += "finally: import polars; print(polars.thread_pool_size())"
    given = {name: value for name, value in os.environ.items() if name != "POLARS_MAX_THREADS"}
    done = subprocess.run(
        [sys.executable, "-c", code, "--version"],
        env=given | {"BORDERCASE_THREADS": "5"},
        capture_output=True,
    )
    assert done.stdout.split()[-1] == b"5"
