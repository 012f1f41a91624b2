#!/usr/bin/env bash
# scripts/packages.sh with a stand-in for apt-get, which has every package but "unknown".
set -uo pipefail
# shellcheck source=tests/scripts/check.sh
source "$(dirname "${BASH_SOURCE[0]}")/check.sh"
unset GEMMSCOPE_NO_INSTALL

# Runs one of its functions with a PATH that holds only the test's own commands.
call() {
  mkdir -p bin
  ln -sf "$(command -v dirname)" "$(command -v env)" bin
  # shellcheck disable=SC2016  # The inner shell expands these.
  PATH=$PWD/bin "$BASH" -euo pipefail -c 'source "$0"; "$@"' "$scripts/packages.sh" "$@" </dev/null
}

be_debian() {
  mkdir -p bin
  cat >bin/apt-get <<EOF
#!$BASH
echo "\$*" >>calls
[[ \$* != *unknown* ]] || exit 100
[[ \$* == *update ]] || $(command -v ln) -s env "bin/\${*: -1}-tool"
EOF
  printf '#!%s\nshift\nexec "$@"\n' "$BASH" >bin/sudo
  chmod +x bin/apt-get bin/sudo
}

test_installs_and_names_only_what_is_missing() {
  be_debian
  expect 0 "installing new" call need old=env new=new-tool
  [[ $(tail -n 1 calls) == *"install -y --no-install-recommends new" && ! -s stdout ]]
}

test_leaves_apt_alone_if_nothing_is_missing() {
  be_debian
  expect 0 "" call need old=env
  [[ ! -e calls ]]
}

test_stops_if_a_needed_package_cannot_be_installed() {
  be_debian
  expect 2 "equivalents: unknown" call need unknown=unknown-tool
}

test_goes_on_without_an_optional_package() {
  be_debian
  expect 0 "going on without unknown: no charts" call want unknown=unknown-tool "no charts"
}

test_names_what_is_missing_on_other_systems() {
  expect 2 "equivalents: one two" call need one=one-tool old=env two=two.hpp
}

test_installs_nothing_if_told_so() {
  be_debian
  GEMMSCOPE_NO_INSTALL=1 expect 2 "equivalents: new" call need new=new-tool
  [[ ! -e calls ]]
}

test_finds_a_header_under_a_prefix() {
  mkdir -p "my prefix/include/lib"
  touch "my prefix/include/lib/lib.hpp"
  CMAKE_PREFIX_PATH="/nowhere:$PWD/my prefix" expect 0 "" call need lib=lib/lib.hpp
}

run_tests
