#!/usr/bin/env bash
# scripts/scoreboard's figures and tables. Nothing is measured.
set -uo pipefail
# shellcheck source=tests/scripts/check.sh
source "$(dirname "${BASH_SOURCE[0]}")/check.sh"
if ! command -v python3 >/dev/null; then
  echo "skipped: this needs python3"
  exit 77
fi

page() { python3 -B "$scripts/scores/page.py" . "$@"; }

copy_manual() { cp -r "$scripts/../docs" "$scripts/../README.md" .; }

# write_shapes CONTEXT NAME=MICROSECONDS...: a run of other shapes, in which `stream` is packed.
write_shapes() {
  local context=$1 row name vendor packed entries=()
  shift
  for row; do
    name=${row%=*} vendor=false packed=false
    [[ $name != */cu* ]] || vendor=true
    [[ $name != */stream ]] || packed=true
    entries+=("{\"run_name\": \"gemm/$name\", \"aggregate_name\": \"median\", \"vendor\": $vendor,
      \"packed\": $packed, \"real_time\": ${row#*=}}")
  done
  mkdir runs
  (IFS=, && echo "{\"context\": {$context}, \"benchmarks\": [${entries[*]}]}") >runs/shapes.json
}

test_the_manual_agrees_with_the_kept_runs() {
  copy_manual
  sed -i '/^<!-- scoreboard/,/^<!-- end/{/^|/d}' README.md docs/*.md
  page
  diff -r "$scripts/../docs" docs
  diff "$scripts/../README.md" README.md
}

test_another_cards_runs_are_kept_and_judged_on_unpacked_weights() {
  copy_manual
  write_shapes '"device": "NVIDIA B999"' 256x256x256/bf16/{cublas=9,cublaslt=8,mma=2,wgmma=3} \
    1x4096x11008/bf16/{cublas=1,stream=0.5,wgmma=4}
  page runs >targets
  grep -q '0.250 under .*The worst of them' targets || fail "$(cat targets)"
  grep -q 'not run .*The solver' targets || fail "$(cat targets)"
  [[ -s docs/results/B999/shapes.json.xz ]]
  diff "$scripts/../docs/performance.md" docs/performance.md
}

test_a_run_on_a_shared_card_changes_nothing() {
  copy_manual
  write_shapes '"device": "NVIDIA H200", "other_processes": "1"' 8x8x8/bf16/{cublas=1,mma=1}
  expect 1 "shared its GPU" page runs
  diff -r "$scripts/../docs" docs
}

run_tests
