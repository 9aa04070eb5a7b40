#compdef proctor
# In ~/.zshrc, after compinit: source <(proctor --completions zsh)
_proctor() {
  local -a found=(${(f)"$(${words[1]} __complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
  (( ${found[(Ie)<files>]} )) && _files
  found=(${found:#'<files>'})
  compadd -S '' -- ${(M)found:#*:}
  compadd -- ${found:#*:}
  (( compstate[nmatches] ))
}
if [[ $funcstack[1] == _proctor ]]; then _proctor; else compdef _proctor proctor; fi
