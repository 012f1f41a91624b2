#!/usr/bin/env bash
# scripts/scoreboard's figures and tables. Nothing is measured.
set -uo pipefail
# shellcheck source=tests/scripts/check.sh
source "$(dirname "${BASH_SOURCE[0]}")/check.sh"
if ! command -v python3 >/dev/null; then
  echo "skipped: this needs python3"
  exit 77
fi

page() { python3 -B "$scripts/scoreboard_page.py" "$@"; }

# write_run FILE NAME=MICROSECONDS...
write_run() {
  local file=$1 row name vendor entries=()
  shift
  for row; do
    name=${row%=*} vendor=false
    [[ $name != */cu* ]] || vendor=true
    entries+=("{\"run_name\": \"$name\", \"aggregate_name\": \"median\", \"vendor\": $vendor,
      \"real_time\": ${row#*=}, \"speedup\": 2.5}")
  done
  (IFS=, && echo "{\"context\": {}, \"benchmarks\": [${entries[*]}]}") >"$file"
}

write_runs() {
  cp -r "$scripts/../docs" docs
  mkdir runs
  sed 's/NVIDIA H200/NVIDIA B999/' docs/results/H200.json >runs/study.json
  local rows=() m
  for m in 1 16 4096; do
    rows+=("layer1/$m/bf16/cublas=12" "layer1/$m/"{w8a16,w4a16,bf16-sparse}"/wgmma=4")
  done
  write_run runs/formats.json "${rows[@]}"
  write_run runs/shapes.json gemm/256x256x256/bf16/{cublas=9,cublaslt=8,mma=2,wgmma=3} \
    gemm/1x4096x11008/bf16/{cublas=1,wgmma=4}
  write_run runs/solve.json solve/{8192,32768}/fp16/mixed=1
  write_run runs/sustained.json layer1/4096/bf16/{cublaslt=3,wgmma=2}
}

test_the_page_agrees_with_the_results() {
  cp -r "$scripts/../docs" docs
  sed -i '/^<!-- scoreboard/,/^<!-- end/{/^|/d}' docs/performance.md
  page docs
  diff "$scripts/../docs/performance.md" docs/performance.md
}

test_a_new_card_gets_a_column() {
  write_runs
  page docs runs
  local line
  for line in '| Goal | B999 | H100 |' '| Other shapes, mean | 0.92 | 1.10 | 1.00 |' \
    '| Other shapes, worst | 0.70 | 0.95 | 0.250, under the floor |' '| 1.60 | 1.95 | **3.00** |' \
    '| The step at batch 4096 | 1.10 | 1.60 | not run |'; do
    grep -qF -- "$line" docs/performance.md || fail "the page lacks '$line'"
  done
  cmp runs/study.json docs/results/B999.json
}

test_a_run_on_a_shared_card_changes_nothing() {
  write_runs
  sed -i 's/"context": {}/"context": {"other_processes": "1"}/' runs/shapes.json
  expect 1 "shared its GPU" page docs runs
  diff -r "$scripts/../docs" docs
}

run_tests
