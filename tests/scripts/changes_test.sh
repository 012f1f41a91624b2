#!/usr/bin/env bash
# What CI checks again after a change.
set -uo pipefail
# shellcheck source=tests/scripts/check.sh
source "$(dirname "${BASH_SOURCE[0]}")/check.sh"
# shellcheck source=scripts/changes.sh
source "$scripts/changes.sh"
if ! command -v git >/dev/null; then
  echo "skipped: this needs git"
  exit 77
fi

test_lists_changed_moved_and_new_files() {
  git init -q
  echo same | tee kept.cpp edited.cpp moved.cu >/dev/null
  git add .
  git -c user.name=test -c user.email=test@example.com commit -qm first
  echo other >edited.cpp
  git mv moved.cu moved.cpp
  touch new.cpp
  [[ $(changed_since HEAD | sort | xargs) == "edited.cpp moved.cpp moved.cu new.cpp" ]]
}

test_cannot_tell_without_the_commit() {
  git init -q
  expect 1 "" changed_since 0123456789abcdef0123456789abcdef01234567
  expect 1 "" changed_since ""
}

test_only_device_code_and_the_build_need_every_architecture() {
  local file
  for file in kernels/sm80/stream.cpp src/cuda/loops.cu src/core/epilogue.hpp tests/CMakeLists.txt; do
    touches_device_code README.md "$file" || fail "$file was overlooked"
  done
  expect 1 "" touches_device_code kernels/cpu/onednn.cpp src/core/results/row.hpp src/core/shape.cpp
}

test_new_rules_lint_everything() {
  needs_whole_lint kernels/.clang-tidy
  expect 1 "" needs_whole_lint src/core/shape.cpp
}

run_tests
