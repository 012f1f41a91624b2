# shellcheck shell=bash
# What CI must check again after a change. Sourced.

# Prints the files that differ from commit $1, new ones included. Fails if git cannot tell.
changed_since() {
  git rev-parse --quiet --verify "$1^{commit}" >/dev/null 2>&1 || return
  git -c core.quotePath=false diff --name-only --no-renames "$1" -- &&
    git -c core.quotePath=false ls-files --others --exclude-standard
}

# Whether any of these files is device code, is included by it, or decides how it is built.
touches_device_code() {
  local file
  for file; do
    case $file in
      kernels/cpu/*) ;;
      kernels/* | src/cuda/* | *.cu | *.cuh | src/core/numeric/*.hpp) return 0 ;;
      src/core/results/*) ;;
      src/core/*.hpp | cmake/* | *CMakeLists.txt | .ci/* | scripts/building.sh) return 0 ;;
    esac
  done
  return 1
}

# Whether a change to these files can bring findings in others, or is quicker to lint as a whole.
needs_whole_lint() {
  local file
  (($# <= 40)) || return 0
  for file; do
    case $file in *.clang-tidy | *.clang-format | scripts/lint) return 0 ;; esac
  done
  return 1
}
