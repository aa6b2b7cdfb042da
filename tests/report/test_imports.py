"""A view loads only what it needs, since that is most of a short command's time."""

import json
import subprocess
import sys

SCRIPT = """
import json, sys

def loaded():
    own = (name.split(".")[1] for name in sys.modules if name.startswith("bordercase."))
    return [*own, *sys.modules]

import bordercase.report.terminal
terminal = loaded()
import bordercase.report.pages
pages = loaded()
import bordercase.report.figures
print(json.dumps([terminal, pages, loaded()]))
"""


def test_views_load_no_job_and_no_library_of_another_medium():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, check=True)
    terminal, pages, figures = map(set, json.loads(done.stdout))
    assert not terminal & {"matplotlib", "jinja2"}
    assert "matplotlib" not in pages
    assert {"report", "matplotlib", "jinja2"} <= figures
    assert not figures & {"audit", "change", "stream", "tree"}
