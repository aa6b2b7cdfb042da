"""The compile cache: when it is used, and when a kernel is compiled again."""

import gc
import os
import subprocess
import sys
from importlib import import_module

import numba
import pytest

from bordercase.kernels import compile as compiling

# A kernel whose code, constant and argument type each come from a module of their own.
SOURCES = {
    "constant": "FACTOR = 2",
    "pair": "from typing import NamedTuple\nclass Pair(NamedTuple):\n    a: int\n    b: int",
    "step": """
from bordercase.kernels.compile import inlined
from bordercase.sample_constant import FACTOR

@inlined
def step(x):
    return FACTOR * x + 10
""",
    "unrelated": "OTHER = 1",
    "kernel": """
from bordercase import sample_step, sample_unrelated
from bordercase.kernels.compile import kernel

@kernel
def answer(pair):
    return sample_step.step(pair.a)
""",
}


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Imports the sample afresh, as a new process would. Gives its answer, and if it compiled."""
    import bordercase

    for name, source in SOURCES.items():
        (tmp_path / f"sample_{name}.py").write_text(source)
    monkeypatch.setattr(bordercase, "__path__", [*bordercase.__path__, str(tmp_path)])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    def run():
        compiling.source_checksum.cache_clear()
        try:
            answer = import_module("bordercase.sample_kernel").answer
            pair = import_module("bordercase.sample_pair").Pair(a=1, b=5)
            return answer(pair), bool(answer.stats.cache_misses)
        finally:
            for name in SOURCES:
                del sys.modules[f"bordercase.sample_{name}"]
                delattr(bordercase, f"sample_{name}")

    assert run() == (12, True)
    return run


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [
        ("constant", "2", "3", (13, True)),
        ("step", "10", "20", (22, True)),
        ("kernel", "pair.a", "pair.b", (20, True)),
        ("pair", "a: int\n    b: int", "b: int\n    a: int", (12, True)),
        ("unrelated", "1", "2", (12, False)),
    ],
)
def test_an_edit_rebuilds_just_the_kernels_that_it_reaches(
    start, tmp_path, name, old, new, expected
):
    (tmp_path / f"sample_{name}.py").write_text(SOURCES[name].replace(old, new))
    assert start() == expected
    assert start() == (expected[0], False)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:900] + bytes([data[900] ^ 1]) + data[901:],
        lambda data: bytes(len(data)),
    ],
    ids=["emptied", "truncated", "one bit flipped", "zeroed"],
)
def test_a_damaged_cache_is_rebuilt(start, tmp_path, damage):
    [file] = (tmp_path / "__pycache__").iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert start() == (12, True)
    assert start() == (12, False)


def test_a_cache_file_that_can_be_neither_read_nor_written_only_costs_time(start, tmp_path):
    [file] = (tmp_path / "__pycache__").iterdir()
    file.unlink()
    file.mkdir()
    assert start() == (12, True)


def test_garbage_is_collected_again_after_compiling_even_if_that_fails(monkeypatch, tmp_path):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    with pytest.raises(numba.TypingError):
        compiling.kernel(lambda x: x.missing)(1)
    assert gc.isenabled()


def notice_of(folder, **settings):
    """What a new process writes to standard error when it runs a kernel that lies in `folder`."""
    script = folder / "script.py"
    script.write_text("from bordercase.kernels.compile import kernel\nprint(kernel(lambda: 7)())")
    inherited = {name: v for name, v in os.environ.items() if not name.startswith("NUMBA_")}
    command = [sys.executable, "-B", str(script)]
    done = subprocess.run(command, env=inherited | settings, capture_output=True, text=True)
    assert done.stdout == "7\n", done.stderr
    return done.stderr


def test_only_the_first_run_compiles_and_it_says_so(tmp_path):
    assert "is compiling" in notice_of(tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "cache"))
    assert notice_of(tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "cache")) == ""


def test_it_works_where_no_cache_can_be_written(tmp_path):
    # Files stand where the cache folders would be, which stops even root from making them.
    (tmp_path / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    assert "set NUMBA_CACHE_DIR" in notice_of(tmp_path, HOME=str(home), XDG_CACHE_HOME=str(home))
