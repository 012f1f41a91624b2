#!/usr/bin/env bash
# scripts/torch_*.py. The tests that need PyTorch are skipped unless $PYTHON, or python3, has it.
set -uo pipefail
export PYTHON=${PYTHON:-python3}
if ! command -v "$PYTHON" >/dev/null; then
  echo "skipped: this needs python3"
  exit 77
fi
here=$(dirname "${BASH_SOURCE[0]}")
GEMMSCOPE=$(realpath -m "${GEMMSCOPE_BINARY_DIR:-$here/../../build}/gemmscope")
export GEMMSCOPE
exec "$PYTHON" -B "$here/torch_rival_test.py" --verbose
