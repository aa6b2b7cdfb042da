import os
import shutil
import subprocess
import sys
from pathlib import Path

import bordercase

TOP_TWO = """
import numpy as np
from bordercase.kernels.top_two import top_two
print(top_two(np.array([[0.2, 0.8]], np.float32)).predicted)
"""


def run(**settings):
    inherited = {name: v for name, v in os.environ.items() if not name.startswith("NUMBA_")}
    command = [sys.executable, "-B", "-c", TOP_TWO]
    done = subprocess.run(command, env=inherited | settings, capture_output=True, text=True)
    assert done.stdout == "[1]\n", done.stderr
    return done.stderr


def test_only_the_first_run_compiles_and_it_says_so(tmp_path):
    assert "is compiling" in run(NUMBA_CACHE_DIR=str(tmp_path))
    assert run(NUMBA_CACHE_DIR=str(tmp_path)) == ""


def test_it_works_where_no_cache_can_be_written(tmp_path):
    # Files stand where the cache folders would be, which stops even root from making them.
    package = tmp_path / "bordercase"
    skipped = shutil.ignore_patterns("__pycache__", "*.npz")
    shutil.copytree(Path(bordercase.__file__).parent, package, ignore=skipped)
    (package / "kernels" / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    notice = run(PYTHONPATH=str(tmp_path), HOME=str(home), XDG_CACHE_HOME=str(home))
    assert "set NUMBA_CACHE_DIR" in notice
