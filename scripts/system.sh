# Sourced by the set-up scripts: installs system packages where that is allowed.

has() { command -v "$1" >/dev/null 2>&1; }

# Runs a command as root. Fails without running it if we are not root and cannot become it.
as_root() {
  if [ "$(id -u)" = 0 ]; then
    "$@"
  elif has sudo && { sudo -n true 2>/dev/null || { [ -t 0 ] && sudo -v; }; }; then
    sudo "$@"
  else
    return 1
  fi
}

# Installs Debian packages, or else prints the command that would.
install_packages() {
  [ $# -gt 0 ] || return 0
  if ! has apt-get; then
    echo "Install these with your system's package manager, then try again: $*" >&2
    return 1
  fi
  echo "Installing $*" >&2
  as_root env DEBIAN_FRONTEND=noninteractive sh -c \
    'apt-get update -qq && apt-get install -y -qq --no-install-recommends "$@" >/dev/null' sh "$@" && return
  printf 'Run this, then try again:\n  sudo apt-get update && sudo apt-get install -y %s\n' "$*" >&2
  return 1
}
