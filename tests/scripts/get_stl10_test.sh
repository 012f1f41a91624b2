#!/usr/bin/env bash
# scripts/get-stl10 against a server on this machine, which holds a small archive of the real layout.
set -uo pipefail
# shellcheck source=tests/scripts/check.sh
source "$(dirname "${BASH_SOURCE[0]}")/check.sh"

if ! command -v curl >/dev/null || ! command -v python3 >/dev/null; then
  echo "skipped: this needs curl and python3"
  exit 77
fi
export no_proxy=127.0.0.1 GEMMSCOPE_NO_INSTALL=1

site=$scratch/site
mkdir -p "$site/stl10_binary"
for name in test_X test_y train_X train_y unlabeled_X; do
  head -c 5000 /dev/urandom >"$site/stl10_binary/$name.bin"
done
tar -czf "$site/whole.tar.gz" -C "$site" stl10_binary
tar -czf "$site/no-labels.tar.gz" -C "$site" --exclude '*_y.bin' stl10_binary
md5_of() { md5sum <"$site/$1" | cut -d ' ' -f 1; }
md5=$(md5_of whole.tar.gz)

exec 3< <(exec python3 -u -m http.server 0 --bind 127.0.0.1 --directory "$site" 2>/dev/null)
server=$!
trap 'kill "$server"; rm -rf "$scratch"' EXIT
read -r -t 60 -u 3 banner
[[ $banner =~ port\ ([0-9]+) ]] || fail "the server did not start"
host=http://127.0.0.1:${BASH_REMATCH[1]}

get() { "$scripts/get-stl10" --url "$host/$1" --md5 "${2:-$md5}" "my data"; }
expect_labelled_files() { diff -r -x '.checked-*' -x unlabeled_X.bin "$site/stl10_binary" "my data"; }
expect_nothing() { [[ -z $(ls -A "my data") ]] || fail "left behind: $(ls -A "my data")"; }

test_keeps_only_the_labelled_files() {
  expect 0 "is ready" get whole.tar.gz
  expect_labelled_files
  [[ ! -e "my data/unlabeled_X.bin" ]]
}

test_downloads_again_only_if_a_file_is_damaged() {
  expect 0 "is ready" get whole.tar.gz
  expect 0 "is ready" get absent.tar.gz
  echo damage >>"my data/test_y.bin"
  expect 0 downloading get whole.tar.gz
  expect_labelled_files
}

test_rejects_another_archive() {
  expect 2 "MD5 is not $md5" get no-labels.tar.gz
  expect_nothing
}

test_checks_against_the_official_sum_by_default() {
  expect 2 "MD5 is not 91f7769df0f17e558f3565bffb0c7dfb" \
    "$scripts/get-stl10" --url "$host/whole.tar.gz" "my data"
}

test_reports_a_failed_download() {
  expect 2 "download failed" get absent.tar.gz
  expect_nothing
}

test_unpacks_all_or_nothing() {
  expect 2 "cannot unpack" get no-labels.tar.gz "$(md5_of no-labels.tar.gz)"
  [[ ! -e "my data/test_X.bin" ]]
}

test_starts_over_where_the_server_cannot_resume() {
  mkdir "my data"
  head -c 1000 "$site/whole.tar.gz" >"my data/stl10_binary.tar.gz.part"
  expect 0 "is ready" get whole.tar.gz
  expect_labelled_files
}

test_resumes() {
  mkdir "my data"
  head -c 1000 "$site/whole.tar.gz" >"my data/stl10_binary.tar.gz.part"
  # The source's start is spoilt, so only a download that skips it comes out whole.
  { head -c 1000 /dev/zero && tail -c +1001 "$site/whole.tar.gz"; } >source
  expect 0 "is ready" "$scripts/get-stl10" --url "file://$PWD/source" --md5 "$md5" "my data"
  expect_labelled_files
}

test_rejects_bad_usage() {
  local script=("$scripts/get-stl10" --url "$host/whole.tar.gz")
  expect 2 "unknown option --fast" "${script[@]}" --fast
  expect 2 "--md5 needs a value" "${script[@]}" --md5
  expect 2 "is no MD5" "${script[@]}" --md5 abc
  touch plain
  expect 2 "cannot write to the folder plain/data" "${script[@]}" plain/data
}

run_tests
