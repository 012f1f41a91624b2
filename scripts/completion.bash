# shellcheck shell=bash
# Completes gemmscope's commands and options, from its own --help. Anything else is a file's name.

_gemmscope() {
  local current=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]}
  local program=${1/#\~/$HOME} word commands words='' command=()
  commands=$("$program" --help | sed -n '/^Commands/,/^$/s/^  \([a-z]*\) .*/\1/p')
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    if grep -qxF -- "$word" <<<"$commands"; then command+=("$word"); fi
    [[ ${#command[@]} == 0 || ${command[*]} == profile ]] || break
  done

  if [[ $current == -* ]]; then
    words=$("$program" "${command[@]}" --help |
      sed -n '/^\(Options\|OPTIONS\):/,/^Examples:/s/^ *\(-h, *\)\{0,1\}\(--\{0,1\}[a-z][a-z0-9-]*\).*/\2/p')
  elif [[ $before == --device ]]; then
    words='auto cpu cuda'
  elif ((COMP_CWORD == 1)); then
    words=$commands
  elif [[ $before == profile ]]; then
    words='mlp gemm'
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _gemmscope gemmscope
