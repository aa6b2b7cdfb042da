#!/usr/bin/env bash
# Install bordercase as a user would, with no extra and outside the checkout, and run its demo.
# Usage: scripts/check_install.sh wheel|git [PYTHON]
# The demo runs twice, to time it with and without compiling, unless DEMO_RUNS says otherwise.
# With BORDERCASE_DEMO, an absolute path, the demo's folder is kept there.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
demo=${BORDERCASE_DEMO:-demo}

case "${1:-}" in
wheel)
  # The wheel is built from the source distribution, which checks that too.
  uv build --quiet --out-dir dist "$checkout"
  source=$(echo dist/*.whl)
  ;;
git) source="git+file://$checkout" ;;
*) echo "Usage: $0 wheel|git [PYTHON]" >&2 && exit 2 ;;
esac
uv venv --quiet --python "${2:-python3}" clean
# With bytecode, as pip would install it, unless UV_COMPILE_BYTECODE says otherwise.
UV_COMPILE_BYTECODE=${UV_COMPILE_BYTECODE:-1} uv pip install --quiet --python clean "$source"

for run in $(seq "${DEMO_RUNS:-2}"); do
  SECONDS=0
  clean/bin/bordercase demo -o "$demo" >/dev/null
  echo "From the $1, on $(clean/bin/python -V), run $run of the demo took $SECONDS s."
done
clean/bin/bordercase explain "$demo/model.cases" "$demo/new.npz" -o explained.parquet --json
for page in index tree stream; do test -s "$demo/$page.html"; done
