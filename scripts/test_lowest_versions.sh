#!/usr/bin/env bash
# Run the tests with the lowest version that pyproject.toml allows of each dependency.
# The tools that only the tests use stay as new as they can. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Each floor, as in "numpy>=2.0", becomes a pin.
python3 - >"$work/floors.txt" <<'PYTHON'
import re, tomllib

with open("pyproject.toml", "rb") as file:
    project = tomllib.load(file)["project"]
for requirement in sum(project["optional-dependencies"].values(), project["dependencies"]):
    print("==".join(re.match(r"([\w-]+)(?:\[.*\])?>=([\d.]+)", requirement).groups()))
PYTHON

uv venv --quiet --python 3.11 "$work/venv"
uv pip install --quiet --python "$work/venv" --constraint "$work/floors.txt" --group dev --editable .
NUMBA_CACHE_DIR="$work/cache" "$work/venv/bin/pytest" "$@"
