# In ~/.bashrc: source <(proctor --completions bash)
_proctor() {
  local line=${COMP_LINE:0:COMP_POINT} words word
  read -a words <<<"$line" # bash itself would also split at colons
  [[ $line == *[^\\]" " ]] && words+=("")
  local typed=${words[${#words[@]} - 1]}
  COMPREPLY=()
  while IFS= read -r word; do
    if [[ $word == "<files>" ]]; then
      compopt -o filenames 2>/dev/null
      while IFS= read -r word; do COMPREPLY+=("$word"); done < <(compgen -f -- "$typed")
    elif [[ $typed != *:* ]]; then
      COMPREPLY+=("$word")
    fi
  done < <("$1" __complete "${words[@]:1}" 2>/dev/null)
  [[ ${COMPREPLY[0]-} != *: ]] || compopt -o nospace 2>/dev/null
}
complete -F _proctor proctor
