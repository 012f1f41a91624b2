# shellcheck shell=bash
# Finds and installs what the other scripts need. Sourced; all it prints goes to stderr.
#
# A requirement is PACKAGE=PROBE: a Debian package, and the command, C++ header or absolute path that
# shows that it is there. Probing, rather than asking dpkg, also finds what came from conda or
# from source.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }

die() {
  say "$@"
  exit 2
}

have() {
  local probe=$1 prefix prefixes
  if [[ $probe == /* ]]; then
    [[ -e $probe ]]
    return
  fi
  if [[ $probe != *.h && $probe != *.hpp ]]; then
    command -v "$probe" >/dev/null
    return
  fi
  IFS=: read -ra prefixes <<<"${CMAKE_PREFIX_PATH:-}:${CONDA_PREFIX:-}"
  for prefix in "${prefixes[@]}"; do
    [[ -n $prefix && -f $prefix/include/$probe ]] && return
  done
  printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$probe" |
    "${CXX:-c++}" -x c++ -E - >/dev/null 2>&1
}

# Prints the package of each requirement that is not met.
missing() {
  local requirement
  for requirement; do have "${requirement#*=}" || echo "${requirement%%=*}"; done
}

apt_get() {
  local as_root=()
  if ((EUID != 0)); then
    as_root=(sudo)
    [[ -t 0 ]] || as_root+=(--non-interactive)
  fi
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 "$@" >&2
}

install_packages() {
  [[ -z ${GEMMSCOPE_NO_INSTALL:-} ]] && have apt-get || return 1
  say "installing $*"
  # One unreachable source fails the update, though the others may hold all that is needed.
  [[ -n ${lists_updated:-} ]] || apt_get update || true
  lists_updated=yes
  apt_get install -y --no-install-recommends "$@"
}

# need REQUIREMENT...: installs those that are missing, or stops and names them.
need() {
  local packages
  mapfile -t packages < <(missing "$@")
  ((${#packages[@]} == 0)) || install_packages "${packages[@]}" || true
  ((${#packages[@]} == 0)) || mapfile -t packages < <(missing "$@")
  ((${#packages[@]} == 0)) ||
    die "please install these Debian packages, or your system's equivalents: ${packages[*]}"
}

# want REQUIREMENT LOSS: installs it if that can be done, or else says what is lost and goes on.
want() {
  have "${1#*=}" || install_packages "${1%%=*}" || say "going on without ${1%%=*}: $2"
}

# from_pypi FOLDER REQUIREMENT...: installs into .cache/FOLDER, so the system's Python is untouched.
from_pypi() {
  local folder=$root/.cache/$1
  shift
  [[ -d $folder ]] && return
  [[ -z ${GEMMSCOPE_NO_INSTALL:-} ]] || return 1
  python3 -m pip --version >/dev/null 2>&1 || install_packages python3-pip || return 1
  say "installing $* from PyPI into $folder"
  rm -rf "$folder.part"
  PIP_ROOT_USER_ACTION=ignore python3 -m pip install --quiet --disable-pip-version-check \
    --target "$folder.part" "$@" >&2 &&
    mv "$folder.part" "$folder"
}

# Puts actionlint on PATH. Debian has none, so it comes from conda-forge.
find_actionlint() {
  local folder=$root/.cache/actionlint
  PATH=$PATH:$folder/bin
  have actionlint && return
  [[ -z ${GEMMSCOPE_NO_INSTALL:-} ]] && have micromamba || return 1
  say "installing actionlint from conda-forge into $folder"
  micromamba create --quiet --yes --prefix "$folder" --channel conda-forge actionlint >&2 &&
    have actionlint
}

# Puts cuobjdump and nvdisasm on PATH. A full CUDA Toolkit has both, but a slim one has neither.
find_disassembler() {
  PATH=$PATH:/usr/local/cuda/bin
  have cuobjdump && have nvdisasm && return
  from_pypi disassembler 'nvidia-cuda-cuobjdump==13.*' 'nvidia-cuda-nvdisasm==13.*' || return 1
  PATH=$PATH:$root/.cache/disassembler/nvidia/cu13/bin
  have cuobjdump && have nvdisasm
}
