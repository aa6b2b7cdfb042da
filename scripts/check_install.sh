#!/usr/bin/env bash
# Install bordercase as a user would, with no extra and outside the checkout, and run its demo.
# Usage: scripts/check_install.sh wheel|git [PYTHON]
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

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
uv pip install --quiet --compile-bytecode --python clean "$source"

SECONDS=0
clean/bin/bordercase demo -o demo >/dev/null
first=$SECONDS
clean/bin/bordercase demo -o demo >/dev/null
second=$((SECONDS - first))
clean/bin/bordercase explain demo/model.cases demo/new.npz -o explained.parquet --json
for page in index tree stream; do test -s "demo/$page.html"; done
echo "From the $1, on $(clean/bin/python -V), the demo took $first s, and then $second s."
