# shellcheck shell=bash
# What the tests of the scripts share. A test is a function whose name starts with test_.

# shellcheck disable=SC2034  # For the files that source this one.
scripts=$(cd "$(dirname "${BASH_SOURCE[0]}")/../../scripts" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() {
  echo "$*" >&2
  exit 1
}

# expect STATUS TEXT COMMAND...: the command must end with that status and print that on stderr.
expect() {
  local wanted=$1 text=$2 status=0 errors
  shift 2
  errors=$("$@" 2>&1 >stdout) || status=$?
  [[ $status == "$wanted" && $errors == *"$text"* ]] ||
    fail "expected status $wanted and '$text' from '$*', but got $status and: $errors"
}

# Runs each test in a shell and an empty folder of its own.
run_tests() {
  local name status failures=0
  for name in $(compgen -A function test_); do
    mkdir "$scratch/$name"
    # Not part of a condition, since that would switch -e off inside.
    (
      set -e
      cd "$scratch/$name"
      "$name"
    )
    status=$?
    if ((status == 0)); then echo "[       OK ] $name"; else echo "[  FAILED  ] $name"; fi
    failures=$((failures + (status != 0)))
  done
  ((failures == 0))
}
